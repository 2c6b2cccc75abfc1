"""What a session of Claude Code said, and whether it finished."""

import json
import re

from review_backtest.llm.events import (
    Event,
    claude_failure,
    claude_usage,
    json_lines,
    provider_error,
)
from review_backtest.reviewers.agent import AgentOptions, slash_command
from review_backtest.reviewers.claude_subagents import unfinished_subagents
from review_backtest.reviewers.protocol import Review
from review_backtest.support.errors import CredentialsError, ReviewError
from review_backtest.support.markdown import one_line
from review_backtest.support.processes import Finished


def read_session(call: str, done: Finished, options: AgentOptions) -> Review:
    events = json_lines(done.stdout)
    results = [event for event in events if event.get("type") == "result"]
    if not results:
        raise provider_error(f"claude exited with {done.code}: {done.complaint or 'no output'}")
    result, usage = results[-1], claude_usage(results[-1])
    for event in events:
        _check_skill(call, event)
    failure = claude_failure(result) or _command_failure(events, result)
    if cause := failure or next(unfinished_subagents(events), None):
        raise provider_error(f"claude: {cause}", usage, result.get("api_error_status"))
    warnings = _warnings(events, result)
    if not result.get("num_turns"):
        warnings += options.unenforced("a command in a subagent", "max_turns", "budget")
    if "structured_output" in result:
        return Review(json.dumps(result["structured_output"], ensure_ascii=False), usage, warnings)
    reported = _reported_findings(events)
    return Review.of_messages([*_said(events), reported or ""], usage, warnings)


def watch(call: str, line: str) -> None:
    """Stop early: claude retries a bad key for three minutes, and bills an unknown skill."""
    for event in json_lines(line):
        _check_skill(call, event)
        if event.get("error_status") == 401 and event.get("attempt", 0) > 1:
            raise CredentialsError("claude: the API refused the key (401).")


def _check_skill(call: str, event: Event) -> None:
    named = slash_command(call)
    loaded = [*event.get("skills", []), *event.get("slash_commands", [])]
    loaded += [name.partition(":")[2] for name in loaded]  # a plugin's, by their short names
    if named and event.get("subtype") == "init" and named not in loaded:
        raise ReviewError(
            f"unknown skill: claude did not load '{named}'. "
            "Name it in `skill`, and check the front matter of its SKILL.md."
        )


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
