"""One reviewer's part in an evaluation, and the run record that comes of it."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from review_backtest.cases.coverage import coverage_of, read_surveys
from review_backtest.cases.suite import Suite
from review_backtest.git.repositories import Repositories
from review_backtest.llm.model import Model
from review_backtest.model.records import SuiteCase
from review_backtest.model.run import ReviewerInfo, Run
from review_backtest.project.casefile import read_cases
from review_backtest.project.folders import Project
from review_backtest.reviewers.perspectives import checklists
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.running.contamination.exposure import Exposure
from review_backtest.running.scheduler import Failure, Key, Scheduler
from review_backtest.running.store import Stored
from review_backtest.runs.hot_spots import folder_commits
from review_backtest.runs.provenance import Provenance, departures
from review_backtest.scoring.assessing import Assessor, Reviews
from review_backtest.scoring.scorer import SCORER_VERSION


@dataclass(frozen=True)
class Side:
    project: Project
    suite: Suite
    asked_trials: range
    scheduler: Scheduler
    assessor: Assessor
    judge: Model | None  # with this side's own account

    @property
    def snapshot(self) -> Snapshot:
        return self.scheduler.snapshot

    def ask_about(self, key: Key) -> None:
        """Put the questions on one review. The judge keeps its answers, for `record` to find."""
        (change, trial), review = key, self.scheduler.results[key]
        if self.judge and isinstance(review, Stored):
            cases = (x for x in self.suite.cases if x.number not in self.suite.faults)
            self.assessor.assess([(x, {trial: review}) for x in cases if x.change.id == change])

    def record(self, exposure: Exposure, paid_for: Container[Path]) -> Run:
        """Score the reviews. `paid_for` has the folders of those that this command made."""
        snapshot, suite, repositories = self.snapshot, self.suite, self.assessor.reader.repositories
        work = [(case, self._reviews_of(case)) for case in suite.cases]
        cases = self.assessor.assess(work)
        provenance = Provenance(self.project, repositories, snapshot, exposure)
        for case, (_, reviews) in zip(cases, work, strict=True):
            for trial, review in zip(case.trials, reviews.values(), strict=True):
                if isinstance(review, Stored):
                    trial.reused = review.folder not in paid_for
                    provenance.add_to(case, trial, review)
        return Run(
            target=_target(self.project, repositories),
            created_at=datetime.now().astimezone(),
            reviewer=ReviewerInfo(
                name=snapshot.name,
                version=snapshot.version,
                kind=snapshot.config["kind"],
                model_stamp=provenance.model.stamp,
                perspectives=list(checklists(snapshot)),
            ),
            scorer_version=SCORER_VERSION,
            suite_version=suite.version,
            history_tip=repositories.first.tip,
            repository_tips=repositories.tips(case.repository for case in cases),
            trials=len(self.scheduler.trials),
            verified=self.assessor.scorer.verifies,
            selection=suite.selection,
            only_missed=suite.only_missed,
            stopped=self.scheduler.stopped and self.assessor.reader.scrub(self.scheduler.stopped),
            skipped=suite.skipped,
            coverage=coverage_of(read_surveys(self.project), read_cases(self.project.cases_file)),
            folder_commits=folder_commits(repositories, cases),
            notes=[*snapshot.notes, *self._fewer_trials(), *departures(cases)],
            cases=cases,
        )

    def settle_up(self, run: Run, failures: Sequence[str]) -> None:
        """An automatic judge that runs out leaves a provisional run, and not an incomplete one."""
        scrub = self.assessor.reader.scrub
        run.spent, run.notes = self.scheduler.spent, list(map(scrub, run.notes))
        if self.judge:
            run.judge = use = self.judge.use()
            use.failures = list(map(scrub, failures))
            if use.cost is not None:
                run.spent = (run.spent or 0) + use.cost
            if not use.automatic:
                run.stopped = run.stopped or self.judge.refusal

    def _reviews_of(self, case: SuiteCase) -> Reviews:
        fault, results = self.suite.faults.get(case.number), self.scheduler.results
        return {
            trial: Failure(fault) if fault else results[case.change.id, trial]
            for trial in self.scheduler.trials
        }

    def _fewer_trials(self) -> list[str]:
        if len(self.scheduler.trials) == len(self.asked_trials):
            return []
        return [
            f"Reviewer '{self.snapshot.name}' has one saved review of each change, "
            f"so this is one trial and not {len(self.asked_trials)}."
        ]


def _target(project: Project, repositories: Repositories) -> str:
    """The reviewed repository's name or, where none is the project's own, the project's."""
    own = repositories.first.clone.name if repositories.first.name is None else None
    return own or re.sub(r"[^\w.-]+", "-", project.root.name)
