"""`backtest trace`."""

import click

from review_backtest.cases.tracing.tracer import trace_fixes
from review_backtest.cli.asking import show_candidates
from review_backtest.cli.common import current_project, json_option, print_json, say

EXAMPLES = """\b
Examples:
  backtest trace ca034e8
  backtest -C ~/src/curl trace HEAD~3 --json
"""


@click.command(epilog=EXAMPLES)
@click.argument("fixes", nargs=-1, required=True, metavar="FIX...")
@click.option("--ignore-message", is_flag=True, help="Go by the fix's diff alone.")
@click.option("--judge", is_flag=True, help="Let the judge pick among the top three (paid).")
@json_option
def command(fixes: tuple[str, ...], ignore_message: bool, judge: bool, as_json: bool) -> None:
    """Find the commit that introduced the bug behind a fix.

    A culprit that the fix's message states is trusted. Otherwise earlier commits are ranked, each
    with the chance that it is the one. Needs only a clone.
    """
    traced = trace_fixes(current_project(), fixes, ignore_message=ignore_message, use_judge=judge)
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
