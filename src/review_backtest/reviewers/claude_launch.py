"""The command line, variables and settings that start Claude Code in a stage."""

import json
import re
import shlex
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from review_backtest.llm.claude_settings import (
    has_managed_mcp,
    merged_settings,
    read_claude_settings,
)
from review_backtest.reviewers.agent import OFFLINE_GIT, authors_words, slash_command
from review_backtest.reviewers.claude_plugins import staged_plugins
from review_backtest.reviewers.claude_project import WEB_TOOLS
from review_backtest.reviewers.pull_request import forge_of, stand_in_command
from review_backtest.reviewers.stand_in.tools import INLINE, SUMMARY
from review_backtest.reviewers.workflows.claude_action import FILE_FLAGS, skips_checks
from review_backtest.reviewers.workflows.inputs import Flags, Task
from review_backtest.staging.checkout import ReviewerFile, write_files
from review_backtest.staging.stage import Stage

_TOOLS = ("Read", "Grep", "Glob", "Bash", "Write", "Edit", "Agent", "Skill", "ReportFindings")
_ENV = {
    # Each `cd workspace && git ...` starts from the same place, and `reviews/` stays where it is.
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    **OFFLINE_GIT,
}
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")
# The built-in review does not report its retries, so a bad key would go unseen for three minutes.
_FEW_RETRIES = {"CLAUDE_CODE_MAX_RETRIES": "3"}
# A workflow's flags that only say how to start and hear the program, which is ours to say.
_OURS = (
    *("output-format", "input-format", "verbose", "print", "debug", "setting-sources"),
    *("strict-mcp-config", "permission-mode", "dangerously-skip-permissions"),
    *("allowedTools", "plugin-dir"),
)
_TRACKING = """\
You are reviewing pull request {number} of {repository}, which is checked out here. Its diff is \
`git diff origin/{branch}...HEAD`. Change no file. Nobody sees what you print: put your review in \
your comment on the pull request, with the tool mcp__github_comment__update_claude_comment.\
{words}

The team's instructions for this review:

{prompt}"""


@dataclass
class Launch:
    prompt: str
    allowed: list[str]  # permission rules
    flags: Flags = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    plugins: list[str] = field(default_factory=list)  # folders of the stage
    servers: dict[str, list[str]] = field(default_factory=lambda: {INLINE: [INLINE]})
    mode: str = "dontAsk"
    warnings: list[str] = field(default_factory=list)

    def command(self, stage: Stage) -> tuple[list[str], dict[str, str]]:
        """The arguments and the variables. The prompt is for standard input, which has room."""
        # Only how this machine logs in. All that can change the review was resolved before.
        user = read_claude_settings(stage.project_root, stage.own_env)
        above = [str(folder / name) for folder in stage.start.parents for name in _INSTRUCTIONS]
        # A file, since a helper's command line can hold a key.
        settings = stage.root / ".claude-settings.json"
        ours = {"claudeMdExcludes": above, "permissions": {"deny": _answers_denied(stage)}}
        settings.write_text(json.dumps(merged_settings(user.login, self.settings, ours)))
        asked = [rule.partition("(")[0] for rule in self.allowed]
        flags: Flags = {
            "tools": [",".join([*_TOOLS, *(tool for tool in WEB_TOOLS if tool in asked)])],
            "allowedTools": self.allowed,
            **self.flags,
            "output-format": ["stream-json"],
            "verbose": [],
            "no-session-persistence": [],
            # Without the user's settings, a personal skill cannot shadow the one under test.
            "setting-sources": ["project"],
            "settings": [str(settings)],
            "permission-mode": [self.mode],
            "add-dir": [str(stage.root)],
            **self._mcp_flags(stage),
        }
        argv = ["claude", "-p"]
        for name, values in flags.items():
            argv += [f"--{name}={values[0]}"] if len(values) == 1 else [f"--{name}", *values]
        argv += [f"--plugin-dir={stage.root / name}" for name in dict.fromkeys(self.plugins)]
        retries = _FEW_RETRIES if slash_command(self.prompt) == "code-review" else {}
        return argv, user.unversioned | self.env | _ENV | retries

    def _mcp_flags(self, stage: Stage) -> Flags:
        if has_managed_mcp():
            self.warnings.append(
                "claude's MCP servers are set by an administrator, so it has no tool for inline "
                "comments and can post only with gh"
            )
            # One of those servers could reach the real forge.
            return {"disallowedTools": [*self.flags.get("disallowedTools", []), "mcp__*"]}
        python, *args = stand_in_command(stage, "tools")
        servers = {name: {"command": python, "args": args + x} for name, x in self.servers.items()}
        return {"strict-mcp-config": [], "mcp-config": [json.dumps({"mcpServers": servers})]}


