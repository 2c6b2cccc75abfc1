"""`--margin`: is the new side's recall no more than so many points worse than the base's?"""

import math
from collections.abc import Sequence
from fractions import Fraction
from statistics import NormalDist, fmean
from typing import Literal

from pydantic import BaseModel

from review_backtest.model.run import Interval

Answer = Literal["yes", "no", "not enough evidence"]
# For each of the two wrong answers. The normal curve is rough here, so 4% is about 5% in truth.
MARGIN_ALPHA = 0.04


class DefectsMargin(BaseModel):
    """The same question of defects found. Its figures are shares of the base's count."""

    share: float  # the margin: as large a share as it is of the base's recall
    answer: Answer
    change: float
    bounds: Interval


class Margin(BaseModel):
    points: float
    answer: Answer
    change: float | None = None  # in recall, from -1 to 1
    bounds: Interval | None = None  # the worst and the best change that the cases leave open
    # For one review, as a share of the base's. Negative where the new side takes more.
    cost_saving: float | None = None
    time_saving: float | None = None
    defects_found: DefectsMargin | None = None  # None without a judge


def within_margin(
    differences: Sequence[Fraction], points: float, alpha: float = MARGIN_ALPHA
) -> Margin:
    """`differences` has each case's change in hit rate. The cases stand for bugs at large."""
    if not differences:
        return Margin(points=points, answer="not enough evidence")
    changes = [float(difference) for difference in differences]
    bounds = mean_bounds(changes, alpha)
    answer = answer_within(bounds, points / 100)
    return Margin(points=points, answer=answer, change=fmean(changes), bounds=bounds)


def answer_within(bounds: Interval, margin: float) -> Answer:
    worst, best = bounds
    return "yes" if worst >= -margin else "no" if best < -margin else "not enough evidence"


def mean_bounds(changes: Sequence[float], alpha: float) -> Interval:
    mean, square = fmean(changes), fmean(change**2 for change in changes)
    worst, best = (lowest_mean(x, square, len(changes), alpha) for x in (mean, -mean))
    return worst, -best


def lowest_mean(mean: float, square: float, count: int, alpha: float = MARGIN_ALPHA) -> float:
    """The lowest true mean that could have given changes with this mean and mean square.

    The sample's own spread would be too small whenever it happens to hold none of the bugs that
    were lost outright. So, as in Wilson's interval, the spread is that of the mean being tested:
    the sample, with as large a share of lost bugs mixed in as it takes to bring its mean there.
    """
    if mean <= -1:
        return mean
    # With gap = mean - lowest, this solves gap² = pull * (variance + slope * gap - gap²).
    pull = NormalDist().inv_cdf(1 - alpha) ** 2 / count
    variance, slope = max(0.0, square - mean**2), (1 - square) / (1 + mean) + 2 * mean
    root = math.sqrt((pull * slope) ** 2 + 4 * (1 + pull) * pull * variance)
    return max(-1.0, mean - (pull * slope + root) / (2 * (1 + pull)))
