"""The quantities that two runs are compared on, each taken from single reviews."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from review_backtest.model.records import CaseResult, Trial
from review_backtest.runs.metrics import (
    additional_findings,
    count_findings,
    count_unchecked,
    p95,
    seen_changes,
)
from review_backtest.support.amounts import dollars, duration, percent

Unit = Literal["share", "count", "dollars", "seconds"]
# A review's part of a ratio of sums. For a plain mean the second number is 1.
Part = tuple[float, float]
Parts = dict[tuple[object, int], Part]  # by change or case, and trial


@dataclass(frozen=True)
class Measure:
    unit: Unit
    take: Callable[[Trial], Part | None]
    higher_is_better: bool = False
    per_case: bool = False  # else per review, which two cases can share
    is_p95: bool = False
    applies_to: Callable[[CaseResult], bool] = lambda _: True
    unseen_changes_only: bool = False
    # The noise band: a change within both of these is too small to matter.
    band_share: float = 0.0
    band_amount: float = 0.0

    def counted(self, cases: Sequence[CaseResult]) -> dict[int, CaseResult]:
        """The cases that it is taken from, by their positions."""
        seen = seen_changes(cases) if self.unseen_changes_only else ()
        return {
            index: case
            for index, case in enumerate(cases)
            if self.applies_to(case) and case.change.id not in seen
        }

    def parts(self, cases: Sequence[CaseResult]) -> Parts:
        return {
            (index if self.per_case else case.change.id, trial.number): part
            for index, case in self.counted(cases).items()
            for trial in case.evaluated
            if (part := self.take(trial))
        }

    def value(self, parts: Parts) -> float | None:
        if self.is_p95:
            return p95([value for value, _ in parts.values()])
        weight = sum(weight for _, weight in parts.values())
        return sum(value for value, _ in parts.values()) / weight if weight else None

    def of(self, cases: Sequence[CaseResult]) -> float | None:
        return self.value(self.parts(cases))


def _known(value: float | None) -> Part | None:
    return None if value is None else (value, 1)


def _share(hit: str, *others: str) -> Callable[[Trial], Part | None]:
    return lambda trial: (trial.outcome == hit, 1) if trial.outcome in (hit, *others) else None


def _validated(trial: Trial) -> Part:
    findings = additional_findings([trial])
    return sum(finding.forward == "validated" for finding in findings), len(findings)


def _noise(trial: Trial) -> Part:
    return sum(map(trial.is_noise, trial.findings)), 1


def _wrong(trial: Trial) -> Part | None:
    findings = additional_findings([trial])
    return (sum(finding.truth == "wrong" for finding in findings), 1) if trial.verified else None


def _perhaps_wrong(trial: Trial) -> Part | None:
    """A verdict that the judge failed to give is apart: asking again can settle it."""
    part = _wrong(trial)
    return part and (part[0] + count_unchecked([trial]) * ("truth" not in trial.unjudged), 1)


MEASURES = {
    "recall": Measure(
        "share",
        _share("detected", "partial", "missed"),
        higher_is_better=True,
        per_case=True,
        applies_to=lambda case: case.counts_in_recall,
    ),
    "defects_found": Measure(
        "count",
        lambda trial: _known(trial.defects_found),
        higher_is_better=True,
        applies_to=lambda case: case.kind == "bug",
        unseen_changes_only=True,
        band_share=0.1,
    ),
    "validation_rate": Measure("share", _validated, higher_is_better=True, band_amount=0.1),
    "findings_per_review": Measure(
        "count", lambda trial: (count_findings(trial), 1), band_share=0.25, band_amount=1
    ),
    "noise": Measure("count", _noise, band_share=0.25, band_amount=0.75),
    "wrong": Measure("count", _wrong, band_share=0.25, band_amount=0.25),
    "false_alarms": Measure(
        "share",
        _share("false_alarm", "quiet"),
        applies_to=lambda case: case.kind == "clean",
        band_amount=0.1,
    ),
    "cost": Measure("dollars", lambda trial: _known(trial.usage.cost), band_share=0.25),
    # Stored reviews were timed on another day, and perhaps on another machine.
    "latency": Measure(
        "seconds", lambda trial: _known(trial.usage.seconds), band_share=0.5, band_amount=1
    ),
    "p95_latency": Measure(
        "seconds",
        lambda trial: _known(trial.usage.seconds),
        is_p95=True,
        band_share=0.5,
        band_amount=1,
    ),
}


WRONG_AT_WORST = replace(MEASURES["wrong"], take=_perhaps_wrong)


def show(value: float | None, unit: Unit) -> str:
    """A value as text, rounded as it is in every report."""
    if value is None or not math.isfinite(value):
        return "n/a"
    forms = {"share": percent, "dollars": dollars, "seconds": duration}
    return forms[unit](value) if unit in forms else f"{value:.1f}".removesuffix(".0")


def show_finely(value: float | None, unit: Unit, rounding: Callable[[float], int]) -> str:
    """With more digits. The gate passes `math.floor` or `math.ceil`, to round toward failing."""
    if value is None or not math.isfinite(value):
        return "n/a"
    digits = {"share": 1, "count": 2, "dollars": 4 if abs(value) < 0.1 else 2, "seconds": 2}[unit]
    scaled = value * (100 if unit == "share" else 1) * 10**digits
    number = f"{rounding(round(scaled, 6)) / 10**digits:.{digits}f}"
    return with_unit(number if unit == "dollars" else number.rstrip("0").rstrip("."), unit)


def with_unit(number: str, unit: Unit) -> str:
    return {"share": "{}%", "dollars": "${}", "seconds": "{} s"}.get(unit, "{}").format(number)
