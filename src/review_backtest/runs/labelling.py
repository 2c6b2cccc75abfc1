"""People's corrections of a run's verdicts."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal, cast

from review_backtest.git.repository import History
from review_backtest.model.records import CaseResult, Run, ScoredFinding
from review_backtest.model.verdicts import Match
from review_backtest.project.folders import Project
from review_backtest.project.learningfile import restore_drafts, withdraw_drafts
from review_backtest.runs.derive import derive
from review_backtest.runs.saved import latest_run, past_runs
from review_backtest.scoring.labels import Labels, apply_labels, save_label
from review_backtest.support.errors import BacktestError, GitError
from review_backtest.support.files import digest


@dataclass(frozen=True)
class OpenQuestion:
    """A verdict to put to a person."""

    case: CaseResult
    finding: ScoredFinding
    about: Literal["match", "forward"]
    audit: bool = False

    @property
    def is_unsure(self) -> bool:
        return self.finding.unsure if self.about == "match" else self.finding.forward_unsure

    @property
    def is_labelled(self) -> bool:
        """An audit asks again what was corrected, or the known errors would leave its sample."""
        verdicts = self.finding.verdicts.on(self.about)
        return any(x.audit if self.audit else x.by == "label" for x in verdicts)

    @property
    def is_moot(self) -> bool:
        """An answer given since has settled it, or made its finding the known bug."""
        return self.is_labelled or (self.about == "forward" and not self.finding.forward)


def with_labels(project: Project, run: Run) -> Run:
    """A copy of the run, with the labels as they are now."""
    return derive(run.model_copy(deep=True), Labels.of(project))


def follow_labels(project: Project, run: Run) -> Run:
    """The run as the labels now have it. Its draft learnings go and come back with its misses."""
    now = with_labels(project, run)
    withdraw_drafts(project, now)
    restore_drafts(project, now)
    return now


def newest_with(project: Project, number: int | None) -> Run:
    """The newest run that has this case, else the newest."""
    runs = past_runs(project) if number is not None else ()
    having = (run for run in runs if any(case.number == number for case in run.cases))
    return next(having, None) or latest_run(project)


def case_in(run: Run, number: int) -> CaseResult:
    for case in run.cases:
        if case.number == number:
            return case
    raise BacktestError(f"run {run.id} has no Case {number}. Name another run with --run.")


def finding_in(case: CaseResult, trial: int, position: int) -> ScoredFinding:
    """A finding by its place in the review, counted from 1."""
    findings = next((each.findings for each in case.trials if each.number == trial), [])
    if not 1 <= position <= len(findings):
        raise BacktestError(
            f"trial {trial} of Case {case.number} has no finding {position}. "
            f"List them with `backtest label {case.number}`."
        )
    return findings[position - 1]


def _questions(run: Run, *, audit: bool = False) -> Iterator[OpenQuestion]:
    """Each verdict once: first those about the known bug, which move recall."""
    for about in ("match", "forward"):
        for case in run.cases:
            findings = (f for t in case.evaluated for f in t.findings if f.duplicate_of is None)
            for finding in {f.key: f for f in findings}.values():
                if case.kind == "bug" if about == "match" else finding.forward:
                    yield OpenQuestion(case, finding, about, audit)


def unsure_verdicts(run: Run) -> list[OpenQuestion]:
    return [question for question in _questions(run) if question.is_unsure]


def audit_sample(run: Run, size: int) -> list[OpenQuestion]:
    """Verdicts drawn at random, half of each question, in an order that tells nothing.

    The draw depends on the findings alone, so an audit that was broken off goes on where it was.
    """
    pools: dict[str, list[OpenQuestion]] = {"match": [], "forward": []}
    for question in _questions(run, audit=True):
        has_a_choice = question.about == "match" or question.finding.forward_candidates
        if has_a_choice and not question.is_labelled:
            pools[question.about].append(question)
    for pool in pools.values():
        pool.sort(key=lambda x: digest(x.about, x.case.id.stamp, x.finding.key))
    drawn = [x for pair in zip_longest(*pools.values()) for x in pair if x][:size]
    # Being asked the forward question would show that a finding was not taken for the known bug.
    return sorted(drawn, key=lambda question: question.about != "match")


def save_answer(project: Project, question: OpenQuestion, answer: str) -> None:
    """The answer is a match, a commit's hash, or `none`."""
    path, case, finding = project.labels_file, question.case, question.finding
    audit = question.audit
    if question.about == "match":
        save_label(path, case, finding, match=cast(Match, answer), audit=audit)
    elif answer == "none":
        save_label(path, case, finding, forward="unvalidated", audit=audit)
    else:
        save_label(path, case, finding, forward="validated", commit=answer, audit=audit)
    apply_labels(case, Labels.of(project))


def subject_of(history: History, sha: str) -> str:
    try:
        return history.commit(history.resolve(sha)).subject
    except GitError:
        return "(not in this clone)"
