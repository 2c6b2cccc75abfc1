"""What a file's name says about its language."""

import re
from functools import cache
from pathlib import PurePosixPath
from typing import Literal

from pygments.lexer import Lexer
from pygments.token import Comment, String, _TokenType, is_token_subtype

from review_backtest.git.code.roles import role

TokenKind = Literal["code", "string", "comment"]

_KINDS: tuple[tuple[_TokenType, TokenKind], ...] = (
    (Comment.Preproc, "code"),
    (Comment.PreprocFile, "code"),
    (Comment.Hashbang, "code"),
    (Comment, "comment"),
    (String.Doc, "comment"),
    (String, "string"),
)
_INDENTED = re.compile(
    r"(?i)\.(?:py[iwx]?|bzl|ya?ml|hs|elm|fs|gd|nim|coffee|pug|haml|slim|sass|mk)$|makefile"
)
_OPTIONAL_SEMICOLONS = re.compile(r"(?i)\.(?:[cm]?[jt]sx?|vue|svelte|py|rb|go|kts?|swift|scala)$")


def is_source_code(path: str) -> bool:
    """Unlike a picture, a font, a test or a document."""
    return role(path) == "source" and lexer_for(path) is not None


def lexer_for(path: str | None) -> Lexer | None:
    """Pygments' lexer for a file, or None if its name tells no language."""
    name = PurePosixPath(path or "")
    return _lexer(f"file{name.suffix}" if name.suffix not in ("", ".txt") else name.name)


@cache
def _lexer(name: str) -> Lexer | None:
    from pygments.lexers import find_lexer_class_for_filename

    found = find_lexer_class_for_filename(name) if name else None
    # In a fragment of PHP, the opening tag is out of sight.
    return found(startinline=True) if found and found.name != "Text only" else None


@cache
def opens_comment(marker: str, path: str) -> bool:
    """Whether a marker, such as `#`, begins a comment in this file. In an unknown one, all do."""
    if not (lexer := lexer_for(path)):
        return True
    closer = {"/*": " */", "<!--": " -->"}.get(marker, "")
    spans = lexer.get_tokens_unprocessed(f"{marker} a{closer}\n")
    return next((kind_of(token_type) for _, token_type, text in spans if text), None) == "comment"


@cache
def kind_of(token_type: _TokenType) -> TokenKind:
    """The first of `_KINDS` that fits."""
    return next((kind for family, kind in _KINDS if is_token_subtype(token_type, family)), "code")


def indentation_matters(path: str) -> bool:
    return bool(_INDENTED.search(path))


def semicolons_are_optional(path: str) -> bool:
    return bool(_OPTIONAL_SEMICOLONS.search(path))
