"""Outliers among saved reviews, and whether the newest run has shifted against the earlier ones."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from statistics import fmean, median, quantiles, stdev
from typing import NamedTuple

from review_backtest.deciding.drift.record import Anomaly, Dimension, Drift
from review_backtest.deciding.significance import hits_fell, rank_test
from review_backtest.model.identity import CaseId
from review_backtest.model.records import Trial
from review_backtest.model.run import Run
from review_backtest.runs.metrics import count_findings
from review_backtest.support.amounts import dollars, plural

# Five two-sided tests and the one of recall: under 5% together.
_SHIFT_ALPHA = 0.004
_RECALL_ALPHA = 0.009
_SMALLEST_OUTLIER = 0.1
_ENOUGH_PAIRS = 9


class Quantity(NamedTuple):
    take: Callable[[Trial], float | None]
    unit: str
    small: float  # an amount that is too small to matter
    band: float = 0.2  # nor does a shift within this share


DIMENSIONS = {
    "input_tokens": Quantity(lambda trial: trial.usage.input_tokens, "tokens", 10),
    "output_tokens": Quantity(lambda trial: trial.usage.output_tokens, "tokens", 10),
    "cost": Quantity(lambda trial: trial.usage.cost, "dollars", 0.0001),
    # A provider's load slows all of a day's reviews at once, which no test can tell from a shift.
    "latency": Quantity(lambda trial: trial.usage.seconds, "seconds", 0.5, band=0.5),
    "findings": Quantity(count_findings, "findings", 1),
}


@dataclass
class Observed:
    """One stored review."""

    trial: Trial  # without its findings
    values: dict[str, float | None]  # by dimension
    case: int
    commit: str
    size: float
    version: str
    run: str  # the first that had it
    # By case: what it was scored by, and whether it caught the bug. None if the judge has not said.
    hits: dict[CaseId, tuple[object, bool] | None] = field(default_factory=dict)

    @property
    def key(self) -> object:
        return self.trial.review_key


Known = list[tuple[Observed, float]]  # reviews, each with its value of one dimension
Hits = tuple[list[bool], list[bool]]  # one case's, in the earlier reviews and in the newest


def observe(runs: Iterable[Run]) -> list[Observed]:
    """Each review once, with its latest scoring. The runs and the result are newest first."""
    seen: dict[object, Observed] = {}
    order: dict[str, int] = {}
    for run in runs:
        order[run.id] = len(order)
        scorer = run.scorer_version, run.judge and run.judge.name
        for case, trial in ((each, trial) for each in run.cases for trial in each.evaluated):
            new = Observed(
                trial.without_findings(),
                {name: quantity.take(trial) for name, quantity in DIMENSIONS.items()},
                case.number,
                case.change.id,
                case.diff_lines,
                run.reviewer.version,
                run.id,
            )
            review = seen.setdefault(new.key, new)
            review.run, review.case = run.id, case.number
            if case.is_serious_bug:
                hit = (scorer, case.scored_as, case.description), trial.outcome == "detected"
                review.hits.setdefault(case.id, None if "match" in trial.unjudged else hit)
    return sorted(seen.values(), key=lambda review: order[review.run])


def newest_and_earlier(
    reviews: Sequence[Observed], window: int
) -> tuple[Sequence[Observed], Sequence[Observed]]:
    """The window is for the earlier ones, or one large run would leave nothing to compare with."""
    newest = [review for review in reviews if review.run == reviews[0].run]
    return newest, reviews[len(newest) :][:window]


def find_drift(
    reviewer: str, reviews: Sequence[Observed], window: int, z_threshold: float
) -> Drift:
    newest, earlier = newest_and_earlier(reviews, window)
    dimensions, alerts = {}, []
    for name in DIMENSIONS:
        dimensions[name] = dimension = _outliers(name, reviews[:window], z_threshold)
        _add_shift(dimension, name, newest, earlier)
        if dimension.shifted:
            moved = f"from {amount(dimension.before, name)} to {amount(dimension.after, name)}"
            alerts.append(f"{name.replace('_', ' ')} shifted {moved} a review")
    pairs, unlike = _hits_by_case(newest, earlier)
    alerts += filter(None, (_model_change(newest, earlier), _recall_drop(pairs, newest)))
    notes = []
    if not earlier:
        notes.append("No earlier reviews to compare with. `backtest run --fresh` makes new ones.")
    elif newest[0].version != earlier[0].version:
        notes.append("The reviewer's files changed before the newest run.")
    if unlike:
        notes.append(
            f"Recall was not compared on {plural(unlike, 'case')}, where the reviews could not be "
            "scored alike without a model call."
        )
    flagged = [{a.review for a in d.anomalies_z + d.anomalies_iqr} for d in dimensions.values()]
    return Drift(
        ran_at=datetime.now().astimezone(),
        window=window,
        z_threshold=z_threshold,
        reviewer=reviewer,
        newest_run=newest[0].run if newest else None,
        version=newest[0].version if newest else "",
        reviews=len(reviews[:window]),
        compared_with=len(earlier),
        total_anomalies=sum(map(len, flagged)),
        dimensions=dimensions,
        drifted=bool(alerts),
        alerts=alerts,
        notes=notes,
    )


def amount(value: float | None, name: str = "") -> str:
    """With a dimension's name, in its unit, unless that name says it."""
    if value is None:
        return "-"
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return {"cost": dollars(value), "latency": f"{number} s"}.get(name, number)


