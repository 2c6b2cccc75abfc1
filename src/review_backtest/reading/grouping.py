"""Deciding which blocks belong together, and whether a block is one finding or a group of them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from review_backtest.reading import headings, severities
from review_backtest.reading.entry import id_of
from review_backtest.reading.places import Place, Places, cites_no_more, lines_in
from review_backtest.reading.structure import Block

_KEY_ROLES = ("severity", "place", "line", "title", "id")
# `a.py:9:PAGE_SIZE = 20` is grep's output, in a log.
_QUOTED_LINE = re.compile(r"\S+:\d+:(?!\d| \S|\s*$)")


class Grouping:
    def __init__(self, places: Places) -> None:
        self._places = places

    def chunks(self, blocks: Sequence[Block]) -> Iterator[Block]:
        """Siblings, with those that only go on with the one before as its children."""
        chunk: Block | None = None
        for block in blocks:
            if chunk and self._continues(chunk, block):
                chunk.children.append(block)
                continue
            if chunk:
                yield chunk
            if block.kind in ("section", "row", "rule", "code"):
                chunk = None
                yield block
            elif block.role in _KEY_ROLES and not self._heads_a_list(block):
                chunk = Block("text", children=[block])
            else:
                chunk = replace(block, children=list(block.children))
        if chunk:
            yield chunk

    def is_group(self, block: Block) -> bool:
        """Whether findings stand under it, as opposed to its being one."""
        if block.kind == "row" or not block.children:
            return False
        roles = [child.role for child in block.children if child.role in _KEY_ROLES]
        if roles.count("severity") > 1 or roles.count("line") > 1:
            return True
        if roles and not self._is_stock(block):
            return any(self._is_subsection(child) for child in block.children if not child.role)
        if self.only_path(block.head) or self._is_stock(block):
            return True
        if self._is_rated(block.head) or self._has_line(block.head):
            return any(c.kind == "section" and self._is_rated(c.head) for c in block.children)
        inner = [child for child in block.children if not child.role and child.kind != "code"]
        if any(child.kind == "row" or self._is_subsection(child) for child in inner):
            return True
        leads = [child for child in inner if self._leads(child)]
        if any(self._is_rated(child.head) for child in leads if child.kind == "item"):
            return True
        explained = any(child.role in ("body", "remedy") for child in block.children)
        if explained or (block.kind == "item" and len(block.head.split()) > 4):
            return False
        opens_with_item = bool(inner) and inner[0].kind == "item"
        is_topic = (
            block.kind == "section" and len(block.head.split()) <= 3 and not id_of(block.head)
        )
        return (
            len(leads) > 1
            or (opens_with_item and not id_of(block.head))
            or (is_topic and any(child.head.startswith("**") for child in leads))
        )

    def only_path(self, head: str) -> str | None:
        """The file, if the text names one and says nothing else."""
        field = headings.split_field(head)
        text = field[1] if field and field[0] == "place" else head
        cited = self._places.cited(f"`{text.strip('*` :')}`")
        if len(cited) != 1 or cited[0].lines[0] or lines_in(text)[0]:
            return None
        rest = re.sub(r"\(\d+[\w ]*\)|^\W*\d+\.", "", _without(f"`{text.strip('*` :')}`", cited[0]))
        return None if re.search(r"\w", rest) else cited[0].path

    def _is_stock(self, block: Block) -> bool:
        """A heading such as `Critical Issues` or `Security`, but not `Issue 2`."""
        topic = headings.topic_of(block.head)
        is_one = topic == "findings" and id_of(block.head) and not re.search(r"s\b", block.head)
        is_stock = (topic and not is_one) or headings.angle_of(block.head, known=True)
        return bool(is_stock) and not self._has_line(block.head)

    def _is_subsection(self, block: Block) -> bool:
        return block.kind == "section" and (
            headings.topic_of(block.head) == "findings"
            or self._leads(block)
            or bool(id_of(block.head) or self.only_path(block.head))
            or any(
                child.role in _KEY_ROLES or self._is_subsection(child) for child in block.children
            )
        )

    def _heads_a_list(self, block: Block) -> bool:
        return block.kind == "item" and any(not child.role for child in block.children)

    def _continues(self, chunk: Block, block: Block) -> bool:
        if block.kind in ("row", "rule") or (block.kind == "section" and not block.role):
            return False
        if block.kind == "code":
            return True
        is_sibling = block.kind == chunk.kind == "item"
        if not is_sibling and not chunk.children and self._only_cites(chunk.head):
            return not self._only_cites(block.head)
        if block.role in _KEY_ROLES:
            taken = any(child.role == block.role for child in chunk.children)
            is_prose = chunk.head.endswith((".", "。")) and not chunk.head.startswith("**")
            return not (taken or is_sibling or (is_prose and not self._leads(chunk)))
        if block.role:
            return not is_sibling and not (
                self._is_rated(block.head) and self._has_line(block.head)
            )
        if self._only_cites(block.head) and not block.children:
            return not is_sibling and not any(self._has_line(b.head) for b in chunk.walk())
        if is_sibling or block.is_marked_as_praise or self.only_path(block.head):
            return False
        return self._explains(chunk, block)

    def _explains(self, chunk: Block, block: Block) -> bool:
        """Whether a plain paragraph or item is the body under the line before it."""
        if self.only_path(chunk.head):
            return block.kind == "item" or not self._places.cited(block.head)
        if self._is_rated(block.head) or self._is_titled(block):
            return (
                block.kind == "item" and not self._is_rated(block.head) and self._is_titled(chunk)
            )
        if self.opens_with_place(block.head) and any(self._has_line(b.head) for b in chunk.walk()):
            return False
        is_open = self._is_titled(chunk) or not chunk.head or self._only_cites(chunk.head)
        return is_open and (block.kind == "text" or chunk.kind == "text")

    def _leads(self, block: Block) -> bool:
        """Whether it starts as a finding does: with a severity, or a place."""
        return self._is_rated(block.head) or self._has_line(block.head.partition("\n")[0][:200])

    def opens_with_place(self, text: str) -> bool:
        return any(place.start < 4 and place.lines[0] for place in self._places.cited(text[:300]))

    def _is_titled(self, block: Block) -> bool:
        return bool(re.match(r"[^\w\s]{0,3} ?\[?\*\*[^*\n]", block.head)) and not block.role

    def _is_rated(self, head: str) -> bool:
        return bool(severities.tag(head.partition("\n")[0]))

    def _has_line(self, text: str) -> bool:
        if _QUOTED_LINE.match(text):
            return False
        return any(place.lines[0] for place in self._places.cited(text)) or bool(lines_in(text)[0])

    def _only_cites(self, text: str) -> bool:
        cited = self._places.cited(text[:1000])
        for place in reversed(cited):
            text = _without(text, place)
        return any(place.lines[0] for place in cited) and cites_no_more(text)


def is_quoted_line(text: str) -> bool:
    return any(_QUOTED_LINE.match(line) for line in text.split("\n"))


def _without(text: str, place: Place) -> str:
    return text[: place.start] + text[place.end :]
