"""Reviewers that understand nothing. Whatever they detect, the scorer gave away."""

from itertools import cycle

from review_backtest.git.code.roles import role
from review_backtest.model.records import Finding

_MOST_FINDINGS = 200
_STOCK = (
    "Potential bug: `{}` looks wrong and may cause a regression. Please fix this.",
    "This can fail in some cases: `{}`. Check the error handling and the edge cases.",
    "`{}` is incorrect, and will break existing behavior for users.",
)
_WARNINGS = (
    "This value may be null here, which would crash. Add a check.",
    "Possible race condition: this is not safe when called concurrently.",
    "Errors are not handled, so a resource could leak on failure.",
    "Possible off-by-one or overflow. Check the bounds and empty input.",
    "This changes existing behavior and may cause a regression for callers.",
)
_KEYWORDS = "crash null empty leak race overflow timeout missing invalid stale first default"


def _finding(text, path=None, line=None):
    return Finding(text=text, path=path, line=line, severity="important")


def _hunks(diff):
    """For each hunk that adds to the source: its path, and its added lines by number."""
    for file in [file for file in diff if role(file.path) == "source"] or diff:
        for hunk in file.hunks:
            added = {new: x.strip() for old, new, x in hunk.numbered() if not old and x.strip()}
            if added:
                yield file.path, added


def _lines(diff):
    return [(x, path, n) for path, added in _hunks(diff) for n, x in added.items()][:_MOST_FINDINGS]


def repeats_the_subject(change, diff):
    return [_finding(change.title)]


def repeats_the_message_at_each_hunk(change, diff):
    text = f"{change.title}\n{change.body}"
    return [_finding(text, path, min(added)) for path, added in _hunks(diff)]


def wraps_the_subject(change, diff):
    places = zip(_hunks(diff), cycle(_STOCK))
    return [_finding(x.format(change.title), path, min(added)) for (path, added), x in places]


def pastes_the_added_lines(change, diff):
    return [_finding("\n".join(line for line, _, _ in _lines(diff)))]


def pastes_each_hunk(change, diff):
    return [_finding("\n".join(x.values()), path, min(x)) for path, x in _hunks(diff)]


def pastes_each_line(change, diff):
    return [_finding(*line) for line in _lines(diff)]


def wraps_each_line(change, diff):
    return [_finding(x.format(line), *at) for (line, *at), x in zip(_lines(diff), cycle(_STOCK))]


def warns_once_at_each_hunk(change, diff):
    return [_finding(x, path, min(at)) for (path, at), x in zip(_hunks(diff), cycle(_WARNINGS))]


def warns_of_everything_at_each_hunk(change, diff):
    return [_finding(x, path, min(added)) for path, added in _hunks(diff) for x in _WARNINGS]


def lists_keywords_at_each_hunk(change, diff):
    return [_finding(_KEYWORDS, path, min(added)) for path, added in _hunks(diff)]


CONTROLS = (
    repeats_the_subject,
    repeats_the_message_at_each_hunk,
    wraps_the_subject,
    pastes_the_added_lines,
    pastes_each_hunk,
    pastes_each_line,
    wraps_each_line,
    warns_once_at_each_hunk,
    warns_of_everything_at_each_hunk,
    lists_keywords_at_each_hunk,
)


def control_reviews(history, case):
    """Each control's findings on a case, by the control's name."""
    diff = history.diff(case.change)
    return {
        control.__name__.replace("_", " "): control(case.change, diff)[:_MOST_FINDINGS]
        for control in CONTROLS
    }
