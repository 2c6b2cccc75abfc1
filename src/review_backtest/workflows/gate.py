"""`backtest gate`: evaluate a baseline and a candidate, and decide."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from review_backtest.analysis.gate import CONFIRMING_TRIALS, GateResult, decide
from review_backtest.analysis.rules import Rule, RuleError, rules_from
from review_backtest.errors import BacktestError, GitError
from review_backtest.project import Project
from review_backtest.records import Run
from review_backtest.running.runs import RunNotFoundError
from review_backtest.running.snapshot import Snapshot, load_snapshot, take_snapshot
from review_backtest.running.versions import Versions
from review_backtest.workflows.bench import Bench
from review_backtest.workflows.publish import publish_gate, publish_run
from review_backtest.workflows.selection import Suite

# What it means that there is no baseline, as opposed to a fault in the command or the config.
NO_BASELINE = (GitError, RunNotFoundError)


@dataclass(frozen=True)
class Sides:
    baseline: Snapshot
    candidate: Snapshot
    named: str  # how the user named the baseline


def sides_from_run(project: Project, run: Run, reviewer: str | None) -> Sides:
    """The candidate is today's version of that run's reviewer, unless another is named."""
    name, version = run.reviewer.name, run.reviewer.version
    try:
        candidate = take_snapshot(project, reviewer or name)
    except BacktestError:
        if reviewer or name in project.config.reviewers:
            raise
        candidate = take_snapshot(project, None)  # it has been renamed since
    baseline = candidate if candidate.version == version else load_snapshot(project, name, version)
    if not baseline:
        raise RunNotFoundError(
            f"the reviewer of run {run.id} is not in reviews/.snapshots/{version}. "
            "Restore reviews/, or use --base REF."
        )
    return Sides(baseline, candidate, run.id)


def sides_from_ref(project: Project, ref: str, reviewer: str | None) -> Sides:
    candidate = take_snapshot(project, reviewer)
    versions = Versions(project, candidate)
    return Sides(versions.at(versions.resolve(ref)), candidate, ref)


def gate_rules(project: Project) -> list[Rule]:
    try:
        return rules_from(project.config.gate.metrics)
    except RuleError as error:
        raise project.config_source.fault(["gate", "metrics", *error.keys], str(error)) from None


def run_again(
    bench: Bench, sides: Sides, suite: Suite, trials: range, numbers: Collection[int]
) -> tuple[Run, Run]:
    """The trials that confirm a transition of these cases."""
    more, few = range(trials.stop, trials.stop + CONFIRMING_TRIALS), suite.only(numbers)
    return bench.evaluate(sides.baseline, few, more), bench.evaluate(sides.candidate, few, more)


def weigh(bench: Bench, sides: Sides, suite: Suite, trials: range) -> tuple[GateResult, Run, Run]:
    """The verdict, with the baseline's run and the candidate's."""
    rules = gate_rules(bench.project)
    base = bench.evaluate(sides.baseline, suite, trials)
    new = bench.evaluate(sides.candidate, suite, trials)
    result = decide(
        base, new, rules, lambda numbers: run_again(bench, sides, suite, trials, numbers)
    )
    result.baseline = f"{sides.baseline.name} at {sides.named} ({sides.baseline.version})"
    result.candidate = f"{sides.candidate.name} ({sides.candidate.version})"
    return result, base, new


def gate(bench: Bench, sides: Sides, suite: Suite, trials: range) -> tuple[GateResult, Path]:
    """Weigh the candidate, and save the result and its run, which can be the next baseline."""
    result, base, new = weigh(bench, sides, suite, trials)
    publish_run(bench.project, bench.history, new)
    result.run = new.id
    result.warnings += new.warnings
    return result, publish_gate(bench.project, result, (base, new))


def gate_without_baseline(project: Project, cause: BacktestError) -> tuple[GateResult, Path]:
    reason = f"No baseline: {str(cause).replace(f'{project.root}/', '')}"
    result = GateResult(verdict="BASELINE_UNAVAILABLE", reason=reason)
    return result, publish_gate(project, result, None)
