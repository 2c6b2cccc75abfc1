"""The `gate:` section of the config: each metric's class, thresholds and tolerance."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from review_backtest.deciding.measures import MEASURES, Unit
from review_backtest.project.config import MetricClass, MetricSettings

DEFAULT_CLASSES: dict[str, MetricClass] = {
    "regressions": "blocking",
    "recall": "blocking",
    "defects_found": "informational",
    "false_alarms": "optimization",
    "noise": "optimization",
    "wrong": "optimization",
    "cost": "optimization",
    "latency": "optimization",
    "p95_latency": "informational",
    "validation_rate": "informational",
    "findings_per_review": "informational",
}
_AMOUNT = re.compile(
    r"\$?(?P<number>\d{1,12}(?:\.\d+)?|\.\d+)\s*(?P<percent>%)?\s*(?:s|sec|seconds)?"
    r"(?P<relative>\s*of (?:the )?baseline)?"
)


class RuleError(ValueError):
    def __init__(self, keys: list[str], problem: str) -> None:
        super().__init__(problem)
        self.keys = keys


@dataclass(frozen=True)
class Amount:
    number: float
    relative: bool = False  # a multiple of the baseline's value

    def given(self, baseline: float) -> float:
        return self.number * baseline if self.relative else self.number


@dataclass(frozen=True)
class Rule:
    name: str
    kind: MetricClass
    threshold: Amount | None = None
    tolerance: Amount | None = None
    allows_drop: bool = False  # a margin answers for its change

    @property
    def tests_drop(self) -> bool:
        """Of recall: whether any drop that is more than chance blocks."""
        return self.kind != "informational" and not (self.tolerance or self.allows_drop)


def rules_from(settings: Mapping[str, MetricSettings]) -> list[Rule]:
    rules = {name: Rule(name, kind) for name, kind in DEFAULT_CLASSES.items()}
    for name, given in settings.items():
        if name not in rules:
            raise RuleError([name], f"unknown metric '{name}'. Use one of: {', '.join(rules)}.")
        measure = MEASURES.get(name)
        unit = measure.unit if measure else "count"
        bound, wrong = ("min", "max") if measure and measure.higher_is_better else ("max", "min")
        if getattr(given, wrong):
            raise RuleError([name, wrong], f"{name} takes `{bound}`, not `{wrong}`.")
        threshold = _amount(getattr(given, bound), unit, [name, bound])
        if not measure and (given.tolerance or (threshold and threshold.relative)):
            raise RuleError([name], "regressions takes only `class` and a number as `max`.")
        # A threshold on a metric that is only shown would be set in vain.
        kind = rules[name].kind
        if kind == "informational" and (threshold or given.tolerance):
            kind = "optimization"
        tolerance = _amount(given.tolerance, unit, [name, "tolerance"])
        rules[name] = Rule(name, given.kind or kind, threshold, tolerance)
    return list(rules.values())


def with_margin(rules: Sequence[Rule], points: float) -> list[Rule]:
    """It takes the place of the tests for a drop in recall and in defects found. Limits stay."""
    changed = []
    for rule in rules:
        if rule.name == "recall":
            kind = rule.kind if rule.threshold else "informational"
            changed.append(replace(rule, kind=kind, allows_drop=True))
            rule = Rule("margin", "blocking", Amount(points))
        elif rule.name == "defects_found" and not (rule.threshold or rule.tolerance):
            rule = replace(rule, allows_drop=True)
        changed.append(rule)
    return changed


def _amount(typed: str | None, unit: Unit, keys: list[str]) -> Amount | None:
    if typed is None:
        return None
    if not (found := _AMOUNT.fullmatch(" ".join(typed.lower().split()))):
        raise RuleError(keys, f"'{typed}' is no amount. Write 70%, 0.5 or 110% of baseline.")
    number = float(found["number"]) / (100 if found["percent"] else 1)
    if found["relative"] and not found["percent"] and number > 10:
        raise RuleError(keys, f"'{typed}' is unclear. Write it as 110% of baseline.")
    # Only a share can be an absolute percentage.
    amount = Amount(number, bool(found["relative"] or (found["percent"] and unit != "share")))
    if unit == "share" and not amount.relative and number > 1:
        raise RuleError(keys, f"'{typed}' is over 100%. Write it as 70%, or as 90% of baseline.")
    return amount
