"""Text as comparable terms, and how alike two texts are by the terms that they share.

A term is a stemmed word, a part of an identifier, or a pair of CJK letters.
"""

import math
import re
import threading
import unicodedata
from collections.abc import Mapping, Set
from functools import lru_cache

import snowballstemmer

Terms = Mapping[str, float]  # each term's weight, as `weights` gives it

_LOWER = "a-zß-öø-\u024f\u0370-\u052f"  # with Greek and Cyrillic, in either case
# The first choice keeps `URLs` and the letters of `IPv6` whole.
_WORD = re.compile(rf"[A-Z]+[sv]?(?![{_LOWER}])|[A-ZÀ-ÖØ-Þ]?[{_LOWER}]+|\d+")
_CJK = re.compile(r"[\u30a1-\u30fa\u30fc]+|[\u3400-\u9fff]+|[\uac00-\ud7af]+")
_TOKEN = re.compile(rf"[0-9A-Z_À-ÖØ-Þ{_LOWER}]+|{_CJK.pattern}")
_LONGEST_WORD = 40
_FEWEST = 10  # words: a shorter text is not more alike for saying less
_STOP_WORDS = frozenset(
    """a about after all also an and any are as at be because been before being both but by can
    could do does each for from had has have here how if in into is it its may might more no not
    now of on once one only or other should since so some such than that the their them then there
    these they this those though to too up was we were what when where which while who will with
    would you""".split()  # noqa: SIM905
)
_LINKS = frozenset({"against", "between", "during", "over", "through", "under", "via", "without"})
_stemmer = snowballstemmer.stemmer("english")
_stemmer_lock = threading.Lock()  # a stemmer keeps the word that it is working on


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))


def tokens(text: str) -> list[str]:
    """Its words, identifiers and runs of CJK letters, as they are spelled."""
    return _TOKEN.findall(unicodedata.normalize("NFKC", text))


def terms(text: str) -> set[str]:
    return set(weights(text))


def weights(text: str) -> dict[str, float]:
    """Each term, with its share of the word that it comes from.

    `OptimizedCursorPaginator` is one name: two texts that both use it share one word, not three.
    """
    found: dict[str, float] = {}
    for token in dict.fromkeys(tokens(text)):
        parts, share = _parts(token)
        for part in parts:
            if share > found.get(part, 0):
                found[part] = share
    return found


@lru_cache(maxsize=100_000)
def _parts(token: str) -> tuple[tuple[str, ...], float]:
    if _CJK.match(token):
        pairs = {token[start : start + 2] for start in range(max(1, len(token) - 1))}
        # A run of katakana or hangul is one word, and a run of ideographs has one for every two.
        words = max(1, len(token) / 2) if "\u3400" <= token[0] <= "\u9fff" else 1
        return tuple(sorted(pairs)), min(1, words / len(pairs))
    words_in = {word.lower() for word in _WORD.findall(token)} - _STOP_WORDS
    parts = {stem(word) for word in words_in if 1 < len(word) <= _LONGEST_WORD}
    return tuple(sorted(parts)), 1 / max(1, len(parts))


def overlap(one: Set[str], other: Set[str]) -> float:
    """The share of all their terms that both have, from 0 to 1."""
    return len(one & other) / max(1, len(one | other))


def coverage(part: Set[str], whole: Set[str]) -> float:
    """The share of the terms of `part` that `whole` has too, from 0 to 1."""
    return len(part & whole) / max(1, len(part))


def shared_worth(worth: Terms, other: Terms) -> float:
    """The sum of what each term that `other` has is worth. A part of a name counts for less."""
    return math.fsum(worth[t] * math.sqrt(other[t]) for t in worth.keys() & other.keys())


def cosine(said: Terms, other: Terms, worth: Terms) -> float:
    """From 0 to 1. A shared term counts for its `worth`, and one is put down to chance."""
    shared = math.fsum(math.sqrt(said[t] * other[t]) * worth[t] for t in said.keys() & other.keys())
    sizes = max(math.fsum(said.values()), _FEWEST) * max(math.fsum(other.values()), _FEWEST / 2)
    return max(0, shared - 1) / math.sqrt(sizes)


def shared_words(text: str, other: Terms, worth: Terms | None = None) -> str:
    """The words of a text that say most about its likeness to another, as the text spells them."""
    ranked: dict[frozenset[str], tuple[float, str]] = {}
    for word in dict.fromkeys(tokens(text)):
        own = weights(word)
        if sum(weight for term, weight in own.items() if term in other) > 0.5:
            value = max(worth.get(term, 0) for term in own) if worth else len(word)
            ranked.setdefault(frozenset(own), (value, word))
    return ", ".join(word for _, word in sorted(ranked.values(), key=lambda x: -x[0])[:4])


def is_cjk(text: str) -> bool:
    """Whether its prose is Chinese, Japanese or Korean, whatever code it quotes."""
    hiragana = len(re.findall("[\u3041-\u3096]", text))  # no term has any, as they are grammar
    return (sum(map(len, _CJK.findall(text))) + hiragana) * 2 > len(_TOKEN.findall(text))


def is_word_list(text: str) -> bool:
    """Whether it is many words with none of the small ones that a sentence needs.

    A headline can do without them for a while, so what is written like one must be longer.
    """
    words = re.findall(r"[^\s,;/]+", text.lower().rstrip("."))
    is_bare = all(word.replace("-", "").isalpha() and word.isascii() for word in words)
    least = 12 if text[:1].isupper() and "," not in text else 8
    is_linked = not (_STOP_WORDS | _LINKS).isdisjoint(words)
    return len(words) >= least and is_bare and "\n" not in text and not is_linked
