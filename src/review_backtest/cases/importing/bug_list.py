"""Reading `bug-patterns.md`: lists, tables, sections or prose that name bugs' commits."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from review_backtest.cases.importing.mentions import (
    BUG,
    CUE,
    FIX,
    HASH,
    PULL_REQUEST_URL,
    Mentions,
    Side,
    mentions,
)
from review_backtest.support.files import read_text, refuse_conflicts
from review_backtest.support.outline import FRONT_MATTER, Node, fenced_lines, outline, spans

MAX_BYTES = 2_000_000

_COMMIT_URL = re.compile(r"https?://\S{1,300}?/commits?/([0-9a-f]{7,64})[\w/#?=-]*", re.I)
_LABEL = re.compile(r"([^:：]{1,30}?) ?[:：](?!//) ?(.*)", re.DOTALL)
_TITLE = re.compile(r"title|name|subject|タイトル|件名", re.I)
_DETAIL = re.compile(
    r"description|summary|symptom|cause|what|detail|problem|説明|概要|症状|原因", re.I
)
_SOURCE = re.compile(r"(?:ticket|issue|id|source|pr|ref\w*)s?", re.I)
_HELD_OUT = re.compile(r"(?:holdout|held.out) ?[:：] ?(?:yes|y|true)\b", re.I)
# A heading with one of these words names a list, and no bug.
_OF_A_LIST = re.compile(
    r"\b(?:bugs|fixes|regressions|issues|commits|patterns|incidents)$|(?:一覧|リスト)$", re.I
)
_TITLE_ABOVE = re.compile(r"\n*(?:# .*|.+\n=+)\n")
_MAX_HEADING = 300


@dataclass(frozen=True)
class Listed:
    """A bug in someone's list. `bug` and `fix` are as typed: a hash, a range or a pull request."""

    file: Path
    line: int
    title: str = ""
    bug: str | None = None
    fix: str | None = None
    description: str = ""
    source: str = ""
    holdout: bool = False
    # Where the words leave the bug or the fix open: all of its commits, and those words.
    cited: tuple[str, ...] = ()
    text: str = ""
    is_guess: bool = False  # only their order says which is which
    # What a register keeps of the change beside its commits.
    pull_request: int | None = None
    pull_request_title: str = ""
    pull_request_description: str = ""


@dataclass(eq=False)
class _Item:
    """A heading, a list item or a line of prose, with what stands under it."""

    line: int
    text: str
    children: list["_Item"] = field(default_factory=list)
    kind: Literal["heading", "item", "prose"] = "item"


def read_patterns(path: Path) -> list[Listed]:
    """Every entry that names a commit or a pull request, in the file's order."""
    text = read_text(path, MAX_BYTES).replace("\xa0", " ")  # as pasted from a wiki
    title = _TITLE_ABOVE.match(text)
    if title and (front := FRONT_MATTER.match(text, title.end())):
        text = title[0] + "\n" * front[0].count("\n") + text[front.end() :]
    document = outline(text)
    refuse_conflicts(text, path, fenced_lines(document))
    found = _entries(path, _Item(1, "", _items(document.children), "heading"), None)
    return sorted(found, key=lambda entry: entry.line)


def _items(nodes: Sequence[Node]) -> list[_Item]:
    items: list[_Item] = []
    for node in nodes:
        line = node.start + 1
        if node.kind == "heading":
            items.append(_Item(line, _plain(node.text), _items(node.children), "heading"))
        elif node.kind == "paragraph":
            items += _prose(line, _plain(re.sub(r"(?m)^\[[^]\n]{1,200}\]: \S+$", "", node.text)))
        elif node.kind == "table":
            items += _rows(node)
        elif node.kind == "item":
            first, *rest = _items(node.children) or [_Item(line, "")]
            items.append(_Item(line, first.text, first.children + rest))
        elif node.kind == "list" and items and items[-1].kind == "prose":
            items[-1].children += _items(node.children)  # a line that introduces a list
        else:
            items += _items(node.children)
    return items


