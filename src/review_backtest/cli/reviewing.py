"""What the commands that make reviews share: their options, and the progress display."""

import contextlib
import functools
import itertools
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click

from review_backtest.cli.common import current_project, print_json, say
from review_backtest.project.templating import dollars, plural
from review_backtest.reports.wording import duration
from review_backtest.running.scheduler import RunOptions
from review_backtest.runs.evaluator import Evaluator, Plan
from review_backtest.scoring.judge_choice import ADD_A_JUDGE, JudgeOptions
from review_backtest.support.markdown import one_line

POSITIVE = click.IntRange(min=1)
MAX_TRIALS = 100

reviewer_option = click.option(
    "--reviewer", metavar="NAME", help="The reviewer; by default the config's first."
)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Check the set-up and estimate the cost. Review nothing."
)
_EVALUATOR_OPTIONS = [
    click.option("--jobs", "-j", type=POSITIVE, metavar="N", help="Reviews at once.  [default: 1]"),
    click.option(
        "--timeout",
        type=click.FloatRange(min=0, min_open=True),
        default=3600,
        metavar="SECONDS",
        help="End a review after this long.  [default: 3600]",
    ),
    click.option(
        "--max-cost",
        type=click.FloatRange(min=0),
        metavar="DOLLARS",
        help="Start no review once this much is spent, the judge included.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Review on this Dask cluster."),
    click.option("--no-judge", is_flag=True, help="Score offline. Recall is then provisional."),
    click.option(
        "--verify", is_flag=True, help="Have the judge check the other findings against the code."
    ),
    click.option("--judge-all", is_flag=True, help="Refuse to run without a judge."),
]


def trials_option(default: int | None) -> Callable[[Any], Any]:
    return click.option(
        "--trials",
        type=click.IntRange(1, MAX_TRIALS),
        default=default,
        metavar="K",
        callback=lambda _context, _option, count: count and range(1, count + 1),
        help=f"Reviews of each case.  [default: {default or 'as many as it takes to decide'}]",
    )


def with_evaluator(command: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options, and pass the command an Evaluator in their place."""

    @functools.wraps(command)
    def wrapper(
        jobs: int | None,
        timeout: float,
        max_cost: float | None,
        scheduler: str | None,
        no_judge: bool,
        verify: bool,
        judge_all: bool,
        **options: object,
    ) -> None:
        run_options = RunOptions(jobs, timeout, scheduler)
        judging = JudgeOptions(off=no_judge, verify=verify, required=judge_all)
        with _ending_like_ctrl_c():
            command(
                Evaluator(current_project(), run_options, max_cost, progress, judging), **options
            )

    return functools.reduce(lambda f, option: option(f), reversed(_EVALUATOR_OPTIONS), wrapper)


@contextlib.contextmanager
def _ending_like_ctrl_c() -> Iterator[None]:
    """A cancelled CI job or a closed terminal must not leave paid reviewers running."""
    in_main = threading.current_thread() is threading.main_thread()
    ends = [
        end for end in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(end) == signal.SIG_DFL
    ]
    for end in ends * in_main:
        signal.signal(end, signal.default_int_handler)
    try:
        yield
    finally:
        for end in ends * in_main:
            signal.signal(end, signal.SIG_DFL)


@contextlib.contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar on a terminal. Elsewhere, a line for each tenth, so that a log shows signs of life."""
    if not total or not sys.stderr.isatty():
        counter = itertools.count(1)

        def line() -> None:
            if (done := next(counter)) % max(total // 10, 5) == 0 and done < total:
                say(f"{label}: {done}/{total}", err=True)

        if total:
            say(f"{label}: {plural(total, 'review')} to make", err=True)
        yield line
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(f"Reviewing with {label}", total=total)
        yield lambda: bar.advance(task)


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
        if plan.reviews and plan.seconds is None and plan.cost is None:
            say("  No earlier review to estimate time and cost from: try `backtest run --limit 1`.")
        elif plan.reviews:
            say(
                f"  Estimated time: {duration(plan.seconds)}. Estimated cost: {dollars(plan.cost)}."
            )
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


def _judging(plan: Plan) -> str:
    if not plan.judge:
        return f"No judge, so recall will be provisional. {ADD_A_JUDGE}"
    cost = f" Estimated cost: {dollars(plan.judge_cost)}." if plan.to_judge else ""
    work = f"{plural(plan.to_judge, 'review')} to judge{' and verify' * plan.verify}"
    return f"Judge: {plan.judge}, with {work}.{cost}"


def _total(plans: Sequence[Plan]) -> str:
    costs = [plan.cost for plan in plans if plan.reviews]
    costs += [plan.judge_cost for plan in plans if plan.to_judge]
    total = None if None in costs else sum(filter(None, costs))
    reviews = plural(sum(plan.reviews for plan in plans), "review")
    return f"{reviews} to make. Estimated cost: {dollars(total)}."
