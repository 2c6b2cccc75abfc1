"""`--margin`: is the new side's recall no more than so many points worse than the base's?"""

import math
from collections.abc import Sequence
from fractions import Fraction
from statistics import NormalDist, fmean
from typing import Literal

from pydantic import BaseModel

from review_backtest.model.records import Interval

Answer = Literal["yes", "no", "not enough evidence"]
# For each of the two wrong answers. The normal curve is rough here, so 4% is about 5% in truth.
MARGIN_ALPHA = 0.04


class Margin(BaseModel):
    points: float
    answer: Answer
    change: float | None = None  # in recall, from -1 to 1
    bounds: Interval | None = None  # the worst and the best change that the cases leave open
    # For one review, as a share of the base's. Negative where the new side takes more.
    cost_saving: float | None = None
    time_saving: float | None = None


def within_margin(
    differences: Sequence[Fraction], points: float, alpha: float = MARGIN_ALPHA
) -> Margin:
    """`differences` has each case's change in hit rate. The cases stand for bugs at large."""
    if not differences:
        return Margin(points=points, answer="not enough evidence")
    changes = [float(difference) for difference in differences]
    worst, best = _lowest(changes, alpha), -_lowest([-change for change in changes], alpha)
    answer: Answer = "not enough evidence"
    if worst >= -points / 100:
        answer = "yes"
    elif best < -points / 100:
        answer = "no"
    return Margin(points=points, answer=answer, change=fmean(changes), bounds=(worst, best))


def _lowest(changes: Sequence[float], alpha: float) -> float:
    """The lowest true mean that could have given these changes.

    The sample's own spread would be too small whenever it happens to hold none of the bugs that
    were lost outright. So, as in Wilson's interval, the spread is that of the mean being tested:
    the sample, with as large a share of lost bugs mixed in as it takes to bring its mean there.
    """
    mean, square = fmean(changes), fmean(change**2 for change in changes)
    if mean <= -1:
        return -1.0
    # With gap = mean - lowest, this solves gap² = pull * (variance + slope * gap - gap²).
    pull = NormalDist().inv_cdf(1 - alpha) ** 2 / len(changes)
    variance, slope = max(0.0, square - mean**2), (1 - square) / (1 + mean) + 2 * mean
    root = math.sqrt((pull * slope) ** 2 + 4 * (1 + pull) * pull * variance)
    return max(-1.0, mean - (pull * slope + root) / (2 * (1 + pull)))
