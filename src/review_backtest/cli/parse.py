"""`backtest parse`."""

import click

from review_backtest.cli.common import (
    current_project,
    json_option,
    print_json,
    print_table,
    say,
    typed_path,
)
from review_backtest.cli.paying import estimate_json, with_ledger
from review_backtest.llm.ledger import Ledger
from review_backtest.model.records import Finding
from review_backtest.scoring.parsing import parse_file
from review_backtest.support.amounts import plural
from review_backtest.support.markdown import one_line

_INTERNAL = ("prose", "judge_failed", "unfinished")


@click.command()
@click.argument("file")
@click.option(
    "--paths",
    metavar="LIST",
    help="A file of the repository's paths, one a line. By default, those of the reviewed project.",
)
@click.option("--no-judge", is_flag=True, help="Read it offline, at no cost.")
@json_option
@with_ledger
def command(ledger: Ledger, file: str, paths: str | None, no_judge: bool, as_json: bool) -> None:
    """Show how a review is understood: its findings, or why it is not a review.

    \b
    Example:
      backtest parse reviews/team/da27db068fc8/*/review.md
    """
    listing = typed_path(paths) if paths else None
    reading = parse_file(current_project(), typed_path(file), listing, None if no_judge else ledger)
    if ledger.dry_run:
        if as_json:
            print_json(estimate_json(ledger))
        return
    for warning in reading.warnings:
        say(f"Warning: {warning}", err=True)
    if as_json:
        shown = {key: value for key, value in vars(reading).items() if key not in _INTERNAL}
        print_json({"readable": reading.readable, **shown})
    elif not reading.readable:
        say(f"Not readable as a review: {reading.problem}. A run counts it as an error.")
        if reading.needs_judge and not reading.judge_failed:
            say("A judge can read it. Offline, it needs a strict shape or marked findings.")
    else:
        _show(reading.findings, "finding")
        if reading.dropped:
            say("\nWithdrawn by the reviewer, and not scored:")
            _show(reading.dropped, "item")
    if reading.by_judge and not as_json:
        say("The judge read this review.")
    elif reading.in_doubt and not as_json:
        say("This is the offline reading. Where there is a judge, it reads prose instead.")


def _show(findings: list[Finding], noun: str) -> None:
    if not findings:
        say("A clean review: no findings.")
        return
    rows = [
        (
            number,
            finding.severity or "-",
            finding.location or "-",
            finding.perspective or "-",
            one_line(finding.title, 90)
            + ("" if finding.duplicate_of is None else f" (repeats {finding.duplicate_of + 1})"),
        )
        for number, finding in enumerate(findings, 1)
    ]
    print_table(("#", "Severity", "Location", "Perspective", "Title"), rows)
    say(plural(sum(finding.duplicate_of is None for finding in findings), noun))
