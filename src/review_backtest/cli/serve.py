"""`backtest serve`."""

from importlib.util import find_spec

import click

from review_backtest.cli.common import current_project, say
from review_backtest.support.errors import BacktestError
from review_backtest.support.files import shown


@click.command("serve")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8377,
    metavar="N",
    help="The port on 127.0.0.1; 0 takes any free one.  [default: 8377]",
)
@click.option("--open", "open_browser", is_flag=True, help="Open it in the browser.")
def command(port: int, open_browser: bool) -> None:
    """Browse runs and correct verdicts in a browser.

    Only this machine can reach it, and nothing in it starts a review. It needs the `serve` extra.

    \b
    Example:
      backtest serve --open
    """
    if not (find_spec("flask") and find_spec("waitress")):
        raise BacktestError(
            "serve needs Flask and waitress. Install them: pip install 'review-backtest[serve]'"
        )
    from review_backtest.server.app import listen

    project = current_project()
    server, address = listen(project, port)
    say(f"Serving {shown(project.results)} at {address}")
    say("Stop it with Ctrl-C.", err=True)
    if open_browser:
        click.launch(address)
    server.run()
    raise KeyboardInterrupt  # waitress returns only after it has caught one
