"""Looking through a project and its repository for the reviewer that the team already has."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from review_backtest.reviewers import claude_plugins
from review_backtest.reviewers.codex import Codex
from review_backtest.reviewers.gemini import Gemini
from review_backtest.reviewers.instructions import INSTRUCTION_FILES
from review_backtest.reviewers.workflows.jobs import Step, read_steps, triggers
from review_backtest.reviewers.workflows.workflow import agent_steps, unread_calls
from review_backtest.support.commandline import is_file
from review_backtest.support.errors import BacktestError
from review_backtest.support.files import read_text
from review_backtest.support.yamlfile import YamlFile

_REVIEW = re.compile(r"(?i)(?<![a-z])review|(code|pr)review")
# A folder that several agents read goes to the last of them.
_SKILL_FOLDERS = {
    **dict.fromkeys(Gemini.skill_folders, "gemini"),
    **dict.fromkeys(Codex.skill_folders, "codex"),
    ".claude/skills": "claude",
}
_READ_BY = {
    "CLAUDE.md": "claude",
    "REVIEW.md": "claude",
    "AGENTS.md": "codex",
    "GEMINI.md": "gemini",
}


@dataclass
class Discovery:
    reviewers: dict[str, dict[str, str]] = field(default_factory=dict)  # the likeliest first
    found: list[str] = field(default_factory=list)  # a line for each thing, for the user

    def add(self, name: str, what: str, **keys: str) -> None:
        if keys in self.reviewers.values():
            return
        stem = re.sub(r"[^\w.+-]+", "-", name).strip(".+-")[:56] or "review"
        names = (stem, *(f"{stem}-{number}" for number in range(2, len(self.reviewers) + 2)))
        name = next(name for name in names if name not in self.reviewers)
        self.reviewers[name] = keys
        self.found.append(f"{what}: the reviewer '{name}'")


def discover(root: Path, clone: Path) -> Discovery:
    """`root` is the project's folder, and `clone` the top of the reviewed repository."""
    discovery = Discovery()
    homes = {home: os.path.relpath(home, root) for home in (root, clone.resolve())}
    # The project's own skills have always been its default.
    searches = (_workflows, _skills) if root == clone.resolve() else (_skills, _workflows)
    for search in (*searches, _commands, _plugins):
        for home, typed in homes.items():
            search(discovery, home, "" if home == root else f"{typed}/")
    for home, typed in homes.items():
        for name in (name for name in INSTRUCTION_FILES if (home / name).is_file()):
            if home != root:
                discovery.found.append(f"the instructions in {typed}/{name}")
            elif discovery.reviewers:
                discovery.found.append(f"the instructions in {name}")
            else:
                kind = _READ_BY[name]
                discovery.add(kind, f"the instructions in {name}", kind=kind)
    return discovery


def _workflows(discovery: Discovery, home: Path, prefix: str) -> None:
    def read(name: str) -> str | None:
        return read_text(home / name) if is_file(home / name) else None

    read_files: dict[str, tuple[YamlFile, list[Step]]] = {}
    for path in sorted(home.glob(".github/workflows/*.y*ml")):
        name = path.relative_to(home).as_posix()
        try:
            source = YamlFile.parse(read_text(path), Path(name))
            read_files[name] = source, read_steps(source, read)
        except BacktestError as error:
            if re.search(rb"(?i)claude|codex|gemini|review", path.read_bytes()):
                discovery.found.append(f"a workflow that cannot be read: {error}")
    # A reusable workflow is replayed through its caller, which gives its inputs.
    called = {
        step.block.source.path.as_posix()
        for _, steps in read_files.values()
        for step in steps
        if step.block.caller
    }
    for name, (source, steps) in read_files.items():
        if name not in called:
            _add_workflow(discovery, prefix + name, source, steps)


def _add_workflow(discovery: Discovery, typed: str, source: YamlFile, steps: list[Step]) -> None:
    agents = agent_steps(steps)
    for job, (step, action) in agents.items():
        if _reviews(source, step):
            workflow = typed if len(agents) == 1 else f"{typed}#{job}"
            name = source.path.stem if len(agents) == 1 else job
            discovery.add(name, f"the workflow {workflow}", kind=action.kind, workflow=workflow)
    if not agents and _REVIEW.search(source.path.stem) and "dependency" not in typed:
        uses = "".join(f" It uses {step.uses}." for step in unread_calls(steps)[:1])
        discovery.found.append(
            f"the workflow {typed}, which gives no prompt to Claude, Codex or Gemini and is left "
            f"out.{uses}"
        )


def _reviews(source: YamlFile, step: Step) -> bool:
    """The actions also sort issues and mend builds."""
    jobs = " ".join(each.block.name for each in step.callers())
    is_named = _REVIEW.search(f"{source.path.stem} {jobs} {source.data.get('name')}")
    on_pull_requests = triggers(source).keys() & {"pull_request", "pull_request_target"}
    inputs = str([each.inputs for each in step.callers()])
    return bool(is_named or (on_pull_requests and re.search(r"(?i)review|\bbugs?\b", inputs)))


def _skills(discovery: Discovery, home: Path, prefix: str) -> None:
    for folder, kind in sorted(_SKILL_FOLDERS.items(), key=lambda item: item[1]):
        for name in _about_reviews(path.parent.name for path in home.glob(f"{folder}/*/SKILL.md")):
            discovery.add(name, f"the skill {prefix}{folder}/{name}", kind=kind, skill=name)


def _commands(discovery: Discovery, home: Path, prefix: str) -> None:
    folder = home / ".claude" / "commands"
    paths = (path.relative_to(folder).with_suffix("") for path in folder.glob("**/*.md"))
    for name in _about_reviews(":".join(path.parts) for path in paths):
        what = f"the command {prefix}.claude/commands/{name.replace(':', '/')}.md"
        discovery.add(name, what, kind="claude", skill=name)


def _plugins(discovery: Discovery, home: Path, prefix: str) -> None:
    for depth in ("*", "*/*", "*/*/*"):
        for manifest in sorted(home.glob(f"{depth}/{claude_plugins.MANIFEST}")):
            folder = manifest.parents[1]
            typed = f"{prefix}{folder.relative_to(home).as_posix()}"
            try:
                commands = list(claude_plugins.commands_of(folder))
            except BacktestError as error:
                discovery.found.append(f"a plugin that cannot be read: {error}")
                continue
            command = claude_plugins.review_command(commands)
            if command and _REVIEW.search(command) and "node_modules" not in typed:
                discovery.add(folder.name, f"the plugin {typed}", kind="claude", plugin=typed)


def _about_reviews(names: Iterator[str]) -> list[str]:
    return sorted(filter(_REVIEW.search, names), key=lambda x: (not x.startswith("review"), x))
