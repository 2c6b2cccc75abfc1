"""The results file."""

from pathlib import Path

from review_backtest.analysis import metrics, risk
from review_backtest.records import Run
from review_backtest.reports import wording
from review_backtest.templating import render


def results_markdown(run: Run, overrides: Path | None = None) -> str:
    return render(
        "results.md.j2",
        overrides,
        run=run,
        say=wording,
        by_perspective=metrics.by_perspective(run.cases),
        by_pattern=risk.by_pattern(run.cases),
    )
