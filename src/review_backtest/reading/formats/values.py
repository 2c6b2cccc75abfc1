"""Reaching into JSON whose shape nobody has checked."""

import json
import re
from typing import Any

JSON_START = re.compile(r'^(\{\s*["}]|\[\s*(?:[{"]|\[\s*[{\]]|\]\s*(?:$|\[)))', re.MULTILINE)
_NEXT_PAGE = re.compile(r'[ \t]*(?=\[\s*[{\]]|\{\s*")')


def json_documents(text: str) -> Any:
    return json_and_rest(text)[0]


def json_and_rest(text: str) -> tuple[Any, str]:
    """The one document, or the list of those that follow each other; and the text around them.

    `gh api --paginate` prints one document for each page, and `--slurp` a list of the pages.
    """
    # Half of a surrogate pair is valid in JSON, and could not be saved.
    text = re.sub(r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", lambda m: m[1] or "?", text)
    decoder, at = json.JSONDecoder(strict=False), 0
    found: list[Any] = []
    rest = []
    while True:
        if found and (page := _NEXT_PAGE.match(text, at)):
            at = page.end()
        elif start := JSON_START.search(text, at):
            rest.append(text[at : start.start()])
            at = start.start()
        else:
            break
        document, at = decoder.raw_decode(text, at)
        found.append(document)
    if not found:
        raise ValueError("no document")
    is_single = len(found) == 1 and not isinstance(found[0], list)
    return found[0] if is_single else _joined(_joined(found)), "".join([*rest, text[at:]])


def is_cut_off(text: str, error: ValueError) -> bool:
    """Whether JSON that does not parse lacks its end. Else it has a slip, like a bare quote."""
    if not isinstance(error, json.JSONDecodeError):
        return False
    ran_out = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
    return ran_out or not text.rstrip().endswith(("}", "]"))


def _joined(pages: list[Any]) -> list[Any]:
    return [item for page in pages for item in (page if isinstance(page, list) else [page])]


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
