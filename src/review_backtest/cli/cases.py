"""`backtest cases`."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace

import click

from review_backtest.cases.checks import CheckedCase
from review_backtest.cases.mining.account import Account
from review_backtest.cases.writing import update_case
from review_backtest.cli.asking import agrees
from review_backtest.cli.common import current_project, json_option, print_json, say, start_folder
from review_backtest.cli.listing import case_json, print_cases
from review_backtest.cli.paying import with_ledger
from review_backtest.deciding.suite_health import (
    VERSIONS,
    check_suite,
    propose_accounts,
    too_easy,
    weak_descriptions,
)
from review_backtest.llm.ledger import Ledger
from review_backtest.project import renumbering
from review_backtest.project.casefile import Case
from review_backtest.project.folders import Project
from review_backtest.reports.register import export_register
from review_backtest.scoring.judge_choice import needed_judge
from review_backtest.support.amounts import plural
from review_backtest.support.errors import EXIT_NO
from review_backtest.support.files import shown
from review_backtest.support.markdown import one_line

EXAMPLES = """\b
Examples:
  backtest cases --json
  backtest cases --judge
  backtest cases --register regressions/
"""


@click.command(epilog=EXAMPLES)
@click.option("--register", metavar="DIR", help="Also write a YAML file for each bug into DIR.")
@click.option(
    "--judge", is_flag=True, help="Have the judge propose a text for each weak description (paid)."
)
@click.option("--renumber", is_flag=True, help="After a merge: give each case its own number.")
@json_option
@with_ledger
def command(
    ledger: Ledger, register: str | None, judge: bool, renumber: bool, as_json: bool
) -> None:
    """List the cases and check them.

    Exits 1 for an unknown or missing commit, a fix that does not descend from its bug, a
    duplicate or an empty description. Warns of descriptions that are only the fix's message,
    and names the cases that have become too easy to keep.
    """
    project = current_project()
    if ledger.dry_run and (renumber or register):
        raise click.UsageError("--dry-run goes with --judge, and not with options that write.")
    for moved in renumbering.renumber(project) if renumber else ():
        say(f"Case {moved.was} ({one_line(moved.title, 60)}) is now Case {moved.now}.", err=as_json)
    checked = check_suite(project)
    easy, weak = too_easy(project, checked), weak_descriptions(project, checked)
    model = needed_judge(project, ledger) if judge else None
    wanting = [x.case for x in checked if x.case.number in weak and not x.problems]
    proposals = propose_accounts(project, model, wanting) if model else iter(())
    folder = start_folder() / register if register else None
    written = export_register(project, folder) if folder else []
    if as_json:
        rows = _rows(checked, easy, weak, {case.number: x for case, x in proposals})
        print_json({"cases": rows, "register": [shown(path) for path in written]})
    elif not checked:
        say("No cases yet. Find some with `backtest mine`, or add one with `backtest add-case`.")
    else:
        _print_suite(project, checked, easy, weak)
        if weak and not model:
            say("Say what went wrong in each, or have the judge propose a text: `cases --judge`.")
        for case, account in proposals:
            if not ledger.dry_run:
                _offer(project, case, account)
        if folder:
            say(f"The register in {shown(folder)} has {plural(len(written), 'up-to-date file')}.")
    if any(x.problems for x in checked):
        sys.exit(EXIT_NO)


def _rows(
    checked: Sequence[CheckedCase],
    easy: Sequence[int],
    weak: Mapping[int, str],
    proposed: Mapping[int, Account],
) -> list[dict[str, object]]:
    rows = []
    for x in checked:
        number = x.case.number
        row = case_json(x.case) | {"problems": x.problems, "always_caught": number in easy}
        row |= {
            "code_is_gone": x.code_is_gone,
            "warnings": [weak[number]] if number in weak else [],
        }
        if account := proposed.get(number):
            row["proposal"] = {"description": account.description, "doubts": account.draft_reasons}
        rows.append(row)
    return rows


def _print_suite(
    project: Project, checked: Sequence[CheckedCase], easy: Sequence[int], weak: Mapping[int, str]
) -> None:
    print_cases([x.case for x in checked], {x.case.number for x in checked if x.code_is_gone})
    warned = f", {len(weak)} with a weak description" if weak else ""
    faulty = sum(bool(x.problems) for x in checked)
    say(f"\n{plural(len(checked), 'case')}, {faulty} faulty{warned}.")
    for x in checked:
        warnings = [f"Warning: {weak[x.case.number]}."] if x.case.number in weak else []
        for problem in (*x.problems, *warnings):
            say(f"{shown(project.cases_file)}:{x.case.line}: Case {x.case.number}: {problem}")
    if easy:
        say(
            f"The reviewer's last {VERSIONS} versions always caught Case "
            f"{', '.join(map(str, easy))}. To stop paying for one, retire it with "
            "`- **Status**: retired`. Recall will then read lower."
        )


def _offer(project: Project, case: Case, account: Account) -> None:
    """Nothing is written without a yes. The title stays, as runs and labels know the case by it."""
    say(f"\nCase {case.number}: {case.title}\n  Now: {case.description}")
    if account.description:
        say(f"  Proposed: {account.description}")
        if agrees("Use it?"):
            described = replace(case, description=account.description)
            update_case(project.cases_file, case, account.rating(described))
    for reason in account.draft_reasons:
        say(f"  Warning: {reason}.")
        if agrees("Make it a draft, which `run` skips?"):
            update_case(project.cases_file, case, replace(case, status="draft"))
