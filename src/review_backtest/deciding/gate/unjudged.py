"""A run as it would be if its missing or unsure verdicts had all gone one way."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal, get_args

from pydantic import BaseModel

from review_backtest.deciding.compare import Pair
from review_backtest.model.records import CaseResult, ScoredFinding, Trial
from review_backtest.model.run import Run
from review_backtest.model.verdicts import QuestionName, Verdict

Side = Literal["baseline", "candidate"]


class Doubt(BaseModel):
    """A trial that is a catch, or is none, by an unsure verdict alone."""

    side: Side
    case: int
    trial: int


def doubts_for(pairs: Sequence[Pair], *, passing: bool) -> Iterator[Doubt]:
    """Those that make the candidate look better than it may be, or else worse.

    A doubt that both sides share tells nothing of a change: they said the same, or both missed.
    """
    for old, new in (pair for pair in pairs if pair[1].is_serious_bug):
        for side, own, other in zip(get_args(Side), (old, new), (new, old), strict=True):
            shared = {_doubted(trial) for trial in other.trials if trial.unsure}
            catch_is_in_doubt = passing == (side == "candidate")
            for trial in own.trials:
                is_open = trial.unsure and _doubted(trial) not in shared
                if is_open and (trial.outcome == "detected") == catch_is_in_doubt:
                    yield Doubt(side=side, case=own.number, trial=trial.number)


def _doubted(trial: Trial) -> str | None:
    """The words that were taken for the bug, or None for a miss."""
    is_caught = trial.outcome == "detected" and trial.evidence is not None
    return trial.findings[trial.evidence or 0].text if is_caught else None


def overturned(base: Run, new: Run, doubts: Sequence[Doubt]) -> tuple[Run, Run]:
    """Copies in which each of these catches is a miss, and each of these misses a catch."""
    wrong = {(doubt.side, doubt.case, doubt.trial) for doubt in doubts}

    def turn(side: str, case: CaseResult, trial: Trial) -> Trial:
        other = "missed" if trial.outcome == "detected" else "detected"
        is_wrong = (side, case.number, trial.number) in wrong
        return trial.model_copy(update={"outcome": other}) if is_wrong else trial

    return _with_trials(base, partial(turn, "baseline")), _with_trials(
        new, partial(turn, "candidate")
    )


def _with_trials(run: Run, change: Callable[[CaseResult, Trial], Trial]) -> Run:
    cases = [
        case.model_copy(update={"trials": [change(case, trial) for trial in case.trials]})
        for case in run.cases
    ]
    return run.model_copy(update={"cases": cases})


def count_unjudged(*runs: Run) -> int:
    """How many reviews lack a verdict that the judge was to give."""
    cases = (case for run in runs for case in run.cases)
    return len({t.review or id(t) for case in cases for t in case.evaluated if t.unjudged})


def leaning(run: Run, *, kindly: bool) -> Run:
    """The best that the judge could have said of the reviewer, or the worst. Labels stand."""
    return _with_trials(run, partial(_lean, kindly=kindly))


def _lean(case: CaseResult, trial: Trial, kindly: bool) -> Trial:
    if not trial.unjudged or trial.outcome == "error":
        return trial
    trial = trial.model_copy(deep=True)
    if "match" in trial.unjudged and trial.provisional:
        (_grant_the_bug if kindly else _deny_the_bug)(trial)
    for finding in (finding for finding in trial.findings if finding.is_additional):
        if "forward" in trial.unjudged and finding.forward_by == "scorer":
            is_validated = kindly and finding.forward_candidates
            _suppose(finding, "forward", "validated" if is_validated else "unvalidated")
        if "truth" in trial.unjudged and finding.truth is None:
            _suppose(finding, "truth", "defect" if kindly else "wrong")
    if "reading" in trial.unjudged:
        (_drop_the_extras if kindly else _add_a_lost_finding)(trial)
    if case.kind == "clean":
        is_alarm = any(f.is_serious and not trial.is_verified_defect(f) for f in trial.findings)
        trial.outcome = "false_alarm" if is_alarm else "quiet"
    elif trial.defects_found is None:
        fixed = sum(f.is_additional and f.forward == "validated" for f in trial.findings)
        trial.defects_found = (trial.outcome == "detected") + fixed * kindly
    return trial


def _suppose(finding: ScoredFinding, question: QuestionName, value: str) -> None:
    finding.verdicts.on(question).append(Verdict(value=value))


def _drop_the_extras(trial: Trial) -> None:
    """The offline reader may have made them of text that reports nothing."""
    trial.findings = [
        f for f in trial.findings if not f.forward or "label" in (f.forward_by, f.truth_by)
    ]


def _add_a_lost_finding(trial: Trial) -> None:
    """It is serious and false. Recall is apart: the judge looks for the bug in the whole text."""
    trial.findings.append(lost := ScoredFinding(text=""))
    _suppose(lost, "forward", "unvalidated")
    _suppose(lost, "truth", "wrong")


def _estimated(trial: Trial) -> list[ScoredFinding]:
    return [finding for finding in trial.findings if finding.match_by == "scorer"]


def _grant_the_bug(trial: Trial) -> None:
    """No judge can lift the severity rule, but it can find the bug in text that was misread."""
    serious = [finding for finding in _estimated(trial) if finding.is_serious]
    if trial.outcome != "detected" and (serious or trial.reading_in_doubt or not trial.findings):
        trial.outcome = "detected"
        for finding in sorted(serious, key=lambda finding: finding.forward == "validated")[:1]:
            _suppose(finding, "match", "same")


def _deny_the_bug(trial: Trial) -> None:
    trial.outcome = "missed"
    for finding in _estimated(trial):
        if finding.match == "same":
            _suppose(finding, "match", "other")
            _suppose(finding, "forward", "unvalidated")
