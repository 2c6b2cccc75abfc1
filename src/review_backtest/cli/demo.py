"""`backtest demo`."""

import shlex

import click

from review_backtest.cli import run
from review_backtest.cli.common import json_option, say, start_folder
from review_backtest.cli.starting import create_demo
from review_backtest.support.files import shown


@click.command("demo")
@click.argument("folder", default="backtest-demo", metavar="[DIR]")
@json_option
@click.pass_context
def command(ctx: click.Context, folder: str, as_json: bool) -> None:
    """Build a small invented project in DIR, and backtest the real ruff on its bugs.

    It needs no key and no network. DIR is backtest-demo unless you name one.

    \b
    Example:
      backtest demo
    """
    project = create_demo(start_folder() / folder)
    where = shown(project.root)
    say(f"The sample project is in {where}. Replaying its bugs against ruff.", err=True)
    arguments = ["--reviewer", "ruff", *["--json"] * as_json]
    with run.command.make_context("run", arguments, ctx, obj=project.root) as inner:
        run.command.invoke(inner)
    option = "" if where == "." else f"-C {shlex.quote(where)} "
    say(
        "\nOpen the .html file to see why each verdict fell as it did, "
        f"or try `backtest {option}cases`.",
        err=True,
    )
    say("For your own repository, start with `backtest init URL` in an empty folder.", err=True)
