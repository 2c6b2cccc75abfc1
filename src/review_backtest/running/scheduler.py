"""Getting the reviews that a run needs: from the store, or else from the reviewer."""

import contextlib
import errno
import logging
import random
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from filelock import BaseFileLock, Timeout

from review_backtest.git.repositories import Repositories
from review_backtest.git.repository import History
from review_backtest.git.size import changed_lines
from review_backtest.llm.ledger import Budget
from review_backtest.model.identity import Change
from review_backtest.project.folders import Project
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.running import cluster
from review_backtest.running.contamination.exposure import cut_answers
from review_backtest.running.isolation import sandbox_for
from review_backtest.running.privacy import Scrubber
from review_backtest.running.store import TRANSCRIPT, About, Store, Stored
from review_backtest.running.worker import Attempt, ReviewJob, ReviewWorker
from review_backtest.staging.area import staging_area
from review_backtest.staging.seal import describe_change, seal
from review_backtest.support import processes
from review_backtest.support.errors import (
    BacktestError,
    CredentialsError,
    IncompleteError,
    RateLimitError,
    ReviewError,
)
from review_backtest.support.usage import Usage

log = logging.getLogger(__name__)

BACKOFF_SECONDS = (2, 8, 30)
# A limit that outlasts the pauses of so many reviews in a row is no passing one.
_MOST_REVIEWS_TURNED_AWAY = 2
Worker = ReviewWorker | cluster.RemoteWorker
WorkerMaker = Callable[[ReviewJob, Path, Callable[[Path], None]], Worker]
Key = tuple[str, int]  # a change's id and a trial's number


@dataclass(frozen=True)
class RunOptions:
    jobs: int | None = None  # one, or as many as a cluster has threads
    timeout: float | None = None
    scheduler: str | None = None


@dataclass(frozen=True)
class Failure:
    message: str
    usage: Usage | None = None
    folder: Path | None = None


