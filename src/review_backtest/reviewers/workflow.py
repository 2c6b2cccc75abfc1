"""A claude-code-action step of a GitHub workflow, read as the action reads it."""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from review_backtest.reviewers.expressions import GITHUB_NAMES, UnfilledError, fill
from review_backtest.support.errors import BacktestError
from review_backtest.support.yamlfile import Keys, YamlFile

_ACTION = re.compile(r"(?i)anthropics/claude-code(-base)?-action(/base-action)?@")
_PROMPTS = ("prompt", "override_prompt", "direct_prompt")
# Inputs of the action's first release, each with the flag that took its place.
_OLD_INPUTS = {
    "model": "model",
    "anthropic_model": "model",
    "max_turns": "max-turns",
    "allowed_tools": "allowedTools",
    "disallowed_tools": "disallowedTools",
    "custom_instructions": "append-system-prompt",
}
_SPELLINGS = {"allowed-tools": "allowedTools", "disallowed-tools": "disallowedTools"}
_LISTS = ("allowedTools", "disallowedTools", "tools")
_ROUTING = re.compile(r"(?i)ANTHROPIC_\w*BASE_URL|CLAUDE_CODE_USE_\w+|HTTPS?_PROXY")
_AUTHORS_WORDS = ("github.event.pull_request.title", "github.event.pull_request.body")

Flags = dict[str, list[str]]  # by name, without the dashes


@dataclass(frozen=True)
class Task:
    """What the step asks of Claude for one pull request."""

    prompt: str
    flags: Flags
    env: dict[str, str]
    settings: dict[str, Any]
    plugins: list[str]  # each as NAME@MARKETPLACE
    marketplaces: list[str]
    tracks_progress: bool  # the action then hands Claude the pull request, and a comment to fill


