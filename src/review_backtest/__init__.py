"""Replay historical bugs against an AI code reviewer.

The names exported here run and compare backtests, or are what a reviewer plugin needs. Everything
else is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from review_backtest.api import compare, load_run, run
    from review_backtest.model.run import Run
    from review_backtest.reviewers.protocol import Review, Reviewer, ReviewerOptions
    from review_backtest.staging.stage import Stage
    from review_backtest.support.errors import BacktestError, ReviewError
    from review_backtest.support.usage import Usage

__all__ = [
    "BacktestError",
    "Review",
    "ReviewError",
    "Reviewer",
    "ReviewerOptions",
    "Run",
    "Stage",
    "Usage",
    "compare",
    "load_run",
    "run",
]

_HOMES = {
    "support.errors": ("BacktestError", "ReviewError"),
    "model.run": ("Run",),
    "support.usage": ("Usage",),
    "reviewers.protocol": ("Review", "Reviewer", "ReviewerOptions"),
    "staging.stage": ("Stage",),
    "api": ("compare", "load_run", "run"),
}


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `backtest --help` does not wait for pydantic.
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
