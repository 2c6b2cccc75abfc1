"""Codex: a skill or a prompt through `codex exec`, else its built-in review."""

from review_backtest.errors import CredentialsError
from review_backtest.llm.events import json_lines, provider_error
from review_backtest.reviewers.agent import OFFLINE_GIT, Agent, PricedAgentOptions
from review_backtest.reviewers.protocol import Review
from review_backtest.staging.stage import Stage


class Codex(Agent):
    Options = PricedAgentOptions
    options: PricedAgentOptions
    program = "codex"
    skill_folders = (".agents/skills", ".codex/skills", ".claude/skills")
    instructions = "AGENTS.md"

    def review(self, stage: Stage) -> Review:
        options = self.options
        argv = [self.program, "exec", "--json", "--ephemeral", "--skip-git-repo-check"]
        argv += ["--config", 'web_search="disabled"']
        argv += [f"--model={options.model}"] if options.model else []
        if options.skill or options.prompt:
            argv += ["--sandbox", "workspace-write", "--add-dir", str(stage.root / "reviews"), "-"]
            prompt, start = self.prompt_with_skill_inlined(stage), stage.start
        else:
            # `--commit` would show nothing for a merge.
            in_repo = stage.layout == "repo"
            argv += [
                "review",
                f"--base={stage.base_branch}" if in_repo else f"--commit={stage.commit}",
            ]
            prompt, start = "", stage.workspace
        done = stage.run(argv, cwd=start, env=OFFLINE_GIT, stdin=prompt.encode(), watch=_watch)
        events = json_lines(done.stdout)
        tallies = [event["usage"] for event in events if event.get("type") == "turn.completed"]
        tokens = [sum(t.get(key, 0) for t in tallies) for key in ("input_tokens", "output_tokens")]
        usage = options.usage(tokens[0], tokens[1], options.model)
        failures = [e["error"]["message"] for e in events if e.get("type") == "turn.failed"]
        if failures or done.code:
            raise provider_error(f"codex: {failures[-1] if failures else done.complaint}", usage)
        items = [event["item"] for event in events if event.get("type") == "item.completed"]
        said = [item["text"] for item in items if item.get("type") == "agent_message"]
        warnings = options.unenforced("allowed_tools", "max_turns", "budget")
        return Review(said[-1] if said else "", usage, warnings)


def _watch(line: str) -> None:
    for event in json_lines(line):
        if event.get("type") == "error" and "401 Unauthorized" in (message := event["message"]):
            raise CredentialsError(f"codex: {message}")
