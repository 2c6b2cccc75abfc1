"""`backtest trace`."""

import click

from review_backtest.cases.tracing.tracer import open_histories, trace_fixes
from review_backtest.cli.asking import repository_option, show_candidates
from review_backtest.cli.common import current_project, json_option, print_json, say
from review_backtest.cli.paying import with_ledger
from review_backtest.llm.ledger import Ledger
from review_backtest.scoring.judge_choice import needed_judge

EXAMPLES = """\b
Examples:
  backtest trace ca034e8
  backtest -C ~/src/curl trace HEAD~3 --json
"""


@click.command(epilog=EXAMPLES)
@click.argument("fixes", nargs=-1, required=True, metavar="FIX...")
@click.option("--ignore-message", is_flag=True, help="Go by the fix's diff alone.")
@click.option("--judge", is_flag=True, help="Let the judge look for the culprit (paid).")
@repository_option
@json_option
@with_ledger
def command(
    ledger: Ledger,
    fixes: tuple[str, ...],
    ignore_message: bool,
    judge: bool,
    repository: str | None,
    as_json: bool,
) -> None:
    """Find the commit that introduced the bug behind a fix.

    A culprit that the fix's message states is trusted. Otherwise earlier commits are ranked, each
    with the chance that it is the one. Needs only a clone.
    """
    project = current_project()
    histories = open_histories(project, repository)
    model = needed_judge(project, ledger) if judge else None
    traced = trace_fixes(histories, fixes, model, ignore_message=ignore_message)
    if as_json:
        print_json({"fixes": traced})
        return
    for result in traced:
        say(f"Fix {result.fix[:12]}  {result.subject}")
        if judge:
            say(f"  {result.description}")
        show_candidates(result.candidates, err=False)
        if not result.candidates:
            say("  No candidate: it changes no file that existed before.")
