"""Claude Code: a named skill, a prompt, or its built-in review."""

import json
import re
import shlex
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Self

from pydantic import model_validator

from review_backtest.errors import CredentialsError, ReviewError
from review_backtest.llm.events import (
    Event,
    claude_failure,
    claude_usage,
    json_lines,
    provider_error,
)
from review_backtest.markdown import one_line
from review_backtest.reviewers.agent import OFFLINE_GIT, Agent, BuiltInOptions, final_answer
from review_backtest.reviewers.protocol import Review
from review_backtest.staging.stage import Stage

_TOOLS = ("Read", "Grep", "Glob", "Bash", "Write", "Edit", "Agent", "Skill", "ReportFindings")
_WEB_TOOLS = ("WebFetch", "WebSearch")
_ENV = {
    # Each `cd workspace && git ...` starts from the same place, and `reviews/` stays where it is.
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    **OFFLINE_GIT,
}
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")
# The built-in review does not report its retries, so a bad key would go unseen for three minutes.
_FEW_RETRIES = {"CLAUDE_CODE_MAX_RETRIES": "3"}


class ClaudeOptions(BuiltInOptions):
    builtin: bool = False  # /code-review, even where the project has a review skill

    @model_validator(mode="after")
    def _is_one_reviewer(self) -> Self:
        if self.builtin and (self.skill or self.prompt):
            raise ValueError("`builtin` takes no `skill` or `prompt`: remove one of them")
        return self


class Claude(Agent):
    Options = ClaudeOptions
    options: ClaudeOptions
    program = "claude"
    instructions = "CLAUDE.md"

    def review(self, stage: Stage) -> Review:
        # The prompt comes first, since a flag that takes a list would swallow it.
        argv = [self.program, "-p", call := self._call(stage), *self._flags(stage)]
        env = _ENV | _FEW_RETRIES if call.startswith("/code-review") else _ENV
        done = stage.run(argv, cwd=stage.start, env=env, watch=partial(_watch, call))
        events = json_lines(done.stdout)
        results = [event for event in events if event.get("type") == "result"]
        if not results:
            raise provider_error(f"claude exited with {done.code}: {done.complaint or 'no output'}")
        result, usage = results[-1], claude_usage(results[-1])
        for event in events:
            _check_skill(call, event)
        if cause := claude_failure(result) or _command_failure(events, result):
            raise provider_error(f"claude: {cause}", usage, result.get("api_error_status"))
        warnings = _warnings(events, result)
        if not result.get("num_turns"):
            warnings += self.options.unenforced("a command in a subagent", "max_turns", "budget")
        return Review(_reported_findings(events) or final_answer(_said(events)), usage, warnings)

    def _call(self, stage: Stage) -> str:
        if self.options.skill:
            prompt = self.prompt(stage)
            return prompt if prompt[0] == "/" else f"/{self.options.skill} --backtest {prompt}"
        if self.options.prompt:
            prompt = self.prompt(stage)
            return f" {prompt}" if prompt[0] == "-" else prompt
        return f"/code-review {stage.base_branch}...HEAD"

    def _flags(self, stage: Stage) -> list[str]:
        options = self.options
        asked = [rule.partition("(")[0] for rule in options.allowed_tools]
        # Two slashes make a rule absolute; a relative one stops matching after a `cd`.
        writable = {f"Edit(/{folder}/reviews/**)" for folder in (stage.root, stage.workspace)}
        flags = [
            *("--output-format", "stream-json", "--verbose", "--no-session-persistence"),
            # Without the user's settings, a personal skill cannot shadow the one under test.
            *("--setting-sources", "project", "--strict-mcp-config"),
            *("--settings", _settings(stage)),
            *("--permission-mode", "dontAsk", "--add-dir", str(stage.root)),
            *("--tools", ",".join([*_TOOLS, *(tool for tool in _WEB_TOOLS if tool in asked)])),
            *("--allowedTools", "Bash(git *)", "Skill", *sorted(writable), *options.allowed_tools),
        ]
        limits = {
            "model": options.model,
            "max-turns": options.max_turns,
            "max-budget-usd": options.budget,
        }
        return [*flags, *(f"--{name}={value}" for name, value in limits.items() if value)]


