"""Appending cases, and changing one field where a person asks for it."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from review_backtest.cases.casefile import FIELDS, Case, read_cases
from review_backtest.project.entries import edit_entry, format_entry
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


def format_case(case: Case) -> str:
    fields = {
        "Source": case.source,
        "Bug commit": (case.bug_commit or "")[:HASH_DIGITS],
        "Fix commit": (case.fix_commit or "")[:HASH_DIGITS],
        "Description": case.description,
        "Expected perspective": ", ".join(case.expected_perspectives),
        "Added": case.added or "",
    }
    if case.base_commit:
        fields["Base commit"] = case.base_commit[:HASH_DIGITS]
    if case.pull_request:
        fields["Pull request"] = f"#{case.pull_request}"
    if case.pull_request_title:
        fields["Pull request title"] = case.pull_request_title
    if case.pull_request_description:
        fields["Pull request description"] = case.pull_request_description
    if case.kind != "bug":
        fields["Kind"] = case.kind
    if case.holdout:
        fields["Holdout"] = "yes"
    if case.status != "active":
        fields["Status"] = case.status
    entry = format_entry("Case", case.number, case.title, fields)
    return entry.replace("**Pull request**: \\#", "**Pull request**: #")  # it starts no heading


def edit_case(path: Path, number: int, fields: Mapping[str, str | None]) -> None:
    """Set fields of one case, or remove those given as None. Every other byte stays."""
    with locked(path):
        edit_entry(path, "Case", FIELDS, number, fields)
