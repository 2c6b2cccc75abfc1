"""What Claude's settings files add to a reviewer when it is resolved."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

from review_backtest.llm.claude_settings import (
    PROJECT_SETTINGS,
    ClaudeSettings,
    merged_settings,
    review_settings,
)
from review_backtest.support.commandline import scripts

WEB_TOOLS = ("WebFetch", "WebSearch")
# These reach beyond the stage: to a marketplace, to servers, or to the runner's own sandbox.
_NOT_REPLAYED = re.compile(r"enabledPlugins|\w+Marketplaces|\w+Mcp\w*Servers|sandbox")
_PROJECT_FOLDER = re.compile(r'"?\$\{?CLAUDE_PROJECT_DIR\}?"?')


class _Options(Protocol):
    model: str | None
    env: dict[str, str]
    settings: dict[str, Any]


def model_keys(settings: ClaudeSettings, options: _Options) -> dict[str, Any]:
    """The reviewer's `model`, `env` and `settings`, with all else that chooses its model."""
    return {
        "model": options.model or (None if options.env.get("ANTHROPIC_MODEL") else settings.model),
        "env": settings.versioned | options.env,
        "settings": merged_settings(settings.models, options.settings),
    }


class JobSettings:
    """The settings that a repository shares, as a job in CI would load them."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._shared = shared = review_settings(home)
        permissions = shared.pop("permissions", None) or {}
        rules = map(str, permissions.get("allow") or [])
        self.allowed = [rule for rule in rules if not rule.startswith(WEB_TOOLS)]
        limits = {key: permissions[key] for key in ("deny", "ask") if permissions.get(key)}
        kept = {key: x for key, x in shared.items() if not _NOT_REPLAYED.fullmatch(key)}
        self.applied = {
            key: value for key, value in (kept | {"permissions": limits}).items() if value != {}
        }

    def files(self) -> list[str]:
        """Those that the settings need: the scripts of hooks, and output styles."""
        names = [".claude/output-styles"] * ("outputStyle" in self.applied)
        for command in _commands(self.applied.get("hooks")):
            names.append(".claude/hooks")
            with contextlib.suppress(ValueError):  # a line that only a shell can split
                named = scripts(_PROJECT_FOLDER.sub(".", command), self._home)
                names += [Path(x).as_posix() for x in named if not x.startswith(("/", ".."))]
        return names

    def left_out(self) -> Iterator[str]:
        if keys := [key for key, x in self._shared.items() if x and _NOT_REPLAYED.fullmatch(key)]:
            yield (
                f"the workflow is replayed without {', '.join(keys)} of {PROJECT_SETTINGS}, to "
                "keep it inside the stage"
            )

    def unapplied(self, listed: Sequence[str]) -> Iterator[str]:
        """For a reviewer that is no job, and so starts without the file."""
        if self.applied and not any(map(Path(PROJECT_SETTINGS).is_relative_to, listed)):
            yield (
                f"the reviewer runs without {', '.join(self.applied)} of {PROJECT_SETTINGS}. To "
                "test it with them, list that file and the scripts of its hooks under `files`."
            )


def _commands(hooks: object) -> Iterator[str]:
    if isinstance(hooks, dict):
        if isinstance(command := hooks.get("command"), str):
            yield command
        hooks = list(hooks.values())
    for inner in hooks if isinstance(hooks, list) else ():
        yield from _commands(inner)