class Scheduler:
    """One reviewer's trials on some changes. Each review is stored the moment that it ends."""

    def __init__(
        self,
        project: Project,
        repositories: Repositories,
        snapshot: Snapshot,
        changes: Mapping[Change, Sequence[str]],
        trials: Sequence[int],
        since: datetime | None = None,
    ) -> None:
        """`changes` maps each to the commits that give its answer away. Reviews from before
        `since` do not count."""
        self._project, self._repositories, self._snapshot = project, repositories, snapshot
        self._changes = {change.id: change for change in changes}
        self._answers = {change.id: commits for change, commits in changes.items()}
        self._since = since
        self._store = Store(project, snapshot.name)
        self._scrubber = Scrubber(project, snapshot.config)
        self._interrupt = threading.Event()
        self._turned_away = 0
        self.results: dict[Key, Stored | Failure] = {}
        self.made: set[Key] = set()
        self.stopped: str | None = None
        keys = [(change_id, trial) for change_id in self._changes for trial in trials]
        self.missing = [key for key in keys if not self._take_stored(key)]

    def run(self, options: RunOptions, budget: Budget, advance: Callable[[Key], None]) -> None:
        if not self.missing:
            return
        try:
            with self._store.room():
                pass
        except OSError as error:
            raise IncompleteError(f"no review was started: {_no_room(error)}") from None
        budget.change_reviewer()
        with contextlib.ExitStack() as stack:
            make: WorkerMaker = ReviewWorker
            jobs = options.jobs or 1
            if options.scheduler:
                client = stack.enter_context(cluster.connect(options.scheduler))
                make = partial(cluster.RemoteWorker, client, self._interrupt)
                jobs = options.jobs or sum(client.nthreads().values())
            area = stack.enter_context(staging_area())
            work = partial(self._work, make, area, options, budget, advance)
            pool = stack.enter_context(ThreadPoolExecutor(jobs))
            futures = []
            try:
                futures += [pool.submit(work, *batch) for batch in self._batches(jobs)]
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            except BaseException:
                self._interrupt.set()
                pool.shutdown(wait=False, cancel_futures=True)
                while any(future.running() for future in futures):  # one may be about to start
                    processes.stop_all()
                    wait([future for future in futures if future.running()], timeout=0.1)
                raise

    def _batches(self, jobs: int) -> list[tuple[str, list[int]]]:
        """A change's trials share a stage, except where that would leave jobs idle."""
        batches: dict[str, list[int]] = {}
        for change_id, trial in self.missing:
            batches.setdefault(change_id, []).append(trial)
        whole = len(batches) - len(batches) % jobs
        rest = [
            (change_id, [n]) for change_id, trials in list(batches.items())[whole:] for n in trials
        ]
        return [*list(batches.items())[:whole], *rest]

    def _work(
        self,
        make: WorkerMaker,
        area: Path,
        options: RunOptions,
        budget: Budget,
        advance: Callable[[Key], None],
        change_id: str,
        trials: list[int],
    ) -> None:
        worker = None
        try:
            for trial in trials:
                key = change_id, trial
                try:
                    with self._holding(self._store.lock(self._snapshot.version, *key)):
                        if self._interrupt.is_set():
                            return
                        if not self._take_stored(key):  # another run may have just made it
                            self._refuse_if_stopped()
                            worker = worker or make(
                                self._job(change_id, options),
                                area,
                                partial(seal, self._history(change_id), self._changes[change_id]),
                            )
                            with self._store.room():
                                attempt = self._attempt(worker, budget, last=trial == trials[-1])
                            self._keep(key, attempt)
                except (BacktestError, ReviewError) as error:
                    self.results[key] = Failure(str(error))
                except OSError as error:
                    if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                        raise
                    # The reviews under way go on, since each holds room for itself.
                    self.stopped = _no_room(error)
                    self.results[key] = Failure(self.stopped)
                advance(key)
        finally:
            if worker:
                worker.close()

    def _history(self, change_id: str) -> History:
        return self._repositories[self._changes[change_id].repository]

    def _take_stored(self, key: Key) -> bool:
        stored = self._store.find(self._snapshot.version, *key)
        if stored and (self._since is None or stored.about.reviewed_at >= self._since):
            self.results[key] = stored
        return key in self.results

    @contextlib.contextmanager
    def _holding(self, lock: BaseFileLock) -> Iterator[None]:
        while not lock.is_locked and not self._interrupt.is_set():
            with contextlib.suppress(Timeout):
                lock.acquire(timeout=0.2)
        try:
            yield
        finally:
            lock.release()

    def _job(self, change_id: str, options: RunOptions) -> ReviewJob:
        snapshot, limit = self._snapshot, self._project.config.limits.diff_bytes
        cut, _ = cut_answers(snapshot.instruction_files, self._answers[change_id])
        return ReviewJob(
            describe_change(self._history(change_id), self._changes[change_id], limit),
            snapshot.config,
            snapshot.edited(cut).files if cut else snapshot.files,
            sandbox_for(self._project),
            options.timeout,
            self._project.root,
        )

    def _refuse_if_stopped(self) -> None:
        if self.stopped:
            raise ReviewError(f"not reviewed: {self.stopped}")

    def _attempt(self, worker: Worker, budget: Budget, *, last: bool) -> Attempt:
        for pause in (*BACKOFF_SECONDS, None):
            if not budget.begin_review():
                self.stopped = self.stopped or budget.why_exhausted
                raise ReviewError(f"not reviewed: {self.stopped}")
            attempt = Attempt(error=ReviewError("interrupted"))
            try:
                self._refuse_if_stopped()
                if not self._interrupt.is_set():
                    attempt = worker.attempt(last=last)
                if isinstance(attempt.error, CredentialsError):
                    self.stopped = _with_remedy(attempt.error, attempt.error.remedy)
            finally:
                paid = self._snapshot.reviewer.paid
                budget.end_review(attempt.usage.cost, paid=paid, ended_well=not attempt.error)
            if pause is None or not isinstance(attempt.error, RateLimitError):
                break
            log.info("The provider is busy. Trying again in about %d s.", pause)
            self._interrupt.wait(pause * random.uniform(0.75, 1.25))
        is_busy = isinstance(attempt.error, RateLimitError)
        self._turned_away = self._turned_away + 1 if is_busy else 0
        if self._turned_away >= _MOST_REVIEWS_TURNED_AWAY:
            self.stopped = _with_remedy(attempt.error, "The provider stays busy. Run again later.")
        return attempt

    def _keep(self, key: Key, attempt: Attempt) -> None:
        change_id, trial = key
        files = attempt.review | attempt.extras
        if TRANSCRIPT in files:
            files[TRANSCRIPT] = self._scrubber.without_secrets(files[TRANSCRIPT].decode()).encode()
        if attempt.error:
            folder = self._store.keep_failure(change_id, trial, files) if files else None
            self.results[key] = Failure(str(attempt.error), attempt.usage, folder)
            return
        about = About(
            version=self._snapshot.version,
            commit=change_id,
            trial=trial,
            reviewed_at=datetime.now(UTC),
            files=list(attempt.review),
            usage=attempt.usage,
            warnings=attempt.warnings,
            isolation=attempt.isolation,
            diff_lines=changed_lines(self._history(change_id), self._changes[change_id]),
            cut_for=list(self._answers[change_id]),
            entries_cut=cut_answers(self._snapshot.instruction_files, self._answers[change_id])[1],
        )
        self.results[key] = self._store.save(about, files)
        self.made.add(key)


def _with_remedy(error: ReviewError | None, remedy: str) -> str:
    return f"{str(error).rstrip('.')}. {remedy}"


def _no_room(error: OSError) -> str:
    return (
        f"a review cannot be written ({error.strerror}). Make room for reviews/ and the temporary "
        "folder, and run again: the finished reviews are kept."
    )
