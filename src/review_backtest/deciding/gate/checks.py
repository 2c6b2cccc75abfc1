"""One row of the gate's table: a metric against its rule."""

import math
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Literal

from pydantic import BaseModel, Field

from review_backtest.deciding.compare import tally
from review_backtest.deciding.gate.rules import Rule
from review_backtest.deciding.gate.shift import (
    TOLERANCE_ALPHA,
    MeasureShift,
)
from review_backtest.deciding.margin import DefectsMargin, Margin
from review_backtest.deciding.measures import (
    MEASURES,
    WRONG_AT_WORST,
    Measure,
    Parts,
    show,
    show_finely,
    with_unit,
)
from review_backtest.deciding.significance import RECALL_ALPHA, hits_fell
from review_backtest.model.records import CaseResult, Outcome
from review_backtest.project.config import MetricClass
from review_backtest.runs.metrics import count_unchecked, reviews_of
from review_backtest.support.amounts import case_list, plural

Status = Literal["PASS", "WARN", "BLOCK", "LOG"]

_WARN_ALPHA = 0.1
_NEAR_ALPHA = 0.025  # a value this near to a limit could be on its other side after more trials
_TIMED_TOGETHER = timedelta(hours=6)


class ReviewLink(BaseModel):
    trial: int
    outcome: Outcome
    review: str | None  # its folder, relative to the project


class CaseBehindCheck(BaseModel):
    """A case behind a check, with the metric's value on that case alone."""

    case: int
    title: str
    kind: Literal["bug", "clean"]
    baseline: str
    value: str
    baseline_reviews: list[ReviewLink]
    candidate_reviews: list[ReviewLink]


class Check(BaseModel):
    metric: str
    kind: MetricClass
    status: Status
    threshold: str
    baseline: str = "n/a"
    value: str = "n/a"  # rounded toward failing
    change: float | None = None
    provisional: bool = False
    first_trials_only: bool = False  # the values are; the test takes every whole round
    misses_threshold: bool = False
    p_value: float | None = None
    evaluated: bool = True
    note: str = ""  # the test behind the status, or why there is no value
    gap: str = ""  # what could not be evaluated, though the rest was
    unsettled: bool = Field(default=False, exclude=True)  # more trials could change its status

    # Of a check that blocks or warns.
    sentence: str = ""
    evidence: list[CaseBehindCheck] = []
    next_step: str = ""

    @property
    def fails(self) -> bool:
        return self.status == "BLOCK" and self.evaluated

    @property
    def shown_value(self) -> str:
        if self.value == "n/a":
            return "not evaluated"
        return self.value + ", provisional" * self.provisional


def check_regressions(
    rule: Rule, confirmed: Sequence[int], suspects: list[int], cases: int
) -> Check:
    """`cases` is the number of bug cases that both sides evaluated."""
    most = int(rule.threshold.number) if rule.threshold else 0
    check = Check(metric=rule.name, kind=rule.kind, status="LOG", threshold=f"at most {most}")
    if not cases:
        _not_evaluated(check, rule, _why_unknown("recall"))
        return check
    check.baseline, check.value = "-", str(len(confirmed))
    check.note = ", ".join(f"Case {number}" for number in confirmed)
    if suspects:
        check.gap = (
            f"{case_list(suspects)} went from caught to missed, in too few trials to confirm"
        )
    if rule.kind != "informational":
        is_over = len(confirmed) > most and rule.kind == "blocking"
        check.status = (
            "BLOCK" if is_over else "WARN" if len(confirmed) + len(suspects) > most else "PASS"
        )
    return check


def check_margin(margin: Margin) -> Check:
    """Only a yes passes."""
    check = Check(
        metric="margin",
        kind="blocking",
        status="PASS" if margin.answer == "yes" else "BLOCK",
        threshold=f"at most {margin.points:g} points worse",
        baseline="-",
        value=margin.answer,
        change=margin.change,
    )
    if margin.answer == "not enough evidence":
        check.evaluated, check.note = False, "not settled: there is not enough evidence"
        check.unsettled = margin.change is not None
    return check


def hold_to_margin(check: Check, margin: DefectsMargin | None) -> None:
    """Defects found, under `--margin`. Recall must show the yes, so only a no blocks here."""
    if check.evaluated and check.kind != "informational":
        check.status = "BLOCK" if margin and margin.answer == "no" else "PASS"
        check.threshold = f"not shown to be over {margin.share:.0%} lower" if margin else "-"
        check.unsettled, check.gap = False, ""