def _values(name: str, reviews: Iterable[Observed]) -> Known:
    return [(review, value) for review in reviews if (value := review.values[name]) is not None]


def _expectation(name: str, known: Known) -> Callable[[float], float]:
    """The usual value for a diff's size: a robust straight line or power law, whichever fits."""
    from scipy.stats import theilslopes

    sizes, values = [review.size for review, _ in known], [value for _, value in known]
    usual, small = median(values), DIMENSIONS[name].small
    fits: list[Callable[[float], float]] = [lambda _: usual]
    if len(set(sizes)) > 1 and len(values) >= 4:
        logs = [math.log(value + small) for value in values]
        with warnings.catch_warnings():  # ties upset its interval, which is not used
            warnings.simplefilter("ignore", RuntimeWarning)
            line = theilslopes(values, sizes)
            power = theilslopes(logs, [math.log1p(size) for size in sizes])
        fits.append(lambda size: max(0.0, float(line[1] + line[0] * size)))
        fits.append(lambda size: max(0.0, math.exp(power[1] + power[0] * math.log1p(size)) - small))
    return min(fits, key=lambda fit: sum(abs(_excess(name, v, fit(r.size))) for r, v in known))


def _excess(name: str, value: float, expected: float) -> float:
    small = DIMENSIONS[name].small
    return math.log((value + small) / (expected + small))


def _outliers(name: str, reviews: Sequence[Observed], z_threshold: float) -> Dimension:
    known = _values(name, reviews)
    values = [value for _, value in known]
    unit = DIMENSIONS[name].unit
    dimension = Dimension(unit=unit, reviews=len(known), mean=fmean(values) if values else None)
    dimension.stdev = stdev(values) if len(values) > 1 else None
    if len(known) < 4:
        return dimension
    expected = _expectation(name, known)
    excesses = [_excess(name, value, expected(review.size)) for review, value in known]
    centre, spread = fmean(excesses), stdev(excesses)
    low, _, high = quantiles(excesses, method="inclusive")
    for (review, value), excess in zip(known, excesses, strict=True):
        if abs(excess) > _SMALLEST_OUTLIER and spread:
            anomaly = Anomaly(
                review=review.trial.review or review.commit,
                case=review.case,
                run=review.run,
                trial=review.trial.number,
                unit=unit,
                value=value,
                expected=expected(review.size),
                z=(excess - centre) / spread,
            )
            if abs(anomaly.z) > z_threshold:
                dimension.anomalies_z.append(anomaly)
            if not low - 1.5 * (high - low) <= excess <= high + 1.5 * (high - low):
                dimension.anomalies_iqr.append(anomaly)
    return dimension


