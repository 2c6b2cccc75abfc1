"""Keeping secrets and this machine's paths out of records, which get shared."""

import contextlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from review_backtest.llm.claude_settings import read_claude_settings
from review_backtest.project.folders import Project
from review_backtest.reviewers.snapshot import is_secret
from review_backtest.staging.area import STAGE_PATH
from review_backtest.support.errors import FileError


def secrets(env: Mapping[str, str]) -> list[str]:
    """The values of the secret variables of this process, and of those in `env`."""
    variables = [*os.environ.items(), *env.items()]
    return [value for name, value in variables if is_secret(name, value)]


class Scrubber:
    def __init__(self, project: Project, reviewer_config: Mapping[str, Any]) -> None:
        env = reviewer_config.get("env", {})
        self._secrets = secrets(env)
        with contextlib.suppress(FileError):  # then claude does not start, and says why
            self._secrets += secrets(read_claude_settings(project.root, env).env)
        clones = dict.fromkeys([*project.named_clones.values(), project.clone], "workspace")
        folders = clones | {project.root: ".", Path.home(): "~"}
        self._folders = [
            (re.compile(rf"(?<![\w.]){re.escape(str(folder))}(?![\w.-])"), short)
            for folder, short in folders.items()
            if folder and len(folder.parts) > 1
        ]

    def without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return text

    def __call__(self, text: str) -> str:
        text = STAGE_PATH.sub("", self.without_secrets(text))
        for folder, short in self._folders:
            text = folder.sub(short, text)
        return text
