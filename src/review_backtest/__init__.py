"""Replay historical bugs against an AI code reviewer.

The names exported here are what a reviewer plugin needs. Everything else is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from review_backtest.errors import ReviewError
    from review_backtest.records import Usage
    from review_backtest.reviewers.protocol import Review, Reviewer, ReviewerOptions
    from review_backtest.staging.stage import Stage

__all__ = ["Review", "ReviewError", "Reviewer", "ReviewerOptions", "Stage", "Usage"]

_HOMES = {"ReviewError": "errors", "Stage": "staging.stage", "Usage": "records"}


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `backtest --help` does not wait for pydantic.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'reviewers.protocol')}"), name)
