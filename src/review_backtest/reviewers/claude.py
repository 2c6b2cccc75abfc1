"""Claude Code: a named skill, a prompt, or its built-in review."""

import json
import shlex
import shutil
import sys
from pathlib import Path

from review_backtest.errors import CredentialsError, ReviewError
from review_backtest.llm.events import (
    Event,
    claude_failure,
    claude_usage,
    json_lines,
    provider_error,
)
from review_backtest.markdown import one_line
from review_backtest.reviewers.agent import OFFLINE_GIT, Agent, AgentOptions
from review_backtest.reviewers.protocol import Review
from review_backtest.staging.stage import Stage

_TOOLS = ("Read", "Grep", "Glob", "Bash", "Write", "Edit", "Agent", "Skill", "ReportFindings")
_WEB_TOOLS = ("WebFetch", "WebSearch")
_ENV = {
    # A CLAUDE.md in any folder above the stage would load too, so the staged one is passed in.
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    **OFFLINE_GIT,
}


class ClaudeOptions(AgentOptions):
    builtin: bool = False  # /code-review, even where the project has a review skill


class Claude(Agent):
    Options = ClaudeOptions
    options: ClaudeOptions
    program = "claude"
    instructions = "CLAUDE.md"

    def review(self, stage: Stage) -> Review:
        # The prompt comes first, since a flag that takes a list would swallow it.
        argv = [self.program, "-p", self._call(stage), *self._flags(stage)]
        done = stage.run(argv, cwd=stage.start, env=_ENV, watch=self._watch)
        events = json_lines(done.stdout)
        results = [event for event in events if event.get("type") == "result"]
        if not results:
            raise provider_error(f"claude exited with {done.code}: {done.complaint or 'no output'}")
        result, usage = results[-1], claude_usage(results[-1])
        for event in events:
            self._check_skill(event)
        if cause := claude_failure(result):
            raise provider_error(f"claude: {cause}", usage, result.get("api_error_status"))
        denied = [_describe(denial) for denial in result.get("permission_denials") or []]
        return Review(
            _reported_findings(events) or result.get("result") or "",
            usage,
            warnings=[f"claude was denied {call}" for call in dict.fromkeys(denied)],
        )

    def _call(self, stage: Stage) -> str:
        if self.options.skill:
            prompt = self.prompt(stage)
            return prompt if prompt[0] == "/" else f"/{self.options.skill} --backtest {prompt}"
        if self.options.prompt:
            prompt = self.prompt(stage)
            return f" {prompt}" if prompt[0] == "-" else prompt
        if stage.layout != "repo":
            raise ReviewError("the built-in review needs `layout: repo`.")
        return f"/code-review {stage.base_branch}...HEAD"

    def _flags(self, stage: Stage) -> list[str]:
        options = self.options
        asked = [rule.partition("(")[0] for rule in options.allowed_tools]
        # Two slashes make a rule absolute; a relative one stops matching after a `cd`.
        writable = {f"Edit(/{folder}/reviews/**)" for folder in (stage.root, stage.start)}
        flags = [
            *("--output-format", "stream-json", "--verbose", "--no-session-persistence"),
            # Without the user's settings, a personal skill cannot shadow the one under test.
            *(
                "--setting-sources",
                "project",
                "--strict-mcp-config",
                "--settings",
                _settings(stage),
            ),
            *("--permission-mode", "dontAsk", "--add-dir", str(stage.root)),
            *("--tools", ",".join([*_TOOLS, *(tool for tool in _WEB_TOOLS if tool in asked)])),
            *("--allowedTools", "Bash(git *)", "Skill", *sorted(writable), *options.allowed_tools),
        ]
        if "CLAUDE.md" in stage.files:
            flags += ["--append-system-prompt-file", str(stage.root / "CLAUDE.md")]
        limits = {
            "model": options.model,
            "max-turns": options.max_turns,
            "max-budget-usd": options.budget,
        }
        return [*flags, *(f"--{name}={value}" for name, value in limits.items() if value)]

    def _watch(self, line: str) -> None:
        """Stop early: claude retries a bad key for three minutes, and bills an unknown skill."""
        for event in json_lines(line):
            self._check_skill(event)
            if event.get("error_status") == 401 and event.get("attempt", 0) > 1:
                raise CredentialsError("claude: the API refused the key (401).")

    def _check_skill(self, event: Event) -> None:
        if self.options.skill and event.get("subtype") == "init":
            loaded = [*event.get("skills", []), *event.get("slash_commands", [])]
            if self.options.skill not in loaded:
                raise ReviewError(
                    f"unknown skill: claude did not load '{self.options.skill}'. "
                    "Check the front matter of its SKILL.md."
                )


def _settings(stage: Stage) -> str:
    # Copied, because the sandbox may hide the folder that this package is in.
    hook = shutil.copy(Path(__file__).with_name("claude_hook.py"), stage.root / ".git-hook.py")
    command = shlex.join([sys.executable, "-I", "-S", str(hook), str(stage.root)])
    entry = {"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}
    return json.dumps({"hooks": {"PreToolUse": [entry]}})


def _reported_findings(events: list[Event]) -> str | None:
    """The built-in review hands in its findings through a tool, and does not print them."""
    reports = [
        json.dumps(block["input"], ensure_ascii=False, indent=1)
        for event in events
        if event.get("type") == "assistant"
        for block in event["message"]["content"]
        if block.get("type") == "tool_use" and block["name"] == "ReportFindings"
    ]
    return reports[-1] if reports else None


def _describe(denial: Event) -> str:
    given = denial.get("tool_input") or {}
    target = given.get("command") or given.get("file_path") or given.get("url") or ""
    return f"{denial.get('tool_name')}({one_line(str(target), 200)})"
