"""Several reviewers on one suite: their order, which to use, and what a second review would add."""

import math
from collections.abc import Sequence
from statistics import fmean

from pydantic import BaseModel

from review_backtest.deciding.compare import compare, is_whole, tally
from review_backtest.deciding.margin import Margin
from review_backtest.deciding.measures import MEASURES
from review_backtest.model.identity import pair_cases
from review_backtest.model.records import CaseResult
from review_backtest.model.run import Interval, Run
from review_backtest.runs.metrics import recall_of, wilson
from review_backtest.support.amounts import dollars, percent, plural

MARGIN_POINTS = 10  # how much recall a cheaper reviewer may give up, and still do


class TwoReviews(BaseModel):
    """What a second review of each change adds, where a bug counts if either catches it."""

    recall: float
    gain: float
    gain_interval: Interval
    cost: float | None  # of both
    noise: float | None  # at most, as the two may say the same


class Standing(BaseModel):
    """A reviewer's place among several, on the cases that all of them evaluated."""

    reviewer: str
    version: str
    run: str
    trials: int
    cases: int
    recall: float | None
    interval: Interval | None
    behind_first: bool  # clearly, by the test that `compare` uses
    measures: dict[str, float | None]
    errors: int
    provisional: bool = False
    fewer_defects: bool = False  # it clearly finds fewer than the first
    margin: Margin | None = None  # against the first
    second_trial: TwoReviews | None = None  # None unless every case had two trials
    beside_first: TwoReviews | None = None  # what it adds to the first

    @property
    def cost(self) -> float | None:
        return self.measures["cost"]


class Choice(BaseModel):
    """The answer to "which should we use?"."""

    reviewer: str | None  # None where the cases do not tell
    reason: str


def on_shared_cases(runs: Sequence[Run]) -> list[Run]:
    """Each run with the cases that all of them have, numbered and ordered as in the first."""
    partners = (pair_cases(run.cases, runs[0].cases)[: len(runs[0].cases)] for run in runs)
    shared = [
        [
            case.model_copy(update={"number": first.number})
            for case, first in pairs
            if case and first
        ]
        for pairs in zip(*partners, strict=True)
    ]
    whole = [cases for cases in shared if len(cases) == len(runs)]
    return [run.model_copy(update={"cases": [x[at] for x in whole]}) for at, run in enumerate(runs)]


def rank(runs: Sequence[Run]) -> list[Standing]:
    """By recall, then by fewer errors and less noise. The runs are of the same suite.

    A reviewer that failed on most cases comes last, and does not take them from the others.
    A case that one reviewer's files give away counts for none.
    """

    def failures(run: Run) -> set[int]:
        return {case.number for case in run.cases if not is_whole(case)}

    broken = {run.reviewer.name for run in runs if 2 * len(failures(run)) > len(run.cases)}
    left_out = {n for run in runs if run.reviewer.name not in broken for n in failures(run)}
    left_out |= {case.number for run in runs for case in run.cases if case.seen}
    fair = [
        run.model_copy(update={"cases": [x for x in run.cases if x.number not in left_out]})
        for run in runs
    ]
    fair.sort(
        key=lambda run: (
            run.reviewer.name in broken,
            -(recall_of(run.cases).recall or 0),
            run.summary.errors,
            MEASURES["noise"].of(run.cases) or 0,
        )
    )
    return [_standing(run, fair[0], is_broken=run.reviewer.name in broken) for run in fair]


def _standing(run: Run, first: Run, *, is_broken: bool) -> Standing:
    against = None if run is first or is_broken else compare(first, run, MARGIN_POINTS)
    defects = against.defects_found if against else None
    return Standing(
        reviewer=run.reviewer.name,
        version=run.reviewer.version,
        run=run.id,
        trials=run.trials,
        **recall_of(run.cases).model_dump(exclude={"name"}),
        behind_first=bool(against and against.verdict == "WORSE"),
        measures={name: measure.of(run.cases) for name, measure in MEASURES.items()},
        errors=run.summary.errors,
        provisional=run.summary.provisional,
        fewer_defects=bool(defects and defects.verdict == "WORSE"),
        margin=against.margin if against else None,
        second_trial=_second_trial(run),
        beside_first=_second_reviewer(first, run) if against else None,
    )


def _second_trial(run: Run) -> TwoReviews | None:
    """Over every two of a case's stored trials."""
    tallies = [tally(case) for case in _bugs(run)]
    if any(trials < 2 for _, trials in tallies):
        return None
    either = [1 - math.comb(trials - hits, 2) / math.comb(trials, 2) for hits, trials in tallies]
    return _two_reviews(either, run, run)


