"""Reaching into JSON whose shape nobody has checked."""

from typing import Any


def dig(value: Any, *keys: str | int) -> Any:
    """The value under these keys, or None."""
    for key in keys:
        try:
            value = None if isinstance(value, str) else value[key]
        except (KeyError, IndexError, TypeError):
            return None
    return value


def objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else ""
