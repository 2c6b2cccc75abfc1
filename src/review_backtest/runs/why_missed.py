"""Why a known bug was not always caught, from what the reviews said."""

from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from review_backtest.model.records import CaseResult, Finding, ScoredFinding
from review_backtest.model.verdicts import Match
from review_backtest.support.words import terms

FLAKY = "caught in only some trials"
RATED_LOW = "found but rated too low"
DROPPED = "found and then dropped by the fact-check"
OTHER_CONCERN = "the right lines but another concern"
NO_PERSPECTIVE = "no such perspective exists in the skill"
ELSEWHERE = "the file was commented on, elsewhere"
SILENT = "nothing was said about the file"

_NOT_A_SUBJECT = terms("review reviewer perspective check checklist")


def root_cause(case: CaseResult, perspectives: Collection[str]) -> str:
    """The cause that came nearest to a catch."""
    if case.hit_rate:
        return FLAKY
    for cause in (RATED_LOW, DROPPED, OTHER_CONCERN):
        if evidence_of(case, cause):
            return cause
    findings = [finding for trial in case.evaluated for finding in trial.findings]
    # A perspective that signed a finding exists, wherever the skill defines it.
    present = [*perspectives, *(finding.perspective or "" for finding in findings)]
    expected = case.expected_perspectives
    if perspectives and expected and not any(find_perspective(x, present) for x in expected):
        return NO_PERSPECTIVE
    paths = case.faulty_files or case.files
    return ELSEWHERE if any(_is_about(finding, paths) for finding in findings) else SILENT


def evidence_of(case: CaseResult, cause: str | None) -> ScoredFinding | None:
    """The finding that shows this cause, if it is one that a finding can show."""
    shown_by: dict[str | None, Match] = {RATED_LOW: "same", DROPPED: "same", OTHER_CONCERN: "area"}
    for trial in case.evaluated:
        for finding in trial.dropped if cause == DROPPED else trial.findings:
            if finding.match == shown_by.get(cause):
                return finding
    return None


def find_perspective(name: str, perspectives: Iterable[str]) -> str | None:
    """The perspective that `name` means: `security` also finds `review-security`."""
    wanted = terms(name) - _NOT_A_SUBJECT
    fits = []
    for other in perspectives:
        has = terms(other) - _NOT_A_SUBJECT
        if other == name or (wanted and has and (wanted <= has or has <= wanted)):
            fits.append((other != name, len(wanted ^ has), other))
    return min(fits)[2] if fits else None


def _is_about(finding: Finding, paths: Collection[str]) -> bool:
    if finding.path:
        return finding.path in paths
    return any(PurePosixPath(path).name in finding.text for path in paths)
