"""Getting the reviews that a run needs: from the store, or else from the reviewer."""

import contextlib
import errno
import itertools
import logging
import math
import operator
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path

from review_backtest.git.repositories import Repositories
from review_backtest.git.repository import History
from review_backtest.git.size import changed_lines
from review_backtest.llm.ledger import Ledger, Payee, RefusedError
from review_backtest.model.identity import Change
from review_backtest.project.folders import Project
from review_backtest.reading.reader import EARLIER_MESSAGES
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.running import cluster
from review_backtest.running.contamination.cutting_answers import Cut, cut_for_stage, words_of
from review_backtest.running.isolation import sandbox_for
from review_backtest.running.pricing import Pricing, size_of
from review_backtest.running.privacy import Scrubber
from review_backtest.running.store import TRANSCRIPT, About, Store, Stored
from review_backtest.running.worker import Attempt, ReviewJob, ReviewWorker
from review_backtest.staging.area import staging_area
from review_backtest.staging.seal import describe_change, seal
from review_backtest.support.amounts import plural
from review_backtest.support.errors import (
    BacktestError,
    CredentialsError,
    GitError,
    IncompleteError,
    RateLimitError,
    ReviewError,
)
from review_backtest.support.usage import Usage

log = logging.getLogger(__name__)

MAX_TRIALS = 100
BACKOFF_SECONDS = (2, 8, 30)
# A limit that outlasts the pauses of so many reviews in a row is no passing one.
_MOST_REVIEWS_TURNED_AWAY = 2
Worker = ReviewWorker | cluster.RemoteWorker
WorkerMaker = Callable[[ReviewJob, Path, Callable[[Path], None]], Worker]
Key = tuple[str, int]  # a change's id and a trial's number


@dataclass(frozen=True)
class RunOptions:
    timeout: float | None = None
    scheduler: str | None = None  # the address of a Dask cluster

    def __post_init__(self) -> None:
        if self.timeout is not None and not 0 < self.timeout < math.inf:
            raise BacktestError(f"timeout must be more than 0 seconds, not {self.timeout:g}.")


def trial_numbers(count: int) -> range:
    if not 1 <= count <= MAX_TRIALS:
        raise BacktestError(f"trials must be from 1 to {MAX_TRIALS}, not {count}.")
    return range(1, count + 1)


@dataclass(frozen=True)
class Failure:
    message: str
    usage: Usage | None = None
    folder: Path | None = None


@dataclass(frozen=True)
class _Workshop:
    """Where reviews are made, for as long as `make_reviews` runs."""

    make: WorkerMaker
    area: Path
    timeout: float | None


def make_reviews(
    schedulers: Sequence["Scheduler"],
    options: RunOptions,
    ledger: Ledger,
    ended: Callable[["Scheduler", Key], None],
) -> None:
    """Make what each lacks. They take turns, so that all are timed under the same conditions."""
    if not (schedulers := [each for each in schedulers if each.missing]):
        return
    for scheduler in schedulers:
        scheduler.check_room()
    _announce(schedulers)
    with contextlib.ExitStack() as stack:
        make: WorkerMaker = ReviewWorker
        if options.scheduler:
            client = stack.enter_context(cluster.connect(options.scheduler))
            make = partial(cluster.RemoteWorker, client, ledger.interrupted)
            ledger.default_to(sum(client.nthreads().values()))
        workshop = _Workshop(make, stack.enter_context(staging_area()), options.timeout)
        for scheduler in schedulers:  # after an error, no judge call may wait for these
            stack.callback(ledger.expect_no_more, scheduler.payee)
        # A second side of the same version only takes what the first has stored, so it goes last.
        firsts = {each.snapshot.version: each for each in reversed(schedulers)}.values()
        for group in (firsts, [each for each in schedulers if each not in firsts]):
            tasks = [each.tasks(workshop, ended) for each in schedulers if each in group]
            turns = itertools.chain.from_iterable(itertools.zip_longest(*tasks))
            ledger.map(operator.call, filter(None, turns))


