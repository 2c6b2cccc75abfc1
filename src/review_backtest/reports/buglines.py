"""Which lines of the change under review the fix came back to, going by the two diffs' text."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from review_backtest.git.code.diffs import FileDiff, Hunk, parse_diff
from review_backtest.model.records import CaseResult

Line = tuple[str, int, int]  # a path, a hunk's place in that file, and a line's in that hunk

_SAYS_SOMETHING = re.compile(r"\w\w")  # a lone brace could be any of many
_MOST_ALIKE = 20
_AROUND = (-3, -2, -1, 1, 2, 3)


def bug_lines(case: CaseResult) -> set[Line]:
    change = _Change(parse_diff(case.bug_diff))
    found: set[Line] = set()
    for file in parse_diff(case.fix_diff):
        for hunk in file.hunks if file.path in case.files else ():
            found.update(change.touched_by(hunk, file.path))
    return found


class _Change:
    def __init__(self, files: Sequence[FileDiff]) -> None:
        self._texts: dict[Line, str] = {}
        self._places: dict[tuple[str, str], list[Line]] = defaultdict(list)
        self._paths = {file.path for file in files}
        for file in files:
            for number, hunk in enumerate(file.hunks):
                for at, line in enumerate(hunk.lines):
                    place, text = (file.path, number, at), line[1:].strip()
                    self._texts[place] = text
                    if _SAYS_SOMETHING.search(text):
                        self._places[line[0], text].append(place)

    def touched_by(self, fix: Hunk, path: str) -> list[Line]:
        """By the strongest kind of evidence that there is."""
        removed, added = ([at for at, x in enumerate(fix.lines) if x[0] == sign] for sign in "-+")
        kinds = (
            (removed, "+"),  # the fix changes what the change wrote
            (added, "-"),  # it puts back what the change took out
            (removed, " "),  # it changes what the change left standing
            (_beside(fix), "+"),  # it adds something next to what the change wrote
            (added, "+"),  # it repeats what the change did in too few places
        )
        for places, sign in kinds:
            if found := [line for at in places if (line := self._find(fix, at, sign, path))]:
                return found
        return []

    def _find(self, fix: Hunk, at: int, sign: str, path: str) -> Line | None:
        """Of the change's lines with this sign and text, the one with the same neighbours."""
        around = {
            fix.lines[at + step][1:].strip() for step in _AROUND if 0 <= at + step < len(fix.lines)
        }

        def likeness(place: Line) -> int:
            name, hunk, line = place
            return sum(self._texts.get((name, hunk, line + step)) in around for step in _AROUND)

        places = self._places.get((sign, fix.lines[at][1:].strip()), [])[:_MOST_ALIKE]
        # The code is looked for in another file only if it can have moved since.
        places = [place for place in places if place[0] == path or path not in self._paths]
        return max(places, key=likeness, default=None)


def _beside(fix: Hunk) -> Iterator[int]:
    """The nearest unchanged line that says something, on both sides of each change."""
    said = [at for at, x in enumerate(fix.lines) if x[0] != " " or _SAYS_SOMETHING.search(x)]
    for pair in pairwise(said):
        if len(unchanged := [at for at in pair if fix.lines[at][0] == " "]) == 1:
            yield unchanged[0]
