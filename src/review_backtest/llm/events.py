"""Reading the JSON that agent programs print."""

import contextlib
import json
import re
from typing import Any

from pydantic import ValidationError

from review_backtest.support.errors import (
    AllowanceError,
    CredentialsError,
    RateLimitError,
    ReviewError,
)
from review_backtest.support.usage import Usage

Event = dict[str, Any]

_USAGE_KEYS = ("total_cost_usd", "usage", "modelUsage")
_BAD_KEY = re.compile(
    r"(?i)\b401\b|unauthori[sz]ed|authenticat|not logged in|api[ _-]key|auth method"
)
# These come with status 400 or 429, and no short pause mends them.
_USED_UP = re.compile(
    r"(?i)credit balance|insufficient.(quota|credit|funds)|out of (extra usage|credits)"
    r"|(usage|spend(ing)?|session|weekly|hour) limit|hit your (\w{1,20} )?limit|daily quota"
    r"|quota exceeded\. check your plan"
)
_BUSY = re.compile(r"(?i)\b(429|503|529)\b|rate.?limit|too many requests|overloaded|high demand")


def json_lines(output: str) -> list[Event]:
    """The objects in output that is one JSON document, or has one on each line."""
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(whole := json.loads(output), dict):
            return [whole]
    events = []
    for line in output.split("\n"):
        with contextlib.suppress(ValueError, RecursionError):
            if line.startswith("{"):
                events.append(json.loads(line))
    return events


def without_cost_line(output: str) -> str:
    """A command may end with a line of JSON that only says what it used. That is no answer."""
    before, _, last = output.rstrip().rpartition("\n")
    event = next(iter(json_lines(last)), {})
    said = (value for key, value in event.items() if key not in (*_USAGE_KEYS, "model"))
    is_cost_line = event.keys() & _USAGE_KEYS and all(isinstance(x, int | float) for x in said)
    return before if is_cost_line and not event.get("is_error") else output


def claude_usage(result: Event) -> Usage:
    """Cost and tokens from a result in Claude Code's shape, which any command may print too."""
    try:
        # `usage` leaves out subagents, and `modelUsage` does not.
        models = result.get("modelUsage") or {}
        tallies = list(models.values()) or [result.get("usage") or {}]

        def total(ending: str) -> int | None:
            keys = [(t, k) for t in tallies for k in t if re.fullmatch(ending, k, re.IGNORECASE)]
            return sum(tally[key] for tally, key in keys) if keys else None

        return Usage(
            input_tokens=total("(cache_?(read|creation)_?)?input_?tokens"),
            output_tokens=total("output_?tokens"),
            cost=result.get("total_cost_usd"),
            model=max(
                models, key=lambda m: models[m].get("costUSD", 0), default=result.get("model")
            ),
        )
    except (ValidationError, AttributeError, TypeError):
        return Usage()


def claude_failure(result: Event) -> str | None:
    """Why a result is a failure, if it is one. Its `subtype` can say success all the same."""
    if not result.get("is_error"):
        return None
    # `result` can be no more than the model's last words.
    said = filter(None, [*(result.get("errors") or []), result.get("result")])
    return "; ".join(map(str, said)) or str(result.get("subtype", ""))


def provider_error(message: str, usage: Usage | None = None, status: object = None) -> ReviewError:
    """Tell a spent account, a bad key and a busy provider from other failures."""
    if status == 402 or _USED_UP.search(message):
        return AllowanceError(message, usage)
    if status in (401, 403) or (not status and _BAD_KEY.search(message)):
        return CredentialsError(message, usage)
    if status in (429, 503, 529) or (not status and _BUSY.search(message)):
        return RateLimitError(message, usage)
    return ReviewError(message, usage)
