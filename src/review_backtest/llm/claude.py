"""The `claude` program, with whatever login it has, and no tools beyond reading a given tree."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from review_backtest.llm.claude_settings import read_claude_settings
from review_backtest.llm.events import claude_failure, claude_usage, json_lines
from review_backtest.llm.port import RETRIES, Answer, ModelError, Prompt
from review_backtest.llm.program import call, empty_folder, where_the_code_is, written
from review_backtest.project.config import ModelConfig

# Else an `@path` in the material would attach that file.
_ENV = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1", "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1"}


class Client:
    def __init__(
        self,
        config: ModelConfig,
        root: Path,
        env: Mapping[str, str],
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        """`env` already says where it goes. `settings` are a reviewer's, as they were resolved."""
        self._config = config
        # The user's settings are not loaded, since the model would follow them.
        users = read_claude_settings(root, env)
        self._login = {**users.login, **(users.models if settings is None else settings)}
        # Left alone, it retries a bad key for three minutes.
        retries = {"CLAUDE_CODE_MAX_RETRIES": str(RETRIES)}
        self._env = {**retries, **env, **_ENV}
        self._env.pop("CLAUDECODE", None)
        if config.base_url:
            self._env["ANTHROPIC_BASE_URL"] = config.base_url
        if config.api_key_env:
            self._env["ANTHROPIC_API_KEY"] = env.get(config.api_key_env, "")

    def complete(self, prompt: Prompt, schema: dict[str, Any]) -> Answer:
        argv = ["claude", "-p", "--output-format=json", "--no-session-persistence", "--safe-mode"]
        argv += ["--json-schema", json.dumps(schema), "--setting-sources", ""]
        argv += ["--permission-mode=dontAsk", "--tools", "Read,Grep,Glob" if prompt.tree else ""]
        argv += [f"--add-dir={prompt.tree}"] if prompt.tree else []
        argv += [f"--model={self._config.model}"] if self._config.model else []
        with empty_folder() as folder, empty_folder() as private:
            told = prompt.instructions + where_the_code_is(prompt.tree)
            argv += ["--system-prompt-file", str(written(folder / "instructions.txt", told))]
            # Outside its folder, where it could read the key that a helper's line may hold.
            argv += ["--settings", str(written(private / "login.json", json.dumps(self._login)))]
            done = call(self._config, argv, folder, self._env, prompt.material)
        results = [event for event in json_lines(done.stdout) if event.get("type") == "result"]
        if not results:
            raise ModelError(f"claude exited with {done.code}: {done.complaint or 'no output'}")
        result, usage = results[-1], claude_usage(results[-1])
        if cause := claude_failure(result):
            raise ModelError(f"claude: {cause}", usage, result.get("api_error_status"))
        if "structured_output" in result:
            return Answer(json.dumps(result["structured_output"], ensure_ascii=False), usage)
        return Answer(result.get("result") or "", usage)
