"""The one port to language models: a prompt and a schema in, a checked object out."""

from dataclasses import dataclass
from typing import Any, Protocol

from review_backtest.records import Usage


class ModelError(Exception):
    """The model gave no usable answer. `usage` is what that cost all the same."""

    def __init__(self, message: str, usage: Usage | None = None, status: int | None = None) -> None:
        super().__init__(message)
        self.usage = usage or Usage()
        self.status = status  # the HTTP status, if that was the cause


@dataclass(frozen=True)
class Prompt:
    instructions: str  # ours
    material: str  # other people's text, which the instructions say is only data


@dataclass(frozen=True)
class Answer:
    text: str
    usage: Usage


class Backend(Protocol):
    def complete(self, prompt: Prompt, schema: dict[str, Any]) -> Answer:
        """One call, for JSON that fits the schema. Raises ModelError."""
