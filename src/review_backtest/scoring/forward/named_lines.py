"""The lines of a change that a finding speaks of, going by its words alone.

Many findings cite no line, and a fix often goes into another of the change's files than the cited.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import PurePosixPath

from review_backtest.git.code.diffs import FileDiff
from review_backtest.scoring.forward.concern import ANY_CODE
from review_backtest.support.words import shared_worth, weights

_MOST_LINES = 20_000
_UNSEEN_LINES = 50  # rarity is judged as if there were this many more
_CONTEXT = 0.7  # the worth of a line that the change left alone

Line = tuple[str, int]  # a path and a line's number, after the change


class NamedLines:
    def __init__(self, diff: Sequence[FileDiff]) -> None:
        self._postings: dict[str, dict[Line, float]] = defaultdict(dict)
        self._count = _UNSEEN_LINES
        for line, text, worth in islice(_lines(diff), _MOST_LINES):
            self._count += 1
            for term, weight in weights(text).items():
                self._postings[term].setdefault(line, worth * math.sqrt(weight))

    def closest(self, text: str) -> dict[str, int]:
        """In each file that shares a word with the text, the line most like it. Best file first."""
        worth = {
            term: math.sqrt(weight) * math.log(self._count / max(1, len(self._lines_with(term))))
            for term, weight in weights(text).items()
            if term not in ANY_CODE
        }
        shared: dict[Line, float] = defaultdict(float)
        for term, value in worth.items():
            for line, weight in self._lines_with(term).items():
                shared[line] += value * weight
        best: dict[str, int] = {}
        for path, number in sorted(shared, key=lambda line: (-round(shared[line], 9), line)):
            best.setdefault(path, number)

        def likeness(path: str) -> float:
            name = weights(PurePosixPath(path).stem)
            return round(shared[path, best[path]] + shared_worth(worth, name), 9)

        return {path: best[path] for path in sorted(best, key=likeness, reverse=True)}

    def _lines_with(self, term: str) -> dict[Line, float]:
        return self._postings.get(term, {})


def _lines(diff: Sequence[FileDiff]) -> Iterator[tuple[Line, str, float]]:
    """A removed line is put where it was taken out."""
    for file in diff:
        for hunk in file.hunks if file.new_path else ():
            at = max(hunk.new_start, 1)
            for old, new, text in hunk.numbered():
                at = new or at
                yield (file.path, at), text, _CONTEXT if old and new else 1
