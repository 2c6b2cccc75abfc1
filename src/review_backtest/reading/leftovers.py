"""Checking an offline reading of prose for signs that a finding was lost, invented or merged."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from review_backtest.model.records import Finding
from review_backtest.reading import headings, severities, statements
from review_backtest.reading.entry import id_of, parts_of
from review_backtest.reading.headings import Topic
from review_backtest.reading.places import Places, lines_in
from review_backtest.reading.structure import Block
from review_backtest.support.markdown import one_line
from review_backtest.support.words import coverage, terms

_RESTATED = 0.6  # the share of a remark's terms that the findings hold, if it only recaps them


@dataclass(frozen=True)
class Source:
    """The block that a finding was read from."""

    block: Block
    finding: Finding
    is_plain: bool  # it presents itself as a finding, and was not taken for one by its wording
    is_rated: bool  # by itself, and not by a heading above


class Leftovers:
    def __init__(self, places: Places, findings: Sequence[Finding], used: Sequence[Block]) -> None:
        """`findings` include the withdrawn ones, and `used` are the blocks that they came from."""
        self._places, self._has_findings = places, bool(findings)
        self._used = {id(part) for block in used for part in parts_of(block)}
        self._used |= {id(block.origin) for block in used}
        self._lines = {(finding.path, finding.line) for finding in findings}
        self._terms = {term for finding in findings for term in terms(finding.text)}

    def under(self, parent: Block, topic: Topic | None = None) -> Iterator[str]:
        """A doubt for each piece of text that is in no finding, and that looks like one."""
        for block in parent.children:
            inner = topic
            is_opening = block is parent.children[0] and topic in (None, "neutral", "summary")
            if block.kind == "section" or (block.children and headings.topic_of(block.head)):
                inner = headings.topic_of(block.head) or (topic if topic != "neutral" else None)
            if id(block) not in self._used and (what := self._suspicion(block, topic, is_opening)):
                yield f"{what} is in no finding: {_quote(_words(block))}"
            if block.kind != "row" and not (block.role and id(block) in self._used):
                yield from self.under(block, inner)

    def _suspicion(self, block: Block, topic: Topic | None, is_opening: bool) -> str | None:
        text = _words(block)
        if topic == "dropped" or (block.children and headings.topic_of(text)):
            return None
        if block.kind == "code":
            is_listing = block.value in ("", "text", "txt", "md", "markdown", "yaml", "yml")
            is_placed = is_listing and not self._has_findings and self._has_new_line(text)
            return "a code block with a place" if is_placed else None
        complains = statements.complains(text)
        if (statements.is_nothing(text) and not complains) or self._restates(text, topic):
            return None
        if is_rated(text):
            return "text with a severity"
        if topic == "other" or statements.is_praise(text) or "| ✅" in text:
            return "a reservation" if complains and block.kind != "row" else None
        if self._has_new_line(text) and (complains or not statements.says_clean(text)):
            return "text with a place"
        return "a remark" if self._is_remark(block, topic, is_opening, complains) else None

    def _is_remark(
        self, block: Block, topic: Topic | None, is_opening: bool, complains: bool
    ) -> bool:
        """Whether text with no line and no severity may be a finding all the same."""
        text = _words(block)
        if block.kind in ("item", "section") and topic != "summary":
            is_point = block.kind == "item" and self._has_findings and len(text.split()) > 3
            return complains or (topic != "advice" and (is_point or bool(id_of(text))))
        if not self._has_findings:
            return complains
        # The overview of a review speaks of the trouble that its findings then list.
        if is_opening or text.endswith(":"):
            return False
        return complains and (topic != "summary" or bool(self._places.cited(text)))

    def _has_new_line(self, text: str) -> bool:
        cited = [(place.path, place.lines[0]) for place in self._places.cited(text)]
        lines = [place for place in cited if place[1]]
        return (
            any(place not in self._lines for place in lines) if lines else bool(lines_in(text)[0])
        )

    def _restates(self, text: str, topic: Topic | None) -> bool:
        cited = {(place.path, place.lines[0]) for place in self._places.cited(text)}
        if topic in ("summary", "advice") and cited and cited <= self._lines:
            return True
        return coverage(terms(text), self._terms) >= _RESTATED and not self._has_new_line(text)


def shape_doubts(sources: Sequence[Source], places: Places) -> Iterator[str]:
    """The reader knows a shape well if its findings are marked, alike, and hold one point each."""
    for source in sources:
        finding = source.finding
        if not source.is_plain:
            yield f"only its wording makes this a finding: {_quote(finding.title)}"
        elif inner := _inner_finding(source, places):
            yield f"this was read as part of another finding: {_quote(inner)}"
        elif finding.line and not finding.path:
            yield f"this has a line and no file: {_quote(finding.title)}"
    bare = [s for s in sources if not (s.is_rated or s.finding.line or id_of(s.block.head))]
    kinds = {source.block.kind for source in sources}
    is_one_list = len(bare) == len(sources) and kinds in ({"item"}, {"row"})
    if bare and (len(kinds) > 1 or not (is_one_list or all(s.finding.severity for s in bare))):
        yield f"with no line or severity, this may be no finding: {_quote(bare[0].finding.title)}"
    elif len(kinds) > 1 and not all(
        s.is_rated or (s.finding.severity and s.finding.line) for s in sources
    ):
        yield "its findings are laid out in several ways, so some may be split or counted twice"


def is_rated(text: str) -> bool:
    """Whether a severity rates some words, as it does not in a tally or a legend."""
    line = text.partition("\n")[0]
    word = severities.tag(line)
    if not word or severities.is_everyday(word) or statements.counts_in(line):
        return False
    words = re.findall(r"[^\W\d_]+", line)
    return not severities.names_all(line) and sum(
        not severities.is_label(each) for each in words
    ) > max(2, len(words) / 2)


def _inner_finding(source: Source, places: Places) -> str | None:
    inner = [part for part in parts_of(source.block) if part is not source.block]
    inner = [part for part in inner if not part.role and part.kind != "code"]
    is_headed = source.finding.title[:20] in source.block.head.replace("**", "")
    for part in inner if is_headed else inner[1:]:
        opening = next((p for p in places.cited(part.head[:300]) if p.start < 4), None)
        is_elsewhere = opening and opening.lines[0] not in (None, source.finding.line)
        is_next = part.kind != "item" and id_of(part.head) and id_of(source.block.head)
        if is_rated(part.head) or is_next or (is_elsewhere and len(part.head.split()) > 5):
            return part.head
    items = [part for part in inner if part.kind == "item"]
    is_marked = source.is_rated or source.finding.line
    return items[1].head if len(items) > 1 and not is_marked else None


def _words(block: Block) -> str:
    return " | ".join(cell.head for cell in block.children) if block.kind == "row" else block.head


def _quote(text: str) -> str:
    return f'"{one_line(text[:300], 60)}"'
