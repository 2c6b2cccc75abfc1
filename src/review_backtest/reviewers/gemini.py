"""Gemini CLI: a skill or a prompt."""

import json
import os
import re
from pathlib import Path
from typing import Any

from review_backtest.llm.claude_settings import merged_settings
from review_backtest.llm.events import provider_error
from review_backtest.llm.gemini_events import GeminiSession
from review_backtest.reviewers.agent import OFFLINE_GIT, PricedAgentOptions, slash_command
from review_backtest.reviewers.protocol import Review
from review_backtest.reviewers.pull_request import stand_in_command
from review_backtest.reviewers.workflows import gemini_commands
from review_backtest.reviewers.workflows.agent import WorkflowAgent, WorkflowOptions
from review_backtest.reviewers.workflows.inputs import Task
from review_backtest.staging.checkout import ReviewerFile, write_files
from review_backtest.staging.stage import Stage
from review_backtest.support.commandline import is_file
from review_backtest.support.files import read_text

_COMMANDS = ("git", "gh", "cd", "mkdir", "cat", "date", "echo", "grep", "head", "ls", "tail", "wc")
_WEB_TOOLS = ("google_web_search", "web_fetch")
_REFUSED_TOOLS = (*_WEB_TOOLS, "activate_skill", "mcp_*")
# The file may hold comments, so it is no JSON.
_MODEL_SETTING = re.compile(r'"model"\s*:\s*\{(?:[^{}]|\{[^{}]*\})*?"name"\s*:\s*"([^"]+)"')
# `--skip-trust` comes too late for the folder's own settings to load.
_ENV = {"GEMINI_CLI_TRUST_WORKSPACE": "true", **OFFLINE_GIT}


class GeminiOptions(PricedAgentOptions, WorkflowOptions):
    pass


class Gemini(WorkflowAgent):
    Options = GeminiOptions
    options: GeminiOptions
    program = "gemini"
    skill_folders = (".gemini/skills", ".agents/skills", ".claude/skills")
    instructions = "GEMINI.md"

    def implied(self, root: Path) -> dict[str, Any]:
        keys = super().implied(root)
        chosen = self.options.workflow and self.with_keys(keys)._checked_task(root).chosen_model
        if chosen or self.options.model or self.options.env.get("GEMINI_MODEL"):
            return keys
        env = {**os.environ, **self.options.env}
        path = Path(env.get("GEMINI_CLI_HOME") or Path.home(), ".gemini", "settings.json")
        named = _MODEL_SETTING.search(read_text(path)) if is_file(path) else None
        return keys | {"model": env.get("GEMINI_MODEL") or (named and named[1])}

    def command_files(self, command: str) -> list[str]:
        return [f".gemini/{gemini_commands.command_file(command)}"]

    def plugins_of(self, task: Task, root: Path) -> list[Path]:
        return gemini_commands.extension_folders(task)

    def ask(self, stage: Stage, task: Task | None) -> Review:
        options = self.options
        settings = self._settings_of_step(stage, task) if task else self._settings()
        own = {"settings.json": json.dumps(settings), "policy.toml": self._policy(stage, task)}
        own[".gitignore"] = "\n".join([*own, ".gitignore"])
        write_files(stage.start, {f".gemini/{n}": ReviewerFile(t.encode()) for n, t in own.items()})
        argv = [self.program, "--output-format=stream-json", f"--include-directories={stage.root}"]
        argv += [f"--policy={stage.start}/.gemini/policy.toml", "--extensions=none"]
        model = options.model or (task.model if task else None)
        argv += [f"--model={model}"] if model else []
        if task:
            write_files(stage.start, gemini_commands.from_extensions(stage.files))
            servers = ",".join(task.servers) or "none"
            argv += ["--approval-mode=yolo", f"--allowed-mcp-server-names={servers}"]
        else:
            argv += ["--approval-mode=auto_edit", "--prompt=Do the review described above."]
        prompt = task.prompt if task else self.prompt_with_skill_inlined(stage)
        env = (task.env if task else {}) | _ENV
        done = stage.run(argv, cwd=stage.start, env=env, stdin=prompt.encode(errors="replace"))
        session = GeminiSession(done)
        usage = session.usage(options)
        if session.failure:
            raise provider_error(f"gemini: {session.failure}", usage, session.status)
        warnings = [f"gemini was denied {call}" for call in session.denied]
        warnings += options.unenforced("gemini", "budget")
        warnings += self.personal_instructions("GEMINI_CLI_HOME", Path.home(), ".gemini/GEMINI.md")
        return Review.of_messages(session.said, usage, warnings)

    def _checked_task(self, root: Path) -> Task:
        """It would take an unknown command for a prompt, and bill it."""
        plan = self.plan(root)
        if (command := slash_command(plan.task.prompt)) and not plan.command:
            name = gemini_commands.command_file(command)
            if not any(is_file(folder / name) for folder in self.plugins_of(plan.task, root)):
                raise plan.workflow.step.fault(
                    f"neither .gemini/ nor an extension has {name}. Add it, or correct the prompt."
                )
        return plan.task

    def _settings_of_step(self, stage: Stage, task: Task) -> dict[str, Any]:
        python, *args = stand_in_command(stage, "tools")
        servers = {name: {"command": python, "args": args + x} for name, x in task.servers.items()}
        ours = self._settings() | {"mcpServers": servers, "tools": {"sandbox": False}}
        del ours["skills"]
        if not self.options.max_turns:
            del ours["model"]
        return merged_settings(task.settings, ours)

    def _settings(self) -> dict[str, Any]:
        return {
            # The reviewer's own files are hidden from git, and must be readable all the same.
            "context": {"fileFiltering": {"respectGitIgnore": False}},
            "advanced": {"ignoreLocalEnv": True},
            "hooksConfig": {"enabled": False},
            "skills": {"enabled": False},
            "model": {"maxSessionTurns": self.options.max_turns or -1},
        }

    def _policy(self, stage: Stage, task: Task | None) -> str:
        """`allowed_tools` holds names of tools, and commands as `run_shell_command(make)`."""
        commands, tools = list(_COMMANDS), []
        for rule in self.options.allowed_tools:
            if shell := re.fullmatch(r"run_shell_command\((.+)\)", rule):
                commands.append(shell[1])
            else:
                tools.append(rule)
        rules: list[dict[str, object]] = [
            {"toolName": _WEB_TOOLS if task else _REFUSED_TOOLS, "decision": "deny"},
            {"toolName": "run_shell_command", "commandPrefix": commands, "decision": "allow"},
        ]
        rules += [{"toolName": tool, "decision": "allow"} for tool in tools]
        # Its file tools stay in the stage by themselves.
        for folder in stage.sandbox.left_in_view:
            pattern = rf"{re.escape(str(folder))}[^\w.-]"
            rules.append(
                {"toolName": "run_shell_command", "argsPattern": pattern, "decision": "deny"}
            )
        # A later rule wins.
        return "".join(
            f"[[rule]]\npriority = {number + 1}\n"
            + "".join(f"{key} = {json.dumps(value)}\n" for key, value in rule.items())
            for number, rule in enumerate(rules)
        )
