"""Self-contained HTML pages."""

from collections.abc import Iterable
from pathlib import Path

from review_backtest.analysis.comparison import Comparison
from review_backtest.analysis.gate import GateResult
from review_backtest.records import Run
from review_backtest.reports import wording
from review_backtest.templating import render


def run_page(run: Run, earlier: Iterable[Run], overrides: Path | None = None) -> str:
    return render("page/base.html.j2", overrides, title=run.id, lead=wording.detected(run))


def comparison_page(
    comparison: Comparison, base: Run, new: Run, overrides: Path | None = None
) -> str:
    title = f"{new.id} against {base.id}"
    return render("page/base.html.j2", overrides, title=title, lead=comparison.verdict)


def gate_page(
    result: GateResult, runs: tuple[Run, Run] | None, overrides: Path | None = None
) -> str:
    return render("page/base.html.j2", overrides, title=result.verdict, lead=result.reason)
