"""Appending cases, and changing the fields of one."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from review_backtest.project.casefile import FIELDS, Case, read_cases
from review_backtest.project.entries import edit_entry, format_entry
from review_backtest.project.merging import kept_whole
from review_backtest.support.files import append_text, locked

HEADER = "# Test cases\n\n"
HASH_DIGITS = 12
IsKnown = Callable[[Case, Sequence[Case]], bool]


def append_cases(
    path: Path, new: Sequence[Case], is_known: IsKnown, *, dry_run: bool = False
) -> list[Case]:
    """Number, date and append the cases that the file still lacks once we hold its lock."""
    if dry_run or not new:
        return _numbered(read_cases(path), new, is_known)
    with locked(path):
        added = _numbered(read_cases(path), new, is_known)
        if added:
            append_text(path, "\n".join(map(format_case, added)), header=HEADER)
    return added


def _numbered(present: Sequence[Case], new: Sequence[Case], is_known: IsKnown) -> list[Case]:
    last = max((case.number for case in present), default=0)
    today = datetime.date.today().isoformat()
    lacking = (case for case in new if not is_known(case, present))
    return [replace(case, number=at, added=today) for at, case in enumerate(lacking, last + 1)]


def _fields(case: Case) -> dict[str, str]:
    fields = {
        "Source": case.source,
        "Bug commit": (case.bug_commit or "")[:HASH_DIGITS],
        "Fix commit": (case.fix_commit or "")[:HASH_DIGITS],
        "Description": case.description,
        "Expected perspective": ", ".join(case.expected_perspectives),
        "Added": case.added or "",
    }
    optional = {
        "Repository": case.repository,
        "Severity": case.severity,
        "Pattern type": case.pattern_type != "unclassified" and case.pattern_type,
        "Base commit": (case.base_commit or "")[:HASH_DIGITS],
        "Pull request": case.pull_request and f"#{case.pull_request}",
        "Pull request title": case.pull_request_title,
        "Pull request description": case.pull_request_description,
        "Kind": case.kind != "bug" and case.kind,
        "Holdout": case.holdout and "yes",
        "Status": case.status != "active" and case.status,
    }
    return fields | {name: value for name, value in optional.items() if value}


def format_case(case: Case) -> str:
    entry = format_entry("Case", case.number, case.title, _fields(case))
    entry = entry.replace("**Pull request**: \\#", "**Pull request**: #")  # it starts no heading
    telling = "Description" if case.kind == "bug" and case.description else "Bug commit"
    return kept_whole(entry, own=("### ", f"- **{telling}**"))


def update_case(path: Path, old: Case, new: Case) -> None:
    """Write the fields in which `new` differs. Every other byte stays, and so does the title."""
    before, after = _fields(old), _fields(new)
    changed = {x: after.get(x) for x in (*before, *after) if before.get(x) != after.get(x)}
    with locked(path):
        edit_entry(path, "Case", FIELDS, old.number, changed)
