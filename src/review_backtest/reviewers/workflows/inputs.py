"""The `with` of the step that starts the agent, and the task that an action makes of it."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from review_backtest.reviewers.stand_in.tools import GITHUB, GITHUB_LATER, SERVERS
from review_backtest.reviewers.workflows.contexts import Contexts
from review_backtest.reviewers.workflows.jobs import Read, Step, mapping
from review_backtest.support.errors import BacktestError

Flags = dict[str, list[str]]  # by name, without the dashes

# Who may start the job, how it logs in, and how it presents itself.
_NO_PART_OF_A_REVIEW = re.compile(
    r"token|key|^allow(ed)?[-_](bot|user|non)|^gcp_|debug|output$|report|sticky|^bot_|fix_links"
    r"|trigger|signing|artifacts|workflow_name|_number$|pnpm|safety|codex-user|^anthropic_\w+_id$"
)
_PRIVATE = 0xF0000  # the first of the characters that Unicode leaves to programs


@dataclass
class Task:
    """What the step asks of its agent for one pull request."""

    prompt: str
    prompt_file: str = ""
    model: str | None = None
    flags: Flags = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    plugins: list[str] = field(default_factory=list)  # or Gemini's extensions
    marketplaces: list[str] = field(default_factory=list)
    tracks_progress: bool = False  # Claude is then handed the pull request, and a comment to fill
    has_tools_to_post: bool = False
    answer_file: str = ""  # where the action saves the agent's last message
    endpoint: str = ""  # one that the action's proxy sends requests to
    left_out: list[str] = field(default_factory=list)  # what would reach beyond the stage
    remarks: list[str] = field(default_factory=list)
    servers: dict[str, list[str]] = field(default_factory=dict)  # the stand-in's tools for each

    @property
    def told(self) -> str:
        return " ".join([self.prompt, *self.flags.get("append-system-prompt", [])])

    @property
    def chosen_model(self) -> str | None:
        """The one that the step names, in any way."""
        named = self.settings.get("model")
        return self.model or (named.get("name") if isinstance(named, dict) else named)

    def lacks(self, server: str, tool: str) -> bool:
        return not any(tool in SERVERS[part] for part in self.servers.get(server, []))

    def add_servers(self, servers: object) -> None:
        """Of the MCP servers that a step configures, the stand-in takes the place of GitHub's."""
        for name, server in mapping(servers).items():
            if not re.search(r"github-mcp-server|githubcopilot\.com/mcp", str(server)):
                self.left_out.append(f"the MCP server {name}")
            elif re.search(r"server:(sha-|v?0\.(\d|1[0-8])\.)", str(server)):
                self.servers[name] = [GITHUB, GITHUB_LATER]
            else:
                self.servers[name] = [GITHUB_LATER]


class Inputs:
    def __init__(self, step: Step, contexts: Contexts, read: Read) -> None:
        self.step, self.contexts, self._read = step, contexts, read
        self._asked: set[str] = set()
        self.files: list[str] = []  # those that the task needs

    def text(self, *keys: str, guard: Callable[[str], str] = str) -> str:
        """The first of these inputs that is not empty."""
        self._asked.update(keys)
        given = (self.contexts.fill(self.step, self.step.inputs.get(x, ""), guard) for x in keys)
        return next(filter(None, map(str.strip, given)), "")

    def task(self, *keys: str, file: str = "") -> Task:
        """With the prompt that one of these inputs gives, or the file that `file` names."""
        if prompt := self.text(*keys):
            return Task(prompt)
        path = self.text(file)
        return Task(self.file(path).strip(), self.files[-1] if path else "")

    def lines(self, key: str) -> list[str]:
        return [line.strip() for line in self.text(key).splitlines() if line.strip()]

    def is_on(self, key: str) -> bool:
        return self.text(key).lower() == "true"

    def need(self, path: str) -> str:
        """Note that the task needs this file. Returns its name from the repository's top."""
        forge = self.contexts.forge
        name = posixpath.normpath(path.removeprefix(f"{forge.stage}/workspace/" if forge else ""))
        self.files.append(name)
        return name

    def file(self, path: str) -> str:
        return self.contexts.with_own_temp(self._read(self.need(path)) or "") if path else ""

    def settings(self, key: str, default: str = "") -> dict[str, Any]:
        """The input is JSON, or the path of a file."""
        given = self.text(key, guard=self._hidden) or default * bool(
            default and self._read(default)
        )
        if given and not given.startswith("{"):
            given = self.file(given)
        try:
            return dict(self._shown_in(json.loads(given or "{}", strict=False)))
        except (TypeError, ValueError):
            raise self.fault(key, "it is not a JSON object. Correct it.") from None

    def words(self, key: str, split: Callable[[str], list[str]]) -> list[str]:
        """The author's words go in after the line is split, so that they cannot add a flag."""
        try:
            return list(self._shown_in(split(self.text(key, guard=self._hidden))))
        except ValueError as error:
            raise self.fault(key, f"{str(error).lower()}. Correct it.") from None

    def unread(self) -> Iterator[str]:
        """The inputs that are set, may bear on the review, and that no action asked for."""
        for key in self.step.inputs:
            if key not in self._asked and not _NO_PART_OF_A_REVIEW.search(key):
                yield key

    def fault(self, key: str, problem: str) -> BacktestError:
        return self.step.fault(f"{key}: {problem}", "with", key)

    def _hidden(self, value: str) -> str:
        return self.contexts.with_authors_words(
            value, lambda words: re.sub(r"[^\w\x80-\U0010ffff]", _to_private, words)
        )

    def _shown_in(self, given: Any) -> Any:
        if isinstance(given, dict):
            return {name: self._shown_in(value) for name, value in given.items()}
        if isinstance(given, list):
            return list(map(self._shown_in, given))
        plain = {_PRIVATE + code: code for code in range(128)}
        return given.translate(plain) if isinstance(given, str) else given


def _to_private(found: re.Match[str]) -> str:
    return chr(_PRIVATE + ord(found[0]))
