"""Checking that what a judge quotes is really there, in a review or in code."""

import re
import unicodedata
from collections.abc import Iterator

_OMISSION = re.compile(r"\.{3}|…")
_SHORTEST = 8  # letters and digits: fewer are found in any text


def find_quote(quote: str, text: str, *, is_code: bool = False) -> Iterator[tuple[int, int]]:
    """The start and end of each stretch of the text that the quote copies.

    Models rewrap lines. In prose they also change markup, punctuation and letter case, and put an
    ellipsis for words that they leave out. In code, every sign counts.
    """
    loose, flags = (r"\s*+", re.NOFLAG) if is_code else (r"[\W_]*+", re.IGNORECASE)
    parts = [re.sub(loose, "", part) for part in ([quote] if is_code else _OMISSION.split(quote))]
    patterns = [re.compile(loose.join(map(re.escape, part)), flags) for part in parts if part]
    for first in patterns[0].finditer(text) if patterns else ():
        end = first.end()
        for pattern in patterns[1:]:
            if not (found := pattern.search(text, end)):
                return
            end = found.end()
        yield first.start(), end


def is_quoted(quote: str, text: str) -> bool:
    """Whether the prose holds the quote, and that is long enough to show anything."""
    whole = letters(text)
    parts = "…".join(map(letters, _OMISSION.split(quote)))
    return len(letters(quote)) >= min(_SHORTEST, len(whole)) and any(find_quote(parts, whole))


def letters(text: str) -> str:
    """A text without its spacing, punctuation, markup and letter case."""
    return "".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))
