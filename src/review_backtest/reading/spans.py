"""Finding where each finding stands in the review, from its words alone.

So it is the same for every format, for the judge's reading, and for the findings of a saved run.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping
from itertools import islice, pairwise

from review_backtest.model.records import Finding, Span

# How JSON, XML, a workflow command and a terminal write what is no word.
_ESCAPE = re.compile(r"\\{1,4}(?:u([0-9a-fA-F]{4})|[nrt])|&#?\w{1,8};|%[0-9][0-9A-F]|\x1b\[[\d;]*m")
_FILLER = "\0"  # keeps the positions, where an escape is longer than its letter
_WORD = re.compile(rf"[^\W_](?:[^\W_]|{_FILLER})*")
_LONGEST_GAP = 40  # words that a finding leaves out, such as a link's address or other fields
_MOST_TRIES = 20

_Pair = tuple[str, str]


def locate(findings: Iterable[Finding], texts: Mapping[str, str]) -> None:
    """Set the `span` of each. No two get the same words."""
    review = _Review(texts)
    for finding in findings:
        finding.span = review.take(finding.text)


class _Review:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._words: list[str] = []
        self._places: list[tuple[str, int, int]] = []
        self._taken: set[int] = {-1}
        for name, text in texts.items():
            for word, start, end in _words(text):
                self._words.append(word)
                self._places.append((name, start, end))
            self._taken.add(len(self._words))  # no span runs on into the next file
            self._words.append("")
            self._places.append((name, 0, 0))
        self._positions: dict[str, deque[int]] = defaultdict(deque)
        for at, word in enumerate(self._words):
            self._positions[word].append(at)
        self._counts = Counter(self._words)

    def take(self, text: str) -> Span | None:
        """The first free stretch that holds the most of the text."""
        lines = [[word for word, _, _ in _words(line)] for line in text.split("\n")]
        pairs = Counter(pair for line in lines for pair in pairwise(line))
        best = None
        for start in self._starts(max(lines, key=len)):
            left = pairs.copy()
            ends = self._grown(start, left)
            if best is None or left.total() < best[0]:
                best = left.total(), ends
            if not left.total():
                break
        if best is None or best[0] == pairs.total() > 0:
            return None
        first, last = best[1]
        self._taken.update(range(first, last + 1))
        name, start, _ = self._places[first]
        return Span(file=name, start=start, end=self._places[last][2])

    def _starts(self, line: list[str]) -> list[int]:
        """The first free positions of the line's rarest word."""
        known = [word for word in line if word in self._counts]
        if not known:
            return []
        positions = self._positions[min(known, key=self._counts.__getitem__)]
        while positions and positions[0] in self._taken:
            positions.popleft()
        return [at for at in islice(positions, _MOST_TRIES) if at not in self._taken]

    def _grown(self, start: int, left: Counter[_Pair]) -> tuple[int, int]:
        """Extend a stretch by the nearest pair of words that is `left`, until none is near."""
        first = last = start
        while True:
            before, after = self._next(first, -1, left), self._next(last, 1, left)
            if after is not None and (before is None or after - last <= first - before):
                last = after
                left[self._words[last - 1], self._words[last]] -= 1
            elif before is not None:
                first = before
                left[self._words[first], self._words[first + 1]] -= 1
            else:
                return first, last

    def _next(self, edge: int, step: int, left: Counter[_Pair]) -> int | None:
        """The far end of the next such pair, in one direction."""
        for at in range(edge + step, edge + step * _LONGEST_GAP, step):
            if at in self._taken:
                return None
            earlier = min(at, at - step)
            if left.get((self._words[earlier], self._words[earlier + 1])):
                return at
        return None


def _words(text: str) -> list[tuple[str, int, int]]:
    found = _WORD.finditer(_ESCAPE.sub(_unescaped, text))
    return [(word[0].replace(_FILLER, ""), *word.span()) for word in found]


def _unescaped(escape: re.Match[str]) -> str:
    return (chr(int(escape[1], 16)) if escape[1] else " ").ljust(len(escape[0]), _FILLER)
