"""The `claude` program, with whatever login it has, and no tools."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from review_backtest import processes
from review_backtest.config import ModelConfig
from review_backtest.llm.events import claude_failure, claude_usage, json_lines
from review_backtest.llm.port import RETRIES, Answer, ModelError, Prompt


class Client:
    def __init__(self, config: ModelConfig, root: Path, env: Mapping[str, str]) -> None:
        self._config = config
        # Left alone, it retries a bad key for three minutes.
        self._env = {"CLAUDE_CODE_MAX_RETRIES": str(RETRIES), **env}
        self._env.pop("CLAUDECODE", None)
        if config.base_url:
            self._env["ANTHROPIC_BASE_URL"] = config.base_url
        if config.api_key_env:
            self._env["ANTHROPIC_API_KEY"] = env.get(config.api_key_env, "")

    def complete(self, prompt: Prompt, schema: dict[str, Any]) -> Answer:
        argv = ["claude", "-p", "--output-format=json", "--no-session-persistence", "--safe-mode"]
        argv += ["--tools", "", "--json-schema", json.dumps(schema)]
        argv += [f"--model={self._config.model}"] if self._config.model else []
        # An empty folder, so that no project's settings load.
        with tempfile.TemporaryDirectory() as folder:
            instructions = Path(folder, "instructions.txt")
            instructions.write_bytes(prompt.instructions.encode(errors="replace"))
            try:
                done = processes.run(
                    [*argv, "--system-prompt-file", str(instructions)],
                    cwd=Path(folder),
                    env=self._env,
                    stdin=prompt.material.encode(errors="replace"),
                    timeout=self._config.timeout,
                )
            except processes.ProcessError as error:
                raise ModelError(f"claude: {error}") from None
        results = [event for event in json_lines(done.stdout) if event.get("type") == "result"]
        if not results:
            raise ModelError(f"claude exited with {done.code}: {done.complaint or 'no output'}")
        result, usage = results[-1], claude_usage(results[-1])
        if cause := claude_failure(result):
            raise ModelError(f"claude: {cause}", usage, result.get("api_error_status"))
        if "structured_output" in result:
            return Answer(json.dumps(result["structured_output"], ensure_ascii=False), usage)
        return Answer(result.get("result") or "", usage)
