"""What one reviewer's reviews are expected to cost, and what they did."""

import os
from functools import cached_property
from statistics import fmean

from review_backtest.llm import prices
from review_backtest.llm.backends import AGENTS, backend_of, is_own_server
from review_backtest.llm.events import json_lines
from review_backtest.llm.ledger import Payee
from review_backtest.project.config import ModelConfig, Prices
from review_backtest.project.folders import Project
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.running.store import TRANSCRIPT, About, Store
from review_backtest.running.worker import Attempt
from review_backtest.support.usage import Usage

# Rough figures, for a reviewer with no stored review. An agent reads the diff at every turn.
_AGENT_TOKENS = 80_000, 100, 4_000  # in, in for each changed line, and out
_ONE_CALL_TOKENS = 2_000, 15, 1_000
# A change of this many lines is taken to cost twice what the smallest does, until reviews of
# changes that differ by about as much show otherwise.
_LINES_TO_DOUBLE = 300


def size_of(lines: int) -> int:
    """A number that a review's price is about in proportion to."""
    return _LINES_TO_DOUBLE + lines


class Pricing:
    def __init__(self, project: Project, snapshot: Snapshot) -> None:
        self._snapshot, self._store = snapshot, Store(project, snapshot.name)
        kind = snapshot.config["kind"]
        self._is_agent = kind in AGENTS
        # A command may be a linter or a paid tool. Every other kind says which it is.
        self._is_free = not snapshot.reviewer.paid and kind != "command"
        # A command's prices are not in its snapshot, so today's hold for each of its versions.
        today = project.config.reviewers.get(snapshot.name, {})
        keys = today if kind == "command" else snapshot.config
        self._prices = Prices.model_validate({x: keys.get(x) for x in Prices.model_fields})

    def payee(self, *, under_a_limit: bool) -> Payee:
        model, env = self._model, {**os.environ, **self._snapshot.launched.get("env", {})}
        return Payee(
            f"reviewer '{self._snapshot.name}'",
            "review",
            self._snapshot.version,
            has_price=not (under_a_limit and model) or prices.can_be_priced(model),
            on_own_server=model is not None and is_own_server(model, env),
            is_free=self._is_free or self._prices.is_free,
        )

    def usage_of(self, attempt: Attempt) -> Usage:
        """With its cost, also if it was cut short and only its transcript shows what it used."""
        usage = prices.with_cost(attempt.usage, self._prices)
        if attempt.error and usage.cost is None and TRANSCRIPT in attempt.extras:
            so_far = prices.usage_so_far(json_lines(attempt.extras[TRANSCRIPT].decode()))
            return usage.model_copy(update=so_far.model_dump(exclude_none=True))
        return usage

    def charge(self, usage: Usage) -> float | None:
        """What the ledger books for a review."""
        return 0 if usage.cost is None and self._is_free else usage.cost

    @property
    def is_guess(self) -> bool:
        """Whether an estimate rests on no review of its own."""
        return not self._is_free and all(about.usage.cost is None for about in self._earlier)

    @property
    def seconds(self) -> float | None:
        times = [x.usage.seconds for x in self._earlier if x.usage.seconds is not None]
        return fmean(times) if times else None

    def estimate(self, lines: int) -> float | None:
        """Dollars for reviewing a change of so many lines."""
        if self._line:
            mean_lines, mean_cost, slope = self._line
            return max(0, mean_cost + slope * (lines - mean_lines))
        if not self._model:
            return self.charge(prices.with_cost(Usage(), self._prices))
        fixed, per_line, tokens_out = _AGENT_TOKENS if self._is_agent else _ONE_CALL_TOKENS
        return prices.estimate(self._model, fixed + per_line * lines, tokens_out)

    @cached_property
    def _earlier(self) -> list[About]:
        """Its stored reviews: this version's if there are any, as the model may have changed."""
        every = [stored.about for stored in self._store.all()]
        return [about for about in every if about.version == self._snapshot.version] or every

    @cached_property
    def _line(self) -> tuple[float, float, float] | None:
        """The mean size and cost of the earlier reviews, and what a further line adds."""
        known = [(x.diff_lines, x.usage.cost) for x in self._earlier if x.usage.cost is not None]
        if not known:
            return None
        lines, cost = fmean(x for x, _ in known), fmean(y for _, y in known)
        # Least squares, drawn toward the usual slope while the sizes are too alike to tell.
        weight, usual = _LINES_TO_DOUBLE**2 / 10, cost / size_of(round(lines))
        slope = (sum((x - lines) * (y - cost) for x, y in known) + weight * usual) / (
            sum((x - lines) ** 2 for x, _ in known) + weight
        )
        return lines, cost, max(0, slope)

    @cached_property
    def _model(self) -> ModelConfig | None:
        """The model that it reviews with, if it is of a kind that has one."""
        config = self._snapshot.config
        if (kind := backend_of(config)) in (None, "command"):
            return None
        keys = {name: config.get(name) for name in ("model", "base_url", *Prices.model_fields)}
        return ModelConfig.model_validate({"kind": kind, **keys})
