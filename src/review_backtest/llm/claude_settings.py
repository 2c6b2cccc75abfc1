"""Claude's settings files and variables, sorted by what they decide.

`claude` is started without those files, since they would also bring personal skills and hooks.
What can change a review goes into the reviewer's version. What says where code may be sent, and
as whom, is carried over beside it.
"""

import json
import os
import re
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from review_backtest.support.errors import FileError
from review_backtest.support.files import read_text

PROJECT_SETTINGS = ".claude/settings.json"
LOCAL_SETTINGS = ".claude/settings.local.json"

# These choose a model, or how much it thinks and reads. They count wherever they are set.
MODEL_VARIABLES = re.compile(
    r"ANTHROPIC_(MODEL|SMALL_FAST_MODEL|DEFAULT_\w+|BETAS)|MAX_THINKING_TOKENS"
    r"|CLAUDE_CODE_(\w*SUBAGENT_MODEL\w*|EFFORT_LEVEL|EXTRA_BODY|AUTO_COMPACT_WINDOW|MAX_TURNS"
    r"|(FILE_READ_)?MAX_(OUTPUT|CONTEXT)_TOKENS|DISABLE_(\w*THINKING|1M_CONTEXT))"
)
# Each cloud's name, and the variable that can hold another address for it.
_CLOUDS = {
    "BEDROCK": ("Amazon Bedrock", "ANTHROPIC_BEDROCK_BASE_URL"),
    "MANTLE": ("Amazon Bedrock", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL"),
    "ANTHROPIC_AWS": ("Claude Platform on AWS", "ANTHROPIC_AWS_BASE_URL"),
    "VERTEX": ("Google Vertex AI", "ANTHROPIC_VERTEX_BASE_URL"),
    "FOUNDRY": ("Microsoft Foundry", "ANTHROPIC_FOUNDRY_BASE_URL"),
}
# Any other `CLAUDE_CODE_USE_` variable may be a cloud that is newer than this list.
_SWITCH = r"CLAUDE_CODE_USE_(?!POWERSHELL_TOOL|NATIVE_FILE_SEARCH|COWORK_PLUGINS)(\w+)"
_ROUTE = re.compile(rf"ANTHROPIC_(\w*BASE_URL|FOUNDRY_RESOURCE|UNIX_SOCKET)|{_SWITCH}")
# Logins, the network and housekeeping, which change no review.
_ACCESS = re.compile(
    r"(?i)(\w*_)?(\w*key|token|secret|passw(or)?d|credentials?|proxy|certs?|auth)(_\w*)?"
    r"|(ANTHROPIC|AWS|AZURE|GCLOUD|GOOGLE|CLOUD_ML|VERTEX_REGION|OTEL)_\w+|API_TIMEOUT_MS"
    r"|\w*(TELEMETRY|NONESSENTIAL_TRAFFIC|AUTOUPDATER|ERROR_REPORTING|COST_WARNINGS|SURVEY)"
)
_COMMANDS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_LOGIN_KEYS = (*_COMMANDS, "proxyAuthHelper", "forceLoginMethod", "forceLoginOrgUUID")
# Keys that change nothing in a review that nobody watches, or that are read above.
_NO_PART_OF_A_REVIEW = re.compile(
    r"\$schema|env|model|modelOverrides|statusLine|cleanupPeriodDays|attribution|theme|spinner\w+"
    r"|includeCoAuthoredBy|companyAnnouncements|autoUpdates\w*|otelHeadersHelper|"
    + "|".join(_LOGIN_KEYS)
)
_MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)


@dataclass
class ClaudeSettings:
    """The files' variables beat the process's, as in `claude`."""

    versioned: dict[str, str] = field(default_factory=dict)  # variables that can change a review
    unversioned: dict[str, str] = field(default_factory=dict)
    login: dict[str, Any] = field(default_factory=dict)  # for `--settings`
    overrides: dict[str, Any] = field(default_factory=dict)  # a cloud's own names for the models
    model: str | None = None  # in none of the above, so that a judge does not follow it
    model_is_variable: bool = False

    @property
    def env(self) -> dict[str, str]:
        return self.unversioned | self.versioned

    @property
    def route(self) -> dict[str, str]:
        """The variables that say where code is sent."""
        return {name: value for name, value in self.env.items() if _ROUTE.fullmatch(name)}

    @property
    def models(self) -> dict[str, Any]:
        """The settings that say which model a name stands for."""
        return {"modelOverrides": self.overrides} if self.overrides else {}

    def add(self, settings: Mapping[str, Any], *, is_shared: bool = False) -> None:
        """Lay another file's settings over these. All that a team's shared file sets may count."""
        self.login |= {key: settings[key] for key in _LOGIN_KEYS if key in settings}
        self.overrides = settings.get("modelOverrides") or self.overrides
        if not self.model_is_variable:
            self.model = settings.get("model") or self.model
        for name, given in (settings.get("env") or {}).items():
            value = given if isinstance(given, str) else json.dumps(given)
            is_plumbing = _ROUTE.fullmatch(name) or _ACCESS.fullmatch(name)
            if name == "ANTHROPIC_MODEL":
                if value:
                    self.model, self.model_is_variable = value, True
            elif MODEL_VARIABLES.fullmatch(name) or (is_shared and not is_plumbing):
                self.versioned[name] = value
            else:
                self.versioned.pop(name, None)
                self.unversioned[name] = value


