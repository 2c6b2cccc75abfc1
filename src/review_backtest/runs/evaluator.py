"""Evaluating a reviewer on cases: the step that run, gate, bisect and improve all share."""

import contextlib
import itertools
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path

from review_backtest.cases.coverage import coverage_of, read_surveys
from review_backtest.cases.suite import Suite
from review_backtest.git.repositories import Repositories
from review_backtest.llm.ledger import Budget
from review_backtest.llm.model import JudgeChoice, Model
from review_backtest.model.records import CaseResult, ReviewerInfo, Run
from review_backtest.project.casefile import read_cases
from review_backtest.project.folders import Project
from review_backtest.project.learningfile import read_learnings
from review_backtest.reviewers.perspectives import checklists
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.running.contamination.exposure import Exposure
from review_backtest.running.isolation import sandbox_for
from review_backtest.running.privacy import Scrubber
from review_backtest.running.scheduler import Failure, Key, RunOptions, Scheduler
from review_backtest.running.store import Store, Stored
from review_backtest.runs.derive import derive
from review_backtest.runs.estimates import judge_price
from review_backtest.runs.hot_spots import folder_commits
from review_backtest.runs.metrics import mean
from review_backtest.runs.setup_summary import describe_setup
from review_backtest.scoring.assessing import JUDGE_THREADS, Assessor, Reviews
from review_backtest.scoring.judge_choice import JudgeOptions, open_judge
from review_backtest.scoring.labels import Labels
from review_backtest.scoring.scorer import SCORER_VERSION, Scorer, new_validators
from review_backtest.scoring.trials import TrialReader, fixed_code_in
from review_backtest.staging.seal import describe_change
from review_backtest.support import processes
from review_backtest.support.errors import BacktestError, GitError, ReviewError
from review_backtest.support.files import digest

log = logging.getLogger(__name__)

# Shows the progress of so many reviews, and gives the function to call after each.
Progress = Callable[[str, int], contextlib.AbstractContextManager[Callable[[], None]]]


@contextlib.contextmanager
def no_progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    yield lambda: None


@dataclass(frozen=True)
class Plan:
    """What a run would have to pay for. Estimates are None without earlier reviews."""

    reviewer: str
    version: str
    cases: int
    reviews: int
    stored: int
    seconds: float | None
    cost: float | None
    faults: list[str]
    setup: dict[str, str] = field(default_factory=dict)  # login, endpoint and so on, in words
    notes: Sequence[str] = ()
    judge: str | None = None
    verify: bool = False
    to_judge: int = 0  # reviews, stored ones among them
    judge_cost: float | None = None


@dataclass
class _Side:
    """One reviewer's part in an evaluation, with its own account of the judge and the money."""

    snapshot: Snapshot
    scheduler: Scheduler
    assessor: Assessor
    judge: Model | None
    spent: float | None = None


