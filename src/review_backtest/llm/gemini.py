"""The `gemini` program, with whatever login it has, and no tools beyond reading a given tree."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from review_backtest.llm.gemini_events import GeminiSession
from review_backtest.llm.port import RETRIES, Answer, ModelError, Prompt
from review_backtest.llm.program import call, empty_folder, where_the_code_is, written
from review_backtest.llm.prompts import schema_in_words
from review_backtest.project.config import ModelConfig

_READING = ("read_file", "grep_search", "glob", "list_directory")
_SETTINGS = {
    "advanced": {"ignoreLocalEnv": True},
    "context": {"fileName": "GEMINI.md", "includeDirectoryTree": False},
    "experimental": {"enableAgents": False},
    "general": {"maxAttempts": RETRIES + 1},
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
}


class Client:
    def __init__(self, config: ModelConfig, root: Path, env: Mapping[str, str]) -> None:
        self._config = config
        # `--skip-trust` comes too late for the folder's own settings to load.
        self._env = {**env, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        if config.base_url:
            self._env["GOOGLE_GEMINI_BASE_URL"] = config.base_url
        if config.api_key_env:
            self._env["GEMINI_API_KEY"] = env.get(config.api_key_env, "")

    def complete(self, prompt: Prompt, schema: dict[str, Any]) -> Answer:
        config = self._config
        argv = ["gemini", "--output-format=stream-json", "--approval-mode=default"]
        argv += ["--extensions=none", "--allowed-mcp-server-names=none"]
        argv += ["--prompt=Answer now, as you were instructed."]
        argv += [f"--model={config.model}"] if config.model else []
        with empty_folder() as outer:
            folder = outer / "start"
            folder.mkdir()
            tree = prompt.tree and _copy_without_instructions(prompt.tree, folder / "code")
            settings = _SETTINGS | {"tools": {"core": _READING if tree else []}}
            written(folder / ".gemini" / "settings.json", json.dumps(settings))
            told = f"{prompt.instructions}{where_the_code_is(tree)}\n\n{schema_in_words(schema)}"
            env = self._env | {"GEMINI_SYSTEM_MD": str(written(outer / "instructions.md", told))}
            session = GeminiSession(call(config, argv, folder, env, prompt.material))
        if session.failure:
            raise ModelError(f"gemini: {session.failure}", session.usage(config), session.status)
        return Answer(session.said[-1], session.usage(config))


def _copy_without_instructions(tree: Path, copy: Path) -> Path:
    """It takes in the GEMINI.md beside any file that it reads, and no setting stops that."""
    ignore = shutil.ignore_patterns("GEMINI.md", ".geminiignore")
    return shutil.copytree(tree, copy, symlinks=True, ignore=ignore)
