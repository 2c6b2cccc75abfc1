"""Reviews on a Dask cluster. A worker gets the sealed stage, and neither clone nor answers."""

import contextlib
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from review_backtest.errors import BacktestError, ReviewError
from review_backtest.history.git import create_repository
from review_backtest.reviewers import registry
from review_backtest.running.workbench import Attempt, Order, Workbench
from review_backtest.staging.area import staging_area
from review_backtest.staging.checkout import ReviewerFile, write_files


@contextlib.contextmanager
def connect(address: str) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise BacktestError(
            '--scheduler needs Dask. Install the extra: pip install ".[dask]"'
        ) from None
    dask: Any = distributed  # its client has no type annotations
    try:
        client = dask.Client(address, timeout=10, set_as_default=False)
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


class RemoteWorkbench:
    """Like a Workbench, but each attempt is a task."""

    def __init__(
        self,
        client: Any,
        stop: threading.Event,
        order: Order,
        area: Path,
        seal: Callable[[Path], None],
    ) -> None:
        self._client, self._stop, self._order = client, stop, order
        self._sealed: dict[str, ReviewerFile] = {}
        if registry.build(order.config).needs_workspace:
            with tempfile.TemporaryDirectory(dir=area) as name:
                seal(folder := Path(name))
                for path in filter(Path.is_file, folder.rglob("*")):
                    self._sealed[str(path.relative_to(folder))] = ReviewerFile(path.read_bytes())

    def attempt(self, *, last: bool = True) -> Attempt:
        future = self._client.submit(partial(_review, self._order, self._sealed), pure=False)
        finished = threading.Event()
        future.add_done_callback(lambda _: finished.set())
        while not finished.wait(0.1):
            if self._stop.is_set():
                future.cancel()
                break
        try:
            attempt: Attempt = future.result()
        except Exception as error:  # the task's own, or Dask giving up on it
            return Attempt(error=ReviewError(f"the worker failed: {type(error).__name__}: {error}"))
        return attempt

    def close(self) -> None:
        self._sealed = {}


def _review(order: Order, sealed: Mapping[str, ReviewerFile]) -> Attempt:
    def unpack(git_dir: Path) -> None:
        create_repository(git_dir, order.change.commit, bare=False)
        write_files(git_dir, sealed)

    with staging_area() as area:
        return Workbench(order, area, unpack).attempt()
