"""`backtest compare`."""

import math
from collections import Counter
from collections.abc import Sequence

import click

from review_backtest.cli.common import (
    current_project,
    json_option,
    print_json,
    print_table,
    say,
    start_folder,
)
from review_backtest.cli.paying import estimate_json, with_ledger
from review_backtest.deciding.compare import CaseChange, MeasureChange, compare
from review_backtest.deciding.gate.explaining import margin_sentence
from review_backtest.deciding.measures import show
from review_backtest.llm.ledger import Ledger
from review_backtest.reports.decisions import caught, defects_change, recall_change, why_no_verdict
from review_backtest.reports.publish import publish_comparison
from review_backtest.runs.rescoring import Rescorer
from review_backtest.runs.saved import find_run
from review_backtest.support.files import shown
from review_backtest.support.markdown import one_line


def a_number(
    _context: click.Context, _option: click.Parameter, value: float | None
) -> float | None:
    """Click's ranges let `nan` through."""
    if value is not None and math.isnan(value):
        raise click.BadParameter("nan is not a number.")
    return value


margin_option = click.option(
    "--margin",
    type=click.FloatRange(0, 100, min_open=True, max_open=True),
    callback=a_number,
    metavar="POINTS",
    help="Ask whether the new side's recall is no more than this many points worse.",
)


@click.command("compare")
@click.argument("base")
@click.argument("new")
@margin_option
@click.option("--no-judge", is_flag=True, help="Ask the judge nothing. Its stored answers count.")
@json_option
@with_ledger
def command(
    ledger: Ledger, base: str, new: str, margin: float | None, no_judge: bool, as_json: bool
) -> None:
    """Compare two runs, case by case. Each is an id or a record's path.

    The verdict is BETTER, WORSE or NO_CLEAR_CHANGE, by a paired test of recall, or else
    NOTHING_COMPARED. It always exits 0: `gate` is the one that fails a build.

    \b
    Examples:
      backtest compare 2026-12-25-shop 2026-12-25-shop-2
      backtest compare 2026-12-25-shop 2026-12-26-shop --margin 10
    """
    project = current_project()
    saved = [find_run(project, typed, start_folder()) for typed in (base, new)]
    runs = Rescorer(project, None if no_judge else ledger).alike(saved)
    if ledger.dry_run:
        if as_json:
            print_json(estimate_json(ledger))
        return
    comparison = compare(runs[0], runs[1], margin)
    page = publish_comparison(project, comparison, runs[0], runs[1])
    for warning in comparison.warnings:
        say(f"Warning: {warning}", err=True)
    if as_json:
        print_json(comparison)
        return
    for label, side in (("Base", comparison.base), ("New", comparison.new)):
        say(f"{label:<5}{side.run}: {side.reviewer} ({side.version})")
    say()
    show_transitions(comparison.cases)
    known = [m for m in comparison.measures if m.base is not None or m.new is not None]
    rows = [(m.name, show(m.base, m.unit), show(m.new, m.unit), _change(m)) for m in known]
    if rows:
        print_table(("For one review", "Base", "New", "Change"), rows)
        say()
    say(f"Recall   {recall_change(comparison)}")
    if comparison.defects_found:
        say(f"Defects  {defects_change(comparison)}")
    if comparison.margin:
        say(f"Margin   {margin_sentence(comparison.margin)}")
    say(f"Page     {shown(page)}")
    why = why_no_verdict(comparison)
    say(f"Verdict  {comparison.verdict}" + f". {why}" * bool(why))


def _change(measure: MeasureChange) -> str:
    if measure.change is None:
        return "n/a"
    size = show(abs(measure.change), measure.unit).replace("%", " points")
    return f"{'-' if measure.change < 0 else '+'}{size}"


def show_transitions(changes: Sequence[CaseChange]) -> None:
    """The cases that moved, and a count of all."""
    if moved := [c for c in changes if c.transition not in ("stable", "pre-existing")]:
        print_table(
            ("Case", "Title", "Base", "New", "Transition"),
            (
                (c.number, one_line(c.title, 44), caught(c.base), caught(c.new), c.shown_transition)
                for c in moved
            ),
        )
        say()
    counts = Counter(change.shown_transition for change in changes)
    say(f"Cases: {', '.join(f'{n} {name}' for name, n in counts.most_common()) or 'none'}\n")
