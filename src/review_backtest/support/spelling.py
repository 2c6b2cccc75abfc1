"""Suggesting the name that someone meant to type."""

from collections.abc import Iterable
from difflib import get_close_matches


def did_you_mean(typed: str, names: Iterable[str]) -> str | None:
    """The question for an error message, or None if no name is close."""
    close = get_close_matches(typed, names, n=1)
    return f"Did you mean '{close[0]}'?" if close else None
