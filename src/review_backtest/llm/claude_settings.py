"""The login, endpoint and model in the user's Claude settings.

`claude` is started without those files, since they would also bring personal skills and hooks.
What says where code may be sent, and as whom, is carried over from here.
"""

import json
import os
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from review_backtest.support.errors import FileError
from review_backtest.support.files import read_text

_COMMANDS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_LOGIN_KEYS = (*_COMMANDS, "proxyAuthHelper", "forceLoginMethod", "forceLoginOrgUUID")
_CLOUDS = {
    "BEDROCK": "Amazon Bedrock",
    "VERTEX": "Google Vertex AI",
    "FOUNDRY": "Microsoft Foundry",
}
_MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)


@dataclass
class ClaudeSettings:
    env: dict[str, str] = field(default_factory=dict)  # these beat the process's, as in `claude`
    login: dict[str, Any] = field(default_factory=dict)  # for `--settings`
    model: str | None = None  # in neither of the above, so that a judge does not follow it
    model_is_variable: bool = False

    def add(self, settings: Mapping[str, Any]) -> None:
        """Lay another file's settings over these."""
        env = settings.get("env") or {}
        self.env |= {k: v if isinstance(v, str) else json.dumps(v) for k, v in env.items()}
        self.login |= {k: settings[k] for k in (*_LOGIN_KEYS, "modelOverrides") if k in settings}
        if variable := self.env.pop("ANTHROPIC_MODEL", None):
            self.model, self.model_is_variable = variable, True
        elif not self.model_is_variable:
            self.model = settings.get("model") or self.model


def claude_folder(env: Mapping[str, str]) -> Path:
    """Where `claude` keeps the user's settings and plugins."""
    env = {**os.environ, **env}
    return Path(env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home(), ".claude"))


def read_claude_settings(project_root: Path | None, env: Mapping[str, str]) -> ClaudeSettings:
    """The user's settings, then the project's. `env` has the variables that the config sets."""
    settings = ClaudeSettings()
    settings.add(settings_file(claude_folder(env) / "settings.json"))
    if project_root:
        settings.add(_of_project(project_root, "settings.json"))
        # The model is part of a version, and git has no earlier copies of the local file.
        model = settings.model, settings.model_is_variable
        settings.add(_of_project(project_root, "settings.local.json"))
        settings.model, settings.model_is_variable = model
    return settings


def default_model(project_root: Path, env: Mapping[str, str]) -> str | None:
    """The model in the settings, unless a variable that `claude` prefers names another."""
    if env.get("ANTHROPIC_MODEL"):
        return None
    settings = read_claude_settings(project_root, env)
    return (
        settings.model
        if settings.model_is_variable or not os.environ.get("ANTHROPIC_MODEL")
        else None
    )


def settings_file(path: Path) -> dict[str, Any]:
    """A faulty file is refused: skipping it could send code past the gateway that it names."""
    if not path.is_file():
        return {}
    remedy = "Mend it, since it may say where claude is to send your code."
    try:
        settings = json.loads(read_text(path).strip() or "{}")
    except json.JSONDecodeError as error:
        raise FileError(path, error.lineno, f"not JSON: {error.msg}. {remedy}") from None
    if not isinstance(settings, dict) or not isinstance(settings.get("env") or {}, dict):
        raise FileError(path, None, f"it and its `env` should be JSON objects. {remedy}")
    return settings


def _of_project(root: Path, name: str) -> dict[str, Any]:
    settings = settings_file(root / ".claude" / name)
    # In a stage, a relative path would name a script of the commit under review.
    moved = {k: f"cd {shlex.quote(str(root))} && {settings[k]}" for k in _COMMANDS if k in settings}
    return settings | moved


def has_managed_mcp() -> bool:
    """Whether an administrator chose the MCP servers. `claude` then refuses any flag on them."""
    return (_MANAGED / "managed-mcp.json").is_file()


def describe_connection(project_root: Path | None, env: Mapping[str, str]) -> tuple[str, str]:
    """The login and the endpoint that `claude` will use, in words and with no secret."""
    settings, managed = read_claude_settings(project_root, env), ClaudeSettings()
    for path in (
        _MANAGED / "managed-settings.json",
        *sorted(_MANAGED.glob("managed-settings.d/*.json")),
    ):
        if os.access(path, os.R_OK):
            managed.add(settings_file(path))
    env = {**os.environ, **settings.env, **env, **managed.env}
    for cloud, name in _CLOUDS.items():
        if env.get(f"CLAUDE_CODE_USE_{cloud}", "").lower() in ("1", "true", "yes", "on"):
            url = env.get(f"ANTHROPIC_{cloud}_BASE_URL")
            return f"your {name} credentials", f"{name} at {server_of(url)}" if url else name
    logins = [name for name in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY") if env.get(name)]
    if "apiKeyHelper" in settings.login | managed.login:
        logins.append("apiKeyHelper in your Claude settings")
    if env.get("CLAUDE_CODE_OAUTH_TOKEN"):
        logins.append("CLAUDE_CODE_OAUTH_TOKEN")
    endpoint = server_of(env.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com")
    return next(iter(logins), "the account that claude is logged in to"), endpoint


def server_of(url: str) -> str:
    """A URL without its password, path and query, any of which may hold a key."""
    try:
        parts = urlsplit(url if "//" in url else f"//{url}")
    except ValueError:
        return "an address that is not a URL"
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}".removeprefix("://")
