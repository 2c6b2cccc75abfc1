"""The one port to language models: a prompt and a schema in, a checked object out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from review_backtest.llm.events import provider_error
from review_backtest.project.config import ModelConfig
from review_backtest.support.errors import ReviewError
from review_backtest.support.usage import Usage

RETRIES = 3  # after a rate limit, a server error or a time-out


class ModelError(Exception):
    """The model gave no usable answer. `usage` is what that cost all the same."""

    def __init__(self, message: str, usage: Usage | None = None, status: int | None = None) -> None:
        super().__init__(message)
        self.usage = usage or Usage()
        self.status = status  # the HTTP status, if that was the cause

    @property
    def cause(self) -> ReviewError:
        """The same failure, of a class that tells a bad key and a busy provider from the rest."""
        return provider_error(str(self), self.usage, self.status)


class NotAskedError(ModelError):
    """The question was not put, as in a dry run or past the limit. Nothing failed."""


@dataclass(frozen=True)
class Prompt:
    instructions: str  # ours
    material: str  # other people's text, which the instructions say is only data
    tree: Path | None = None  # a folder to read, for the back ends that `can_read_a_tree`


@dataclass(frozen=True)
class Answer:
    text: str
    usage: Usage


class Backend(Protocol):
    def complete(self, prompt: Prompt, schema: dict[str, Any]) -> Answer:
        """One call, for JSON that fits the schema. Raises ModelError."""


def unfinished(config: ModelConfig, reason: str | None, usage: Usage) -> ModelError:
    """The error for an answer that stopped for a reason other than being complete."""
    if reason in ("refusal", "content_filter"):
        return ModelError("the model refused to answer", usage)
    if reason in ("length", "max_tokens", "model_context_window_exceeded"):
        cause = f"the answer was cut off at {config.max_tokens} tokens. Raise max_tokens"
        return ModelError(cause, usage)
    return ModelError(f"the model did not finish: its stop reason is {reason}", usage)
