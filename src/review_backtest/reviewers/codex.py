"""Codex: a skill or a prompt through `codex exec`, else its built-in review."""

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from review_backtest.llm.codex_events import CodexSession
from review_backtest.llm.events import json_lines, provider_error
from review_backtest.llm.prompts import ONLY_DATA, material
from review_backtest.reviewers.agent import OFFLINE_GIT, BuiltInOptions, PricedAgentOptions
from review_backtest.reviewers.protocol import Review
from review_backtest.reviewers.workflows.agent import WorkflowAgent, WorkflowOptions
from review_backtest.reviewers.workflows.inputs import Task
from review_backtest.staging.stage import Stage
from review_backtest.support.errors import CredentialsError, FileError, ReviewError
from review_backtest.support.files import read_text

_CONFIG = (
    'web_search="disabled"',
    "sandbox_workspace_write.network_access=false",
    "allow_login_shell=false",  # one would set PATH anew, without the stand-in for gh
)
# The list of skills would offer a personal one of the same name.
_NO_SKILLS = "skills.include_instructions=false"
# Beside `model`, the keys of the user's config.toml that choose it, or how much it thinks.
_MODEL_KEYS = ("model_reasoning_effort", "model_verbosity", "review_model")
_LONGEST_DESCRIPTION = 20_000
# What the program itself prints in place of an answer.
_NO_ANSWER = ("Reviewer failed to output", "Review was interrupted")


class CodexOptions(BuiltInOptions, PricedAgentOptions, WorkflowOptions):
    pass


class Codex(WorkflowAgent):
    Options = CodexOptions
    options: CodexOptions
    program = "codex"
    skill_folders = (".agents/skills", ".codex/skills", ".claude/skills")
    instructions = "AGENTS.md"

    def implied(self, root: Path) -> dict[str, Any]:
        own = users_config(self.options.env)
        keys = super().implied(root)
        is_chosen = self.options.workflow and self.with_keys(keys).plan(root).task.model
        settings = {key: own[key] for key in _MODEL_KEYS if key in own} | self.options.settings
        model = self.options.model or (None if is_chosen else own.get("model"))
        return keys | {"model": model, "settings": settings}

    def user_settings(self, root: Path) -> tuple[Mapping[str, str], str]:
        own = users_config(self.options.env)
        provider = own.get("model_providers", {}).get(own.get("model_provider"), {})
        return {}, str(provider.get("base_url") or own.get("openai_base_url"))

    def ask(self, stage: Stage, task: Task | None) -> Review:
        options = self.options
        model = options.model or (task.model if task else None)
        argv = [self.program, "exec", "--json", "--ephemeral", "--skip-git-repo-check"]
        argv += [f"--add-dir={stage.root / 'reviews'}"]
        argv += [f"--config={setting}" for setting in _CONFIG]
        argv += [f"--config={key}={json.dumps(value)}" for key, value in options.settings.items()]
        argv += [f"--model={model}"] if model else []
        asking, prompt = _as_step(stage, task) if task else self._as_configured(stage)
        done = stage.run(
            [*argv, *asking],
            cwd=stage.start,
            env=(task.env if task else {}) | OFFLINE_GIT,
            stdin=prompt.encode(errors="replace"),
            watch=_watch,
        )
        session = CodexSession(done)
        usage = session.usage(options, model)
        if session.failure:
            raise provider_error(f"codex: {session.failure}", usage)
        if session.said and session.said[-1].startswith(_NO_ANSWER):
            raise ReviewError(f"codex: {session.said[-1]}", usage)
        warnings = options.unenforced("codex", "allowed_tools", "max_turns", "budget")
        warnings += self.personal_instructions("CODEX_HOME", Path.home() / ".codex", "AGENTS.md")
        has_diff = task and "\n@@ -" in task.prompt  # then it needs no command to see the change
        doubt = session.blindness or (None if has_diff else session.idleness)
        return Review.of_messages(session.said, usage, warnings, doubt and f"codex: {doubt}")

    def _as_configured(self, stage: Stage) -> tuple[list[str], str]:
        """The last arguments, and the prompt."""
        argv = ["--sandbox=workspace-write", f"--config={_NO_SKILLS}"]
        if self.options.skill or self.options.prompt:
            return [*argv, "-"], self.prompt_with_skill_inlined(stage)
        if stage.change.base:  # the built-in review takes no prompt
            argv.append(f"--config=developer_instructions={_words_of(stage)}")
        return [*argv, "review", f"--base={stage.base_branch}"], ""


def _as_step(stage: Stage, task: Task) -> tuple[list[str], str]:
    argv = [f"--{name}={value}" for name in ("sandbox", "config") for value in task.flags[name]]
    argv.append(f"--add-dir={task.env['RUNNER_TEMP']}")
    if not any(name.startswith(Codex.skill_folders[:2]) for name in stage.files):
        argv.append(f"--config={_NO_SKILLS}")
    for schema in task.flags["output-schema"]:
        (stage.root / ".schema.json").write_text(schema, encoding="utf-8")
        argv.append(f"--output-schema={stage.root}/.schema.json")
    return [*argv, "-"], task.prompt


def users_config(env: Mapping[str, str]) -> dict[str, Any]:
    """Its config.toml, with the chosen profile laid over the rest."""
    path = Path({**os.environ, **env}.get("CODEX_HOME") or Path.home() / ".codex", "config.toml")
    try:
        settings = tomllib.loads(read_text(path)) if path.is_file() else {}
    except tomllib.TOMLDecodeError as error:
        raise FileError(path, None, f"not TOML: {error}. Correct it.") from None
    return {**settings, **settings.get("profiles", {}).get(settings.get("profile"), {})}


def _words_of(stage: Stage) -> str:
    """What the author said of the change, as a string in TOML."""
    said = material(title=stage.change.title, description=stage.change.body[:_LONGEST_DESCRIPTION])
    text = f"The pull request under review. {ONLY_DATA}\n\n{said}"
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "")


def _watch(line: str) -> None:
    for event in json_lines(line):
        if event.get("type") == "error" and "401 Unauthorized" in (message := event["message"]):
            raise CredentialsError(f"codex: {message}")
