"""`backtest plan`."""

from collections.abc import Iterable, Sequence

import click

from review_backtest.cli.common import current_project, json_option, print_json, print_table, say
from review_backtest.cli.compare import a_number, margin_option
from review_backtest.deciding.plan import Reach, Size, SuitePlan, is_nearly_as_good, plan_suite
from review_backtest.support.amounts import dollars, percent, plural


@click.command("plan")
@click.option(
    "--drop",
    type=click.FloatRange(0, 100, min_open=True),
    default=10,
    callback=a_number,
    metavar="POINTS",
    help="The drop in recall that you want to be able to find.  [default: 10]",
)
@click.option("--reviewer", metavar="NAME", help="The reviewer; by default the newest run's.")
@margin_option
@json_option
def command(drop: float, margin: float | None, reviewer: str | None, as_json: bool) -> None:
    """Say what drop in recall the suite can find, and what a smaller one would take.

    It takes the hit rates and prices of the saved runs, and makes no review.

    \b
    Example:
      backtest run --trials 2 && backtest plan --drop 15
    """
    plan = plan_suite(current_project(), reviewer, drop, margin)
    if as_json:
        print_json(plan)
        return
    _show_basis(plan)
    if not plan.recall:
        say("The reviewer catches no bug, so its recall cannot drop.")
        return
    say(f"The smallest drop that {plural(plan.cases, 'bug case')} can show, four times in five:\n")
    print_table(
        ("Trials", "Reviews", "Cost", "By gate", "By compare"),
        (
            (
                x.size.trials,
                x.size.reviews,
                dollars(x.size.cost),
                *map(_points, (x.gate, x.compare)),
            )
            for x in plan.today
        ),
    )
    say(f"\nWhat a drop of {drop:g} points takes:\n")
    _show_sizes(
        plan,
        ("By gate", "By compare"),
        ((x.trials, x.gate, x.compare, x.defects_found) for x in plan.needs),
    )
    if margin:
        say(f"\nWhat it takes to show that an equal reviewer is within {margin:g} points:\n")
        _show_sizes(
            plan, ("By recall",), ((x.trials, x.recall, x.defects_found) for x in plan.margin_needs)
        )
        say("\nOne that is as good on the whole, but catches other bugs, needs more.")
    say(
        "\nReviews and costs are for both sides, with nothing stored. `gate` is asked for a drop\n"
        "that is spread over these cases; it also blocks on one reliable case that is lost.\n"
        "`compare` is asked for a drop on bugs at large, some of which are lost outright.\n"
    )
    say(_advice("gate", plan.more_cases.gate, plan.more_trials.gate))
    say(_advice("compare", plan.more_cases.compare, plan.more_trials.compare))
    say(f"  Twice the cases:  {_reach(plan.more_cases)}")
    say(f"  Twice the trials: {_reach(plan.more_trials)}")
    say("Only a new case can show a bug that the suite lacks.")


def _show_sizes(
    plan: SuitePlan, names: Sequence[str], rows: Iterable[tuple[int, *tuple[Size | None, ...]]]
) -> None:
    """Each row is a number of trials and its sizes. The last of them is for defects found."""
    columns = [*names, *["By defects found"] * bool(plan.defects_found)]
    print_table(
        ("Trials", *columns),
        ((trials, *map(_size, sizes[: len(columns)])) for trials, *sizes in rows),
    )


def _advice(command: str, with_cases: int | None, with_trials: int | None) -> str:
    """From the smallest drop that the command finds with twice of each."""
    if not (with_cases or with_trials):
        return f"For `{command}`, neither twice the cases nor twice the trials is enough."
    if is_nearly_as_good(with_cases, with_trials) and is_nearly_as_good(with_trials, with_cases):
        return f"For `{command}`, more cases and more trials buy about the same."
    if is_nearly_as_good(with_trials, with_cases):
        return f"For `{command}`, more trials buy more than more cases."
    return f"For `{command}`, more cases buy more than more trials."


def _show_basis(plan: SuitePlan) -> None:
    say(
        f"{plan.reviewer} ({plan.version}): recall {percent(plan.recall)}"
        f"{', provisional,' * plan.provisional} in {plural(plan.measured_trials, 'trial')} of "
        f"{plural(plan.measured_cases, 'bug case')}."
    )
    if plan.defects_found:
        say(f"A review of these finds {plan.defects_found:.2f} defects that were later fixed.")
    differ = f"differ {percent(plan.disagreement)} of the time"
    if plan.disagreement_is_assumed:
        say(f"Two trials of a case are assumed to {differ}. `backtest run --trials 2` measures it.")
    else:
        say(f"Two trials of a case {differ}.")
    if plan.review_cost is None:
        say("The reviewer reports no cost.\n")
    else:
        judging = f", and judging it {dollars(plan.judge_cost)}" if plan.judge_cost else ""
        say(f"A review costs {dollars(plan.review_cost)}{judging}.\n")


def _points(drop: int | None) -> str:
    return plural(drop, "point") if drop else "none"


def _size(size: Size | None) -> str:
    if not size:
        return "out of reach"
    cost = "" if size.cost is None else f", {dollars(size.cost)}"
    return f"{plural(size.cases, 'case')}, {plural(size.reviews, 'review')}{cost}"


def _reach(reach: Reach) -> str:
    shape = f"{plural(reach.size.cases, 'case')} with {plural(reach.size.trials, 'trial')}"
    return f"{shape}: {_points(reach.gate)} by gate, {_points(reach.compare)} by compare"
