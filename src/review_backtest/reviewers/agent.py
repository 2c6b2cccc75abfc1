"""What the coding agents share: their options, a skill's files, and the prompt."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, PositiveFloat, PositiveInt, model_validator

from review_backtest.llm.prompts import ONLY_DATA, material
from review_backtest.project.config import OneOrMany, Prices
from review_backtest.reviewers.instructions import REVIEW_RULES, Gathering, reviewed_root
from review_backtest.reviewers.protocol import Reviewer, ReviewerOptions
from review_backtest.reviewers.pull_request import forge_of
from review_backtest.staging.stage import Stage
from review_backtest.support.commandline import is_file
from review_backtest.support.errors import BacktestError, ReviewError
from review_backtest.support.markdown import printable

# The rest of .claude/ can hold later code, in worktrees and memory.
CLAUDE_FOLDERS = (".claude/skills", ".claude/agents", ".claude/commands")
_BESIDE_A_SKILL = ("CLAUDE.md", "config.md", "meta", "knowledge-base")
# Git cannot fetch the project's later history.
OFFLINE_GIT = {"GIT_ALLOW_PROTOCOL": "none"}
_LONGEST_WORDS = 12_000  # a prompt may have to fit in one argument of a program

_PLACEHOLDER = re.compile(r"\{\{? *(commit|diff|stage|branch|skill|files|pr|base) *\}\}?")
_COMMIT = {
    "project": "Review commit {commit}, which is checked out in workspace/. Its diff is {diff}.",
    "repo": "Review commit {commit}, which is HEAD: `git diff {branch}...HEAD`, also in {diff}.",
}
_RANGE = {
    "project": "Review all of {base}..{commit}, checked out in workspace/. Its diff is {diff}.",
    "repo": "Review all of {base}..{commit}: `git diff {branch}...HEAD`, also in {diff}.",
}
UNATTENDED = "nobody will answer a question: finish the review with what is here."
_NO_PULL_REQUEST = f" There is no pull request, ticket or specification, and {UNATTENDED}"
_PULL_REQUEST = f" It is pull request {{pr}}. There is no ticket or specification, and {UNATTENDED}"
_USES_GH = re.compile(r"\bgh (pr|api)\b|github_inline_comment")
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
    settings: dict[str, Any] = {}  # noqa: RUF012  (the program's own, which resolving fills in)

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


def slash_command(prompt: str) -> str | None:
    """The name of the command or skill that a prompt calls."""
    named = re.match(r"/([^\s/]+)(\s|$)", prompt)
    return named[1] if named else None


def uses_gh(text: str) -> bool:
    return bool(_USES_GH.search(text))


def contents(stage: Stage) -> dict[str, bytes]:
    return {name: file.content for name, file in stage.files.items()}


def text_of(stage: Stage, name: str | None) -> str:
    return stage.files[name].content.decode("utf-8-sig", errors="replace") if name else ""


def authors_words(stage: Stage) -> str:
    """The change's title and description, as a paragraph for a prompt."""
    title, body = (printable(x[:_LONGEST_WORDS]) for x in (stage.change.title, stage.change.body))
    words = material(title=title, description=body or "(none)")
    # Even inside a fence, an agent would attach the file that `@path` names.
    return f"\n\n{ONLY_DATA}\n\n" + re.sub(r"(?<!\w)@", r"\\@", words)


def is_pull_request(stage: Stage) -> bool:
    """Whether the case names a range or a pull request, and not only a commit."""
    return bool(stage.change.base or stage.change.pull_request)


