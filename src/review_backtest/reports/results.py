"""The results file, and the charts that it shares with a run's page."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from review_backtest.git.repository import History
from review_backtest.model.records import HotSpot, Recall, Run
from review_backtest.project.templating import render
from review_backtest.reports import wording
from review_backtest.runs.hot_spots import by_pattern
from review_backtest.runs.metrics import by_perspective


def results_markdown(
    run: Run, overrides: Path | None = None, history: History | None = None
) -> str:
    return render("results.md.j2", overrides, run=run, say=wording, **vars(charts(run, history)))


_LEAST_CLASSIFIED = 1 / 3


@dataclass(frozen=True)
class Charts:
    by_perspective: list[Recall]
    by_pattern: list[Recall]
    hot_spots: list[HotSpot]


def charts(run: Run, history: History | None) -> Charts:
    return Charts(by_perspective(run.cases), _patterns(run), _hot_spots(run, history))


def _patterns(run: Run) -> list[Recall]:
    groups = by_pattern(run.cases)
    classified = sum(group.cases for group in groups if group.name != "unclassified")
    return groups if classified >= _LEAST_CLASSIFIED * sum(x.cases for x in groups) else []


def _hot_spots(run: Run, history: History | None) -> list[HotSpot]:
    """Nobody can act on a folder that is gone, or on the top of the repository alone."""
    spots = run.hot_spots
    if history and spots:
        parents = {path.rpartition("/")[0] for path in history.paths(history.tip)}
        present = {str(x) for path in map(PurePosixPath, parents) for x in (path, *path.parents)}
        spots = [spot for spot in spots if spot.folder in present]
    return spots if any(spot.folder != "." for spot in spots) else []
