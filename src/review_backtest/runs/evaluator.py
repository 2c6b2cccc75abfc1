"""Evaluating a reviewer on cases: the step that run, gate, bisect and improve all share."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from review_backtest.cases.coverage import coverage_of, read_surveys
from review_backtest.cases.suite import Suite
from review_backtest.git.repositories import Repositories
from review_backtest.llm.ledger import Ledger
from review_backtest.llm.model import JudgeChoice, Model, by_one_model
from review_backtest.model.records import CaseResult, ReviewerInfo, Run
from review_backtest.project.casefile import read_cases
from review_backtest.project.folders import Project
from review_backtest.project.learningfile import read_learnings
from review_backtest.reviewers.perspectives import checklists
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.running.contamination.exposure import Exposure
from review_backtest.running.contamination.tuning import held_by, read_tunings, told
from review_backtest.running.isolation import sandbox_for
from review_backtest.running.privacy import Scrubber
from review_backtest.running.scheduler import Failure, Key, RunOptions, Scheduler, make_reviews
from review_backtest.running.store import Store, Stored
from review_backtest.runs.derive import derive
from review_backtest.runs.estimates import Plan, plan_of
from review_backtest.runs.hot_spots import folder_commits
from review_backtest.runs.provenance import Provenance, departures
from review_backtest.scoring.assessing import Assessor, Reviews
from review_backtest.scoring.judge_choice import JudgeOptions, open_judge
from review_backtest.scoring.labels import Labels
from review_backtest.scoring.scorer import SCORER_VERSION, Scorer, new_validators
from review_backtest.scoring.trials import TrialReader
from review_backtest.support.errors import BacktestError, ReviewError
from review_backtest.support.files import digest


class Work(NamedTuple):
    snapshot: Snapshot
    suite: Suite
    trials: range


@dataclass(frozen=True)
class _Side:
    """One reviewer's part in an evaluation, with its own account of the judge."""

    snapshot: Snapshot
    suite: Suite
    trials: range
    scheduler: Scheduler
    assessor: Assessor
    judge: Model | None


