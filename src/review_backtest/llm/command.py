"""Any program as a model: the prompt on standard input, and JSON out."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from review_backtest.llm.events import claude_usage, json_lines, without_cost_line
from review_backtest.llm.port import Answer, ModelError, Prompt
from review_backtest.llm.prices import CHARACTERS_TO_A_TOKEN, priced
from review_backtest.llm.prompts import schema_in_words
from review_backtest.project.config import ModelConfig
from review_backtest.support import processes


class Client:
    def __init__(self, config: ModelConfig, root: Path, env: Mapping[str, str]) -> None:
        self._config, self._root, self._env = config, root, env

    def complete(self, prompt: Prompt, schema: dict[str, Any]) -> Answer:
        text = f"{prompt.instructions}\n\n{prompt.material}\n\n{schema_in_words(schema)}"
        try:
            done = processes.run(
                shlex.split(self._config.run or ""),
                cwd=self._root,
                env=self._env,
                stdin=text.encode(errors="replace"),
                timeout=self._config.timeout,
            )
        except processes.ProcessError as error:
            raise ModelError(f"the command {error}") from None
        usage = claude_usage(next(reversed(json_lines(done.stdout)), {}))
        if usage.cost is None:  # a command need not even count its tokens
            tokens_in = usage.input_tokens or len(text) // CHARACTERS_TO_A_TOKEN
            tokens_out = usage.output_tokens or len(done.stdout) // CHARACTERS_TO_A_TOKEN
            model = usage.model or self._config.model
            usage.cost = priced(self._config, tokens_in, tokens_out, model).cost
        if done.code:
            cause = done.complaint or "no output"
            raise ModelError(f"the command exited with {done.code}: {cause}", usage)
        return Answer(without_cost_line(done.stdout) or done.stdout, usage)
