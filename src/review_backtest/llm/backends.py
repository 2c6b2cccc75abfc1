"""Choosing a back end. Each is imported on first use, since the SDKs take seconds to load."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from review_backtest.llm.port import Backend
from review_backtest.project.config import ModelConfig
from review_backtest.support.errors import BacktestError

AGENTS = ("claude", "codex", "gemini")  # the back ends that are also kinds of reviewer


def backend_of(reviewer: Mapping[str, Any]) -> str | None:
    """The back end that a reviewer with these settings calls, if it is of a kind that has one."""
    if reviewer["kind"] == "model":
        return str(reviewer.get("backend", "claude"))
    return reviewer["kind"] if reviewer["kind"] in AGENTS else None


def check_backend(config: ModelConfig) -> None:
    if config.kind in ("anthropic", "openai") and not find_spec(config.kind):
        raise BacktestError(
            f"the back end '{config.kind}' needs an extra. "
            f"Install it with: pip install 'review-backtest[{config.kind}]'"
        )


def can_read_a_tree(config: ModelConfig) -> bool:
    """Whether it can be given `Prompt.tree`. These programs confine themselves to that folder."""
    return config.kind in AGENTS


def is_own_server(config: ModelConfig, env: Mapping[str, str]) -> bool:
    """Whether it goes to a server that the user named, such as Ollama."""
    return bool(config.base_url or (config.kind == "openai" and env.get("OPENAI_BASE_URL")))


def open_backend(config: ModelConfig, root: Path, env: Mapping[str, str]) -> Backend:
    """A `command` runs in `root`. Keys and a program's variables come from `env`."""
    check_backend(config)
    backend: Backend = import_module(f"review_backtest.llm.{config.kind}").Client(config, root, env)
    return backend
