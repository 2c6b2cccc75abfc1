"""A reviewer's Markdown file, to which checks are added and from which nothing is taken."""

import re
from collections.abc import Iterator, Sequence

from review_backtest.support.markdown import escape, unescape
from review_backtest.support.outline import FRONT_MATTER, Node, outline
from review_backtest.support.passages import Passages

HEADING = "Checks learned from backtests"
_ITEM = re.compile(r"(\s*)(?:([-*+])|\d+[.)])\s+(\[[ xX]\] )?")


class Checklist:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self._lines = content.splitlines(keepends=True)
        self._newline = b"\r\n" if b"\r\n" in content else b"\n"
        self.readable_lines = [line.decode("utf-8-sig", "replace") for line in self._lines]
        text = "".join(self.readable_lines)
        front = FRONT_MATTER.match(text)
        self._body = text[front.end() :] if front else text
        self._document = outline(re.sub(r"\r\n?", "\n", text))
        self._headings = list(_sections(self._document))

    def sections(self) -> Iterator[tuple[str, str]]:
        """The title and text of each section, but not of the document as a whole."""
        levels = [heading.level for heading in self._headings]
        has_title = levels[:1] == [1] and levels.count(1) == 1
        for heading in self._headings[has_title:]:
            yield heading.text, "".join(self.readable_lines[heading.start : heading.end])

    def lacking(self, checks: Sequence[str]) -> list[str]:
        """The checks that neither the file nor an earlier one of them holds."""
        known, plain = [Passages({"file": self._body})], unescape(self._body)
        lacking = []
        for check in dict.fromkeys(checks):
            if unescape(inert(check)) not in plain and not any(x.find(check) for x in known):
                lacking.append(check)
                known.append(Passages({"check": check}))
        return lacking

    def appended(self, checks: Sequence[str]) -> "Checklist":
        """With the checks under `HEADING`, which is added at the end if it is not there."""
        if not checks:
            return self
        items = [f"- {inert(check)}" for check in checks]
        for heading in self._headings:
            if heading.text.lower() == HEADING.lower():
                end = self._before_blanks(min(heading.end, len(self._lines)))
                return self._with({end: items if end > heading.start + 1 else ["", *items]})
        gap = [""] if self._lines and self._lines[-1].strip() else []
        return self._with({len(self._lines): [*gap, f"## {HEADING}", "", *items]})

    def inserted(self, checks: Sequence[tuple[int, str]]) -> "Checklist":
        """With each check after the block on its line. One in code or front matter is left out."""
        additions: dict[int, list[str]] = {}
        for line, check in checks:
            if place := self._place(line - 1):
                end, bullet = place
                gap = [""] if not bullet and end not in additions else []
                additions.setdefault(end, []).extend([*gap, f"{bullet or '- '}{inert(check)}"])
        for end, lines in additions.items():
            following = self.readable_lines[end] if end < len(self._lines) else ""
            if following.strip() and not _ITEM.match(following):
                lines.append("")
        return self._with(additions)

    def _place(self, line: int) -> tuple[int, str] | None:
        """Where the block around a line ends and, if it is a list item, a bullet to follow it."""
        around = [x for x in self._document.walk() if x.start <= line < x.end]
        for node in reversed(around):
            if node.kind == "item" and (item := _ITEM.match(self.readable_lines[node.start])):
                # Under a numbered step, a bullet spares renumbering those after it.
                bullet = item[0].replace("[x]", "[ ]") if item[2] else f"{' ' * len(item[0])}- "
                return self._before_blanks(node.end), bullet
        is_top = around and all(x.kind in ("document", "heading") for x in around[:-1])
        if is_top and around[-1].kind == "paragraph":
            return around[-1].end, ""
        if is_top and around[-1].kind == "heading" and line < around[-1].own_end:
            return around[-1].own_end, ""
        return None

    def _before_blanks(self, end: int) -> int:
        while not self._lines[end - 1].strip():
            end -= 1
        return end

    def _with(self, additions: dict[int, list[str]]) -> "Checklist":
        lines = list(self._lines)
        if lines and len(lines) in additions and not lines[-1].endswith(b"\n"):
            lines[-1] += self._newline
        for at in sorted(additions, reverse=True):
            lines[at:at] = [line.encode(errors="replace") + self._newline for line in additions[at]]
        return Checklist(b"".join(lines))


def _sections(parent: Node) -> Iterator[Node]:
    for node in parent.children:
        if node.kind == "heading":
            yield node
            yield from _sections(node)


def inert(text: str) -> str:
    """One line of Markdown with nothing that an agent would run, fill in or load."""
    text = re.sub(r"`{2,}", "`", text)
    # These are acted on even inside a code span or after a backslash, so escaping will not do.
    text = re.sub(r"!(?=`)|\{(?=[{%#]|\w+\})", r"\g<0> ", escape(text))
    return re.sub(r"@(?=\S)", "＠", re.sub(r"\$(?=[\w{])", "＄", text))