class Evaluator:
    def __init__(
        self,
        project: Project,
        options: RunOptions | None = None,
        max_cost: float | None = None,
        progress: Progress = no_progress,
        judging: JudgeOptions | None = None,
    ) -> None:
        self.project = project
        self.repositories = Repositories(project, keeps_answers=True)
        self.budget = Budget(max_cost)
        # Read now, so that a fault in either file shows before anything is paid for.
        self.labels = Labels.read(project.labels_file)
        self.learnings = read_learnings(project.learnings_file)
        self._options, self._progress = options or RunOptions(), progress
        self._judging = judging or JudgeOptions()
        self._judge: JudgeChoice | None = None
        self._is_judge_chosen = False
        self._validators = new_validators()
        self._paid_for: set[Path] = set()

    def choose_judge(self, snapshots: Sequence[Snapshot]) -> JudgeChoice | None:
        """The first call decides for the whole command, so that one judge scores every side."""
        if not self._is_judge_chosen:
            self._is_judge_chosen = True
            self._judge = self._judging.choose(self.project, [x.config for x in snapshots])
            if self.budget.limit is not None and self._judge and self._judge.config.lacks_prices:
                log.warning(
                    "--max-cost cannot count the judge. Give it input_price and output_price."
                )
        return self._judge

    def open_judge(self, *, stored_only: bool = False) -> Model | None:
        """The chosen judge, with an empty account."""
        return open_judge(self.project, self._judge, self.budget, stored_only=stored_only)

    def plan(self, snapshot: Snapshot, suite: Suite, trials: range, fresh: bool = False) -> Plan:
        judge, store = self.choose_judge([snapshot]), Store(self.project, snapshot.name)
        since = store.begin_fresh(_fresh_key(snapshot, suite), record=False) if fresh else None
        scheduler = self._scheduler(snapshot, suite, trials, since)
        count = len(scheduler.missing)
        seconds, cost = _usual_review(store)
        rounds = -(-count // (self._options.jobs or 1))
        verifies = self._judging.verifies(self.project)
        to_judge = count + self._unjudged(snapshot, suite, scheduler) if judge else 0
        price = judge_price(self.project, judge, verifies, cost) if judge and to_judge else 0.0
        return Plan(
            reviewer=snapshot.name,
            version=snapshot.version,
            cases=len(suite.cases),
            reviews=count,
            stored=len(scheduler.results),
            seconds=None if count and seconds is None else (seconds or 0) * rounds,
            cost=None if count and cost is None else (cost or 0) * count,
            faults=list(self._faults(suite, {change for change, _ in scheduler.missing})),
            setup=describe_setup(self.project, snapshot),
            notes=snapshot.notes,
            judge=judge.name if judge else None,
            verify=verifies,
            to_judge=to_judge,
            judge_cost=None if price is None else price * to_judge,
        )

    def lacking(self, snapshot: Snapshot, suite: Suite, trials: range) -> int:
        """How many of these reviews are not stored. It does not check that they could be made."""
        trials = _trials_of(snapshot, trials)
        return len(
            Scheduler(
                self.project, self.repositories, snapshot, suite.changes, trials, None
            ).missing
        )

    def prices(self, snapshot: Snapshot) -> tuple[float | None, float | None]:
        """Estimated dollars to make one review, and to judge one."""
        judge = self.choose_judge([snapshot])
        cost = _usual_review(Store(self.project, snapshot.name))[1]
        verifies = self._judging.verifies(self.project)
        return cost, judge_price(self.project, judge, verifies, cost) if judge else 0.0

    def _unjudged(self, snapshot: Snapshot, suite: Suite, scheduler: Scheduler) -> int:
        """The stored reviews on which the judge still has a question to answer."""
        assessor = self._assessor(snapshot, self.open_judge(stored_only=True))
        work = [
            (case, {n: x for (key, n), x in scheduler.results.items() if key == case.change.id})
            for case in suite.cases
            if case.number not in suite.faults
        ]
        cases = (assessor.scorer.score(*assessor.read(*each)) for each in work if each[1])
        return len({t.review for case in cases for t in case.trials if t.unjudged or t.error})

    def _faults(self, suite: Suite, to_review: set[str]) -> Iterator[str]:
        for case in suite.cases:
            try:
                if case.number in suite.faults:
                    yield suite.faults[case.number]
                elif case.change.id in to_review:
                    describe_change(
                        self.repositories[case.repository],
                        case.change,
                        self.project.config.limits.diff_bytes,
                    )
            except (GitError, ReviewError) as error:
                yield f"Case {case.number}: {error}"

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
        names: Sequence[str] = (),
    ) -> list[Run]:
        """Several reviewers. All of their reviews come before the judge in the budget.

        `then` may put more questions about a run to its judge, and they go on that run's account.
        It reports their failures itself, since no verdict of the run is the worse for them.
        `names` are for the progress display, where the reviewers' own would not tell them apart.
        """
        self.choose_judge(snapshots)
        sides = [self._side(snapshot, suite, trials, fresh) for snapshot in snapshots]
        self._review(sides, suite, names or [snapshot.name for snapshot in snapshots])
        runs = []
        for side in sides:
            runs.append(run := derive(self._record(side, suite, trials), self.labels))
            failures = side.judge.use().failures if side.judge else []
            if then:
                then(side.snapshot, run, side.judge)
            self._settle_up(run, side, failures)
            derive(run, self.labels)
        return runs

    def _side(self, snapshot: Snapshot, suite: Suite, trials: range, fresh: bool) -> _Side:
        store = Store(self.project, snapshot.name)
        since = store.begin_fresh(_fresh_key(snapshot, suite)) if fresh else None
        scheduler, judge = self._scheduler(snapshot, suite, trials, since), self.open_judge()
        snapshot.save(self.project)
        assessor = self._assessor(snapshot, judge, rejects=snapshot.reviewer.repeats)
        return _Side(snapshot, scheduler, assessor, judge)

    def _assessor(
        self, snapshot: Snapshot, judge: Model | None, *, rejects: bool = False
    ) -> Assessor:
        scrubber = Scrubber(self.project, snapshot.config)
        reader = TrialReader(self.project, self.repositories, scrubber, judge, rejects)
        verifies = self._judging.verifies(self.project)
        return Assessor(
            reader, Scorer(self.repositories, judge, self._validators, verifies=verifies)
        )

    def _review(self, sides: Sequence[_Side], suite: Suite, names: Sequence[str]) -> None:
        """Make the reviews, and meanwhile have the judge start on those that are done."""
        waiting = sum(len(side.scheduler.missing) for side in sides)
        ended = itertools.count(1)

        def judge_early(side: _Side, advance: Callable[[], None], key: Key) -> None:
            advance()
            left, review = waiting - next(ended), side.scheduler.results.get(key)
            if side.judge and left and isinstance(review, Stored):
                for case in (x for x in suite.cases if x.change.id == key[0]):
                    pool.submit(ask_ahead, side, case, {key[1]: review}, left)

        def ask_ahead(side: _Side, case: CaseResult, reviews: Reviews, left: int) -> None:
            if case.number not in suite.faults and self.budget.leaves_room_for(left):
                side.assessor.assess([(case, reviews)])  # the judge keeps its answers

        with ThreadPoolExecutor(JUDGE_THREADS) as pool:
            try:
                for side, name in zip(sides, names, strict=True):
                    before, scheduler = self.budget.on_reviews or 0, side.scheduler
                    with self._progress(name, len(scheduler.missing)) as advance:
                        scheduler.run(
                            self._options, self.budget, partial(judge_early, side, advance)
                        )
                    if self.budget.on_reviews is not None:
                        side.spent = self.budget.on_reviews - before
            except BaseException:
                for judge in filter(None, (side.judge for side in sides)):
                    judge.stop()
                processes.stop_all()
                raise
            finally:
                pool.shutdown(cancel_futures=True)

    def _record(self, side: _Side, suite: Suite, trials: range) -> Run:
        snapshot, scheduler = side.snapshot, side.scheduler
        asked, trials = trials, _trials_of(snapshot, trials)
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
        made = (scheduler.results[key] for key in scheduler.made)
        self._paid_for |= {review.folder for review in made if isinstance(review, Stored)}
        exposure = self.exposure(snapshot)
        for case, (_, reviews_of_case) in zip(cases, work, strict=True):
            self._add_provenance(case, reviews_of_case, snapshot, exposure)
        return Run(
            target=self._target(),
            created_at=datetime.now().astimezone(),
            reviewer=ReviewerInfo(
                name=snapshot.name,
                version=snapshot.version,
                kind=snapshot.config["kind"],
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

    def _add_provenance(
        self, case: CaseResult, reviews: Reviews, snapshot: Snapshot, exposure: Exposure
    ) -> None:
        """Which reviews this command paid for, and whether the reviewer had seen the answer."""
        for trial, review in zip(case.trials, reviews.values(), strict=True):
            if isinstance(review, Stored):
                trial.reused = review.folder not in self._paid_for
                case.entries_cut = review.about.entries_cut
                # What was cut when the review was made: the fix may be named only since.
                if not case.seen and (giveaway := exposure.seen(case, review.about.cut_for)):
                    case.seen, case.taught = giveaway
        if not case.seen and any(trial.error is None for trial in case.trials):
            case.seen = fixed_code_in(
                self.repositories[case.repository], case, snapshot.instruction_files
            )

    def _settle_up(self, run: Run, side: _Side, failures: Sequence[str]) -> None:
        """An automatic judge that runs out leaves a provisional run, and not an incomplete one."""
        scrub = side.assessor.reader.scrub
        run.spent, run.notes = side.spent, list(map(scrub, run.notes))
        if side.judge:
            run.judge = use = side.judge.use()
            use.failures = list(map(scrub, failures))
            if use.cost is not None:
                run.spent = (run.spent or 0) + use.cost
            if side.judge.ran_out_of_money and not use.automatic:
                run.stopped = run.stopped or self.budget.why_exhausted

    def end_fresh(self, snapshots: Sequence[Snapshot], suite: Suite) -> None:
        """The command is through, so the next `--fresh` starts anew and does not go on."""
        for snapshot in snapshots:
            Store(self.project, snapshot.name).end_fresh(_fresh_key(snapshot, suite))

    def exposure(self, snapshot: Snapshot) -> Exposure:
        """What the reviewer is told, for finding the cases that it has seen."""
        prompt = {"its prompt": str(snapshot.config.get("prompt", "")).encode()}
        return Exposure(snapshot.instruction_files | prompt, self.learnings)

    def _scheduler(
        self, snapshot: Snapshot, suite: Suite, trials: range, since: datetime | None
    ) -> Scheduler:
        scheduler = Scheduler(
            self.project,
            self.repositories,
            snapshot,
            suite.changes,
            _trials_of(snapshot, trials),
            since,
        )
        # Stored reviews can be scored on a machine that could not make them.
        if scheduler.missing and not self._options.scheduler:
            try:
                snapshot.reviewer.check()
            except ReviewError as error:
                raise BacktestError(f"reviewer '{snapshot.name}': {error}") from None
            if snapshot.reviewer.needs_workspace:
                sandbox_for(self.project).check()
        return scheduler


def _usual_review(store: Store) -> tuple[float | None, float | None]:
    """The mean seconds and dollars of the stored ones."""
    earlier = [stored.about.usage for stored in store.all()]
    return mean(u.seconds for u in earlier), mean(u.cost for u in earlier)


def _trials_of(snapshot: Snapshot, asked: range) -> range:
    """A reviewer with one review of each case has only that to show, also when asked for more."""
    return snapshot.trials(asked) or range(1, 2)


def _fresh_key(snapshot: Snapshot, suite: Suite) -> str:
    return digest(snapshot.version, sorted(change.id for change in suite.changes))
