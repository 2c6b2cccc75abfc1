"""The few shapes of plain text that can be read in only one way, and so need no judge."""

import re

from review_backtest.reading import severities
from review_backtest.reading.reading import Reading

_PLACE = r"`?[^\s:`]{1,300}:\d[\d:-]{0,20}`?"
_LISTED = re.compile(
    rf"(?i)(?:(?:[-*]|\d{{1,4}}\.) )?\**\[(?:{severities.ANY})\]\** {_PLACE}:? \S"
    rf"|{_PLACE}: \S|{_PLACE} (?-i:[A-Z]{{1,5}}\d{{2,5}}) "
)
_FRAME = re.compile(
    r"(?i)#{1,3} (code )?(review|findings|issues)|found \d+ (errors?|issues?)( in \d+ files?.*|\.)?"
    r"|\[\*\] \d+ fixable with .*"
)
_ALL_CLEAR = re.compile(
    r"(?i)(lgtm|looks good( to me)?|all checks passed|nothing to report"
    r"|no (issues|findings|problems|bugs)(( were)? found)?)[.!]?"
)


def is_strict(text: str, reading: Reading) -> bool:
    """Whether it is a bare all-clear, or one finding on each line with nothing left over."""
    lines = [line.rstrip() for line in text.split("\n") if line.strip()]
    lines = [line for line in lines if not _FRAME.fullmatch(line)]
    if not reading.findings:
        return reading.readable and all(map(_ALL_CLEAR.fullmatch, lines))
    return len(lines) == len(reading.findings) and all(map(_LISTED.match, lines))
