"""What the commands that make reviews share: their options, and the plan of a dry run."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import click

from review_backtest.cli.common import current_project, print_json, say
from review_backtest.cli.paying import with_ledger
from review_backtest.llm.ledger import Ledger
from review_backtest.running.scheduler import RunOptions, trial_numbers
from review_backtest.runs.estimates import Plan, total
from review_backtest.runs.evaluator import Evaluator
from review_backtest.scoring.judge_choice import ADD_A_JUDGE, JudgeOptions
from review_backtest.support.amounts import dollars, duration, plural
from review_backtest.support.markdown import one_line

POSITIVE = click.IntRange(min=1)

reviewer_option = click.option(
    "--reviewer", metavar="NAME", help="The reviewer; by default the config's first."
)
_EVALUATOR_OPTIONS = [
    click.option(
        "--timeout",
        type=float,
        default=3600,
        metavar="SECONDS",
        help="End a review after this long.  [default: 3600]",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Review on this Dask cluster."),
    click.option("--no-judge", is_flag=True, help="Score offline. Recall is then provisional."),
    click.option(
        "--verify", is_flag=True, help="Have the judge check the other findings against the code."
    ),
]


def trials_option(default: int | None) -> Callable[[Any], Any]:
    return click.option(
        "--trials",
        type=int,
        default=default,
        metavar="K",
        callback=lambda _context, _option, count: None if count is None else trial_numbers(count),
        help=f"Reviews of each case.  [default: {default or 'as many as it takes to decide'}]",
    )


def with_evaluator(command: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options, and pass the command an Evaluator in their place."""

    @functools.wraps(command)
    def wrapper(
        ledger: Ledger,
        timeout: float,
        scheduler: str | None,
        no_judge: bool,
        verify: bool,
        **options: object,
    ) -> None:
        judging = JudgeOptions(off=no_judge, verify=verify)
        run_options = RunOptions(timeout, scheduler)
        command(Evaluator(current_project(), ledger, run_options, judging), **options)

    return with_ledger(
        functools.reduce(lambda f, option: option(f), reversed(_EVALUATOR_OPTIONS), wrapper)
    )


def show_plans(
    plans: Sequence[Plan], as_json: bool, roles: Sequence[str] = (), **more_json: object
) -> None:
    if as_json:
        reviews = sum(plan.reviews for plan in plans)
        print_json({"dry_run": True, "reviews": reviews, "plans": plans, **more_json})
        return
    shown: dict[str, dict[str, str]] = {}
    for plan, role in itertools.zip_longest(plans, roles):
        name = f"{role} {plan.reviewer}" if role else plan.reviewer
        say(
            f"{name} ({plan.version}): {plural(plan.reviews, 'review')} to make for "
            f"{plural(plan.cases, 'case')}; {plan.stored} already stored."
        )
        if plan.reviews:
            say(f"  {_reviewing(plan)}")
        for label, words in plan.setup.items():
            if shown.get(plan.reviewer, {}).get(label) != words:
                say(f"  {label}: {one_line(words)}")
        shown[plan.reviewer] = plan.setup
        say(f"  {_judging(plan)}")
        for note in plan.notes:
            say(f"  Warning: {one_line(note)}")
        for fault in plan.faults:
            say(f"  Would be an error: {fault}")
    if len(plans) > 1:
        say(f"{'Both sides, to begin with' if roles else 'In all'}: {_total(plans)}")


def _reviewing(plan: Plan) -> str:
    if plan.seconds is not None:
        return f"Estimated time: {duration(plan.seconds)}. Estimated cost: {dollars(plan.cost)}."
    if plan.cost is None:
        return "No earlier review to estimate time and cost from: try `backtest run --limit 1`."
    better = " That is a rough guess from list prices: `backtest run --limit 1` gives a better one."
    return f"Estimated cost: {dollars(plan.cost)}.{better * plan.rough}"


def _judging(plan: Plan) -> str:
    if not plan.judge:
        return f"No judge, so recall will be provisional. {ADD_A_JUDGE}"
    cost = f" Estimated cost: {dollars(plan.judge_cost)}." if plan.to_judge else ""
    work = f"{plural(plan.to_judge, 'review')} to judge{' and verify' * plan.verify}"
    return f"Judge: {plan.judge}, with {work}.{cost}"


def _total(plans: Sequence[Plan]) -> str:
    cost = total(part for plan in plans for part in (plan.cost, plan.judge_cost))
    reviews = plural(sum(plan.reviews for plan in plans), "review")
    return f"{reviews} to make. Estimated cost: {dollars(cost)}."
