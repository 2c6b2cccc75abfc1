"""A review's Markdown as a tree, in which headings, labels and items hold what follows them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from review_backtest.reading import headings, severities, tidying
from review_backtest.reading.headings import Field
from review_backtest.support import outline

Kind = Literal["section", "item", "text", "code", "row", "rule"]

_DETAILS, _LABEL = 7, 8  # below every heading's level
_STARTS_WITH_PLACE = re.compile(
    r"\S{1,300}?[:(]L?\d+[\d:,)L–-]*[`*]*:?(\s|$)|\d+:\d+\s|[^:]{1,300}\.\w+:\d[\d:-]*: \w+: "
)
_NEXT_FIELD = re.compile(r"\s[|·•]\s(?=\W{0,3}\w[\w ]{0,20}\W{0,2}:)")
_BOX = re.compile(r"^\[[ xX]\] ")
_PRAISE = re.compile(r"(?i)[\s*_]*(✅|✔|👍|👏|praise\W{0,3}:)")
_ONLY_A_PATH = re.compile(r"[*`]*\S{0,300}/\S{1,100}\.\w{1,8}[*`:]*")


@dataclass
class Block:
    kind: Kind
    head: str = ""
    children: list["Block"] = field(default_factory=list)
    role: Field | None = None  # if the head is `Name: value`
    value: str = ""
    is_to_do: bool = False  # an item with a box, ticked or not

    @property
    def is_marked_as_praise(self) -> bool:
        return bool(_PRAISE.match(self.head))

    def walk(self) -> Iterator["Block"]:
        yield self
        for child in self.children:
            yield from child.walk()


def structure(text: str) -> Block:
    root = Block("section")
    # Plain-text reviews indent their prose, so only a fence makes code.
    _nest(root, _blocks(outline.blocks(tidying.markdown(text), plain=True)))
    return root


def _blocks(nodes: Sequence[outline.Node]) -> Iterator[tuple[int, Block]]:
    """Each block, with its level if it is a heading."""
    said = ""
    for node in nodes:
        if node.kind == "quote":
            yield from _quoted(list(_blocks(node.children)), said)
        elif node.kind == "heading":
            yield node.level, _block("section", node.text)
        elif node.kind == "paragraph":
            said = node.text
            yield from ((0, _block("text", part)) for part in _statements(said))
        elif node.kind == "fence":
            yield 0, Block("code", node.text.rstrip(), value=node.info.lower())
        elif node.kind == "rule":
            yield 0, Block("rule")
        elif node.kind == "table":
            yield from ((0, row) for row in _table(node))
        elif node.kind == "list":
            for item in node.children:
                yield 0, _item([block for _, block in _blocks(item.children)])


def _quoted(blocks: list[tuple[int, Block]], lead: str) -> list[tuple[int, Block]]:
    """After "The description says:", the words are someone else's."""
    if lead.endswith(":") and not headings.topic_of(lead):
        return [(0, Block("code", "\n".join(block.head for _, block in blocks)))]
    return blocks


def _item(blocks: list[Block]) -> Block:
    inside = [block for block in blocks if block.head not in (tidying.OPEN, tidying.CLOSE)]
    leads = inside and inside[0].kind in ("text", "section")
    head = inside.pop(0).head if leads else ""
    item = _block("item", _BOX.sub("", head))
    item.children, item.is_to_do = inside, bool(_BOX.match(head))
    return item


def _block(kind: Kind, head: str) -> Block:
    block = Block(kind, head.strip())
    if found := headings.split_field(block.head):
        if kind == "section" and found[1] and found[0] in ("place", "body", "remedy", "title"):
            return block  # `## File: a.py` and `### Bug: ...` head findings, and are no part of one
        block.role, block.value = found
    elif kind != "item" and (role := headings.field_named(block.head)):
        block.role = role
    return block


def _statements(paragraph: str) -> Iterator[str]:
    """A paragraph, split before each line that starts anew and after each that stands alone."""
    lines = [line.strip() for line in _NEXT_FIELD.sub("\n", paragraph).split("\n")]
    start = 0
    for index, line in enumerate(lines):
        if not index or _is_wrapped(lines[start], lines[index - 1], line):
            continue
        if _starts_anew(line) or _stands_alone(lines[index - 1], index == start + 1):
            yield "\n".join(lines[start:index])
            start = index
    yield "\n".join(lines[start:])


