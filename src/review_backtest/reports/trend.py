"""A reviewer's runs over time, and which of them can be read against the newest."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from review_backtest.model.records import Run, Summary
from review_backtest.runs.comparability import apart_in_trend


@dataclass(frozen=True)
class Point:
    """A run in the trend."""

    run: str
    version: str
    summary: Summary
    caveat: str  # why it cannot be read against the newest run, if so


def trend(run: Run, earlier: Iterable[Run]) -> list[Point]:
    """Oldest first. `earlier` is newest first, and none of its cases is kept."""
    points = [_point(run, run), *map(partial(_point, newest=run), earlier)]
    return points[::-1]


def _point(run: Run, newest: Run) -> Point:
    return Point(run.id, run.reviewer.version, run.summary, ", ".join(apart_in_trend(run, newest)))
