"""People's corrections of a run's verdicts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Literal, cast

from review_backtest.git.repository import History
from review_backtest.model.records import CaseResult, ScoredFinding, Trial
from review_backtest.model.run import Run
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
        return any(x.audit if self.audit else x.by == "label" and not x.unsure for x in verdicts)

    @property
    def is_moot(self) -> bool:
        """An answer given since has settled it, or made its finding the known bug."""
        return self.is_labelled or (self.about == "forward" and not self.finding.forward)


def with_labels(project: Project, run: Run) -> Run:
    """A copy of the run, with the labels as they are now."""
    return derive(run.model_copy(deep=True), Labels.of(project))


def follow_labels(project: Project, run: Run) -> Run:
    """`run` has today's labels. Its draft learnings go and come back with its misses."""
    withdraw_drafts(project, run)
    restore_drafts(project, run)
    return run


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


def _questions(
    run: Run, is_wanted: Callable[[OpenQuestion, Trial], object], *, audit: bool = False
) -> Iterator[OpenQuestion]:
    """Each verdict once: first those about the known bug, which move recall."""
    for about in ("match", "forward"):
        for case in run.cases:
            asked = (
                (OpenQuestion(case, finding, about, audit), trial)
                for trial in case.evaluated
                for finding in trial.findings
                if finding.duplicate_of is None
                and (case.kind == "bug" if about == "match" else finding.forward)
            )
            yield from {x.finding.key: x for x, trial in asked if is_wanted(x, trial)}.values()


def unsure_verdicts(run: Run) -> list[OpenQuestion]:
    return list(_questions(run, lambda question, _: question.is_unsure))


def estimates(run: Run) -> list[OpenQuestion]:
    """The offline verdicts that keep recall provisional. For a catch, only its own matters."""

    def decides(question: OpenQuestion, trial: Trial) -> bool:
        finding = question.finding
        is_estimate = question.about == "match" and finding.match_by == "scorer"
        matters = trial.outcome != "detected" or finding.match == "same"
        return is_estimate and matters and trial.provisional and question.case.counts_in_recall

    return list(_questions(run, decides))


def audited(run: Run) -> int:
    """How many of its verdicts have been answered in an audit."""
    return sum(audit.labels for audit in run.summary.audits)


def audit_sample(run: Run, size: int) -> list[OpenQuestion]:
    """What is left to ask of a random sample, which has half of each question.

    The draw depends on the findings alone, so an audit that was broken off goes on where it was.
    """

    def has_a_choice(question: OpenQuestion, _: Trial) -> object:
        return question.about == "match" or question.finding.forward_candidates

    pools: dict[str, list[OpenQuestion]] = {"match": [], "forward": []}
    for question in _questions(run, has_a_choice, audit=True):
        pools[question.about].append(question)
    for pool in pools.values():
        pool.sort(key=lambda x: digest(x.about, x.case.id.stamp, x.finding.key))
    drawn = (x for pair in zip_longest(*pools.values()) for x in pair if x and not x.is_labelled)
    left = islice(drawn, max(0, size - audited(run)))
    # Being asked the forward question would show that a finding was not taken for the known bug.
    return sorted(left, key=lambda question: question.about != "match")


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
