"""What the coding agents share: their options, a skill's files, and the prompt."""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, PositiveFloat, PositiveInt, model_validator

from review_backtest.config import OneOrMany, Prices
from review_backtest.errors import BacktestError, ReviewError
from review_backtest.findings.reader import read_review
from review_backtest.findings.statements import failure_in
from review_backtest.llm.port import priced
from review_backtest.records import Usage
from review_backtest.reviewers.protocol import Reviewer, ReviewerOptions
from review_backtest.staging.stage import Stage

# The rest of .claude/ can hold later code, in worktrees and memory.
SKILL_FILES = (
    *(".claude/skills", ".claude/agents", ".claude/commands"),
    *("CLAUDE.md", "config.md", "meta", "knowledge-base"),
)
# Git cannot fetch the project's later history.
OFFLINE_GIT = {"GIT_ALLOW_PROTOCOL": "none"}
_LONGEST_SIGN_OFF = 300

_PLACEHOLDER = re.compile(r"\{\{? *(commit|diff|stage|branch|skill|files) *\}\}?")
_CHANGE = {
    "project": "Review commit {commit}, which is checked out in workspace/. Its diff is {diff}.",
    "repo": "Review commit {commit}, which is HEAD: `git diff {branch}...HEAD`, also in {diff}.",
}
_UNATTENDED = (
    " There is no pull request, ticket or specification, and nobody will answer a question: "
    "finish the review with what is here."
)
_PLAIN_REVIEW = (
    " List each defect that the change introduces as `- [Critical|Important|Minor] path:line "
    "what is wrong, and when it shows`. If there is none, answer `No issues found.`"
)


class AgentOptions(ReviewerOptions):
    skill: Annotated[str, AfterValidator(lambda name: name.strip().lstrip("/$"))] | None = None
    prompt: str | None = None
    model: str | None = None
    allowed_tools: Annotated[tuple[str, ...], OneOrMany] = ()
    max_turns: PositiveInt | None = None
    budget: PositiveFloat | None = None  # dollars for one review

    def unenforced(self, by: str, *names: str) -> list[str]:
        """Warnings for the keys that are set, though the program has no such limit."""
        return [f"{by} cannot enforce `{name}`" for name in names if getattr(self, name)]


class BuiltInOptions(AgentOptions):
    """For programs that have a review of their own, which runs without a skill or a prompt."""

    @model_validator(mode="after")
    def _has_a_branch_to_review(self) -> Self:
        if self.layout == "project" and not self.skill and not self.prompt:
            raise ValueError("the built-in review needs `layout: repo`")
        return self


class PricedAgentOptions(AgentOptions, Prices):
    """For programs that report tokens and no cost."""

    def usage(self, tokens_in: int, tokens_out: int, model: str | None) -> Usage:
        return priced(self, tokens_in or None, tokens_out or None, model)


def is_mere_remark(text: str) -> bool:
    """Prose with no finding, no all-clear and no word of a failure."""
    is_prose = text.strip()[:1] not in "{[" and "```json" not in text
    return is_prose and not read_review(text).readable and not failure_in(text)


def final_answer(said: Sequence[str]) -> str:
    """The last message, unless that only signs off after the review and some tidying up."""
    *earlier, last = [text for text in said if text.strip()] or [""]
    signs_off = earlier and len(last) < _LONGEST_SIGN_OFF and is_mere_remark(last)
    return earlier[-1] if signs_off and read_review(earlier[-1]).findings else last


class Agent(Reviewer):
    paid = True
    program: ClassVar[str]
    skill_folders: ClassVar[tuple[str, ...]] = (".claude/skills",)
    instructions: ClassVar[str]  # the file that this agent loads by itself
    options: AgentOptions

    def files(self, root: Path) -> Iterable[str]:
        if not self.options.skill:
            return ()
        if not any((root / name).is_file() for name in self._skill_files()):
            raise BacktestError(
                f"unknown skill '{self.options.skill}': the project has no "
                f"{self._skill_files()[0]}. Add it, or correct `skill` in backtest/config.yaml."
            )
        names = dict.fromkeys([*SKILL_FILES, *self.skill_folders, self.instructions])
        return [name for name in names if (root / name).exists()]

    def check(self) -> None:
        if not shutil.which(self.program, path=self.options.env.get("PATH")):
            raise ReviewError(f"{self.program} is not on PATH. Install it, and log in.")

    def prompt(self, stage: Stage) -> str:
        """What to review. A skill's call goes in front of it."""
        template = self.options.prompt or _CHANGE[stage.layout] + _UNATTENDED
        if not self.options.prompt and not self.options.skill:
            template += _PLAIN_REVIEW
        elif not re.search(r"\{ *(commit|diff) *\}", template):
            template += "\n\n" + _CHANGE[stage.layout] + _UNATTENDED
        values = {
            "commit": stage.commit,
            "diff": str(stage.diff),
            "stage": str(stage.root),
            "branch": stage.base_branch,
            "skill": self.options.skill or "",
            "files": " ".join(stage.changed_files),
        }
        return _PLACEHOLDER.sub(lambda found: values[found[1]], template)

    def prompt_with_skill_inlined(self, stage: Stage) -> str:
        """For agents that would ignore an unknown skill, or prefer a personal one of that name."""
        if not self.options.skill:
            return self.prompt(stage)
        name = next(name for name in self._skill_files() if name in stage.files)
        body = stage.files[name].content.decode("utf-8-sig", errors="replace")
        task = f"--backtest {self.prompt(stage)}"
        return f"Follow this skill, from {name}.\n\n{body.replace('$ARGUMENTS', task)}\n\n{task}"

    def personal_instructions(self, variable: str, default: Path, name: str) -> list[str]:
        """A warning if the program loads a file of the user's, which no flag switches off."""
        path = Path({**os.environ, **self.options.env}.get(variable) or default, name)
        if not path.is_file() or not path.stat().st_size:
            return []
        return [f"{self.program} also read {path}, which is no part of the reviewer's version"]

    def _skill_files(self) -> list[str]:
        skill = self.options.skill
        skills = [f"{folder}/{skill}/SKILL.md" for folder in self.skill_folders]
        return [*skills, f".claude/commands/{skill}.md"]
