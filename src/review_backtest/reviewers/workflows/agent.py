"""What `claude`, `codex` and `gemini` share when the reviewer is a workflow's step."""

import os
import posixpath
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from review_backtest.project.config import AnyCase, OneOrMany
from review_backtest.reviewers.agent import (
    CLAUDE_FOLDERS,
    Agent,
    AgentOptions,
    contents,
    slash_command,
)
from review_backtest.reviewers.instructions import REVIEW_RULES, Gathering, reviewed_root
from review_backtest.reviewers.paths import located, real_place, staged_name
from review_backtest.reviewers.protocol import Review
from review_backtest.reviewers.workflows.checks import check_plan
from review_backtest.reviewers.workflows.delivery import PRINTED
from review_backtest.reviewers.workflows.expressions import as_text
from review_backtest.reviewers.workflows.inputs import Task
from review_backtest.reviewers.workflows.jobs import Read
from review_backtest.reviewers.workflows.plan import Grants, Plan
from review_backtest.reviewers.workflows.replay import Replay
from review_backtest.reviewers.workflows.workflow import Given, Workflow
from review_backtest.staging.stage import Stage
from review_backtest.support.commandline import is_file
from review_backtest.support.errors import BacktestError

_LONGEST_READ = 1_000_000  # bytes of a file that a prompt merely names


class WorkflowOptions(AgentOptions):
    workflow: str | None = None  # a file, and after `#` one of its jobs
    values: dict[str, Annotated[str, BeforeValidator(as_text)]] = {}  # noqa: RUF012
    steps: dict[str, Annotated[Literal["run", "skip"], AnyCase]] = {}  # noqa: RUF012
    review_file: Annotated[tuple[str, ...], OneOrMany] = ()
    posted_by: Literal["agent", "step"] | None = None  # resolving fills it in
    revision: int = 1  # of the replay. Resolving raises it where an earlier one scored wrongly

    @model_validator(mode="after")
    def _fits_a_workflow(self) -> Self:
        if self.workflow and (self.skill or self.prompt):
            raise ValueError("a `workflow` has its own prompt: remove `skill` and `prompt`")
        if self.workflow and self.layout == "project":
            raise ValueError("a `workflow` needs `layout: repo`")
        if not self.workflow and (self.values or self.steps or self.review_file):
            raise ValueError("`values`, `steps` and `review_file` need a `workflow`")
        return self


