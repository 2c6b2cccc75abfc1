"""The `backtest` command: finds a subcommand, and turns failures into messages and exit codes."""

import importlib
import os
import sys
from typing import Any

import click

# Summaries stand here, not in the modules, so that `--help` imports none of them.
COMMANDS = {
    "Starting": {
        "init": "Set up a project for a repository.",
        "demo": "Build a small sample project and backtest ruff on it.",
    },
    "Cases": {
        "add-case": "Add one case, from its bug commit or its fix.",
        "import": "Add cases from bug-patterns.md or a regression register.",
        "mine": "Find fixes in the history and add the best as cases.",
        "trace": "Find the commit that introduced the bug behind a fix.",
        "cases": "List the cases and check them.",
    },
    "Running": {
        "run": "Review every case and score the reviews.",
        "parse": "Show how a review is understood.",
        "label": "Correct a verdict, or walk through the unsure ones.",
    },
    "Deciding": {
        "compare": "Compare two runs, case by case.",
        "gate": "Fail when a change made the reviewer worse.",
        "plan": "Say what drop the suite can find, and what a smaller one takes.",
        "drift": "Check saved reviews for a shift in cost, speed or output.",
        "bisect": "Find the commit to the skill that lost a case.",
    },
    "Improving": {"improve": "Find edits that make the skill catch more, and test the gain."},
    "Looking": {
        "serve": "Browse runs and correct verdicts in a browser.",
        "export": "Write one row for each trial or finding, as CSV or JSON Lines.",
    },
}
EXAMPLES = """\b
Examples:
  backtest demo                       see it work, with no key or set-up
  backtest init . && backtest mine    make cases from this repository's fixes
  backtest run --limit 3              try your reviewer on three of them
  backtest gate --base origin/main    did this branch make it worse?

\b
Exit codes: 0 done, 1 a check said no, 2 bad input, 3 incomplete, 130 interrupted.
"""


class App(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for group in COMMANDS.values() for name in group]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = {"import": "import_cases"}.get(cmd_name, cmd_name.replace("-", "_"))
        command: click.Command = importlib.import_module(f"review_backtest.cli.{module}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in (names := self.list_commands(ctx)):
            from review_backtest.support.spelling import did_you_mean

            if question := did_you_mean(args[0], names):
                ctx.fail(f"No such command '{args[0]}'. {question}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(8), text) for name, text in commands.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = 0
        while at < len(args) and args[at].startswith("-C"):
            at += 2 if args[at] == "-C" else 1
        if args[at : at + 1] == ["--add-case"]:
            args = [*args[:at], "add-case", *args[at + 1 :]]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        from review_backtest.support import errors
        from review_backtest.support.markdown import printable

        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, click.Abort):
            message, code = "\nInterrupted.", errors.EXIT_INTERRUPTED
        except errors.BacktestError as error:
            message, code = f"{error.prefix}{error}", error.exit_code
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else error
            message = f"Error: {cause}. Check the path, its permissions and the free space."
            code = errors.EXIT_BAD_INPUT
        click.echo(printable(message), err=True)
        sys.exit(code)


@click.group(cls=App, epilog=EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-C",
    "folder",
    type=click.Path(exists=True, file_okay=False),
    default=os.curdir,
    metavar="DIR",
    help="Work as if started in DIR.",
)
@click.option("--add-case", is_flag=True, expose_value=False, help="The same as add-case.")
@click.version_option(package_name="review-backtest", message="backtest %(version)s")
@click.pass_context
def main(ctx: click.Context, folder: str) -> None:
    """Replay your own historical bugs against your AI code reviewer."""
    from review_backtest.cli.common import log_to_stderr

    ctx.obj = folder
    log_to_stderr()
