"""Tracing fixes, in a project or in a plain clone."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from review_backtest.cases.mining.describing import describe_fix
from review_backtest.cases.tracing.ranking import Culprit, trace
from review_backtest.git.pull_requests import resolve_fix
from review_backtest.git.repository import History, find_clone
from review_backtest.project.folders import Project
from review_backtest.scoring.judge_choice import needed_judge
from review_backtest.support.files import cache_folder


@dataclass(frozen=True)
class Traced:
    fix: str
    subject: str
    description: str
    candidates: Sequence[Culprit]


def trace_fixes(
    project: Project, typed: Sequence[str], *, ignore_message: bool, use_judge: bool
) -> list[Traced]:
    history = open_history(project)
    fixes = [resolve_fix(history, revision) for revision in typed]
    judge = needed_judge(project) if use_judge else None
    history.index()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        ranked = list(pool.map(lambda x: trace(history, x, ignore_message=ignore_message), fixes))
    results = []
    for fix, candidates in zip(fixes, ranked, strict=True):
        commit, description = history.commit(fix), ""
        if judge:
            from review_backtest.cases.mining.advice import advise

            advice = advise(judge, history, fix, candidates, ignore_message=ignore_message)
            candidates, description = list(advice.candidates), advice.description
        description = description or describe_fix(history, fix)
        results.append(Traced(fix, commit.subject, description, candidates))
    return results


def open_history(project: Project) -> History:
    """The history. Where there is no `backtest/` yet, only looking must not create one."""
    if project.folder.is_dir():
        return History.of(project)
    clone = find_clone(project)
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve()
    return History(clone, cache_folder(home / "review-backtest"), project.branch)
