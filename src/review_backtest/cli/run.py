"""`backtest run`."""

import sys

import click

from review_backtest.api import backtest
from review_backtest.cli.common import json_option, print_json, say
from review_backtest.cli.reviewing import (
    POSITIVE,
    show_plans,
    trials_option,
    with_evaluator,
)
from review_backtest.cli.summary import show_problems, show_ranking, show_run
from review_backtest.deciding.ranking import choose, rank
from review_backtest.model.run import Run
from review_backtest.project.folders import Project
from review_backtest.reports.publish import publish_ranking
from review_backtest.reviewers.snapshot import take_snapshot
from review_backtest.runs.choosing_cases import choose_cases, try_one_first
from review_backtest.runs.estimates import Plan, total
from review_backtest.runs.evaluator import Evaluator
from review_backtest.runs.saved import latest_run
from review_backtest.support.amounts import dollars, duration, plural
from review_backtest.support.errors import EXIT_INCOMPLETE
from review_backtest.support.files import shown
from review_backtest.support.markdown import one_line

_NOT_ESTIMATED = (
    "Not in the estimate: checking the verified defects on the default branch, which takes one "
    "more call of the judge for about ten of them. --max-cost counts it."
)


@click.command("run")
@click.option(
    "--reviewer",
    "reviewers",
    multiple=True,
    metavar="NAME",
    help="The reviewer; by default the config's first. Several are ranked side by side.",
)
@click.option(
    "--case", "numbers", type=int, multiple=True, metavar="N", help="Only this case; repeatable."
)
@click.option("--repository", metavar="NAME", help="Only the cases of this repository.")
@click.option("--limit", type=POSITIVE, metavar="N", help="Only the first N cases.")
@click.option("--only-missed", is_flag=True, help="Only what was missed when it was last run.")
@trials_option(1)
@click.option("--fresh", is_flag=True, help="Review anew. Earlier reviews are kept.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask after a paid reviewer's first case.")
@json_option
@with_evaluator
def command(
    evaluator: Evaluator,
    reviewers: tuple[str, ...],
    numbers: tuple[int, ...],
    repository: str | None,
    limit: int | None,
    only_missed: bool,
    trials: range,
    fresh: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Review every case and score the reviews.

    A stored review is never paid for again, so after an interruption the same command goes on
    where it stopped. Exits 3 if a trial ended in an error.

    \b
    Examples:
      backtest run --limit 3
      backtest run --reviewer team --trials 3 --jobs 4 --max-cost 20
    """
    project = evaluator.project
    snapshots = [take_snapshot(project, name) for name in dict.fromkeys(reviewers) or [None]]
    suite = choose_cases(evaluator, snapshots[0].name, numbers, limit, only_missed, repository)
    evaluator.choose_judge(snapshots)
    if evaluator.ledger.dry_run:
        plans = [evaluator.plan(each, suite, trials, fresh) for each in snapshots]
        show_plans(plans, as_json)
        if any(plan.verify for plan in plans):
            say(_NOT_ESTIMATED, err=as_json)
        return
    if not suite.cases:
        say("No case was missed when it was last run, so there is nothing to run.", err=True)
        if as_json:
            print_json(latest_run(project, snapshots[0].name))
        return
    for snapshot in snapshots:
        if not yes and not fresh and sys.stdin.isatty() and sys.stderr.isatty():
            try_one_first(evaluator, snapshot, suite, trials, _go_on)
    runs = []
    for finished in backtest(evaluator, snapshots, suite, trials, fresh):
        runs.append(finished.run)
        show_problems(finished.run)
        if not as_json:
            show_run(project, finished, with_cases=len(snapshots) == 1)
    if not any(run.stopped for run in runs):
        evaluator.end_fresh(snapshots, suite)
    _conclude(project, runs, as_json)


def _conclude(project: Project, runs: list[Run], as_json: bool) -> None:
    if len(runs) > 1:
        places = rank(runs)
        page = publish_ranking(project, places, runs)
        if as_json:
            print_json({"ranking": places, "choice": choose(places), "runs": runs})
        else:
            show_ranking(runs, places)
            say(f"Side by side: {shown(page)}")
    elif as_json:
        print_json(runs[0])
    if any(run.summary.errors or run.stopped for run in runs):
        sys.exit(EXIT_INCOMPLETE)


def _go_on(first: Run, rest: Plan) -> bool:
    case, trial = first.cases[0], first.cases[0].trials[0]
    say(
        f"Case {case.number} was reviewed first, as a check: {trial.error or trial.outcome}",
        err=True,
    )
    for finding in trial.findings:
        place = finding.location or "no location"
        words = one_line(finding.title or finding.text, 80)
        say(f"  {finding.severity or 'no severity'}, {place}: {words}", err=True)
    usage = trial.usage
    say(f"It took {duration(usage.seconds)}. Cost: {dollars(usage.cost)}.", err=True)
    judging = first.judge.cost if first.judge else None
    if first.judge:
        say(f"The judge, {first.judge.name}, cost {dollars(judging)} more.", err=True)
    cost = total([rest.cost, (judging or 0) * rest.reviews])
    estimate = f", about {dollars(cost)}" if cost else ""
    return click.confirm(f"Go on with {plural(rest.reviews, 'more review')}{estimate}?", err=True)
