"""Code and other people's prose as HTML."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from html import escape
from pathlib import Path

from markupsafe import Markup
from pygments.token import Comment, Keyword, Name, Number, String, _TokenType, is_token_subtype

from review_backtest.git.code.languages import lexer_for
from review_backtest.support.files import digest, write_atomic
from review_backtest.support.markdown import printable

# The first that fits. The names are classes in the style sheet.
_CLASSES: tuple[tuple[_TokenType, str], ...] = (
    (Comment.Preproc, "k"),
    (Comment.PreprocFile, "s"),
    (Comment, "c"),
    (Keyword, "k"),
    (String, "s"),
    (Number, "n"),
    *((kind, "f") for kind in (Name.Function, Name.Class, Name.Decorator, Name.Tag)),
)
_Colours = dict[str, list[str]]
_kept: ContextVar[tuple[_Colours, _Colours] | None] = ContextVar("colours", default=None)
_CODE = re.compile(r"^ *```[\w+-]*\n(.{1,5000}?)\n *```$\n?|`([^`\n]{1,300})`", re.DOTALL | re.M)


def prose(text: str) -> Markup:
    """Text as it was written, with Markdown's code set as code and no other markup."""

    def as_code(found: re.Match[str]) -> str:
        return f"<pre>{found[1]}</pre>" if found[1] else f"<code>{found[2]}</code>"

    return Markup(_CODE.sub(as_code, escape(printable(text).strip())))


@contextmanager
def keeping_colours(file: Path) -> Iterator[None]:
    """Reuse the last page's work from this file. Lexing is most of what a page takes."""
    earlier, used = _Colours(), _Colours()
    with suppress(OSError, ValueError):
        earlier = json.loads(file.read_bytes())
    token = _kept.set((earlier, used))
    try:
        yield
    finally:
        _kept.reset(token)
    write_atomic(file, json.dumps(used))


def highlight(lines: list[str], path: str | None) -> list[str]:
    """Each line as HTML. With no path, or one that names no language, it is only escaped."""
    if not path or not (kept := _kept.get()):
        return _lexed(lines, path)
    (earlier, used), key = kept, digest(path, lines, _CLASSES)
    used[key] = earlier.get(key) or _lexed(lines, path)
    return used[key]


def _lexed(lines: list[str], path: str | None) -> list[str]:
    lexer = lexer_for(path)
    source = "".join(f"{line}\n" for line in lines)
    tokens = (
        [(kind, text) for _, kind, text in lexer.get_tokens_unprocessed(source)] if lexer else []
    )
    # A few lexers drop or rewrite text, which would put a finding on the wrong line.
    if "".join(text for _, text in tokens) != source:
        return escape(source, quote=False).split("\n")[:-1]
    pieces = []
    for kind, text in tokens:
        piece = escape(text, quote=False)
        if style := _class_of(kind):
            start = f'<i class="{style}">'
            piece = "\n".join(part and f"{start}{part}</i>" for part in piece.split("\n"))
        pieces.append(piece)
    return "".join(pieces).split("\n")[:-1]


@cache
def _class_of(kind: _TokenType) -> str | None:
    return next((name for family, name in _CLASSES if is_token_subtype(kind, family)), None)
