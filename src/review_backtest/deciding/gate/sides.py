"""The baseline and the candidate of a gate, from a git ref or from a saved run."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from review_backtest.git.clone import commit_before
from review_backtest.model.run import Run
from review_backtest.project.folders import Project
from review_backtest.reviewers.at_commit import Versions, told_apart_by_route
from review_backtest.reviewers.snapshot import Snapshot, load_snapshot, take_snapshot
from review_backtest.runs.saved import RunNotFoundError
from review_backtest.support.errors import BacktestError, GitError

log = logging.getLogger(__name__)

# What it means that there is no baseline, as opposed to a fault in the command or the config.
NO_BASELINE = (GitError, RunNotFoundError)


@dataclass(frozen=True)
class Sides:
    baseline: Snapshot
    candidate: Snapshot
    named: str  # how the user named the baseline
    run: Run | None = None  # the one that was named
    uncounted_files: Sequence[str] = ()  # changed since the baseline, but no part of the reviewer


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
