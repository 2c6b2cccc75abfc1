"""What a hunk's edit has in common with a finding."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from review_backtest.git.code.diffs import Hunk
from review_backtest.git.code.edits import MAX_READ, EditKind, edit_of
from review_backtest.scoring.forward.messages import length
from review_backtest.support.files import digest
from review_backtest.support.shelf import Shelf
from review_backtest.support.words import Terms, shared_worth, weights

_WORD = re.compile(r"\\[nrt]|\w+")
# A change of these kinds can only address a finding that is about such things.
_TOPICS: dict[EditKind, re.Pattern[str]] = {
    "layout": re.compile(r"(?i)indent|whitespace|formatting|too long|\bcomma\b|quotes|インデント"),
    "comment": re.compile(
        r"(?i)comment|\bdoc|man page|changelog|readme|typo|spell|\btodo"
        r"|コメント|ドキュメント|誤字"
    ),
    "rename": re.compile(
        r"(?i)renam|naming|misnam|typo|spell|shadow|命名|誤字"
        r"|(?:undefined|\w+ing|ambiguous|wrong) (?:\w+ )?name"
    ),
    "removal": re.compile(
        r"(?i)unused|never used|dead code|unreachable|redundant|duplicat|未使用|不要"
    ),
}


@dataclass(frozen=True)
class EditTerms:
    changed: Terms  # of the words that came or went
    around: Terms  # of the whole lines

    def likeness(self, worth: Terms, *, vouched: bool) -> float:
        """A name that only stands on a changed line counts half as much as one that changed.

        It counts for nothing unless the change itself or its message has a word of the finding:
        any edit of a line has that line's names.
        """
        changed = _overlap(worth, self.changed)
        return (changed + _overlap(worth, self.around)) / 2 if changed or vouched else 0


def _overlap(worth: Terms, terms: Terms) -> float:
    return shared / length(terms) if (shared := shared_worth(worth, terms)) else 0


def relevant_kinds(text: str) -> set[EditKind]:
    return {"code", *(kind for kind, topic in _TOPICS.items() if topic.search(text))}


class EditKinds:
    """The kind of each hunk. That takes a lexer, so it is kept on the shelf."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._known: dict[tuple[str, ...], EditKind] = {}

    def of(self, hunk: Hunk) -> EditKind:
        content = hunk.path, *hunk.lines
        if content not in self._known:
            key = f"{digest(content)} kind"
            (self._known[content],) = self._shelf.answers(
                [key], lambda _: {key: edit_of(hunk).kind}
            )
        return self._known[content]


def edit_terms(hunk: Hunk) -> EditTerms:
    """Of a hunk without context."""
    return _terms(tuple(hunk.lines))


@lru_cache(maxsize=8192)
def _terms(lines: tuple[str, ...]) -> EditTerms:
    old, new = (
        Counter(_WORD.findall("\n".join(x for x in lines if x[0] == sign)[:MAX_READ]))
        for sign in "-+"
    )
    words = {**old, **new}
    changed = (word for word in words if old.get(word) != new.get(word))
    return EditTerms(weights(" ".join(changed)), weights(" ".join(words)))
