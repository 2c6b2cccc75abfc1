"""Going through the drafts, then through the fixes from the newest back, until there are enough.

Three steps run side by side: picking out the fixes, tracing them, and asking the judge. A fix is
put to the judge only while those under way could not fill the limit. So no call is wasted, and the
cases are the same however many calls run at once.
"""

import logging
import os
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TypeVar

from review_backtest.cases.checks import find_commit
from review_backtest.cases.coverage import A_CASE, KEY_DIGITS, NOT_EXAMINED
from review_backtest.cases.mining.examining import Examiner, Mined
from review_backtest.cases.mining.triage import Landed, batches, fixes_among
from review_backtest.cases.tracing.ranking import Culprit
from review_backtest.git.pull_requests import commits_of, pull_request_of
from review_backtest.git.repository import Commit, History
from review_backtest.llm.ledger import Ledger
from review_backtest.llm.model import Model
from review_backtest.model.identity import Change
from review_backtest.project.casefile import Case
from review_backtest.support.errors import MissingObjectError

log = logging.getLogger(__name__)

A = TypeVar("A")
B = TypeVar("B")

JUDGE_CALLS_PER_CASE = 4
FIXES_PER_CASE = 20  # that are traced, at most
LEAST_CASES = 5  # a smaller limit has the bounds of this one
USUALLY_ACCEPTED = 0.6  # of the fixes that the judge is asked about, for a dry run's estimate
CASES_IN_A_BATCH = 20  # at most about so many, which tells how many batches are surely needed
A_COPY = "the fix is a copy or a part of another case's"
MISSING = "the clone lacks an object that the fix or its culprit needs"


@dataclass
class Step:
    """One fix or draft that was reached. A fix that was settled before has only a fate."""

    history: History
    fix: Commit | None = None
    draft: Case | None = None
    result: Mined | None = None
    earlier_fate: str = ""


def most_judge_calls(limit: int) -> int:
    return JUDGE_CALLS_PER_CASE * max(limit, LEAST_CASES) if limit else 0


