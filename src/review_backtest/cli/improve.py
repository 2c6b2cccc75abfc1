"""`backtest improve`."""

import shlex
import sys

import click

from review_backtest.cases.suite import load_suite
from review_backtest.cli.common import json_option, print_json, print_table, say
from review_backtest.cli.reviewing import (
    reviewer_option,
    show_plans,
    trials_option,
    with_evaluator,
)
from review_backtest.improving.patching import hand_over
from review_backtest.improving.record import Group, Improvement
from review_backtest.improving.search import Improver
from review_backtest.project.folders import Project
from review_backtest.project.templating import case_list, dollars, percent, plural
from review_backtest.reports.wording import span
from review_backtest.reviewers.snapshot import take_snapshot
from review_backtest.runs.evaluator import Evaluator
from review_backtest.scoring.judge_choice import ADD_A_JUDGE
from review_backtest.support.errors import EXIT_INCOMPLETE
from review_backtest.support.files import shown
from review_backtest.support.markdown import one_line


@click.command("improve")
@click.option(
    "--cycles",
    type=click.IntRange(1, 20),
    default=3,
    metavar="N",
    help="The most rounds of teaching and testing.  [default: 3]",
)
@click.option("--apply", is_flag=True, help="Write the kept changes into your skill.")
@reviewer_option
@trials_option(None)
@json_option
@with_evaluator
def command(
    evaluator: Evaluator,
    cycles: int,
    apply: bool,
    reviewer: str | None,
    trials: range | None,
    as_json: bool,
) -> None:
    """Work learnings into a copy of the skill, test the gain, and print a patch.

    A cycle is kept only if a miss turns into a reliable catch and the gate stays stable. The cases
    marked Holdout, or else a third of all, are used once at the end, to show whether the gain
    reaches bugs that the skill never saw. Your skill changes only with --apply.

    \b
    Examples:
      backtest improve --dry-run
      backtest improve --max-cost 50 --apply
    """
    project = evaluator.project
    improver = Improver(
        evaluator,
        take_snapshot(project, reviewer),
        load_suite(project, evaluator.repositories),
        trials,
    )
    _show_split(improver.result)
    if evaluator.ledger.dry_run:
        show_plans(improver.plans(cycles), as_json)
        say("Each case that turns green or red takes about 6 more reviews to confirm.", err=True)
        return
    result = improver.improve(cycles)
    hand_over(project, result, improver.original, improver.best, apply=apply)
    if as_json:
        print_json(result)
    else:
        _show(project, result)
    sys.exit(0 if result.complete else EXIT_INCOMPLETE)


def _show_split(result: Improvement) -> None:
    held_out = case_list(result.held_out_cases) if result.held_out_cases else "no case"
    say(f"Learning from {case_list(result.learned_cases)}. Holding out {held_out}.", err=True)


def _show(project: Project, result: Improvement) -> None:
    if result.patch:
        say(result.patch)
    for cycle in result.cycles:
        fate = f"kept: {cycle.reason}" if cycle.kept else "rejected"
        say(f"Cycle {cycle.number} aimed at {case_list(cycle.aimed_at)}, and was {fate}.")
        for check in cycle.checks:
            if check.status == "WARN":
                say(f"  {check.metric} got worse, from {check.baseline} to {check.value}.")
    say(f"Stopped: {one_line(result.stopped).rstrip('.')}.\n")
    groups = {"Learned": result.learned, "Held out": result.held_out}
    if rows := [(name, *_row(group)) for name, group in groups.items() if group]:
        print_table(("Recall (95%)", "Cases", "Before", "After", "Change in points"), rows)
        say()
    for number, way in result.seen_cases.items():
        say(f"Case {number} does not count as held out. The skill has seen it: {one_line(way)}.")
    say(result.conclusion)
    if result.provisional:
        say(f"These figures are provisional, as no judge decided them. {ADD_A_JUDGE}")
    spent = f", and spent {dollars(result.spent)}" if result.spent else ""
    say(f"It used {plural(result.reviews, 'review')}{spent}.")
    if result.patch_file:
        patch = project.root / result.patch_file
        folder = shlex.quote(shown((project.root / result.patch_folder).resolve()))
        how = f"patch -p1 -d {folder} < {shlex.quote(shown(patch))}".replace(" -d . ", " ", 1)
        unchanged = f"Your skill is unchanged. To apply the patch: {how}"
        say(f"Applied to your skill, and saved as {shown(patch)}." if result.applied else unchanged)


def _row(group: Group) -> tuple[object, ...]:
    sides = (f"{percent(x.recall)} ({span(x.interval)})" for x in (group.before, group.after))
    low, high = group.interval or (0, 0)
    change = f"{(group.change or 0) * 100:+.0f} ({low * 100:+.0f} to {high * 100:+.0f})"
    return group.before.cases, *sides, change
