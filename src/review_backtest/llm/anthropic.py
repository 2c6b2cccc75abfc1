"""The Anthropic Messages API, through its SDK."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anthropic

from review_backtest.llm.port import RETRIES, Answer, ModelError, Prompt, unfinished
from review_backtest.llm.prices import DEFAULT_MODELS, priced
from review_backtest.project.config import ModelConfig


class Client:
    def __init__(self, config: ModelConfig, root: Path, env: Mapping[str, str]) -> None:
        self._config = config
        self._key_name = config.api_key_env or "ANTHROPIC_API_KEY"
        self._key = env.get(self._key_name)
        self._token = None if config.api_key_env else env.get("ANTHROPIC_AUTH_TOKEN")
        self._url = config.base_url or env.get("ANTHROPIC_BASE_URL")

    def complete(self, prompt: Prompt, schema: dict[str, Any]) -> Answer:
        config = self._config
        if not self._key and not self._token:
            raise ModelError(f"{self._key_name} is not set", status=401)
        try:
            with anthropic.Anthropic(
                api_key=self._key or None,
                auth_token=self._token or None,
                base_url=self._url,
                timeout=config.timeout,
                max_retries=RETRIES,
            ) as client:
                message = client.messages.create(
                    model=config.model or DEFAULT_MODELS[config.kind],
                    max_tokens=config.max_tokens,
                    system=prompt.instructions,
                    messages=[{"role": "user", "content": prompt.material}],
                    output_config={
                        "format": {
                            "type": "json_schema",
                            "schema": anthropic.transform_schema(schema),
                        }
                    },
                )
            tally = message.usage
            usage = priced(config, tally.input_tokens, tally.output_tokens, message.model)
        except anthropic.APIError as error:
            status = getattr(error, "status_code", None)
            raise ModelError(f"anthropic: {error.message}", status=status) from None
        except AttributeError:  # the SDK hands on whatever came with status 200
            raise ModelError("the server's reply is not a message. Check base_url") from None
        if message.stop_reason not in ("end_turn", "stop_sequence"):
            raise unfinished(config, message.stop_reason, usage)
        return Answer("".join(part.text for part in message.content if part.type == "text"), usage)
