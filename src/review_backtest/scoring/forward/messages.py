"""Which later commits' messages speak of a finding."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable

from review_backtest.git.later import LaterCommit
from review_backtest.git.messages import prose
from review_backtest.support.words import Terms, weights

# Rarity is judged as if there were this many more commits, since a handful cannot show it.
_UNSEEN_COMMITS = 50
_COMMON = 0.05  # a term in a larger share of the messages is not looked up


class MessageIndex:
    """Every message read so far, by term."""

    def __init__(self) -> None:
        self.postings: dict[str, dict[str, float]] = defaultdict(dict)
        self.lengths: dict[str, float] = {}

    def add(self, commits: Iterable[LaterCommit]) -> None:
        for commit in commits:
            terms = weights(prose(commit.message))
            self.lengths[commit.sha] = length(terms)
            for term, weight in terms.items():
                self.postings[term][commit.sha] = weight


class Messages:
    """The part of the index that is one case's future. The rest has no say in its verdicts."""

    def __init__(self, index: MessageIndex, later: Collection[str]) -> None:
        self._index = index
        self._later = later
        self._using: dict[str, list[str]] = {}

    def _commits_with(self, term: str) -> list[str]:
        if term not in self._using:
            postings = self._index.postings.get(term, ())
            self._using[term] = [sha for sha in postings if sha in self._later]
        return self._using[term]

    def worth(self, said: Terms) -> dict[str, float]:
        """What sharing each term adds to a likeness: most for a term that few messages use."""
        total = len(self._later) + _UNSEEN_COMMITS
        rarity = {
            term: math.log(total / max(2, len(self._commits_with(term)) + 1)) / math.log(total / 2)
            for term in said
        }
        norm = math.sqrt(sum(said[term] * rarity[term] ** 2 for term in said)) or 1
        return {term: math.sqrt(said[term]) * rarity[term] ** 2 / norm for term in said}

    def likeness(self, worth: Terms) -> dict[str, float]:
        """For each commit whose message shares a term."""
        shared: dict[str, float] = defaultdict(float)
        for term, value in worth.items():
            commits = self._commits_with(term)
            if commits and len(commits) <= _UNSEEN_COMMITS + _COMMON * len(self._later):
                postings = self._index.postings[term]
                for sha in commits:
                    shared[sha] += value * math.sqrt(postings[sha])
        return {sha: value / self._index.lengths[sha] for sha, value in shared.items()}


def length(terms: Terms) -> float:
    """What a text's shared terms are divided by. Three words are not enough to be sure of."""
    return math.sqrt(1 + 0.3 * sum(terms.values()))