def _prose(line: int, text: str) -> list[_Item]:
    """A paragraph's lines, those that only continue a sentence joined to the one before."""
    groups: list[tuple[int, list[str]]] = []
    for number, part in enumerate(text.split("\n"), line):
        starts = _LABEL.match(part) or re.match(r"[•・|A-Z]", part)
        if groups and not starts and not (HASH.match(part) and HASH.match(groups[-1][1][0])):
            groups[-1][1].append(part)
        else:
            groups.append((number, [part.lstrip("•・ ")]))
    return [_Item(number, " ".join(parts), kind="prose") for number, parts in groups]


def _rows(table: Node) -> Iterator[_Item]:
    """Each row as an item whose cells are `Column: value` fields."""
    head, *rows = table.children
    names = [_plain(cell.text)[:_MAX_HEADING] for cell in head.children]
    is_form = len(names) == 2 and not any(CUE.search(x) or "commit" in x.lower() for x in names)
    for row in rows:
        line, cells = row.start + 1, [_plain(cell.text) for cell in row.children]
        fields = [_Item(line, f"{x}: {y}") for x, y in zip(names, cells, strict=False) if y]
        yield _Item(line, ": ".join(cells)) if is_form else _Item(line, "", fields)


def _plain(markdown: str) -> str:
    """The text that it shows. A link to a commit or a pull request also gives that."""
    parts = []
    for text, target in spans(markdown):
        if url := _COMMIT_URL.match(target):
            parts.append("" if HASH.search(text) or "/commit" in text else f"{url[1]} ")
        elif url := PULL_REQUEST_URL.match(target):
            text = url[0]
        parts.append(text)
    return _COMMIT_URL.sub(r"\1", "".join(parts)).strip()


def _entries(path: Path, item: _Item, usual: Side | None) -> Iterator[Listed]:
    own = mentions(item.text, usual)
    if not own.sides and item.kind != "item" and re.search(rf"(?i)\b(?:{FIX})\b|修正", own.words):
        usual = "fix"
    elif not own.sides and re.search(rf"(?i)\b(?:{BUG}) commits\b", own.words):
        usual = "bug"
    if item.kind == "heading" and _is_one_bug(item, own):
        item = _with_fields_lifted(item)
    fields = _fields(item, own, usual)
    title = re.sub(r"^(?:[A-Za-z]+ )?#?\d+[.):] ", "", own.words)
    entry = _described(Listed(path, item.line, title), item, fields)
    groups = [(entry, [(item, own)], dict(own.sides))]
    for child, said in fields.items():
        if _clash(groups[-1][2], said.sides):
            groups.append((Listed(path, child.line), [], {}))
        groups[-1][1].append((child, said))
        sides = groups[-1][2]
        sides |= {k: x for k, x in said.sides.items() if not HASH.match(sides.get(k, ""))}
    if len(groups) > 1 and item.kind == "heading" and not own.sides:  # it names the list
        groups[0] = Listed(path, next(iter(fields)).line), groups[0][1][1:], groups[0][2]
    yield from filter(None, (_completed(*group) for group in groups))
    for child in item.children:
        for rest in child.children if child in fields else [child]:
            yield from _entries(path, rest, usual)


def _is_one_bug(item: _Item, own: Mentions) -> bool:
    """Whether its words could be a bug's title."""
    return item.kind == "item" or bool(own.words and not _OF_A_LIST.search(own.words))


def _with_fields_lifted(heading: _Item) -> _Item:
    """A section's only list of fields is its own, and not that of the paragraph above the list."""
    holders = [
        child
        for child in heading.children
        if child.kind == "prose" and any(mentions(x.text, None).is_labelled for x in child.children)
    ]
    if len(holders) != 1:
        return heading
    at, holder = heading.children.index(holders[0]), holders[0]
    lifted = [replace(holder, children=[]), *holder.children]
    return replace(heading, children=[*heading.children[:at], *lifted, *heading.children[at + 1 :]])


