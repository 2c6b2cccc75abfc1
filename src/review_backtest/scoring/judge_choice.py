"""Choosing the judge: the one in the config, else the reviewer's own program or back end."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from review_backtest.llm.ledger import Ledger
from review_backtest.llm.model import JudgeChoice, Model
from review_backtest.project.config import ModelConfig
from review_backtest.project.folders import Project
from review_backtest.reviewers import registry
from review_backtest.support.errors import BacktestError
from review_backtest.support.files import digest, read_text, write_atomic

ADD_A_JUDGE = (
    "To add a judge, put `judge: {kind: claude}` in backtest/config.yaml. "
    "The other kinds are codex, gemini, anthropic, openai and command."
)

_AGENTS = ("claude", "codex", "gemini")


@dataclass(frozen=True)
class JudgeOptions:
    """What the command line says of the judge."""

    off: bool = False
    verify: bool = False
    required: bool = False

    def verifies(self, project: Project) -> bool:
        return self.verify or (project.config.verify and not self.off)

    def choose(
        self, project: Project, reviewers: Iterable[Mapping[str, Any]]
    ) -> JudgeChoice | None:
        choice = None if self.off else choose_judge(project, reviewers)
        if not choice and (self.required or self.verifies(project)):
            flag = (
                "--judge-all" if self.required else "--verify" if self.verify else "`verify: true`"
            )
            remedy = "Leave out --no-judge." if self.off else ADD_A_JUDGE
            raise BacktestError(f"{flag} needs a judge. {remedy}")
        return choice


def choose_judge(project: Project, reviewers: Iterable[Mapping[str, Any]]) -> JudgeChoice | None:
    """One judge for all of these reviewers' settings. `auto` takes the first that has a model."""
    if project.config.judge:
        return JudgeChoice(project.config.judge)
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
    return Model(choice, project.root, project.judge_answers, ledger, stored_only=stored_only)


def default_judge(project: Project) -> JudgeChoice | None:
    """For the commands that run no reviewer: the judge that a plain `backtest run` would have."""
    try:
        reviewers = [registry.find(project, None)[1].options.model_dump(exclude_defaults=True)]
    except BacktestError:  # there is none, or it is faulty, which `run` will say
        reviewers = []
    return choose_judge(project, reviewers)


def needed_judge(project: Project, ledger: Ledger | None = None) -> Model:
    if judge := open_judge(project, default_judge(project), ledger):
        return judge
    raise BacktestError(f"--judge needs a model. {ADD_A_JUDGE}")


def _automatic(project: Project, reviewer: Mapping[str, Any]) -> JudgeChoice | None:
    """The same program, server and login, and never the model that is being tested."""
    env = reviewer.get("env", {})
    kind = reviewer.get("backend", "claude") if reviewer["kind"] == "model" else reviewer["kind"]
    if reviewer["kind"] not in (*_AGENTS, "model") or (kind == "command" and "run" not in reviewer):
        return None
    keys = {name: reviewer.get(name) for name in ("base_url", "api_key_env", "run")}
    keys["base_url"] = keys["base_url"] or _server(kind, env)
    if keys["base_url"] and reviewer.get("model"):
        keys |= _first_model(project, kind, keys["base_url"], reviewer)
    return JudgeChoice(ModelConfig.model_validate({"kind": kind, **keys}), env, automatic=True)


def _server(kind: str, env: Mapping[str, str]) -> str | None:
    return {**os.environ, **env}.get("OPENAI_BASE_URL") if kind == "openai" else None


def _first_model(
    project: Project, kind: str, server: str, reviewer: Mapping[str, Any]
) -> dict[str, Any]:
    """A server of one's own has no default model, so the first that was seen there stays on."""
    path = project.judge_answers / f"model-{digest(kind, server)}.txt"
    if not path.exists() or not read_text(path).strip():
        write_atomic(path, f"{reviewer['model']}\n")
    model = read_text(path).strip()
    prices = ("input_price", "output_price") if model == reviewer["model"] else ()
    return {"model": model, **{name: reviewer.get(name) for name in prices}}
