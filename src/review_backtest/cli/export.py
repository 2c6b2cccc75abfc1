"""`backtest export`."""

import codecs
from pathlib import Path

import click

from review_backtest.cli.common import current_project, say, start_folder
from review_backtest.model.rows import Per, columns
from review_backtest.reports.export import as_csv, as_json_lines
from review_backtest.runs.saved import find_run, latest_run
from review_backtest.support.amounts import plural
from review_backtest.support.files import shown, write_atomic


@click.command("export")
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@click.option(
    "--per",
    type=click.Choice(["trial", "finding"], case_sensitive=False),
    default="trial",
    help="What each row is.  [default: trial]",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "jsonl"], case_sensitive=False),
    help="CSV, unless the output's name ends in .jsonl or .ndjson.",
)
@click.option("--output", "-o", metavar="FILE", help="Write here, and not to standard output.")
def command(runs: tuple[str, ...], per: Per, form: str | None, output: str | None) -> None:
    """Write one row for each trial or finding, as CSV or JSON Lines.

    Each RUN is an id or a record's path. By default it takes the newest run.

    \b
    Examples:
      backtest export --output trials.csv
      backtest export 2026-12-25-shop --per finding --format jsonl
    """
    project = current_project()
    found = [find_run(project, typed, start_folder()) for typed in runs] or [latest_run(project)]
    rows = [row for run in found for row in run.rows(per)]
    is_named_json = Path(output or "").suffix.lower() in (".jsonl", ".ndjson")
    is_json = form == "jsonl" if form else is_named_json
    text = as_json_lines(rows) if is_json else as_csv(columns(per), rows)
    content = text.encode(errors="replace")
    if output in (None, "-"):
        click.echo(content, nl=False)
        return
    path = start_folder() / str(output)
    # Without the mark, Excel reads UTF-8 in the machine's own code page.
    write_atomic(path, content if content.isascii() else codecs.BOM_UTF8 + content)
    say(f"Wrote {plural(len(rows), 'row')} to {shown(path)}.", err=True)
