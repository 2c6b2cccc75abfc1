"""`backtest gate`: evaluate a baseline and a candidate, and decide."""

import logging
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from review_backtest.cases.suite import Suite
from review_backtest.deciding.gate.explaining import UNKNOWN_GOOD
from review_backtest.deciding.gate.rules import Rule, RuleError, rules_from
from review_backtest.deciding.gate.sampling import (
    CONFIRMING_TRIALS,
    Sample,
    first_trials,
    most_trials,
)
from review_backtest.deciding.gate.sides import (
    Sides,
)
from review_backtest.deciding.gate.verdict import GateResult, Spending, weigh
from review_backtest.git.repository import History
from review_backtest.model.run import Run
from review_backtest.project.folders import Project
from review_backtest.reviewers.at_commit import Versions
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.runs.derive import derive
from review_backtest.runs.estimates import Plan, total
from review_backtest.runs.evaluator import Evaluator
from review_backtest.runs.metrics import reviews_of
from review_backtest.runs.saved import RunNotFoundError
from review_backtest.support.amounts import case_list, plural
from review_backtest.support.errors import BacktestError, GitError

log = logging.getLogger(__name__)

FIRST_TRIAL = range(1, 2)
_MOST_FILES = 5


@dataclass(frozen=True)
class Ceiling:
    """The most that a gate could buy on both sides together."""

    reviews: int
    cost: float | None  # an estimate, the judge included


@dataclass(frozen=True)
class Gated:
    result: GateResult
    sides: tuple[Run, Run] | None = None  # every trial of the baseline and of the candidate
    run: Run | None = None  # the candidate's, which can be the next baseline


def gate_rules(project: Project) -> list[Rule]:
    try:
        return rules_from(project.config.gate.metrics)
    except RuleError as error:
        raise project.config_source.fault(["gate", "metrics", *error.keys], str(error)) from None


def plan_sides(evaluator: Evaluator, sides: Sides, suite: Suite, trials: range) -> list[Plan]:
    """What each side still needs. It raises if either could not run, before any is paid for."""
    evaluator.choose_judge([sides.baseline, sides.candidate])
    candidate = evaluator.plan(sides.candidate, suite, trials)
    if sides.baseline.version == sides.candidate.version:
        return [candidate]
    try:
        return [evaluator.plan(sides.baseline, suite, trials), candidate]
    except BacktestError as error:
        raise RunNotFoundError(f"at {sides.named}, {error}") from None


def ceiling(
    evaluator: Evaluator, sides: Sides, suite: Suite, trials: range | None, plans: Sequence[Plan]
) -> Ceiling:
    """If every case got all the trials that it can. `plans` are those of `plan_sides`."""
    snapshots = [sides.baseline, sides.candidate]
    rounds, confirming = _trial_rule(snapshots, trials)
    reviews, costs = 0, []
    for snapshot, plan in zip(snapshots[-len(plans) :], plans, strict=True):
        lacking: list[float | None] = []
        for kind in ("bug", "clean"):
            cases = suite.only({case.number for case in suite.cases if case.kind == kind})
            most = range(1, most_trials(kind, rounds, confirming) + 1)
            lacking += evaluator.lacking(snapshot, cases, most)
        reviews += len(lacking)
        costs += lacking + [plan.judge_cost_each] * (plan.to_judge + len(lacking) - plan.reviews)
    return Ceiling(reviews, total(costs))


def _trial_rule(snapshots: Sequence[Snapshot], trials: range | None) -> tuple[int | None, int]:
    """`Sample`'s `trials` and `confirming`, given that a side may have only one review to give."""
    repeats = [side.reviewer.repeats for side in snapshots]
    if not any(repeats):
        return 1, 0
    return len(trials) if trials else None if all(repeats) else 1, CONFIRMING_TRIALS


