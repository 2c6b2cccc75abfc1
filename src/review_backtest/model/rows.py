"""A run as flat rows, for a spreadsheet or a data frame. Columns are only ever added."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from review_backtest.model.records import CaseResult, ScoredFinding, Trial

Per = Literal["trial", "finding"]
Row = dict[str, str | int | float | bool | None]

_OF_A_FINDING = (
    *("path", "line", "end_line", "severity", "perspective", "text"),
    *("match", "match_by", "unsure", "match_reason", "other_case"),
    *("forward", "forward_by", "forward_unsure", "forward_commit", "forward_reason"),
    *("truth", "truth_by", "truth_reason"),
)


class RunColumns(NamedTuple):
    """What every row of one run begins with."""

    run: str | None
    reviewer: str
    version: str


def rows_of(run: RunColumns, cases: Iterable[CaseResult], per: Per) -> Iterator[Row]:
    if per not in ("trial", "finding"):
        raise ValueError(f"per must be 'trial' or 'finding', not {per!r}")
    for case in cases:
        for trial in case.trials:
            if per == "trial":
                yield _trial_row(run, case, trial)
            else:
                for at, finding in enumerate(trial.findings):
                    yield _finding_row(run, case, trial, at, finding)


def columns(per: Per) -> list[str]:
    """The names in every row, for a table that may have no rows."""
    run = RunColumns(None, "", "")
    case, trial, finding = CaseResult(number=0, bug_commit=""), Trial(), ScoredFinding(text="")
    if per == "trial":
        return list(_trial_row(run, case, trial))
    return list(_finding_row(run, case, trial, 0, finding))


def _place(run: RunColumns, case: CaseResult, trial: Trial) -> Row:
    return {
        **run._asdict(),
        "case": case.number,
        "title": case.title,
        "kind": case.kind,
        "trial": trial.number,
        "outcome": trial.outcome,
    }


def _trial_row(run: RunColumns, case: CaseResult, trial: Trial) -> Row:
    """A failed review has no score and no counts, so that a mean never takes it for a miss."""
    is_evaluated = trial.outcome != "error"
    distinct = [finding for finding in trial.findings if finding.duplicate_of is None]
    others = [finding for finding in distinct if finding.is_additional]
    counts = {
        "findings": len(distinct),
        "additional_findings": len(others),
        "validated": sum(finding.forward == "validated" for finding in others),
    }
    truths = {
        name: sum(finding.truth == truth for finding in others) if trial.verified else None
        for name, truth in (("defects", "defect"), ("nits", "nit"), ("wrong", "wrong"))
    }
    evidence = None if trial.evidence is None else trial.findings[trial.evidence]
    is_scored = is_evaluated and case.is_serious_bug
    return {
        **_place(run, case, trial),
        "detected": int(trial.outcome == "detected") if is_scored else None,
        "provisional": trial.provisional,
        "unsure": trial.unsure,
        "reason": trial.error or trial.notes or None,
        "root_cause": case.root_cause if is_scored and trial.outcome != "detected" else None,
        "evidence": evidence.text if evidence else None,
        "evidence_reason": evidence.match_reason or None if evidence else None,
        **{name: count if is_evaluated else None for name, count in (counts | truths).items()},
        **trial.usage.model_dump(),
        "seen": case.seen is not None,
        "holdout": case.holdout,
        "description": case.description,
        "bug_commit": case.bug_commit,
        "fix_commit": case.fix_commit,
        "reviewed_at": trial.reviewed_at.isoformat() if trial.reviewed_at else None,
        "repository": case.repository,
        "bug_severity": case.severity,
        "defects_found": trial.defects_found,
        "diff_lines": case.diff_lines,
        "pattern_type": case.pattern_type,
        "code_is_gone": case.code_is_gone,
        "review": trial.review,
    }


def _finding_row(
    run: RunColumns, case: CaseResult, trial: Trial, at: int, finding: ScoredFinding
) -> Row:
    """Findings are numbered from 1, as `backtest label` numbers them."""
    return {
        **_place(run, case, trial),
        "finding": at + 1,
        "duplicate_of": None if finding.duplicate_of is None else finding.duplicate_of + 1,
        "additional": finding.is_additional,
        **{name: getattr(finding, name) for name in _OF_A_FINDING},
        "repository": case.repository,
        "review": trial.review,
    }
