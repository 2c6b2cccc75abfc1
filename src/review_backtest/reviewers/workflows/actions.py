"""The actions that start an agent, and how each reads its inputs."""

import json
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from review_backtest.reviewers.workflows import claude_action
from review_backtest.reviewers.workflows.inputs import Inputs, Task
from review_backtest.reviewers.workflows.jobs import Step, mapping

# What codex may be told, since it changes neither where code goes nor what the agent can reach.
_CODEX_SETTINGS = re.compile(r"\s*(model(?!_provider)|\w*instructions|project_doc|personality)")
_GEMINI_SETTINGS = re.compile(r"model\w*|context|tools|\w+Tools|maxSessionTurns")
_CODEX_FLAGS = {"-c": "--config", "-m": "--model", "-o": "--output-last-message", "-s": "--sandbox"}


@dataclass(frozen=True)
class Action:
    kind: str  # of reviewer
    name: str
    uses: str  # a pattern
    prompts: tuple[str, ...]  # the inputs that can hold one
    answers: tuple[str, ...]  # the outputs that hold the agent's last message
    read: Callable[[Inputs], Task]
    variables: Mapping[str, str] = field(default_factory=dict)  # those that inputs set


def action_of(step: Step) -> Action | None:
    """The action that this step gives a prompt to."""
    for action in ACTIONS:
        if re.match(action.uses, step.uses, re.IGNORECASE):
            return action if any(map(step.inputs.get, action.prompts)) else None
    return None


def _codex(inputs: Inputs) -> Task:
    task = inputs.task("prompt", file="prompt-file")
    task.model, task.answer_file = inputs.text("model") or None, inputs.text("output-file")
    task.endpoint = inputs.text("responses-api-endpoint")
    schema = inputs.text("output-schema") or inputs.file(inputs.text("output-schema-file"))
    sandbox = inputs.text("sandbox", "permission-profile").lstrip(":")
    config = [f'model_reasoning_effort="{x}"' for x in [inputs.text("effort")] if x]
    for flag, value in _pairs(inputs.words("codex-args", _split_codex_args)):
        if flag == "--config" and _CODEX_SETTINGS.match(value):
            config.append(value)
        elif flag == "--model":
            task.model = value
        elif flag == "--output-schema":
            schema = inputs.file(value)
        elif flag == "--output-last-message":
            task.answer_file = value
        elif flag not in ("--full-auto", "--ephemeral", "--json", "--color", "--sandbox"):
            task.left_out.append(f"{flag} {value}".strip())
            task.endpoint = value.partition("base_url")[2].strip("=\"' ") or task.endpoint
    is_read_only = "read-only" in (sandbox, inputs.text("safety-strategy"))
    # In its sandbox, gh has no network.
    has_network = sandbox == "danger-full-access" or "network_access=true" in str(task.left_out)
    task.has_tools_to_post = has_network
    task.left_out += ["the network"] * has_network
    task.flags = {"config": config, "output-schema": [schema] * bool(schema)}
    task.flags["sandbox"] = ["read-only" if is_read_only else "workspace-write"]
    return task


def _split_codex_args(line: str) -> list[str]:
    return list(map(str, json.loads(line))) if line.startswith("[") else shlex.split(line)


def _pairs(words: list[str]) -> list[tuple[str, str]]:
    """Each flag by its long name, with its value."""
    pairs: list[tuple[str, str]] = []
    for word in words:
        if word.startswith("-") or not pairs or pairs[-1][1]:
            flag, _, value = word.partition("=")
            pairs.append((_CODEX_FLAGS.get(flag, flag), value))
        else:
            pairs[-1] = (pairs[-1][0], word)
    return pairs


def _gemini(inputs: Inputs) -> Task:
    task = inputs.task("prompt")
    task.model = inputs.text("gemini_model") or None
    settings = inputs.settings("settings", default=".gemini/settings.json")
    servers = mapping(settings.pop("mcpServers", None))
    task.add_servers(servers)
    task.settings = {key: x for key, x in settings.items() if _GEMINI_SETTINGS.fullmatch(key)}
    task.left_out += sorted(settings.keys() - task.settings.keys() - {"telemetry"})
    limits = {
        name: {key: x for key, x in servers[name].items() if key.endswith("cludeTools")}
        for name in task.servers
    }
    task.settings["mcpServers"] = limits
    wanted = [(name, x) for name in limits for x in limits[name].get("includeTools", [])]
    task.left_out += [f"the tool {tool}" for name, tool in wanted if task.lacks(name, tool)]
    task.plugins = inputs.words("extensions", lambda line: list(map(str, json.loads(line or "[]"))))
    task.has_tools_to_post = bool(task.servers or re.search(r"\bgh |^/", task.prompt))
    return task


ACTIONS = (
    Action(
        "claude",
        "anthropics/claude-code-action",
        r"anthropics/claude-code(-base)?-action(/base-action)?@",
        ("prompt", "override_prompt", "direct_prompt", "prompt_file"),
        ("structured_output",),
        claude_action.read_task,
        {f"use_{x}": f"CLAUDE_CODE_USE_{x.upper()}" for x in ("bedrock", "vertex", "foundry")},
    ),
    Action(
        "codex",
        "openai/codex-action",
        "openai/codex-action@",
        ("prompt", "prompt-file"),
        ("final-message",),
        _codex,
    ),
    Action(
        "gemini",
        "google-github-actions/run-gemini-cli",
        "google-github-actions/run-gemini-cli@",
        ("prompt",),
        ("summary", "gemini_response"),
        _gemini,
    ),
)