def _add_shift(
    dimension: Dimension, name: str, newest: Sequence[Observed], earlier: Sequence[Observed]
) -> None:
    now, then = _values(name, newest), _values(name, earlier)
    if not now or not then:
        return
    expected = _expectation(name, then)

    olds, news = _by_commit(then), _by_commit(now)
    shared = [commit for commit in news if commit in olds]
    paired = len(shared) >= _ENOUGH_PAIRS
    if same_cases := paired or len(shared) == len(news):
        olds, news = ({commit: side[commit] for commit in shared} for side in (olds, news))

    def excesses(side: dict[str, Known]) -> list[float]:
        groups = [[_excess(name, v, expected(r.size)) for r, v in each] for each in side.values()]
        # Trials of one case are alike, so it counts once, unless a small suite was run again.
        return list(chain(*groups) if same_cases and not paired else map(fmean, groups))

    def level(side: dict[str, Known]) -> tuple[float, float]:
        means = (fmean(value for _, value in each) for each in side.values())
        return fmean(means), fmean(expected(each[0][0].size) for each in side.values())

    (was, was_expected), (is_now, now_expected) = level(olds), level(news)
    dimension.before = was = was * (now_expected / was_expected if was_expected else 1)
    dimension.after, dimension.shift = is_now, is_now / was - 1 if was else None
    before, after = excesses(olds), excesses(news)
    change = (fmean(after) - fmean(before)) * (1 if is_now > was else -1)
    one_way = rank_test(*((before, after) if is_now > was else (after, before)), paired=paired)
    dimension.p_value = min(1.0, 2 * one_way)
    dimension.shifted = one_way <= _SHIFT_ALPHA and change > math.log1p(DIMENSIONS[name].band)


def _by_commit(known: Known) -> dict[str, Known]:
    groups: dict[str, Known] = {}
    for review, value in known:
        groups.setdefault(review.commit, []).append((review, value))
    return groups


def _model_change(newest: Sequence[Observed], earlier: Sequence[Observed]) -> str | None:
    def models(reviews: Iterable[Observed]) -> set[str]:
        return {review.trial.usage.model for review in reviews if review.trial.usage.model}

    now, last = models(newest), models(r for r in earlier if r.run == earlier[0].run)
    if now and last and (now.isdisjoint(last) or now - models(earlier)):
        return f"the model changed from {', '.join(sorted(last))} to {', '.join(sorted(now))}"
    return None


def _hits_by_case(
    newest: Sequence[Observed], earlier: Sequence[Observed]
) -> tuple[list[Hits], int]:
    """Only what one version made, and was scored alike. Also says how many cases were not."""
    sides: list[dict[tuple[CaseId, object], list[bool]]] = [defaultdict(list), defaultdict(list)]
    cases: list[set[CaseId]] = [set(), set()]
    for side, known, reviews in zip(sides, cases, (earlier, newest), strict=True):
        for review in (review for review in reviews if review.version == newest[0].version):
            known.update(review.hits)
            for case, scored in review.hits.items():
                if scored:
                    side[case, scored[0]].append(scored[1])
    alike = [key for key in sides[1] if key in sides[0]]
    unlike = (cases[0] & cases[1]) - {case for case, _ in alike}
    return [(sides[0][key], sides[1][key]) for key in alike], len(unlike)


def _recall_drop(pairs: Sequence[Hits], newest: Sequence[Observed]) -> str | None:
    if hits_fell([((sum(a), len(a)), (sum(b), len(b))) for a, b in pairs]) > _RECALL_ALPHA:
        return None
    before, after = (fmean(fmean(pair[side]) for pair in pairs) for side in (0, 1))
    provisional = " (provisional)" * any(review.trial.provisional for review in newest)
    return (
        f"recall fell from {before:.0%} to {after:.0%}{provisional} "
        "while the reviewer's files stayed the same"
    )
