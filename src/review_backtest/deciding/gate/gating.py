"""`backtest gate`: evaluate a baseline and a candidate, and decide."""

import logging
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from review_backtest.cases.suite import Suite
from review_backtest.deciding.gate.explaining import UNKNOWN_GOOD
from review_backtest.deciding.gate.rules import Rule, RuleError, rules_from
from review_backtest.deciding.gate.sampling import (
    CONFIRMING_TRIALS,
    Sample,
    first_trials,
    most_trials,
)
from review_backtest.deciding.gate.verdict import GateResult, Spending, weigh
from review_backtest.git.clone import commit_before
from review_backtest.git.repository import History
from review_backtest.model.run import Run
from review_backtest.project.folders import Project
from review_backtest.reviewers.at_commit import Versions, told_apart_by_route
from review_backtest.reviewers.snapshot import Snapshot, load_snapshot, take_snapshot
from review_backtest.runs.derive import derive
from review_backtest.runs.estimates import Plan, total
from review_backtest.runs.evaluator import Evaluator
from review_backtest.runs.metrics import reviews_of
from review_backtest.runs.saved import RunNotFoundError, read_run
from review_backtest.scoring.labels import Labels
from review_backtest.support.amounts import case_list, plural
from review_backtest.support.errors import BacktestError, FileError, GitError

log = logging.getLogger(__name__)

# What it means that there is no baseline, as opposed to a fault in the command or the config.
NO_BASELINE = (GitError, RunNotFoundError)
FIRST_TRIAL = range(1, 2)
_MOST_FILES = 5


@dataclass(frozen=True)
class Sides:
    baseline: Snapshot
    candidate: Snapshot
    named: str  # how the user named the baseline
    run: Run | None = None  # the one that was named
    uncounted_files: Sequence[str] = ()  # changed since the baseline, but no part of the reviewer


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


def sides_from_run(project: Project, run: Run, reviewer: str | None) -> Sides:
    """The candidate is today's version of that run's reviewer, unless another is named."""
    name, version = run.reviewer.name, run.reviewer.version
    try:
        candidate = take_snapshot(project, reviewer or name)
    except BacktestError:
        if reviewer or name in project.config.reviewers:
            raise
        candidate = take_snapshot(project, None)  # it has been renamed since
    default = next(iter(project.config.reviewers), name)
    if not reviewer and default != candidate.name:
        log.warning("Gating '%s', the baseline's reviewer. Pass --reviewer for another.", name)
    baseline = candidate if candidate.version == version else load_snapshot(project, name, version)
    if not baseline:
        raise RunNotFoundError(
            f"the reviewer of run {run.id} is not in reviews/.snapshots/{version}. "
            "Restore reviews/, or use --base REF."
        )
    uncounted = _changed_after(project, candidate, run.created_at) if baseline is candidate else []
    return Sides(baseline, candidate, run.id, run, uncounted)


def _changed_after(project: Project, reviewer: Snapshot, time: datetime | None) -> list[str]:
    """The files that changed since then and are no part of the reviewer, as far as git knows."""
    try:
        versions = Versions(project, reviewer)
    except GitError:  # a run as the baseline needs no repository
        return []
    if not (
        time and (commit := commit_before(versions.clone, time) or versions.clone.commit_at("HEAD"))
    ):
        return []
    paths = {name: versions.clone.root / name for name in versions.uncounted(commit)}
    return [
        name
        for name, path in paths.items()
        if not path.exists() or path.stat().st_mtime > time.timestamp()
    ]


def sides_from_ref(project: Project, ref: str, reviewer: str | None) -> Sides:
    candidate = take_snapshot(project, reviewer)
    versions = Versions(project, candidate)
    baseline = versions.at(commit := versions.resolve(ref), ref)
    baseline, candidate = told_apart_by_route(baseline, candidate)
    uncounted = versions.uncounted(commit) if baseline.version == candidate.version else []
    return Sides(baseline, candidate, ref, uncounted_files=uncounted)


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


def gate_runs(project: Project, name: str) -> tuple[Run, Run] | None:
    """Every trial of both sides of the saved gate with this name, with today's labels."""
    paths, labels = side_paths(project, name), Labels.of(project)
    if not all(path.resolve().is_relative_to(project.results.resolve()) for path in paths):
        return None
    try:
        base, new = (derive(read_run(path), labels) for path in paths)
    except FileError:  # it had no baseline, or it is from before they were kept
        return None
    return base, new


def weigh_again(saved: GateResult, base: Run, new: Run) -> GateResult:
    """The result that a saved gate's own rules give on its `gate_runs`. It makes no review."""
    again = weigh(
        Sample(base, new, saved.rules, saved.trials, saved.confirming), saved.bisect_options
    )
    weighed: tuple[str, ...] = ("verdict", "reason", "provisional", "margin", "checks", "cases")
    weighed += ("to_settle", "unevaluated")
    result = saved.model_copy(update={name: getattr(again, name) for name in weighed})
    result.reason += _same_version(result)
    return result


def side_paths(project: Project, name: str) -> list[Path]:
    folder = project.results / "gate" / "sides"
    return [folder / f"{name}-{side}.json" for side in ("baseline", "candidate")]


def _describe_sides(result: GateResult, sides: Sides) -> None:
    result.ran_at = datetime.now().astimezone()
    result.baseline = f"{sides.baseline.name} at {sides.named} ({sides.baseline.version})"
    result.candidate = f"{sides.candidate.name} ({sides.candidate.version})"
    result.uncounted_files = list(sides.uncounted_files)
    result.reason += _same_version(result)
    if sides.run and (side := result.baseline_side):
        own = {trial.review for case in sides.run.cases for trial in case.evaluated}
        side.run, side.from_run = sides.run.id, len(own.intersection(side.reviews))


def _same_version(result: GateResult) -> str:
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
