"""Finding where some files say what a text says, though rewrapped or lightly reworded."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

from review_backtest.support.words import terms

# Katakana, ideographs, or any other word. Hiragana is mostly grammar.
_WORD = re.compile(r"[\u30a1-\u30fc]+|([\u3400-\u9fff]+)|[^\W\u3040-\u9fff]+")
_CODE = re.compile(r"`([^`]+)`")
_CJK_WRAP = re.compile(r"(?<=[\u3040-\u9fff])[^\S\n]*\n[\s>]*(?=[\u3040-\u9fff])")
_MIN_TERMS = 4  # fewer in common is a turn of phrase, and no quotation
_SHARE = 0.7
_MAX_TERMS = 60  # of a text that are looked for
_TELLING_SENTENCE = 7  # terms
_MAX_SENTENCES = 6


@lru_cache(maxsize=100_000)
def _term(word: str) -> str:
    """One term for a word, so that a long name that two texts share is not yet a quotation."""
    return "_".join(sorted(terms(word)))


def _positioned(text: str) -> Iterator[tuple[str, int]]:
    """Each term with its position. Japanese is wrapped in mid-word, so its lines are joined."""
    gaps = [(found.start(), len(found[0])) for found in _CJK_WRAP.finditer(text)][::-1]
    shift = 0
    for word in _WORD.finditer(_CJK_WRAP.sub("", text)):
        while gaps and gaps[-1][0] <= word.start() + shift:
            shift += gaps.pop()[1]
        pairs = word[1] and [word[1][at : at + 2] for at in range(max(1, len(word[1]) - 1))]
        for term in pairs or filter(None, [_term(word[0])]):
            yield term, word.start() + shift


@lru_cache(maxsize=10_000)
def sequence(text: str) -> tuple[str, ...]:
    """A text's terms in their order."""
    return tuple(term for term, _ in _positioned(text))


def sentences(text: str) -> list[str]:
    return [x for x in re.split(r"(?<=[.!?])(?<!e\.g\.|i\.e\.)\s+|(?<=。)", text) if x.strip()]


def quotable(description: str) -> list[str]:
    """A description, and each of its sentences that says enough to give the bug away alone."""
    plain = re.sub(r"`|https?://\S+", "", description)
    telling = [x for x in sentences(plain) if len(set(sequence(x))) >= _TELLING_SENTENCE]
    return list(dict.fromkeys([plain, *telling[:_MAX_SENTENCES]]))


class Passages:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._terms: list[str] = []
        self._places: list[tuple[str, int]] = []
        self._index: dict[str, list[int]] = {}
        for name, text in texts.items():
            for term, position in _positioned(text):
                self._index.setdefault(term, []).append(len(self._terms))
                self._terms.append(term)
                self._places.append((name, position))

    def find(
        self, text: str, counts: Callable[[str, int], bool] = lambda name, position: True
    ) -> str | None:
        """A file that holds most of the text's terms close together, and all of its code.

        `counts` says whether a position in a file is to be looked at.
        """
        piece = sequence(text)[:_MAX_TERMS]
        wanted = set(piece)
        needed = max(_MIN_TERMS, math.ceil(_SHARE * len(wanted)))
        if len(wanted & self._index.keys()) < needed:
            return None
        code = wanted.intersection(sequence(" ".join(_CODE.findall(text))))
        width = len(piece) * 3 // 2
        # Any match holds one of the rarest terms, so only their surroundings need a look.
        rarest = sorted(wanted, key=lambda term: (len(self._index.get(term, ())), term))
        anchors = rarest[: len(wanted) - needed + 1]
        for term in [x for x in rarest if x in code][:1] or anchors:
            for anchor in self._index.get(term, ()):
                near = range(max(0, anchor - width), min(len(self._terms), anchor + width))
                if len(wanted.intersection(self._terms[near.start : near.stop])) < needed:
                    continue
                name = self._places[anchor][0]
                hits = [
                    at
                    for at in near
                    if self._terms[at] in wanted
                    and self._places[at][0] == name
                    and counts(*self._places[at])
                ]
                if any(len(x) >= needed and code <= x.keys() for x in self._windows(hits, width)):
                    return name
        return None

    def _windows(self, hits: list[int], width: int) -> Iterator[Counter[str]]:
        """The terms at `hits` in each stretch of `width` terms."""
        window: Counter[str] = Counter()
        first = 0
        for at in hits:
            window[self._terms[at]] += 1
            while at - hits[first] >= width:
                window -= Counter([self._terms[hits[first]]])
                first += 1
            yield window
