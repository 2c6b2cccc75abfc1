"""Finding fixes in the history that make good cases."""

import logging
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

from review_backtest.cases.checks import find_commit
from review_backtest.cases.mining.describing import is_revert
from review_backtest.cases.mining.examining import Examiner, Mined, Prospect
from review_backtest.cases.mining.fixes import PLAIN_FIX, fix_strength
from review_backtest.cases.tracing.stated import MENTIONED, references
from review_backtest.git.pull_requests import commits_of, pull_request_of
from review_backtest.git.repository import Commit, History
from review_backtest.model.identity import Change
from review_backtest.project.casefile import Case

log = logging.getLogger(__name__)

A = TypeVar("A")
B = TypeVar("B")

FIXES_READ_PER_CASE = 100
FIXES_TRACED_PER_CASE = 20
CASES_PER_POOR_PROSPECT = 3  # few of them are sure enough without a judge
JUDGE_CALLS_PER_CASE = 3
LEAST_CASES = 5  # a smaller limit has the bounds of this one
CASES_PER_REVERT = 5
CHOICES_PER_CASE = 2  # without a judge, the best are chosen from so many that could be active
SKIMMED_AT_ONCE = 200
BATCH = 4  # fixes traced or judged at once; fixed, so that the result is the same on any machine


@dataclass
class MiningResult:
    found: list[Mined] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)


def most_judge_calls(limit: int) -> int:
    return JUDGE_CALLS_PER_CASE * max(limit, LEAST_CASES) if limit else 0


def mine(
    examiner: Examiner, commits: Sequence[Commit], known: Sequence[Case], limit: int
) -> MiningResult:
    """The best new fixes among `commits`, which are newest first.

    Drafts only fill what is left of `limit`. Those that the judge was paid for come on top.
    """
    if not limit:
        return MiningResult()
    search = _Search(examiner, known, limit)
    fixes = _promising(commits, search.seen, FIXES_READ_PER_CASE * max(limit, LEAST_CASES))
    search.find_active(fixes)
    search.fill_with_drafts()
    return search.result


