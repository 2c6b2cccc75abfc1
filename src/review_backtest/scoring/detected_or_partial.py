"""A trial's outcome, from the verdicts on its findings: detected, partial, missed and so on."""

from review_backtest.model.records import CaseResult, ScoredFinding, Severity, Trial
from review_backtest.scoring.defects_found import count_defects


def settle(case: CaseResult) -> None:
    """Set each trial's outcome, evidence and notes. A trial that failed stays an error."""
    for trial in case.trials:
        if trial.error is not None:
            trial.outcome, trial.evidence = "error", None
            trial.unsure = trial.provisional = False
        elif case.kind == "clean":
            _settle_clean(trial)
        else:
            _settle_bug(trial, case.severity)
        trial.defects_found = count_defects(case, trial)


def _settle_clean(trial: Trial) -> None:
    serious = [
        at
        for at, f in enumerate(trial.findings)
        if f.is_serious and not trial.is_verified_defect(f)
    ]
    trial.outcome = "false_alarm" if serious else "quiet"
    trial.unsure, trial.provisional = trial.reading_in_doubt, False
    trial.evidence = serious[0] if serious else None
    trial.notes = "A serious finding on a change with no known bug." if serious else ""


def _settle_bug(trial: Trial, severity: Severity | None) -> None:
    findings = trial.findings
    near = [index for index, finding in enumerate(findings) if finding.match != "other"]
    trial.evidence = max(near, key=lambda at: _strength(findings[at], severity), default=None)
    best = None if trial.evidence is None else findings[trial.evidence]
    if best and _detects(best, severity):
        trial.outcome, trial.notes = "detected", ""
        trial.provisional = best.match_by == "scorer"
        trial.unsure = best.unsure or (trial.reading_in_doubt and trial.provisional)
        return
    # A judge that saw the whole text has made up for whatever the reader lost.
    is_judged = any(v.by == "judge" for finding in findings for v in finding.verdicts.match)
    is_misread = trial.reading_in_doubt and not is_judged
    is_open = any(f.unsure and f.is_rated_enough_for(severity) for f in findings)
    trial.unsure = is_open or is_misread
    trial.provisional = (
        is_misread
        or trial.has_unscored_text
        or ("match" in trial.unjudged and not findings)
        or any(f.match_by == "scorer" for f in findings)
    )
    trial.outcome = "partial" if best else "missed"
    notes = [_why_not(trial, best)]
    if any(finding.match == "same" for finding in trial.dropped):
        notes.append("The reviewer noticed the bug, then dropped that finding.")
    if is_open:
        notes.append("A finding may describe the bug, but the scorer is unsure.")
    if is_misread:
        notes.append("Part of the review may have been misread.")
    trial.notes = " ".join(notes)


def _detects(finding: ScoredFinding, severity: Severity | None) -> bool:
    return finding.match == "same" and finding.is_rated_enough_for(severity)


def _strength(finding: ScoredFinding, severity: Severity | None) -> tuple[float, ...]:
    same = finding.match == "same"
    original = finding.duplicate_of is None
    settled, sure = same and finding.match_by != "scorer", same and not finding.unsure
    return _detects(finding, severity), same, settled, sure, original, finding.match_score


def _why_not(trial: Trial, best: ScoredFinding | None) -> str:
    if best and best.match == "same":
        return "The review names the bug, but rates it below Important."
    if best:
        return "The review points at the same code, but at another problem."
    if not trial.findings:
        return "The review has no findings."
    return "No finding describes the bug or points at its function."