def _watch(call: str, line: str) -> None:
    """Stop early: claude retries a bad key for three minutes, and bills an unknown skill."""
    for event in json_lines(line):
        _check_skill(call, event)
        if event.get("error_status") == 401 and event.get("attempt", 0) > 1:
            raise CredentialsError("claude: the API refused the key (401).")


def _check_skill(call: str, event: Event) -> None:
    named = re.match(r"/([^\s/]+)(\s|$)", call)
    loaded = [*event.get("skills", []), *event.get("slash_commands", [])]
    if named and event.get("subtype") == "init" and named[1] not in loaded:
        raise ReviewError(
            f"unknown skill: claude did not load '{named[1]}'. "
            "Name it in `skill`, and check the front matter of its SKILL.md."
        )


def _settings(stage: Stage) -> str:
    # Copied, because the sandbox may hide the folder that this package is in.
    hook = shutil.copy(Path(__file__).with_name("claude_hook.py"), stage.root / ".git-hook.py")
    command = shlex.join([sys.executable, "-I", "-S", str(hook), str(stage.root)])
    entry = {"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}
    above = [str(folder / name) for folder in stage.start.parents for name in _INSTRUCTIONS]
    return json.dumps({"hooks": {"PreToolUse": [entry]}, "claudeMdExcludes": above})


def _command_failure(events: list[Event], result: Event) -> str | None:
    """A command that never started, or that failed in a subagent, still ends in `success`."""
    tasks = [event for event in events if event.get("subtype") == "task_notification"]
    if result.get("num_turns") or (tasks and tasks[-1].get("status") == "completed"):
        return None
    cause = str(result.get("result") or "it ended before its first turn")
    if denied := re.match(r'Shell command permission check failed for pattern "(.*?)": ', cause):
        return (
            f"the skill's own command {denied[1]} was denied. Allow it in `allowed_tools`; "
            "for git in another folder, write `git -C` in place of `cd`."
        )
    return cause


def _said(events: list[Event]) -> list[str]:
    """The main agent's messages. One that hit the output limit goes on in the next."""
    said = [""]
    for event in events:
        if event.get("type") == "assistant" and not event.get("parent_tool_use_id"):
            for block in event["message"]["content"]:
                if block.get("type") == "text":
                    said[-1] += f"{block['text']}\n"
                elif block.get("type") == "tool_use":
                    said.append("")
    return said


def _warnings(events: list[Event], result: Event) -> list[str]:
    denied = [_describe(denial) for denial in result.get("permission_denials") or []]
    warnings = [f"claude was denied {call}" for call in denied]
    warnings += [
        f"claude fell back from {event.get('original_model')} to {event.get('fallback_model')}"
        for event in events
        if event.get("subtype") == "model_fallback"
    ]
    return list(dict.fromkeys(warnings))


def _reported_findings(events: list[Event]) -> str | None:
    """A review may hand in its findings through a tool. One that a skill calls is only a step."""
    reports = [
        json.dumps(block["input"], ensure_ascii=False, indent=1)
        for event in events
        if event.get("type") == "assistant"
        if (event.get("parent_tool_use_id") or "forked-command").startswith("forked-command")
        for block in event["message"]["content"]
        if block.get("type") == "tool_use" and block["name"] == "ReportFindings"
    ]
    return reports[-1] if reports else None


def _describe(denial: Event) -> str:
    given = denial.get("tool_input") or {}
    target = given.get("command") or given.get("file_path") or given.get("url") or ""
    return f"{denial.get('tool_name')}({one_line(str(target), 200)})"
