"""Telling a linter's exit on findings from a command that broke off after printing some."""

import json
import re

from review_backtest.support.processes import Finished
from review_backtest.support.stack_traces import has_stack_trace

# From here on, a status is that of `timeout`, of a shell that found no program, or of a signal.
_NO_PROGRAMS_OWN = range(124, 160)
_TALLY = re.compile(
    r"(?i)(?<![\w:.])\d{1,9} (\w{1,20} )?"
    r"(error|warning|problem|issue|finding|violation|offense|result|file)s?\b"
)
_WARNING = re.compile(r"(?i)(npm )?(warn(ing)?|notice|note|info)\b")
_FAILURE = re.compile(
    r"(?i)\W{0,9}([\w.-]{1,40}:? ){0,2}[\w.]{0,80}(error|exception|fatal|failed)\b"
)
_PLACE = re.compile(r"\w\.\w{1,9}[:(]\d")
_LINE_AND_COLUMN = re.compile(r"(?m)^\S{1,300}?[:(]\d{1,9}[:,]\d")


def ended_as_a_linter(done: Finished) -> bool:
    """Whether a command that did not exit with 0 shows that it had finished all the same."""
    if done.code in _NO_PROGRAMS_OWN or any(map(has_stack_trace, (done.stdout, done.stderr))):
        return False
    printed, logged = _last_line(done.stdout), _last_line(done.stderr)
    if _is_whole_report(done.stdout):
        return not _is_failure(logged)
    if _TALLY.search(logged):
        return True
    if (logged and not _WARNING.match(logged)) or _is_failure(printed):
        return False
    return done.code == 1 or bool(_TALLY.search(printed) or _LINE_AND_COLUMN.search(done.stdout))


def _is_whole_report(output: str) -> bool:
    """A list that was closed. A stream of one finding to a line can stop anywhere."""
    try:
        report = json.loads(output)
    except (ValueError, RecursionError):
        return False
    values = report.values() if isinstance(report, dict) else [report]
    return any(isinstance(value, list) for value in values)


def _is_failure(line: str) -> bool:
    return bool(_FAILURE.match(line)) and not (_TALLY.search(line) or _PLACE.search(line))


def _last_line(output: str) -> str:
    return output.rstrip().rpartition("\n")[2].strip()[:1000]
