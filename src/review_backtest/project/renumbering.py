"""Giving each case and learning a number of its own, after two people used the same one."""

import re
from collections.abc import Sequence
from itertools import count, pairwise
from pathlib import Path
from typing import NamedTuple

from review_backtest.project.casefile import FIELDS
from review_backtest.project.entries import Entry, read_entries
from review_backtest.support.files import locked, write_atomic


class Renumbered(NamedTuple):
    title: str
    was: int
    now: int


def renumber_cases(path: Path) -> list[Renumbered]:
    """The first case with a number keeps it. Labels and learnings know a case by its commits."""
    if not path.exists():
        return []
    with locked(path):
        entries = read_entries(path, "Case", FIELDS)
        lines = path.read_bytes().splitlines(keepends=True)
        twins = _bare_twins(entries)
        for entry in twins:
            lines[entry.line - 1] = b""
        moved = new_numbers([entry for entry in entries if entry not in twins])
        for entry, number in moved:
            lines[entry.line - 1] = re.sub(rb"\d+", b"%d" % number, lines[entry.line - 1], count=1)
        if moved or twins:
            write_atomic(path, b"".join(lines))
    return [Renumbered(entry.title, entry.number, number) for entry, number in moved]


def new_numbers(entries: Sequence[Entry]) -> list[tuple[Entry, int]]:
    """Each entry whose number an earlier one has, with the next number that is free."""
    free = count(max((entry.number for entry in entries), default=0) + 1)
    first = {entry.number: entry for entry in reversed(entries)}
    return [(entry, next(free)) for entry in entries if first[entry.number] is not entry]


def _bare_twins(entries: Sequence[Entry]) -> list[Entry]:
    """Of a case that both sides added under other numbers, git keeps two headings and one body."""
    return [
        entry
        for entry, following in pairwise(entries)
        if following.line == entry.line + 1 and following.title == entry.title
    ]
