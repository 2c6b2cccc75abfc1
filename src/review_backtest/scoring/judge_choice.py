"""Which model judges: the one in the config, else the reviewer's own program or back end.

The judge is sent code and later fixes, so it goes only where the reviewer goes. A reviewer is
given here as the settings that it is launched with.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from review_backtest.llm.backends import AGENTS, backend_of
from review_backtest.llm.claude_settings import MODEL_VARIABLES, read_claude_settings
from review_backtest.llm.ledger import Ledger
from review_backtest.llm.model import JudgeChoice, Model
from review_backtest.model.run import ReviewerInfo
from review_backtest.project.config import ModelConfig
from review_backtest.project.folders import Project
from review_backtest.reviewers.snapshot import saved_settings, todays_settings
from review_backtest.support.errors import BacktestError
from review_backtest.support.files import digest, read_text

ADD_A_JUDGE = (
    "To add a judge, put `judge: {kind: claude}` in backtest/config.yaml. "
    "The other kinds are codex, gemini, anthropic, openai and command."
)

_UNKNOWN = "it is not known where code may be sent"
# Back ends that read the same variables for their server and login.
_FAMILIES = {"anthropic": "claude", "openai": "codex"}
_VARIABLES = {
    "claude": ("ANTHROPIC_", "CLAUDE_CODE_", "AWS_", "CLOUD_ML_"),
    "codex": ("OPENAI_", "CODEX_"),
    "gemini": ("GEMINI_", "GOOGLE_"),
}


@dataclass(frozen=True)
class JudgeOptions:
    """What the command line says of the judge."""

    off: bool = False
    verify: bool = False

    def verifies(self, project: Project) -> bool:
        return self.verify or (project.config.verify and not self.off)

    def choose(
        self, project: Project, reviewers: Iterable[Mapping[str, Any]]
    ) -> JudgeChoice | None:
        choice = None if self.off else choose_judge(project, reviewers)
        if not choice and self.verifies(project):
            flag = "--verify" if self.verify else "`verify: true`"
            remedy = "Leave out --no-judge." if self.off else ADD_A_JUDGE
            raise BacktestError(f"{flag} needs a judge. {remedy}")
        return choice


def choose_judge(project: Project, reviewers: Iterable[Mapping[str, Any]]) -> JudgeChoice | None:
    """One judge for all of these reviewers' settings. `auto` takes the first that has a model."""
    if project.config.judge:
        return _named(project, project.config.judge, reviewers)
    if project.config.judge_is_off:
        return None
    return next(filter(None, (_automatic(project, each) for each in reviewers)), None)


def open_judge(
    project: Project,
    choice: JudgeChoice | None,
    ledger: Ledger | None = None,
    *,
    stored_only: bool = False,
) -> Model | None:
    if not choice:
        return None
    stored_only = stored_only or bool(choice.doubt)
    return Model(choice, project.root, project.judge_answers, ledger, stored_only=stored_only)


def default_judge(project: Project) -> JudgeChoice | None:
    """For the commands that run no reviewer: the judge that a plain `backtest run` would have."""
    return choose_judge(project, filter(None, [_todays_if_sound(project, None)]))


def judge_of_past(project: Project, reviewers: Sequence[ReviewerInfo]) -> JudgeChoice | None:
    """For saved runs. It goes where their reviewer goes today, or else where it went."""
    known = filter(None, (_settings_of(project, reviewer) for reviewer in reviewers))
    if choice := choose_judge(project, known):
        return choice
    # Its kind alone finds the stored answers.
    kinds = [{"kind": each.kind} for each in reviewers if each.kind in AGENTS]
    if not (choice := choose_judge(project, kinds)):
        return None
    doubt = (
        f"reviewer '{reviewers[0].name}' is neither in backtest/config.yaml nor in reviews/, so "
        "it is not known where its code may be sent. Restore one of them, or name a `judge`."
    )
    return replace(choice, doubt=doubt)


def needed_judge(project: Project, ledger: Ledger | None = None) -> Model:
    choice = default_judge(project)
    if choice and choice.doubt:
        raise BacktestError(f"the judge is not asked, since {choice.doubt}")
    if judge := open_judge(project, choice, ledger):
        return judge
    raise BacktestError(f"--judge needs a model. {ADD_A_JUDGE}")


