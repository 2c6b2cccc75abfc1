"""Where a line of a file is after a change, or in a later commit under another path."""

from collections.abc import Iterable, Sequence

from rapidfuzz import fuzz, process

from review_backtest.git.code.diffs import Hunk, parse_diff
from review_backtest.git.repository import History

_STILL_ALIKE = 70  # of 100: an edited line, and not another one
_SEARCHED_LINES = 2000


def squeezed(line: str) -> str:
    return "".join(line.split())


def is_distinctive(line: str) -> bool:
    """Whether finding this text elsewhere means anything, which it does not for `} else {`."""
    return len(squeezed(line)) >= 12


def hunks_between(history: History, old: str, new: str) -> list[Hunk]:
    """The changes, without context, between two blobs: hashes, or `commit:path`."""
    patch = history.settled("diff", "--no-ext-diff", "-U0", old, new, "--").decode(errors="replace")
    return [hunk for file in parse_diff(patch) for hunk in file.hunks]


def old_lines(hunk: Hunk) -> range:
    """The lines that a hunk without context replaces, or the two that it is inserted between."""
    return range(hunk.old_start, hunk.old_start + (hunk.old_count or 2))


def distance(lines: Iterable[int], span: range) -> int:
    return min(max(span.start - line, line - span.stop + 1, 0) for line in lines)


def follow(line: int, hunks: Sequence[Hunk]) -> tuple[int, bool]:
    """A line's new number after hunks without context, and whether it lives on, even edited.

    A line that is gone gets the number of what stands in its place.
    """
    shift = 0
    for hunk in hunks:
        if line < hunk.old_start + (hunk.old_count == 0):
            break
        if line < hunk.old_start + hunk.old_count:
            return _within(hunk, line - hunk.old_start, hunks)
        shift += hunk.new_count - hunk.old_count
    return line + shift, True


def _within(hunk: Hunk, offset: int, hunks: Sequence[Hunk]) -> tuple[int, bool]:
    text = hunk.lines[offset][1:]
    place = hunk.new_start + offset * hunk.new_count // hunk.old_count
    if moved := find_added(text, [hunk], near=place) or find_added(text, hunks, near=place):
        return moved, True
    added = hunk.lines[hunk.old_count : hunk.old_count + _SEARCHED_LINES]
    alike = process.extractOne(
        text.strip(),
        [new[1:].strip() for new in added],
        scorer=fuzz.ratio,
        score_cutoff=_STILL_ALIKE,
    )
    if alike and is_distinctive(text):
        return hunk.new_start + alike[2], True
    return max(place, 1), False


def find_added(text: str, hunks: Sequence[Hunk], near: int = 0) -> int | None:
    """The new number of an added line with this text, whatever its spacing."""
    if not is_distinctive(text):
        return None
    wanted = squeezed(text)
    found = [
        hunk.new_start + offset
        for hunk in hunks
        for offset, line in enumerate(hunk.added)
        if squeezed(line) == wanted
    ]
    return min(found, key=lambda number: abs(number - near), default=None)


def place_in(
    history: History, older: str, newer: str, path: str, line: int | None
) -> tuple[str, int | None] | None:
    """Its path and line at `newer`, or None if the file is gone under every name."""
    if history.read(older, path) is None:
        return None
    now = _path_in(history, older, newer, path)
    if now is None:
        return None
    hunks = hunks_between(history, f"{older}:{path}", f"{newer}:{now}") if line else []
    return now, line and follow(line, hunks)[0]


def _path_in(history: History, older: str, newer: str, path: str) -> str | None:
    """Each rename is read where it was made, as later edits leave the two ends too unlike."""
    while history.read(newer, path) is None:
        last = history.settled("rev-list", "-1", f"{older}..{newer}", "--", path).decode().strip()
        if not last:
            return None
        renamed = _renamed(history, f"{last}^", last, path) or _renamed(history, older, newer, path)
        if not renamed:
            return None
        older, path = last, renamed
    return path


def _renamed(history: History, older: str, newer: str, path: str) -> str | None:
    options = ["-r", "-M", "-l0", "--diff-filter=R", "--name-status", "-z"]
    names = history.settled("diff-tree", *options, older, newer, "--").decode(errors="replace")
    fields = names.split("\0")
    return dict(zip(fields[1::3], fields[2::3], strict=False)).get(path)
