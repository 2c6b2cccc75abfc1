"""Reviews on a Dask cluster. A worker gets the sealed stage, and neither clone nor answers."""

import contextlib
import itertools
import logging
import os
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from review_backtest.git.program import create_repository
from review_backtest.reviewers import registry
from review_backtest.running.privacy import secrets
from review_backtest.running.store import TRANSCRIPT
from review_backtest.running.worker import Attempt, ReviewJob, ReviewWorker
from review_backtest.staging.area import staging_area
from review_backtest.staging.checkout import ReviewerFile, write_files
from review_backtest.support import processes
from review_backtest.support.errors import BacktestError, ReviewError

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10


@contextlib.contextmanager
def connect(address: str) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise BacktestError(
            "--scheduler needs Dask. Install it: pip install 'review-backtest[dask]'"
        ) from None
    dask: Any = distributed  # its client has no type annotations
    try:
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BacktestError(
            f"no Dask scheduler at {address}: {error}. Check the address."
        ) from None
    # The stage travels inside its task, so that the scheduler can send it again if a worker dies.
    warnings.filterwarnings("ignore", "Sending large graph")
    with client:
        if not client.nthreads():
            raise BacktestError(f"the scheduler has no workers. Start one: dask worker {address}")
        yield client


class RemoteWorker:
    """Like a ReviewWorker, but each attempt is a task."""

    def __init__(
        self,
        client: Any,
        stop: threading.Event,
        job: ReviewJob,
        area: Path,
        seal: Callable[[Path], None],
    ) -> None:
        self._client, self._stop, self._job = client, stop, job
        self._sealed: dict[str, ReviewerFile] = {}
        if registry.build(job.config).needs_workspace:
            with tempfile.TemporaryDirectory(dir=area) as name:
                seal(folder := Path(name))
                for path in filter(Path.is_file, folder.rglob("*")):
                    self._sealed[str(path.relative_to(folder))] = ReviewerFile(path.read_bytes())

    def attempt(self, *, last: bool = True) -> Attempt:
        finished = threading.Event()
        try:
            future = self._client.submit(partial(_review, self._job, self._sealed), pure=False)
            future.add_done_callback(lambda _: finished.set())
            for tick in itertools.count(1):
                if finished.wait(0.1) or self._stop.is_set():
                    break
                if tick % 600 == 0 and not self._client.nthreads():
                    log.warning("The scheduler has no workers left. Waiting for one to join.")
            if not finished.is_set():
                future.cancel()
            attempt: Attempt = future.result()
        except Exception as error:  # the task's own, or Dask giving up on it
            return Attempt(
                error=ReviewError(f"the cluster failed: {type(error).__name__}: {error}")
            )
        return attempt

    def close(self) -> None:
        self._sealed = {}


def _review(job: ReviewJob, sealed: Mapping[str, ReviewerFile]) -> Attempt:
    def unpack(git_dir: Path) -> None:
        create_repository(git_dir, job.staged.change.head, bare=False)
        write_files(git_dir, sealed)

    with (
        staging_area() as area,
        contextlib.closing(ReviewWorker(job, area, unpack)) as worker,
        _ending_if_cancelled(),
    ):
        attempt = worker.attempt()
    # Only the worker knows its own keys.
    if transcript := attempt.extras.get(TRANSCRIPT):
        for secret in secrets({}):
            transcript = transcript.replace(os.fsencode(secret), b"[secret]")
        attempt.extras[TRANSCRIPT] = transcript
    return attempt


@contextlib.contextmanager
def _ending_if_cancelled() -> Iterator[None]:
    """Dask lets a cancelled task run on, and nobody would get the review that it pays for."""
    from distributed import get_worker

    worker, thread, over = get_worker(), threading.current_thread(), threading.Event()
    task = worker.state.tasks[worker.get_current_task()]

    def watch() -> None:
        while not over.wait(0.2):
            if task.state == "cancelled":
                processes.stop_all(thread)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()
