"""`backtest init`."""

import click

from review_backtest.cli.common import say, start_folder, typed_path
from review_backtest.files import shown
from review_backtest.project import Project
from review_backtest.workflows.starting import init_project, is_url


@click.command("init")
@click.argument("source", required=False, metavar="[URL|PATH]")
def command(source: str | None) -> None:
    """Set up a project in this folder.

    A URL is cloned into workspace/. A PATH is read where it is. With neither, the project reviews
    workspace/, or else the repository that this folder is in. Existing files are left alone.

    \b
    Examples:
      backtest init https://github.com/pallets/click
      backtest init ../shop
    """
    url = source if source and is_url(source) else None
    clone = init_project(start_folder(), url, typed_path(source) if source and not url else None)
    project = Project(start_folder())
    say(f"Set up {shown(project.folder)}/ to review the repository at {shown(clone.root)}\n")
    steps = {"backtest mine": "find past bugs in the history"}
    if project.config.reviewers or any(n.startswith("review-") for n in project.skill_names()):
        steps["backtest run --limit 3"] = "try your reviewer on three of them"
    else:
        steps["backtest run --reviewer ruff"] = "a free first run, for Python code"
        steps["backtest run --reviewer claude --limit 3"] = "or codex, gemini, or your own"
    say("Next:")
    for step, purpose in steps.items():
        say(f"  {step.ljust(max(map(len, steps)))}  # {purpose}")
