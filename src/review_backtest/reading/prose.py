"""The findings that a Markdown or plain-text review marks as such, by its layout.

It never goes by what a sentence says. Running text is for the judge.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from review_backtest.model.records import Finding, Severity
from review_backtest.reading import headings, severities
from review_backtest.reading.entry import FindingBlock, is_apart
from review_backtest.reading.grouping import Grouping, is_quoted_line
from review_backtest.reading.headings import Topic
from review_backtest.reading.places import Places
from review_backtest.reading.result import Reading
from review_backtest.reading.structure import Block, structure

_COMPARED = 100  # with each other finding, so that time stays linear


class Claim(IntEnum):
    """How plainly a block presents itself as a finding."""

    NONE = 0
    RESTATED = 1  # in a summary or a list of actions
    UNMARKED = 2  # under a heading that announces findings, with no place or severity of its own
    MARKED = 3  # it has a severity, or is listed with a place


@dataclass(frozen=True)
class Context:
    """What the headings above a block say about it."""

    topic: Topic = "neutral"
    severity: Severity | None = None
    path: str | None = None
    perspective: str | None = None


@dataclass
class Candidate:
    finding: Finding
    claim: Claim
    id: str | None
    is_dropped: bool
    is_row: bool


def read_prose(text: str, places: Places) -> Reading:
    """With no finding in it, the reading shows nothing: the review may be anything."""
    candidates = list(_Reader(places, text).inside(structure(text), Context()))
    kept = _merged([each for each in candidates if not each.is_dropped])
    dropped = [each.finding for each in candidates if each.is_dropped and each.claim]
    return Reading(_standing(kept), dropped)


def read_comment(text: str, places: Places) -> Finding:
    """A text that is known to be one finding, such as a comment on a line."""
    blocks = structure(text).children
    lead = blocks[0] if blocks and blocks[0].kind == "text" else Block("text")
    rest = [block for block in blocks if block is not lead]
    finding = FindingBlock(replace(lead, children=rest), places).finding()
    finding.severity = finding.severity or severities.by_emoji(text, severities.legend(text))
    return finding


class _Reader:
    def __init__(self, places: Places, text: str) -> None:
        self._places, self._grouping = places, Grouping(places)
        self._legend = severities.legend(text)

    def inside(self, group: Block, context: Context) -> Iterator[Candidate]:
        for chunk in self._grouping.chunks(group.children):
            if self._grouping.is_group(chunk) or (chunk.kind == "section" and not chunk.head):
                yield from self.inside(chunk, self._under(chunk, context))
            elif chunk.kind not in ("code", "rule"):
                yield from self._candidate(chunk, context)
                for apart in filter(is_apart, chunk.children):
                    yield from self.inside(apart, self._under(apart, context))

    def _under(self, group: Block, context: Context) -> Context:
        topic = headings.topic_of(group.head)
        if context.topic == "dropped" or (context.topic == "other" and not topic):
            return context
        if path := self._grouping.only_path(group.head):
            return replace(context, path=path)
        if topic == "findings":
            # "Review notes" are not minor for that.
            rated = severities.severity_in(re.sub(r"(?i)\w+ notes", "", group.head))
            return replace(
                context,
                topic=topic,
                severity=rated or severities.by_emoji(group.head, self._legend) or context.severity,
                perspective=headings.angle_of(group.head, known=True) or context.perspective,
            )
        if topic:
            return replace(context, topic=topic, severity=None)
        inherits = context.topic == "findings" or group.kind != "section"
        return replace(
            context,
            topic=context.topic if inherits else "neutral",
            perspective=headings.angle_of(group.head) or context.perspective,
        )

    def _candidate(self, block: Block, context: Context) -> Iterator[Candidate]:
        entry = FindingBlock(block, self._places, context.path)
        finding = entry.finding()
        if headings.is_placeholder(finding.text) and not (finding.text and finding.line):
            return
        emoji = severities.by_emoji(entry.field("severity") or block.head, self._legend)
        claim = self._claim(entry, finding, context, bool(emoji))
        finding.severity = finding.severity or context.severity or emoji
        finding.perspective = finding.perspective or context.perspective
        status = entry.field("status") or ""
        is_dropped = headings.is_withdrawn(status) or block.head.startswith("~~")
        if context.topic == "dropped":
            if headings.is_upheld(status):
                return
            is_dropped = True
        may_detail_a_row = entry.id and block.kind in ("text", "section")
        if claim or may_detail_a_row:
            yield Candidate(finding, claim, entry.id, is_dropped, block.kind == "row")

    def _claim(
        self, entry: FindingBlock, finding: Finding, context: Context, has_emoji: bool
    ) -> Claim:
        block, is_placed = entry.block, bool(finding.path and finding.line)
        is_rated = bool(entry.rating and finding.severity) and (
            is_placed
            or bool(entry.field("severity"))
            or not severities.is_everyday(entry.rating or "")
        )
        is_rated = is_rated or (has_emoji and bool(finding.path))
        is_praise = any(part.is_marked_as_praise for part in (block, *block.children[:1]))
        is_aside = is_praise or (block.is_to_do and not context.severity)
        if _is_tally(finding) or (is_aside and not is_rated):
            return Claim.NONE
        if context.topic in ("other", "summary", "advice"):
            restates = {
                "other": is_rated and finding.line,
                "summary": is_rated and finding.path,
                "advice": finding.line,
            }
            return Claim.RESTATED if restates[context.topic] else Claim.NONE
        if is_rated or (entry.field("place") and finding.path and block.kind != "row"):
            return Claim.MARKED
        if block.kind == "section" and entry.id and entry.field("remedy"):
            return Claim.MARKED
        is_listed = block.kind != "text" or bool(block.children)
        if context.topic in ("findings", "dropped"):
            if finding.line or (is_listed and (finding.path or context.severity)):
                return Claim.MARKED
            return Claim.UNMARKED if is_listed else Claim.NONE
        is_set_off = is_listed or self._grouping.opens_with_place(block.head)
        is_marked = is_placed and is_set_off and not is_quoted_line(block.head)
        return Claim.MARKED if is_marked else Claim.NONE


def _is_tally(finding: Finding) -> bool:
    """`Critical: 1, Important: 2`, or a legend."""
    words = finding.text.split()
    idle = [w for w in words if severities.is_label(w) or not any(map(str.isalpha, w))]
    is_legend = severities.names_all(finding.text.partition("\n")[0])
    return not finding.path and (len(idle) * 2 > len(words) or is_legend)


def _merged(candidates: list[Candidate]) -> list[Candidate]:
    """A table's row and its detail section are one finding, in the place of the first."""
    rows = [each for each in candidates if each.is_row]
    details = [each for each in candidates if not each.is_row]
    gone = set()
    for row in rows if details else ():
        fits = ((_fit(row, detail), -at) for at, detail in enumerate(details[:_COMPARED]))
        fit, at = max(fits, default=(0, 0))
        if fit:
            detail = details.pop(-at)
            given = detail.finding.model_dump(exclude_none=True)
            if row.finding.path and not (
                detail.finding.line and row.finding.path == given.get("path")
            ):
                given |= row.finding.model_dump(include={"path", "line", "end_line"})
            row.finding = Finding.model_validate(row.finding.model_dump() | given)
            row.claim = max(row.claim, detail.claim)
            gone.add(id(detail))
    return [each for each in candidates if each.claim and id(each) not in gone]


def _fit(row: Candidate, detail: Candidate) -> int:
    first, second = row.finding, detail.finding
    same_id = row.id is not None and row.id == detail.id
    same_line = bool(first.line) and (first.path, first.line) == (second.path, second.line)
    same_title = first.title.lower().rstrip(".") in second.text.lower()[:400]
    return 2 * same_id + same_line + 2 * same_title


def _standing(candidates: list[Candidate]) -> list[Finding]:
    """The listed findings, and those restated ones that are about a file of their own."""
    if not any(each.claim == Claim.MARKED for each in candidates):
        return []
    listed = {each.finding.path for each in candidates if each.claim > Claim.RESTATED}
    return [
        each.finding
        for each in candidates
        if each.claim > Claim.RESTATED or each.finding.path not in listed
    ]