class WorkflowAgent(Agent):
    options: WorkflowOptions

    def review(self, stage: Stage) -> Review:
        if not self.options.workflow:
            return self.ask(stage, None)
        files = contents(stage)
        replay = Replay(self.staged_workflow(files), stage)
        review = self.ask(stage, replay.prepare())
        if self.only_prints(files) and not replay.tried_to_post():
            return replay.seen(review, [PRINTED])
        return replay.seen(review, self.options.review_file)

    def only_prints(self, files: Mapping[str, bytes]) -> bool:
        """What its plan said, from the resolved settings and the staged files."""
        options = self.options
        if options.posted_by or options.review_file:
            return False
        plan = self._plan(self.staged_workflow(files), Grants(options.allowed_tools))
        return not plan.is_granted_posting

    def ask(self, stage: Stage, task: Task | None) -> Review:
        """Start the program, on a step's task or else as the config says."""
        raise NotImplementedError

    def user_settings(self, root: Path) -> tuple[Mapping[str, str], str]:
        """The variables in the program's settings, and any other text there that names hosts."""
        return {}, ""

    def plugins_of(self, task: Task, root: Path) -> list[Path]:
        """The folders of what the step installs."""
        return []

    def grants(self, task: Task, root: Path) -> Grants:
        return Grants()

    def command_files(self, command: str) -> list[str]:
        """Where the command that a step's prompt calls may be."""
        return self.skill_files(command)

    @property
    def follows_review_rules(self) -> bool:
        return super().follows_review_rules and not self.options.workflow

    def implied(self, root: Path) -> dict[str, Any]:
        options = self.options
        if not options.workflow:
            return {}
        keys: dict[str, Any] = {"workflow": _with_its_home(root, options.workflow)}
        plan = self.with_keys(keys).plan(root)
        variables, hosts = self.user_settings(root)
        check_plan(plan, {**os.environ, **variables, **options.env}, hosts)
        return keys | {
            "env": plan.workflow.fixed_env() | options.env,
            "review_file": plan.review_files,
            "posted_by": plan.posted_by,
            "revision": 2 if plan.outgrows_first_revision() else 1,
        }

    def with_keys(self, keys: Mapping[str, Any]) -> Self:
        return type(self)(self.options.model_copy(update=keys))

    def home(self, root: Path) -> str:
        if self.options.workflow:
            return self.options.workflow.rpartition("/./")[0]
        return super().home(root)

    def entry(self, files: Mapping[str, bytes]) -> str | None:
        if not self.options.workflow:
            return super().entry(files)
        workflow = self.staged_workflow(files)
        task = workflow.task()
        names = [*self.command_files(slash_command(task.prompt) or ""), task.prompt_file]
        holder = workflow.step.block.source.path.as_posix()
        return next((name for name in names if name in files), holder)

    def gather_task(self, found: Gathering, root: Path) -> None:
        if not self.options.workflow:
            super().gather_task(found, root)
            return
        plan = self.plan(root)
        found.typed.append(self.options.workflow.partition("#")[0])
        found.add(*CLAUDE_FOLDERS if self.program == "claude" else self.skill_folders)
        found.add(*(name for name in plan.files() if not name.startswith(("/", "..", "outside/"))))
        found.follow_text("prompt", plan.task.told)
        for name in self.command_files(slash_command(plan.task.prompt) or ""):
            found.add(name)
            found.follow(name.removesuffix("/SKILL.md"))
        found.add_mentioned(f"{plan.task.told} {plan.command}")
        found.typed += map(str, self.plugins_of(plan.task, root))
        found.add("AGENTS.md", REVIEW_RULES)

    def differences(self, root: Path) -> Iterable[str]:
        notes = self.plan(root).notes() if self.options.workflow else ()
        return [*super().differences(root), *notes]

    def plan(self, root: Path) -> Plan:
        """For the step as it is in the project."""
        workflow = self._workflow(self._reader(root))
        return self._plan(workflow, self.grants(workflow.task(), root))

    def _plan(self, workflow: Workflow, grants: Grants) -> Plan:
        command = slash_command(workflow.task().prompt)
        texts = (workflow.read(name) for name in self.command_files(command or ""))
        return Plan(workflow, next(filter(None, texts), ""), self.options.review_file, grants)

    def staged_workflow(self, files: Mapping[str, bytes]) -> Workflow:
        return self._workflow(lambda name: _decoded(files.get(posixpath.normpath(name))))

    def _workflow(self, read: Read) -> Workflow:
        options = self.options
        path, _, job = (options.workflow or "").partition("#")
        given = Given(options.values, options.steps, options.env)
        return Workflow(staged_name(path), job, read, given, options.kind)

    def _reader(self, root: Path) -> Read:
        home = real_place(root, self.home(root))
        typed = [*self.options.files, (self.options.workflow or "").partition("#")[0]]
        listed = {staged_name(name): located(root, name) for name in typed}

        def read(name: str) -> str | None:
            tops = (top for top in listed if Path(name).is_relative_to(top))
            top = next(tops, None)
            if top is None and name.startswith(("/", "..")):
                return None
            path = real_place(
                root, listed[top] / Path(name).relative_to(top) if top else home / name
            )
            is_readable = is_file(path) and path.stat().st_size < _LONGEST_READ
            return _decoded(path.read_bytes()) if is_readable else None

        return read


def in_home(typed: str, home: str) -> str:
    """With `/./` after `home`, so that it is staged under the name that it has there."""
    path = posixpath.normpath(typed)
    return f"{home}./{path.removeprefix(home)}" if path.startswith(home) else typed


def _with_its_home(root: Path, typed: str) -> str:
    """A workflow's path, with `/./` after its repository's if that is not the project."""
    path = typed.partition("#")[0]
    if not is_file(located(root, path)):
        if not is_file(located(clone := reviewed_root(root), path)):
            raise BacktestError(f"`workflow` names a file, and there is none at '{path}'.")
        return f"{os.path.relpath(clone, root)}/./{typed}"
    before, github, _ = posixpath.normpath(typed).rpartition("/.github/")
    return in_home(typed, f"{before}/") if github else typed


def _decoded(content: bytes | None) -> str | None:
    return content.decode("utf-8-sig", errors="replace") if content is not None else None
