"""Giving each case and learning a number of its own, after two people used the same one."""

import re
from collections.abc import Sequence
from itertools import count, pairwise
from pathlib import Path
from typing import NamedTuple

from review_backtest.project import casefile, learningfile
from review_backtest.project.entries import Entry, read_entries
from review_backtest.project.folders import Project
from review_backtest.support.files import locked, read_text, write_atomic
from review_backtest.support.words import overlap, terms


class Renumbered(NamedTuple):
    title: str
    was: int
    now: int


def renumber(project: Project) -> list[Renumbered]:
    """The first entry with a number keeps it. Returns the cases that got another."""
    if not project.cases_file.exists():
        return []
    with locked(project.cases_file):
        entries = read_entries(project.cases_file, "Case", casefile.FIELDS)
        twins = _bare_twins(entries)
        numbered = _numbered([entry for entry in entries if entry not in twins])
        lines = project.cases_file.read_bytes().splitlines(keepends=True)
        for entry in twins:
            lines[entry.line - 1] = b""
        moved = [(entry, number) for entry, number in numbered if number != entry.number]
        for entry, number in moved:
            lines[entry.line - 1] = re.sub(rb"\d+", b"%d" % number, lines[entry.line - 1], count=1)
        if project.learnings_file.exists():
            _follow_in_learnings(project.learnings_file, numbered)
        if moved or twins:
            write_atomic(project.cases_file, b"".join(lines))
    return [Renumbered(entry.title, entry.number, number) for entry, number in moved]


def _numbered(entries: Sequence[Entry]) -> list[tuple[Entry, int]]:
    """Each with its number or, if an earlier one has that, with the next that is free."""
    free = count(max((entry.number for entry in entries), default=0) + 1)
    first = {entry.number: entry for entry in reversed(entries)}
    return [(x, x.number if first[x.number] is x else next(free)) for x in entries]


def _follow_in_learnings(path: Path, cases: Sequence[tuple[Entry, int]]) -> None:
    """A source that names a shared number means the case whose bug the learning tells of."""
    with locked(path):
        lines, edits = read_text(path).split("\n"), {}
        for entry, number in _numbered(read_entries(path, "Learning", learningfile.FIELDS)):
            if number != entry.number:
                edits[entry.line - 1] = re.sub(r"\d+", str(number), lines[entry.line - 1], count=1)
            source = entry.fields.get("source")
            named = source and learningfile.CASE_NUMBER.search(lines[source.line - 1])
            if source and named:
                told = terms(f"{entry.title} {entry.text('bug')}")
                fits = {
                    now: overlap(told, terms(f"{case.title} {case.text('description')}"))
                    for case, now in cases
                    if case.number == int(named[1])
                }
                if len(fits) > 1:
                    meant, line = max(fits, key=fits.__getitem__), named.string
                    edits[source.line - 1] = (
                        f"{line[: named.start(1)]}{meant}{line[named.end(1) :]}"
                    )
        learningfile.edit_lines(path, edits)


def _bare_twins(entries: Sequence[Entry]) -> list[Entry]:
    """Of a case that both sides added under other numbers, git keeps two headings and one body."""
    return [
        entry
        for entry, following in pairwise(entries)
        if following.line == entry.line + 1 and following.title == entry.title
    ]
