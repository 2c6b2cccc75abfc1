"""One call to a model, with a prompt file and the diff."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, PositiveInt

from review_backtest.llm import claude
from review_backtest.llm.backends import check_backend, open_backend
from review_backtest.llm.claude_settings import MODEL_VARIABLES, read_claude_settings
from review_backtest.llm.events import provider_error
from review_backtest.llm.port import Backend, ModelError, Prompt
from review_backtest.llm.prompts import ONLY_DATA, material
from review_backtest.model.records import Severity
from review_backtest.project.config import AnyCase, ModelConfig, Prices
from review_backtest.reviewers.claude_project import model_keys
from review_backtest.reviewers.paths import located, staged_name
from review_backtest.reviewers.protocol import Review, Reviewer, ReviewerOptions
from review_backtest.reviewers.scripts import StagedScripts, script_files, unstaged_notes
from review_backtest.staging.checkout import write_files
from review_backtest.staging.stage import Stage
from review_backtest.support.commandline import CommandLine, is_file
from review_backtest.support.errors import BacktestError, ReviewError
from review_backtest.support.markdown import one_line


class SingleCallOptions(ReviewerOptions, Prices):
    prompt: str  # a file in the project
    backend: Annotated[Literal["claude", "anthropic", "openai", "command"], AnyCase] = "claude"
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    run: CommandLine | None = None
    max_tokens: PositiveInt | None = None
    settings: dict[str, Any] = {}  # noqa: RUF012  (those of `claude`, which resolving fills in)


class _Finding(BaseModel):
    path: str
    line: int | None
    severity: Severity
    perspective: str | None
    title: str
    description: str


class _Findings(BaseModel):
    findings: list[_Finding]


def _words_of(stage: Stage) -> dict[str, str]:
    """A range comes with what its author said of it."""
    said = {"title": stage.change.title, "description": stage.change.body}
    return {name: text for name, text in said.items() if text and stage.change.base}


class SingleCall(Reviewer):
    Options = SingleCallOptions
    options: SingleCallOptions
    paid = True
    needs_workspace = False

    def implied(self, root: Path) -> dict[str, Any]:
        if self.options.backend != "claude":
            return {}
        return model_keys(read_claude_settings(root, self.options.env), self.options)

    def route(self, root: Path) -> dict[str, str]:
        is_claude = self.options.backend == "claude"
        return read_claude_settings(root, self.options.env).route if is_claude else {}

    def files(self, root: Path) -> Iterable[str]:
        if not is_file(located(root, self.options.prompt)):
            raise BacktestError(
                f"a `model` reviewer's `prompt` names a file, and there is none at "
                f"'{one_line(self.options.prompt, 80)}'. Save the prompt in one, and give its path."
            )
        return [self.options.prompt]

    def backstage_files(self, root: Path) -> Iterable[str]:
        return script_files(self.options.run or "", root)

    def notes(self, root: Path) -> Iterable[str]:
        listed = [self.options.prompt, *self.options.files]
        return unstaged_notes(self.options.run or "", root, listed)

    def check(self) -> None:
        if self.options.backend == "command" and not self.options.run:
            raise ReviewError("`backend: command` needs `run`, the line that starts it.")
        check_backend(self._config(None))

    def review(self, stage: Stage) -> Review:
        # The prompt first, then whatever else `files` names, since the model has no tools.
        names = dict.fromkeys([staged_name(self.options.prompt), *stage.files])
        texts = [
            stage.files[name].content.decode("utf-8-sig", errors="replace")
            for name in names
            if not stage.files[name].backstage
        ]
        try:
            diff = stage.diff.read_bytes().decode(errors="replace")
            prompt = Prompt(
                "\n\n".join([*texts, ONLY_DATA]), material(**_words_of(stage), diff=diff)
            )
            stage.transcript += [prompt.instructions, prompt.material]
            backend = self._backend(stage)
            answer = backend.complete(prompt, _Findings.model_json_schema())
        except ModelError as error:
            raise provider_error(str(error), error.usage, error.status) from None
        stage.transcript.append(answer.text)
        return Review(answer.text, answer.usage)

    def _backend(self, stage: Stage) -> Backend:
        config, env = self._config(stage.timeout), {**os.environ, **self.options.env}
        if config.kind == "claude":
            root, own = stage.project_root or stage.root, self.options.env
            exported = {k: v for k, v in os.environ.items() if not MODEL_VARIABLES.fullmatch(k)}
            env = exported | read_claude_settings(root, own).unversioned | own
            return claude.Client(config, root, env, self.options.settings)
        if config.kind != "command":
            return open_backend(config, stage.root, env)
        write_files(stage.root, stage.files)
        scripts = StagedScripts(stage, config.run or "", self.options.files)
        line = shlex.join(map(scripts.place, shlex.split(config.run or "")))
        return open_backend(config.model_copy(update={"run": line}), stage.root, env)

    def _config(self, timeout: float | None) -> ModelConfig:
        keys = self.options.model_dump(include=set(ModelConfig.model_fields))
        return ModelConfig.model_validate(
            {**keys, "kind": self.options.backend, "timeout": timeout}
        )
