"""As much of a diff as a report can hold."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from review_backtest.git.code.diffs import FileDiff, Hunk

MAX_CHARACTERS = 12_000
_MAX_HUNK_LINES = 120
_MAX_LINE = 300
_GAP_TO_A_WHOLE_FILE = 50  # a place without a line is taken to be so many lines from each hunk


def excerpt(files: Sequence[FileDiff], places: Sequence[tuple[str, int | None]]) -> str:
    """A unified diff of the hunks nearest to `places`. Its last line says if any were left out."""
    numbers: dict[str, list[int]] = defaultdict(list)
    for path, line in sorted((path, line) for path, line in places if line):
        numbers[path].append(line)
    unnumbered = {path for path, line in places if not line}

    def distance(file: FileDiff, hunk: Hunk) -> float:
        at = bisect_left(numbers[file.path], hunk.new_start)
        last = hunk.new_start + hunk.new_count
        nearest = numbers[file.path][max(0, at - 1) : at + 1]
        gaps = [max(hunk.new_start - line, line - last, 0) for line in nearest]
        return min([*gaps, _GAP_TO_A_WHOLE_FILE if file.path in unnumbered else float("inf")])

    hunks = [(file, hunk) for file in files for hunk in file.hunks]
    room, chosen = MAX_CHARACTERS, {}
    for file, hunk in sorted(hunks, key=lambda pair: distance(*pair)):
        lines = _lines(hunk, room)
        if len(lines) > 1:
            chosen[id(hunk)] = lines
            room -= sum(map(len, lines)) + 4 * len(file.path)
    shown = []
    for file in files:
        if body := [line for hunk in file.hunks for line in chosen.get(id(hunk), [])]:
            path = file.path.replace("\n", " ")
            shown += [f"diff --git a/{path} b/{path}", *body]
    kept = sum(len(lines) - 1 for lines in chosen.values())
    if left_out := sum(len(hunk.lines) for _, hunk in hunks) - kept:
        shown.append(f"[{left_out:,} more lines are not shown]")
    return "\n".join(shown)


def _lines(hunk: Hunk, room: int) -> list[str]:
    """The hunk, or its start if it is long, or only its heading if even that does not fit."""
    sides = f"-{hunk.old_start},{hunk.old_count} +{hunk.new_start},{hunk.new_count}"
    head = f"@@ {sides} @@ {hunk.heading}".rstrip()
    lines = [line if len(line) <= _MAX_LINE else line[:_MAX_LINE] + "…" for line in hunk.lines]
    for count in (len(lines), _MAX_HUNK_LINES, _MAX_HUNK_LINES // 4):
        if sum(map(len, lines[:count])) <= room:
            return [head, *lines[:count]]
    return [head]
