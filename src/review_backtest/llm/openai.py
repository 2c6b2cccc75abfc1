"""Chat Completions through OpenAI's SDK, which Ollama, vLLM and llama.cpp serve too."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import openai

from review_backtest.config import ModelConfig
from review_backtest.llm.port import RETRIES, Answer, ModelError, Prompt, cut_off, priced

DEFAULT_MODEL = "gpt-5.5"


class Client:
    def __init__(self, config: ModelConfig, root: Path, env: Mapping[str, str]) -> None:
        self._config = config
        self._key_name = config.api_key_env or "OPENAI_API_KEY"
        self._url = config.base_url or env.get("OPENAI_BASE_URL")
        # Local servers need no key, and the SDK insists on one.
        self._key = env.get(self._key_name) or ("none" if self._url else None)

    def complete(self, prompt: Prompt, schema: dict[str, Any]) -> Answer:
        config = self._config
        if not self._key:
            raise ModelError(f"{self._key_name} is not set", status=401)
        # OpenAI's newer models refuse the older name, and other servers ignore the newer one.
        limit: dict[str, Any] = {
            "max_tokens" if self._url else "max_completion_tokens": config.max_tokens
        }
        try:
            with openai.OpenAI(
                api_key=self._key, base_url=self._url, timeout=config.timeout, max_retries=RETRIES
            ) as client:
                reply = client.chat.completions.create(
                    model=config.model or DEFAULT_MODEL,
                    messages=[
                        {"role": "system", "content": prompt.instructions},
                        {"role": "user", "content": prompt.material},
                    ],
                    response_format={
                        "type": "json_schema",
                        "json_schema": {
                            "name": "answer",
                            "strict": True,
                            "schema": _strict(schema),
                        },
                    },
                    **limit,
                )
            choice, tally = reply.choices[0], reply.usage
        except openai.APIError as error:
            status = getattr(error, "status_code", None)
            raise ModelError(f"openai: {error.message}", status=status) from None
        except (
            AttributeError,
            IndexError,
            TypeError,
        ):  # the SDK hands on any reply with status 200
            raise ModelError("the server's reply is not a completion. Check base_url") from None
        tokens = [getattr(tally, name, None) for name in ("prompt_tokens", "completion_tokens")]
        usage = priced(config, tokens[0], tokens[1], reply.model)
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise ModelError("the model refused to answer", usage)
        if choice.finish_reason == "length":
            raise cut_off(config, usage)
        return Answer(choice.message.content or "", usage)


def _strict(schema: Any) -> Any:
    """Strict mode wants every object closed, every key required, and no defaults."""
    if isinstance(schema, list):
        return list(map(_strict, schema))
    if not isinstance(schema, dict):
        return schema
    strict = {key: _strict(value) for key, value in schema.items() if key != "default"}
    if schema.get("type") == "object":
        strict |= {"additionalProperties": False, "required": list(schema.get("properties", {}))}
    return strict
