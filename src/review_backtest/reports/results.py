"""The results file, and the charts that it shares with a run's page."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

from review_backtest.model.run import HotSpot, Recall, Run
from review_backtest.project.templating import render
from review_backtest.reports import wording
from review_backtest.reports.evidence import Clones, no_clones
from review_backtest.reports.headline import headline
from review_backtest.runs.hot_spots import by_pattern, by_severity
from review_backtest.runs.metrics import by_perspective

_LEAST_CASES = 5  # in a group; with fewer, its interval spans most of the scale


@dataclass(frozen=True)
class Charts:
    """Each is empty where the cases are too few to bear it."""

    by_repository: list[Recall]
    by_size: list[Recall]
    by_severity: list[Recall]
    by_perspective: list[Recall]
    by_pattern: list[Recall]
    hot_spots: list[HotSpot]


def results_markdown(run: Run, overrides: Path | None = None, clones: Clones = no_clones) -> str:
    shown = vars(charts(run, clones))
    return render("results.md.j2", overrides, run=run, headline=headline(run), say=wording, **shown)


def charts(run: Run, clones: Clones) -> Charts:
    """The user chose the repositories and the perspectives, so those are shown however small."""
    patterns = (x for x in by_pattern(run.cases) if x.name != "unclassified")
    return Charts(
        by_repository=run.summary.by_repository,
        by_size=_if_comparable(run.summary.by_size),
        by_severity=_if_comparable(by_severity(run.cases)),
        by_perspective=by_perspective(run.cases),
        by_pattern=_if_comparable([x for x in patterns if x.cases >= _LEAST_CASES]),
        hot_spots=_hot_spots(run, clones),
    )


def _if_comparable(groups: Sequence[Recall]) -> list[Recall]:
    return list(groups) if sum(group.cases >= _LEAST_CASES for group in groups) > 1 else []


def _hot_spots(run: Run, clones: Clones) -> list[HotSpot]:
    """Nobody can act on a folder that is gone, or on the top of a repository."""

    @cache
    def folders_today(repository: str | None) -> set[str] | None:
        if not (history := clones(repository)):
            return None
        parents = {path.rpartition("/")[0] for path in history.paths(history.tip)}
        return {str(x) for path in map(PurePosixPath, parents) for x in (path, *path.parents)}

    def is_there(spot: HotSpot) -> bool:
        name, _, folder = spot.folder.partition(":")
        repository, folder = (name, folder) if name in run.repository_tips else (None, spot.folder)
        present = folders_today(repository)
        return folder != "." and (present is None or folder in present)

    return list(filter(is_there, run.hot_spots))
