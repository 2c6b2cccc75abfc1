"""`backtest cases`."""

import sys

import click

from review_backtest.cli.common import current_project, json_option, print_json, say
from review_backtest.cli.listing import case_json, print_cases
from review_backtest.errors import EXIT_NO
from review_backtest.files import shown
from review_backtest.workflows.suite import check_suite


@click.command(epilog="\b\nExample:\n  backtest cases --json")
@json_option
def command(as_json: bool) -> None:
    """List the cases and check them.

    Exits 1 for an unknown or missing commit, a fix that does not descend from its bug, a
    duplicate or an empty description.
    """
    project = current_project()
    checked = check_suite(project)
    if as_json:
        rows = [case_json(x.case) | {"problems": x.problems} for x in checked]
        print_json({"cases": rows})
    elif not checked:
        say("No cases yet. Find some with `backtest mine`, or add one with `backtest add-case`.")
    else:
        print_cases([x.case for x in checked])
        say(f"\n{len(checked)} case(s), {sum(bool(x.problems) for x in checked)} faulty.")
        for x in checked:
            for problem in x.problems:
                say(f"{shown(project.cases_file)}:{x.case.line}: Case {x.case.number}: {problem}")
    if any(x.problems for x in checked):
        sys.exit(EXIT_NO)
