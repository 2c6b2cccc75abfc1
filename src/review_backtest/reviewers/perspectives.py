"""The angles from which a reviewer looks at a change: its sibling skills, or its sections."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from review_backtest.project.folders import Project
from review_backtest.reviewers.entry_file import entry_file
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.support.outline import Node, outline

_SKILL_FILE = re.compile(r"(?:.*/)?([^/]+)/SKILL\.md")


# A section on how to work is no angle to review from.
_PROCEDURE = re.compile(
    r"(?i)(?:step|phase|output|format|report|usage|instruction|overview|purpose|process\b|procedure"
    r"|workflow|example|note|rule|severit|argument|context|goal|task|how |when |what |fact.check"
    r"|checklist|checks$|checks learned|perspectives|手順|出力|概要|目的|使い方)"
)


def perspectives_of(files: Mapping[str, bytes], entry: str | None) -> dict[str, str]:
    """Each perspective's checklist. `entry` is the entry skill's name, or its file."""
    skills = skill_files(files, entry or "")
    if entry is None:
        named = [name for name in skills if name.startswith("review-") or len(skills) == 1]
        entry = named[0] if len(named) == 1 else ""
    entry_file = skills.get(entry, entry)
    if siblings := {name: path for name, path in skills.items() if path != entry_file}:
        return {name: files[path].decode(errors="replace") for name, path in siblings.items()}
    sections = {}
    for title, text in _sections(files.get(entry_file, b"")):
        name = "-".join(re.findall(r"[^\W_]+", re.sub(r"^[\W\d]+|[(（].*", "", title))).lower()
        if name and not _PROCEDURE.match(name.replace("-", " ")):
            sections[name] = text
    return sections


def _sections(content: bytes) -> Iterator[tuple[str, str]]:
    """The title and text of each section, but not of the document as a whole."""
    lines = [line.decode("utf-8-sig", "replace") for line in content.splitlines(keepends=True)]
    headings = list(_headings(outline(re.sub(r"\r\n?", "\n", "".join(lines)))))
    levels = [heading.level for heading in headings]
    has_title = levels[:1] == [1] and levels.count(1) == 1
    for heading in headings[has_title:]:
        yield heading.text, "".join(lines[heading.start : heading.end])


def _headings(parent: Node) -> Iterator[Node]:
    for node in parent.children:
        if node.kind == "heading":
            yield node
            yield from _headings(node)


def skill_files(files: Mapping[str, bytes], entry_file: str) -> dict[str, str]:
    """Each skill's file, by its name. Of two with one name, the entry's neighbour counts."""
    folder = PurePosixPath(entry_file).parent.parent
    paths = sorted(files, key=lambda path: (PurePosixPath(path).parent.parent == folder, path))
    skills = {found[1]: path for path in paths if (found := _SKILL_FILE.fullmatch(path))}
    skills.pop("backtest", None)  # drives this program, and reviews nothing
    return skills


def known_perspectives(project: Project) -> list[str]:
    """The sibling skills, or the sections of a one-file skill."""
    files = {
        path.relative_to(project.root).as_posix(): path.read_bytes()
        for path in sorted(project.skills.glob("*/SKILL.md"))
    }
    return list(perspectives_of(files, None)) if files else []


def checklists(snapshot: Snapshot) -> dict[str, str]:
    """The reviewer's perspectives, each with its text."""
    return perspectives_of(snapshot.instruction_files, entry_file(snapshot))
