"""Evaluating a reviewer on cases: the step that run, gate, bisect and improve all share."""

from collections.abc import Callable, Sequence
from concurrent.futures import wait
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from review_backtest.cases.suite import Suite
from review_backtest.git.repositories import Repositories
from review_backtest.llm.ledger import Ledger
from review_backtest.llm.model import JudgeChoice, Model, by_one_model
from review_backtest.model.run import Run
from review_backtest.project.folders import Project
from review_backtest.project.learningfile import read_learnings
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.running.contamination.exposure import Exposure
from review_backtest.running.contamination.tuning import held_by, mark_applied, read_tunings, told
from review_backtest.running.isolation import sandbox_for
from review_backtest.running.privacy import Scrubber
from review_backtest.running.scheduler import Key, RunOptions, Scheduler, make_reviews
from review_backtest.running.store import Store
from review_backtest.runs.derive import derive
from review_backtest.runs.estimates import Plan, plan_of
from review_backtest.runs.side import Side
from review_backtest.scoring.assessing import Assessor
from review_backtest.scoring.judge_choice import JudgeOptions, open_judge
from review_backtest.scoring.labels import Labels
from review_backtest.scoring.scorer import Scorer, new_validators
from review_backtest.scoring.trials import TrialReader
from review_backtest.support.errors import BacktestError, ReviewError
from review_backtest.support.files import digest

FollowUp = Callable[[Snapshot, Run, Model | None], None]


class Work(NamedTuple):
    snapshot: Snapshot
    suite: Suite
    trials: range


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

    def exposure(self, snapshot: Snapshot) -> Exposure:
        """What the reviewer is told, for finding the cases that it has seen."""
        held = held_by(snapshot, self.tunings)
        if not self.ledger.dry_run:
            mark_applied(self.project, snapshot, held)
        return Exposure(told(snapshot), self.learnings, held)

    def plan(self, snapshot: Snapshot, suite: Suite, trials: range, fresh: bool = False) -> Plan:
        """What `evaluate` would have to pay for. It raises if the reviewer could not run."""
        self.choose_judge([snapshot])
        return plan_of(self._side(Work(snapshot, suite, trials), fresh, planning=True))

    def lacking(self, snapshot: Snapshot, suite: Suite, trials: range) -> list[float | None]:
        """The expected cost of each of these reviews that is not stored."""
        return self._scheduler(Work(snapshot, suite, trials)).estimates()

    def evaluate(self, snapshot: Snapshot, suite: Suite, trials: range) -> Run:
        """Get the reviews that the store lacks, and score all. Nothing goes to the results."""
        return self.evaluate_all([snapshot], suite, trials)[0]

    def evaluate_all(
        self,
        snapshots: Sequence[Snapshot],
        suite: Suite,
        trials: range,
        fresh: bool = False,
        then: FollowUp | None = None,
    ) -> list[Run]:
        """Several reviewers on the same cases."""
        return self.evaluate_each([Work(x, suite, trials) for x in snapshots], fresh, then)

    def evaluate_each(
        self, work: Sequence[Work], fresh: bool = False, then: FollowUp | None = None
    ) -> list[Run]:
        """All side by side.

        `then` may put more questions about a run to its judge, and they go on that run's account.
        It reports their failures itself, since no verdict of the run is the worse for them.
        """
        self.choose_judge([each.snapshot for each in work])
        sides = [self._side(each, fresh) for each in work]
        self._review(sides)
        runs = by_one_model(sides[0].judge if sides else None, lambda: self._score(sides))
        for side, run in zip(sides, runs, strict=True):
            failures = side.judge.use().failures if side.judge else []
            if then:
                then(side.snapshot, derive(run, self.labels), side.judge)
            side.settle_up(run, failures)
        return [derive(run, self.labels) for run in runs]

    def end_fresh(self, snapshots: Sequence[Snapshot], suite: Suite) -> None:
        """The command is through, so the next `--fresh` starts anew and does not go on."""
        for snapshot in snapshots:
            Store(self.project, snapshot.name).end_fresh(_fresh_key(snapshot, suite))

    def _side(self, work: Work, fresh: bool, *, planning: bool = False) -> Side:
        """While `planning`, it writes nothing, and its judge only looks up stored answers."""
        snapshot, suite, trials = work
        store, key = Store(self.project, snapshot.name), _fresh_key(snapshot, suite)
        since = store.begin_fresh(key, record=not planning) if fresh else None
        scheduler = self._scheduler(work, since)
        # Stored reviews can be scored on a machine that could not make them.
        if scheduler.missing and not self._options.scheduler:
            self._check(snapshot)
        judge = self.open_judge(stored_only=planning)
        if not planning:
            snapshot.save(self.project)
        assessor = self._assessor(snapshot, judge, snapshot.reviewer.repeats and not planning)
        return Side(self.project, suite, trials, scheduler, assessor, judge)

    def _scheduler(self, work: Work, since: datetime | None = None) -> Scheduler:
        snapshot, suite, asked = work
        # A reviewer with one review of each case has only that to show, also when asked for more.
        trials = snapshot.trials(asked) or range(1, 2)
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

    def _assessor(self, snapshot: Snapshot, judge: Model | None, replaces: bool) -> Assessor:
        scrubber = Scrubber(self.project, snapshot.config)
        reader = TrialReader(self.project, self.repositories, scrubber, judge, replaces)
        verifies = self._judging.verifies(self.project)
        return Assessor(
            reader, Scorer(self.repositories, judge, self._validators, verifies=verifies)
        )

    def _review(self, sides: Sequence[Side]) -> None:
        """Make the missing reviews. The judge starts on each as it ends."""
        side_of, asked = {side.scheduler: side for side in sides}, []
        with self.ledger.threads() as threads:

            def ended(scheduler: Scheduler, key: Key) -> None:
                asked.append(threads.submit(side_of[scheduler].ask_about, key))

            make_reviews(list(side_of), self._options, self.ledger, ended)
            wait(asked)
        self._paid_for.update(*(scheduler.made for scheduler in side_of))

    def _score(self, sides: Sequence[Side]) -> list[Run]:
        return [side.record(self.exposure(side.snapshot), self._paid_for) for side in sides]


def _fresh_key(snapshot: Snapshot, suite: Suite) -> str:
    return digest(snapshot.version, sorted(change.id for change in suite.changes))
