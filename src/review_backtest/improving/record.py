"""The record of `backtest improve`, and the judgements in it that need no review."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel

from review_backtest.deciding.compare import CaseChange, compare, shared_cases
from review_backtest.deciding.gate.checks import Check, check_measure
from review_backtest.deciding.gate.rules import Rule
from review_backtest.deciding.measures import MEASURES
from review_backtest.model.records import Interval, Recall, Run
from review_backtest.runs.metrics import recall_of


class Cycle(BaseModel):
    number: int
    aimed_at: list[int]  # the red cases whose checks went in
    gained: list[int] = []  # those of them that turned green, and stayed so in further trials
    kept: bool = False
    reason: str = ""
    checks: list[Check] = []  # the gate's


class Group(BaseModel):
    """Recall on some of the cases, with the user's skill and with the improved one."""

    before: Recall
    after: Recall
    change: float | None
    interval: Interval | None
    p_value: float
    gain_shown: bool  # by the test that `compare` uses
    provisional: bool = False  # it rests on the offline scorer
    cases: list[CaseChange]

    @classmethod
    def of(cls, before: Run, after: Run) -> "Group":
        comparison = compare(before, after)
        olds, news = shared_cases(before, after)
        return cls(
            before=recall_of(olds),
            after=recall_of(news),
            change=comparison.recall_change,
            interval=comparison.interval,
            p_value=comparison.p_value,
            gain_shown=comparison.verdict == "BETTER",
            provisional=comparison.provisional,
            cases=comparison.cases,
        )


class Improvement(BaseModel):
    format: int = 1
    reviewer: str
    learned_cases: list[int]
    held_out_cases: list[int]
    seen_cases: dict[int, str]  # set aside, but the skill gives them away, so they count nowhere
    cycles: list[Cycle] = []
    stopped: str = ""  # why there was no further cycle
    complete: bool = True  # no error or budget cut it short
    learned: Group | None = None
    held_out: Group | None = None
    conclusion: str = ""
    patch: str = ""
    patch_file: str | None = None
    patch_folder: str = "."  # where the patch applies; both are relative to the project
    applied: bool = False
    provisional: bool = False
    reviews: int = 0  # that it used, stored ones among them
    spent: float | None = None


def rules_for_cycles(rules: Sequence[Rule], start: Run) -> list[Rule]:
    """The gate's rules with noise and cost on, and without a bar that the skill already misses."""
    fitted = []
    for rule in rules:
        if rule.name in ("noise", "cost") and rule.kind == "informational":
            rule = replace(rule, kind="optimization")
        if rule.name in MEASURES:
            check = check_measure(rule, start.cases, start.cases)
            if check.status in ("WARN", "BLOCK"):
                rule = replace(rule, kind="optimization", threshold=None)
        fitted.append(rule)
    return fitted


def conclude(held_out: Group | None) -> str:
    """What the held-out cases say about a patch."""
    not_shown = "The held-out gain is not shown"
    if not held_out or held_out.change is None:
        return f"{not_shown}: no case could be held out. Add cases that the skill has not seen."
    lost = [f"Case {case.number}" for case in held_out.cases if case.transition == "regression"]
    losses = f" It lost held-out {', '.join(lost)}." if lost else ""
    if held_out.gain_shown:
        return f"The gain holds on the held-out cases, which the skill never saw.{losses}"
    if held_out.change > 0:
        return (
            f"{not_shown}: recall rose there, but on so few cases that chance could explain it "
            f"(p={held_out.p_value:.2g}).{losses}"
        )
    moved = "fell" if held_out.change else "did not move"
    return f"{not_shown}: recall {moved} there. The skill may only have memorised answers.{losses}"