def check_measure(
    rule: Rule,
    olds: Sequence[CaseResult],
    news: Sequence[CaseResult],
    recall_alpha: float = RECALL_ALPHA,
) -> Check:
    """`olds` and `news` are the same cases, in the same order."""
    measure = MEASURES[rule.name]
    before, after = measure.parts(olds), measure.parts(news)
    old, new = measure.value(before), measure.value(after)
    check = Check(
        metric=rule.name,
        kind=rule.kind,
        status="LOG",
        threshold="-",
        baseline="",
        value="",
        change=None if old is None or new is None else round(new - old, 9),
    )
    limit = rule.threshold.given(old or 0) if rule.threshold else None
    _write_figures(check, measure, old, new, limit)
    if rule.threshold:
        amount, relative = rule.threshold.number, rule.threshold.relative
        typed = f"{amount * 100:g}%"
        if not relative and measure.unit != "share":
            typed = with_unit(f"{amount:g}", measure.unit)
        side = "at least" if measure.higher_is_better else "at most"
        check.threshold = f"{side} {typed}{' of baseline' * relative}"
        if relative and old and new is not None:
            check.value += f" ({show_finely(new / old, 'share', _toward_failing(measure))})"
    reviews = len(reviews_of(measure.counted(news).values()))
    if 0 < len(after) < reviews and rule.name != "wrong":
        check.gap = f"known for only {len(after)} of {reviews} reviews"
    lacks_base = old is None and (not rule.threshold or rule.threshold.relative)
    if new is None or lacks_base or (check.gap and rule.kind == "blocking"):
        _not_evaluated(check, rule, check.gap or _why_unknown(rule.name))
    elif rule.kind != "informational":
        change = MeasureShift(measure, before, after, new if old is None else old, new)
        if rule.name == "recall":
            cases = [
                (tally(a), tally(b)) for a, b in zip(olds, news, strict=True) if b.counts_in_recall
            ]
            alpha = recall_alpha if rule.tests_drop else 1
            change.test(hits_fell(cases), alpha, "one-sided paired test of the trials")
        elif measure.unit in ("dollars", "seconds") and before:
            change.rank_test(own_limit=bool(rule.threshold or rule.tolerance))
        _decide(check, rule, change)
        _allow_for_another_day(check, rule, olds, news)
    if rule.name == "wrong" and check.evaluated:
        _allow_for_unchecked(check, rule, before, news)
    return check


def _write_figures(
    check: Check, measure: Measure, old: float | None, new: float | None, limit: float | None
) -> str:
    """Set the baseline and the value, and return the limit, rounded as in every other report.

    Only where two that differ would read the same do they get more digits.
    """
    unit = measure.unit
    plain = {round(x, 9): show(x, unit) for x in (old, new, limit) if x is not None}
    if len(set(plain.values())) == len(plain):
        check.baseline, check.value = show(old, unit), show(new, unit)
        return show(limit, unit)
    check.baseline, check.value = (
        show_finely(x, unit, _toward_failing(measure)) for x in (old, new)
    )
    # The limit is rounded against the value, so that the two never read as equal on a miss.
    return show_finely(limit, unit, math.ceil if measure.higher_is_better else math.floor)


def _toward_failing(measure: Measure) -> Callable[[float], int]:
    return math.floor if measure.higher_is_better else math.ceil


def _allow_for_another_day(
    check: Check, rule: Rule, olds: Sequence[CaseResult], news: Sequence[CaseResult]
) -> None:
    """A provider is slower on some days than on others, and no retry can undo a stored time."""
    if MEASURES[rule.name].unit != "seconds" or (rule.threshold and not rule.threshold.relative):
        return
    gaps = (
        abs(before.reviewed_at - after.reviewed_at)
        for old, new in zip(olds, news, strict=True)
        for before, after in zip(old.trials, new.trials, strict=False)
        if before.reviewed_at and after.reviewed_at
    )
    if any(gap > _TIMED_TOGETHER for gap in gaps):
        check.unsettled = False
        if check.status != "PASS":
            check.status, check.note = "WARN", "the two sides were not timed together"


