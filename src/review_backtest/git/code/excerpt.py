"""As much of a diff or a file as a report or a prompt has room for, indentation and all."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from review_backtest.git.code.diffs import FileDiff, Hunk
from review_backtest.git.code.roles import role
from review_backtest.support.words import terms

Places = Sequence[tuple[str, int | None]]  # paths, each with a line or for the whole file

MAX_CHARACTERS = 12_000
_MAX_LINE = 300
_HUNK_ROOM = 1000  # characters that one hunk may take, even if that leaves none for the next
_LEAST_ROOM = 250
_LEAST_LINES = 3
_LINES_COMPARED = 300  # of one hunk
_GAP_TO_A_WHOLE_FILE = 50  # a place without a line is taken to be so many lines from each hunk


def excerpt(
    files: Sequence[FileDiff], places: Places = (), about: str = "", room: int = MAX_CHARACTERS
) -> str:
    """A unified diff of what is nearest to `places`, then of what is most like `about`."""
    shown = Excerpt(files)
    shown.add(places, about, room)
    return str(shown)


class Excerpt:
    """The chosen lines of one diff. Its text ends by saying how many were left out."""

    def __init__(self, files: Sequence[FileDiff]) -> None:
        self._files = files
        self._chosen: dict[int, set[int]] = defaultdict(set)  # positions, by their hunk's `id()`

    def add(self, places: Places, about: str, room: int, *, before: bool = False) -> int:
        """Choose about `room` characters more, and return how many of them were new.

        With `before`, the places are those of the files as they were before the diff.
        """
        focus = _Focus(places, about, before=before)
        hunks = [(file, hunk) for file in self._files for hunk in file.hunks]
        hunks.sort(key=lambda pair: -focus.worth(*pair))
        left, new = room, 0
        for rank, (file, hunk) in enumerate(hunks):
            if rank and left < _LEAST_ROOM:
                break
            share = left if len(hunks) == 1 else min(left, max(room // 2, _HUNK_ROOM))
            heading = len(hunk.heading) + 2 * len(file.path) + 30
            sizes = _fitting(hunk, focus.anchors(file, hunk), share - heading)
            chosen = self._chosen[id(hunk)]
            new += sum(sizes[at] for at in sizes.keys() - chosen) + (0 if chosen else heading)
            left -= sum(sizes.values()) + heading
            chosen.update(sizes)
        return new

    def __str__(self) -> str:
        lines = []
        for file in self._files:
            if body := [x for hunk in file.hunks for x in _written(hunk, self._chosen[id(hunk)])]:
                path = file.path.replace("\n", " ")
                lines += [f"diff --git a/{path} b/{path}", *body]
        total = sum(len(hunk.lines) for file in self._files for hunk in file.hunks)
        if left_out := total - sum(map(len, self._chosen.values())):
            lines.append(f"[{left_out:,} more lines are not shown]")
        return "\n".join(lines)


class _Focus:
    """What an excerpt is wanted for: some places, and the words of a text."""

    def __init__(self, places: Places, about: str, *, before: bool) -> None:
        self._numbers: dict[str | None, list[int]] = defaultdict(list)
        for path, line in sorted((path, line) for path, line in places if line):
            self._numbers[path].append(line)
        self._whole_files = {path for path, line in places if not line}
        self._words, self._before = terms(about), before

    def worth(self, file: FileDiff, hunk: Hunk) -> float:
        gap = self._gap(file, hunk)
        worth = (role(file.path) == "source") + (0 if gap is None else 1 + 4 / (1 + gap / 5))
        if self._words:
            changed = terms("\n".join(x for x in hunk.lines[:_LINES_COMPARED] if x[0] != " "))
            worth += len(self._words & changed) / math.sqrt(len(changed) + 10)
        return worth

    def anchors(self, file: FileDiff, hunk: Hunk) -> Iterator[int]:
        """The positions in a hunk of the places, and of the added lines most like the text."""
        numbers = set(self._numbers[self._path(file)])
        for at, (old, new, _) in enumerate(hunk.numbered()):
            if (old if self._before else new) in numbers:
                yield at
        if self._words:
            likeness = [
                (len(self._words & terms(line[:_MAX_LINE])) if line[0] == "+" else 0)
                + (line[0] != " ") / 10
                for line in hunk.lines
            ]
            yield max(range(len(likeness)), key=lambda at: sum(likeness[max(at - 2, 0) : at + 3]))

    def _path(self, file: FileDiff) -> str | None:
        return file.old_path if self._before else file.path

    def _gap(self, file: FileDiff, hunk: Hunk) -> int | None:
        path = self._path(file)
        first = hunk.old_start if self._before else hunk.new_start
        last = first + (hunk.old_count if self._before else hunk.new_count)
        at = bisect_left(self._numbers[path], first)
        gaps = [max(first - n, n - last, 0) for n in self._numbers[path][max(0, at - 1) : at + 1]]
        return min([*gaps, *[_GAP_TO_A_WHOLE_FILE] * (path in self._whole_files)], default=None)


def _fitting(hunk: Hunk, anchors: Iterator[int], room: int) -> dict[int, int]:
    """The size of each line that fits, by its position: all, or those nearest to an anchor."""
    sizes = {at: min(len(line), _MAX_LINE) + 1 for at, line in enumerate(hunk.lines)}
    if sum(sizes.values()) <= room:
        return sizes
    marks = sorted(anchors) or [0]

    def distance(at: int) -> int:
        next_mark = bisect_left(marks, at)
        return min(abs(at - mark) for mark in marks[max(0, next_mark - 1) : next_mark + 1])

    kept: dict[int, int] = {}
    for at in sorted(sizes, key=distance):
        room -= sizes[at]
        if room < 0 and len(kept) >= _LEAST_LINES:
            break
        kept[at] = sizes[at]
    return kept


def _written(hunk: Hunk, chosen: Collection[int]) -> Iterator[str]:
    """Each unbroken run of chosen lines as a hunk of its own, with its true line numbers."""
    old, new = hunk.old_start, hunk.new_start
    for is_chosen, run in groupby(
        enumerate(hunk.lines if chosen else ()), lambda x: x[0] in chosen
    ):
        lines = [line for _, line in run]
        old_count, new_count = (sum(line[0] != sign for line in lines) for sign in "+-")
        if is_chosen:
            yield f"@@ -{old},{old_count} +{new},{new_count} @@ {hunk.heading}".rstrip()
            yield from (x if len(x) <= _MAX_LINE else x[:_MAX_LINE] + "…" for x in lines)
        old, new = old + old_count, new + new_count


def numbered_lines(source: Sequence[str], numbers: Collection[int], width: int = 200) -> str:
    """These lines of a file, each after its number, with "..." where some are left out."""
    lines = []
    for number in sorted(numbers):
        lines += ["..."] * (number > 1 and number - 1 not in numbers)
        lines.append(f"{number}: {source[number - 1][:width]}".rstrip())
    return "\n".join(lines)
