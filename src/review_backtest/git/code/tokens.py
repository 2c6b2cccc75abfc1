"""Lines of code as tokens. Pygments tells code from comments and strings where it can."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from review_backtest.git.code.languages import TokenKind, kind_of, lexer_for, opens_comment

NAME = re.compile(r"[^\W\d]\w*")
# Some lexers take quadratic time, so longer text is read as an unknown language is.
MAX_LEXED = 3000
_PIECE = re.compile(r"\w+|\S")
_PIECE_OF_STRING = re.compile(r"\w+|[^\n]")  # its spaces count
_LAYOUT = re.compile(r"""[\s(){},;"'\\]+""")
_MARKER = re.compile(
    r"\s*+(//|/\*|\*(?=\s|/|$)|<!--|--(?=\s)|dnl\b"
    r"|#(?!\s*+(?:if|ifn?def|else|elif|endif|define|undef|include|pragma)\b|\[))"
)
# The star of a block comment stands one column in, where that of a wrapped product does not.
_INSIDE_COMMENT = re.compile(r"(?:\t|  )*+ \*(?:\s|/|$)")
_LONE_QUOTES = re.compile(r"""(?:"{3}|'{3})\n""")  # in a fragment, they may close a string
_PLAIN = re.compile(
    r"""(?P<string>"(?:[^"\\\n]|\\.)*+"?|(?<!\w)'(?:[^'\\\n]|\\.)*+'?)"""
    r"|(?<!\S)(?:(?P<marker>//|#(?![\w\[{])|^(?:--|dnl) ).*"
    r"|(?P<block>/\*)(?s:.*?(?:\*/|\Z))|(?P<markup><!--)(?s:.*?(?:-->|\Z)))",
    re.MULTILINE,
)
# Text without any of these holds no string or comment, in any language, and needs no lexer.
_DELIMITER = re.compile(r"""["'`#%/]|--|[({]\*|\{-|(?:^|\s)[;!]|\bdnl\b""")


class Token(NamedTuple):
    """A word, a number or one other character."""

    text: str
    kind: TokenKind
    line: int  # an index into the lines that were given


def tokens(lines: Sequence[str], path: str = "") -> list[Token]:
    """The tokens of consecutive lines from anywhere in the file `path`."""
    found = []
    line = 0
    for kind, text in _spans(lines, path):
        pieces = (_PIECE_OF_STRING if kind == "string" else _PIECE).findall
        for offset, part in enumerate(text.split("\n")):
            found += [Token(piece, kind, line + offset) for piece in pieces(part)]
        line += text.count("\n")
    return found


def without_comments(lines: Sequence[str], path: str = "") -> list[str]:
    """Consecutive lines with their comments cut out."""
    kept = ("code", "string")
    parts = (x if kind in kept else "\n" * x.count("\n") for kind, x in _spans(lines, path))
    return "".join(parts).split("\n")[: len(lines)]


def essence(line: str) -> str:
    """A line without what formatters add and take away."""
    return _LAYOUT.sub("", line)


def is_code(line: str, path: str = "") -> bool:
    """Whether a line, seen alone, is more than layout or a comment."""
    if found := _MARKER.match(line):
        return not opens_comment("/*" if found[1] == "*" else found[1], path)
    return bool(line) and not _LAYOUT.fullmatch(line)


def _spans(lines: Sequence[str], path: str) -> Iterator[tuple[TokenKind, str]]:
    """The whole text, in runs of one kind."""
    if not lines:
        return
    text = "\n".join(lines).replace("\r", "") + "\n"
    # A fragment can begin or end inside a block comment.
    if _INSIDE_COMMENT.match(text) and opens_comment("/*", path):
        comment, closer, text = text.partition("*/")
        yield "comment", comment + closer
    opened = text.rfind("\n", 0, max(0, text.rfind("/*"))) + 1
    unclosed = text[opened:].lstrip().startswith("/*") and "*/" not in text[opened:]
    if unclosed and opens_comment("/*", path):
        yield from _lexed(text[:opened], path)
        yield "comment", text[opened:]
    else:
        yield from _lexed(text, path)


def _lexed(text: str, path: str) -> list[tuple[TokenKind, str]]:
    if not _DELIMITER.search(text):
        return [("code", text)]
    if len(text) <= MAX_LEXED and (lexer := lexer_for(path)):
        spans = [
            ("string" if _LONE_QUOTES.match(part) else kind_of(kind), part)
            for _, kind, part in lexer.get_tokens_unprocessed(text)
        ]
        if "".join(part for _, part in spans) == text:  # a few lexers drop or rewrite text
            return spans
    return list(_plainly(text, path))


def _plainly(text: str, path: str) -> Iterator[tuple[TokenKind, str]]:
    """The strings and comments that most languages have."""
    at = 0
    for found in _PLAIN.finditer(text):
        marker = found["marker"] or found["block"] or found["markup"]
        if not marker or opens_comment(marker.strip(), path):
            yield "code", text[at : found.start()]
            yield "comment" if marker else "string", found[0]
            at = found.end()
    yield "code", text[at:]