def _is_wrapped(first: str, before: str, line: str) -> bool:
    """Whether a sentence runs on into a line that happens to begin with a location."""
    runs_on = re.search(r" [a-z]+,?$", before) and re.match(r"\S+\d[`,.)]* [a-z]+ ", line)
    return bool(runs_on) and not _STARTS_WITH_PLACE.match(first)


def _starts_anew(line: str) -> bool:
    rated = re.match(r"\W{0,4}\w[\w-]{0,14}[\]*:]|[🔴🟠🟡🟢🔵]", line) and (
        severities.tag(line[:24]) or not line[0].isascii()
    )
    return bool(rated or headings.split_field(line) or _STARTS_WITH_PLACE.match(line)) or bool(
        _ONLY_A_PATH.fullmatch(line)
    )


def _stands_alone(line: str, is_first: bool) -> bool:
    if not is_first:
        return False
    if found := headings.split_field(line):
        return bool(found[1]) and found[0] not in ("body", "remedy", "repeat")
    is_place = _STARTS_WITH_PLACE.fullmatch(line)
    return (
        bool(is_place)
        or line.startswith(("**", "[**"))
        or _is_label(line)
        or bool(_ONLY_A_PATH.fullmatch(line))
    )


def _table(table: outline.Node) -> Iterator[Block]:
    rows = [[cell.text.strip() for cell in row.children] for row in table.children]
    roles = [_column_role(column) for column in zip(*rows, strict=False)]
    if len(roles) == 2 and len(rows) > 1 and all(headings.field_named(row[0]) for row in rows[1:]):
        yield from (_block("text", ": ".join(row)) for row in rows if headings.field_named(row[0]))
        return
    for row in rows[1:]:
        cells = zip(roles, row, strict=False)
        yield Block("row", children=[Block("text", cell, [], role, cell) for role, cell in cells])


def _column_role(column: Sequence[str]) -> Field | None:
    is_rating = len(column) > 1 and all(map(severities.is_label, column[1:]))
    return "severity" if is_rating else headings.field_named(column[0])


def _nest(root: Block, blocks: Iterator[tuple[int, Block]]) -> None:
    stack: list[tuple[int, Block]] = [(0, root)]
    for level, block in blocks:
        parent = stack[-1][1]
        is_fresh = parent is not root and not parent.children
        if block.head == tidying.CLOSE:
            opened = [at for at, (depth, _) in enumerate(stack) if depth == _DETAILS]
            del stack[opened[-1] if opened else len(stack) :]
            continue
        if block.head == tidying.OPEN:
            level, block = _DETAILS, Block("section")
        elif is_fresh and not parent.head and block.kind in ("text", "section"):
            parent.head = block.head  # the <summary>
            continue
        elif is_fresh and not level and _rates(block, parent):
            block.role, block.value = "severity", block.head
        elif block.kind == "text" and _is_label(block.head) and not _is_part(block, stack):
            level, block.kind, block.role = _LABEL, "section", None
        elif (
            level and block.role == "remedy" and level == stack[-1][0] and parent.head[:1].isdigit()
        ):
            level = _LABEL  # `### Suggestion` after `### 1. Title` is a part of that finding
        _close(stack, _LABEL if block.kind == "rule" else level)
        stack[-1][1].children.append(block)
        if level:
            stack.append((level, block))


def _close(stack: list[tuple[int, Block]], level: int) -> None:
    while level and level != _DETAILS and level <= stack[-1][0] != _DETAILS:
        stack.pop()


def _rates(block: Block, parent: Block) -> bool:
    """`**High Severity**` right under a title rates it, where elsewhere it would head a group."""
    is_title = not headings.topic_of(parent.head) and len(parent.head.split()) > 2
    return is_title and block.kind == "text" and severities.is_label(block.head)


def _is_part(block: Block, stack: Sequence[tuple[int, Block]]) -> bool:
    """`**Suggestion:**` after a finding's text is a part of it."""
    is_singular = not re.search(r"(?i)files\W*$", block.head)
    return bool(block.role and is_singular and (stack[-1][1].children or block.value))


def _is_label(line: str) -> bool:
    """A line that does a heading's job: `**Strengths**`, `Found 2 issues:`, `CRITICAL`."""
    if len(line) > 200 or "\n" in line or not headings.topic_of(line):
        return False
    marked = re.fullmatch(r"\W{0,4}\*\*[^*]+\*\*\W*(\(.*\))?|【.*】|■.*", line)
    return bool(marked) or line.endswith((":", "：")) or line.isupper()
