"""The Markdown that cases and learnings share: `### Noun 7: title`, then `- **Field**: value`."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rapidfuzz.distance import OSA

from review_backtest.support.errors import FileError
from review_backtest.support.files import read_text, refuse_conflicts, write_atomic
from review_backtest.support.markdown import escape, fenced, printable, unescape
from review_backtest.support.outline import Node, fenced_lines, outline
from review_backtest.support.spelling import did_you_mean

log = logging.getLogger(__name__)

_FIELD = re.compile(
    r"(?P<bullet>(?:[-*+•・–]|\d+[.)])\s*)??(?P<bold>\*\*|__)?(?P<name>[A-Za-z][\w -]{0,40}?)"
    r"\s*(?:(?P=bold)\s*[:：]|[:：]\s*(?(bold)(?P=bold)))(?P<value>.*)"
)
_RULE = re.compile(r"([-*_=])(?:\s*\1){2,}")
_CODE_OR_OPENER = re.compile(r"\\.|``.{1,1000}?``|`[^`\n]+`|(<!--)")


@dataclass
class Field:
    """One field's text, and the lines that it stands on, counted from 1."""

    line: int
    end_line: int
    lines: list[str]

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip()


@dataclass
class Entry:
    """A numbered heading and its fields, by lower-case name."""

    number: int
    title: str
    line: int
    fields: dict[str, Field] = field(default_factory=dict)

    def text(self, name: str) -> str:
        return self.fields[name].text if name in self.fields else ""


def read_entries(path: Path, noun: str, names: Collection[str]) -> list[Entry]:
    """The entries headed `noun`. A field is any bold name, or one of `names` without bold."""
    heading = re.compile(
        rf"(?:#{{1,6}}\s*|(?=\*\*))[*_]*(?:test\s+)?{noun}\s*[#\[]?(?P<number>\d{{1,9}})\]?[*_]*"
        r"(?:\s*[:：.)–—-]\s*|\s+|$)(?P<title>.*)",
        re.IGNORECASE,
    )
    entries: list[Entry] = []
    entry: Entry | None = None
    current: Field | None = None
    depth = 0
    for number, raw, is_code in _lines(path, heading):
        line = raw.strip()
        indent = len(raw.expandtabs(4)) - len(raw.expandtabs(4).lstrip())
        nested = current is not None and indent > depth + 1
        if not is_code and (found := heading.fullmatch(line)):
            title = re.sub(r"^\*\*\s+|(?<!\\)\*\*$", "", found["title"].replace("\xa0", " "))
            entry, current = Entry(int(found["number"]), unescape(title).strip(), number), None
            entries.append(entry)
        elif not is_code and not nested and re.match(r"#{1,6}\s", line):
            entry = current = None
        elif not is_code and not nested and _RULE.fullmatch(line):
            current = None
        elif not is_code and not nested and (named := _field(line, names)):
            current, depth = Field(number, number, [unescape(named[1])]), indent
            _attach(path, noun, entry, named[0], current, names)
        elif current is not None:
            current.lines.append(raw[min(indent, depth + 2) :] if is_code else unescape(line))
            current.end_line = number if line else current.end_line
    return entries


def _field(line: str, names: Collection[str]) -> tuple[str, str] | None:
    if not (found := _FIELD.fullmatch(line)):
        return None
    name = " ".join(re.split(r"[\s_-]+", found["name"].lower()))
    name = name.removesuffix("s") if name.removesuffix("s") in names else name
    if name in names or (found["bold"] and found["bullet"]):
        return name, found["value"].strip()
    return None


def _attach(
    path: Path, noun: str, entry: Entry | None, name: str, value: Field, names: Collection[str]
) -> None:
    if entry is None:
        if name in names and re.search(r"\b[0-9a-fA-F]{7,}\b", value.text):
            remedy = f"Put a heading such as '### {noun} 1: title' above it."
            log.warning("%s:%d: '%s' belongs to no %s. %s", path, value.line, name, noun, remedy)
    elif name in entry.fields and name in names:
        raise FileError(
            path,
            value.line,
            f"{noun} {entry.number} has a second '{name}'. Remove one, or start a new entry "
            f"with a heading such as '### {noun} {entry.number + 1}: title'.",
        )
    elif question := did_you_mean(name, _one_slip_from(name, set(names) - entry.fields.keys())):
        problem = f"unknown field '{name}'. {question} If not, name it otherwise."
        raise FileError(path, value.line, problem)
    else:
        entry.fields[name] = value


def _one_slip_from(name: str, names: Collection[str]) -> list[str]:
    """Other fields are passed over, so `Staus: draft` would make a draft run."""
    return [x for x in names if len(x) > 5 and OSA.distance(name, x) == 1]


