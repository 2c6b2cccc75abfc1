"""Chat Completions through OpenAI's SDK, which Ollama, vLLM and llama.cpp serve too."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import openai

from review_backtest.llm.port import RETRIES, Answer, ModelError, Prompt, unfinished
from review_backtest.llm.prices import DEFAULT_MODELS, priced
from review_backtest.llm.prompts import strict_schema
from review_backtest.project.config import ModelConfig

# Some local servers give no reason, or their own name for the end of the text.
_FINISHED = ("stop", "eos", "eos_token", "end_turn", None, "")
# Code has about 4 characters to a token, when a run of one character counts as one.
_MOST_CHARACTERS_TO_A_TOKEN = 6
_SMALLEST_CONTEXT = 2048  # tokens. A prompt that fits any server was not cut, whatever the count


class Client:
    def __init__(self, config: ModelConfig, root: Path, env: Mapping[str, str]) -> None:
        self._config = config
        self._key_name = config.api_key_env or "OPENAI_API_KEY"
        self._url = config.base_url or env.get("OPENAI_BASE_URL")
        # Local servers need no key, and the SDK insists on one.
        self._key = env.get(self._key_name) or ("none" if self._url else None)
        # OpenAI's newer models refuse the older name, and other servers ignore the newer one.
        self._limit_name = "max_tokens" if self._url else "max_completion_tokens"

    def complete(self, prompt: Prompt, schema: dict[str, Any]) -> Answer:
        config = self._config
        if not self._key:
            raise ModelError(f"{self._key_name} is not set", status=401)
        try:
            reply = self._reply(prompt, schema)
            choice, tally = reply.choices[0], reply.usage
        except openai.APIError as error:
            status = getattr(error, "status_code", None)
            raise ModelError(f"openai: {error.message}", status=status) from None
        except (AttributeError, IndexError, TypeError):  # the SDK hands on any reply of status 200
            raise ModelError("the server's reply is not a completion. Check base_url") from None
        tokens = [getattr(tally, name, None) for name in ("prompt_tokens", "completion_tokens")]
        usage = priced(config, tokens[0], tokens[1], reply.model)
        reason = "refusal" if choice.message.refusal else choice.finish_reason
        if reason not in _FINISHED:
            raise unfinished(config, reason, usage)
        if self._url and tokens[0] and _was_cut(prompt, tokens[0]):
            raise ModelError(
                f"the server read only {tokens[0]:,} tokens of a far longer prompt. Raise its "
                "context length: for Ollama, start it with OLLAMA_CONTEXT_LENGTH=32768",
                usage,
            )
        return Answer(choice.message.content or "", usage)

    def _reply(self, prompt: Prompt, schema: dict[str, Any]) -> Any:
        config = self._config
        request: dict[str, Any] = {
            "model": config.model or DEFAULT_MODELS[config.kind],
            "messages": [
                {"role": "system", "content": prompt.instructions},
                {"role": "user", "content": prompt.material},
            ],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": strict_schema(schema)},
            },
        }
        with openai.OpenAI(
            api_key=self._key, base_url=self._url, timeout=config.timeout, max_retries=RETRIES
        ) as client:
            limit: dict[str, Any] = {self._limit_name: config.max_tokens}
            try:
                return client.chat.completions.create(**request, **limit)
            except openai.BadRequestError as error:
                # An OpenAI model behind another address, as on Azure, names what it wants.
                if "max_tokens" not in limit or "max_completion_tokens" not in error.message:
                    raise
            self._limit_name = "max_completion_tokens"
            return client.chat.completions.create(
                **request, max_completion_tokens=config.max_tokens
            )


def _was_cut(prompt: Prompt, tokens: int) -> bool:
    """Ollama drops what does not fit its context, and tells only by the count."""
    characters = sum(1 for _ in itertools.groupby(prompt.instructions + prompt.material))
    return characters > max(tokens, _SMALLEST_CONTEXT) * _MOST_CHARACTERS_TO_A_TOKEN
