"""What happened in a run's reviews: which model answered, and whether it had seen the answer."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from review_backtest.cases.presenting import as_presented, names_a_fix
from review_backtest.git.repositories import Repositories
from review_backtest.git.repository import History
from review_backtest.llm.transcripts import Transcript
from review_backtest.model.identity import same_commit
from review_backtest.model.records import CaseResult, Conduct, Trial
from review_backtest.project.casefile import Case, read_cases
from review_backtest.project.folders import Project
from review_backtest.reviewers.chosen_model import ChosenModel
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.reviewers.workflows.agent import WorkflowAgent
from review_backtest.running.contamination.cutting_answers import (
    DIGITS,
    can_be_cut,
    lines_of_fixes,
    words_of,
)
from review_backtest.running.contamination.exposure import Exposure
from review_backtest.running.isolation import sandbox_for
from review_backtest.running.store import About, Stored, transcript_in
from review_backtest.support.amounts import plural
from review_backtest.support.words import terms

_POSTED = "comments.json"
_AGAIN = "`run --fresh` reviews it without that"


class Provenance:
    """For one reviewer. It goes by what is stored, so it also knows of reviews made long ago."""

    def __init__(
        self, project: Project, repositories: Repositories, snapshot: Snapshot, exposure: Exposure
    ) -> None:
        self._project, self._repositories = project, repositories
        self._snapshot, self._exposure = snapshot, exposure
        self.model = ChosenModel(snapshot)

    def add_to(self, case: CaseResult, trial: Trial, review: Stored) -> None:
        about, transcript = review.about, transcript_in(review.folder)
        trial.conduct = self._conduct(about, transcript)
        case.entries_cut = about.entries_cut
        # What was cut when the review was made: the fix may be named only since.
        if not case.seen and (giveaway := self._exposure.seen(case, about.cut_for)):
            case.seen, case.taught = giveaway
        if not case.seen and case.kind == "bug" and trial.error is None:
            history = self._repositories[case.repository]
            case.seen = (
                self._given_the_fix(history, case, about)
                or self._told_by_the_author(history, case, about)
                or self._looked_it_up(case, about, transcript)
            )

    def _conduct(self, about: About, transcript: Transcript) -> Conduct:
        model = transcript.models[-1] if transcript.models else about.usage.model
        if self._snapshot.config["kind"] == "gemini" and not self.model.name:
            model = None  # it picks one for each task
        departure = None
        if transcript.fell_back_to:
            departure = f"claude fell back to {transcript.fell_back_to}"
        elif model and self.model.rules_out(model):
            departure = f"{model} answered in place of {self.model.name}"
        return Conduct(
            model=model,
            departure=departure,
            denied=sorted({call.kind for call in transcript.calls.values() if call.denied}),
            posted=True if _POSTED in about.files else self._posted_without_comments(about),
            triggered=self._job_is_triggered,
        )

    @cached_property
    def _job_is_triggered(self) -> bool | None:
        job = self._snapshot.reviewer
        if not (isinstance(job, WorkflowAgent) and job.options.workflow):
            return None
        return job.staged_workflow(self._snapshot.instruction_files).starts_on_pull_requests

    def _posted_without_comments(self, about: About) -> bool | None:
        """None where that does not matter, as for a job that is scored only on what it posts."""
        if self._snapshot.config.get("workflow"):
            return self._job_posts
        is_printed = all(name.startswith("review.") for name in about.files)
        return False if self._snapshot.reviewer.needs_workspace and is_printed else None

    @cached_property
    def _job_posts(self) -> bool | None:
        """Whether what a workflow is scored on, besides its comments, reaches the pull request."""
        job = self._snapshot.reviewer
        if not isinstance(job, WorkflowAgent):
            return None
        if job.options.review_file:
            return job.options.posted_by == "step"
        return False if job.only_prints(self._snapshot.instruction_files) else None

    def _given_the_fix(self, history: History, case: CaseResult, about: About) -> str | None:
        if not (fix := case.fix_commit) or not (files := self._snapshot.instruction_files):
            return None
        lines = lines_of_fixes(self._snapshot, history, [fix])
        was_cut = about.fix_lines_cut and fix in about.cut_for
        cut = {x for x, numbers in lines.items() if can_be_cut(self._snapshot, x, numbers)}
        copies = (history.read(at, path) for path in case.files for at in (fix, history.tip))
        fixed = {text.encode() for text in copies if text and text.strip()}
        for name in (name for name in files if not (was_cut and name in cut)):
            if files[name] in fixed and name not in cut:
                return f"{name} is the code as it was after the fix"
            if name in lines:
                return f"{name} holds lines that its fix wrote" + f"; {_AGAIN}" * (name in cut)
        return None

    def _told_by_the_author(self, history: History, case: CaseResult, about: About) -> str | None:
        """Whether the review had words on the bug that are withheld today, or were taken out."""
        change, fixes = case.change, list(filter(None, [case.fix_commit]))
        given, today = about.words, words_of(change)
        if given is None and not set(fixes) <= set(about.cut_for):
            # It is from before they were stored. They were withheld only for the fixes known then.
            typed = [x for x in self._typed_cases if same_commit(x.bug_commit, change.head)]
            own = history.change(change.head, change.base)
            given = words_of(as_presented(history, own, typed, set(about.cut_for) - {change.head}))
        if given is None or given == today:
            return None
        gone = terms(given) - terms(f"{today} {words_of(history.change(change.head, change.base))}")
        is_about_the_bug = len(gone & terms(f"{case.title} {case.description}")) > 1
        if is_about_the_bug or names_a_fix(history, given, fixes, change.pull_request):
            return f"its pull request's text told of the bug when it was reviewed; {_AGAIN}"
        return None

    def _looked_it_up(self, case: CaseResult, about: About, transcript: Transcript) -> str | None:
        fix = case.fix_commit and re.compile(rf"(?<![0-9a-f]){case.fix_commit[:DIGITS]}")
        for call in transcript.calls.values():
            if fix and fix.search(call.output or ""):
                return f"its transcript shows that it found the fix commit, with {call.tool}"
            if call.output is None or about.isolation == "bubblewrap":
                continue
            if self._hidden_paths.search(json.dumps(call.given, ensure_ascii=False)):
                return f"its transcript shows that it read the cases or the clone, with {call.tool}"
        return None

    @cached_property
    def _hidden_paths(self) -> re.Pattern[str]:
        """The folders with the answers as a command would name them, but for installed programs."""
        folders = {str(folder) for folder in sandbox_for(self._project).hidden}
        home = str(Path.home().resolve())
        for short in ("~", "$HOME", "${HOME}"):
            folders |= {
                short + x.removeprefix(home) for x in folders if x.startswith(home + os.sep)
            }
        names = "|".join(map(re.escape, sorted(folders)))
        return re.compile(rf"({names})(?![\w.-]|[\w./-]*/(\.?venv|node_modules)/)")

    @cached_property
    def _typed_cases(self) -> Sequence[Case]:
        return read_cases(self._project.cases_file)


def departures(cases: Sequence[CaseResult]) -> Iterator[str]:
    """A warning for each way in which reviews were not made as the reviewer was resolved."""
    reviews: dict[str, set[str | None]] = {}
    for trial in (trial for case in cases for trial in case.trials):
        if trial.conduct.departure:
            reviews.setdefault(trial.conduct.departure, set()).add(trial.review)
    for departure, folders in reviews.items():
        count = plural(len(folders), "review")
        yield f"In {count}, {departure}. That is not the reviewer as it is set up."
