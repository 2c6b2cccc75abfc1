"""`backtest run`: evaluate a reviewer, then write the record, the reports and the learnings."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from review_backtest.cases.suite import Suite, load_suite
from review_backtest.model.identity import pair_cases
from review_backtest.model.records import Run
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.running.store import Store
from review_backtest.runs.evaluator import Evaluator
from review_backtest.runs.saved import latest_run
from review_backtest.support.errors import DeclinedError


def choose_cases(
    evaluator: Evaluator,
    reviewer: str,
    numbers: Sequence[int],
    limit: int | None,
    only_missed: bool,
) -> Suite:
    suite = load_suite(evaluator.project, evaluator.repositories, numbers)
    if only_missed:
        pairs = pair_cases(latest_run(evaluator.project, reviewer).cases, suite.cases)
        missed = {
            now.number
            for before, now in pairs
            if before and now and now.kind == "bug"
            if any(trial.outcome != "detected" for trial in before.trials)
        }
        narrowed = suite.only(missed, "--only-missed")
        suite = replace(narrowed, only_missed=narrowed is not suite)
    return suite.only({case.number for case in suite.cases[:limit]}, f"--limit {limit}")


def try_one_first(
    evaluator: Evaluator,
    snapshot: Snapshot,
    suite: Suite,
    trials: range,
    go_on: Callable[[Run, int], bool],
) -> None:
    """Before a paid reviewer's first run, review one case and ask about the reviews left."""
    if not snapshot.reviewer.paid or any(Store(evaluator.project, snapshot.name).all()):
        return
    if (reviews := evaluator.plan(snapshot, suite, trials).reviews) > 1:
        first = next(case.number for case in suite.cases if case.number not in suite.faults)
        if not go_on(evaluator.evaluate(snapshot, suite.only({first}), trials[:1]), reviews - 1):
            raise DeclinedError("Stopped after one case. A finished review is not paid for again.")
