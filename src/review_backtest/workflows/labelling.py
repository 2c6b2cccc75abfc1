"""People's corrections of a run's verdicts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from review_backtest.analysis.metrics import summarise
from review_backtest.errors import BacktestError
from review_backtest.project import Project
from review_backtest.records import CaseResult, Run, ScoredFinding
from review_backtest.scoring.labels import Labels, finding_key


@dataclass(frozen=True)
class Doubt:
    case: CaseResult
    finding: ScoredFinding
    about: Literal["match", "forward"]


def with_labels(project: Project, run: Run) -> Run:
    """The run with today's labels applied. Its saved record stays as it was."""
    labels, run = Labels.read(project.labels_file), run.model_copy(deep=True)
    for case in run.cases:
        labels.apply(case)
    run.summary = summarise(run.cases)
    return run


def case_in(run: Run, number: int) -> CaseResult:
    for case in run.cases:
        if case.number == number:
            return case
    raise BacktestError(f"run {run.id} has no Case {number}. Name another run with --run.")


def finding_in(case: CaseResult, trial: int, position: int) -> ScoredFinding:
    """A finding by its place in the review, counted from 1."""
    findings = next((each.findings for each in case.trials if each.number == trial), [])
    if not 1 <= position <= len(findings):
        raise BacktestError(
            f"trial {trial} of Case {case.number} has no finding {position}. "
            f"List them with `backtest label {case.number}`."
        )
    return findings[position - 1]


def doubts(run: Run) -> Iterator[Doubt]:
    """Each unsure verdict once: first those about the known bug, which move recall."""
    for about in ("match", "forward"):
        for case in run.cases:
            findings = (f for t in case.evaluated for f in t.findings if f.duplicate_of is None)
            for finding in {finding_key(f): f for f in findings}.values():
                if finding.unsure if about == "match" else finding.forward_unsure:
                    yield Doubt(case, finding, about)
