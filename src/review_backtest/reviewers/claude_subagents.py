"""What each of Claude's subagents did, from the events in a stored transcript."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from review_backtest.llm.events import Event, json_lines
from review_backtest.support.usage import Usage

_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


@dataclass
class _Task:
    name: str
    started: int  # its place among the events
    ended: int | None = None
    status: str = ""
    report: str = ""
    seconds: float | None = None
    model: str | None = None
    requests: dict[str, dict[str, Any]] = field(default_factory=dict)  # the tokens of each


@dataclass(frozen=True)
class Subagent:
    """All the runs of one type of subagent.

    The stream has no cost for a subagent. Its output tokens are a lower bound, since a message is
    printed before its count is final.
    """

    usage: Usage
    report: str


def subagents_in(transcript: str) -> dict[str, Subagent]:
    """By name. Empty for a transcript that is not Claude's."""
    named: dict[str, list[_Task]] = {}
    try:
        for task in _tasks(json_lines(transcript)):
            named.setdefault(task.name, []).append(task)
        return {name: _together(tasks) for name, tasks in named.items()}
    except (AttributeError, KeyError, TypeError, ValueError):  # another program's JSON
        return {}


def unfinished_subagents(events: list[Event]) -> Iterator[str]:
    """Why the main agent lacked a subagent's answer when it ended, for each one that it lacked."""
    tasks = _tasks(events)
    end = max((at for at, event in enumerate(events) if event.get("type") == "result"), default=0)
    last_success = {task.name: task.started for task in tasks if task.status == "completed"}
    for task in tasks:
        if task.ended is None or task.ended > end:
            yield f"it ended while waiting for its subagent {task.name}"
        elif task.status != "completed" and last_success.get(task.name, -1) < task.ended:
            yield f"its subagent {task.name} did not finish: {task.report or task.status}"


def _tasks(events: list[Event]) -> list[_Task]:
    tasks: dict[object, _Task] = {}  # by the call that started it
    for at, event in enumerate(events):
        call, message = event.get("tool_use_id"), event.get("message")
        if event.get("subtype") == "task_started" and call and event.get("subagent_type"):
            tasks[call] = _Task(str(event["subagent_type"]), at)
        elif event.get("subtype") == "task_notification" and (task := tasks.get(call)):
            task.ended, task.status = at, event.get("status", "")
            task.report = event.get("summary") or ""
            took = (event.get("usage") or {}).get("duration_ms")
            task.seconds = None if took is None else took / 1000
        elif event.get("type") == "assistant" and message:
            if task := tasks.get(event.get("parent_tool_use_id")):
                task.requests[message["id"]], task.model = message["usage"], message.get("model")
        elif message and isinstance(result := event.get("tool_use_result"), dict):
            task = tasks.get(message["content"][0].get("tool_use_id"))
            if task:
                _add_last_message(task, result)
    return list(tasks.values())


def _add_last_message(task: _Task, result: Event) -> None:
    """The closing message is not streamed. It comes back as the result of the call."""
    task.model = result.get("resolvedModel") or task.model
    task.report = "\n".join(x.get("text", "") for x in result.get("content") or []) or task.report
    if usage := result.get("usage"):
        task.requests["last"] = usage


def _together(tasks: list[_Task]) -> Subagent:
    requests = [tokens for task in tasks for tokens in task.requests.values()]
    usage = Usage(seconds=sum(task.seconds or 0 for task in tasks) or None, model=tasks[-1].model)
    if requests:
        usage.input_tokens = sum(tokens.get(key) or 0 for tokens in requests for key in _INPUT)
        usage.output_tokens = sum(tokens.get("output_tokens") or 0 for tokens in requests)
    reports = (task.report for task in tasks if task.status == "completed")
    return Subagent(usage, "\n\n".join(filter(None, reports)))
