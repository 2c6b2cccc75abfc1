"""The statistical tests. Each gives a p-value."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from statistics import NormalDist
from typing import Literal

from review_backtest.model.run import Interval

Conclusion = Literal["BETTER", "WORSE", "NO_CLEAR_CHANGE", "NOTHING_COMPARED"]
ALPHA = 0.05  # for `sign_flip`
Tally = tuple[int, int]  # hits, trials
RECALL_ALPHA = 0.025  # for `hits_fell`, in a gate with a fixed number of trials


def sign_flip(differences: Sequence[Fraction]) -> float:
    """Two-sided and exact: could these cases' changes as well have had either sign?

    It treats the cases as a sample, so it speaks about bugs beyond the suite. With one trial it
    is McNemar's exact test.
    """
    scale = math.lcm(*(difference.denominator for difference in differences))
    steps = [int(difference * scale) for difference in differences if difference]
    totals = _convolve({step: 0.5, -step: 0.5} for step in steps)
    return min(1.0, sum(p for total, p in totals.items() if abs(total) >= abs(sum(steps))))


def conclude(change: float, p_value: float) -> Conclusion:
    if not change or p_value >= ALPHA:
        return "NO_CLEAR_CHANGE"
    return "BETTER" if change > 0 else "WORSE"


def paired_interval(differences: Sequence[Fraction], furthest: float = 1.0) -> Interval:
    """95%, for their mean. Agresti and Min's two extra cases keep it wide when few differ."""
    count = len(differences) + 2
    centre = float(sum(differences)) / count
    spread = (float(sum(difference**2 for difference in differences)) + 1) / count - centre**2
    reach = NormalDist().inv_cdf(0.975) * math.sqrt(spread / count)
    return max(-furthest, centre - reach), min(furthest, centre + reach)


def hits_fell(cases: Sequence[tuple[Tally, Tally]]) -> float:
    """One-sided and exact: were each case's hits dealt out at random, would so few come later?

    It is paired by case (the exact Cochran-Mantel-Haenszel test), and speaks about this suite.
    """

    def dealt(before: Tally, after: Tally) -> dict[int, float]:
        hits, trials, drawn = before[0] + after[0], before[1] + after[1], after[1]
        ways = {
            k: math.comb(hits, k) * math.comb(trials - hits, drawn - k) for k in range(drawn + 1)
        }
        return {k: count / math.comb(trials, drawn) for k, count in ways.items() if count}

    observed = sum(after[0] for _, after in cases)
    totals = _convolve(dealt(before, after) for before, after in cases)
    return min(1.0, sum(p for total, p in totals.items() if total <= observed))


def rank_test(before: Sequence[float], after: Sequence[float], *, paired: bool) -> float:
    """One-sided, that `after` is greater: Wilcoxon when paired, else Mann-Whitney."""
    from scipy import stats

    if not paired:
        return float(stats.mannwhitneyu(after, before, alternative="greater").pvalue)
    differences = [new - old for old, new in zip(before, after, strict=True) if new != old]
    if not differences:
        return 1.0
    if len(differences) > 50:
        return float(stats.wilcoxon(differences, alternative="greater").pvalue)
    # With ties SciPy would resample, which takes seconds. The exact table is conservative there.
    return float(stats.wilcoxon(differences, alternative="greater", method="exact").pvalue)


def _convolve(distributions: Iterable[Mapping[int, float]]) -> Mapping[int, float]:
    """The distribution of a sum of independent whole numbers."""
    totals: dict[int, float] = {0: 1.0}
    for distribution in distributions:
        summed: dict[int, float] = defaultdict(float)
        for total, chance in totals.items():
            for step, step_chance in distribution.items():
                summed[total + step] += chance * step_chance
        totals = summed
    return totals
