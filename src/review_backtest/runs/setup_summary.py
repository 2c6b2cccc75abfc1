"""What a run will use, for the user to check before any code is sent."""

import os
from collections import Counter
from collections.abc import Mapping
from typing import Any

from review_backtest.llm.backends import backend_of
from review_backtest.llm.claude_settings import MODEL_VARIABLES, describe_connection, server_of
from review_backtest.project.folders import Project
from review_backtest.reviewers.chosen_model import ChosenModel
from review_backtest.reviewers.codex import users_config
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.running.isolation import sandbox_for
from review_backtest.support.markdown import one_line

_MOST_FILES = 12
_WIDTH = 400
# For each API: the variables that can hold its key, the one for its server, and the usual server.
_APIS = {
    "anthropic": (
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        "ANTHROPIC_BASE_URL",
        "https://api.anthropic.com",
    ),
    "openai": (("OPENAI_API_KEY",), "OPENAI_BASE_URL", "https://api.openai.com"),
}


def describe_setup(project: Project, snapshot: Snapshot) -> dict[str, str]:
    """Words by label, with no secret. A reviewer that calls no model has no first three."""
    config, reviewer = snapshot.launched, snapshot.reviewer
    kind = backend_of(config)
    lines = {}
    if kind and (reached := _reached(project, kind, config)):
        login, endpoint = reached
        model = ChosenModel(snapshot).name or f"the default of {kind}"
        lines = {"Login": login, "Endpoint": endpoint, "Model": model}
    lines["Files"] = _files(list(snapshot.files))
    variables = snapshot.config.get("env", {})
    listed = {
        # Any other value could hold a key.
        "Variables": [
            f"{name}={value}" if MODEL_VARIABLES.fullmatch(name) and "BODY" not in name else name
            for name, value in variables.items()
        ],
        "Settings": config.get("settings", {}),
        "Also allowed": config.get("allowed_tools", ()),
    }
    lines |= {label: one_line(", ".join(each), _WIDTH) for label, each in listed.items() if each}
    if not reviewer.needs_workspace:
        return lines | {"Isolation": "none is needed, since the reviewer gets no checkout"}
    if sandbox_for(project).active:
        return lines | {"Isolation": "a sealed stage, with the answers hidden by bubblewrap"}
    return lines | {"Isolation": "a sealed stage without bubblewrap, so the disk stays readable"}


def _reached(project: Project, kind: str, config: Mapping[str, Any]) -> tuple[str, str] | None:
    """The login and the endpoint."""
    own = dict(config.get("env", {}))
    env, key = {**os.environ, **own}, config.get("api_key_env")
    if kind == "claude":
        own |= {"ANTHROPIC_BASE_URL": config["base_url"]} if config.get("base_url") else {}
        login, endpoint = describe_connection(project.root, own)
        return key or login, endpoint
    if kind in _APIS:
        keys, variable, usual = _APIS[kind]
        login = key or _first_set(env, *keys) or "none"
        return login, server_of(config.get("base_url") or env.get(variable) or usual)
    if kind == "gemini":
        login = _first_set(env, "GEMINI_API_KEY", "GOOGLE_API_KEY") or _own_login(kind)
        url = env.get("GOOGLE_GEMINI_BASE_URL") or env.get("GOOGLE_VERTEX_BASE_URL")
        return login, server_of(url) if url else "Google"
    return _codex(env) if kind == "codex" else None


def _codex(env: Mapping[str, str]) -> tuple[str, str]:
    settings = users_config(env)
    name = settings.get("model_provider", "openai")
    provider = settings.get("model_providers", {}).get(name, {})
    login = provider.get("env_key") or _first_set(env, "CODEX_API_KEY") or _own_login("codex")
    url = provider.get("base_url") or settings.get("openai_base_url")
    return login, server_of(url) if url else f"the provider {name}"


def _first_set(env: Mapping[str, str], *names: str) -> str | None:
    return next(filter(env.get, names), None)


def _own_login(program: str) -> str:
    return f"the account that {program} is logged in to"


def _files(names: list[str]) -> str:
    """Every name, or if they are too many, their folders with counts."""
    for depth in (None, 3, 2, 1):
        groups = Counter("/".join(name.split("/")[:depth]) for name in names)
        if len(groups) <= _MOST_FILES:
            break
    shown = [name if count == 1 else f"{name}/ ({count} files)" for name, count in groups.items()]
    more = f", and {len(shown) - _MOST_FILES} more" if len(shown) > _MOST_FILES else ""
    return ", ".join(shown[:_MOST_FILES]) + more or "none"
