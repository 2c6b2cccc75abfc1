"""Scoring a run's reviews: the known bug first, then every other finding's future."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from review_backtest.history.repository import History
from review_backtest.records import CaseResult
from review_backtest.scoring.labels import Labels
from review_backtest.words import terms

if TYPE_CHECKING:
    from review_backtest.llm.model import Model

SCORER_VERSION = 1


def score(
    history: History,
    cases: Sequence[CaseResult],
    *,
    siblings: Sequence[CaseResult] = (),
    labels: Labels | None = None,
    judge: "Model | None" = None,
    judge_all: bool = False,
) -> None:
    """Fill in every verdict of the cases' trials."""
    for case in cases:
        bug = terms(f"{case.title} {case.description}")
        for trial in case.trials:
            for finding in trial.findings if trial.error is None else ():
                said = terms(finding.text)
                finding.match_score = len(bug & said) / max(1, min(len(bug), len(said)))
                if case.kind == "bug" and finding.match_score >= 0.3:
                    finding.match = "same"
                else:
                    finding.forward = "unvalidated"
        (labels or Labels()).apply(case)
