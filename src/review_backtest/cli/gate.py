"""`backtest gate`."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from review_backtest.cases.suite import load_suite
from review_backtest.cli.common import json_option, print_json, print_table, say, start_folder
from review_backtest.cli.compare import margin_option, show_transitions
from review_backtest.cli.reviewing import (
    show_plans,
    trials_option,
    with_evaluator,
)
from review_backtest.deciding.gate import gating
from review_backtest.deciding.gate.rules import with_margin
from review_backtest.deciding.gate.saved import side_paths
from review_backtest.deciding.gate.sides import NO_BASELINE, sides_from_ref, sides_from_run
from review_backtest.deciding.gate.verdict import GateResult
from review_backtest.reports.decisions import findings_of, reviews_used, spending
from review_backtest.reports.publish import publish_gate
from review_backtest.runs.evaluator import Evaluator
from review_backtest.runs.saved import find_run
from review_backtest.support.amounts import case_list, dollars, plural
from review_backtest.support.errors import EXIT_INCOMPLETE, EXIT_NO
from review_backtest.support.files import read_text, shown, write_atomic
from review_backtest.support.markdown import one_line


@click.command("gate")
@click.option(
    "--baseline", metavar="RUN", help="The reviewer as this run saved it: an id or a path."
)
@click.option("--base", metavar="REF", help="The reviewer's files as they were at this git ref.")
@click.option(
    "--reviewer",
    metavar="NAME",
    help="The candidate; by default the baseline run's reviewer, or the config's first.",
)
@trials_option(None)
@margin_option
@click.option("--junit", metavar="FILE", help="Also write the JUnit XML here.")
@click.option("--summary", metavar="FILE", help="Also append the Markdown summary to this file.")
@json_option
@with_evaluator
def command(
    evaluator: Evaluator,
    baseline: str | None,
    base: str | None,
    reviewer: str | None,
    trials: range | None,
    margin: float | None,
    junit: str | None,
    summary: str | None,
    as_json: bool,
) -> None:
    """Fail when a change made the reviewer worse.

    Both sides review each case once, and again only where that could change the verdict. Stored
    reviews are not paid for again. The verdict is STABLE (exit 0), UNSTABLE (1),
    BASELINE_UNAVAILABLE (3) or INCOMPLETE (3). With --margin, only a yes is STABLE.

    \b
    Examples:
      backtest gate --base origin/main --max-cost 20
      backtest gate --baseline 2026-12-25-shop
    """
    if (baseline is None) == (base is None):
        raise click.UsageError("Give either --baseline RUN or --base REF.")
    project = evaluator.project
    suite = load_suite(project, evaluator.repositories)
    rules = gating.gate_rules(project)
    rules = rules if margin is None else with_margin(rules, margin)
    try:
        if baseline is not None:
            sides = sides_from_run(project, find_run(project, baseline, start_folder()), reviewer)
        else:
            sides = sides_from_ref(project, base or "", reviewer)
        plans = gating.plan_sides(evaluator, sides, suite, trials or gating.FIRST_TRIAL)
    except NO_BASELINE as cause:
        gated = gating.gate_without_baseline(project, cause)
    else:
        most = gating.ceiling(evaluator, sides, suite, trials, plans)
        told = _ceiling_sentence(most, evaluator.ledger.limit)
        if evaluator.ledger.dry_run:
            roles = ("Baseline", "Candidate") if plans[1:] else ("Baseline and candidate",)
            show_plans(plans, as_json, roles, ceiling=most)
            if not as_json:
                has_more = most.reviews > sum(plan.reviews for plan in plans)
                say("More trials follow where the verdict needs them. " * has_more + told)
            return
        if most.reviews:
            say(told, err=True)
        gated = gating.gate(evaluator, sides, suite, rules, trials)
    result, stem = gated.result, publish_gate(project, gated)
    _copy_reports(stem, junit, summary)
    for warning in result.warnings:
        say(f"Warning: {one_line(warning)}", err=True)
    if as_json:
        print_json(result)
    else:
        _show(result, stem)
        _show_doubts(result, side_paths(project, stem.name))
    sys.exit({"STABLE": 0, "UNSTABLE": EXIT_NO}.get(result.verdict, EXIT_INCOMPLETE))


def _ceiling_sentence(most: gating.Ceiling, max_cost: float | None) -> str:
    if not most.reviews:
        return "Every review that this gate could need is stored."
    told = f"This gate makes at most {plural(most.reviews, 'review')} in all"
    if most.cost is None:
        told += ", at a cost that cannot be estimated"
    else:
        told += f", for about {dollars(most.cost)} with any judging"
    if max_cost is None:
        return f"{told}. --max-cost sets a limit in dollars."
    return f"{told}. It starts none once it has spent {dollars(max_cost)}."


def _copy_reports(stem: Path, junit: str | None, summary: str | None) -> None:
    if junit:
        write_atomic(start_folder() / junit, read_text(stem.with_suffix(".xml")))
    if summary:
        path = start_folder() / summary
        path.parent.mkdir(parents=True, exist_ok=True)
        gap = "\n" if path.exists() and path.stat().st_size else ""
        with path.open("a", encoding="utf-8") as file:
            file.write(gap + read_text(stem.with_suffix(".md")))


def _show_doubts(result: GateResult, records: Sequence[Path]) -> None:
    for side, record in zip(("baseline", "candidate"), records, strict=True):
        if cases := sorted({doubt.case for doubt in result.to_settle if doubt.side == side}):
            label = shlex.join(["backtest", "label", "--run", str(shown(record))])
            say(f"To settle  the {side}'s {case_list(cases)}: {label}")


def _show(result: GateResult, stem: Path) -> None:
    if result.checks:
        say(f"Baseline   {result.baseline}\nCandidate  {result.candidate}\n")
        show_transitions(result.cases)
        print_table(
            ("Metric", "Class", "Threshold", "Baseline", "Value", "Status"),
            (
                (c.metric, c.kind, c.threshold, c.baseline, c.shown_value, c.status)
                for c in result.checks
            ),
        )
        say()
    for told, details in findings_of(result):
        say("\n  ".join(map(one_line, [told, *details])) + "\n")
    for line in result.unevaluated:
        say(f"Not evaluated: {one_line(line)}")
    if used := reviews_used(result):
        say(f"Reviews    {used}")
    if spent := spending(result):
        say(f"Cost       {spent}")
    if result.run:
        say(f"Run        the candidate's is saved as {result.run}")
    say(f"Reports    {shown(stem)}.html, .md, .xml and .json")
    say(f"Verdict    {result.verdict}. {one_line(result.reason)}")
