"""The code that a judge needs in order to check a claim, where it cannot look for itself."""

import re
from collections.abc import Iterator, Sequence

from review_backtest.git.code.excerpt import numbered_lines
from review_backtest.git.code.functions import function_at
from review_backtest.git.repository import History
from review_backtest.model.identity import Change
from review_backtest.model.records import Finding
from review_backtest.scoring.match.known_bug import cited_lines, source_lines

_AROUND = 25  # lines
_LONGEST_FUNCTION = 160  # lines
_MOST_USES = 12  # of a name in a file; one with more tells nothing
_MOST_NAMES = 12
_WIDTH = 200
_REMOVED_CHARACTERS = 4000
# A name in backticks, or one that is written like code.
_CODE_NAME = re.compile(r"`([^`\n]{1,80})`|\b([A-Za-z]\w{0,60}?(?:_|[a-z][A-Z])\w{1,60})\b")


def code_for(history: History, commit: str, claims: Sequence[Finding], room: int) -> str:
    """The cited functions, then the places in their files that use the claims' names."""
    sources = {c.path: source_lines(history, commit, c.path) for c in claims if c.path}
    wishes = [
        (rank, claim.path, span)
        for claim in claims
        if claim.path
        for rank, span in enumerate(_spans(claim, sources[claim.path]))
    ]
    shown: dict[str, set[int]] = {path: set() for path in sources}
    for _, path, span in sorted(wishes, key=lambda wish: wish[0]):
        source = sources[path]
        new = {n for n in span if 0 < n <= len(source)} - shown[path]
        if (size := sum(len(source[n - 1][:_WIDTH]) + 6 for n in new)) <= room:
            shown[path] |= new
            room -= size
    return "\n\n".join(_numbered(path, sources[path], shown[path]) for path in sources)


def _spans(claim: Finding, source: Sequence[str]) -> Iterator[range]:
    """The most telling first."""
    if cited := cited_lines(claim):
        yield range(cited.start - 5, cited.stop + 5)
        yield range(cited.start - _AROUND, cited.stop + _AROUND)
        yield _function(source, cited.start)
    quoted = " ".join("".join(found) for found in _CODE_NAME.findall(claim.text[:4000]))
    for name in list(dict.fromkeys(re.findall(r"[A-Za-z_]\w{3,}", quoted)))[:_MOST_NAMES]:
        whole_name = re.compile(rf"\b{name}\b")
        uses = [n for n, line in enumerate(source, 1) if name in line and whole_name.search(line)]
        for number in uses if len(uses) <= _MOST_USES else ():
            span = _function(source, number)
            yield span if span.start == number else range(number - 3, number + 4)
    yield range(1, _AROUND)


def _function(source: Sequence[str], number: int) -> range:
    function = function_at(source, number)
    return function.lines if function and len(function.lines) <= _LONGEST_FUNCTION else range(0)


def _numbered(path: str, source: Sequence[str], numbers: set[int]) -> str:
    heading = f"# {path}" if source else f"# {path} does not exist"
    return f"{heading}\n{numbered_lines(source, numbers, _WIDTH)}".rstrip()


def replaced_code(history: History, change: Change, claims: Sequence[Finding]) -> str:
    """The lines that the change removed, those nearest to a claim first."""
    hunks = [
        (min(gaps), file.path, hunk)
        for file in history.diff(change, 0)
        for hunk in file.hunks
        if hunk.removed
        if (gaps := [abs((c.line or 0) - hunk.new_start) for c in claims if c.path == file.path])
    ]
    shown, room = [], _REMOVED_CHARACTERS
    for _, path, hunk in sorted(hunks, key=lambda entry: entry[:2]):
        text = "\n".join([f"# {path} {hunk.heading}", *(x[:_WIDTH] for x in hunk.removed[:40])])
        if (room := room - len(text)) < 0:
            break
        shown.append(text)
    return "\n".join(shown)
