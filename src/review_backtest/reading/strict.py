"""The few shapes of plain text that can be read in only one way, and so need no judge."""

import re
from collections.abc import Sized

from review_backtest.reading import severities

_PLACE = r"`?[^\s:`]{1,300}:\d[\d:-]{0,20}`?"
_LISTED = re.compile(
    rf"(?i)(?:(?:[-*]|\d{{1,4}}\.) )?\**\[(?:{severities.ANY})\]\** {_PLACE}:? \S"
    rf"|{_PLACE}: \S|{_PLACE} (?-i:[A-Z]{{1,5}}\d{{2,5}}) "
)
# What may stand around them: a title, a fence, and a linter's count.
_FRAME = re.compile(
    r"(?i)#{1,3} (code )?(review|findings|issues)|(```|~~~)\w*|\[\*\] \d+ fixable with .*"
    r"|found (?P<count>\d{1,9}) (errors?|issues?)( in \d+ files?.*|\.)?"
)
_ALL_CLEAR = re.compile(
    r"(?i)(lgtm|looks good( to me)?|all checks passed|nothing to report"
    r"|code review found no issues"  # Claude Code prints this itself, for an empty list
    r"|no (issues|findings|problems|bugs)(( were)? found)?)[.!]?"
)


def is_all_clear(text: str) -> bool:
    """Whether it says that nothing was found, and says nothing else."""
    lines = unframed(text)
    counts = [int(x["count"]) for x in map(_FRAME.fullmatch, _lines(text)) if x and x["count"]]
    return bool(lines or counts) and not any(counts) and all(map(_ALL_CLEAR.fullmatch, lines))


def is_plain_list(text: str, findings: Sized) -> bool:
    """Whether each line is one of the findings, with nothing left over."""
    lines = unframed(text)
    return 0 < len(lines) == len(findings) and all(map(_LISTED.match, lines))


def unframed(text: str) -> list[str]:
    """The lines that say something."""
    return [line for line in _lines(text) if not _FRAME.fullmatch(line)]


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.split("\n") if line.strip()]
