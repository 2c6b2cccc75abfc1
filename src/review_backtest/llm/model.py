"""Asking a model: each answer is checked against a schema, and paid for once."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from review_backtest.llm.backends import check_backend, open_backend
from review_backtest.llm.port import Backend, ModelError, Prompt
from review_backtest.model.records import JudgeUse
from review_backtest.project.config import ModelConfig
from review_backtest.support.commandline import scripts
from review_backtest.support.files import digest, write_atomic
from review_backtest.support.markdown import one_line

T = TypeVar("T", bound=BaseModel)
Tree = Callable[[], AbstractContextManager[Path]]

# A judge that is down would otherwise cost a time-out for every verdict.
MAX_FAILURES_IN_A_ROW = 5

# These choose the model under test, which an automatic judge must not follow.
_MODEL_VARIABLES = ("ANTHROPIC_MODEL", "GEMINI_MODEL")

# Held while a question is out, so that two sides with the same review do not both pay for it.
_asking: dict[Path, threading.Lock] = defaultdict(threading.Lock)


class SpendLimit(Protocol):
    @property
    def exhausted(self) -> bool: ...

    def add(self, cost: float | None) -> None: ...


@dataclass(frozen=True)
class JudgeChoice:
    """Which model judges, and the login that it is reached with."""

    config: ModelConfig
    env: Mapping[str, str] = field(default_factory=dict)
    automatic: bool = False

    @property
    def name(self) -> str:
        return " ".join(filter(None, (self.config.kind, self.config.model)))


class Model:
    """Safe to call from several threads. It puts each question once, and keeps its own account."""

    def __init__(
        self,
        choice: JudgeChoice,
        root: Path,
        answers: Path,
        spend_limit: SpendLimit | None = None,
        *,
        stored_only: bool = False,
    ) -> None:
        """With `stored_only` it calls nothing, and a question with no stored answer fails."""
        self.config = config = choice.config
        if not stored_only:
            check_backend(config)
        self._root, self._answers, self._spend_limit = root, answers, spend_limit
        self._env, self._stored_only = {**os.environ, **choice.env}, stored_only
        for name in _MODEL_VARIABLES if choice.automatic else ():
            self._env.pop(name, None)
        self.identity = (
            config.model_dump(include={"kind", "model", "base_url", "run"}),
            [(root / name).read_bytes().hex() for name in scripts(config.run or "", root)],
        )
        self._use = JudgeUse(name=choice.name, automatic=choice.automatic)
        self._lock = threading.Lock()
        self._asked: dict[str, ModelError | None] = {}
        self._failures_in_a_row = 0
        self._given_up: str | None = None
        self.ran_out_of_money = False

    def ask(
        self,
        prompt: Prompt,
        schema: type[T],
        check: Callable[[T], object] | None = None,
        tree: Tree | None = None,
    ) -> T:
        """The model's answer. Raises ModelError, which `use` then lists.

        `check` can refuse an answer by raising ModelError, and that answer is not stored.
        `tree` lays out files for the model to read, and is called only if the model is.
        """
        key = digest(
            self.identity, prompt.instructions, prompt.material, schema.model_json_schema()
        )
        path = self._answers / f"{key}.json"
        with _asking[path]:
            if failure := self._asked.get(key):
                raise failure
            if answer := _saved(path, schema):
                with self._lock:
                    self._use.reused += key not in self._asked
            else:
                try:
                    answer = _checked(self._call(prompt, schema, tree), schema)
                    if check:
                        check(answer)
                except ModelError as error:
                    with self._lock:
                        self._use.failures.append(one_line(str(error), 300))
                    self._asked[key] = error
                    raise
                write_atomic(path, answer.model_dump_json(indent=1) + "\n")
            self._asked[key] = None
            return answer

    def stop(self) -> None:
        """Start no further call, as the command is ending."""
        self._given_up = "interrupted"

    def use(self) -> JudgeUse:
        with self._lock:
            return self._use.model_copy(deep=True)

    @cached_property
    def _backend(self) -> Backend:
        return open_backend(self.config, self._root, self._env)

    def _call(self, prompt: Prompt, schema: type[BaseModel], tree: Tree | None) -> str:
        if self._stored_only:
            raise ModelError("it has not been asked yet")
        if self._given_up:
            raise ModelError(f"not asked, after this failure: {self._given_up}")
        if self._spend_limit and self._spend_limit.exhausted:
            self.ran_out_of_money = True
            raise ModelError("not asked, since --max-cost was reached")
        try:
            with tree() if tree else nullcontext() as folder:
                asked = replace(prompt, tree=folder) if folder else prompt
                answer = self._backend.complete(asked, schema.model_json_schema())
        except ModelError as error:
            self._count(error.usage.cost, None if error.usage.output_tokens else error)
            raise
        self._count(answer.usage.cost, None)
        return answer.text

    def _count(self, cost: float | None, unreached: ModelError | None) -> None:
        with self._lock:
            self._use.asked += 1
            if cost is not None:
                self._use.cost = (self._use.cost or 0) + cost
            self._failures_in_a_row = self._failures_in_a_row + 1 if unreached else 0
            if unreached and (
                unreached.is_lasting or self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW
            ):
                self._given_up = str(unreached)
        if self._spend_limit:
            self._spend_limit.add(cost)


def _saved(path: Path, schema: type[T]) -> T | None:
    try:
        return schema.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _checked(text: str, schema: type[T]) -> T:
    """Models that cannot be held to a schema put thoughts, a fence or a sentence around it."""
    if "</think>" in text and not text.lstrip().startswith("{"):
        text = text.partition("</think>")[2]
    body = text[text.find("{") : text.rfind("}") + 1]
    try:
        return schema.model_validate_json(body)
    except ValidationError as errors:
        error = errors.errors()[0]
    if not error["loc"]:
        raise ModelError(f"the answer is not JSON: {one_line(text, 80) or 'no output'}")
    where = ".".join(map(str, error["loc"]))
    raise ModelError(f"the answer does not fit its schema: {where}: {error['msg']}")
