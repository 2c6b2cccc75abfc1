"""A comparison and a gate's result as Markdown and JUnit XML."""

import re
from collections.abc import Sequence
from pathlib import Path

from review_backtest.analysis.comparison import Comparison
from review_backtest.analysis.gate import GateResult
from review_backtest.records import Outcome
from review_backtest.templating import percent, plural, render

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def caught(outcomes: Sequence[Outcome]) -> str:
    """`2/3`, and any errors beside it."""
    errors = outcomes.count("error")
    if len(outcomes) == errors:
        return "error" if errors else "-"
    told = f"{outcomes.count('detected')}/{len(outcomes) - errors}"
    return f"{told}, {plural(errors, 'error')}" if errors else told


def recall_change(comparison: Comparison) -> str:
    if comparison.recall_change is None or not comparison.interval:
        return "unknown, as no bug case was evaluated in both runs"
    low, high = (f"{end * 100:+.0f}" for end in comparison.interval)
    return (
        f"{percent(comparison.recall_base)} to {percent(comparison.recall_new)} on "
        f"{plural(comparison.paired_cases, 'case')}: {comparison.recall_change * 100:+.0f} points, "
        f"95% interval {low} to {high}, paired test p={comparison.p_value:.2g}"
    )


def gate_markdown(result: GateResult, overrides: Path | None = None) -> str:
    return render("gate.md.j2", overrides, gate=result, caught=caught)


def gate_junit(result: GateResult, overrides: Path | None = None) -> str:
    return _NOT_IN_XML.sub("", render("gate.xml.j2", overrides, gate=result, caught=caught))
