"""Which cases the proposer reads, which the search chooses on, and which the final test gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from review_backtest.model.learning import Learning, LearningIndex
from review_backtest.model.records import SuiteCase
from review_backtest.support.files import digest

Cases = list[SuiteCase]


@dataclass(frozen=True)
class Split:
    read: Cases
    choice: Cases
    held_out: Cases  # with the clean cases, which have no bug to learn from


def split_cases(
    cases: Sequence[SuiteCase], was_used: Callable[[SuiteCase], bool] = lambda case: False
) -> Split:
    """By the `Holdout` marks and by hash. Outcomes play no part.

    With no marks a third is held out, from the cases that no earlier search `was_used` on.
    """
    groups = sorted(_related(cases), key=lambda group: digest(min(x.bug_commit for x in group)))
    bugs = [group for group in groups if any(case.kind == "bug" for case in group)]
    aside = [group for group in bugs if any(case.holdout for case in group)]
    if not aside:
        aside = [group for group in bugs if not any(map(was_used, group))][: round(len(bugs) / 3)]
    held = {case.number for group in aside for case in group}
    rest = [[x for x in group if x.kind == "bug"] for group in bugs if group[0].number not in held]
    return Split(
        read=[case for group in rest[::2] for case in group],
        choice=[case for group in rest[1::2] for case in group],
        held_out=[case for case in cases if case.number in held or case.kind == "clean"],
    )


def _related(cases: Sequence[SuiteCase]) -> list[Cases]:
    """Cases that share a change or a fix go together, as what is learnt of one tells of both."""
    groups: list[tuple[set[str], Cases]] = []
    for case in cases:
        commits, members = {case.bug_commit, f"fix {case.fix_commit or case.bug_commit}"}, [case]
        for group in [group for group in groups if group[0] & commits]:
            groups.remove(group)
            commits, members = commits | group[0], group[1] + members
        groups.append((commits, members))
    return [members for _, members in groups]


def without_theirs(learnings: Sequence[Learning], cases: Sequence[SuiteCase]) -> list[Learning]:
    """The learnings that none of these cases may have had a part in."""
    index, numbers = LearningIndex(learnings), {case.number for case in cases}
    theirs = {learning for case in cases for learning in index.of_case(case)}
    return [x for x in learnings if x not in theirs and (x.keys or x.case not in numbers)]