class _Search:
    """Tracing is dear and reading is cheap, so a fix that can only be a draft is put off."""

    def __init__(self, examiner: Examiner, known: Sequence[Case], limit: int) -> None:
        self.examiner, self.limit = examiner, limit
        self.seen = {key for case in known for key in _keys_of(examiner.history, case)}
        self.result = MiningResult()
        self._scale = max(limit, LEAST_CASES)
        self._most_traced = FIXES_TRACED_PER_CASE * self._scale
        self._put_off: list[Commit] = []
        self._drafts: list[Mined] = []

    def find_active(self, fixes: Sequence[Commit]) -> None:
        traced = self._traced(islice(self._hopeful(fixes), self._most_traced))
        worthy = self._worthy(traced)
        if self.examiner.judge:
            self._judge(worthy)
        else:
            choice = islice(worthy, CHOICES_PER_CASE * self.limit)
            self.result.found += sorted(choice, key=lambda mined: -mined.merit)[: self.limit]

    def _judge(self, worthy: Iterator[Mined]) -> None:
        active, calls = 0, most_judge_calls(self.limit)
        while active < self.limit and calls:
            if not (batch := list(islice(worthy, min(BATCH, self.limit - active, calls)))):
                break
            calls -= len(batch)
            for mined in _in_batches(self.examiner.judged, batch):
                is_kept = mined.is_judged or not mined.draft_reasons
                (self.result.found if is_kept else self._drafts).append(mined)
                active += not mined.draft_reasons
        if not calls and active < self.limit:
            log.warning("The judge's calls are used up. Run `mine` again to go on from here.")

    def fill_with_drafts(self) -> None:
        room = max(0, self.limit - len(self.result.found))
        more = self._traced(self._put_off[: self._most_traced])
        self._drafts += islice(more, max(0, room - len(self._drafts)))
        self._drafts.sort(key=lambda x: (len(x.draft_reasons), -x.culprit.confidence))
        self.result.found += self._drafts[:room]
        self.result.found.sort(key=lambda mined: bool(mined.draft_reasons))

    def _hopeful(self, fixes: Sequence[Commit]) -> Iterator[Commit]:
        """Those that could be active, as far as one can tell without their culprit."""
        examiner = self.examiner
        later: dict[Prospect, list[Commit]] = {"fair": [], "poor": [], "none": self._put_off}
        for start in range(0, len(fixes), SKIMMED_AT_ONCE):
            some = fixes[start : start + SKIMMED_AT_ONCE]
            weak = examiner.say_too_little(some)
            self._put_off += [fix for fix in some if fix.sha in weak]
            rest = [fix for fix in some if fix.sha not in weak]
            for fix, prospect in zip(rest, _in_batches(examiner.prospect, rest), strict=True):
                if reason := examiner.refusal(fix):
                    self.result.left_out[reason] += 1
                elif prospect == "good":
                    yield fix
                else:
                    later[prospect].append(fix)
        most = self._most_traced if examiner.judge else self._scale // CASES_PER_POOR_PROSPECT
        self._put_off[:0] = later["poor"][most:]
        yield from later["fair"] + later["poor"][:most]

    def _traced(self, fixes: Iterable[Commit]) -> Iterator[Mined]:
        for done, mined in enumerate(_in_batches(self.examiner.traced, fixes), 1):
            if done % 50 == 0:
                log.info("Traced %d fixes.", done)
            if isinstance(mined, str):
                self.result.left_out[mined] += 1
            elif (
                keys := _keys(self.examiner.history, mined.fix, mined.culprit.commit)
            ) & self.seen:
                self.result.left_out["the fix is a copy or a part of another case's"] += 1
            else:
                self.seen |= keys
                yield mined

    def _worthy(self, traced: Iterable[Mined]) -> Iterator[Mined]:
        """Those that are active, or that the judge could make so. The rest wait as drafts."""
        judge, reverts, second_best = self.examiner.judge, 0, []
        for mined in traced:
            is_good = not mined.draft_reasons or bool(judge and mined.is_likely)
            if is_good and is_revert(mined.fix.subject):
                is_good = reverts * CASES_PER_REVERT < self.limit
                reverts += 1
            if is_good:
                yield mined
                continue
            if judge or not mined.draft_reasons:
                second_best.append(mined)
            if mined.draft_reasons:
                self._drafts.append(mined)
        for mined in second_best:
            if mined.draft_reasons:
                self._drafts.remove(mined)
            yield mined


def _keys_of(history: History, case: Case) -> set[Hashable]:
    """A fix that is a case stays out, even after someone has corrected its culprit."""
    if not (fix := find_commit(history, case.fix_commit)):
        return set()
    keys: set[Hashable] = {fix}
    landed = pull_request_of(history, fix)
    if landed and landed.landed == fix:
        keys.update(landed.commits)
    if bug := find_commit(history, case.bug_commit):
        base = find_commit(history, case.base_commit)
        for commit in commits_of(history, Change(bug, base)):
            keys |= _keys(history, history.commit(fix), commit)
    return keys


def _keys(history: History, fix: Commit, culprit: str) -> set[Hashable]:
    """A cherry-pick keeps a fix's culprit and subject, and its second commit keeps its number."""
    landed = pull_request_of(history, fix.sha)
    return {(culprit, fix.subject), (culprit, landed.number if landed else fix.sha)}


def _promising(commits: Sequence[Commit], known: set[Hashable], most: int) -> list[Commit]:
    """Fixes that name their culprit, however old; then the newest others, those in doubt last.

    Every revert names its culprit, so that earns it no earlier place.
    """
    ranked, plain = [], 0
    for commit in (commit for commit in commits if commit.sha not in known):
        blames = any(x.firmness > MENTIONED for x in references(commit.message))
        if (blames or plain < most) and (strength := fix_strength(commit)):
            reverts = is_revert(commit.subject)
            doubtful = strength < PLAIN_FIX and not reverts
            plain += strength == PLAIN_FIX
            ranked.append((doubtful, reverts or not blames, commit))
    return [commit for *_, commit in sorted(ranked, key=lambda x: x[:2])[:most]]


def _in_batches(job: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    waiting = iter(items)
    while batch := list(islice(waiting, BATCH)):
        with ThreadPoolExecutor(BATCH) as pool:
            done = list(pool.map(job, batch))
        yield from done
