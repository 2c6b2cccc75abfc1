"""The blocks of a Markdown document, as a tree. All that reads Markdown's structure starts here."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, blockquote

Kind = Literal[
    "document",
    "heading",
    "paragraph",
    "list",
    "item",
    "quote",
    "table",
    "row",
    "cell",
    "fence",
    "indented",
    "html",
    "rule",
]

FRONT_MATTER = re.compile(
    r"\ufeff?\s*---[ \t]*\r?\n(?=(?:(?:#.*|\r?)\n)*[\w\"'][^\n:]*:)(?s:.*?)\n---[ \t]*\r?$",
    re.MULTILINE,
)
_INLINE, _MAX_INLINE = MarkdownIt("commonmark"), 2000
_MAX_UNMARKED = 20  # lines without `>` that one quote may take in
_KINDS: dict[str, Kind] = {
    "heading_open": "heading",
    "paragraph_open": "paragraph",
    "bullet_list_open": "list",
    "ordered_list_open": "list",
    "list_item_open": "item",
    "blockquote_open": "quote",
    "table_open": "table",
    "tr_open": "row",
    "th_open": "cell",
    "td_open": "cell",
    "fence": "fence",
    "code_block": "indented",
    "html_block": "html",
    "hr": "rule",
}


@dataclass(eq=False)
class Node:
    """A block on the lines from `start` up to `end`, counted from 0."""

    kind: Kind
    start: int
    end: int
    text: str = ""  # as typed: a heading's title, a paragraph, a cell, code or HTML
    level: int = 0  # of a heading
    info: str = ""  # a fence's language
    marker: str = ""  # what opens a fence or an item
    children: list["Node"] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.own_end = self.end  # where a heading ends without its section

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def blocks(text: str, *, plain: bool = False) -> list[Node]:
    """The top blocks in their order. With `plain`, indented text and HTML are paragraphs."""
    root = Node("document", 0, 0)
    stack = [root]
    for token in _parser(plain).parse(text):
        parent = stack[-1]
        if token.nesting < 0:
            stack.pop()
        elif token.type == "inline":
            parent.text = token.content
        elif kind := _KINDS.get(token.type):
            start, end = token.map or (parent.start, parent.end)
            level = int(token.tag[1]) if kind == "heading" else 0
            node = Node(kind, start, end, token.content, level, token.info.strip(), token.markup)
            parent.children.append(node)
            stack += [node] * token.nesting
        else:  # the rows of a table's head and body belong to the table
            stack += [parent] * token.nesting
    return root.children


def outline(text: str, *, front_matter: bool = True) -> Node:
    """The document after its front matter. Each heading holds, and spans, its section."""
    text = text.removeprefix("\ufeff")
    if front_matter and (front := FRONT_MATTER.match(text)):
        text = "\n" * front[0].count("\n") + text[front.end() :]
    root = Node("document", 0, text.count("\n") + (text[-1:] not in "\n"))
    sections = [root]
    for node in blocks(text):
        while 0 < node.level <= sections[-1].level:
            sections.pop().end = node.start
        sections[-1].children.append(node)
        if node.level:
            node.end = root.end
            sections.append(node)
    return root


def fenced_lines(document: Node) -> set[int]:
    fences = (node for node in document.walk() if node.kind == "fence")
    return {line for fence in fences for line in range(fence.start, fence.end)}


def spans(markdown: str) -> Iterator[tuple[str, str]]:
    """The text that a paragraph shows, in pieces, each with its link's address if it has one."""
    # markdown-it's inline rules take quadratic time, so they get only so much at once.
    pieces = [markdown] if len(markdown) <= _MAX_INLINE else markdown.splitlines(keepends=True)
    for piece in pieces:
        if len(piece) > _MAX_INLINE:
            yield piece, ""
            continue
        texts: list[str] = []
        target = ""
        for token in _INLINE.parseInline(piece)[0].children or ():
            if token.type in ("link_open", "link_close"):
                yield "".join(texts), target
                texts, target = [], str(token.attrs.get("href", ""))
            elif token.type != "html_inline":
                texts.append("\n" if token.type.endswith("break") else token.content)
        yield "".join(texts), ""


@cache
def _parser(plain: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": not plain}).enable("table")
    interrupts = ["paragraph", "reference", "blockquote", "list"]
    parser.block.ruler.at("blockquote", _short_sighted_quote, {"alt": interrupts})
    return parser.disable(["inline", "reference", *["code"] * plain])


def _short_sighted_quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """markdown-it looks ahead to the next blank line for each quote, which takes quadratic time."""
    if not (opens := blockquote(state, start, end, True)) or silent:
        return opens
    line, unmarked = start, 0
    while line < end and unmarked < _MAX_UNMARKED and not state.isEmpty(line):
        unmarked += state.src[state.bMarks[line] + state.tShift[line]] != ">"
        line += 1
    return blockquote(state, start, line, False)
