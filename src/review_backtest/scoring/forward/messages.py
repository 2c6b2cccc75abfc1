"""Which later commits' messages speak of a finding."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

from review_backtest.git.later import LaterCommit
from review_backtest.git.messages import prose
from review_backtest.support.shelf import Shelf
from review_backtest.support.words import Terms, weights

# Rarity is judged as if there were this many more commits, since a handful cannot show it.
_UNSEEN_COMMITS = 50
_COMMON = 0.05  # a term in a larger share of the messages is not looked up


class MessageIndex:
    """Every message read so far, by term."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self.postings: dict[str, dict[str, float]] = defaultdict(dict)
        self.lengths: dict[str, float] = {}

    def add(self, commits: Sequence[LaterCommit]) -> None:
        messages = {f"{commit.sha} terms": commit.message for commit in commits}
        found = self._shelf.answers(
            list(messages), lambda keys: {key: weights(prose(messages[key])) for key in keys}
        )
        for commit, terms in zip(commits, found, strict=True):
            self.lengths[commit.sha] = length(terms)
            for term, weight in terms.items():
                self.postings[term][commit.sha] = weight


class Rarity:
    """How few of a case's later messages use a term. Other commits have no say in its verdicts."""

    def __init__(self, index: MessageIndex, later: Sequence[str]) -> None:
        self._index = index
        self._sample = set(later[: sample_size(len(later))])
        self._uses: dict[str, int] = {}

    def _count(self, term: str) -> int:
        if term not in self._uses:
            self._uses[term] = len(self._sample.intersection(self._index.postings.get(term, ())))
        return self._uses[term]

    def worth(self, said: Terms) -> dict[str, float]:
        """What sharing each term adds to a likeness: most for a term that few messages use."""
        total = len(self._sample) + _UNSEEN_COMMITS
        rarity = {
            term: math.log(total / max(2, self._count(term) + 1)) / math.log(total / 2)
            for term in said
        }
        norm = math.sqrt(sum(said[term] * rarity[term] ** 2 for term in said)) or 1
        return {term: math.sqrt(said[term]) * rarity[term] ** 2 / norm for term in said}

    def without_common(self, worth: Terms) -> dict[str, float]:
        most = _UNSEEN_COMMITS + _COMMON * len(self._sample)
        return {term: value for term, value in worth.items() if self._count(term) <= most}


def sample_size(later: int) -> int:
    """How many of the later commits rarity is judged by: 8, 10, 12, 14, 16, 20, 24 and so on.

    So most new commits change no term's worth, and the verdicts that they do not bear on stand.
    """
    dropped = max(0, later.bit_length() - 3)
    return later >> dropped << dropped


class Messages:
    """The part of the index that holds these commits."""

    def __init__(self, index: MessageIndex, shas: Collection[str]) -> None:
        self._index, self._shas = index, set(shas)
        self._using: dict[str, list[tuple[str, float]]] = {}

    def _commits_with(self, term: str) -> list[tuple[str, float]]:
        if term not in self._using:
            postings, lengths = self._index.postings.get(term, {}), self._index.lengths
            self._using[term] = [
                (sha, math.sqrt(postings[sha]) / lengths[sha])
                for sha in self._shas.intersection(postings)
            ]
        return self._using[term]

    def likeness(self, worth: Terms) -> dict[str, float]:
        """For each commit whose message shares a term."""
        shared: dict[str, float] = {}
        for term, value in worth.items():
            for sha, weight in self._commits_with(term):
                shared[sha] = shared.get(sha, 0) + value * weight
        return shared


def length(terms: Terms) -> float:
    """What a text's shared terms are divided by. Three words are not enough to be sure of."""
    return math.sqrt(1 + 0.3 * sum(terms.values()))