def sample_sides(
    evaluator: Evaluator,
    baseline: Snapshot,
    candidate: Snapshot,
    suite: Suite,
    rules: Sequence[Rule],
    trials: range | None,
) -> Sample:
    """Get the trials that the verdict needs. With `trials`, every case gets those."""
    snapshots = [baseline, candidate]
    repeating = [side for side in snapshots if side.reviewer.repeats]
    rounds, confirming = _trial_rule(snapshots, trials)
    first = trials if trials and repeating else FIRST_TRIAL
    log.info(
        "Baseline %s (%s) against candidate %s (%s).",
        *(part for side in snapshots for part in (side.name, side.version)),
    )
    firsts = evaluator.evaluate_all(snapshots, suite, first)

    def more(numbers: Collection[int], further: range) -> tuple[Run | None, Run | None]:
        which = f"Trials {further[0]} to {further[-1]}" if further[1:] else f"Trial {further[0]}"
        log.info("%s of %s.", which, case_list(sorted(numbers), most=10))
        runs = iter(evaluator.evaluate_all(repeating, suite.only(numbers), further))
        base, new = (next(runs) if side.reviewer.repeats else None for side in snapshots)
        return base, new

    sample = Sample(firsts[0], firsts[1], rules, rounds, confirming)
    sample.complete(more)
    return sample


def gate(
    evaluator: Evaluator, sides: Sides, suite: Suite, rules: Sequence[Rule], trials: range | None
) -> Gated:
    """Get the reviews that the verdict needs, and weigh the candidate."""
    project = evaluator.project
    sample = sample_sides(evaluator, sides.baseline, sides.candidate, suite, rules, trials)
    runs = derive(sample.base, evaluator.labels), derive(sample.new, evaluator.labels)
    result = weigh(sample, _bisect_options(project, sides) if sample.lost() else UNKNOWN_GOOD)
    result.spent = _spending(runs)
    result.warnings = list(dict.fromkeys([*result.warnings, *sample.new.warnings]))
    _describe_sides(result, sides)
    # The run's own figures must not lean toward the cases that got more trials.
    run = first_trials(sample.new, sample.rounds_in_recall).model_copy(deep=True)
    return Gated(result, runs, derive(run, evaluator.labels))


def _bisect_options(project: Project, sides: Sides) -> str | None:
    """How `bisect` would search from the baseline to the candidate. It sees only commits."""
    try:
        versions = Versions(project, sides.candidate)
        head = versions.resolve("HEAD")
        if versions.at(head).version != sides.candidate.version:
            return None
    except GitError:
        return None
    history = History(versions.clone, project.cache)
    is_good = not sides.run and history.is_ancestor(versions.resolve(sides.named), head)
    # A hash, since a name such as HEAD~1 means another commit by the time that this is read.
    good = f"--good {versions.resolve(sides.named)[:12]}" if is_good else UNKNOWN_GOOD
    name = sides.candidate.name
    is_default = name == next(iter(project.config.reviewers), name)
    return good if is_default else f"--reviewer {shlex.quote(name)} {good}"


def _spending(runs: Sequence[Run]) -> Spending:
    made = [trial for run in runs for trial in reviews_of(run.cases) if not trial.reused]
    judges = [run.judge for run in runs if run.judge]
    unpriced = {
        "reviewer": any(trial.usage.cost is None for trial in made),
        "judge": any(use.asked and use.cost is None for use in judges),
    }
    return Spending(
        total=sum(run.spent or 0 for run in runs),
        judge=sum(use.cost or 0 for use in judges),
        unpriced=[who for who in unpriced if unpriced[who]],
    )


def gate_without_baseline(project: Project, cause: BacktestError) -> Gated:
    reason = f"No baseline: {str(cause).replace(f'{project.root}/', '')}"
    result = GateResult(
        verdict="BASELINE_UNAVAILABLE", reason=reason, ran_at=datetime.now().astimezone()
    )
    return Gated(result)


def _describe_sides(result: GateResult, sides: Sides) -> None:
    result.ran_at = datetime.now().astimezone()
    result.baseline = f"{sides.baseline.name} at {sides.named} ({sides.baseline.version})"
    result.candidate = f"{sides.candidate.name} ({sides.candidate.version})"
    result.uncounted_files = list(sides.uncounted_files)
    result.reason += note_on_same_version(result)
    if sides.run and (side := result.baseline_side):
        own = {trial.review for case in sides.run.cases for trial in case.evaluated}
        side.run, side.from_run = sides.run.id, len(own.intersection(side.reviews))


def note_on_same_version(result: GateResult) -> str:
    old, new, files = result.baseline_side, result.candidate_side, result.uncounted_files
    if not (old and new and old.version == new.version):
        return ""
    told = " Both sides are the same version of the reviewer, so no change was tested."
    if files:
        more = f" and {plural(len(files) - _MOST_FILES, 'other')}" * (len(files) > _MOST_FILES)
        told += (
            f" Changed, but not counted: {', '.join(files[:_MOST_FILES])}{more}. "
            "List any that the reviewer reads under its `files`."
        )
    return told
