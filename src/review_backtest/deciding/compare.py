"""Two runs, case by case."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Literal

from pydantic import BaseModel

from review_backtest.deciding.defects import (
    DefectsChange,
    counts_by_change,
    defects_change,
    defects_within,
)
from review_backtest.deciding.margin import MARGIN_ALPHA, Margin, within_margin
from review_backtest.deciding.measures import MEASURES, Unit
from review_backtest.deciding.significance import (
    Conclusion,
    Tally,
    conclude,
    paired_interval,
    sign_flip,
)
from review_backtest.model.identity import pair_cases
from review_backtest.model.records import CaseResult, Outcome
from review_backtest.model.run import Interval, Run
from review_backtest.runs.comparability import scoring_differences
from review_backtest.runs.derive import judge_failure
from review_backtest.runs.metrics import recall_of, seen_by_either

Transition = Literal[
    "regression", "fixed", "stable", "pre-existing", "new", "removed", "flaky", "unevaluated"
]
Pair = tuple[CaseResult, CaseResult]  # one case in the base run and in the new
FEWEST_MOVED = 6  # with fewer, `sign_flip` cannot come below ALPHA

# By hit rate before and after. Anything between green (1) and red (0) is flaky.
_TRANSITIONS: dict[tuple[float | None, float | None], Transition] = {
    (1, 1): "stable",
    (1, 0): "regression",
    (0, 1): "fixed",
    (0, 0): "pre-existing",
}


class Side(BaseModel):
    run: str
    reviewer: str
    version: str
    trials: int


class CaseChange(BaseModel):
    number: int  # in the new run, unless it was removed
    title: str
    bug_commit: str
    transition: Transition
    base: list[Outcome]
    new: list[Outcome]
    note: str = ""
    seen: bool = False  # by either side

    @property
    def shown_transition(self) -> str:
        return self.transition + " (seen)" * self.seen


class MeasureChange(BaseModel):
    name: str
    unit: Unit
    base: float | None
    new: float | None
    change: float | None = None


class Comparison(BaseModel):
    """All figures are over the cases that both runs evaluated without an error.

    Recall and defects found leave out those that either side has seen.
    """

    verdict: Conclusion
    base: Side
    new: Side
    paired_cases: int
    recall_base: float | None
    recall_new: float | None
    recall_change: float | None
    interval: Interval | None
    p_value: float
    provisional: bool = False  # a side's recall rests on the offline scorer alone
    defects_found: DefectsChange | None = None  # None without a judge
    margin: Margin | None = None
    measures: list[MeasureChange]
    cases: list[CaseChange]
    warnings: list[str]


def is_whole(case: CaseResult | None) -> bool:
    return bool(case and case.trials and len(case.evaluated) == len(case.trials))


def tally(case: CaseResult) -> Tally:
    return sum(trial.outcome == "detected" for trial in case.trials), len(case.evaluated)


def shared_cases(base: Run, new: Run) -> tuple[list[CaseResult], list[CaseResult]]:
    """Both runs' cases in the same order, clean ones too, without any that had an error."""
    pairs = [
        (before, after)
        for before, after in pair_cases(base.cases, new.cases)
        if before and after and before.kind == after.kind and is_whole(before) and is_whole(after)
    ]
    olds, news = [before for before, _ in pairs], [after for _, after in pairs]
    return seen_by_either(olds, news), seen_by_either(news, olds)


def transition(before: CaseResult | None, after: CaseResult | None) -> Transition:
    if before is None or after is None:
        return "new" if after else "removed"
    if not (is_whole(before) and is_whole(after)) or before.kind != after.kind:
        return "unevaluated"
    return _TRANSITIONS.get((before.catch_rate, after.catch_rate), "flaky")


def is_provisional(pairs: Sequence[Pair]) -> bool:
    return any(trial.provisional for pair in pairs for case in pair for trial in case.evaluated)