def _lines(path: Path, heading: re.Pattern[str]) -> Iterator[tuple[int, str, bool]]:
    """Each line with its number and whether it is fenced code. Comments are blanked."""
    text = read_text(path)
    lines, document = text.split("\n"), outline(text, front_matter=False)
    code = fenced_lines(document)
    refuse_conflicts(text, path, code)
    for node in document.walk():
        if node.kind == "fence":
            _refuse_open_fence(path, node, lines, heading)
        elif node.kind in ("heading", "paragraph", "indented", "html", "row"):
            own = slice(node.start, node.own_end)
            lines[own] = _uncommented(path, node, "\n".join(lines[own]), heading).split("\n")
    return ((index + 1, line, index in code) for index, line in enumerate(lines))


def _refuse_open_fence(
    path: Path, fence: Node, lines: Sequence[str], heading: re.Pattern[str]
) -> None:
    first, *inside = lines[fence.start : fence.end]
    if inside and inside[-1].strip().startswith(fence.marker):
        return
    if first.startswith(fence.marker) or any(heading.fullmatch(x.strip()) for x in inside):
        problem = f"this code block hides what follows. Close it with {fence.marker}."
        raise FileError(path, fence.start + 1, problem)


def _uncommented(path: Path, node: Node, block: str, heading: re.Pattern[str]) -> str:
    """A block with its comments blanked. As in Markdown, `<!--` is text if the block ends first."""
    kept, position, line = [], 0, node.start + 1
    while found := _CODE_OR_OPENER.search(block, position):
        end = block.find("-->", found.end()) if found[1] else found.end()
        if end < 0:
            if node.kind == "html" and block.startswith("<!--") and not position:
                raise FileError(path, line, "this comment never ends. Close it with -->.")
            break
        kept.append(block[position : found.start() if found[1] else end])
        line, position = line + kept[-1].count("\n"), end
        if found[1]:
            position += len("-->")
            hidden = block[found.end() : end].split("\n")
            if _hides_by_accident(hidden, heading, block, found.start(), position):
                raise FileError(
                    path,
                    line,
                    f"this <!-- hides all up to the --> on line {line + len(hidden) - 1}. If they "
                    "are text, put them in backticks. To hide whole entries, give each mark a "
                    "line of its own.",
                )
            kept.append("\n" * (len(hidden) - 1))
            line += len(hidden) - 1
    return "".join(kept) + block[position:]


def _hides_by_accident(
    hidden: Sequence[str], heading: re.Pattern[str], block: str, start: int, end: int
) -> bool:
    """Whether a comment takes in an entry, and is not plainly set around whole entries."""
    lines = [line.strip() for line in hidden]
    first = next((at for at, line in enumerate(lines) if heading.fullmatch(line)), None)
    if first is None or len(lines) == 1:
        return False
    stands_apart = not block[:start].strip() and not block[end:].strip()
    cuts_an_entry = any(_field(line, ()) for line in lines[:first])
    return not stands_apart or cuts_an_entry or (any(lines[:first]) and bool(lines[-1]))


def format_field(name: str, value: str) -> str:
    """One field. Its text is escaped and indented, so it cannot forge a field or an entry."""
    first, *rest = [escape(line) for line in value.strip().splitlines()] or [""]
    return "\n".join([f"- **{name}**: {first}".rstrip(), *(f"  {x}".rstrip() for x in rest)])


def format_code_field(name: str, code: str, language: str = "") -> str:
    """A field whose value is a code block, indented so that it stays inside the field."""
    lines = fenced(printable(code), language).splitlines()
    return "\n".join([f"- **{name}**:", *(f"  {line}".rstrip() for line in lines)])


def format_entry(noun: str, number: int, title: str, fields: Mapping[str, str]) -> str:
    lines = [format_field(name, value) for name, value in fields.items()]
    return "\n".join([f"### {noun} {number}: {escape(title)}", *lines]) + "\n"


def edit_entry(
    path: Path, noun: str, names: Collection[str], number: int, fields: Mapping[str, str | None]
) -> None:
    """Set an entry's fields, or remove those given as None, keeping all other lines as they are."""
    entry = next((x for x in read_entries(path, noun, names) if x.number == number), None)
    if entry is None:
        raise FileError(path, None, f"{noun} {number} is no longer there. Start again.")
    lines = path.read_bytes().splitlines(keepends=True)
    newline = b"\r\n" if any(line.endswith(b"\r\n") for line in lines) else b"\n"
    last = max(entry.fields.values(), key=lambda x: x.line, default=None)
    for name, value in fields.items():
        text = "" if value is None else format_field(name, value) + "\n"
        old = entry.fields.get(name.lower())
        beside = lines[(old or last or entry).line - 1]
        indent = beside[: len(beside) - len(beside.lstrip(b" \t"))]
        new = b"".join(indent + x + newline for x in text.encode(errors="replace").splitlines())
        if old:
            end = old.line if value is None else old.end_line  # a note below a removed field stays
            lines[old.line - 1 : end] = [new] + [b""] * (end - old.line)
        elif new:
            at = (last.end_line if last else entry.line) - 1
            lines[at] += new if lines[at].endswith(b"\n") or not lines[at] else newline + new
    write_atomic(path, b"".join(lines))
