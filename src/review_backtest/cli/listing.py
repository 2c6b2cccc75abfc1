"""Cases as a table or as JSON, for the commands that list them."""

from collections.abc import Container, Sequence
from dataclasses import asdict

from review_backtest.cli.common import print_table, say
from review_backtest.project.casefile import Case
from review_backtest.project.folders import Project
from review_backtest.support.amounts import plural
from review_backtest.support.files import shown


def case_json(case: Case) -> dict[str, object]:
    return {name: value for name, value in asdict(case).items() if name != "line"}


def print_cases(cases: Sequence[Case], gone: Container[int] = ()) -> None:
    """`gone` has the numbers of those whose code is gone."""
    columns = ["Case", "Bug", "Fix", "State", "Title"]
    rows = [
        [x.number, _change(x), (x.fix_commit or "-")[:12], _state(x, x.number in gone), x.title]
        for x in cases
    ]
    if any(case.repository for case in cases):
        columns.insert(1, "Repository")
        for row, case in zip(rows, cases, strict=True):
            row.insert(1, case.repository or "")
    print_table(columns, rows)


def _change(case: Case) -> str:
    commit = (case.bug_commit or "-")[:12]
    if case.pull_request:
        return f"{commit} #{case.pull_request}"
    return f"{case.base_commit[:7]}..{commit}" if case.base_commit else commit


def _state(case: Case, is_gone: bool) -> str:
    marks = [case.status, case.kind, "holdout" * case.holdout]
    marks += ["minor" * (case.severity == "minor"), "code is gone" * is_gone]
    return ", ".join(mark for mark in marks if mark not in ("active", "bug", "")) or "active"


def print_added(project: Project, added: Sequence[Case], dry_run: bool) -> None:
    if added:
        print_cases(added)
        say()
    verb = "Would add" if dry_run else "Added"
    say(f"{verb} {plural(len(added), 'case')} to {shown(project.cases_file)}.")
    if drafts := sum(case.status == "draft" for case in added):
        say(f"That includes {plural(drafts, 'draft')}, which `run` skips.")
        say("Have the judge settle them with `backtest mine --judge`, or use `mine --review`.")
