"""Claude Code: a skill, a prompt, a plugin, a workflow's step, or its built-in review."""

import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import model_validator

from review_backtest.llm.claude_settings import (
    MODEL_VARIABLES,
    ClaudeSettings,
    merged_settings,
    read_claude_settings,
)
from review_backtest.project.config import OneOrMany
from review_backtest.reviewers import claude_launch, claude_plugins, claude_project
from review_backtest.reviewers.agent import (
    UNATTENDED,
    BuiltInOptions,
    authors_words,
    is_pull_request,
    slash_command,
    uses_gh,
)
from review_backtest.reviewers.claude_events import read_session, watch
from review_backtest.reviewers.claude_launch import Launch
from review_backtest.reviewers.instructions import REVIEW_RULES, Gathering
from review_backtest.reviewers.paths import located, real_place, staged_name
from review_backtest.reviewers.protocol import Review
from review_backtest.reviewers.workflows.agent import WorkflowAgent, WorkflowOptions, in_home
from review_backtest.reviewers.workflows.inputs import Task
from review_backtest.reviewers.workflows.plan import Grants
from review_backtest.staging.stage import Stage
from review_backtest.support.commandline import is_file
from review_backtest.support.errors import BacktestError
from review_backtest.support.files import read_text


class ClaudeOptions(BuiltInOptions, WorkflowOptions):
    builtin: bool = False  # /code-review, even where the project has a review skill
    plugin: Annotated[tuple[str, ...], OneOrMany] = ()  # folders
    # What a marketplace says of a plugin that has no manifest, by folder. Resolving fills it in.
    manifests: dict[str, dict[str, Any]] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _is_one_reviewer(self) -> Self:
        if self.builtin and (self.skill or self.prompt):
            raise ValueError("`builtin` takes no `skill` or `prompt`: remove one of them")
        if self.builtin and (self.plugin or self.workflow):
            raise ValueError("`builtin` takes no `plugin` or `workflow`: remove one of them")
        return self


