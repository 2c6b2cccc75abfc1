"""`backtest/config.yaml`. Every key is optional."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ModelWrapValidatorHandler,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    field_validator,
    model_validator,
)

from review_backtest.support.commandline import CommandLine
from review_backtest.support.yamlfile import Settings, key_name

AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,63}", name):
        raise ValueError("this name is also a folder's: use letters, digits, '.', '_', '-'")
    return name


class Prices(Settings):
    """Dollars for a million tokens, for whatever reports tokens and no cost."""

    input_price: NonNegativeFloat | None = None
    output_price: NonNegativeFloat | None = None

    @property
    def is_free(self) -> bool:
        return self.input_price == self.output_price == 0


class ModelConfig(Prices):
    """How to reach a language model."""

    kind: Annotated[Literal["claude", "codex", "gemini", "anthropic", "openai", "command"], AnyCase]
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    run: CommandLine | None = None
    timeout: PositiveFloat = 300
    max_tokens: PositiveInt = 8192

    @model_validator(mode="after")
    def _has_command(self) -> "ModelConfig":
        if self.kind == "command" and not self.run:
            raise ValueError("a `command` needs `run`, the line that starts it")
        return self


class Limits(Settings):
    diff_bytes: PositiveInt = 2_000_000
    review_bytes: PositiveInt = 2_000_000


MetricClass = Literal["blocking", "optimization", "informational"]


class MetricSettings(Settings):
    kind: Annotated[MetricClass, AnyCase] | None = Field(None, alias="class")
    min: str | None = None
    max: str | None = None
    tolerance: str | None = None


class GateConfig(Settings):
    metrics: dict[Annotated[str, BeforeValidator(key_name)], MetricSettings] = {}  # noqa: RUF012


class Config(Settings):
    repository: str | None = None
    repositories: dict[Annotated[str, AfterValidator(_folder_name)], str] = {}  # noqa: RUF012
    branch: str | None = None
    sandbox: bool | None = None  # None is `auto`
    # Each kind of reviewer checks its own keys.
    reviewers: dict[Annotated[str, AfterValidator(_folder_name)], dict[str, Any]] = {}  # noqa: RUF012
    judge: ModelConfig | None = None  # None is `auto`, unless `judge_is_off`
    verify: bool = False
    limits: Limits = Limits()
    gate: GateConfig = GateConfig()

    _judge_is_off: bool = PrivateAttr(False)

    @property
    def judge_is_off(self) -> bool:
        return self._judge_is_off

    @model_validator(mode="wrap")
    @classmethod
    def _judge_in_a_word(cls, data: object, check: ModelWrapValidatorHandler[Self]) -> Self:
        """`auto`, `none`, or a kind alone."""
        keys = (
            {key_name(key): value for key, value in data.items()} if isinstance(data, dict) else {}
        )
        if not isinstance(keys.get("judge"), str | bool):
            return check(data)
        word = str(keys["judge"]).strip().lower()
        is_off = word in ("none", "false")
        config = check(
            keys | {"judge": None if is_off or word in ("auto", "true") else {"kind": word}}
        )
        config._judge_is_off = is_off
        return config

    @field_validator("sandbox", mode="before")
    @classmethod
    def _auto(cls, value: object) -> object:
        word = str(value).lower()
        if word not in ("auto", "true", "false"):
            raise ValueError("should be auto, true or false")
        return None if word == "auto" else word == "true"

    @field_validator("reviewers")
    @classmethod
    def _spell_options(cls, value: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        return {name: {key_name(k): v for k, v in keys.items()} for name, keys in value.items()}
