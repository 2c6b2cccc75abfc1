"""Marking the findings that say again what an earlier one said."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence
from functools import lru_cache

from review_backtest.model.records import Finding
from review_backtest.support.words import coverage, overlap, terms

_COMPARED = 100  # a linter can have thousands of findings in one file
_NEAR = 3


def mark_repeats(findings: Sequence[Finding], recaps: Container[int] = ()) -> None:
    """`recaps` are the positions of those in a summary, which may say a finding again in short."""
    originals: dict[str | None, list[int]] = defaultdict(list)
    for index, finding in enumerate(findings):
        earlier = originals[finding.path]
        same = (
            at
            for at in earlier[-_COMPARED:]
            if is_same_concern(findings[at], finding)
            or (index in recaps and at not in recaps and _sums_up(finding, findings[at]))
        )
        finding.duplicate_of = next(same, None)
        if finding.duplicate_of is None:
            earlier.append(index)


def is_same_concern(first: Finding, second: Finding) -> bool:
    if first.path != second.path:
        return False
    gap = _gap(first, second)
    if first.text == second.text:  # on another line, it is another instance
        return gap == 0
    if gap > _NEAR:
        return False
    names = [set(re.findall(r"`([^`]+)`", finding.title)) for finding in (first, second)]
    if all(names) and not names[0] & names[1]:
        return False
    titles, texts = _shared(first.title, second.title), _shared(first.text, second.text)
    if gap or not (first.line and second.line):
        return texts >= 0.8
    return texts >= 0.6 or (titles >= 0.75 and texts >= 0.3)


def _sums_up(recap: Finding, finding: Finding) -> bool:
    return (
        _gap(recap, finding) <= _NEAR and coverage(_terms(recap.title), _terms(finding.text)) >= 0.5
    )


def _gap(first: Finding, second: Finding) -> int:
    if not first.line or not second.line:
        return 0
    last = min(first.end_line or first.line, second.end_line or second.line)
    return max(0, max(first.line, second.line) - last)


def _shared(first: str, second: str) -> float:
    return overlap(_terms(first), _terms(second))


_terms = lru_cache(maxsize=1024)(terms)


def concerns(findings: Sequence[Finding]) -> list[list[int]]:
    """The position of each original finding, followed by those of its duplicates."""
    group_at: dict[int | None, list[int]] = {}
    found = []
    for index, finding in enumerate(findings):
        group = group_at[index] = group_at.get(finding.duplicate_of, [])
        if not group:
            found.append(group)
        group.append(index)
    return found
