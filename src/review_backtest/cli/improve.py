"""`backtest improve`."""

import shlex
import sys

import click

from review_backtest.cases.suite import load_suite
from review_backtest.cli.asking import agrees
from review_backtest.cli.common import json_option, print_json, print_table, say
from review_backtest.cli.reviewing import POSITIVE, reviewer_option, show_plans, with_evaluator
from review_backtest.improving.improver import WORDS, Improver, Wishes
from review_backtest.improving.record import Group, Improvement
from review_backtest.improving.search import CYCLES
from review_backtest.project.folders import Project
from review_backtest.reports.publish import publish_improvement
from review_backtest.reports.wording import span
from review_backtest.reviewers.snapshot import take_snapshot
from review_backtest.running.scheduler import MAX_TRIALS
from review_backtest.runs.evaluator import Evaluator
from review_backtest.scoring.judge_choice import ADD_A_JUDGE
from review_backtest.support.amounts import percent, plural
from review_backtest.support.errors import EXIT_INCOMPLETE
from review_backtest.support.files import shown
from review_backtest.support.markdown import one_line

EXIT_NOT_APPLIED = 1


@click.command("improve")
@click.option(
    "--reviews",
    type=POSITIVE,
    metavar="N",
    help="The most reviews, with the final test.  [default: 4 for each case, from 100 to 600]",
)
@click.option(
    "--cycles",
    type=click.IntRange(1, 20),
    default=CYCLES,
    metavar="N",
    help=f"The most rounds of proposing and trying edits.  [default: {CYCLES}]",
)
@click.option(
    "--trials",
    type=click.IntRange(1, MAX_TRIALS),
    metavar="K",
    help="Each version's reviews of a held-out case.  [default: 1 to 3, by --reviews]",
)
@click.option(
    "--max-words",
    type=POSITIVE,
    metavar="N",
    help=f"The longest that the skill may get.  [default: {WORDS}, or a tenth more than now]",
)
@click.option("--apply", is_flag=True, help="Edit your skill, if a gain is shown or you agree.")
@click.option("--force", is_flag=True, help="With --apply: edit it even if no gain is shown.")
@reviewer_option
@json_option
@with_evaluator
def command(
    evaluator: Evaluator,
    reviews: int | None,
    cycles: int,
    trials: int | None,
    max_words: int | None,
    apply: bool,
    force: bool,
    reviewer: str | None,
    as_json: bool,
) -> None:
    """Find edits that make the skill catch more, test them, and print a patch.

    The judge proposes edits from the reviewer's misses, and those that help on other cases are
    kept. The cases marked Holdout, or else a third of all, are used once at the end, to show
    whether the gain reaches bugs that the search never saw. A reviewer with no skill gets a first
    one. Your files change only with --apply, which takes the last patch if it is for this skill.

    \b
    Examples:
      backtest improve --dry-run
      backtest improve --max-cost 50
      backtest improve --apply
    """
    if force and not apply:
        raise click.UsageError("--force goes with --apply.")
    project = evaluator.project
    original, suite = take_snapshot(project, reviewer), load_suite(project, evaluator.repositories)
    improver = Improver(evaluator, original, suite, Wishes(reviews, cycles, trials, max_words))
    is_done = apply and improver.take_up_the_last()
    result = improver.result
    say(f"Taking the patch of {result.id}." if is_done else _split(result), err=True)
    if evaluator.ledger.dry_run:
        gain = improver.smallest_gain()
        show_plans([] if is_done else improver.plans(), as_json, smallest_gain=gain)
        say(_reach(result, gain), err=as_json)
        return
    if not is_done:
        improver.improve()
    if not as_json:
        _show(result)
    is_wanted = apply and result.complete and bool(result.patch)
    may_apply = is_wanted and (result.gain_shown or force or _agrees())
    if may_apply:
        improver.apply()
    page = publish_improvement(project, result)
    if as_json:
        print_json(result)
    elif result.patch_file:
        say(_whereabouts(project, result, result.patch_file))
        say(f"The patch, with its evidence: {shown(page)}")
    if not result.complete:
        sys.exit(EXIT_INCOMPLETE)
    if is_wanted and not may_apply:
        say("Not applied, as no gain is shown. To apply it anyway: --apply --force", err=True)
        sys.exit(EXIT_NOT_APPLIED)


def _agrees() -> bool:
    return sys.stdin.isatty() and agrees("No gain is shown. Apply the patch anyway?")


def _split(result: Improvement) -> str:
    return (
        f"Proposing edits from {plural(len(result.read_cases), 'case')}, choosing among them on "
        f"{len(result.choice_cases)}, and holding out {len(result.held_out_cases)}."
    )


def _reach(result: Improvement, points: int | None) -> str:
    cases = plural(len(result.held_out_cases), "held-out case")
    if points is None:
        return (
            f"With {cases}, even a large gain in recall would seldom be shown. "
            "Add cases with `backtest mine` first."
        )
    return (
        f"With {cases}, a gain of {points} points of recall would be shown four times in five. "
        "Good edits often gain 10 or less. More cases, or more --trials, show a smaller gain."
    )


def _show(result: Improvement) -> None:
    if result.patch:
        say(result.patch)
    for candidate in result.edits:
        edit, fate = candidate.edit, "Kept" if candidate.kept else "Dropped"
        reason = "" if candidate.kept else f": {candidate.reason}"
        say(f"{fate} “{edit.action}: {one_line(edit.text or edit.old, 60)}”{reason}.")
    say(f"Stopped: {one_line(result.stopped).rstrip('.')}.\n")
    if result.held_out:
        _show_test(result, result.held_out)
    for number, way in result.seen_cases.items():
        say(f"Case {number} does not count as held out. The skill has seen it: {one_line(way)}.")
    say(result.conclusion)
    if result.provisional:
        say(f"These figures are provisional, as not all rest on a judge. {ADD_A_JUDGE}")
    length = f" The skill would have {result.words_after} words, of at most {result.max_words}."
    say(f"It used {plural(result.reviews, 'review')}.{length * bool(result.patch)}")


def _show_test(result: Improvement, group: Group) -> None:
    sides = (f"{percent(x.recall)} ({span(x.interval)})" for x in (group.before, group.after))
    low, high = group.interval or (0, 0)
    change = f"{(group.change or 0) * 100:+.0f} points ({low * 100:+.0f} to {high * 100:+.0f})"
    rows = [("recall (95%)", *sides, change)]
    if found := result.defects_found:
        shift = f"{found.change:+.2f} (p={found.p_value:.2g})"
        rows.append(("defects found", f"{found.before:.2f}", f"{found.after:.2f}", shift))
    for check in result.checks:
        if check.metric in ("noise", "cost") or check.status in ("WARN", "BLOCK"):
            remark = {"WARN": "worse", "BLOCK": "over the limit"}.get(check.status, "")
            rows.append((check.metric, check.baseline, check.value, remark))
    print_table((plural(group.before.cases, "held-out case"), "Before", "After", "Change"), rows)
    say()


def _whereabouts(project: Project, result: Improvement, patch_file: str) -> str:
    patch = shown(project.root / patch_file)
    folder = shlex.quote(shown((project.root / result.patch_folder).resolve()))
    how = f"patch -p1 -d {folder} < {shlex.quote(patch)}".replace(" -d . ", " ", 1)
    told = f"Your skill is unchanged. To apply the patch: {how}"
    if result.applied:
        told = f"Applied, and saved as {patch}. Commit backtest/seen-cases.jsonl with it."
    return "\n".join(filter(None, (told, result.next_step)))