def _allow_for_unchecked(
    check: Check, rule: Rule, before: Parts, news: Sequence[CaseResult]
) -> None:
    """A finding with no verdict may be wrong, so a pass must hold even if all such are."""
    if not (unchecked := count_unchecked(reviews_of(news))):
        return
    gap = f"{plural(unchecked, 'finding')} of the candidate could not be checked against the code"
    check.gap = "; ".join(filter(None, (check.gap, gap)))
    after, worst = WRONG_AT_WORST.parts(news), check.model_copy()
    old, new = WRONG_AT_WORST.value(before), WRONG_AT_WORST.value(after) or 0
    _decide(
        worst, rule, MeasureShift(WRONG_AT_WORST, before, after, new if old is None else old, new)
    )
    if rule.kind == "blocking":
        could_turn = check.status != "BLOCK" and worst.status == "BLOCK"
    else:
        could_turn = check.status == "PASS" and worst.status != "PASS"
    if could_turn:
        _not_evaluated(check, rule, gap)


def _not_evaluated(check: Check, rule: Rule, why: str) -> None:
    check.evaluated, check.note, check.gap = False, f"not evaluated: {why}", ""
    check.status = "BLOCK" if rule.kind == "blocking" else "LOG"
    if rule.kind == "optimization" and (rule.threshold or rule.tolerance):
        check.status = "WARN"


def _decide(check: Check, rule: Rule, change: MeasureShift) -> None:
    is_recall = rule.name == "recall"
    tolerance = rule.tolerance.given(change.old) if rule.tolerance else change.default_tolerance()
    worse = change.worse_than(change.old)
    fails = worse > tolerance and change.significant
    if change.p_value is None:
        wide = change.measure.band_amount if change.too_few else change.noise(_WARN_ALPHA)
        warns = worse > min(tolerance, wide)
    else:
        slight = min(change.measure.band_amount, change.measure.band_share * change.old)
        warns = worse > tolerance or (worse > slight and change.p_value < _WARN_ALPHA)
    if rule.threshold:
        beyond = change.worse_than(rule.threshold.given(change.old))
        # One slow review can carry a ratio of times or costs over its threshold.
        shown = change.significant or is_recall or not rule.threshold.relative
        leeway = 0 if rule.kind == "blocking" else tolerance
        if is_recall and rule.kind != "blocking" and not rule.tolerance:
            leeway = change.noise(TOLERANCE_ALPHA)
        # A threshold takes the place of the tolerance, except that recall keeps its paired test.
        has_dropped = fails and is_recall and not rule.allows_drop
        fails, warns = (beyond > leeway and shown) or has_dropped, beyond > 0
        check.threshold += ", and no significant drop" * (is_recall and rule.tests_drop)
        check.misses_threshold = beyond > 0
    elif is_recall and not rule.tolerance:
        check.threshold = "no significant drop"
    elif math.isfinite(tolerance):
        most = 1 if change.measure.unit == "share" else math.inf
        limit = min(most, max(0, change.old + change.sign * tolerance))
        shown_limit = _write_figures(check, change.measure, change.old, change.new, limit)
        check.threshold = f"{'at least' if change.sign < 0 else 'at most'} {shown_limit}"
        check.threshold += " if significant" * (warns and not fails and worse > tolerance)
    check.status = "BLOCK" if fails else "WARN" if warns else "PASS"
    check.p_value, check.unsettled = change.p_value, _is_unsettled(rule, change, fails=fails)
    check.note = change.note if fails or warns else ""
    if warns and not fails and change.too_few:
        check.gap = check.gap or "it is worse, and there are too few reviews to test that"


def _is_unsettled(rule: Rule, change: MeasureShift, *, fails: bool) -> bool:
    """Whether more trials of every case could well turn the check. A drop in recall is apart."""
    if fails and change.too_few:
        return True
    if rule.threshold:
        beyond = change.worse_than(rule.threshold.given(change.old))
        noise = change.noise if rule.threshold.relative else change.own_noise
    elif rule.tolerance:
        beyond, noise = (
            change.worse_than(change.old) - rule.tolerance.given(change.old),
            change.noise,
        )
    else:
        worse = change.worse_than(change.old)
        if rule.name == "recall" or worse <= change.band:
            return False
        if fails:
            return worse - change.band < change.noise(_NEAR_ALPHA)
        if change.p_value is None:
            return change.too_few or worse > change.noise(_WARN_ALPHA)
        return change.too_few or change.p_value < _WARN_ALPHA
    return (beyond > 0 and not fails) or abs(beyond) < noise(_NEAR_ALPHA)


def _why_unknown(name: str) -> str:
    return {
        "recall": "no bug case was evaluated on both sides, and seen by neither",
        "false_alarms": "no clean case; add some with `backtest mine --clean 10`",
        "defects_found": "only a judge can count them",
        "wrong": "findings are checked against the code only with --verify",
        "validation_rate": "a side has no additional finding",
    }.get(name, "the reviewer reports none")
