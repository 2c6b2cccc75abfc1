"""A reviewer's runs and versions over time, and which of them can be read against each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from review_backtest.model.run import Run, Summary
from review_backtest.runs.comparability import apart_in_trend, standing_run


@dataclass(frozen=True)
class Point:
    """A run in the trend."""

    run: str
    version: str
    summary: Summary
    caveat: str  # why it cannot be read against the newest whole run, if so


@dataclass(frozen=True)
class ReviewerVersion:
    """One spell in which a version was used. After a revert, a version has a second."""

    name: str
    first: Run  # of this spell
    shown: Run  # whose figures stand for the version: the newest that was measured like today's
    caveat: str  # why even that one cannot be read against the newest whole run


def trend(runs: Sequence[Run]) -> list[Point]:
    """The runs are newest first, and the points oldest first."""
    standing = standing_run(runs)
    return [
        Point(run.id, run.reviewer.version, run.summary, _caveat(run, standing))
        for run in reversed(runs)
    ]


def versions(runs: Sequence[Run]) -> list[ReviewerVersion]:
    """The runs and the result are newest first."""
    standing, found = standing_run(runs), []
    for name, spell in groupby(runs, lambda run: run.reviewer.version):
        own = (run for run in runs if run.reviewer.version == name)
        shown = min(own, key=lambda run: len(apart_in_trend(run, standing)))
        found.append(ReviewerVersion(name, list(spell)[-1], shown, _caveat(shown, standing)))
    return found


def _caveat(run: Run, standing: Run) -> str:
    return ", ".join(apart_in_trend(run, standing))