class Evaluator:
    def __init__(
        self,
        project: Project,
        ledger: Ledger | None = None,
        options: RunOptions | None = None,
        judging: JudgeOptions | None = None,
    ) -> None:
        self.project, self.ledger = project, ledger or Ledger()
        self.repositories = Repositories(project, keeps_answers=True)
        # Read now, so that a fault in any of these files shows before anything is paid for.
        self.labels = Labels.of(project)
        self.learnings = read_learnings(project.learnings_file)
        self.tunings = read_tunings(project)
        self._options = options or RunOptions()
        self._judging = judging or JudgeOptions()
        self._judge: JudgeChoice | None = None
        self._is_judge_chosen = False
        self._validators = new_validators()
        self._paid_for: set[Path] = set()

    def choose_judge(self, snapshots: Sequence[Snapshot]) -> JudgeChoice | None:
        """The first call decides for the whole command, so that one judge scores every side."""
        if not self._is_judge_chosen:
            self._is_judge_chosen = True
            self._judge = self._judging.choose(self.project, [x.launched for x in snapshots])
        return self._judge

    def open_judge(self, *, stored_only: bool = False) -> Model | None:
        """The chosen judge, with an empty account."""
        return open_judge(self.project, self._judge, self.ledger, stored_only=stored_only)

    def plan(self, snapshot: Snapshot, suite: Suite, trials: range, fresh: bool = False) -> Plan:
        """What `evaluate` would have to pay for. It raises if the reviewer could not run."""
        self.choose_judge([snapshot])
        side = self._side(snapshot, suite, trials, fresh, planning=True)
        return plan_of(self.project, suite, side.scheduler, side.assessor)

    def lacking(self, snapshot: Snapshot, suite: Suite, trials: range) -> list[float | None]:
        """The expected cost of each of these reviews that is not stored."""
        return self._scheduler(snapshot, suite, trials).estimates()

    def evaluate(self, snapshot: Snapshot, suite: Suite, trials: range, fresh: bool = False) -> Run:
        """Get the reviews that the store lacks, and score all. Nothing goes to the results."""
        return self.evaluate_all([snapshot], suite, trials, fresh)[0]

    def evaluate_all(
        self,
        snapshots: Sequence[Snapshot],
        suite: Suite,
        trials: range,
        fresh: bool = False,
        then: Callable[[Snapshot, Run, Model | None], None] | None = None,
    ) -> list[Run]:
        """Several reviewers on the same cases."""
        return self.evaluate_each([Work(x, suite, trials) for x in snapshots], fresh, then)

    def evaluate_each(
        self,
        work: Sequence[Work],
        fresh: bool = False,
        then: Callable[[Snapshot, Run, Model | None], None] | None = None,
    ) -> list[Run]:
        """All side by side. The judge starts on each review as it ends.

        `then` may put more questions about a run to its judge, and they go on that run's account.
        It reports their failures itself, since no verdict of the run is the worse for them.
        """
        self.choose_judge([each.snapshot for each in work])
        sides = [self._side(*each, fresh) for each in work]
        self._review(sides)

        def conclude(side: _Side, run: Run) -> Run:
            derive(run, self.labels)
            failures = side.judge.use().failures if side.judge else []
            if then:
                then(side.snapshot, run, side.judge)
            _settle_up(run, side, failures)
            return derive(run, self.labels)

        judge = sides[0].judge if sides else None
        runs = by_one_model(judge, lambda: [self._record(side) for side in sides])
        return list(map(conclude, sides, runs))

    def _side(
        self, snapshot: Snapshot, suite: Suite, trials: range, fresh: bool, planning: bool = False
    ) -> _Side:
        store, key = Store(self.project, snapshot.name), _fresh_key(snapshot, suite)
        since = store.begin_fresh(key, record=not planning) if fresh else None
        scheduler = self._scheduler(snapshot, suite, trials, since)
        # Stored reviews can be scored on a machine that could not make them.
        if scheduler.missing and not self._options.scheduler:
            self._check(snapshot)
        judge = self.open_judge(stored_only=planning)
        if not planning:
            snapshot.save(self.project)
        rejects = snapshot.reviewer.repeats and not planning
        return _Side(
            snapshot,
            suite,
            trials,
            scheduler,
            self._assessor(snapshot, judge, rejects=rejects),
            judge,
        )

    def _scheduler(
        self, snapshot: Snapshot, suite: Suite, trials: range, since: datetime | None = None
    ) -> Scheduler:
        trials = _trials_of(snapshot, trials)
        return Scheduler(
            self.project, self.repositories, self.ledger, snapshot, suite.changes, trials, since
        )

    def _check(self, snapshot: Snapshot) -> None:
        try:
            snapshot.reviewer.check()
        except ReviewError as error:
            raise BacktestError(f"reviewer '{snapshot.name}': {error}") from None
        if snapshot.reviewer.needs_workspace:
            sandbox_for(self.project).check()

    def _assessor(
        self, snapshot: Snapshot, judge: Model | None, *, rejects: bool = False
    ) -> Assessor:
        scrubber = Scrubber(self.project, snapshot.config)
        reader = TrialReader(self.project, self.repositories, scrubber, judge, rejects)
        verifies = self._judging.verifies(self.project)
        return Assessor(
            reader, Scorer(self.repositories, judge, self._validators, verifies=verifies)
        )

    def _review(self, sides: Sequence[_Side]) -> None:
        """Make the reviews. The judge is asked about each at once, and keeps its answers."""
        side_of = {side.scheduler: side for side in sides}
        asked = []

        def ask_ahead(scheduler: Scheduler, key: Key) -> None:
            side, review = side_of[scheduler], scheduler.results[key]
            suite = side.suite
            for case in suite.cases if side.judge and isinstance(review, Stored) else ():
                if case.change.id == key[0] and case.number not in suite.faults:
                    asked.append(threads.submit(side.assessor.assess, [(case, {key[1]: review})]))

        with self.ledger.threads() as threads:
            make_reviews(list(side_of), self._options, self.ledger, ask_ahead)
            wait(asked)
        for scheduler in side_of:
            made = (scheduler.results[key] for key in scheduler.made)
            self._paid_for |= {review.folder for review in made if isinstance(review, Stored)}

    def _record(self, side: _Side) -> Run:
        snapshot, suite, scheduler = side.snapshot, side.suite, side.scheduler
        asked, trials = side.trials, _trials_of(snapshot, side.trials)
        notes = list(snapshot.notes)
        if len(trials) < len(asked):
            notes.append(
                f"Reviewer '{snapshot.name}' has one saved review of each change, "
                f"so this is one trial and not {len(asked)}."
            )
        work: list[tuple[CaseResult, Reviews]] = []
        for case in suite.cases:
            fault = suite.faults.get(case.number)
            reviews = {
                n: Failure(fault) if fault else scheduler.results[case.change.id, n] for n in trials
            }
            work.append((case, reviews))
        cases = side.assessor.assess(work)
        provenance = Provenance(self.project, self.repositories, snapshot, self.exposure(snapshot))
        for case, (_, reviews_of_case) in zip(cases, work, strict=True):
            for trial, review in zip(case.trials, reviews_of_case.values(), strict=True):
                if isinstance(review, Stored):
                    trial.reused = review.folder not in self._paid_for
                    provenance.add_to(case, trial, review)
        notes += departures(cases)
        return Run(
            target=self._target(),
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
            history_tip=self.repositories.first.tip,
            repository_tips=self.repositories.tips(case.repository for case in cases),
            trials=len(trials),
            verified=side.assessor.scorer.verifies,
            selection=suite.selection,
            only_missed=suite.only_missed,
            stopped=scheduler.stopped and side.assessor.reader.scrub(scheduler.stopped),
            skipped=suite.skipped,
            coverage=coverage_of(read_surveys(self.project), read_cases(self.project.cases_file)),
            folder_commits=folder_commits(self.repositories, cases),
            notes=notes,
            cases=cases,
        )

    def _target(self) -> str:
        """The reviewed repository's name or, where none is the project's own, the project's."""
        own = self.repositories.first.clone.name if self.repositories.first.name is None else None
        return own or re.sub(r"[^\w.-]+", "-", self.project.root.name)

    def end_fresh(self, snapshots: Sequence[Snapshot], suite: Suite) -> None:
        """The command is through, so the next `--fresh` starts anew and does not go on."""
        for snapshot in snapshots:
            Store(self.project, snapshot.name).end_fresh(_fresh_key(snapshot, suite))

    def exposure(self, snapshot: Snapshot) -> Exposure:
        """What the reviewer is told, for finding the cases that it has seen."""
        return Exposure(told(snapshot), self.learnings, held_by(snapshot, self.tunings))


def _settle_up(run: Run, side: _Side, failures: Sequence[str]) -> None:
    """An automatic judge that runs out leaves a provisional run, and not an incomplete one."""
    scrub = side.assessor.reader.scrub
    run.spent, run.notes = side.scheduler.spent, list(map(scrub, run.notes))
    if side.judge:
        run.judge = use = side.judge.use()
        use.failures = list(map(scrub, failures))
        if use.cost is not None:
            run.spent = (run.spent or 0) + use.cost
        if not use.automatic:
            run.stopped = run.stopped or side.judge.refusal


def _trials_of(snapshot: Snapshot, asked: range) -> range:
    """A reviewer with one review of each case has only that to show, also when asked for more."""
    return snapshot.trials(asked) or range(1, 2)


def _fresh_key(snapshot: Snapshot, suite: Suite) -> str:
    return digest(snapshot.version, sorted(change.id for change in suite.changes))
