"""Gemini CLI: a skill or a prompt."""

import json

from review_backtest.llm.events import json_lines, provider_error
from review_backtest.reviewers.agent import OFFLINE_GIT, Agent, PricedAgentOptions
from review_backtest.reviewers.protocol import Review
from review_backtest.staging.stage import Stage

_WEB_TOOLS = ("google_web_search", "web_fetch")
_EXIT_STATUS = {401 % 256: 401, 403 % 256: 403, 429 % 256: 429, 503 % 256: 503, 41: 401}


class Gemini(Agent):
    Options = PricedAgentOptions
    options: PricedAgentOptions
    program = "gemini"
    skill_folders = (".gemini/skills", ".agents/skills", ".claude/skills")
    instructions = "GEMINI.md"

    def review(self, stage: Stage) -> Review:
        options = self.options
        settings = stage.root / ".gemini-settings.json"
        settings.write_text(json.dumps(self._settings()))
        argv = [self.program, "--output-format=json", "--skip-trust", "--approval-mode=auto_edit"]
        argv += [f"--include-directories={stage.root}", "--prompt=Do the review described above."]
        argv += [f"--model={options.model}"] if options.model else []
        env = {**OFFLINE_GIT, "GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(settings)}
        prompt = self.prompt_with_skill_inlined(stage)
        done = stage.run(argv, cwd=stage.start, env=env, stdin=prompt.encode())
        # A failure's JSON is on standard error, after a stack trace.
        printed = json_lines(done.stdout) or json_lines("{" + done.stderr.rpartition("\n{\n")[2])
        answer = printed[-1] if printed else {}
        models = answer.get("stats", {}).get("models", {})
        tallies = [model["tokens"] for model in models.values()]
        usage = options.usage(
            sum(tally.get("prompt", 0) for tally in tallies),
            sum(tally.get("candidates", 0) + tally.get("thoughts", 0) for tally in tallies),
            max(models, key=lambda name: models[name]["tokens"].get("total", 0), default=None),
        )
        if done.code or "error" in answer:
            cause = answer.get("error", {}).get("message") or done.complaint
            raise provider_error(f"gemini: {cause}", usage, _EXIT_STATUS.get(done.code))
        return Review(answer.get("response", ""), usage, options.unenforced("budget"))

    def _settings(self) -> dict[str, object]:
        allowed = self.options.allowed_tools
        return {
            "tools": {
                "exclude": [tool for tool in _WEB_TOOLS if tool not in allowed],
                "allowed": ["run_shell_command(git)", "run_shell_command(cd)", *allowed],
            },
            "skills": {"enabled": False},
            "model": {"maxSessionTurns": self.options.max_turns or -1},
        }
