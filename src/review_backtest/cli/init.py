"""`backtest init`."""

import click

from review_backtest.cli.common import say, start_folder, typed_path
from review_backtest.cli.starting import init_project, is_url
from review_backtest.project.folders import Project
from review_backtest.support.files import shown
from review_backtest.support.markdown import one_line


@click.command("init")
@click.argument("source", required=False, metavar="[URL|PATH]")
def command(source: str | None) -> None:
    """Set up a project in this folder.

    A URL is cloned into workspace/. A PATH is read where it is. With neither, the project reviews
    workspace/, or else the repository that this folder is in. Existing files are left alone.

    It looks for review workflows, skills, commands, plugins and instruction files, and lists the
    reviewers that it finds in a new backtest/config.yaml.

    \b
    Examples:
      backtest init https://github.com/pallets/click
      backtest init ../shop
    """
    url = source if source and is_url(source) else None
    had_config = Project(start_folder()).config_file.exists()
    path = typed_path(source) if source and not url else None
    clone, discovery = init_project(start_folder(), url, path)
    project = Project(start_folder())
    say(f"Set up {shown(project.folder)}/ to review the repository at {shown(clone.root)}\n")
    say("Found:" if discovery.found else "Found no review workflow, skill, command or plugin.")
    for line in discovery.found:
        say(f"  {one_line(line)}")
    if discovery.reviewers and had_config:
        say(f"{shown(project.config_file)} was there, and is left as it is.")
    elif discovery.reviewers:
        say(f"Listed in {shown(project.config_file)}, where the first is the default.")
    if discovery.reviewers and url:
        say("A reviewer can run commands with your login. If it is not yours, read it first.")
    say("")
    steps = {}
    if project.config.reviewers or any(n.startswith("review-") for n in project.skill_names()):
        steps["backtest mine --judge"] = "paid: find past bugs, which a model checks and describes"
        steps["backtest run --dry-run"] = "see the login, endpoint, model and files it will use"
        steps["backtest run --limit 3"] = "try your reviewer on three bugs"
    else:
        steps["backtest mine"] = "find past bugs in the history"
        steps["backtest run --reviewer ruff"] = "a free first run, for Python code"
        steps["backtest run --reviewer claude --limit 3"] = "or codex, gemini, or your own"
    say("Next:")
    for step, purpose in steps.items():
        say(f"  {step.ljust(max(map(len, steps)))}  # {purpose}")
