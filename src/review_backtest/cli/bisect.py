"""`backtest bisect`."""

import sys

import click

from review_backtest.cli.common import json_option, print_json, say
from review_backtest.cli.reviewing import reviewer_option, show_plans, with_evaluator
from review_backtest.deciding.bisect import TRIALS, bisect, plan_bisect
from review_backtest.runs.evaluator import Evaluator
from review_backtest.support.amounts import plural
from review_backtest.support.errors import EXIT_INCOMPLETE


@click.command("bisect")
@click.argument("case", type=int)
@click.option("--good", required=True, metavar="REF", help="Where the reviewer caught the case.")
@click.option("--bad", default="HEAD", metavar="REF", help="Where it does not.  [default: HEAD]")
@reviewer_option
@json_option
@with_evaluator
def command(
    evaluator: Evaluator, case: int, good: str, bad: str, reviewer: str | None, as_json: bool
) -> None:
    """Find the commit to the skill that lost a case, and show its diff.

    The case must be caught three times out of three at --good, and never at --bad. The refs are
    in the repository that holds the reviewer's files.

    \b
    Example:
      backtest bisect 7 --good v1.2
    """
    if evaluator.ledger.dry_run:
        ends, steps = plan_bisect(evaluator, reviewer, case, good, bad)
        show_plans(ends, as_json, ("At --good,", "At --bad,"), steps=steps)
        reviews = plural(steps * len(TRIALS), "more review")
        say(
            f"Then it tries about {plural(steps, 'commit')} between them, in {reviews}.",
            err=as_json,
        )
        return
    culprit = bisect(evaluator, reviewer, case, good, bad)
    if as_json:
        print_json(culprit)
    else:
        say(f"Case {case} was lost by {culprit.commit}: {culprit.subject}\n\n{culprit.diff}")
    if culprit.undecided:
        others = ", ".join(commit[:10] for commit in culprit.undecided)
        say(f"Warning: the cause may instead be {others}, where the result was mixed.", err=True)
        sys.exit(EXIT_INCOMPLETE)
