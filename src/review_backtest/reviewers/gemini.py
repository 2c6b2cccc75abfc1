"""Gemini CLI: a skill or a prompt."""

import json
import os
import re
from pathlib import Path
from typing import Any

from review_backtest.llm.events import provider_error
from review_backtest.llm.gemini_events import GeminiSession
from review_backtest.reviewers.agent import OFFLINE_GIT, Agent, PricedAgentOptions
from review_backtest.reviewers.protocol import Review
from review_backtest.staging.checkout import ReviewerFile, write_files
from review_backtest.staging.stage import Stage
from review_backtest.support.commandline import is_file
from review_backtest.support.files import read_text

_COMMANDS = ("git", "gh", "cd", "mkdir", "cat", "date", "echo", "grep", "head", "ls", "tail", "wc")
_REFUSED_TOOLS = ("google_web_search", "web_fetch", "activate_skill", "mcp_*")
# The file may hold comments, so it is no JSON.
_MODEL_SETTING = re.compile(r'"model"\s*:\s*\{(?:[^{}]|\{[^{}]*\})*?"name"\s*:\s*"([^"]+)"')
# `--skip-trust` comes too late for the folder's own settings to load.
_ENV = {"GEMINI_CLI_TRUST_WORKSPACE": "true", **OFFLINE_GIT}


class Gemini(Agent):
    Options = PricedAgentOptions
    options: PricedAgentOptions
    program = "gemini"
    skill_folders = (".gemini/skills", ".agents/skills", ".claude/skills")
    instructions = "GEMINI.md"

    def implied(self, root: Path) -> dict[str, Any]:
        if self.options.model or self.options.env.get("GEMINI_MODEL"):
            return {}
        env = {**os.environ, **self.options.env}
        path = Path(env.get("GEMINI_CLI_HOME") or Path.home(), ".gemini", "settings.json")
        named = _MODEL_SETTING.search(read_text(path)) if is_file(path) else None
        return {"model": env.get("GEMINI_MODEL") or (named and named[1])}

    def review(self, stage: Stage) -> Review:
        options = self.options
        own = {"settings.json": self._settings(), "policy.toml": self._policy(stage)}
        own[".gitignore"] = "\n".join([*own, ".gitignore"])
        write_files(stage.start, {f".gemini/{n}": ReviewerFile(t.encode()) for n, t in own.items()})
        argv = [self.program, "--output-format=stream-json", "--approval-mode=auto_edit"]
        argv += [f"--policy={stage.start}/.gemini/policy.toml", "--extensions=none"]
        argv += [f"--include-directories={stage.root}", "--prompt=Do the review described above."]
        argv += [f"--model={options.model}"] if options.model else []
        prompt = self.prompt_with_skill_inlined(stage)
        session = GeminiSession(stage.run(argv, cwd=stage.start, env=_ENV, stdin=prompt.encode()))
        usage = session.usage(options)
        if session.failure:
            raise provider_error(f"gemini: {session.failure}", usage, session.status)
        warnings = [f"gemini was denied {call}" for call in session.denied]
        warnings += options.unenforced("gemini", "budget")
        warnings += self.personal_instructions("GEMINI_CLI_HOME", Path.home(), ".gemini/GEMINI.md")
        return Review.of_messages(session.said, usage, warnings)

    def _settings(self) -> str:
        settings = {
            # The reviewer's own files are hidden from git, and must be readable all the same.
            "context": {"fileFiltering": {"respectGitIgnore": False}},
            "advanced": {"ignoreLocalEnv": True},
            "hooksConfig": {"enabled": False},
            "skills": {"enabled": False},
            "model": {"maxSessionTurns": self.options.max_turns or -1},
        }
        return json.dumps(settings)

    def _policy(self, stage: Stage) -> str:
        """`allowed_tools` holds names of tools, and commands as `run_shell_command(make)`."""
        commands, tools = list(_COMMANDS), []
        for rule in self.options.allowed_tools:
            if shell := re.fullmatch(r"run_shell_command\((.+)\)", rule):
                commands.append(shell[1])
            else:
                tools.append(rule)
        rules: list[dict[str, object]] = [
            {"toolName": _REFUSED_TOOLS, "decision": "deny"},
            {"toolName": "run_shell_command", "commandPrefix": commands, "decision": "allow"},
        ]
        rules += [{"toolName": tool, "decision": "allow"} for tool in tools]
        # Its file tools stay in the stage by themselves.
        for folder in stage.sandbox.left_in_view:
            pattern = rf"{re.escape(str(folder))}(?![\w.-])"
            rules.append(
                {"toolName": "run_shell_command", "argsPattern": pattern, "decision": "deny"}
            )
        # A later rule wins.
        return "".join(
            f"[[rule]]\npriority = {number + 1}\n"
            + "".join(f"{key} = {json.dumps(value)}\n" for key, value in rule.items())
            for number, rule in enumerate(rules)
        )