def _fields(item: _Item, own: Mentions, usual: Side | None) -> dict[_Item, Mentions]:
    """The items under this one that name commits for it, and are no entries of their own."""
    said = {x: mentions(x.text, _usual_for(x, usual)) for x in item.children if x.kind != "heading"}
    said = {child: found for child, found in said.items() if found.sides or found.loose}
    is_one_bug = _is_one_bug(item, own)

    def is_field(child: _Item, found: Mentions) -> bool:
        if found.sides and found.is_labelled:
            return True
        if child.kind == "prose":
            is_half = len(found.sides) == 1 and found.has_lead
            return is_half or (is_one_bug and (len(said) == 1 or not found.sides))
        value = (label := _LABEL.fullmatch(child.text)) and HASH.match(label[2])
        return is_one_bug and not found.sides and bool(value or item.kind == "item")

    return {child: found for child, found in said.items() if is_field(child, found)}


def _usual_for(item: _Item, usual: Side | None) -> Side | None:
    """A table's plain `Commit` column, and the same label in a list, mean the fix."""
    return usual or ("fix" if re.match(r"(?i)(commit|sha|hash) ?[:：]", item.text) else None)


def _clash(sides: dict[Side, str], more: dict[Side, str]) -> bool:
    """Whether both give one side, as another entry would. A hash and its pull request agree."""
    return any(
        sides[side] != more[side] and bool(HASH.match(sides[side])) == bool(HASH.match(more[side]))
        for side in sides.keys() & more.keys()
    )


def _completed(
    entry: Listed, parts: Sequence[tuple[_Item, Mentions]], sides: dict[Side, str]
) -> Listed | None:
    loose = [sha for _, said in parts for sha in said.loose]
    if not sides and not loose:
        return None
    title = entry.title or next((said.words for _, said in parts if said.words), "")
    entry = replace(entry, title=title, bug=sides.get("bug"), fix=sides.get("fix"))
    text = "\n".join(filter(None, [*(item.text for item, _ in parts), entry.description]))
    is_guess = any(said.is_guess for _, said in parts)
    cited = (*loose, *sides.values()) if loose and (is_guess or len(sides) < 2) else ()
    return replace(entry, text=text, cited=cited, is_guess=is_guess)


def _described(entry: Listed, item: _Item, fields: dict[_Item, Mentions]) -> Listed:
    """An entry with the title, description and source that the items under it give."""
    title, source, details, others = entry.title, "", [], []
    for child in item.children:
        if child.kind == "heading" or (child.kind != "prose" and HASH.search(child.text)):
            continue
        text = _without_commits(child.text) if child in fields else child.text
        if _HELD_OUT.match(text):
            entry = replace(entry, holdout=True)
        elif HASH.search(text) or not text:
            continue
        elif not (labelled := _LABEL.fullmatch(text)):
            details += [text] if child.kind == "prose" else []
        elif _SOURCE.fullmatch(labelled[1]) and len(labelled[2].split()) < 4:
            source = labelled[2]
        elif len(labelled[2].split()) < 2 and labelled[2].isascii():
            continue  # "unknown", or a dash
        elif _TITLE.fullmatch(labelled[1]) or (labelled[1].lower() == "bug" and not title):
            title = labelled[2]
        elif _DETAIL.search(labelled[1]) or labelled[1].lower() == "bug":
            details.append(labelled[2])
        else:
            others.append(labelled[2])
    description = " ".join(details)
    title = title or description or max(others, key=len, default="")
    return replace(entry, title=title, description=description, source=source)


def _without_commits(text: str) -> str:
    """The sentences that name no commit, which are those that tell of the bug."""
    sentences = re.split(r"(?<=\.) |(?<=。)", text)
    return " ".join(x for x in sentences if not HASH.search(x) and not mentions(x, None).sides)