def _settings_of(project: Project, reviewer: ReviewerInfo) -> Mapping[str, Any] | None:
    today = _todays_if_sound(project, reviewer.name)
    if today and today["kind"] == reviewer.kind:
        return today
    return saved_settings(project, reviewer.name, reviewer.version)


@lru_cache(maxsize=16)  # a list of runs asks about the same few
def _todays_if_sound(project: Project, name: str | None) -> Mapping[str, Any] | None:
    try:
        return todays_settings(project, name)
    except BacktestError:  # there is none, or it is faulty, which `run` will say
        return None


def _named(
    project: Project, config: ModelConfig, reviewers: Iterable[Mapping[str, Any]]
) -> JudgeChoice:
    """Without a `base_url`, it takes the gateway and login of a reviewer on the same service."""
    if config.base_url or config.kind == "command":
        return _with_claudes_settings(project, JudgeChoice(config))
    try:
        alike = next(_on_the_same_service(project, config.kind, reviewers), {})
    except BacktestError as error:
        return JudgeChoice(config, doubt=f"{_UNKNOWN}: {error}")
    env = {k: v for k, v in alike.get("env", {}).items() if not MODEL_VARIABLES.fullmatch(k)}
    env.pop("GEMINI_MODEL", None)
    if alike.get("kind") == "command":  # the rest is for its own program
        env = {k: v for k, v in env.items() if k.startswith(_VARIABLES[_family(config.kind)])}
    key = alike.get("api_key_env")
    if url := alike.get("base_url"):
        if config.api_key_env not in (None, key):
            doubt = "the reviewer has a `base_url`, and the judge another key. Give it one too."
            return JudgeChoice(config, doubt=f"{_UNKNOWN}: {doubt}")
        config = config.model_copy(update={"base_url": url, "api_key_env": key})
    return _with_claudes_settings(project, JudgeChoice(config, env))


def _on_the_same_service(
    project: Project, kind: str, reviewers: Iterable[Mapping[str, Any]]
) -> Iterator[Mapping[str, Any]]:
    """Those given, and then those of the config."""

    def is_alike(reviewer: Mapping[str, Any]) -> bool:
        if reviewer["kind"] == "command":  # it may start that service's program
            own = re.findall(r"\w*(?:BASE_URL|_USE_\w+)", str(reviewer.get("env")))
            return any(name.startswith(_VARIABLES[_family(kind)]) for name in own)
        return _family(backend_of(reviewer) or "") == _family(kind)

    yield from filter(is_alike, reviewers)
    for name, keys in project.config.reviewers.items():
        typed = {key: str(x).strip().lower() for key, x in keys.items()}
        if is_alike({"kind": name, **typed, "env": keys.get("env")}):
            yield todays_settings(project, name)


def _family(backend: str) -> str:
    return _FAMILIES.get(backend, backend)


def _automatic(project: Project, reviewer: Mapping[str, Any]) -> JudgeChoice | None:
    """The same program, server and login, and never the model that is being tested."""
    kind = backend_of(reviewer)
    if not kind or (kind == "command" and "run" not in reviewer):
        return None
    env = reviewer.get("env", {})
    keys = {name: reviewer.get(name) for name in ("base_url", "api_key_env", "run")}
    if kind == "openai" and not keys["base_url"]:
        keys["base_url"] = {**os.environ, **env}.get("OPENAI_BASE_URL")
    # A server of one's own has no default model, so the first that judged there stays on.
    model_file = None
    if keys["base_url"] and reviewer.get("model"):
        model_file = project.judge_answers / f"model-{digest(kind, keys['base_url'])}.txt"
        first = read_text(model_file).strip() if model_file.exists() else None
        keys["model"] = first or reviewer["model"]
        if keys["model"] == reviewer["model"]:
            keys |= {name: reviewer.get(name) for name in ("input_price", "output_price")}
    config = ModelConfig.model_validate({"kind": kind, **keys})
    choice = JudgeChoice(config, env, automatic=True, model_file=model_file)
    return _with_claudes_settings(project, choice)


def _with_claudes_settings(project: Project, choice: JudgeChoice) -> JudgeChoice:
    """As for a reviewer, its own variables beat theirs, which beat the exported ones."""
    if choice.config.kind != "claude":
        return choice
    try:
        settings = read_claude_settings(project.root, choice.env)
    except BacktestError as error:
        return replace(choice, doubt=f"{_UNKNOWN}: {error}")
    return replace(choice, env={**settings.env, **choice.env})
