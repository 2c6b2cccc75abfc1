"""Setting cases aside, so that a gain can be measured on bugs that the skill was never told of."""

from collections.abc import Sequence

from review_backtest.model.learning import Learning, Ledger
from review_backtest.model.records import CaseResult
from review_backtest.support.files import digest


def set_aside(cases: Sequence[CaseResult]) -> list[CaseResult]:
    """Those marked `Holdout`, else a third of the bug commits by hash. Outcomes play no part.

    A case that shares a commit with one of them goes too, as its learning would tell of both.
    """
    bugs = [case for case in cases if case.kind == "bug"]
    commits = {case.bug_commit for case in cases if case.holdout}
    if not any(case.holdout for case in bugs):
        shuffled = sorted({case.bug_commit for case in bugs}, key=digest)
        commits |= set(shuffled[: round(len(shuffled) / 3)])
    fixes: set[str | None] = set()
    while True:
        aside = [case for case in cases if case.bug_commit in commits or case.fix_commit in fixes]
        wider = {case.bug_commit for case in aside}, {case.fix_commit for case in aside} - {None}
        if wider == (commits, fixes):
            return aside
        commits, fixes = wider


def without_theirs(learnings: Sequence[Learning], cases: Sequence[CaseResult]) -> list[Learning]:
    """The learnings that none of these cases may have had a part in."""
    ledger, numbers = Ledger(learnings), {case.number for case in cases}
    theirs = {learning for case in cases for learning in ledger.of_case(case)}
    return [x for x in learnings if x not in theirs and (x.keys or x.case not in numbers)]
