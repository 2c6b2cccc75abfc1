"""The kinds of reviewer, which are found through entry points."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import Any

from review_backtest.reviewers.protocol import Reviewer
from review_backtest.support.errors import BacktestError

GROUP = "review_backtest.reviewers"


@cache
def _installed() -> EntryPoints:
    return entry_points(group=GROUP)


def installed_kinds() -> set[str]:
    return _installed().names


def kind_named(kind: str) -> type[Reviewer]:
    if kind not in _installed().names:
        known = ", ".join(sorted(_installed().names))
        raise BacktestError(f"unknown kind of reviewer '{kind}'. Use one of: {known}.")
    try:
        loaded: type[Reviewer] = _installed()[kind].load()
    except Exception as error:  # whatever its module raises
        raise BacktestError(
            f"the plugin for '{kind}' does not load: {type(error).__name__}: {error}. Reinstall it."
        ) from None
    if Reviewer not in getattr(loaded, "__mro__", ()):
        raise BacktestError(f"the plugin for '{kind}' is not a subclass of Reviewer. Make it one.")
    return loaded


def build(config: Mapping[str, Any]) -> Reviewer:
    """The reviewer for settings that have been checked before, such as a snapshot's."""
    kind = kind_named(config["kind"])
    return kind(kind.Options.model_validate(config))
