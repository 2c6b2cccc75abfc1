"""The general reader of Markdown and plain-text reviews."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import chain, islice

from review_backtest.model.records import Finding, Severity
from review_backtest.reading import headings, leftovers, severities, statements
from review_backtest.reading.entry import FindingBlock, is_apart
from review_backtest.reading.grouping import Grouping, is_quoted_line
from review_backtest.reading.headings import Topic
from review_backtest.reading.places import Places
from review_backtest.reading.reading import Reading
from review_backtest.reading.repeats import is_same_concern
from review_backtest.reading.structure import Block, structure

_COMPARED = 100  # with each other finding, so that time stays linear
_MOST_DOUBTS = 3


class Claim(IntEnum):
    """How plainly a block presents itself as a finding."""

    NONE = 0
    LOOSE = 1  # a list item that names trouble, with nothing else to go by
    RESTATED = 2  # in a summary or a list of actions
    MENTION = 3  # a paragraph that cites a line
    LISTED = 4  # a list item or a section that cites a line
    PLAIN = 5  # rated, or under a heading that announces findings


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
    is_rated: bool
    blocks: list[Block]  # its own, and for a table's row that of its details

    @property
    def is_row(self) -> bool:
        return self.blocks[0].kind == "row"


def read_prose(text: str, places: Places) -> Reading:
    trace = statements.trace_in(text)
    if trace is not None and not any(map(_is_review_line, text[trace:].split("\n"))):
        return Reading(problem=statements.CRASHED)
    root = structure(text)
    reader = _Reader(places, text)
    candidates = list(reader.inside(root, Context()))
    dropped = [each for each in candidates if each.is_dropped and each.claim]
    kept = _merged([each for each in candidates if not each.is_dropped])
    chosen = _chosen(text, root, kept, bool(dropped), reader.saw_nothing)
    if isinstance(chosen, Reading):
        return chosen
    reading = Reading([each.finding for each in chosen], [each.finding for each in dropped])
    used = [block for each in chosen + dropped for block in each.blocks]
    left = leftovers.Leftovers(places, reading.findings + reading.dropped, used)
    sources = [
        leftovers.Source(each.blocks[0], each.finding, _is_plain(each, places), each.is_rated)
        for each in chosen
    ]
    doubts = chain(
        ["it holds a stack trace"] * (trace is not None),
        ["it says that more is to come"] * statements.is_pending(text),
        left.under(root),
        leftovers.shape_doubts(sources, places),
    )
    for doubt in islice(doubts, _MOST_DOUBTS):
        reading.doubt(doubt)
    return reading


def _chosen(
    text: str, root: Block, kept: list[Candidate], has_dropped: bool, saw_nothing: bool
) -> list[Candidate] | Reading:
    """The candidates that stand as findings, or why the text is not readable."""
    best = max((each.claim for each in kept), default=Claim.NONE)
    said = [block.head for block in root.walk() if block.kind != "code"]
    # An error message cites lines too, so only a plain claim outweighs it.
    failure = statements.failure_in(text if best < Claim.PLAIN else "")
    if best == Claim.PLAIN or (best == Claim.LISTED and failure != statements.CRASHED):
        return _standing(kept)
    if failure and not has_dropped:
        return Reading(problem=failure)
    if statements.is_pending(text):
        return Reading(problem="the reviewer had not finished")
    # A line may be cited to say that it is right. If trouble is named there too, we cannot tell.
    if any(map(statements.gives_all_clear, said)) and best != Claim.RESTATED:
        mentions = (each.finding.text for each in kept if each.claim == Claim.MENTION)
        if any(statements.names_trouble(t) and not statements.says_clean(t) for t in mentions):
            return Reading(problem="it gives an all-clear, and names trouble too", unplaced=True)
    elif kept:
        return [each for each in kept if each.claim == best]
    problem = None if has_dropped else _why_not_clean(said, saw_nothing)
    return Reading(problem=problem, unplaced=True) if problem else []


def _why_not_clean(said: list[str], saw_nothing: bool) -> str | None:
    counts = statements.counts_in("\n".join(said))
    if any(counts):
        return "it counts findings and lists none"
    if any(text.lstrip("*").startswith("[") and leftovers.is_rated(text) for text in said):
        return "it rates something, and lists no finding"
    if saw_nothing or counts or any(map(statements.says_clean, said)):
        return None
    return "it has no finding, and does not say that there is none"


def _is_review_line(line: str) -> bool:
    """After a stack trace, a sign that the reviewer went on."""
    return line.startswith(("# ", "##")) or leftovers.is_rated(line) or statements.says_clean(line)


def _is_plain(candidate: Candidate, places: Places) -> bool:
    """A paragraph may hold several findings, unless it opens as one: with a place or a mark."""
    block = candidate.blocks[0]
    if any(place.start < 4 for place in places.cited(block.head[:300])):
        return candidate.claim >= Claim.MENTION
    is_running_text = block.kind == "text" and not block.children and block.head[:1].isalpha()
    if is_running_text and not severities.tag(block.head[:24]):
        return False
    return candidate.claim >= Claim.LISTED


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
        self.saw_nothing = False  # "None" stands where findings would

    def inside(self, group: Block, context: Context) -> Iterator[Candidate]:
        chunks = list(self._grouping.chunks(group.children))
        # Beside a list or subsections, a plain paragraph only introduces them.
        has_more = any(chunk.kind in ("item", "row", "section") for chunk in chunks)
        for chunk in chunks:
            if self._grouping.is_group(chunk) or (chunk.kind == "section" and not chunk.head):
                yield from self.inside(chunk, self._under(chunk, context))
            elif chunk.kind not in ("code", "rule"):
                yield from self._candidate(chunk, context, has_more or bool(chunk is not chunks[0]))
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

    def _candidate(self, block: Block, context: Context, is_aside: bool) -> Iterator[Candidate]:
        entry = FindingBlock(block, self._places, context.path)
        finding = entry.finding()
        is_kind = statements.is_praise(finding.text) or statements.approves(finding.text)
        if is_kind and not (finding.severity or context.severity or context.topic == "dropped"):
            return
        if statements.is_praise(block.head) and not statements.is_backhanded(finding.text):
            return
        # "No errors are logged" can be a finding.
        is_meant = (
            finding.path and finding.line and (finding.severity or context.topic == "findings")
        )
        if not finding.text or (statements.is_nothing(finding.text) and not is_meant):
            self.saw_nothing |= context.topic == "findings" and bool(
                finding.text.strip("0123456789") or block.kind == "row"
            )
            return
        emoji = severities.by_emoji(entry.field("severity") or block.head, self._legend)
        claim = _claim(block, entry, finding, context, is_aside, bool(emoji))
        finding.severity = finding.severity or context.severity or emoji
        finding.perspective = finding.perspective or context.perspective
        status = entry.field("status") or ""
        is_dropped = statements.is_withdrawn(status) or block.head.startswith("~~")
        if context.topic == "dropped":
            if statements.is_upheld(status or finding.text):
                return
            is_dropped = True
        if claim or (entry.id and block.kind == "text"):  # it may be the detail of a table's row
            yield Candidate(
                finding, claim, entry.id, is_dropped, bool(entry.rating or emoji), [block]
            )


def _claim(
    block: Block,
    entry: FindingBlock,
    finding: Finding,
    context: Context,
    is_aside: bool,
    has_emoji: bool,
) -> Claim:
    rating = entry.rating
    is_rated = bool(rating and finding.severity) and (
        bool((finding.path and finding.line) or entry.field("severity"))
        or not severities.is_everyday(rating or "")
    )
    is_rated = (is_rated or (has_emoji and bool(finding.path))) and not _is_tally(finding)
    is_listed = block.kind != "text" or bool(block.children)
    if context.topic == "other":
        return Claim.RESTATED if is_rated and finding.line else Claim.NONE
    if context.topic == "summary":
        return Claim.RESTATED if is_rated and finding.path else Claim.NONE
    if context.topic == "advice":
        return Claim.RESTATED if finding.line else Claim.NONE
    if is_rated or (entry.field("place") and finding.path and block.kind != "row"):
        return Claim.PLAIN
    if context.topic in ("findings", "dropped"):
        stands = is_listed or finding.line or not (is_aside or block.head.endswith(":"))
        return Claim.PLAIN if stands and not _is_tally(finding) else Claim.NONE
    if block.kind == "section" and entry.id and entry.field("remedy"):
        return Claim.PLAIN
    if finding.path and finding.line and not is_quoted_line(block.head):
        return Claim.LISTED if is_listed else Claim.MENTION
    is_loose = block.kind in ("item", "section") and statements.names_trouble(finding.text)
    return Claim.LOOSE if is_loose or statements.is_backhanded(finding.text) else Claim.NONE


def _is_tally(finding: Finding) -> bool:
    """`Critical: 1, Important: 2`, or a legend."""
    words = finding.text.split()
    idle = [w for w in words if severities.is_label(w) or not any(map(str.isalpha, w))]
    is_short = len(words) <= 8 and statements.counts_in(finding.text)
    is_legend = severities.names_all(finding.text.partition("\n")[0])
    return not finding.path and (len(idle) * 2 > len(words) or bool(is_short) or is_legend)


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
            row.blocks += detail.blocks
            gone.add(id(detail))
    return [each for each in candidates if each.claim and id(each) not in gone]


def _fit(row: Candidate, detail: Candidate) -> int:
    first, second = row.finding, detail.finding
    same_id = row.id is not None and row.id == detail.id
    same_line = bool(first.line) and (first.path, first.line) == (second.path, second.line)
    same_title = first.title.lower().rstrip(".") in second.text.lower()[:400]
    return 2 * same_id + same_line + 2 * same_title


def _standing(candidates: list[Candidate]) -> list[Candidate]:
    """The listed findings, and those restated ones that are about a place of their own."""
    listed = [each.finding for each in candidates if each.claim >= Claim.LISTED]
    paths = {finding.path for finding in listed}
    lines = {(finding.path, finding.line) for finding in listed}
    return [
        each
        for each in candidates
        if each.claim >= Claim.LISTED
        or (each.claim == Claim.RESTATED and each.finding.path not in paths)
        or (
            each.claim == Claim.MENTION
            and statements.names_trouble(each.finding.text)
            and (each.finding.path, each.finding.line) not in lines
            and not any(is_same_concern(each.finding, finding) for finding in listed[:_COMPARED])
        )
    ]
