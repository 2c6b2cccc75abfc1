"""`backtest init`."""

import click

from review_backtest.cli.common import say, start_folder, typed_path
from review_backtest.cli.starting import init_project, is_url
from review_backtest.project.folders import Project
from review_backtest.support.files import shown
from review_backtest.support.markdown import one_line


@click.command("init")
@click.argument("sources", nargs=-1, metavar="[URL|PATH]...")
def command(sources: tuple[str, ...]) -> None:
    """Set up a project in this folder.

    A URL is cloned into workspace/. A PATH is read where it is. With neither, the project reviews
    workspace/, or else the repository that this folder is in. Existing files are left alone.
    Several make one suite: the first has the reviewer, and the others go into repositories/.

    It looks for review workflows, skills, commands, plugins and instruction files, and lists the
    reviewers that it finds in a new backtest/config.yaml.

    \b
    Examples:
      backtest init https://github.com/pallets/click
      backtest init ../shop ../payments
    """
    had_config = Project(start_folder()).config_file.exists()
    started = init_project(start_folder(), [x if is_url(x) else typed_path(x) for x in sources])
    project, discovery = Project(start_folder()), started.discovery
    reviewed = ", ".join(project.named_clones) or f"the repository at {shown(started.clone.root)}"
    say(f"Set up {shown(project.folder)}/ to review {reviewed}\n")
    if started.to_add:
        say(f"Add to {shown(project.config_file)}, which is left as it is:\n  {started.to_add}\n")
    if had_config and started.for_merges:
        written = ", ".join(map(shown, started.for_merges))
        say(f"Wrote {written}, so that teammates' work merges.")
        say("From now on, new runs and reviews stay out of git.\n")
    say("Found:" if discovery.found else "Found no review workflow, skill, command or plugin.")
    for line in discovery.found:
        say(f"  {one_line(line)}")
    if discovery.reviewers and had_config:
        say(f"{shown(project.config_file)} was there, and is left as it is.")
    elif discovery.reviewers:
        say(f"Listed in {shown(project.config_file)}, where the first is the default.")
    if discovery.reviewers and any(map(is_url, sources)):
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