class Workflow:
    def __init__(
        self, name: str, job: str, read: Callable[[str], str], variables: Mapping[str, str]
    ) -> None:
        """`read` gives a file of the repository, and `variables` stand in for its `vars`."""
        self.name, self._read, self._variables = name, read, variables
        self._source = source = YamlFile.parse(read(name), Path(name))
        self._at = at = _only_step(source, job)
        self._job = source.data["jobs"][at[1]]
        self._step = self._job["steps"][at[3]]
        self._inputs = {key.lower(): x for key, x in _texts(self._step.get("with")).items()}
        self.other_files: list[str] = []  # those that it read, besides the workflow
        self._settings = self._read_settings(self._inputs.get("settings", ""))

    def task(self, github: Mapping[str, str] | None = None) -> Task:
        """Without a pull request's values it is a sample, which shows any fault in the step."""
        github = github or dict.fromkeys(GITHUB_NAMES, "1")
        values, env = self._values(github)
        key = next(key for key in _PROMPTS if self._inputs.get(key))
        flags = self._flags(github)
        settings = {key: value for key, value in self._settings.items() if key != "env"}
        plugins, marketplaces = (
            [line.strip() for line in self._input(key, values).splitlines() if line.strip()]
            for key in ("plugins", "plugin_marketplaces")
        )
        tracks = key == "direct_prompt" or self._input("track_progress", values).lower() == "true"
        prompt = self._input(key, values).strip()
        return Task(
            prompt, flags, env, self._filled(settings, values), plugins, marketplaces, tracks
        )

    def fixed_env(self, available: Mapping[str, str]) -> dict[str, str]:
        """The variables that are the same for every pull request, such as a gateway's."""
        env = self._values({})[1]
        for name, text in self._env().items():
            if _ROUTING.fullmatch(name) and name not in env and not available.get(name):
                raise self._source.fault(
                    [*self._at, "env", name],
                    f"{name} is {text}, which cannot be filled in, and it says where your code is "
                    f"sent. Export {name}, or set it under the reviewer's `env`.",
                )
        return env

    def notes(self) -> Iterator[str]:
        """Where a replay differs from the job."""
        if any(_mapping(step).get("run") for step in self._job["steps"][: self._at[3]]):
            yield f"the `run` steps before Claude's in {self.name} are not run"
        filled = self.task().env
        for name, text in self._env().items():
            if name not in filled and not re.search(r"secrets\.|github\.token", text):
                yield f"{self.name} sets {name} to {text}, which cannot be filled in"

    def _env(self) -> dict[str, str]:
        env: dict[str, str] = {}
        for level in (self._source.data, self._job, self._step):
            env |= _texts(level.get("env"))
        for cloud in ("bedrock", "vertex", "foundry"):
            if (used := self._inputs.get(f"use_{cloud}", "false")).lower() != "false":
                env[f"CLAUDE_CODE_USE_{cloud.upper()}"] = used
        return env | _texts(self._settings.get("env"))

    def _values(self, github: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
        """What expressions may name, and the step's variables that can be filled in."""
        values = dict(github)
        # YAML reads the key `on` as true.
        for event in _mapping(self._source.data.get("on", self._source.data.get(True))).values():
            for name, about in _mapping(_mapping(event).get("inputs")).items():
                if default := _texts(about).get("default"):
                    values[f"inputs.{name}".lower()] = default
        for name, value in self._variables.items():
            values |= {f"{group}.{name.lower()}": value for group in ("env", "vars", "inputs")}
        env = {}
        for name, text in self._env().items():
            try:
                env[name] = self._variables.get(name) or fill(text, values)
            except UnfilledError:  # a key, as a rule, which comes from the user's own variables
                continue
            values[f"env.{name.lower()}"] = env[name]
        return values, env

    def _input(self, key: str, values: Mapping[str, str]) -> str:
        return str(self._filled(self._inputs.get(key, ""), values, key))

    def _filled(self, given: Any, values: Mapping[str, str], key: str = "settings") -> Any:
        if isinstance(given, dict):
            return {name: self._filled(value, values) for name, value in given.items()}
        if isinstance(given, list):
            return [self._filled(value, values) for value in given]
        try:
            return fill(given, values) if isinstance(given, str) else given
        except UnfilledError as error:
            named = re.fullmatch(r"(?:vars|env|inputs)\.([\w-]+)", error.expression)
            remedy = "Only the pull request's details, `env`, `vars` and `inputs` are known."
            if named:
                remedy = f"Set {named[1]} under the reviewer's `env` in backtest/config.yaml."
            raise self._fault(key, f"{error}. {remedy}") from None

    def _flags(self, github: Mapping[str, str]) -> Flags:
        # The author's words go in after the line is split, so that they cannot add a flag.
        marks = {name: chr(0xE000 + at) for at, name in enumerate(_AUTHORS_WORDS)}
        unmarked = {ord(mark): github[name] for name, mark in marks.items()}
        values = self._values({**github, **marks})[0]
        lines = self._inputs.get("claude_args", "").splitlines()
        line = "\n".join(line for line in lines if not line.lstrip().startswith("#"))
        try:
            words = shlex.split(self._filled(line, values, "claude_args"))
        except ValueError as error:
            raise self._fault("claude_args", f"{str(error).lower()}. Correct it.") from None
        given = {
            new: self._input(old, values) for old, new in _OLD_INPUTS.items() if old in self._inputs
        }
        flags: Flags = {name: [value] for name, value in given.items() if value}
        current: list[str] = []
        for word in words:
            if word.startswith("--"):
                name, equals, value = word[2:].partition("=")
                name = _SPELLINGS.get(name, name)
                is_repeatable = name in (*_LISTS, "plugin-dir", "mcp-config")
                current = flags[name] = flags.get(name, []) if is_repeatable else []
                current += [value] if equals else []
            elif word.strip():
                current.append(word)
        for name in flags.keys() & _LISTS:
            rules = (rule.strip() for each in flags[name] for rule in re.split("[,\n]", each))
            flags[name] = list(filter(None, rules))
        return {name: [x.translate(unmarked) for x in each] for name, each in flags.items()}

    def _read_settings(self, given: str) -> dict[str, Any]:
        """The input is JSON, or the path of a file."""
        if not (given := given.strip()):
            return {}
        if not given.startswith("{"):
            self.other_files.append(given)
            given = self._read(given)
        try:
            return dict(json.loads(given))
        except (TypeError, ValueError):
            raise self._fault("settings", "it is not a JSON object. Correct it.") from None

    def _fault(self, key: str, problem: str) -> BacktestError:
        return self._source.fault([*self._at, "with", key], f"{key}: {problem}")


def review_steps(source: YamlFile) -> dict[str, Keys]:
    """Where the action is given a prompt, by job. A job's later such steps go by their ids."""
    found: dict[str, Keys] = {}
    for name, job in _mapping(_mapping(source.data).get("jobs")).items():
        steps = _mapping(job).get("steps")
        for at, step in enumerate(map(_mapping, steps if isinstance(steps, list) else [])):
            inputs = {key.lower(): value for key, value in _texts(step.get("with")).items()}
            if _ACTION.match(str(step.get("uses"))) and any(map(inputs.get, _PROMPTS)):
                label = str(step.get("id") or f"{name}-{at + 1}" if name in found else name)
                found[label] = ("jobs", name, "steps", at)
    return found


def _only_step(source: YamlFile, job: str) -> Keys:
    steps = review_steps(source)
    if not steps:
        raise source.fault(
            ["jobs"],
            "no step gives anthropics/claude-code-action a `prompt`. Name the workflow that "
            "reviews pull requests, and not one that calls it or that answers @claude.",
        )
    if job in steps or (not job and len(steps) == 1):
        return steps.get(job) or next(iter(steps.values()))
    choices = ", ".join(f"{source.path}#{name}" for name in steps)
    raise source.fault(
        ["jobs"], f"say which job is the reviewer. Set `workflow` to one of: {choices}"
    )


def _mapping(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def _texts(given: object) -> dict[str, str]:
    """A mapping's plain values, as the strings that GitHub makes of them."""
    return {
        str(key): str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in _mapping(given).items()
        if isinstance(value, str | int | float)
    }
