"""What an agent did, as its stored transcript tells. It knows Claude, Codex and Gemini CLI."""

import contextlib
import json
from dataclasses import dataclass, field

from review_backtest.llm.events import Event, json_lines


@dataclass
class ToolCall:
    tool: str
    given: Event
    output: str | None = None  # None if it failed, or was denied
    denied: bool = False

    @property
    def kind(self) -> str:
        """The tool, or for a shell the command's first words, such as `gh pr comment`."""
        words = str(self.given.get("command", "")).split()
        return " ".join(words[: {"gh": 3, "git": 2}.get(words[0], 1)]) if words else self.tool


@dataclass
class Transcript:
    models: list[str] = field(default_factory=list)  # of the main agent's messages, in order
    fell_back_to: str | None = None
    calls: dict[object, ToolCall] = field(default_factory=dict)


def read_transcript(text: str) -> Transcript:
    transcript = Transcript()
    for event in json_lines(text):
        # A command may print any JSON.
        with contextlib.suppress(AttributeError, LookupError, TypeError):
            for read in (_of_claude, _of_codex, _of_gemini):
                read(transcript, event)
    return transcript


def _of_claude(transcript: Transcript, event: Event) -> None:
    calls = transcript.calls
    if event.get("subtype") == "model_fallback":
        transcript.fell_back_to = str(event.get("fallback_model"))
    for denial in event.get("permission_denials") or ():
        call = ToolCall(denial["tool_name"], denial.get("tool_input") or {}, denied=True)
        calls[denial.get("tool_use_id") or len(calls)] = call
    if event.get("type") not in ("assistant", "user"):
        return
    model, parent = event["message"].get("model"), event.get("parent_tool_use_id")
    if model and model != "<synthetic>" and (not parent or parent.startswith("forked-command")):
        transcript.models.append(str(model))
    for block in event["message"]["content"]:
        if block["type"] == "tool_use":
            calls[block["id"]] = ToolCall(block["name"], dict(block["input"]))
        elif block["type"] == "tool_result" and not block.get("is_error"):
            calls[block["tool_use_id"]].output = json.dumps(block.get("content"))


def _of_codex(transcript: Transcript, event: Event) -> None:
    if event.get("type") == "item.completed" and event["item"]["type"] == "command_execution":
        item = event["item"]
        output = str(item.get("aggregated_output")) if item.get("status") == "completed" else None
        transcript.calls[item["id"]] = ToolCall("shell", {"command": item["command"]}, output)


def _of_gemini(transcript: Transcript, event: Event) -> None:
    if event.get("type") == "tool_use":
        transcript.calls[event["tool_id"]] = ToolCall(event["tool_name"], dict(event["parameters"]))
    elif event.get("type") == "tool_result":
        call = transcript.calls[event["tool_id"]]
        call.output = str(event.get("output", "")) if event.get("status") == "success" else None
        call.denied = event.get("error", {}).get("type") in (
            "policy_violation",
            "tool_not_registered",
        )
