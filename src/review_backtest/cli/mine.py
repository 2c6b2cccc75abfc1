"""`backtest mine`."""

import sys

import click
from click.core import ParameterSource

from review_backtest.cases.mining.miner import MineOptions, MiningReport, mine_cases
from review_backtest.cases.mining.search import most_judge_calls
from review_backtest.cli.asking import forge_option, judge_option, repository_option, wanted_judge
from review_backtest.cli.common import current_project, json_option, print_json, say
from review_backtest.cli.drafts import review_drafts
from review_backtest.cli.listing import case_json, print_added, print_cases
from review_backtest.cli.paying import with_ledger
from review_backtest.llm.ledger import Ledger
from review_backtest.project.folders import Project
from review_backtest.support.errors import EXIT_INCOMPLETE

EXAMPLES = """\b
Examples:
  backtest mine --judge --dry-run
  backtest mine --judge --limit 200 --max-cost 20
  backtest mine --since 2024-01-01 --path lib/ --clean 5
  backtest mine --review
"""


@click.command(epilog=EXAMPLES)
@click.option("--since", metavar="WHEN", help="Only later fixes: a date, '6 months' or a tag.")
@click.option(
    "--limit", type=click.IntRange(0), default=30, show_default=True, help="Bug cases to add."
)
@click.option("--path", "paths", multiple=True, help="Only fixes to this file or folder.")
@click.option(
    "--clean", type=click.IntRange(0), default=0, metavar="N", help="Also add N clean changes."
)
@click.option(
    "--unit",
    type=click.Choice(["pr", "commit"], case_sensitive=False),
    default="pr",
    show_default=True,
    help="What a case replays: the culprit's pull request, or the commit alone.",
)
@judge_option
@forge_option
@repository_option
@click.option("--review", is_flag=True, help="Walk through the drafts: keep, edit or drop.")
@json_option
@with_ledger
def command(
    ledger: Ledger,
    since: str | None,
    limit: int,
    paths: tuple[str, ...],
    clean: int,
    unit: str,
    judge: bool | None,
    forge: bool,
    repository: str | None,
    review: bool,
    as_json: bool,
) -> None:
    """Find fixes in the history, from the newest back, and add them as cases.

    With --judge, the drafts are settled first. Without it, a case is a draft, which `run` skips,
    unless its fix names the culprit. A fix that is already a case is never added again.
    """
    project = current_project()
    if review:
        ctx = click.get_current_context()
        given = [x for x in ctx.params if ctx.get_parameter_source(x) != ParameterSource.DEFAULT]
        if given != ["review"]:
            raise click.UsageError("--review takes no other option. Mine first, then review.")
        review_drafts(project)
        return
    model = wanted_judge(project, ledger, judge, most_judge_calls(limit), may_ask=not as_json)
    options = MineOptions(since, limit, paths, clean, forge, unit == "pr", repository)
    result = mine_cases(project, options, model, ledger)
    if as_json:
        _print_json(result)
    else:
        _print(project, result, ledger.dry_run)
        if limit and not (result.mined or result.settled or result.left_out):
            say("Found no new fix. `backtest add-case` takes any commit, whatever its message.")
    if result.was_cut_short and not ledger.refusal:
        say("The judge keeps failing. Mend that, and run `mine --judge` again.", err=True)
    if result.was_cut_short or result.missing:
        sys.exit(EXIT_INCOMPLETE)


def _print_json(result: MiningReport) -> None:
    rows = [case_json(case) for case in result.added]
    for row, case in zip(rows, result.added, strict=True):
        if (mined := result.mined.get(case.fix_commit)) and (culprit := mined.culprit):
            row |= {"confidence": culprit.confidence, "reasons": culprit.reasons}
            row |= {"culprit": culprit.commit, "doubts": mined.doubts}
    print_json(
        {
            "added": rows,
            "settled": [case_json(case) for case in result.settled],
            "left_out": result.left_out,
            "coverage": result.coverage,
        }
    )


def _print(project: Project, result: MiningReport, dry_run: bool) -> None:
    if result.settled:
        print_cases(result.settled)
        active = sum(case.status == "active" for case in result.settled)
        retired = len(result.settled) - active
        say(f"\nOf the drafts, the judge confirmed {active} and retired {retired}.\n")
    print_added(project, result.added, dry_run)
    for coverage in result.coverage:
        say(f"\n{coverage.sentence}")
        for reason, count in coverage.left_out.items():
            say(f"  Left out {count}: {reason}.")
