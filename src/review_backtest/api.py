"""The functions that the package exports. They print nothing, and log as `review_backtest`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from review_backtest.cases.suite import Suite, load_suite
from review_backtest.deciding import compare as comparison
from review_backtest.improving.learnings.writing import new_learnings
from review_backtest.llm.ledger import Ledger
from review_backtest.llm.model import Model
from review_backtest.model.learning import Learning
from review_backtest.model.run import Run
from review_backtest.project.folders import Project
from review_backtest.project.learningfile import (
    read_learnings,
    save_learnings,
    withdraw_drafts,
)
from review_backtest.reports.publish import publish_run
from review_backtest.reviewers.paths import staged_name
from review_backtest.reviewers.perspectives import checklists
from review_backtest.reviewers.snapshot import Snapshot, take_snapshot
from review_backtest.running.scheduler import RunOptions, trial_numbers
from review_backtest.runs.evaluator import Evaluator
from review_backtest.runs.live_defects import add_live_defects
from review_backtest.runs.rescoring import Rescorer
from review_backtest.runs.saved import find_run, latest_run, past_runs
from review_backtest.scoring.judge_choice import JudgeOptions
from review_backtest.support.errors import BacktestError

AnyPath = str | os.PathLike[str]


def run(
    project: AnyPath = ".",
    *,
    reviewer: str | None = None,
    files: Mapping[str, str | bytes] | None = None,
    cases: Iterable[int] | None = None,
    trials: int = 1,
    jobs: int | None = None,
    timeout: float = 3600,
    max_cost: float | None = None,
    judge: bool = True,
    verify: bool = False,
    save: bool | None = None,
) -> Run:
    """Review the cases and score the reviews, as `backtest run` does.

    `files` gives other contents to some of the reviewer's files, by their paths in the project.
    The files on disk stay as they are. `save` writes the record, the reports and the learnings,
    and is on unless `files` is given. A review that fails is a trial with the outcome `error`.
    """
    numbers = None if cases is None else list(cases)
    if numbers == []:
        raise BacktestError("cases must not be empty. Leave it out to review them all.")
    wanted, ledger, options = trial_numbers(trials), Ledger(max_cost, jobs), RunOptions(timeout)
    found = _project(project)
    snapshot = _edited(take_snapshot(found, reviewer), files or {})
    judging = JudgeOptions(off=not judge, verify=verify)
    evaluator = Evaluator(found, ledger, options, judging)
    suite = load_suite(found, evaluator.repositories, numbers or ())
    if files is None if save is None else save:
        return backtest(evaluator, [snapshot], suite, wanted)[0].run
    return evaluator.evaluate(snapshot, suite, wanted)


def load_run(run: AnyPath | None = None, project: AnyPath = ".") -> Run:
    """A saved run, by its id or its record's path, with today's labels. By default the newest."""
    if run is None:
        return latest_run(_project(project))
    # A record's own project has its labels, wherever it is read from.
    found = _project(Path(run).parent if project == "." and Path(run).is_file() else project)
    return find_run(found, os.fspath(run), Path(project))


def compare(
    base: Run | AnyPath,
    new: Run | AnyPath,
    project: AnyPath = ".",
    *,
    margin: float | None = None,
    jobs: int | None = None,
    max_cost: float | None = None,
    judge: bool = True,
) -> comparison.Comparison:
    """Two runs case by case, as `backtest compare` has them. `margin` is in points of recall."""
    if margin is not None and not 0 < margin < 100:
        raise BacktestError("margin must be over 0 and under 100 points.")
    ledger = Ledger(max_cost, jobs)
    runs = [side if isinstance(side, Run) else load_run(side, project) for side in (base, new)]
    found = _project(project)
    # Another project's cases and labels have no say in these runs.
    if all((found.snapshots / side.reviewer.version).is_dir() for side in runs):
        runs = Rescorer(found, ledger if judge else None).alike(runs)
    return comparison.compare(runs[0], runs[1], margin)


def _project(folder: AnyPath) -> Project:
    if not Path(folder).is_dir():
        raise BacktestError(f"'{folder}' is not a folder. Name the one that holds backtest/.")
    return Project.find(Path(folder))


def _edited(snapshot: Snapshot, files: Mapping[str, str | bytes]) -> Snapshot:
    contents = {}
    for typed, content in files.items():
        if (name := staged_name(os.fspath(typed))) not in snapshot.files:
            known = ", ".join(list(snapshot.files)[:10]) or "none"
            raise BacktestError(
                f"'{typed}' is not a file of reviewer '{snapshot.name}', so a change to it would "
                f"not be tested. Its files are: {known}."
            )
        contents[name] = content.encode() if isinstance(content, str) else content
    return snapshot.edited(contents)


@dataclass(frozen=True)
class PublishedRun:
    run: Run
    learnings: list[Learning]  # those that were new


def backtest(
    evaluator: Evaluator,
    snapshots: Sequence[Snapshot],
    suite: Suite,
    trials: range,
    fresh: bool = False,
) -> list[PublishedRun]:
    project = evaluator.project
    learnings: dict[str, list[Learning]] = {}

    def follow_up(snapshot: Snapshot, run: Run, judge: Model | None) -> None:
        if judge and run.verified:
            add_live_defects(run, past_runs(project), evaluator.repositories, judge)
        known = read_learnings(project.learnings_file)
        learnings[snapshot.name] = new_learnings(
            evaluator.repositories, run, judge, checklists(snapshot), known
        )

    finished = []
    for run in evaluator.evaluate_all(snapshots, suite, trials, fresh, follow_up):
        publish_run(project, run)
        withdraw_drafts(project, run)
        finished.append(PublishedRun(run, save_learnings(project, learnings[run.reviewer.name])))
    return finished
