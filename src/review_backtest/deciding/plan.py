"""`backtest plan`: what the suite can show, from its own hit rates and prices."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from review_backtest.deciding.power import (
    DefectCounts,
    HitRates,
    cases_for_margin,
    cases_needed,
    smallest_drop,
)
from review_backtest.model.identity import CaseId, pair_cases
from review_backtest.model.records import CaseResult, Trial
from review_backtest.model.run import Run
from review_backtest.project.casefile import read_cases
from review_backtest.project.folders import Project
from review_backtest.runs.estimates import judge_price
from review_backtest.runs.metrics import mean
from review_backtest.runs.rescoring import Rescorer
from review_backtest.runs.saved import latest_run, past_runs
from review_backtest.support.errors import BacktestError

TRIALS = (1, 2, 3, 5)


@dataclass(frozen=True)
class Size:
    """A suite, and what it takes to review it with two versions of a reviewer."""

    cases: int
    trials: int
    reviews: int
    cost: float | None


@dataclass(frozen=True)
class Reach:
    """The smallest drop, in points, that each command finds with a suite of this size."""

    size: Size
    gate: int | None
    compare: int | None


@dataclass(frozen=True)
class Need:
    """The suite with which each command finds the wanted drop."""

    trials: int
    gate: Size | None
    compare: Size | None
    # By `compare`, for a drop of the same share as that of recall. None too without a judge.
    defects_found: Size | None = None


@dataclass(frozen=True)
class MarginNeed:
    """The suite with which a reviewer that is as good as this one gets a yes from `--margin`."""

    trials: int
    recall: Size | None
    defects_found: Size | None


@dataclass(frozen=True)
class SuitePlan:
    reviewer: str
    version: str
    cases: int  # the active bug cases that count in recall
    measured_cases: int
    measured_trials: int
    recall: float
    provisional: bool
    disagreement: float  # how often two trials of one case differ
    disagreement_is_assumed: bool
    review_cost: float | None
    judge_cost: float | None  # for one review
    today: list[Reach]
    drop: float
    needs: list[Need]
    more_cases: Reach  # twice as many
    more_trials: Reach
    better_buy: Literal["cases", "either"]
    defects_found: float | None  # for one review
    margin: float | None
    margin_needs: list[MarginNeed]


def plan_suite(
    project: Project, reviewer: str | None, drop: float, margin: float | None = None
) -> SuitePlan:
    """By every run of the reviewer's newest version. It makes no review and no model call."""
    who = latest_run(project, reviewer).reviewer
    runs = (
        run
        for run in past_runs(project, who.name)
        if run.reviewer.version == who.version and not run.only_missed
    )
    newest = next(runs, None)
    measured, seen = _trials_by_case(chain([newest], runs)) if newest else ([], [])
    if not (newest and measured):
        raise BacktestError(
            f"no run of the newest version of '{who.name}' has hit rates to plan from. "
            "Make one with `backtest run --trials 2`."
        )
    rates = HitRates.of([(sum(t.outcome == "detected" for t in x), len(x)) for x in measured])
    counts = [[t.defects_found for t in x if t.defects_found is not None] for x in measured]
    defects = DefectCounts.of(list(filter(None, counts))) if any(map(any, counts)) else None
    active = [x for x in read_cases(project.cases_file) if x.status == "active" and x.bug_commit]
    others = sum(
        case.kind == "clean" or case.severity == "minor" or seen_as is not None
        for seen_as, case in pair_cases(seen, active)
        if case
    )
    bugs = len(active) - others or len(measured)
    cost = mean(trial.usage.cost for trials in measured for trial in trials)
    judge = Rescorer(project).judge_of([newest])
    judging = judge_price(project, judge, newest.verified, cost) if judge else None

    def size(cases: int, trials: int) -> Size:
        reviews = 2 * (cases + others) * trials
        return Size(
            cases, trials, reviews, None if cost is None else reviews * (cost + (judging or 0))
        )

    def reach(cases: int, trials: int) -> Reach:
        gate, compare = (smallest_drop(rates, x, cases, trials) for x in ("gate", "compare"))
        return Reach(size(cases, trials), gate, compare)

    def sizes(trials: int, *cases: int | None) -> list[Size | None]:
        return [size(count, trials) if count else None for count in cases]

    def need(trials: int) -> Need:
        gate, compare = (cases_needed(rates, x, drop, trials) for x in ("gate", "compare"))
        can_fall = drop <= 100 * rates.recall
        counted = defects.cases_for_drop(share(drop), trials) if defects and can_fall else None
        return Need(trials, *sizes(trials, gate, compare, counted))

    def margin_need(points: float, trials: int) -> MarginNeed:
        by_recall = cases_for_margin(rates.disagreement, points / 100, trials)
        counted = defects.cases_for_margin(share(points), trials) if defects else None
        return MarginNeed(trials, *sizes(trials, by_recall, counted))

    def share(points: float) -> float:
        return points / max(points, 100 * rates.recall)

    trials = min(newest.trials, TRIALS[-1])
    more_cases, more_trials = reach(2 * bugs, trials), reach(bugs, 2 * trials)
    return SuitePlan(
        reviewer=who.name,
        version=who.version,
        cases=bugs,
        measured_cases=len(measured),
        measured_trials=sum(map(len, measured)),
        recall=rates.recall,
        provisional=any(trial.provisional for each in measured for trial in each),
        disagreement=rates.disagreement,
        disagreement_is_assumed=rates.is_assumed,
        review_cost=cost,
        judge_cost=judging,
        today=[reach(bugs, count) for count in TRIALS],
        drop=drop,
        needs=list(map(need, TRIALS)),
        more_cases=more_cases,
        more_trials=more_trials,
        better_buy=_better_buy(more_cases.compare, more_trials.compare),
        defects_found=defects.mean if defects else None,
        margin=margin,
        margin_needs=[margin_need(margin, count) for count in TRIALS] if margin else [],
    )


def _better_buy(with_cases: int | None, with_trials: int | None) -> Literal["cases", "either"]:
    """A new case tells all that a new trial would, so trials can at best come within a tenth."""
    return "either" if with_cases and is_nearly_as_good(with_trials, with_cases) else "cases"


def is_nearly_as_good(drop: int | None, other: int | None) -> bool:
    """Both are the smallest drop that some suite finds, or None if it finds none."""
    return drop is not None and (other is None or drop <= 1.1 * other)


def _trials_by_case(runs: Iterable[Run]) -> tuple[list[list[Trial]], list[CaseResult]]:
    """Each review once, as the newest run scored it, and apart from those the seen cases.

    An older scoring of a case is left out. The findings are not kept, as those of hundreds of runs
    would fill the memory.
    """
    scorings: dict[CaseId, str] = {}
    trials: dict[CaseId, dict[object, Trial]] = {}
    seen: dict[CaseId, CaseResult] = {}
    for case in (x for run in runs for x in run.cases if x.is_serious_bug and x.evaluated):
        if case.seen and case.id not in trials:
            seen.setdefault(case.id, case)
        elif case.id not in seen and scorings.setdefault(case.id, case.scored_as) == case.scored_as:
            for trial in case.evaluated:
                trials.setdefault(case.id, {}).setdefault(
                    trial.review_key, trial.without_findings()
                )
    return [list(each.values()) for each in trials.values()], list(seen.values())