def claude_folder(env: Mapping[str, str]) -> Path:
    """Where `claude` keeps the user's settings and plugins."""
    env = {**os.environ, **env}
    return Path(env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home(), ".claude"))


def read_claude_settings(
    project_root: Path | None, env: Mapping[str, str], job_root: Path | None = None
) -> ClaudeSettings:
    """The exported variables, the user's settings, and then the project's.

    `env` has the variables that the config sets. `job_root` is the repository of a workflow.
    """
    settings = ClaudeSettings()
    exported = {k: v for k, v in os.environ.items() if v and MODEL_VARIABLES.fullmatch(k)}
    settings.add({"env": exported})
    settings.add(settings_file(claude_folder(env) / "settings.json"))
    for root in dict.fromkeys(filter(None, (project_root, job_root))):
        settings.add(_of_project(root, PROJECT_SETTINGS), is_shared=True)
    if project_root:
        # The model is part of a version, and git has no earlier copies of the local file.
        model = settings.model, settings.model_is_variable
        settings.add(_of_project(project_root, LOCAL_SETTINGS))
        settings.model, settings.model_is_variable = model
    return settings


def review_settings(root: Path) -> dict[str, Any]:
    """The rest of a repository's shared settings that can change a review, such as its hooks."""
    shared = settings_file(root / PROJECT_SETTINGS)
    return {key: value for key, value in shared.items() if not _NO_PART_OF_A_REVIEW.fullmatch(key)}


def merged_settings(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """As `claude` joins its files: lists add up, and otherwise the later value counts."""
    merged: dict[str, Any] = {}
    for key, value in (item for layer in layers for item in layer.items()):
        earlier = merged.get(key)
        if isinstance(earlier, dict) and isinstance(value, dict):
            value = merged_settings(earlier, value)
        elif isinstance(earlier, list) and isinstance(value, list):
            value = [*earlier, *value]
        merged[key] = value
    return merged


def settings_file(path: Path) -> dict[str, Any]:
    """A faulty file is refused: skipping it could send code past the gateway that it names."""
    if not path.is_file():
        return {}
    remedy = "Mend it, since it may say where claude is to send your code."
    try:
        settings = json.loads(read_text(path).strip() or "{}")
    except json.JSONDecodeError as error:
        raise FileError(path, error.lineno, f"not JSON: {error.msg}. {remedy}") from None
    if not isinstance(settings, dict) or not all(
        isinstance(settings.get(key) or {}, dict) for key in ("env", "permissions", "hooks")
    ):
        problem = "it and its `env`, `permissions` and `hooks` should be JSON objects."
        raise FileError(path, None, f"{problem} {remedy}")
    return settings


def _of_project(root: Path, name: str) -> dict[str, Any]:
    settings = settings_file(root / name)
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
    env = {**os.environ, **settings.env, **env, **managed.unversioned}
    switched_on = [
        found[1]
        for name, value in sorted(env.items())
        if value.lower() in ("1", "true", "yes", "on") and (found := re.fullmatch(_SWITCH, name))
    ]
    if unknown := [cloud for cloud in switched_on if cloud not in _CLOUDS]:
        return "unknown", f"unknown, since CLAUDE_CODE_USE_{unknown[0]} is set"
    if clouds := [_CLOUDS[cloud] for cloud in _CLOUDS if cloud in switched_on]:
        places = (f"{name} at {server_of(env[x])}" if env.get(x) else name for name, x in clouds)
        return f"your {clouds[0][0]} credentials", " or ".join(dict.fromkeys(places))
    logins = [name for name in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY") if env.get(name)]
    if "apiKeyHelper" in settings.login | managed.login:
        logins.append("apiKeyHelper in your Claude settings")
    if env.get("CLAUDE_CODE_OAUTH_TOKEN"):
        logins.append("CLAUDE_CODE_OAUTH_TOKEN")
    endpoint = server_of(env.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com")
    if env.get("ANTHROPIC_UNIX_SOCKET"):
        endpoint = "unknown, since ANTHROPIC_UNIX_SOCKET is set"
    return next(iter(logins), "the account that claude is logged in to"), endpoint


def server_of(url: str) -> str:
    """A URL without its password, path and query, any of which may hold a key."""
    try:
        parts = urlsplit(url if "//" in url else f"//{url}")
    except ValueError:
        return "an address that is not a URL"
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}".removeprefix("://")
