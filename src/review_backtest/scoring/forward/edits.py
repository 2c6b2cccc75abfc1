"""What a hunk's edit has in common with a finding."""

import re
from dataclasses import dataclass
from functools import lru_cache

from review_backtest.git.code import edits
from review_backtest.git.code.diffs import Hunk
from review_backtest.git.code.edits import EditKind, Swap
from review_backtest.scoring.forward.messages import length
from review_backtest.support.words import Terms, shared_worth, weights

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
    kind: EditKind
    changed: Terms  # of the tokens that came or went
    around: Terms  # of the whole lines
    swaps: frozenset[Swap]  # empty unless all it does is to put names in place of others

    def only_swaps(self, among: set[Swap]) -> bool:
        return bool(self.swaps) and self.swaps <= among

    def likeness(self, worth: Terms, *, vouched: bool) -> float:
        """A name that only stands on a changed line counts half as much as one that changed.

        It counts for nothing unless the change itself or its message has a word of the finding:
        any edit of a line has that line's names.
        """
        changed = _overlap(worth, self.changed)
        return (changed + _overlap(worth, self.around)) / 2 if changed or vouched else 0


def _overlap(worth: Terms, terms: Terms) -> float:
    return shared_worth(worth, terms) / length(terms)


def relevant_kinds(text: str) -> set[EditKind]:
    return {"code", *(kind for kind, topic in _TOPICS.items() if topic.search(text))}


def edit_terms(hunk: Hunk) -> EditTerms:
    return _terms(edits.edit_of(hunk))


@lru_cache(maxsize=8192)
def _terms(edit: edits.Edit) -> EditTerms:
    changed = [*edit.taken(comments=True), *edit.brought(comments=True)]
    around = dict.fromkeys(token.text for token in edit.before + edit.after)
    swaps = frozenset(edit.swaps)
    return EditTerms(edit.kind, weights(" ".join(changed)), weights(" ".join(around)), swaps)
