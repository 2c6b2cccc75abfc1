"""`backtest bisect`: find the commit to a reviewer that lost a case."""

import logging
import math
from dataclasses import dataclass

from review_backtest.cases.suite import load_suite
from review_backtest.deciding.compare import tally
from review_backtest.git.commits import commits_between, patch_of_paths
from review_backtest.git.repository import History
from review_backtest.reviewers.at_commit import Versions
from review_backtest.reviewers.snapshot import take_snapshot
from review_backtest.runs.estimates import Plan
from review_backtest.runs.evaluator import Evaluator
from review_backtest.support.amounts import plural
from review_backtest.support.errors import BacktestError, GitError, IncompleteError

log = logging.getLogger(__name__)

TRIALS = range(1, 4)


@dataclass(frozen=True)
class Bisection:
    case: int
    commit: str
    subject: str
    diff: str  # of the reviewer's files
    steps: dict[str, int]  # for each commit tried, how many trials caught the bug
    undecided: list[str]  # earlier commits that may be to blame instead


def plan_bisect(
    evaluator: Evaluator, reviewer: str | None, number: int, good: str, bad: str
) -> tuple[list[Plan], int]:
    """What its two ends need, and how many commits between them a clear search would try."""
    search = _Search(evaluator, reviewer, number, good, bad)
    ends = [search.plan(commit) for commit in (search.first, search.last)]
    suspects = commits_between(search.history, [search.first], search.last, search.versions.paths)
    return ends, math.ceil(math.log2(len(suspects) or 1))


def bisect(
    evaluator: Evaluator, reviewer: str | None, number: int, good: str, bad: str
) -> Bisection:
    search = _Search(evaluator, reviewer, number, good, bad)
    first, last = search.first, search.last
    for commit, ref, wanted in ((first, good, len(search.trials)), (last, bad, 0)):
        if (caught := search.hits(commit)) != wanted:
            raise BacktestError(
                f"Case {number} does not reproduce: at {ref} it is caught "
                f"{plural(caught, 'time')} out of {len(search.trials)}, "
                f"and bisecting needs {wanted}. Choose another ref, or a steadier case. "
                "Edits that are not committed do not count."
            )
    sha, *undecided = search.narrow(first, last)
    culprit = search.history.commit(sha)
    diff = patch_of_paths(search.history, sha, search.versions.paths)
    return Bisection(number, sha, culprit.subject, diff, search.steps, undecided)


class _Search:
    def __init__(
        self, evaluator: Evaluator, reviewer: str | None, number: int, good: str, bad: str
    ) -> None:
        self._evaluator = evaluator
        self._suite = load_suite(evaluator.project, evaluator.repositories, [number])
        if self._suite.cases[0].kind == "clean":
            raise BacktestError(f"Case {number} is clean: it has no bug to lose. Name a bug case.")
        today = take_snapshot(evaluator.project, reviewer)
        evaluator.choose_judge([today])  # and not the one that some older version would bring
        self.trials, self.versions = today.trials(TRIALS), Versions(evaluator.project, today)
        self.first, self.last = self.versions.resolve(good), self.versions.resolve(bad)
        self.history = History(self.versions.clone, evaluator.project.cache)
        if self.first == self.last or not self.history.is_ancestor(self.first, self.last):
            raise BacktestError(f"--good {good} is not before --bad {bad}. Name an earlier commit.")
        self.steps: dict[str, int] = {}

    def plan(self, commit: str) -> Plan:
        return self._evaluator.plan(self.versions.at(commit), self._suite, self.trials)

    def hits(self, commit: str) -> int:
        (case,) = self._evaluator.evaluate(self.versions.at(commit), self._suite, self.trials).cases
        if failed := next((trial for trial in case.trials if trial.error), None):
            raise IncompleteError(f"at {commit[:10]}, a review failed: {failed.error}")
        if any("match" in trial.unjudged and trial.provisional for trial in case.trials):
            raise IncompleteError(f"at {commit[:10]}, the judge gave no verdict. Try again.")
        self.steps[commit] = caught = tally(case)[0]
        subject = self.history.commit(commit).subject
        log.info("%s caught it %d/%d: %s", commit[:10], caught, len(self.trials), subject)
        return caught

    def narrow(self, good: str, bad: str) -> list[str]:
        """The first commit known to be bad, then those before it that gave no clear answer."""
        goods, unclear = [good], set()
        while True:
            # The first of these has the same reviewer as `bad`.
            suspects = commits_between(self.history, goods, bad, self.versions.paths) or [bad]
            if not (untried := [commit for commit in suspects[1:] if commit not in unclear]):
                return suspects
            middle = untried[len(untried) // 2]
            try:
                caught = self.hits(middle)
            except (GitError, IncompleteError) as error:  # it is missing or broken there
                if self._evaluator.ledger.refusal:
                    raise
                log.warning("%s", error)
                caught = None
            if caught == len(self.trials):
                goods.append(middle)
            elif caught == 0:
                bad = middle
            else:
                unclear.add(middle)
