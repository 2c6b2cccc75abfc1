"""Which cases `backtest run` reviews: those that its options leave, and perhaps one alone first."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from review_backtest.cases.suite import Suite, load_suite
from review_backtest.model.identity import pair_cases
from review_backtest.model.run import Run
from review_backtest.project.folders import Project
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.running.store import Store
from review_backtest.runs.estimates import Plan
from review_backtest.runs.evaluator import Evaluator
from review_backtest.runs.saved import latest_run, past_runs
from review_backtest.support.errors import BacktestError, DeclinedError


def choose_cases(
    evaluator: Evaluator,
    reviewer: str,
    numbers: Sequence[int],
    limit: int | None,
    only_missed: bool,
    repository: str | None = None,
) -> Suite:
    suite = load_suite(evaluator.project, evaluator.repositories, numbers)
    if name := evaluator.repositories.spelled(repository):
        inside = {case.number for case in suite.cases if case.repository == name}
        if not inside:
            raise BacktestError(f"no case to run is in '{name}'. See `backtest cases`.")
        suite = suite.only(inside, f"--repository {name}")
    if only_missed:
        narrowed = suite.only(_last_missed(evaluator.project, reviewer, suite), "--only-missed")
        suite = replace(narrowed, only_missed=narrowed is not suite)
    return suite.only({case.number for case in suite.cases[:limit]}, f"--limit {limit}")


def _last_missed(project: Project, reviewer: str, suite: Suite) -> set[int]:
    """The bug cases that were not always caught in the newest run that had them."""
    latest_run(project, reviewer)  # it says so if there is none
    waiting, missed = [case for case in suite.cases if case.kind == "bug"], set()
    for run in past_runs(project, reviewer):
        pairs = [(before, now) for before, now in pair_cases(run.cases, waiting) if now]
        for before, now in pairs:
            if before and any(trial.outcome != "detected" for trial in before.trials):
                missed.add(now.number)
        if not (waiting := [now for before, now in pairs if not before]):
            break
    return missed


def try_one_first(
    evaluator: Evaluator,
    snapshot: Snapshot,
    suite: Suite,
    trials: range,
    go_on: Callable[[Run, Plan], bool],
) -> None:
    """Before a paid reviewer's first run, review one case and ask about the reviews left."""
    if not snapshot.reviewer.paid or any(Store(evaluator.project, snapshot.name).all()):
        return
    if len(evaluator.lacking(snapshot, suite, trials)) > 1:
        first = next(case.number for case in suite.cases if case.number not in suite.faults)
        run = evaluator.evaluate(snapshot, suite.only({first}), trials[:1])
        if not go_on(run, evaluator.plan(snapshot, suite, trials)):
            raise DeclinedError("Stopped after one case. A finished review is not paid for again.")
