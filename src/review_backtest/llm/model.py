"""Asking a model: each answer is checked against a schema, and paid for once."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from review_backtest.llm import prices
from review_backtest.llm.answers import Answers, Check
from review_backtest.llm.backends import check_backend, is_own_server, open_backend
from review_backtest.llm.ledger import Ledger, Payee, RefusedError
from review_backtest.llm.port import Answer, Backend, ModelError, NotAskedError, Prompt
from review_backtest.model.run import JudgeUse
from review_backtest.project.config import ModelConfig
from review_backtest.support.commandline import scripts
from review_backtest.support.errors import CredentialsError, RateLimitError
from review_backtest.support.files import digest, write_atomic
from review_backtest.support.markdown import one_line

T = TypeVar("T", bound=BaseModel)
R = TypeVar("R")
Tree = Callable[[], AbstractContextManager[Path]]

# A judge that is down would otherwise cost a time-out for every verdict.
MAX_FAILURES_IN_A_ROW = 5

# These choose the model under test, which an automatic judge must not follow.
_MODEL_VARIABLES = ("ANTHROPIC_MODEL", "GEMINI_MODEL")

_USUAL_ANSWER_TOKENS = 600
_TOKENS_TO_READ_A_TREE = 50_000


@dataclass(frozen=True)
class JudgeChoice:
    """Which model judges, and the login that it is reached with."""

    config: ModelConfig
    env: Mapping[str, str] = field(default_factory=dict)
    automatic: bool = False
    doubt: str | None = None  # why it may not be asked, so that only its stored answers count
    model_file: Path | None = None  # where its model is remembered, once that has answered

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
        ledger: Ledger | None = None,
        *,
        stored_only: bool = False,
    ) -> None:
        """With `stored_only` it calls nothing, and a question with no stored answer fails."""
        self.choice = choice
        self.config = config = choice.config
        if not stored_only:
            check_backend(config)
        self.ledger = ledger or Ledger()
        self._root = root
        self._env, self._stored_only = {**os.environ, **choice.env}, stored_only
        self._why_not_asked = choice.doubt or "it has not been asked yet"
        for name in _MODEL_VARIABLES if choice.automatic else ():
            self._env.pop(name, None)
        self.identity = (
            config.model_dump(include={"kind", "model", "base_url", "run"}),
            [(root / name).read_bytes().hex() for name in scripts(config.run or "", root)],
        )
        self._answers = Answers(answers, self.identity)
        self._use = JudgeUse(name=choice.name, automatic=choice.automatic)
        self._priced_tokens = 0
        self._lock = threading.Lock()
        self._asking: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._asked: dict[str, ModelError | None] = {}
        self._failures_in_a_row = 0
        self._given_up: str | None = None
        self.refusal: str | None = None  # why the limit kept a question from being asked

    def ask(
        self,
        prompt: Prompt,
        schema: type[T],
        check: Check[T] | None = None,
        tree: Tree | None = None,
    ) -> T:
        """The model's answer. Raises ModelError, which `use` then lists.

        `check` can refuse an answer by raising ModelError. That answer is not bought again either.
        `tree` lays out files for the model to read, and is called only if the model is.
        In a dry run, a question with no stored answer is counted, and raises NotAskedError.
        """
        key = digest(
            self.identity, prompt.instructions, prompt.material, schema.model_json_schema()
        )
        with self._lock:
            asking = self._asking[key]
        with asking:
            if failure := self._asked.get(key):
                raise failure
            try:
                answer = self._stored(key, schema, check) or self._new(
                    key, prompt, schema, check, tree
                )
            except ModelError as error:
                self._asked[key] = error
                if not (self.ledger.dry_run and isinstance(error, NotAskedError)):
                    with self._lock:
                        self._use.failures.append(one_line(str(error), 300))
                raise
            self._asked[key] = None
            return answer

    def recall(self, about: str, schema: type[T]) -> T | None:
        """What `remember` kept of this model's answers."""
        part = self._answers.find(digest(self.identity, about), schema, None)
        with self._lock:
            self._use.reused += part is not None and about not in self._asked
            self._asked[about] = None
        return part

    def remember(self, about: str, part: BaseModel) -> None:
        """Keep a part of an answer that still holds when the rest of its question has changed."""
        if not (self.ledger.dry_run or self._stored_only):
            with suppress(OSError):  # the whole answer is stored
                self._answers.keep(digest(self.identity, about), self._answers.model, part, None)

    def estimate(self, tokens: int) -> float | None:
        """Dollars for a question of so many tokens."""
        if rate := self._answers.rate:
            return rate * _weight(tokens)
        return prices.estimate(self.config, tokens, _USUAL_ANSWER_TOKENS)

    def use(self) -> JudgeUse:
        with self._lock:
            return self._use.model_copy(deep=True, update={"model": self.answering})

    @property
    def answering(self) -> str | None:
        """The model that last answered, where a new release of its program can change that.

        The answers of another model are then not used, so that one model scores every side.
        """
        return self._answers.model

    @cached_property
    def payee(self) -> Payee:
        return Payee(
            f"the judge ({self._use.name})",
            "judge call",
            has_price=self.ledger.limit is None or prices.can_be_priced(self.config),
            on_own_server=is_own_server(self.config, self._env),
            is_free=self.config.is_free,
        )

    @cached_property
    def _backend(self) -> Backend:
        return open_backend(self.config, self._root, self._env)

    def _stored(self, key: str, schema: type[T], check: Check[T] | None) -> T | None:
        answer = self._answers.find(key, schema, check)
        with self._lock:
            self._use.reused += answer is not None and key not in self._asked
        return answer

    def _new(
        self,
        key: str,
        prompt: Prompt,
        schema: type[T],
        check: Check[T] | None,
        tree: Tree | None,
    ) -> T:
        if self._stored_only:
            raise NotAskedError(self._why_not_asked)
        tokens = len(prompt.instructions + prompt.material) // prices.CHARACTERS_TO_A_TOKEN
        tokens += _TOKENS_TO_READ_A_TREE if tree else 0
        if self.ledger.dry_run:
            self.ledger.count(self.payee, self.estimate(tokens))
            raise NotAskedError("not asked, as this is a dry run")
        try:
            with self.ledger.holding(self._answers.lock(key)):
                if answer := self._stored(key, schema, check):  # another process just got it
                    return answer
                given = self._call(prompt, schema, tree, tokens)
                model = given.usage.model if _may_change_model(self.config) else None
                answer = _checked(given.text, schema)
                self._answers.keep(key, model, answer, check)
                if self.choice.model_file:
                    write_atomic(self.choice.model_file, f"{self.config.model}\n")
                return answer
        except RefusedError as error:
            self.refusal = str(error)
            raise NotAskedError(f"not asked: {error}") from None
        except OSError as error:
            self._given_up = (
                f"an answer cannot be stored ({error.strerror}). Make room for reviews/"
            )
            raise NotAskedError(self._given_up) from None

    def _call(
        self, prompt: Prompt, schema: type[BaseModel], tree: Tree | None, tokens: int
    ) -> Answer:
        """A call that meets a rate limit beside others is made again, when fewer run at once."""
        estimate = None if self.ledger.limit is None else self.estimate(tokens)
        while True:
            with self.ledger.call(self.payee, _weight(tokens), estimate) as call:
                if self._given_up:
                    raise NotAskedError(f"not asked, after this failure: {self._given_up}")
                try:
                    with self._answers.room(), (tree or nullcontext)() as folder:
                        asked = replace(prompt, tree=folder) if folder else prompt
                        answer = self._backend.complete(asked, schema.model_json_schema())
                except ModelError as error:
                    cost = prices.with_cost(error.usage, self.config).cost
                    call.settle(cost, error.cause)
                    is_final = call.was_alone or not isinstance(error.cause, RateLimitError)
                    self._count(cost, tokens, error if is_final else None)
                    if is_final:
                        raise
                else:
                    call.settle(answer.usage.cost)
                    self._count(answer.usage.cost, tokens, None)
                    return answer

    def _count(self, cost: float | None, tokens: int, error: ModelError | None) -> None:
        with self._lock:
            self._use.asked += 1
            if cost is not None:
                self._use.cost = (self._use.cost or 0) + cost
            if cost:
                self._priced_tokens += _weight(tokens)
                self._answers.remember_rate((self._use.cost or 0) / self._priced_tokens)
            if not error or error.usage.output_tokens:
                self._failures_in_a_row = 0
                return
            self._failures_in_a_row += 1
            is_lasting = isinstance(error.cause, CredentialsError)
            if is_lasting or self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                self._given_up = str(error)


def _may_change_model(config: ModelConfig) -> bool:
    """Claude's aliases move too. Gemini picks one for each prompt, and so for all sides alike."""
    return config.kind == "claude" or not (config.model or config.kind in ("gemini", "command"))


def by_one_model(judge: Model | None, score: Callable[[], R]) -> R:
    """Score once more if a new model began to answer meanwhile, after stored answers were used."""
    before = judge and judge.answering
    scored = score()
    return scored if not judge or judge.answering == before else score()


def _weight(tokens: int) -> int:
    """A question's size with its answer, whose tokens cost about five times as much."""
    return tokens + 5 * _USUAL_ANSWER_TOKENS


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
