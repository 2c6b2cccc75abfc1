"""What the proposer is shown of the reviews of read cases."""

import json
from collections.abc import Sequence
from pathlib import Path

from review_backtest.model.learning import Learning, LearningIndex, sure_misses
from review_backtest.model.records import CaseResult, ScoredFinding, Trial
from review_backtest.running.store import transcript_in
from review_backtest.support.markdown import one_line

_MISSES, _CATCHES, _NOISE, _STEPS = 12, 8, 20, 25
_DIFF = 1800  # characters


def misses_among(cases: Sequence[CaseResult]) -> list[CaseResult]:
    """The latest, where there are too many to show."""
    return [case for case in cases if sure_misses(case)][-_MISSES:]


def evidence(
    root: Path, cases: Sequence[CaseResult], learnings: Sequence[Learning]
) -> dict[str, str]:
    """Sections for a prompt. Each case has one review."""
    index = LearningIndex(learnings)
    sections = {
        f"missed_{case.number}": _miss(root, case, index.of_case(case))
        for case in misses_among(cases)
    }
    caught = [f"- {one_line(x.description or x.title, 300)}" for x in cases if x.hit_rate]
    noise = [
        _finding(finding)
        for trial in (case.trials[0] for case in cases)
        for finding in trial.findings
        if trial.is_noise(finding)
    ]
    return sections | {
        "bugs_that_it_caught": "\n".join(caught[-_CATCHES:]) or "(none)",
        "findings_that_nothing_bore_out": "\n".join(noise[-_NOISE:]) or "(none)",
    }


def _miss(root: Path, case: CaseResult, learnings: Sequence[Learning]) -> str:
    trial = case.trials[0]
    said = [_finding(finding) for finding in trial.findings if finding.duplicate_of is None]
    said += [f"{_finding(finding)} (withdrawn)" for finding in trial.dropped]
    parts = {
        "The bug": one_line(f"{case.title}. {case.description}", 1000),
        "Why it counts as missed": case.root_cause or "",
        "From the change under review": case.bug_diff[:_DIFF],
        "From the later fix": case.fix_diff[:_DIFF],
        "What the review said": "\n".join(said[:10]) or "Nothing.",
        "What the reviewer did": "\n".join(_steps(root, trial)[:_STEPS]),
        "The team's learning": "\n".join(x.general_check for x in learnings if not x.draft),
    }
    return "\n\n".join(f"{title}:\n{text.strip()}" for title, text in parts.items() if text.strip())


def _finding(finding: ScoredFinding) -> str:
    return f"- {finding.severity or 'unrated'} {finding.location}: {one_line(finding.text, 300)}"


def _steps(root: Path, trial: Trial) -> list[str]:
    """The tool calls in an agent's transcript: what it read, searched for and ran."""
    calls = transcript_in(root / (trial.review or "")).calls.values()
    return [f"- {x.tool} {one_line(json.dumps(x.given, ensure_ascii=False), 160)}" for x in calls]
