"""How many distinct real defects one review found. No other review has a say in it."""

from collections.abc import Sequence

from review_backtest.model.records import CaseResult, ScoredFinding, Trial
from review_backtest.model.verdicts import KNOWN_BUG


def count_defects(case: CaseResult, trial: Trial) -> int | None:
    """The known bugs that it caught, and its other real defects that a later commit fixed.

    None unless a judge gave every verdict that the count rests on.
    """
    is_open = any(question != "truth" for question in trial.unjudged)
    is_open |= any(
        verdict.by == "judge" and verdict.commit and verdict.defect is None
        for finding in trial.findings
        for verdict in finding.verdicts.forward
    )
    if case.kind == "clean" or trial.outcome == "error" or is_open or not trial.judged:
        return None
    siblings_caught = sum(
        any(
            sibling.number in finding.verdicts.siblings_named
            and finding.is_rated_enough_for(sibling.severity)
            for finding in trial.findings
        )
        for sibling in case.siblings
    )
    others = sum(
        any(map(_is_fixed_defect, problem)) and not any(map(_tells_a_known_bug, problem))
        for problem in _problems(trial.findings)
    )
    return (trial.outcome == "detected") + siblings_caught + others


def _problems(findings: Sequence[ScoredFinding]) -> list[list[ScoredFinding]]:
    """The findings, with those together that the reader or the judge takes for one problem."""
    repeated = {key for finding in findings if (key := _same_as(finding))}
    by_key = {x.key: at for at, x in enumerate(findings) if repeated and x.key in repeated}
    groups = [[at] for at in range(len(findings))]
    for at, finding in enumerate(findings):
        for other in (finding.duplicate_of, by_key.get(_same_as(finding) or "")):
            if other is not None and groups[other] is not groups[at]:
                joined = groups[other]
                joined += groups[at]
                for member in groups[at]:
                    groups[member] = joined
    return [[findings[at] for at in group] for group in {id(x): x for x in groups}.values()]


def _same_as(finding: ScoredFinding) -> str | None:
    return next((x.same_as for x in finding.verdicts.forward if x.same_as), None)


def _is_fixed_defect(finding: ScoredFinding) -> bool:
    """What --verify says is left out, so that runs with and without it count alike."""
    if finding.forward != "validated":
        return False
    if finding.truth_by == "label":
        return finding.truth == "defect"
    return any(verdict.defect for verdict in finding.verdicts.forward)


def _tells_a_known_bug(finding: ScoredFinding) -> bool:
    is_repeat = _same_as(finding) == KNOWN_BUG and finding.match_by != "label"
    return finding.is_known_bug or is_repeat
