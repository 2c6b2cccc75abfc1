"""How alike two texts are, by the terms that they share."""

import math
import re
from collections.abc import Mapping

from review_backtest.words import tokens, weights

Terms = Mapping[str, float]  # each term's weight, as `words.weights` gives it

_BOILERPLATE = re.compile(
    r"^[\w-]+-(?:by|to|id):.*|^(?:closes|fixes|bug|refs?|cc):? +(?:#|http).*|https?://\S+"
    r"|\b[0-9a-f]{7,64}\b",
    re.IGNORECASE | re.MULTILINE,
)
_LONGEST_MESSAGE = 4000
_FEWEST = 10  # words: a shorter text is not more alike for saying less


def prose(message: str) -> str:
    """A commit message without its trailers, links and hashes."""
    return _BOILERPLATE.sub("", message[:_LONGEST_MESSAGE]).strip()


def cosine(said: Terms, other: Terms, worth: Terms) -> float:
    """From 0 to 1. A shared term counts only for its `worth`."""
    shared = math.fsum(math.sqrt(said[t] * other[t]) * worth[t] for t in said.keys() & other.keys())
    return shared and shared / math.sqrt(max(sum(said.values()), _FEWEST) * sum(other.values()))


def shared_words(text: str, other: Terms, worth: Terms | None = None) -> str:
    """The words of a text that say most about its likeness to another, as the text spells them."""
    ranked: dict[frozenset[str], tuple[float, str]] = {}
    for word in dict.fromkeys(tokens(text)):
        own = weights(word)
        if sum(weight for term, weight in own.items() if term in other) > 0.5:
            value = max(worth.get(term, 0) for term in own) if worth else len(word)
            ranked.setdefault(frozenset(own), (value, word))
    return ", ".join(word for _, word in sorted(ranked.values(), key=lambda x: -x[0])[:4])
