"""What the commands share: the project, `--json`, and printing other people's text safely."""

import logging
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import click
from pydantic_core import to_json

from review_backtest.project.folders import Project
from review_backtest.support.markdown import one_line, printable

CLEAR_LINE = "\r\x1b[K"

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def start_folder() -> Path:
    """The folder that `-C` names, else the current one."""
    return Path(click.get_current_context().obj)


def current_project() -> Project:
    return Project.find(start_folder())


def typed_path(typed: str) -> Path:
    """A path from the command line: relative to `-C`, as in git, unless it is only found here."""
    path = start_folder() / typed
    return Path(typed) if not path.exists() and Path(typed).exists() else path


def say(text: str = "", *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def print_json(value: object) -> None:
    click.echo(to_json(value, indent=2))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print cells as plain text. Only a terminal makes them wrap."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    heads = (Column(Text(name), overflow="fold") for name in columns)
    table = Table(*heads, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(one_line(str(cell))) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 240)
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        clear = CLEAR_LINE if sys.stderr.isatty() else ""  # of the progress
        click.echo(clear + prefix + printable(record.getMessage()), err=True)


def log_to_stderr() -> None:
    """Lower layers report progress with `log.info` and warn with `log.warning`."""
    logger = logging.getLogger("review_backtest")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Stderr()]
