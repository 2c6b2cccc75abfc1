"""The entries of a knowledge-base file that name a commit, as spans of its text."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate

import yaml

from review_backtest.support.outline import FRONT_MATTER, Node, outline

Span = tuple[int, int]
_Member = tuple[yaml.Node, yaml.Node, yaml.Node | None]  # a key, its value, and what holds them

HASH = re.compile(r"(?<![0-9a-fA-F])[0-9a-fA-F]{7,64}(?![0-9a-fA-F])")
_LINE = re.compile(r".*\n|.+")
_ABOUT_A_COMMIT = (
    r"(?:bug|fix(?:e[sd])?|commits?|introduc\w+|caused|culprit|regress\w+|resol\w+|source|sha|hash"
    r"|ref(?:erence)?s?|links?|evidence|root|cause|in|by|the|コミット|修正|原因|混入|導入|バグ)"
)
# "Fix commit: ..." is a field of the entry around it, and no entry of its own.
_LABEL = re.compile(
    rf"(?im)^[\W\d]*?((?:{_ABOUT_A_COMMIT}[ _-]?){{1,4}})[*_ ]*"
    r"(?:[:：|]|\r?$|\W*[0-9a-f]{7,}\W*$)"
)
_COMMIT_SUBJECT = re.compile(r"\W*fix: (?!commit|[0-9a-f]{7})[a-z]")
_NAMES_A_RECORD = frozenset(("id", "title", "name", "description", "summary", "subject"))
_BLOCKS = ("item", "row", "paragraph", "fence", "indented", "html")
_LABEL_WIDTH = 300
_CLOSING = re.compile(r"\s*[]}]")


class _Lines:
    """Where the lines of a text begin and end."""

    def __init__(self, text: str) -> None:
        self.text, first = text, int(text.startswith("\ufeff"))
        self.starts = [*accumulate(map(len, _LINE.findall(text, first)), initial=first), len(text)]

    def around(self, start: int, end: int) -> Span:
        """The whole lines that hold this span."""
        first, last = (bisect_right(self.starts, at) for at in (start, max(start, end - 1)))
        return self.starts[max(first, 1) - 1], self.starts[min(last, len(self.starts) - 1)]


@dataclass(eq=False)
class _Block:
    start: int
    end: int
    parent: "_Block | None" = None
    own_end: int = 0  # where its first line ends
    level: int = 0  # of a section's heading
    children: list["_Block"] = field(default_factory=list)


def mentions(name: str, text: str) -> Iterator[tuple[str, Span]]:
    """Each hash in a file, in lower case, with the entry that holds it."""
    hashes = list(HASH.finditer(text))
    if not hashes:
        return
    lines = _Lines(re.sub(r"\r(?!\n)", "\n", text).replace("\xa0", " "))  # every position stays
    suffix = name.lower().rpartition(".")[2]
    entries: _Data | _Markdown | None = None
    if suffix in ("yaml", "yml", "json"):
        entries = _Data(lines)
    elif suffix not in ("csv", "tsv", "jsonl", "ndjson"):
        entries = _Markdown(lines)
    for found in hashes:
        span = entries.around(found.start()) if entries else None
        yield found[0].lower(), span or lines.around(*found.span())


def without(text: str, spans: Sequence[Span]) -> str:
    """The text with these spans, which are in order and apart, taken out."""
    kept, position = [], 0
    for start, end in spans:
        kept.append(text[position:start])
        position = end
        # The last item of a JSON list takes the comma before it along.
        if text[end - 1] not in "\r\n" and _CLOSING.match(text, end):
            while len(kept) > 1 and not kept[-1].strip():
                kept.pop()
            kept[-1] = kept[-1].rstrip().removesuffix(",")
    return "".join(kept) + text[position:]


class _Markdown:
    """What it works out of a block, it works out once, as many hashes may share it."""

    def __init__(self, lines: _Lines) -> None:
        self._lines, self._text = lines, lines.text
        front = FRONT_MATTER.match(self._text)
        self._root = _Block(front.end() if front else 0, len(self._text))
        self._add(outline(self._text), self._root)
        self._label, self._is_log = cache(self._read_label), cache(self._is_pasted_log)
        self._labels = cache(self._labels_under)

    def _add(self, node: Node, block: _Block) -> None:
        """Sections, list items, table rows and paragraphs, as a tree."""
        starts = self._lines.starts
        for child in node.children:
            level = child.level if node.kind in ("document", "heading") else 0
            start, end, inner = starts[child.start], starts[child.end], block
            # What starts where its parent does is the text of that item.
            if level or (child.kind in _BLOCKS and (start > block.start or block is self._root)):
                filled = start + len(self._text[start:end].rstrip())
                last = end if level else self._lines.around(start, filled)[1]
                inner = _Block(start, last, block, starts[child.start + 1], level)
                block.children.append(inner)
            self._add(child, inner)

    def around(self, position: int) -> Span | None:
        block = root = self._root
        while index := bisect_right(block.children, position, key=lambda child: child.start):
            if position >= block.children[index - 1].end:
                break
            block = block.children[index - 1]
        if block is root or (block.level and position >= block.own_end) or self._is_log(block):
            return None
        label = self._label(self._lines.around(position, position))
        while (parent := block.parent) and parent is not root and self._is_field(label, parent):
            block, label = parent, self._label((parent.start, parent.own_end))
        return block.start, block.end

    def _is_pasted_log(self, block: _Block) -> bool:
        """Whether it is the output of `git log --oneline`, where each line is an entry."""
        own = "" if block.children else self._text[block.start : block.end]
        return len(re.findall(r"(?m)^[0-9a-fA-F]{7,}\b", own)) > 1

    def _read_label(self, line: Span) -> str | None:
        """The name of the field on a line: empty for a bare hash, and None if it is no field."""
        words = re.sub(r"\(?https?://\S+", "", self._text[line[0] : line[1]])
        opening = " ".join(words[:_LABEL_WIDTH].split())
        if (found := _LABEL.match(opening)) and not _COMMIT_SUBJECT.match(opening):
            return found[1].strip().lower()
        return None if re.search(r"[^\W\d_]", HASH.sub("", words)) else ""

    def _is_field(self, label: str | None, parent: _Block) -> bool:
        """A label that comes twice under one parent marks a list of entries, and no field."""
        labels = None if label is None else self._labels(parent)
        return labels is not None and labels[label] < 2

    def _labels_under(self, parent: _Block) -> Counter[str | None] | None:
        """None under a document's title, which is no entry."""
        if any(0 < child.level == parent.level + 1 == 2 for child in parent.children):
            return None
        lines = _LINE.finditer(self._text, parent.own_end, parent.end)
        labelled = ((self._label(line.span()), line[0]) for line in lines)
        return Counter(label for label, line in labelled if label or HASH.search(line))


