"""How anthropics/claude-code-action reads its inputs."""

import json
import re
import shlex
from typing import Any

from review_backtest.reviewers.claude_project import WEB_TOOLS
from review_backtest.reviewers.stand_in.tools import GITHUB, INLINE, SUMMARY
from review_backtest.reviewers.workflows.inputs import Flags, Inputs, Task
from review_backtest.reviewers.workflows.jobs import mapping

FILE_FLAGS = ("system-prompt-file", "append-system-prompt-file", "plugin-dir")
POSTING_RULE = re.compile(
    r"Bash(\(\s*(\*|gh(\W*\)| (api|pr\W*\)|pr (comment|review)|issue comment))|\S*/)|\W*$)"
    r"|mcp__github(_inline_comment|(__\*)?$|__(add|create|submit|pull_request_review))"
)

# Inputs of the action's first release, each with the flag that took its place.
_OLD_INPUTS = {
    "model": "model",
    "anthropic_model": "model",
    "fallback_model": "fallback-model",
    "max_turns": "max-turns",
    "allowed_tools": "allowedTools",
    "disallowed_tools": "disallowedTools",
    "system_prompt": "system-prompt",
    "custom_instructions": "append-system-prompt",
    "append_system_prompt": "append-system-prompt",
    "mcp_config": "mcp-config",
}
_SPELLINGS = {"allowed-tools": "allowedTools", "disallowed-tools": "disallowedTools"}
_LISTS = ("allowedTools", "disallowedTools", "tools")
_REPEATABLE = (*_LISTS, "plugin-dir", "mcp-config", "add-dir")
_UNFOLLOWED = ("add-dir", "plugin-url", "resume", "continue")
_QUOTED = r"""'[^']*+'|"(?:[^"\\]|\\.)*+"|\\."""
_VARIABLE = r"\$(?:\{[^}]*+\}|\w++)"


def read_task(inputs: Inputs) -> Task:
    prompts = ("prompt", "override_prompt", "direct_prompt")
    task = inputs.task(*prompts if _is_first_release(inputs) else prompts[:1], file="prompt_file")
    if not task.prompt and not task.prompt_file and "prompt" not in inputs.step.inputs:
        problem = "this release of the action reads only `prompt`, so the step reviews nothing."
        raise inputs.fault("direct_prompt", f"{problem} Rename it.")
    task.flags = flags = _flags(inputs, task)
    for name in flags.keys() & FILE_FLAGS:
        flags[name] = list(map(inputs.need, flags[name]))
    task.settings = inputs.settings("settings")
    for given in flags.pop("settings", []):
        task.settings |= _json(inputs, given)
    task.env = {str(name): str(x) for name, x in mapping(task.settings.pop("env", None)).items()}
    task.model = next(iter(flags.pop("model", [])), None)
    task.plugins, task.marketplaces = inputs.lines("plugins"), inputs.lines("plugin_marketplaces")
    is_direct = not (task.prompt_file or inputs.text("prompt", "override_prompt"))
    task.tracks_progress = inputs.is_on("track_progress") or is_direct
    _choose_tools(inputs, task)
    return task


def skips_checks(flags: Flags) -> bool:
    is_bypassed = flags.get("permission-mode") == ["bypassPermissions"]
    return is_bypassed or "dangerously-skip-permissions" in flags


def split_arguments(line: str) -> tuple[list[str], str]:
    """The words, and what follows a `#` outside quotes: the action drops all of that."""
    line = "\n".join(each for each in line.split("\n") if not each.lstrip().startswith("#"))
    before = re.match(rf"""(?s)(?:{_QUOTED}|[^#'"\\])*+""", line)
    end = before.end() if before and line[before.end() :].startswith("#") else len(line)
    # It also reads `$NAME` as a variable, and has none.
    bare = re.sub(rf"(?s){_QUOTED}|{_VARIABLE}", _without_variables, line[:end])
    return shlex.split(bare), line[end:]


