"""Telling a general check from one that gives a case away."""

import re
from collections.abc import Sequence

from review_backtest.model.records import CaseResult
from review_backtest.running.contamination.knowledge import HASH
from review_backtest.support.passages import Passages, quotable, sentences, sequence

_RUN = 5  # terms in a row that make a quotation
_SHORTEST_TITLE = 3
_CASE = re.compile(r"\bCase #?\d+")


class Leaks:
    def __init__(self, cases: Sequence[CaseResult]) -> None:
        commits = [
            commit for case in cases for commit in (case.bug_commit, case.fix_commit) if commit
        ]
        self._hashes = {commit[:7].lower() for commit in commits}
        self._texts = [part for case in cases for part in quotable(case.description)]
        self._runs: set[tuple[str, ...]] = set()
        for case in cases:
            for subject in (case.fix_subject, case.bug_subject):
                self._runs |= _runs(sequence(subject), _RUN)
            for words in (sequence(case.title), sequence(case.description)):
                if len(words) >= _SHORTEST_TITLE:
                    self._runs |= _runs(words, min(_RUN, len(words)))

    def found_in(self, text: str) -> bool:
        """Whether the text holds a case's hash, number or wording."""
        hashes = {found[0][:7].lower() for found in HASH.finditer(text)}
        if hashes & self._hashes or _CASE.search(text):
            return True
        words = sequence(text)
        if any(_runs(words, size) & self._runs for size in range(_SHORTEST_TITLE, _RUN + 1)):
            return True
        return any(map(Passages({"text": text}).find, self._texts))

    def removed_from(self, text: str) -> str:
        """The sentences of a text that give no case away."""
        kept = " ".join(sentence for sentence in sentences(text) if not self.found_in(sentence))
        return "" if self.found_in(kept) else kept


def _runs(words: Sequence[str], size: int) -> set[tuple[str, ...]]:
    return {tuple(words[start : start + size]) for start in range(len(words) - size + 1)}
