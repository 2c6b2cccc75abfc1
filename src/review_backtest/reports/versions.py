"""A reviewer's versions, as its runs show them."""

from collections.abc import Sequence
from dataclasses import dataclass

from review_backtest.model.records import Run
from review_backtest.runs.comparability import apart_in_trend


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
