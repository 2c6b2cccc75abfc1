"""A reviewer's runs over time, and which of them can be read against the newest."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from review_backtest.records import Run, Summary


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
    reasons = {
        "other cases": (run.suite_version, run.selection)
        != (newest.suite_version, newest.selection),
        "another scorer": run.scorer_version != newest.scorer_version,
        "another judge": (run.judge and run.judge.name) != (newest.judge and newest.judge.name),
        "errors": run.summary.errors,
    }
    caveat = ", ".join(reason for reason, holds in reasons.items() if holds)
    return Point(run.id, run.reviewer.version, run.summary, caveat)