def margin_of(pairs: Sequence[Pair], points: float, alpha: float = MARGIN_ALPHA) -> Margin:
    def saving(name: str) -> float | None:
        base, new = (MEASURES[name].of([pair[side] for pair in pairs]) for side in (0, 1))
        return 1 - new / base if base and new is not None else None

    margin = within_margin(_differences(pairs), points, alpha)
    margin.cost_saving, margin.time_saving = saving("cost"), saving("latency")
    if recall := MEASURES["recall"].of([old for old, _ in pairs]):
        share = min(1.0, points / 100 / recall)
        margin.defects_found = defects_within(counts_by_change(pairs), share, alpha)
    return margin


def _differences(pairs: Sequence[Pair]) -> list[Fraction]:
    """Each bug case's change in hit rate."""
    bugs = (pair for pair in pairs if pair[1].counts_in_recall)
    return [Fraction(*tally(after)) - Fraction(*tally(before)) for before, after in bugs]


def compare(base: Run, new: Run, margin: float | None = None) -> Comparison:
    """`margin` is in points of recall."""
    olds, news = shared_cases(base, new)
    pairs = list(zip(olds, news, strict=True))
    differences = _differences(pairs)
    change = float(sum(differences) / len(differences)) if differences else None
    p_value = sign_flip(differences)
    return Comparison(
        verdict="NOTHING_COMPARED" if change is None else conclude(change, p_value),
        base=_side(base),
        new=_side(new),
        paired_cases=len(differences),
        recall_base=recall_of(olds).recall,
        recall_new=recall_of(news).recall,
        recall_change=change,
        interval=paired_interval(differences) if differences else None,
        p_value=p_value,
        provisional=is_provisional(pairs),
        defects_found=defects_change(counts_by_change(pairs)),
        margin=None if margin is None else margin_of(pairs, margin),
        measures=[_measured(name, olds, news) for name in MEASURES if name != "recall"],
        cases=case_changes(base, new),
        warnings=caveats(base, new),
    )


def _measured(name: str, olds: Sequence[CaseResult], news: Sequence[CaseResult]) -> MeasureChange:
    measure = MEASURES[name]
    base, new = measure.of(olds), measure.of(news)
    change = None if base is None or new is None else new - base
    return MeasureChange(name=name, unit=measure.unit, base=base, new=new, change=change)


def case_changes(base: Run, new: Run) -> list[CaseChange]:
    """A clean case or a minor bug is listed only if it could not be evaluated."""
    changes = []
    for before, after in pair_cases(base.cases, new.cases):
        case, move = after or before, transition(before, after)
        if case and (case.is_serious_bug or move == "unevaluated"):
            sides = [side.trials if side else [] for side in (before, after)]
            errors = (
                f"{name}: {trial.error}"
                for name, trials in (("new", sides[1]), ("base", sides[0]))
                for trial in trials
                if trial.error
            )
            changes.append(
                CaseChange(
                    number=case.number,
                    title=case.title,
                    bug_commit=case.bug_commit,
                    transition=move,
                    base=[trial.outcome for trial in sides[0]],
                    new=[trial.outcome for trial in sides[1]],
                    note=next(errors, ""),
                    seen=any(side.seen for side in (before, after) if side),
                )
            )
    return changes


def caveats(base: Run, new: Run) -> list[str]:
    olds, news = shared_cases(base, new)
    pairs = list(zip(olds, news, strict=True))
    told = sum(bool(case.seen) for case in news)
    reviews = [{t.review for case in side for t in case.trials} for side in (olds, news)]
    found = {
        "The runs share no case that both evaluated.": not pairs,
        "Recall is provisional: it is an offline estimate, which no judge has checked.": (
            is_provisional(pairs)
        ),
        "Both sides are the same stored reviews.": pairs and reviews[0] == reviews[1] != {None},
        f"Recall leaves out {told} of the cases, which a side has seen.": told,
        "One run has only earlier misses, and a miss can turn into a hit by chance alone.": any(
            run.only_missed for run in (base, new)
        ),
    }
    notes = [note for note in new.notes if note not in base.notes]
    return [
        *(text for text, holds in found.items() if holds),
        *notes,
        *filter(None, [judge_failure(new) or judge_failure(base)]),
        *scoring_differences(base, new),
    ]


def _side(run: Run) -> Side:
    return Side(
        run=run.id, reviewer=run.reviewer.name, version=run.reviewer.version, trials=run.trials
    )