class Search:
    def __init__(
        self,
        examiners: Mapping[History, Examiner],
        judge: Model | None,
        ledger: Ledger,
        limit: int,
    ) -> None:
        self._examiners, self._judge, self._ledger, self._limit = examiners, judge, ledger, limit
        self.steps: list[Step] = []
        self._settled: dict[str, str] = {}  # each fix's fate, by its shortened hash
        self._owners: dict[Hashable, str] = {}
        self._pending: dict[Future[Mined], Step] = {}
        self._found = 0.0
        self.judge_stopped = False

    def pass_over(self, fix: str, fate: str) -> None:
        """This fix needs no second look."""
        self._settled[fix[:KEY_DIGITS]] = fate

    def know(self, history: History, case: Case) -> None:
        """A fix that is a case stays out, even after someone has corrected its culprit."""
        if not (fix := find_commit(history, case.fix_commit)):
            return
        landed = pull_request_of(history, fix)
        for part in landed.commits if landed and landed.landed == fix else ():
            self.pass_over(part, A_COPY)
        self.pass_over(fix, A_CASE)
        if bug := find_commit(history, case.bug_commit):
            for commit in commits_of(history, Change(bug, find_commit(history, case.base_commit))):
                self._claim(history, history.commit(fix), commit)

    def run(self, drafts: Sequence[tuple[History, Case]], commits: Iterable[Landed]) -> None:
        """`commits` are newest first."""
        with self._ledger.threads() as asking, ThreadPoolExecutor(os.cpu_count()) as tracing:
            jobs = self._jobs(drafts, commits, asking, tracing)
            while self._has_room():
                if not (job := next(jobs, None)):
                    break
                step, examine = job
                self._pending[asking.submit(_naming_what_is_missing, step, examine)] = step
            while self._pending:
                self._collect()

    def _has_room(self) -> bool:
        """Wait until one more fix may be needed. False once none is, or none can be paid for."""
        while self._pending and (
            self._found + len(self._pending) >= self._limit
            or len(self._pending) >= 2 * self._ledger.jobs
            or self._calls_are_used_up()
        ):
            self._collect()
        if self._found >= self._limit or self.judge_stopped:
            return False
        if self._calls_are_used_up():
            log.warning("The judge's calls are used up. Run `mine` again to go on from here.")
        return not self._calls_are_used_up()

    def _calls_are_used_up(self) -> bool:
        asked = self._judge.use().asked + len(self._pending) if self._judge else 0
        return asked >= most_judge_calls(self._limit)

    def _collect(self) -> None:
        for future in wait(self._pending, return_when=FIRST_COMPLETED).done:
            step, mined = self._pending.pop(future), future.result()
            if mined.was_not_asked and not self._ledger.dry_run:
                self.judge_stopped = True
                mined = Mined(left_out=NOT_EXAMINED)
            if step.fix and mined.culprit and not mined.doubts:
                is_new = self._claim(step.history, step.fix, mined.culprit.commit)
                mined = mined if is_new else Mined(left_out=A_COPY)
            step.result = mined
            self._found += USUALLY_ACCEPTED if mined.was_not_asked else bool(mined.case)

    def _jobs(
        self,
        drafts: Sequence[tuple[History, Case]],
        commits: Iterable[Landed],
        asking: Executor,
        tracing: Executor,
    ) -> Iterator[tuple[Step, Callable[[], Mined]]]:
        for history, draft in drafts:
            assert self._judge
            self.steps.append(step := Step(history, draft=draft))
            yield step, partial(self._examiners[history].take_up, self._judge, draft)
        traced, most = 0, FIXES_PER_CASE * max(self._limit, LEAST_CASES)
        ahead = min(self._limit, 2 * (os.cpu_count() or 1))
        for one, suspects in _ahead(tracing, self._suspects, self._fixes(commits, asking), ahead):
            history, fix = one.history, one.commit
            self.steps.append(step := Step(history, fix))
            if suspects is None:
                step.earlier_fate = self._settled[fix.sha[:KEY_DIGITS]]
                continue
            if isinstance(suspects, str):
                step.result = Mined(left_out=suspects)
            elif not self._claim(history, fix, suspects[0].commit):
                step.result = Mined(left_out=A_COPY)
            else:
                yield step, partial(self._examiners[history].examine, fix, suspects)
            if (traced := traced + 1) % 50 == 0:
                log.info("Traced %d fixes.", traced)
            if traced >= most:
                return

    def _fixes(self, commits: Iterable[Landed], asking: Executor) -> Iterator[Landed]:
        ahead = max(1, self._limit // CASES_IN_A_BATCH)
        for _, fixes in _ahead(asking, self._fixes_among, batches(commits), ahead):
            yield from fixes
            if self._calls_are_used_up() and not fixes:
                log.warning("The judge's calls are used up. Run `mine` again to go on from here.")
                return

    def _fixes_among(self, batch: Sequence[Landed]) -> list[Landed]:
        settled = [one for one in batch if self._is_settled(one)]
        fixes = [] if len(settled) == len(batch) else fixes_among(batch, self._judge)
        return [one for one in batch if one in fixes or one in settled]

    def _is_settled(self, one: Landed) -> bool:
        return one.commit.sha[:KEY_DIGITS] in self._settled

    def _suspects(self, one: Landed) -> list[Culprit] | str | None:
        if self._is_settled(one):
            return None
        try:
            return self._examiners[one.history].suspects(one.commit)
        except MissingObjectError as error:
            log.warning("Skipped the fix %s: %s", one.commit.sha[:12], error.cause)
            return MISSING

    def _claim(self, history: History, fix: Commit, culprit: str) -> bool:
        """False if another fix has told of this bug.

        A cherry-pick keeps a fix's culprit and subject, and its second commit keeps its number.
        """
        landed = pull_request_of(history, fix.sha)
        keys = ((culprit, fix.subject), (culprit, landed.number if landed else fix.sha))
        return all(self._owners.setdefault(key, fix.sha) == fix.sha for key in keys)


def _naming_what_is_missing(step: Step, examine: Callable[[], Mined]) -> Mined:
    try:
        return examine()
    except MissingObjectError as error:
        name = step.fix.sha[:12] if step.fix else step.draft and step.draft.fix_commit
        log.warning("Skipped the fix %s: %s", name, error.cause)
        return Mined(left_out=MISSING)


def _ahead(
    threads: Executor, job: Callable[[A], B], items: Iterable[A], count: int
) -> Iterator[tuple[A, B]]:
    """Each item with its result, in order. Up to `count` are worked on at once."""
    waiting = iter(items)
    started: deque[tuple[A, Future[B]]] = deque()
    while True:
        started.extend((x, threads.submit(job, x)) for x in islice(waiting, count - len(started)))
        if not started:
            return
        item, future = started.popleft()
        yield item, future.result()
