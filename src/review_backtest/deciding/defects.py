"""Defects found, between two runs: a second answer beside recall's."""

from collections.abc import Sequence
from fractions import Fraction
from statistics import fmean

from pydantic import BaseModel

from review_backtest.deciding.margin import MARGIN_ALPHA, DefectsMargin, answer_within, mean_bounds
from review_backtest.deciding.significance import Conclusion, conclude, paired_interval, sign_flip
from review_backtest.model.records import CaseResult
from review_backtest.model.run import Interval
from review_backtest.runs.metrics import seen_changes

Counts = tuple[Fraction, Fraction]  # the mean for a review of one change, in the base and the new


class DefectsChange(BaseModel):
    """For a review of a bug case, on the changes whose reviews a judge counted on both sides."""

    verdict: Conclusion
    changes: int
    base: float
    new: float
    change: float
    interval: Interval
    p_value: float


def counts_by_change(pairs: Sequence[tuple[CaseResult, CaseResult]]) -> list[Counts]:
    """Cases on one change share their reviews, so they are one piece of evidence."""
    counts, seen = {}, seen_changes(case for pair in pairs for case in pair)
    for old, new in pairs:
        before, after = _mean_count(old), _mean_count(new)
        if before is not None and after is not None and new.change.id not in seen:
            counts[new.change.id] = before, after
    return list(counts.values())


def _mean_count(case: CaseResult) -> Fraction | None:
    counts = [trial.defects_found for trial in case.evaluated]
    return (
        Fraction(sum(filter(None, counts)), len(counts)) if counts and None not in counts else None
    )


def defects_change(counts: Sequence[Counts]) -> DefectsChange | None:
    if not counts:
        return None
    differences = [after - before for before, after in counts]
    change, p_value = fmean(differences), sign_flip(differences)
    return DefectsChange(
        verdict=conclude(change, p_value),
        changes=len(counts),
        base=fmean(before for before, _ in counts),
        new=fmean(after for _, after in counts),
        change=change,
        interval=paired_interval(differences, furthest=float("inf")),
        p_value=p_value,
    )


def defects_within(
    counts: Sequence[Counts], share: float, alpha: float = MARGIN_ALPHA
) -> DefectsMargin | None:
    """Does the new side find no more than this share fewer? None if the base found none."""
    total = sum(before for before, _ in counts)
    if not total:
        return None
    # What recall's bounds call a lost bug is here a lost review, as large as a defect's usually is.
    lost_review = float(sum(before**2 for before, _ in counts) / total)
    scale = lost_review / float(total / len(counts))
    changes = [float(after - before) / lost_review for before, after in counts]
    worst, best = (bound * scale for bound in mean_bounds(changes, alpha))
    return DefectsMargin(
        share=share,
        answer=answer_within((worst, best), share),
        change=fmean(changes) * scale,
        bounds=(max(-1.0, worst), best),
    )
