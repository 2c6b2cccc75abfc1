"""A reviewer's runs and versions over time, and which of them can be read against each other."""

from collections.abc import Iterable, Sequence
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


@dataclass(frozen=True)
class ReviewerVersion:
    name: str
    first: Run
    shown: Run  # whose figures stand for it: the newest that was measured like today's
    runs: int
    caveat: str  # why even that one cannot be read against the reviewer's newest run


def versions(runs: Sequence[Run]) -> list[ReviewerVersion]:
    """The runs and the result are newest first."""
    grouped: dict[str, list[Run]] = {}
    for run in runs:
        grouped.setdefault(run.reviewer.version, []).append(run)
    # A quick try on a few cases must not make every whole run look like the odd one.
    newest = next((run for run in runs if not run.selection), runs[0])
    found = []
    for name, own in grouped.items():
        shown = min(own, key=lambda run: len(apart_in_trend(run, newest)))
        caveat = ", ".join(apart_in_trend(shown, newest))
        found.append(ReviewerVersion(name, own[-1], shown, len(own), caveat))
    return found
