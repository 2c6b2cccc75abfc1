"""Keeping secrets and this machine's paths out of records, which get shared."""

import os
import re
from pathlib import Path

from review_backtest.project import Project
from review_backtest.running.snapshot import Snapshot
from review_backtest.staging.area import STAGE_PATH

_SECRET_NAME = re.compile(r"(?i)key|token|secret|passw|credential")


class Scrubber:
    def __init__(self, project: Project, snapshot: Snapshot) -> None:
        variables = [*os.environ.items(), *snapshot.config.get("env", {}).items()]
        self._secrets = [v for name, v in variables if _SECRET_NAME.search(name) and len(v) >= 8]
        folders = {project.clone: "workspace", project.root: ".", Path.home(): "~"}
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
