"""An agent's result or stream of events, with the review somewhere inside."""

import json
from typing import Any

from review_backtest.reading.formats import plain
from review_backtest.reading.formats.values import dig, objects, text
from review_backtest.reading.places import Places
from review_backtest.support.markdown import one_line

_CONTENTS = ("structured_output", "result", "response", "review", "output", "text", "content")


def failure(document: Any, places: Places) -> str | None:
    """What it reports instead of a review."""
    for event in objects(document)[-1:] or objects([document]):
        kind = text(event.get("status") or event.get("type")).lower()
        has_failed = kind in ("error", "failed", "turn.failed") and not _faults_code(event, places)
        if has_failed or event.get("is_error") or event.get("error"):
            causes = (
                dig(event, "error", "message"),
                *map(event.get, ("error", "result", "message")),
            )
            cause = next(filter(None, map(text, causes)), "no cause is given")
            return f"it reports a failure: {one_line(cause, 200)}"
    return None


def _faults_code(event: dict[str, Any], places: Places) -> bool:
    """Its "error" or "failed" is then a finding's rating, or the verdict on the change."""
    reading = plain.read(event, places)
    return reading is not None and any(x.path and x.line for x in reading.findings)


def contents(document: Any) -> str | None:
    """The last thing that the agent said."""
    if isinstance(document, str):
        return document
    events = [event for event in objects(document) if "type" in event] or objects([document])
    for event in reversed(events):
        if dig(event, "item", "type") == "agent_message":
            return text(event["item"].get("text"))
        if event.get("type") in ("result", None) and not event.keys() & {"file", "path", "line"}:
            for found in filter(None, map(event.get, _CONTENTS)):
                return found if isinstance(found, str) else json.dumps(found)
    return None