class _Data:
    """YAML or JSON."""

    def __init__(self, lines: _Lines) -> None:
        try:
            # JSON may be indented with tabs, which YAML forbids.
            roots = list(yaml.compose_all(lines.text.replace("\t", " "), Loader=yaml.SafeLoader))
        except (yaml.YAMLError, RecursionError):
            roots = []
        self._lines, self._roots = lines, [(node, node) for node in roots]
        self._members, self._is_record = cache(_members), cache(_is_record)
        self._span = cache(self._span_of)

    def around(self, position: int) -> Span | None:
        """The innermost record, else the item of a list or mapping that holds the position."""
        record = item = pair = None
        for member in self._path(position):
            _, node, parent = member
            record = member if self._is_record(node, parent is None) else record
            if isinstance(parent, yaml.SequenceNode):
                item = item or member
            elif parent and (pair is None or isinstance(node, yaml.CollectionNode)):
                pair = member
        found = record or item or pair
        return self._span(*found) if found else None

    def _path(self, position: int) -> Iterator[_Member]:
        """The members that hold a position, from the outside in."""
        members, parent = self._roots, None
        while index := bisect_right(members, position, key=lambda x: x[0].start_mark.index):
            key, node = members[index - 1]
            # An alias stands for a node that starts earlier, and may even hold it.
            is_alias = parent is not None and node.start_mark.index <= parent.start_mark.index
            if is_alias or position >= node.end_mark.index:
                return
            yield key, node, parent
            members, parent = self._members(node), node

    def _span_of(self, key: yaml.Node, node: yaml.Node, parent: yaml.Node | None) -> Span:
        text, start = self._lines.text, key.start_mark.index
        if isinstance(parent, yaml.CollectionNode) and parent.flow_style:
            comma = re.compile(r"\s*,\s*").match(text, node.end_mark.index)
            return start, comma.end() if comma else node.end_mark.index
        if isinstance(parent, yaml.SequenceNode):
            start = text.rfind("-", 0, start)
        # A block ends where the next token starts, which may be past comments on the next item.
        *lines, last = text[start : node.end_mark.index].split("\n")
        while lines and last.strip()[:1] in ("", "#"):
            last = lines.pop()
        return self._lines.around(start, start + len("\n".join([*lines, last])))


def _members(node: yaml.Node) -> list[tuple[yaml.Node, yaml.Node]]:
    if isinstance(node, yaml.SequenceNode):
        return [(item, item) for item in node.value]
    return node.value if isinstance(node, yaml.MappingNode) else []


def _is_record(node: yaml.Node, is_root: bool) -> bool:
    """A file with a title and a list of records is not one record itself."""
    if not isinstance(node, yaml.MappingNode):
        return False
    lists = (value.value for _, value in node.value if isinstance(value, yaml.SequenceNode))
    if is_root and any(isinstance(item, yaml.MappingNode) for items in lists for item in items):
        return False
    names = (name.value for name, _ in node.value if isinstance(name, yaml.ScalarNode))
    return any(name.lower() in _NAMES_A_RECORD for name in names)
