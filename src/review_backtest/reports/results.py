"""The results file."""

from pathlib import Path

from review_backtest.git.repository import History
from review_backtest.model.records import Run
from review_backtest.project.templating import render
from review_backtest.reports import wording
from review_backtest.reports.charts import charts


def results_markdown(
    run: Run, overrides: Path | None = None, history: History | None = None
) -> str:
    return render("results.md.j2", overrides, run=run, say=wording, **vars(charts(run, history)))
