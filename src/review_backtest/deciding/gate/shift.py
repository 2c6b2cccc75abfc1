"""A measure's change from the baseline to the candidate, and the tests that tell it from noise."""

import math
from statistics import fmean, stdev, variance

from review_backtest.deciding.measures import Measure, Parts
from review_backtest.deciding.significance import rank_test

# What each test may add to the chance that an unchanged reviewer fails. With recall's, under 5%.
RANK_ALPHA = 0.005
TOLERANCE_ALPHA = 0.002
_OWN_LIMIT_ALPHA = 0.05  # a limit that the user set needs less evidence than a default one
_EPSILON = 1e-9


class MeasureShift:
    """How much worse a measure got, and whether noise explains that."""

    def __init__(
        self, measure: Measure, before: Parts, after: Parts, old: float, new: float
    ) -> None:
        self.measure, self.old, self.new = measure, old, new
        self.sign = -1 if measure.higher_is_better else 1
        self._before, self._after = before, after
        self._paired = before.keys() == after.keys()
        self.p_value: float | None = None
        self.significant = True  # where there is no test, the tolerance alone allows for noise
        self.note = ""
        self.too_few = min(len(before), len(after)) < 2

    def test(self, p_value: float, alpha: float, name: str) -> None:
        self.p_value, self.significant = p_value, p_value <= alpha
        self.note = f"{name} p={p_value:.2g}"

    def rank_test(self, *, own_limit: bool) -> None:
        alpha = _OWN_LIMIT_ALPHA if own_limit else RANK_ALPHA
        sides = ([side[key][0] for key in sorted(side)] for side in (self._before, self._after))
        name = "Wilcoxon" if self._paired else "Mann-Whitney"
        self.test(rank_test(*sides, paired=self._paired), alpha, name)
        olds, news = ([value for value, _ in side.values()] for side in (self._before, self._after))
        ways = 2 ** len(news) if self._paired else math.comb(len(olds) + len(news), len(news))
        if ways * alpha < 1:  # no result could be significant, so only a plain one counts
            self.too_few = True
            is_plain = own_limit or (self.measure.unit == "dollars" and self.new >= 2 * self.old)
            self.significant = is_plain and min(news) > max(olds)
            self.note = "too few reviews to test, but each is above all of the baseline's" * (
                self.significant
            )

    def worse_than(self, limit: float) -> float:
        return self.sign * (self.new - limit) - _EPSILON

    def noise(self, alpha: float) -> float:
        """A change that chance exceeds with this probability, from the reviews' variance."""
        from scipy.special import stdtrit

        count = min(len(self._before), len(self._after))
        if count < 2:
            return math.inf
        before, after = _residuals(self._before), _residuals(self._after)
        if self._paired:
            error = stdev(after[key] - before[key] for key in after) / math.sqrt(count)
        else:
            error = math.sqrt(sum(variance(side.values()) / len(side) for side in (before, after)))
        return float(stdtrit(count - 1, 1 - alpha)) * error

    def own_noise(self, alpha: float) -> float:
        """The same for the new value by itself."""
        from scipy.special import stdtrit

        if (count := len(self._after)) < 2:
            return math.inf
        error = stdev(_residuals(self._after).values()) / math.sqrt(count)
        return float(stdtrit(count - 1, 1 - alpha)) * error

    @property
    def band(self) -> float:
        return max(self.measure.band_share * self.old, self.measure.band_amount)

    def default_tolerance(self) -> float:
        is_tested = self.p_value is not None
        return self.band if is_tested else max(self.band, self.noise(TOLERANCE_ALPHA))


def _residuals(parts: Parts) -> dict[tuple[object, int], float]:
    """Each review's pull on the ratio of sums, whose variance is then that of a mean."""
    weight = fmean(weight for _, weight in parts.values()) or 1
    ratio = fmean(value for value, _ in parts.values()) / weight
    return {key: (value - ratio * share) / weight for key, (value, share) in parts.items()}