def of_config(stage: Stage, prompt: str) -> Launch:
    """For a skill, a prompt, a plugin or the built-in review."""
    # Two slashes make a rule absolute; a relative one stops matching after a `cd`.
    writable = [f"Edit(/{folder}/reviews/**)" for folder in (stage.root, stage.workspace)]
    allowed = ["Bash(git *)", "Bash(gh *)", f"mcp__{INLINE}", "Skill", *writable]
    # Copied, because the sandbox may hide the folder that this package is in.
    hook = shutil.copy(Path(__file__).with_name("claude_hook.py"), stage.root / ".git-hook.py")
    command = shlex.join([sys.executable, "-I", "-S", str(hook), str(stage.root)])
    entry = {"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}
    return Launch(prompt, allowed, settings={"hooks": {"PreToolUse": [entry]}})


def of_workflow(stage: Stage, task: Task) -> Launch:
    """With the permissions that the job has, and no more."""
    forge, mode = forge_of(stage), "".join(task.flags.get("permission-mode", []))
    flags = {name: x for name, x in task.flags.items() if name not in _OURS}
    flags |= {"model": [task.model]} if task.model else {}
    for name in flags.keys() & FILE_FLAGS:
        flags[name] = [str(_place(stage, path)) for path in flags[name]]
    if "tools" in flags:
        flags["tools"] = [",".join(tool for tool in flags["tools"] if tool not in WEB_TOOLS)]
    allowed = ["Skill", *task.flags["allowedTools"]]
    launch = Launch(task.prompt, allowed, flags, task.settings, task.env, servers=task.servers)
    launch.plugins = [*task.flags.get("plugin-dir", []), *staged_plugins(stage.files)]
    # In the others, what is not allowed is denied, since nobody is there to ask.
    launch.mode = mode if mode in ("auto", "plan") else launch.mode
    if task.tracks_progress:
        about = {
            "number": forge.number,
            "repository": forge.repository,
            "branch": stage.base_branch,
        }
        launch.prompt = _TRACKING.format(**about, words=authors_words(stage), prompt=task.prompt)
        launch.allowed.append(f"mcp__{SUMMARY}")
    if skips_checks(task.flags):
        launch.allowed += ["Bash", f"Edit(/{stage.root}/**)", *(f"mcp__{x}" for x in task.servers)]
    elif task.tracks_progress or mode == "acceptEdits":
        launch.allowed.append(f"Edit(/{stage.workspace}/**)")
    return launch


def load_as_rules(stage: Stage, name: str) -> None:
    """Have Claude and its subagents load a staged file as they load CLAUDE.md."""
    rules = {"backtest.md": f"@../../{name}\n", ".gitignore": "backtest.md\n.gitignore\n"}
    files = {f".claude/rules/{name}": ReviewerFile(text.encode()) for name, text in rules.items()}
    write_files(stage.start, files)


def _place(stage: Stage, name: str) -> Path:
    """Today's copy of a file, or else what an earlier step wrote."""
    return (stage.root if name in stage.files else stage.workspace) / name


def _answers_denied(stage: Stage) -> list[str]:
    """Rules that keep Claude's file tools, and commands such as `cat`, from the answers."""
    folders = (re.sub(r"[\\*?\[\]]", r"\\\g<0>", str(x)) for x in stage.sandbox.left_in_view)
    return [f"Read(/{folder}/**)" for folder in folders]
