"""Gemini CLI: a skill or a prompt."""

import json
import re
from pathlib import Path

from review_backtest.llm.events import Event, json_lines, provider_error
from review_backtest.markdown import one_line
from review_backtest.reviewers.agent import OFFLINE_GIT, Agent, PricedAgentOptions, final_answer
from review_backtest.reviewers.protocol import Review
from review_backtest.staging.checkout import ReviewerFile, write_files
from review_backtest.staging.stage import Stage

_COMMANDS = ("git", "cd", "mkdir", "cat", "date", "echo", "grep", "head", "ls", "tail", "wc")
_REFUSED_TOOLS = ("google_web_search", "web_fetch", "activate_skill", "mcp_*")
# It exits with the HTTP status, of which a byte is left, or with 41 without a login.
_EXIT_STATUS = {status % 256: status for status in (401, 403, 429, 503)} | {41: 401}
# `--skip-trust` comes too late for the folder's own settings to load.
_ENV = {"GEMINI_CLI_TRUST_WORKSPACE": "true", **OFFLINE_GIT}


class Gemini(Agent):
    Options = PricedAgentOptions
    options: PricedAgentOptions
    program = "gemini"
    skill_folders = (".gemini/skills", ".agents/skills", ".claude/skills")
    instructions = "GEMINI.md"

    def review(self, stage: Stage) -> Review:
        options = self.options
        own = {"settings.json": self._settings(), "policy.toml": self._policy()}
        own[".gitignore"] = "\n".join([*own, ".gitignore"])
        write_files(stage.start, {f".gemini/{n}": ReviewerFile(t.encode()) for n, t in own.items()})
        argv = [self.program, "--output-format=stream-json", "--approval-mode=auto_edit"]
        argv += [f"--policy={stage.start}/.gemini/policy.toml", "--extensions=none"]
        argv += [f"--include-directories={stage.root}", "--prompt=Do the review described above."]
        argv += [f"--model={options.model}"] if options.model else []
        prompt = self.prompt_with_skill_inlined(stage)
        done = stage.run(argv, cwd=stage.start, env=_ENV, stdin=prompt.encode())
        events = json_lines(done.stdout)
        result = next((event for event in reversed(events) if event.get("type") == "result"), {})
        stats = result.get("stats") or {}
        models, tokens_in = stats.get("models") or {}, stats.get("input_tokens", 0)
        usage = options.usage(
            tokens_in,
            stats.get("total_tokens", 0) - tokens_in,  # `output_tokens` leaves out its thinking
            max(models, key=lambda name: models[name].get("total_tokens", 0), default=None),
        )
        if done.code or result.get("status") != "success":
            errors = [event.get("message") for event in events if event.get("type") == "error"]
            cause = result.get("error", {}).get("message") or (errors or [done.complaint])[-1]
            raise provider_error(f"gemini: {cause}", usage, _EXIT_STATUS.get(done.code))
        warnings = [*_denials(events), *options.unenforced("gemini", "budget")]
        warnings += self.personal_instructions("GEMINI_CLI_HOME", Path.home(), ".gemini/GEMINI.md")
        return Review(final_answer(_said(events)), usage, warnings)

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

    def _policy(self) -> str:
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
        # A later rule wins.
        return "".join(
            f"[[rule]]\npriority = {number + 1}\n"
            + "".join(f"{key} = {json.dumps(value)}\n" for key, value in rule.items())
            for number, rule in enumerate(rules)
        )


def _said(events: list[Event]) -> list[str]:
    said = [""]
    for event in events:
        if event.get("type") == "message" and event.get("role") == "assistant":
            said[-1] += event["content"]
        elif event.get("type") == "tool_use":
            said.append("")
    return said


def _denials(events: list[Event]) -> list[str]:
    calls = {event["tool_id"]: event for event in events if event.get("type") == "tool_use"}
    warnings = []
    for event in events:
        refused = event.get("type") == "tool_result" and event.get("error", {}).get("type")
        if refused in ("policy_violation", "tool_not_registered"):
            call = calls[event["tool_id"]]
            target = one_line(str(call["parameters"].get("command", "")), 200)
            warnings.append(f"gemini was denied {call['tool_name']}({target})")
    return list(dict.fromkeys(warnings))