class Agent(Reviewer):
    paid = True
    program: ClassVar[str]
    skill_folders: ClassVar[tuple[str, ...]] = (".claude/skills",)
    instructions: ClassVar[str]  # the file that this agent loads by itself
    options: AgentOptions

    def files(self, root: Path) -> Iterable[str]:
        return self.gather(root).typed

    def notes(self, root: Path) -> Iterable[str]:
        try:
            return list(self.differences(root))
        except BacktestError:  # an earlier version, whose files are gone
            return ()

    def differences(self, root: Path) -> Iterable[str]:
        """Where a replay differs from what its user could expect."""
        return self.gather(root).notes(self.program, self.instructions)

    def check(self) -> None:
        if not shutil.which(self.program, path=self.options.env.get("PATH")):
            raise ReviewError(f"{self.program} is not on PATH. Install it, and log in.")

    def home(self, root: Path) -> str:
        """The folder that its files are read from, if that is not the project's."""
        names = self.skill_files(self.called or "")
        homes = (x for x in (root, reviewed_root(root)) if any((x / n).is_file() for n in names))
        home = next(homes, root)
        return "" if home == root else os.path.relpath(home, root)

    @property
    def called(self) -> str | None:
        """The skill or command that it starts with."""
        return self.options.skill

    @property
    def names_pull_request(self) -> bool:
        """Whether its prompt has the number, and so leaves the rest to `gh`."""
        return "pr" in _PLACEHOLDER.findall(self.options.prompt or "")

    @property
    def follows_review_rules(self) -> bool:
        """Whether we hand it REVIEW.md. A skill says for itself what to read."""
        is_built_in = isinstance(self.options, BuiltInOptions) and not self.options.prompt
        return not self.options.skill and not is_built_in

    def gather(self, root: Path) -> Gathering:
        found = Gathering(root, self.home(root), self.options.files)
        self.gather_task(found, root)
        found.add_instructions(self.instructions)
        for name in ("AGENTS.md", REVIEW_RULES):
            if found.mentions(name) or (name == REVIEW_RULES and self.follows_review_rules):
                found.add(name)
                found.follow(name)
        return found

    def gather_task(self, found: Gathering, root: Path) -> None:
        """Stage the skill, and what it or the prompt imports."""
        found.follow_text("prompt", self.options.prompt or "")
        if not self.gather_skill(found, self.called) and self.options.skill:
            raise BacktestError(
                f"unknown skill '{self.options.skill}': the project has no "
                f"{self.skill_files(self.options.skill)[0]}. Add it, or correct `skill` in "
                "backtest/config.yaml."
            )

    def gather_skill(self, found: Gathering, skill: str | None) -> str | None:
        """Stage a skill with all that it may use. Returns its file, if there is one."""
        names = self.skill_files(skill) if skill else []
        entry = next((name for name in names if is_file(found.home / name)), None)
        if entry:
            found.add(*CLAUDE_FOLDERS, *_BESIDE_A_SKILL, *self.skill_folders)
            found.follow(entry.removesuffix("/SKILL.md"))
        return entry

    def skill_files(self, skill: str) -> list[str]:
        skills = [f"{folder}/{skill}/SKILL.md" for folder in self.skill_folders]
        return [*skills, f".claude/commands/{skill.replace(':', '/')}.md"]

    def entry(self, files: Mapping[str, bytes]) -> str | None:
        """Of its staged files, the one with its main instructions."""
        return next((name for name in self.skill_files(self.called or "") if name in files), None)

    def prompt(self, stage: Stage) -> str:
        """What to review. A skill's call goes in front of it."""
        options = self.options
        knows_gh = uses_gh(f"{options.prompt} {text_of(stage, self.entry(contents(stage)))}")
        change = (_RANGE if stage.change.base else _COMMIT)[stage.layout]
        change += _PULL_REQUEST if knows_gh or is_pull_request(stage) else _NO_PULL_REQUEST
        template = options.prompt or change
        if not options.prompt and not options.skill:
            template += _PLAIN_REVIEW
        elif not re.search(r"\{ *(commit|diff|pr) *\}", template):
            template += "\n\n" + change
        values = {
            "commit": stage.commit,
            "base": stage.staged.base or "",
            "pr": str(forge_of(stage).number),
            "diff": str(stage.diff),
            "stage": str(stage.root),
            "branch": stage.base_branch,
            "skill": options.skill or "",
            "files": " ".join(stage.changed_files).encode(errors="replace").decode(),
        }
        prompt = _PLACEHOLDER.sub(lambda found: values[found[1]], template)
        is_told = is_pull_request(stage) and not self.names_pull_request
        return prompt + authors_words(stage) if is_told else prompt

    def prompt_with_skill_inlined(self, stage: Stage) -> str:
        """For agents that would ignore an unknown skill, or prefer a personal one of that name."""
        if name := self.entry(contents(stage)):
            task = f"--backtest {self.prompt(stage)}"
            body = text_of(stage, name).replace("$ARGUMENTS", task)
            return f"Follow this skill, from {name}.\n\n{body}\n\n{task}"
        if self.follows_review_rules and REVIEW_RULES in stage.files:
            rules = text_of(stage, REVIEW_RULES)
            return f"Follow these rules, from {REVIEW_RULES}.\n\n{rules}\n\n{self.prompt(stage)}"
        return self.prompt(stage)

    def personal_instructions(self, variable: str, default: Path, name: str) -> list[str]:
        """A warning if the program loads a file of the user's, which no flag switches off."""
        path = Path({**os.environ, **self.options.env}.get(variable) or default, name)
        if not path.is_file() or not path.stat().st_size:
            return []
        return [f"{self.program} also read {path}, which is no part of the reviewer's version"]
