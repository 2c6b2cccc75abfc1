"""The commands and skills that a run-gemini-cli step has: the repository's, and its extensions'."""

import re
from collections.abc import Mapping
from pathlib import Path

from review_backtest.reviewers.claude_plugins import download
from review_backtest.reviewers.workflows.inputs import Task
from review_backtest.staging.checkout import ReviewerFile


def command_file(command: str) -> str:
    return f"commands/{command.replace(':', '/')}.toml"


def extension_folders(task: Task) -> list[Path]:
    return [download(source.split()[0]) for source in task.plugins]


def from_extensions(files: Mapping[str, ReviewerFile]) -> dict[str, ReviewerFile]:
    """Their commands and skills as the workspace's own, since it loads no extension in a stage."""
    moved = {
        f".gemini/{found[1]}": file
        for name, file in files.items()
        if (found := re.fullmatch(r"outside/[^/]+/((?:commands|skills)/.+)", name))
    }
    return {name: file for name, file in moved.items() if name not in files}
