"""Which model a reviewer asks for, and whether that is the one that answered."""

import re
from functools import lru_cache

from review_backtest.llm.claude_settings import MODEL_VARIABLES
from review_backtest.reviewers.agent import Agent
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.reviewers.workflows.agent import WorkflowAgent
from review_backtest.reviewers.workflows.workflow import MADE_UP
from review_backtest.support.files import digest
from review_backtest.support.outline import FRONT_MATTER

# A cloud or a gateway writes more around this, such as a region and a date.
_FAMILY = re.compile(r"\b(opus|sonnet|haiku|fable)\b((?:[-.]\d\d?(?!\d))*)")


class ChosenModel:
    def __init__(self, snapshot: Snapshot) -> None:
        config, reviewer = snapshot.config, snapshot.reviewer
        self._env = config.get("env", {})
        self._overrides = config.get("settings", {}).get("modelOverrides", {})
        self.name: str | None = config.get("model")  # None for its program's default
        if isinstance(reviewer, WorkflowAgent) and reviewer.options.workflow and not self.name:
            chosen = reviewer.staged_workflow(snapshot.instruction_files).task().chosen_model
            self.name = "the one that an earlier step chooses" if chosen == MADE_UP else chosen
        self.name = self.name or self._env.get("ANTHROPIC_MODEL") or self._env.get("GEMINI_MODEL")
        # A skill, a command or a subagent can name its own.
        files = snapshot.instruction_files.values() if isinstance(reviewer, Agent) else ()
        self._in_files = sorted(filter(None, map(_model_in_front_matter, files)))
        choosing = {
            name: value
            for name, value in self._env.items()
            if MODEL_VARIABLES.fullmatch(name) or name.endswith("BASE_URL") or "_USE_" in name
        }
        keys = [config.get(key) for key in ("kind", "backend", "base_url", "run")]
        # Equal for two reviewers that ask for the same model. None where that cannot be told.
        self.stamp = None
        if isinstance(reviewer, Agent) or (config["kind"] == "model" and "run" not in config):
            self.stamp = digest(keys, self.name, choosing, self._overrides, self._in_files)

    def rules_out(self, answered: str) -> bool:
        """Whether that is plainly another model. A gateway's own name for one tells nothing."""
        names = [self.name or "", *self._in_files]
        meant = [self._env.get(f"ANTHROPIC_DEFAULT_{name.upper()}_MODEL") or name for name in names]
        return not self._overrides and all(_is_another(name, answered) for name in meant)


def _is_another(asked: str, answered: str) -> bool:
    wanted, given = _family(asked), _family(answered)
    return bool(wanted and given) and given[: len(wanted)] != wanted


def _family(model: str) -> list[str]:
    """Its name and numbers: `claude-sonnet-4-5-20250929` gives sonnet, 4 and 5."""
    found = _FAMILY.search(model.lower())
    return [found[1], *re.findall(r"[1-9]\d?", found[2])] if found else []


@lru_cache(maxsize=4096)
def _model_in_front_matter(content: bytes) -> str | None:
    front = FRONT_MATTER.match(content.decode("utf-8-sig", errors="replace"))
    named = re.search(r"(?m)^model:[ \t\"']*([^\s\"'#]+)", front[0]) if front else None
    return named[1] if named and named[1] != "inherit" else None
