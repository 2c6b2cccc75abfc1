"""`backtest mine`."""

import click
from click.core import ParameterSource

from review_backtest.cases.mining.miner import MineOptions, mine_cases
from review_backtest.cases.mining.search import most_judge_calls
from review_backtest.cli.asking import forge_option, judge_option, say_judge_use, wants_judge
from review_backtest.cli.common import current_project, json_option, print_json, say
from review_backtest.cli.drafts import review_drafts
from review_backtest.cli.listing import case_json, print_added

EXAMPLES = """\b
Examples:
  backtest mine --dry-run
  backtest mine --judge --limit 20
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
@click.option("--dry-run", is_flag=True, help="Show what would be added, and write nothing.")
@click.option("--review", is_flag=True, help="Walk through the drafts: keep, edit or drop.")
@json_option
@click.pass_context
def command(
    ctx: click.Context,
    since: str | None,
    limit: int,
    paths: tuple[str, ...],
    clean: int,
    unit: str,
    judge: bool | None,
    forge: bool,
    dry_run: bool,
    review: bool,
    as_json: bool,
) -> None:
    """Find fixes in the history and add the best as cases.

    Uncertain ones are drafts, which `run` skips. A fix that is already a case, even a retired one,
    is never added again.
    """
    project = current_project()
    if review:
        given = [x for x in ctx.params if ctx.get_parameter_source(x) != ParameterSource.DEFAULT]
        if given != ["review"]:
            raise click.UsageError("--review takes no other option. Mine first, then review.")
        review_drafts(project)
        return
    judge = wants_judge(project, judge, most_judge_calls(limit), may_ask=not (dry_run or as_json))
    options = MineOptions(since, limit, paths, clean, dry_run, judge, forge, whole=unit == "pr")
    result = mine_cases(project, options)
    say_judge_use(result.judge)
    if as_json:
        rows = [case_json(case) for case in result.added]
        for row, case in zip(rows, result.added, strict=True):
            if mined := result.mined.get(case.fix_commit):
                culprit = mined.culprit
                row |= {"confidence": culprit.confidence, "reasons": culprit.reasons}
                row |= {"culprit": culprit.commit, "doubts": mined.draft_reasons}
        print_json({"added": rows, "left_out": result.left_out})
        return
    print_added(project, result.added, dry_run)
    for reason, count in result.left_out.items():
        say(f"Left out {count}: {reason}.")
    if limit and not result.mined:
        say(
            "Found no new fix to trace. `backtest add-case` takes any commit, whatever its message."
        )