class Claude(WorkflowAgent):
    Options = ClaudeOptions
    options: ClaudeOptions
    program = "claude"
    instructions = "CLAUDE.md"

    def ask(self, stage: Stage, task: Task | None) -> Review:
        options = self.options
        launch = claude_launch.of_workflow(stage, task) if task else self._as_configured(stage)
        claude_plugins.write_manifests(stage.root, options.manifests)
        launch.plugins += [*map(staged_name, options.plugin), *options.manifests]
        launch.allowed += options.allowed_tools
        launch.settings = merged_settings(launch.settings, options.settings)
        limits = {
            "model": options.model,
            "max-turns": options.max_turns,
            "max-budget-usd": options.budget,
        }
        launch.flags |= {name: [str(value)] for name, value in limits.items() if value}
        if self.follows_review_rules and REVIEW_RULES in stage.files:
            claude_launch.load_as_rules(stage, REVIEW_RULES)
        argv, env = launch.command(stage)
        stage.withheld = MODEL_VARIABLES
        watching = partial(watch, launch.prompt)
        prompt = launch.prompt.encode(errors="replace")
        done = stage.run(argv, cwd=stage.start, env=env, stdin=prompt, watch=watching)
        review = read_session(launch.prompt, done, options)
        return replace(review, warnings=[*review.warnings, *launch.warnings])

    @property
    def called(self) -> str | None:
        return self.options.skill or slash_command(self.options.prompt or "")

    @property
    def follows_review_rules(self) -> bool:
        options = self.options
        is_plain = self.called in (None, "code-review")
        return is_plain and not (options.skill or options.plugin or options.workflow)

    def implied(self, root: Path) -> dict[str, Any]:
        options = self.options
        # What lives in the clone is staged under the name that it has there.
        plugins = [in_home(path, "workspace/") for path in options.plugin]
        keys: dict[str, Any] = {"plugin": plugins}
        if options.workflow:
            keys |= super().implied(root)
            return keys | self.with_keys(keys)._implied_by_the_job(root)
        if not options.prompt:
            keys["skill"] = skill = self._plugin_command(root) if plugins else options.skill
            if skill and self._takes_a_number(root, skill):
                keys["prompt"] = f"/{skill} {{pr}}"
        return keys | claude_project.model_keys(self._settings(root), options)

    def route(self, root: Path) -> dict[str, str]:
        return self._settings(root).route

    def _settings(self, root: Path) -> ClaudeSettings:
        job_root = real_place(root, self.home(root)) if self.options.workflow else None
        return read_claude_settings(root, self.options.env, job_root)

    def _implied_by_the_job(self, root: Path) -> dict[str, Any]:
        """The step's variables, and the repository's settings, which the action loads whole."""
        options, task = self.options, self.plan(root).task
        keys = claude_project.model_keys(self._settings(root), options)
        if task.chosen_model:
            keys["model"] = options.model
        keys["manifests"] = {
            staged_name(str(plugin.folder)): plugin.manifest
            for plugin in self._installed(task, root)
            if plugin.manifest
        }
        job = claude_project.JobSettings(real_place(root, self.home(root)))
        return keys | {
            "allowed_tools": [*options.allowed_tools, *job.allowed],
            "settings": merged_settings(job.applied, keys["settings"]),
        }

    def user_settings(self, root: Path) -> tuple[Mapping[str, str], str]:
        return self._settings(root).env, ""

    def plugins_of(self, task: Task, root: Path) -> list[Path]:
        return [plugin.folder for plugin in self._installed(task, root)]

    def grants(self, task: Task, root: Path) -> Grants:
        job = claude_project.JobSettings(real_place(root, self.home(root)))
        commands = [
            path
            for folder in [*self._plugin_folders(root), *self.plugins_of(task, root)]
            for path in claude_plugins.commands_of(folder).values()
        ]
        name = (slash_command(task.prompt) or "").rpartition(":")[2]
        called = [path for path in commands if name in (path.stem, path.parent.name)]
        texts = [read_text(path) for path in called or commands]
        return Grants([*self.options.allowed_tools, *job.allowed], texts)

    def entry(self, files: Mapping[str, bytes]) -> str | None:
        command = (self.called or "").rpartition(":")[2]
        in_plugins = (
            posixpath.normpath(f"{staged_name(folder)}/{name}")
            for folder in self.options.plugin
            for name in (f"commands/{command}.md", f"skills/{command}/SKILL.md")
        )
        return super().entry(files) or next((name for name in in_plugins if name in files), None)

    def gather_task(self, found: Gathering, root: Path) -> None:
        found.typed += self.options.plugin
        if self.options.workflow:
            super().gather_task(found, root)
            found.add(*claude_project.JobSettings(found.home).files())
        elif self.options.plugin:
            found.follow_text("prompt", self.options.prompt or "")
            self.gather_skill(found, self.called)
        else:
            super().gather_task(found, root)
            return
        for folder in self._plugin_folders(root):
            for name, path in claude_plugins.commands_of(folder).items():
                found.follow_text(name.replace("/", ":"), read_text(path))
        found.add("AGENTS.md", REVIEW_RULES)

    def differences(self, root: Path) -> Iterable[str]:
        notes = list(super().differences(root))
        job = claude_project.JobSettings(real_place(root, self.home(root)))
        notes += job.left_out() if self.options.workflow else job.unapplied(self.options.files)
        return notes

    def _installed(self, task: Task, root: Path) -> list[claude_plugins.Plugin]:
        """The step's plugins, but for those that the config gives a copy of."""
        given = set(map(claude_plugins.plugin_name, self._plugin_folders(root)))
        market = task.marketplaces, real_place(root, self.home(root)), self.options.env
        wanted = (name for name in task.plugins if name.partition("@")[0] not in given)
        return [claude_plugins.find_plugin(name, *market) for name in wanted]

    def _plugin_folders(self, root: Path) -> list[Path]:
        folders = [located(root, typed) for typed in self.options.plugin]
        for typed, folder in zip(self.options.plugin, folders, strict=True):
            if not folder.is_dir():
                raise BacktestError(
                    f"`plugin` names a plugin's folder, and there is none at '{typed}'. Correct it."
                )
        return folders

    def _plugin_command(self, root: Path) -> str:
        """`skill` by its full name, or else the plugins' one review command."""
        skill, folders = self.options.skill, self._plugin_folders(root)
        offered = [name for folder in folders for name in claude_plugins.commands_of(folder)]
        if skill and any(is_file(root / name) for name in self.skill_files(skill)):
            return skill
        named = [name for name in offered if skill in (name, name.partition(":")[2])]
        if chosen := claude_plugins.review_command(named if skill else offered):
            return chosen
        choices = f"`skill` to one of: {', '.join(offered)}" if offered else "a `prompt`"
        raise BacktestError(f"say what the plugin is to run. Set {choices}.")

    def _takes_a_number(self, root: Path, skill: str) -> bool:
        """Whether it is written for a pull request, and may put its argument in a command line."""
        paths = [located(root, self.home(root)) / name for name in self.skill_files(skill)]
        for folder in self._plugin_folders(root):
            paths += filter(None, [claude_plugins.commands_of(folder).get(skill)])
        text = next((path.read_text("utf-8", "replace") for path in paths if is_file(path)), "")
        return uses_gh(text) and "--backtest" not in text

    def _as_configured(self, stage: Stage) -> Launch:
        options, prompt = self.options, self.prompt(stage)
        if not options.skill and not options.prompt:
            prompt = f"/code-review {stage.base_branch}...HEAD"
            prompt += authors_words(stage) if is_pull_request(stage) else ""
        elif options.skill and prompt[0] != "/":
            prompt = f"/{options.skill} {'' if options.plugin else '--backtest '}{prompt}"
        launch = claude_launch.of_config(stage, prompt)
        if self.names_pull_request:
            launch.flags["append-system-prompt"] = [f"This is an unattended run, and {UNATTENDED}"]
        return launch
