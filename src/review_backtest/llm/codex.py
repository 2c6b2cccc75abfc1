"""The `codex` program, with whatever login it has, and no tools beyond reading a given tree."""

import json
import shutil
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from review_backtest.llm.codex_events import CodexSession
from review_backtest.llm.port import Answer, ModelError, Prompt
from review_backtest.llm.program import call, empty_folder, where_the_code_is, written
from review_backtest.llm.prompts import strict_schema
from review_backtest.project.config import ModelConfig

_FEATURES_OFF = (
    *("apps", "goals", "hooks", "image_generation", "memories", "multi_agent", "plugins"),
    *("shell_snapshot", "view_image"),
)
_SETTINGS = (
    *(f"features.{name}=false" for name in _FEATURES_OFF),
    'approval_policy="never"',
    'web_search="disabled"',
    "notify=[]",
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "include_environment_context=false",
    "include_permissions_instructions=false",
    "tools.experimental_request_user_input.enabled=false",
    'shell_environment_policy.inherit="core"',
    # Unlike `--sandbox=read-only`, a profile also limits what can be read.
    'default_permissions="backtest"',
)


class Client:
    def __init__(self, config: ModelConfig, root: Path, env: Mapping[str, str]) -> None:
        self._config, self._env = config, dict(env)
        if config.api_key_env:
            self._env["CODEX_API_KEY"] = env.get(config.api_key_env, "")

    def complete(self, prompt: Prompt, schema: dict[str, Any]) -> Answer:
        config = self._config
        argv = ["codex", "exec", "--json", "--ephemeral", "--skip-git-repo-check", "--ignore-rules"]
        argv += [f"--model={config.model}"] if config.model else []
        with empty_folder() as folder:
            told = prompt.instructions + where_the_code_is(prompt.tree)
            shape = written(folder / "schema.json", json.dumps(strict_schema(schema)))
            settings = [
                *_SETTINGS,
                *self._connections(),
                f"model_instructions_file={_quoted(written(folder / 'instructions.txt', told))}",
                f"features.shell_tool={json.dumps(bool(prompt.tree))}",
                f"permissions.backtest.filesystem={self._readable(folder, prompt.tree)}",
            ]
            argv += [f"--output-schema={shape}", *(f"--config={each}" for each in settings), "-"]
            session = CodexSession(call(config, argv, folder, self._env, prompt.material))
        usage = session.usage(config, config.model)
        if cause := session.failure or session.blindness:
            raise ModelError(f"codex: {cause}", usage)
        return Answer(session.said[-1] if session.said else "", usage)

    def _connections(self) -> list[str]:
        """The user's config holds the login, and also MCP servers, which go off one by one."""
        home = Path(self._env.get("CODEX_HOME") or Path(self._env.get("HOME", ""), ".codex"))
        try:
            own = tomllib.loads((home / "config.toml").read_text(encoding="utf-8-sig"))
        except (OSError, ValueError):  # codex itself says what is wrong with it
            own = {}
        servers = ",".join(
            f"{_quoted(name)}={{enabled=false}}" for name in own.get("mcp_servers", ())
        )
        settings = [f"mcp_servers={{{servers}}}"]
        if url := self._config.base_url:
            provider = own.get("model_provider", "openai")
            key = (
                "openai_base_url"
                if provider == "openai"
                else f"model_providers.{provider}.base_url"
            )
            settings.append(f"{key}={_quoted(url)}")
        return settings

    def _readable(self, folder: Path, tree: Path | None) -> str:
        # Codex starts itself again inside its sandbox. From npm, it is in a neighbouring package.
        program = Path(shutil.which("codex", path=self._env.get("PATH")) or folder).resolve()
        packages = [parent for parent in program.parents if parent.name == "node_modules"]
        places = [":minimal", folder, packages[-1] if packages else program, tree or folder]
        return "{" + ",".join(f'{_quoted(place)}="read"' for place in dict.fromkeys(places)) + "}"


def _quoted(value: object) -> str:
    return json.dumps(str(value), ensure_ascii=False)