def _announce(schedulers: Sequence["Scheduler"]) -> None:
    for name in dict.fromkeys(each.snapshot.name for each in schedulers):
        own = [each for each in schedulers if each.snapshot.name == name]
        counts = [(each.snapshot.version, len(each.missing)) for each in own]
        if len(own) > 2:
            counts = [(f"{len(own)} versions", sum(count for _, count in counts))]
        for which, count in counts:
            log.info("%s (%s): %s to make", name, which, plural(count, "review"))


class Scheduler:
    """One reviewer's trials on some changes. Each review is stored the moment that it ends."""

    def __init__(
        self,
        project: Project,
        repositories: Repositories,
        ledger: Ledger,
        snapshot: Snapshot,
        changes: Mapping[Change, Sequence[str]],
        trials: Sequence[int],
        since: datetime | None = None,
    ) -> None:
        """`changes` maps each to the commits that give its answer away. Reviews from before
        `since` do not count."""
        self._project, self._repositories, self.snapshot = project, repositories, snapshot
        self._changes = {change.id: change for change in changes}
        self._answers = {change.id: commits for change, commits in changes.items()}
        self.trials, self._since = trials, since
        self._store = Store(project, snapshot.name)
        self._scrubber = Scrubber(project, snapshot.config)
        self.ledger, self.pricing = ledger, Pricing(project, snapshot)
        self._lines: dict[str, int] = {}
        self._costs: list[float] = []
        self._turned_away = 0
        self.results: dict[Key, Stored | Failure] = {}
        self.made: set[Path] = set()  # the folders of the new reviews
        self.stopped: str | None = None
        keys = [(change_id, trial) for change_id in self._changes for trial in trials]
        self.missing = [key for key in keys if not self._take_stored(key)]

    @property
    def spent(self) -> float | None:
        """Dollars, failed attempts included. None if no review gave its cost."""
        return sum(self._costs) if self._costs else None

    @cached_property
    def payee(self) -> Payee:
        return self.pricing.payee(under_a_limit=self.ledger.limit is not None)

    def estimates(self) -> list[float | None]:
        """What each missing review is expected to cost."""
        return [self.pricing.estimate(self._lines_of(change_id)) for change_id, _ in self.missing]

    def check_room(self) -> None:
        try:
            with self._store.room():
                pass
        except OSError as error:
            raise IncompleteError(f"no review was started: {_no_room(error)}") from None

    def tasks(
        self, workshop: _Workshop, ended: Callable[["Scheduler", Key], None]
    ) -> list[Callable[[], None]]:
        """The calls that make the missing reviews."""
        self.ledger.expect(self.payee, len(self.missing))
        batches = self._batches(self.ledger.jobs)
        return [partial(self._work, workshop, partial(ended, self), *batch) for batch in batches]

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
        self, workshop: _Workshop, ended: Callable[[Key], None], change_id: str, trials: list[int]
    ) -> None:
        worker = None
        try:
            for trial in trials:
                key = change_id, trial
                try:
                    with self.ledger.holding(self._store.lock(self.snapshot.version, *key)):
                        if not self._take_stored(key):  # another run may have just made it
                            self._refuse_if_stopped()
                            worker = worker or self._worker(workshop, change_id)
                            with self._store.room():
                                attempt = self._attempt(worker, change_id, last=trial == trials[-1])
                            self._keep(key, attempt)
                except RefusedError as error:
                    self.stopped = self.stopped or str(error)
                    self.results[key] = Failure(f"not reviewed: {self.stopped}")
                except (BacktestError, ReviewError) as error:
                    self.results[key] = Failure(str(error))
                except OSError as error:
                    if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                        raise
                    # The reviews under way go on, since each holds room for itself.
                    self.stopped = _no_room(error)
                    self.results[key] = Failure(self.stopped)
                self.ledger.expect(self.payee, -1)
                ended(key)
        finally:
            if worker:
                worker.close()

    def _lines_of(self, change_id: str) -> int:
        if change_id not in self._lines:
            try:
                lines = changed_lines(self._history(change_id), self._changes[change_id])
            except GitError:  # its review fails, and says why
                lines = 0
            self._lines[change_id] = lines
        return self._lines[change_id]

    def _history(self, change_id: str) -> History:
        return self._repositories[self._changes[change_id].repository]

    def _take_stored(self, key: Key) -> bool:
        stored = self._store.find(self.snapshot.version, *key)
        if stored and (self._since is None or stored.about.reviewed_at >= self._since):
            self.results[key] = stored
        return key in self.results

    def _worker(self, workshop: _Workshop, change_id: str) -> Worker:
        snapshot, limit = self.snapshot, self._project.config.limits.diff_bytes
        history, change = self._history(change_id), self._changes[change_id]
        job = ReviewJob(
            describe_change(history, change, limit),
            snapshot.launched,
            snapshot.edited(self._cut(change_id).files).files,
            sandbox_for(self._project),
            workshop.timeout,
            self._project.root,
        )
        return workshop.make(job, workshop.area, partial(seal, history, change))

    def _cut(self, change_id: str) -> Cut:
        change, commits = self._changes[change_id], self._answers[change_id]
        return cut_for_stage(self.snapshot, self._history(change_id), change, commits)

    def _refuse_if_stopped(self) -> None:
        if self.stopped:
            raise ReviewError(f"not reviewed: {self.stopped}")

    def _attempt(self, worker: Worker, change_id: str, *, last: bool) -> Attempt:
        lines = self._lines_of(change_id)
        estimate = None if self.ledger.limit is None else self.pricing.estimate(lines)
        for pause in (*BACKOFF_SECONDS, None):
            with self.ledger.call(self.payee, size_of(lines), estimate) as call:
                self._refuse_if_stopped()
                attempt = worker.attempt(last=last)
                attempt.usage = usage = self.pricing.usage_of(attempt)
                call.settle(self.pricing.charge(usage), attempt.error)
                if usage.cost is not None:
                    self._costs.append(usage.cost)
                if isinstance(attempt.error, CredentialsError):
                    self.stopped = _with_remedy(attempt.error, attempt.error.remedy)
            if pause is None or not isinstance(attempt.error, RateLimitError):
                break
            log.info("The provider is busy. Trying again in about %d s.", pause)
            self.ledger.interrupted.wait(pause * random.uniform(0.75, 1.25))
        is_busy = isinstance(attempt.error, RateLimitError)
        self._turned_away = self._turned_away + 1 if is_busy else 0
        if self._turned_away >= _MOST_REVIEWS_TURNED_AWAY:
            self.stopped = _with_remedy(attempt.error, "The provider stays busy. Run again later.")
        return attempt

    def _keep(self, key: Key, attempt: Attempt) -> None:
        change_id, trial = key
        files = attempt.review | attempt.extras
        for name in files.keys() & {TRANSCRIPT, EARLIER_MESSAGES}:
            files[name] = self._scrubber.without_secrets(files[name].decode()).encode()
        if attempt.error:
            folder = self._store.keep_failure(change_id, trial, files) if files else None
            self.results[key] = Failure(str(attempt.error), attempt.usage, folder)
            return
        cut = self._cut(change_id)
        about = About(
            version=self.snapshot.version,
            commit=change_id,
            trial=trial,
            reviewed_at=datetime.now(UTC),
            files=list(attempt.review),
            usage=attempt.usage,
            warnings=attempt.warnings,
            isolation=attempt.isolation,
            diff_lines=self._lines_of(change_id),
            cut_for=list(self._answers[change_id]),
            entries_cut=cut.entries,
            fix_lines_cut=cut.lines,
            words=words_of(self._changes[change_id]),
        )
        self.results[key] = stored = self._store.save(about, files)
        self.made.add(stored.folder)


def _with_remedy(error: ReviewError | None, remedy: str) -> str:
    return f"{str(error).rstrip('.')}. {remedy}"


def _no_room(error: OSError) -> str:
    return (
        f"a review cannot be written ({error.strerror}). Make room for reviews/ and the temporary "
        "folder, and run again: the finished reviews are kept."
    )
