"""One block of a review, read as one finding."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from review_backtest.model.records import Finding
from review_backtest.reading import headings, severities
from review_backtest.reading.headings import Field
from review_backtest.reading.places import Lines, Place, Places, cites_no_more, lines_in
from review_backtest.reading.structure import Block
from review_backtest.support.markdown import fenced, one_line, unescape

_ID = re.compile(
    r"(?i)[\W_]{0,6}(?:(?:issue|finding|comment|bug|problem|vuln\w*|指摘|問題) ?)?"
    r"#?((?-i:[A-Z]{1,4}-?)?\d{1,3})(?:[:：)\]]|\.(?!\d)|\s[-–—]\s|\W*$)[\s*]*"
)
_TAG = re.compile(r"[\s*]*\[([A-Za-z][\w -]{2,40})\](?!\()")
_TAG_AS_PREFIX = re.compile(r"^\[[\w -]{3,40}\]:\s|^(?:_[^_|]{1,30}_(?: \| |$)){1,4}")
_LINK = re.compile(r"\[([^\[\]\n]{0,300})\]\((?:https?://|#)[^\s]{0,999}\)|https?://\S+")
_GROUP = re.compile(
    r"\*{0,3}\[([^\[\]]{1,30})\]\**:?|\(([^()]{1,30})\)|\*\*([^*]{1,30})\*\*:?|^([^:]{1,24}):\s"
)
_PROSE: tuple[Field | None, ...] = (None, "body", "remedy")
_LONGEST_TITLE = 160


def id_of(text: str) -> str | None:
    """The `S1` of `S1: Title`, or the `2` of `Issue 2`."""
    found = _ID.match(_LINK.sub(_link_text, text[:200]))
    return found[1] if found and not severities.is_label(found[1]) else None


def is_apart(block: Block) -> bool:
    """A section of praise or of dropped items is never part of the finding above it."""
    return block.kind == "section" and headings.topic_of(block.head) in ("other", "dropped")


@dataclass
class FindingBlock:
    block: Block
    places: Places
    path: str | None = None  # the file that its section is about

    def __post_init__(self) -> None:
        self._parts = list(parts_of(self.block))

    def field(self, role: Field) -> str | None:
        for part in self._parts:
            if part.role == role:
                value = part.value or " ".join(child.head for child in part.children)
                if re.search(r"\w|[^\x00-\u2e7f]", value) and value.lower() not in ("none", "n/a"):
                    return value
        return None

    @property
    def rating(self) -> str | None:
        """Its severity as it is written."""
        head = self.block.head.partition("\n")[0]
        tag = severities.tag(head) or (self.id and severities.tag(_ID.sub("", head, 1)))
        # A field in a subsection, such as a bot's notice under its patch, does not overrule a tag.
        is_own = any(child.role == "severity" for child in self.block.children)
        field = self.field("severity")
        if stated := (field or tag) if is_own else (tag or field):
            return stated
        # `**Suggestion:**` rates a comment that it opens, and not one that has a title above.
        is_titled = not self._only_cites(_ID.sub("", self.block.head, 1))
        texts = (part for part in self._parts[1:] if part.kind == "text" and part.role in _PROSE)
        first = next(texts, None)
        lead = first.head if first and not (first.role and is_titled) else ""
        category = self.field("category") or ""
        opening = re.match(r"[\W_]{0,4}[\[*_][^\n]{0,60}", lead)
        if opening and (word := severities.tag(opening[0])):
            return word
        return category if severities.is_label(category) else None

    @property
    def id(self) -> str | None:
        return id_of(self.field("id") or self.block.head)

    def finding(self) -> Finding:
        path, (line, end_line) = self._place()
        said = [self._said(part) for part in self._parts if part.role in _PROSE]
        if len(" ".join(said).split()) < 5:  # a prompt for an agent repeats what there is to say
            said.insert(0, self.field("repeat") or "")
        title = without_markup(self.field("title") or "")
        paragraphs = [part for part in (title, *said) if re.search(r"\w", part)]
        tag = _TAG.match(self.block.head)
        named = tag[1] if tag and not severities.tag(tag[0]) and not id_of(tag[0]) else ""
        return Finding(
            path=path,
            line=line,
            end_line=end_line,
            severity=severities.severity_in(self.rating or ""),
            perspective=headings.slug(self.field("perspective") or named),
            title=title_of(title or self._opening() or next(iter(paragraphs), "")),
            text="\n".join(paragraphs),
        )

    def _opening(self) -> str:
        """Its first words outside a subsection, which may be a bot's folded log."""
        texts = (child for child in self.block.children if child.kind == "text")
        has_section = any(child.kind == "section" for child in self.block.children)
        parts = (self.block, *texts) if has_section else ()
        said = (self._said(part) for part in parts if part.role in _PROSE)
        return next((text for text in said if re.search(r"\w", text)), "")

    def _said(self, part: Block) -> str:
        if part.kind == "code":
            return fenced(part.head)
        if part.role == "body" or (part.role and self.block.kind == "row"):
            return without_markup(part.value)
        if part is not self.block:
            return "" if self._only_cites(part.head) else without_markup(part.head)
        head = _GROUP.sub(_unless_rating, _ID.sub("", part.head, 1) if self.id else part.head)
        title, _, rest = without_markup(head).partition("\n")
        title = _TAG_AS_PREFIX.sub("", self._without_place(title))
        return f"{without_markup(title)}\n{rest}".strip()

    def _only_cites(self, text: str) -> bool:
        return not re.search(r"\w", self._without_place(without_markup(text)))

    def _without_place(self, text: str) -> str:
        """Without a location at either end, where it is no part of a sentence."""
        cited = self.places.cited(text)
        if cited and cites_no_more(text[cited[-1].end :]):
            before = re.sub(r"(`|\b[A-Z]:)$", "", text[: cited[-1].start])
            if re.search(r"([(\[—–]|\s-|^)\s*$", before):
                text = before.rstrip(" ([—–-")
        if cited and cites_no_more(text[: cited[0].start]) and cited[0].lines[0]:
            text = re.sub(r"^(:\d+)?[`\])]*", "", text[cited[0].end :])
            text = re.sub(rf"(?i)^:? (?:{severities.ANY}):", "", text)
        return text.strip(" :：—–|").removeprefix("- ")

    def _place(self) -> tuple[str | None, Lines]:
        stated = self.field("place") or ""
        texts = [
            unescape(part.head)
            for part in self._parts
            if part.kind != "code" and part.role in _PROSE
        ]
        numbered = lines_in(self.field("line") or "", bare=True)
        if stated and (place := self._stated(stated)):
            lines = (numbered, place.lines, lines_in(stated), lines_in("\n".join(texts)))
            return place.path, _first(*lines)
        own = _first(numbered, lines_in(stated), lines_in(self.block.head))
        # With no file beside it, the `L1` that opens a title is its number.
        unplaced = (None, None) if self.id == f"L{own[0]}" else own
        if self.path and own[0] and not any(p.lines[0] for p in self.places.cited(self.block.head)):
            return self.path, own
        titled = self.places.cited(self.block.head) if self.block.kind == "section" else []
        if len(titled) == 1 and own[0] and not titled[0].lines[0]:
            return titled[0].path, own
        cited = [(place, text) for text in texts for place in self.places.cited(text)]
        # "CLAUDE.md says ..." names the rule that is broken, and not the place.
        cited.sort(key=lambda pair: pair[0].path.endswith(".md") and not pair[0].lines[0])
        if not cited or (self.path and not cited[0][0].lines[0]):
            return self.path, _first(own, lines_in("\n".join(texts))) if self.path else unplaced
        path, text = cited[0][0].path, cited[0][1]
        repeated = (place.lines for place, _ in cited if place.path == path)
        return path, _first(numbered, *repeated, lines_in(text), own)

    def _stated(self, value: str) -> Place | None:
        if cited := self.places.cited(unescape(value)):
            return cited[0]
        # A field that is there to hold a path may hold one of a kind that we do not know.
        found = re.fullmatch(r"`?([^\s`:]*[./][^\s`:()]+)(:[\dL:-]+)?`?", value)
        return found and Place(self.places.resolve(found[1]), lines_in(found[2] or "", bare=True))