def _second_reviewer(first: Run, second: Run) -> TwoReviews | None:
    theirs = {case.number: case.hit_rate or 0 for case in _bugs(second)}
    either = [1 - (1 - (x.hit_rate or 0)) * (1 - theirs.get(x.number, 0)) for x in _bugs(first)]
    return _two_reviews(either, first, second)


def _two_reviews(either: Sequence[float], first: Run, second: Run) -> TwoReviews | None:
    """`either` has, for each bug, the chance that one of the two reviews catches it."""
    if not either:
        return None

    def of_both(name: str) -> float | None:
        one, other = (MEASURES[name].of(run.cases) for run in (first, second))
        return None if one is None or other is None else one + other

    gain = max(0.0, round(fmean(either) - (recall_of(first.cases).recall or 0), 12))
    return TwoReviews(
        recall=fmean(either),
        gain=gain,
        gain_interval=wilson(gain, len(either)),
        cost=of_both("cost"),
        noise=of_both("noise"),
    )


def _bugs(run: Run) -> list[CaseResult]:
    return [case for case in run.cases if case.hit_rate is not None]


def choose(places: Sequence[Standing]) -> Choice:
    """The first, unless a cheaper one is shown to be within the margin or might be."""
    choice = _choice(places[0], [place for place in places if place.margin])
    if fewer := [place.reviewer for place in places if place.fewer_defects]:
        choice.reason += (
            f" Beside recall, {places[0].reviewer} finds clearly more defects than "
            f"{' and '.join(fewer)}."
        )
    choice.reason += _noise_of_the_first(places)
    if places[0].cases and any(place.provisional for place in places):
        choice.reason += " Recall is provisional, so let a judge score the runs before you act."
    return choice


def _noise_of_the_first(places: Sequence[Standing]) -> str:
    """Guessing a great deal catches bugs too, so a lead that may come from that is told."""
    noise = MEASURES["noise"]
    own = places[0].measures["noise"] or 0
    for place in places:
        theirs = place.measures["noise"]
        if theirs is not None and own - theirs > max(noise.band_amount, noise.band_share * theirs):
            return (
                f" {places[0].reviewer} is noisier: {own:.1f} findings a review that nothing bore "
                f"out, against {theirs:.1f} for {place.reviewer}."
            )
    return ""


def _choice(first: Standing, others: Sequence[Standing]) -> Choice:
    cases = plural(first.cases, "case")
    if not first.cases:
        reason = "no bug case was evaluated for all of them, and seen by none"
        return Choice(reviewer=None, reason=f"The runs do not tell: {reason}.")
    if not others:
        return _use(first, "the others failed on most cases.")
    cheaper = [x for x in others if x.cost is not None and x.cost < (first.cost or 0)]
    if enough := [x for x in cheaper if x.margin and x.margin.answer == "yes"]:
        best = min(enough, key=lambda place: place.cost or 0)
        return _use(
            best,
            f"{cases} show its recall to be at most {MARGIN_POINTS} points below that of "
            f"{first.reviewer}, and a review costs {dollars(best.cost)} against "
            f"{dollars(first.cost)}.",
        )
    close = [place for place in others if not place.behind_first]
    if not close:
        lead = f"{_figures(first)}, against {_figures(others[0])} for {others[0].reviewer}"
        return _use(first, f"it catches clearly more bugs, {lead}.")
    rivals = [x for x in close if x in cheaper or None in (x.cost, first.cost)]
    if not rivals:
        return _use(
            first,
            f"{close[0].reviewer} caught no more and costs no less, though {cases} do not show "
            "which of the two is better.",
        )
    return Choice(reviewer=None, reason=_undecided(first, rivals[0]))


def _use(place: Standing, why: str) -> Choice:
    return Choice(reviewer=place.reviewer, reason=f"Use {place.reviewer}: {why}")


def _figures(place: Standing) -> str:
    return percent(place.recall) + f" at {dollars(place.cost)} a review" * (place.cost is not None)


def _undecided(first: Standing, rival: Standing) -> str:
    told = f"{first.reviewer} caught {_figures(first)}, and {rival.reviewer} {_figures(rival)}."
    if rival.margin and rival.margin.answer == "yes":
        return (
            f"Either will do: {told} Their recall is within {MARGIN_POINTS} points, and their "
            "costs are not both known."
        )
    worst = -rival.margin.bounds[0] if rival.margin and rival.margin.bounds else 1
    return (
        f"These cases do not tell: {told} That could be chance, but it does not show them equal: "
        f"{rival.reviewer} could be as much as {worst * 100:.0f} points worse. "
        "`backtest plan` says how many cases it would take."
    )
