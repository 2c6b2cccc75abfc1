"""Before any review: what a replay of the job will run and stage, and where it will differ."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from review_backtest.reviewers.stand_in.tools import INLINE
from review_backtest.reviewers.workflows.claude_action import POSTING_RULE, skips_checks
from review_backtest.reviewers.workflows.delivery import (
    PRINTED,
    Delivery,
    find_delivery,
    may_post,
    names_a_post,
)
from review_backtest.reviewers.workflows.event import sample_pull_request
from review_backtest.reviewers.workflows.inputs import Inputs
from review_backtest.reviewers.workflows.jobs import Step, mapping
from review_backtest.reviewers.workflows.mentions import (
    done_by,
    is_script,
    paths_in,
    said_by,
    scripts_in,
    with_variables,
)
from review_backtest.reviewers.workflows.workflow import Workflow
from review_backtest.support.markdown import one_line
from review_backtest.support.outline import FRONT_MATTER

_TOOLING = re.compile(r"(\.[\w-]+|scripts?|bin|tools|ci|hack)/")
_FOR_JOBS = re.compile(r"\.(github(?!/workflows/)|claude(?!/settings)|codex|gemini|agents)/")
_ONLY_ON_A_RUNNER = re.compile(r"\$\{?(RUNNER_|GITHUB_(?!REPOSITORY\b))|HEAD[~^]|/stage/temp")
_GUIDES = (".md", ".txt", ".prompt", ".tmpl", ".j2")


@dataclass(frozen=True)
class Grants:
    """What can give Claude permissions, besides its step and its command."""

    rules: Sequence[str] = ()  # of the config, and of the repository's settings
    plugin_commands: Sequence[str] = ()  # their texts


class Plan:
    """`command` is the text of the skill or command that the prompt calls."""

    def __init__(
        self, workflow: Workflow, command: str, review_files: tuple[str, ...], grants: Grants
    ) -> None:
        self.workflow, self.command, self._review_files = workflow, command, review_files
        self._grants = grants
        self.contexts = contexts = workflow.sample()
        self.inputs = Inputs(workflow.step, contexts, workflow.read)
        self.task = workflow.task_from(self.inputs)
        self.earlier = [step for step in workflow.step.before() if not contexts.is_skipped(step)]
        self.run = [step for step in self.earlier if workflow.wish_for(step) == "run"]

    @cached_property
    def instructions(self) -> str:
        """All that the agent is told, with the guides that it is sent to."""
        text = f"{self.task.told}\n{self.command}"
        # A step that puts a prompt together reads its guides.
        named = paths_in("\n".join([text, *(said_by(step, self.contexts) for step in self.run)]))
        guides = (self.workflow.read(name) or "" for name in named if _is_guide(name))
        return "\n".join([text, *guides])

    @cached_property
    def posts_itself(self) -> bool:
        return (self.is_granted_posting or self._plugin_can_post) and may_post(self.workflow)

    @property
    def is_granted_posting(self) -> bool:
        rules = [*self._grants.rules, *_commands_allowed_by(self.command)]
        is_granted = self.workflow.action.kind == "claude" and any(map(POSTING_RULE.match, rules))
        return self.task.has_tools_to_post or is_granted

    @property
    def _plugin_can_post(self) -> bool:
        if self.workflow.action.kind != "claude":
            return bool(self.task.plugins)
        rules = (x for text in self._grants.plugin_commands for x in _commands_allowed_by(text))
        return any(map(POSTING_RULE.match, rules))

    @property
    def posted_by(self) -> Literal["agent", "step"] | None:
        """Who is meant to post the review, where the agent's own permissions do not show it."""
        if self.review_files and self.delivery.handed_on:
            return "step"
        told = "\n".join([self.instructions, *self._grants.plugin_commands])
        is_meant = self._plugin_can_post or names_a_post(told)
        return "agent" if is_meant and not self.is_granted_posting else None

    @property
    def only_prints(self) -> bool:
        """Whether the job is written to be read in its log or summary, and not to post."""
        if self.is_granted_posting or self.posted_by or self.review_files:
            return False
        handed_on = self.delivery.handed_on
        return not handed_on or (handed_on == [PRINTED] and not self.delivery.is_refused)

    @cached_property
    def delivery(self) -> Delivery:
        told = [self.instructions, *self.task.flags.get("allowedTools", [])]
        told += [said_by(step, self.contexts) for step in self.run]
        told += self.workflow.env(self.contexts).values()
        text = with_variables("\n".join(told), self.workflow.step, self.contexts)
        return find_delivery(self.workflow, self.task, text, self.posts_itself)

    @property
    def review_files(self) -> tuple[str, ...]:
        return self._review_files or tuple(self.delivery.posted)

    def files(self) -> Iterator[str]:
        """What must be staged: today's copy, since an old commit lacks it or has it older."""
        read, used = self.workflow.read, [self.workflow.step, *self.run]
        for step in [*used, *self.workflow.step.before()]:
            for each in step.callers():
                name = each.block.source.path.as_posix()
                is_whole = step in used and each.block.jobs is None  # an action, with its scripts
                yield posixpath.dirname(name) or name if is_whole else name
        yield from self.inputs.files
        rules = " ".join(self.task.flags.get("allowedTools", []))
        yield from (name for name, _ in scripts_in(rules, read) if "/" in name)
        # A script that the agent cannot run is only code that the prompt speaks of.
        named = filter(self._is_tooling, paths_in(self.instructions))
        yield from (name for name in named if _FOR_JOBS.match(name) or self._runs_scripts)
        for step in self.run:
            for name, _ in scripts_in(said_by(step, self.contexts), read):
                has_own_folder = _FOR_JOBS.match(name) and name.count("/") > 1
                yield posixpath.dirname(name) if has_own_folder else name  # with its modules
            paths = paths_in(done_by(step, self.contexts, read))
            yield from (name for name in paths if self._is_tooling(name) or _is_guide(name))

    def notes(self) -> Iterator[str]:
        """Everything in the job that a replay does not reproduce."""
        workflow, name, agent = self.workflow, self.workflow.name, self.workflow.step
        left = [x for x in self.earlier if x not in self.run and not workflow.checks_out_here(x)]
        for when, steps in (("before", left), ("after", agent.after())):
            if steps:
                yield f"these steps {when} the agent's in {name} are not run: {_titles(steps)}"
        if unread := [key for key in self.inputs.unread() if key not in workflow.action.variables]:
            yield f"these inputs in {name} are not applied: {', '.join(unread)}"
        if self.task.left_out:
            yield f"{name} is replayed without {', '.join(self.task.left_out)}"
        yield from (f"in {name}, {remark}" for remark in self.task.remarks)
        yield from self._unfilled()
        filters = re.search(r"'(paths|branches)(-ignore)?'", str(workflow.source.data))
        if filters or any(x.keys.get("if") or x.block.keys.get("if") for x in agent.callers()):
            yield f"every case is reviewed, whatever the conditions in {name} say"
        limits = (
            keys.get("timeout-minutes") for x in agent.callers() for keys in (x.keys, x.block.keys)
        )
        if minutes := next(filter(None, limits), None):
            yield f"{name} ends after {minutes} minutes, and its replay only at --timeout"
        if "matrix" in mapping(agent.block.job.keys.get("strategy")):
            yield f"only one job of the matrix in {name} is replayed"
        if self.only_prints:
            yield (
                f"{name} has no way to post, as far as can be told, so what its agent prints is "
                "scored. Nobody sees that on the pull request"
            )
        elif not (self.review_files or (self.posts_itself and self.is_granted_posting)):
            how = (
                "posts only if its plugin does"
                if self.posts_itself
                else "is meant to post and cannot"
            )
            yield (
                f"{name} {how}, as far as can be told. What nobody sees on the pull request is no "
                f'catch. To score what the agent prints, add `review_file: "{PRINTED}"`'
            )

    def outgrows_first_revision(self) -> bool:
        """Whether reviews that were stored under the same files and settings would be wrong."""
        task, inputs = self.task, self.workflow.step.inputs
        return bool(
            not (self.only_prints or (self.is_granted_posting and self.posts_itself))
            or task.remarks
            or task.flags.get("permission-mode") in (["auto"], ["plan"])
            or any(name.startswith("github") and "_" not in name for name in task.servers)
            or (INLINE not in task.servers and (task.plugins or INLINE in self.instructions))
            or re.search(r"--settings\b|\$\w", inputs.get("claude_args", ""))
            or ("ANTHROPIC_MODEL" in self.workflow.env(self.contexts) and "--model" in str(inputs))
            or (self.workflow.event.startswith("pull_request") and "inputs." in str(inputs))
            or _ONLY_ON_A_RUNNER.search(self.instructions)
        )

    def _unfilled(self) -> Iterator[str]:
        workflow = self.workflow
        filled = workflow.env(workflow.contexts(sample_pull_request()))
        for key, (_, text) in workflow.declared_env(self.contexts).items():
            is_made = any(f"steps.{step.label}." in text for step in self.run)
            if key not in filled and not is_made and not re.search(r"(?i)secrets\.|token", text):
                shown = one_line(text, 80)
                yield f"{workflow.name} sets {key} to {shown}, which cannot be filled in"

    @property
    def _runs_scripts(self) -> bool:
        flags = self.task.flags
        rules = " ".join([*flags.get("allowedTools", []), self.command.partition("\n---")[0]])
        is_free = self.workflow.action.kind != "claude" or skips_checks(flags)
        return is_free or bool(
            re.search(r"Bash(?!\()|Bash\((\*|bash|sh|python|node|uv|\S*/)", rules)
        )

    def _is_tooling(self, name: str) -> bool:
        """A file that is there for the job. Today's copy of other code could hold a fix."""
        text = self.workflow.read(name) if _TOOLING.match(name) else None
        return text is not None and bool(_FOR_JOBS.match(name) or is_script(name, text))


def _commands_allowed_by(command: str) -> list[str]:
    front = FRONT_MATTER.match(command)
    return re.findall(r"Bash(?:\([^)]*\))?", front[0]) if front else []


def _is_guide(path: str) -> bool:
    return path.endswith(_GUIDES) and bool(re.search(r"(?i)review|prompt|^\.\w", path))


def _titles(steps: list[Step]) -> str:
    names = (x.keys.get("name") or x.uses.partition("@")[0] or x.script for x in steps)
    return "; ".join(one_line(str(name), 50) for name in names)