def _is_first_release(inputs: Inputs) -> bool:
    """Of a commit's hash, only the inputs tell."""
    action, _, ref = inputs.step.uses.partition("@")
    if re.fullmatch(r"[\da-f]{7,}", ref):
        later = {"claude_args"} if "base-action" in action else {"claude_args", "prompt"}
        return not later & inputs.step.inputs.keys()
    return ref == "beta" or ref.startswith("v0")


def _without_variables(found: re.Match[str]) -> str:
    if found[0][0] == "'":
        return found[0]
    return re.sub(rf"\\(\$)|(\\.)|{_VARIABLE}", lambda x: x[1] or x[2] or "", found[0])


def _old_inputs(inputs: Inputs, task: Task) -> Flags:
    if _is_first_release(inputs):
        return {new: [x] for old, new in _OLD_INPUTS.items() if (x := inputs.text(old))}
    if ignored := [name for name in _OLD_INPUTS if inputs.step.inputs.get(name)]:
        task.remarks.append(f"this release of the action ignores {', '.join(ignored)}")
    return {}


def _flags(inputs: Inputs, task: Task) -> Flags:
    def split(line: str) -> list[str]:
        words, dropped = split_arguments(line)
        if re.search(r"(?m)^\s*--", dropped):
            task.remarks.append("the action drops the flags after a `#`, and so does a replay")
        return words

    flags = _old_inputs(inputs, task)
    name = ""
    for word in inputs.words("claude_args", split):
        if not word and flags.get(name) == [] and name not in _LISTS:  # as from an unset variable
            del flags[name]
            name = ""
        elif word.startswith("--"):
            name, _, word = word[2:].partition("=")
            name = _SPELLINGS.get(name, name)
            flags[name] = flags.get(name, []) if name in _REPEATABLE else []
        if word.strip() and name and (name in _REPEATABLE or not flags[name]):
            flags[name].append(word)
    for name in flags.keys() & _LISTS:
        rules = (rule.strip() for each in flags[name] for rule in re.split("[,\n]", each))
        flags[name] = list(filter(None, rules))
    if flags.get("max-turns") == []:  # the action passes it on only with a value
        del flags["max-turns"]
    return flags


def _choose_tools(inputs: Inputs, task: Task) -> None:
    """The action starts one of its servers only if `--allowedTools` names it."""
    flags, rules = task.flags, task.flags.get("allowedTools", [])
    named = {rule.split("__")[1] for rule in rules if rule.startswith("mcp__")}
    started = {
        GITHUB: GITHUB in named,
        INLINE: named & {GITHUB, INLINE},
        SUMMARY: task.tracks_progress,
    }
    task.servers = {name: [name] for name, is_started in started.items() if is_started}
    for given in flags.pop("mcp-config", []):
        task.add_servers(_json(inputs, given).get("mcpServers"))
    task.left_out += [f"--{name}" for name in _UNFOLLOWED if flags.pop(name, None) is not None]
    ours = (*(f"mcp__{name}__" for name in task.servers), f"mcp__{SUMMARY}__")
    beyond = [
        x for x in rules if x.startswith((*WEB_TOOLS, "mcp__")) and not f"{x}__".startswith(ours)
    ]
    single = (re.fullmatch(r"mcp__(.+?)__(\w+)", rule) for rule in rules if rule not in beyond)
    task.left_out += [*beyond, *(x[0] for x in single if x and task.lacks(x[1], x[2]))]
    flags["allowedTools"] = [rule for rule in rules if rule not in beyond]
    granted = [*rules, *(mapping(task.settings.get("permissions")).get("allow") or [])]
    is_free = skips_checks(flags) or flags.get("permission-mode") == ["auto"]
    task.has_tools_to_post = (
        task.tracks_progress or is_free or any(map(POSTING_RULE.match, granted))
    )


def _json(inputs: Inputs, given: str) -> dict[str, Any]:
    """A flag's value is JSON, or the path of a file."""
    try:
        return dict(json.loads(given if given.startswith("{") else inputs.file(given) or "{}"))
    except (TypeError, ValueError):
        raise inputs.fault(
            "claude_args", f"{given[:40]} is not a JSON object. Correct it."
        ) from None
