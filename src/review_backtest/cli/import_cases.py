"""`backtest import`."""

from functools import partial

import click

from review_backtest.cases.importing.bug_list import Listed
from review_backtest.cases.importing.importer import import_cases
from review_backtest.cli.asking import forge_option, judge_option, repository_option, wanted_judge
from review_backtest.cli.common import current_project, json_option, print_json, say, typed_path
from review_backtest.cli.listing import case_json, print_added
from review_backtest.cli.paying import with_ledger
from review_backtest.llm.ledger import Ledger
from review_backtest.support.files import shown
from review_backtest.support.markdown import one_line

EXAMPLES = """\b
Examples:
  backtest import --dry-run
  backtest import --judge
  backtest import regressions/
"""


@click.command("import", epilog=EXAMPLES)
@click.argument("file", required=False)
@judge_option
@forge_option
@repository_option
@json_option
@with_ledger
def command(
    ledger: Ledger,
    file: str | None,
    judge: bool | None,
    forge: bool,
    repository: str | None,
    as_json: bool,
) -> None:
    """Add cases from bug-patterns.md or a regression register.

    FILE is a Markdown list of bugs, a YAML file or a folder of YAML files. By default it is
    bug-patterns.md, here or in knowledge-base/. An entry may name commits, pull requests (#12 or
    a URL) and ranges (BASE..HEAD). An entry with a fix alone is traced.
    """
    project = current_project()
    result = import_cases(
        project,
        typed_path(file) if file else None,
        dry_run=ledger.dry_run,
        forge=forge,
        repository=repository,
        open_judge=partial(wanted_judge, project, ledger, judge, may_ask=not as_json),
    )
    if as_json:
        print_json(
            {
                "added": [case_json(case) for case in result.added],
                "present": [_entry_json(entry) for entry in result.present],
                "skipped": [_entry_json(x) | {"reason": why} for x, why in result.skipped],
            }
        )
        return
    print_added(project, result.added, ledger.dry_run)
    say(f"Already there: {len(result.present)}.")
    for entry in result.present:
        say(f"  {_place(entry)}")
    say(f"Skipped: {len(result.skipped)}.")
    for entry, reason in result.skipped:
        say(f"  {_place(entry)}: {reason}")


def _place(entry: Listed) -> str:
    name = one_line(entry.title or entry.fix or entry.bug or entry.text, 70)
    return f"{shown(entry.file)}:{entry.line}: {name}"


def _entry_json(entry: Listed) -> dict[str, object]:
    place = {"file": shown(entry.file), "line": entry.line, "title": entry.title}
    return {**place, "bug_commit": entry.bug, "fix_commit": entry.fix}
