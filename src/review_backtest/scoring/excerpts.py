"""The few lines of a commit or a file that a judge needs to see."""

import math
from collections.abc import Sequence

from review_backtest.git.code.diffs import FileDiff, Hunk
from review_backtest.git.code.roles import role
from review_backtest.support.words import terms

_WIDTH = 160
_HUNK_ROOM = 1000  # characters that one hunk may take, even if that leaves none for the next
_LEAST_ROOM = 250
_LEAST_LINES = 3
_CODE_LINES = 8


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]} [cut]"


def code_around(source: Sequence[str], cited: range) -> str:
    if not cited:
        return ""
    first = max(cited.start - 2, 1)
    last = min(cited.stop + 1, first + _CODE_LINES, len(source))
    return "\n".join(f"{n}: {source[n - 1].strip()[:_WIDTH]}" for n in range(first, last + 1))


def diff_excerpt(diff: Sequence[FileDiff], about: str, limit: int) -> str:
    shown = ranked_hunks(diff, about, limit)
    left = sum(len(file.hunks) for file in diff) - len(shown)
    return "\n".join([*shown, *[f"[{left} more hunks not shown]"] * bool(left)])


def ranked_hunks(
    diff: Sequence[FileDiff],
    about: str,
    limit: int,
    path: str | None = None,
    line: int | None = None,
) -> list[str]:
    """The hunks closest to a place, then those most like a text, within about `limit` letters."""
    wanted = terms(about)

    def rank(file: FileDiff, hunk: Hunk) -> float:
        changed = terms("\n".join(x for x in hunk.lines[:300] if x[0] != " "))
        value = len(wanted & changed) / math.sqrt(len(changed) + 10) + (role(file.path) == "source")
        if path and file.old_path == path:
            gap = (
                max(hunk.old_start - line, line - hunk.old_start - hunk.old_count, 0)
                if line
                else 99
            )
            value += 1 + 4 / (1 + gap / 5)
        return value

    hunks = [(file, hunk) for file in diff for hunk in file.hunks]
    hunks.sort(key=lambda pair: -rank(*pair))
    shown: list[str] = []
    for file, hunk in hunks:
        room = limit - sum(map(len, shown))
        if shown and room < _LEAST_ROOM:
            break
        at = line if file.old_path == path else None
        shown.append(_hunk_text(file, hunk, at, wanted, min(room, max(limit // 2, _HUNK_ROOM))))
    return shown


def _hunk_text(file: FileDiff, hunk: Hunk, line: int | None, wanted: set[str], room: int) -> str:
    """Of a long hunk: the part around the line, and the part of what it adds that is most alike."""
    texts = [f"{x[0]} {x[1:].strip()}"[:_WIDTH] for x in hunk.lines]  # indentation is dear
    places = range(len(texts))
    likeness = [len(wanted & terms(x)) * (x[0] == "+") + (x[0] != " ") / 10 for x in texts]
    alike = max(places, key=lambda at: (sum(likeness[max(at - 2, 0) : at + 3]), -at), default=0)
    cited = next((at for at, x in enumerate(hunk.numbered()) if line and x[0] == line), alike)
    lines = [f"@@ {file.path}:{hunk.old_start} {hunk.heading[:60]}".rstrip()]
    kept: set[int] = set()
    room -= len(lines[0])
    for at in sorted(places, key=lambda at: (min(abs(at - cited), abs(at - alike)), at)):
        room -= len(texts[at]) + 1
        if room < 0 and len(kept) >= _LEAST_LINES:
            break
        kept.add(at)
    for at, text in enumerate(texts):
        if at in kept:
            lines.append(text)
        elif at == 0 or at - 1 in kept:
            lines.append("[...]")
    return "\n".join(lines)