def title_of(text: str) -> str:
    """Its first sentence. A full stop in quoted code ends none, nor does the `!` of a macro."""
    first = re.match(
        r"(?:`[^`\n]{0,200}`|[^\n])*?(?:[.?](?=\s)|!(?=\s+[A-Z])|。|(?=\n)|$)", text.strip()[:1000]
    )
    return one_line(first[0] if first else "", _LONGEST_TITLE)


def parts_of(block: Block) -> Iterator[Block]:
    yield block
    for child in block.children:
        if child.role in (*_PROSE, "title") and not is_apart(child):
            yield from parts_of(child)
        elif child.role:
            yield child


def _first(*candidates: Lines) -> Lines:
    return next((lines for lines in candidates if lines[0]), (None, None))


def _link_text(link: re.Match[str]) -> str:
    """What a link shows. A bare address stays, unless it is there to give a line."""
    if link[1] is not None:
        return link[1]
    after_host = re.split("[#/]", link[0].partition("//")[2], maxsplit=1)[1:]
    return "" if after_host and re.search(r"L\d", after_host[0]) else link[0]


def _unless_rating(group: re.Match[str]) -> str:
    return "" if severities.is_label(next(filter(None, group.groups()))) else group[0]


def without_markup(text: str) -> str:
    """Without emphasis, emoji bullets and link targets. Code spans stay as they are."""
    parts = re.split(r"(`[^`\n]+`)", _LINK.sub(_link_text, text))
    parts[::2] = (
        re.sub(r"(?<![\w*])\*\*(?=\S)|(?<=\S)\*\*(?!\w)", "", part) for part in parts[::2]
    )
    return re.sub(
        r"^[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff\s]+", "", unescape("".join(parts))
    ).strip()
