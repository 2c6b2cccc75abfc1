"""How large a drop in recall a suite can find, and how large a suite a given drop needs."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import NormalDist, fmean
from statistics import variance as sample_variance
from typing import Literal

from review_backtest.deciding.margin import lowest_mean
from review_backtest.deciding.significance import ALPHA, RECALL_ALPHA, Tally

# `gate` is asked about a drop that makes every case less reliable, since it has another rule for
# a lost case. `compare` is asked about bugs that are lost outright, which is the harder for it.
Test = Literal["gate", "compare"]
POWER = 0.8
MOST_CASES = 100_000
# Where no case has two trials: the flakiness of a reviewer about halfway from steady to random.
_ASSUMED_FLAKINESS = 0.45
_NORMAL = NormalDist()


@dataclass(frozen=True)
class HitRates:
    recall: float
    # From 0, where a case always goes the same way, to 1, where every case is a toss of one coin.
    flakiness: float
    assumed_from: int = 0  # so many cases, if none of them has two trials

    @classmethod
    def of(cls, tallies: Sequence[Tally]) -> "HitRates":
        recall = fmean(hits / trials for hits, trials in tallies)
        spreads = [hits * (n - hits) / (n * (n - 1)) for hits, n in tallies if n > 1]
        if not spreads:
            return cls(recall, _ASSUMED_FLAKINESS, assumed_from=len(tallies))
        return cls(recall, min(1.0, fmean(spreads) / (recall * (1 - recall) or 1)))

    @property
    def is_assumed(self) -> bool:
        return self.assumed_from > 0

    @property
    def disagreement(self) -> float:
        """How often two trials of one case differ."""
        recall, cases = self.recall, self.assumed_from
        if cases:  # a few catches with no miss do not show that it never misses
            recall = (recall * cases + 1) / (cases + 2)
        return 2 * self.flakiness * recall * (1 - recall)


def smallest_drop(rates: HitRates, test: Test, cases: int, trials: int) -> int | None:
    """In whole points. None if even the loss of all recall would not be found often enough."""
    drops = range(1, math.floor(100 * rates.recall + 1e-9) + 1)
    return next((x for x in drops if power(rates, test, x, cases, trials) >= POWER), None)


def cases_needed(rates: HitRates, test: Test, points: float, trials: int) -> int | None:
    """None if recall cannot fall so far, or if it takes more cases than any suite has."""
    if points > 100 * rates.recall:
        return None
    return _fewest(lambda cases: power(rates, test, points, cases, trials) >= POWER)


def _fewest(are_enough: Callable[[int], bool]) -> int | None:
    counts = range(1, MOST_CASES + 1)
    at = bisect_left(counts, True, key=are_enough)
    return counts[at] if at < len(counts) else None


def cases_for_margin(spread: float, margin: float, trials: int) -> int | None:
    """With so many, a reviewer that is just like the base gets a yes four times in five.

    `spread` is the mean square of the difference between two trials of a case.
    """
    square = spread / trials

    def are_enough(cases: int) -> bool:
        unlucky = -_NORMAL.inv_cdf(POWER) * math.sqrt(square / cases)
        return lowest_mean(unlucky, square, cases) >= -margin

    return _fewest(are_enough)


@dataclass(frozen=True)
class DefectCounts:
    mean: float  # for a review
    square: float  # the mean square
    variance: float  # between the trials of one change

    @classmethod
    def of(cls, counts: Sequence[Sequence[int]]) -> "DefectCounts":
        """`counts` has each change's trials."""
        mean = fmean(map(fmean, counts))
        square = fmean(fmean(count**2 for count in each) for each in counts)
        within = [sample_variance(each) for each in counts if len(each) > 1]
        return cls(
            mean, square, fmean(within) if within else _ASSUMED_FLAKINESS * (square - mean**2)
        )

    def cases_for_drop(self, share: float, trials: int) -> int | None:
        """For `compare`, where this share of the changes lose all of their defects."""
        steady = self.square - self.variance * (1 - 1 / trials)
        square = share * steady + (1 - share) * 2 * self.variance / trials
        drop = share * self.mean
        z_test, z_power = _NORMAL.inv_cdf(1 - ALPHA / 2), _NORMAL.inv_cdf(POWER)
        reach = z_test * math.sqrt(square) + z_power * math.sqrt(max(0, square - drop**2))
        return _fewest(lambda cases: cases * drop - 1 / trials >= reach * math.sqrt(cases))

    def cases_for_margin(self, share: float, trials: int) -> int | None:
        lost_review = self.square / self.mean
        spread, margin = 2 * self.variance / lost_review**2, share * self.mean / lost_review
        return cases_for_margin(spread, margin, trials)


def power(rates: HitRates, test: Test, points: float, cases: int, trials: int) -> float:
    """The chance that the test finds the drop, by the normal approximation of its statistic."""
    ways = list(_ways(rates, test, min(1.0, points / 100 / rates.recall), trials))
    spread = math.sqrt(cases * sum(chance * variance for chance, _, variance in ways))
    if not spread:
        return 0.0
    z = _NORMAL.inv_cdf(1 - (RECALL_ALPHA if test == "gate" else ALPHA / 2))
    # The lead moves in steps, and half of one is lost. They are large if cases move whole.
    moved = sum(chance for chance, lead, _ in ways if lead)
    whole = sum(chance for chance, lead, _ in ways if abs(lead) == trials) / moved
    half_step = 1 if test == "gate" else 1 + (trials - 1) * whole**2
    surplus = cases * sum(chance * lead for chance, lead, _ in ways) - half_step - z * spread
    # A case adds to the lead, but also to the spread that the lead has to beat.
    pulls = [(chance, lead - z * variance / (2 * spread)) for chance, lead, variance in ways]
    mean = sum(chance * pull for chance, pull in pulls)
    error = math.sqrt(cases * sum(chance * (pull - mean) ** 2 for chance, pull in pulls))
    return _NORMAL.cdf(surplus / error) if error else float(surplus >= 0)


def _ways(
    rates: HitRates, test: Test, share: float, trials: int
) -> Iterator[tuple[float, int, float]]:
    """For each way that a case can go: its chance, the base's lead in hits, and the variance that
    the test gives that lead. Cases are taken to be always caught, never caught, or flaky alike."""
    recall, steady = rates.recall, 1 - rates.flakiness
    kinds = (steady * recall, 1.0), (rates.flakiness, recall), (steady * (1 - recall), 0.0)
    fates = [(1.0, 1 - share)] if test == "gate" else [(1 - share, 1.0), (share, 0.0)]
    counts = range(trials + 1)
    for (kind, rate), (fate, kept), old, new in product(kinds, fates, counts, counts):
        chance = kind * fate * _binomial(old, trials, rate) * _binomial(new, trials, rate * kept)
        dealt = (old + new) * (2 * trials - old - new) / (2 * trials - 1)
        yield chance, old - new, dealt if test == "gate" else (old - new) ** 2


def _binomial(hits: int, trials: int, rate: float) -> float:
    return math.comb(trials, hits) * rate**hits * (1 - rate) ** (trials - hits)
