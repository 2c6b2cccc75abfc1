"""Putting someone else's text into Markdown so that it stays text."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069]")
# An escape is matched first, so that an escaped backtick never opens a code span.
_ESCAPE_OR_CODE = re.compile(r"\\([!-/:-@\[-`{-~])|(?<!`)(`{1,9})(?!`).{1,1000}?(?<!`)\2(?!`)")
_CODE_OR_MARKUP = re.compile(
    r"(?P<code>(?<!`)(`{1,2})(?!`).{1,500}?(?<!`)\2(?!`))"
    r"|[\\`*\[|~]|<(?=\S)|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])"
)
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=#>]))")


def printable(text: str) -> str:
    """Text without the control characters that could steer a terminal."""
    return _CONTROL.sub("", text)


def one_line(text: str, width: int | None = None) -> str:
    """Text on a single line, ending in an ellipsis if it is wider than `width`."""
    line = " ".join(printable(text).split())
    return line if width is None or len(line) <= width else line[: width - 1].rstrip() + "…"


def shorten(text: str, limit: int) -> str:
    """Text with its lines as they are, which says so if it was cut."""
    return text if len(text) <= limit else f"{text[:limit]} [cut]"


def escape(text: str) -> str:
    """One line of Markdown that shows as `text`. Code spans stay code spans."""
    line = _CODE_OR_MARKUP.sub(lambda m: m["code"] or "\\" + m[0], one_line(text))
    return _BLOCK_START.sub(r"\1\\", line)


def escape_cell(text: str) -> str:
    """Like `escape`, for a table, where even a code span's pipe would end the cell."""
    return re.sub(r"(?<!\\)\|", r"\\|", escape(text))


def code(text: str) -> str:
    """A path or a name, as a code span where that can hold it."""
    return escape(text if "`" in text else f"`{one_line(text, 500)}`")


def unescape(line: str) -> str:
    """The text that one line of Markdown shows: the reverse of `escape`."""
    return _ESCAPE_OR_CODE.sub(lambda m: m[1] or m[0], line)


def fenced(text: str, language: str = "") -> str:
    """A code block that the text cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
