"""What a hunk changed, once layout, comments, renames and removals are set aside."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from review_backtest.git.code.diffs import FileDiff, Hunk
from review_backtest.git.code.functions import function_at
from review_backtest.git.code.languages import indentation_matters, semicolons_are_optional
from review_backtest.git.code.tokens import Token, tokens

EditKind = Literal["code", "layout", "comment", "rename", "removal"]
Swap = tuple[str, str]  # an old name and the new one

MIN_REMOVAL = 6  # so many lines, or a function, deleted with nothing in their place
MAX_READ = 40_000  # characters of each side. A longer hunk is taken to change code
_OPENING, _CLOSING = frozenset("([{"), frozenset(")]}")
_END = Token("", "code", -1)


@dataclass(frozen=True, eq=False)
class Edit:
    kind: EditKind
    before: tuple[Token, ...]
    after: tuple[Token, ...]
    swaps: Counter[Swap]  # empty unless all it does is to put names in place of others

    def brought(self, *, comments: bool = False) -> Counter[str]:
        """The tokens that there are more of afterwards."""
        return _counted(self.after, comments) - _counted(self.before, comments)

    def taken(self, *, comments: bool = False) -> Counter[str]:
        return _counted(self.before, comments) - _counted(self.after, comments)


def edit_of(hunk: Hunk) -> Edit:
    """The one account of a hunk. Context lines count as part of both sides."""
    old = "\n".join(line[1:] for line in hunk.lines if line[0] != "+")
    new = "\n".join(line[1:] for line in hunk.lines if line[0] != "-")
    return _edit(old[: MAX_READ + 1], new[: MAX_READ + 1], hunk.path)


def is_cosmetic(files: Iterable[FileDiff]) -> bool:
    """Whether a diff changes nothing but layout and comments."""
    hunks = (hunk for file in files for hunk in file.hunks)
    return all(edit_of(hunk).kind in ("layout", "comment") for hunk in hunks)


def renamed(hunks: Iterable[Hunk]) -> set[Swap]:
    """The swaps that recur in these hunks, or that give a function another name."""
    counts: Counter[Swap] = Counter()
    defined = set()
    for hunk in hunks:
        if swaps := edit_of(hunk).swaps:
            counts.update(swaps)
            if function := function_at([*hunk.removed, "{"], 1):
                defined.add(function.name)
    return {swap for swap, count in counts.items() if count > 1 or swap[0] in defined}


def _counted(side: Iterable[Token], comments: bool) -> Counter[str]:
    return Counter(token.text for token in side if comments or token.kind != "comment")


@lru_cache(maxsize=4096)
def _edit(old_text: str, new_text: str, path: str) -> Edit:
    old, new = (text.split("\n") if text else [] for text in (old_text, new_text))
    before, after = tuple(tokens(old, path)), tuple(tokens(new, path))
    was, now = _meaning(before, path), _meaning(after, path)
    cut_short = max(len(old_text), len(new_text)) > MAX_READ
    nested_anew = indentation_matters(path) and _nesting_differs(
        _depths(old, before), _depths(new, after)
    )
    kind: EditKind = "code"
    swaps: Counter[Swap] = Counter()
    if was and not new and _is_removal(old):
        kind = "removal"
    elif len(was) != len(now) or cut_short or nested_anew:
        kind = "code"
    elif was == now:
        kind = "layout" if _remarks(before) == _remarks(after) else "comment"
    # A name that gives way to another in one place may well be a fix.
    elif (swaps := _swaps(was, now)) and min(swaps.values()) > 1:
        kind = "rename"
    return Edit(kind, before, after, swaps)


def _is_removal(old: Sequence[str]) -> bool:
    return len(old) >= MIN_REMOVAL or any(function_at(old, n + 1) for n in range(len(old)))


def _remarks(side: Iterable[Token]) -> list[str]:
    """The words of its comments, wherever they are wrapped."""
    return [token.text for token in side if token.kind == "comment" and token.text.isalnum()]


def _meaning(side: Iterable[Token], path: str) -> list[str]:
    """The tokens that no formatter changes. Those of a string are marked, so none is a name."""
    code = [_END, *(token for token in side if token.kind != "comment"), _END]
    line_ends = "\\;" if semicolons_are_optional(path) else "\\"
    kept = []
    for earlier, (token, following) in zip(code, pairwise(code[1:]), strict=False):
        if token.kind == "string":
            kept.append('"' if token.text == "'" else f'"{token.text}'.replace('""', '"'))
        elif token.text == ",":
            # At the end of a hunk, a comma after a string may be all that parts it from the next.
            last = following is _END and earlier.kind != "string"
            if not last and following.text not in _CLOSING:
                kept.append(",")
        elif token.text not in line_ends or following.line == token.line:
            kept.append(token.text)
    return kept


def _depths(lines: Sequence[str], side: Iterable[Token]) -> list[int]:
    """How far each statement is indented. A line that continues another is no statement."""
    rows: dict[int, list[Token]] = {}
    for token in side:
        if token.kind != "comment":
            rows.setdefault(token.line, []).append(token)
    depths: list[int] = []
    brackets, continued = 0, False
    for number, row in rows.items():
        begins = not brackets and not continued
        for token in row:
            if token.kind == "code":
                brackets += (token.text in _OPENING) - (token.text in _CLOSING)
        if brackets < 0:  # it closes a bracket from above the hunk, so all so far was inside
            depths, brackets = [], 0
        elif begins and (brackets or row[-1].text != ","):
            line = lines[number].expandtabs(4)
            depths.append(len(line) - len(line.lstrip()))
        continued = row[-1].text == "\\"
    return depths


def _nesting_differs(old: Sequence[int], new: Sequence[int]) -> bool:
    """A wider indent stretches all levels alike, which takes two of them to show."""
    if old == new:
        return False
    if len(old) != len(new) or len(set(old)) < 2 or not any(new):
        return True
    widest, now_widest = max(old), max(new)
    return any(was * now_widest != now * widest for was, now in zip(old, new, strict=True))


def _swaps(before: Sequence[str], after: Sequence[str]) -> Counter[Swap]:
    swaps = Counter(pair for pair in zip(before, after, strict=True) if pair[0] != pair[1])
    staying = set(after)
    names = all(
        old.isidentifier() and new.isidentifier() and old not in staying for old, new in swaps
    )
    return swaps if names else Counter()
