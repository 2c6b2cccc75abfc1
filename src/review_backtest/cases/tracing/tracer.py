"""Tracing fixes, in a project or in a plain clone."""

import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

from review_backtest.cases.mining.account import CANDIDATES, Inquiry
from review_backtest.cases.mining.describing import describe_fix
from review_backtest.cases.tracing.ranking import Culprit, trace
from review_backtest.git.pull_requests import resolve_fix
from review_backtest.git.repositories import Repositories
from review_backtest.git.repository import History, find_clone
from review_backtest.llm.model import Model
from review_backtest.llm.port import ModelError, NotAskedError
from review_backtest.project.folders import Project
from review_backtest.support.errors import GitError
from review_backtest.support.files import cache_folder, users_cache
from review_backtest.support.markdown import one_line

log = logging.getLogger(__name__)

SHOWN = 5


@dataclass(frozen=True)
class Traced:
    fix: str
    subject: str
    description: str
    candidates: Sequence[Culprit]  # the judge's pick first; the confidences stay the offline ones
    repository: str | None


def trace_fixes(
    histories: Sequence[History], typed: Sequence[str], judge: Model | None, *, ignore_message: bool
) -> list[Traced]:
    def offline(history: History, fix: str) -> Traced:
        ranked = trace(history, fix, ignore_message=ignore_message, count=CANDIDATES)
        subject = history.commit(fix).subject
        return Traced(fix, subject, describe_fix(history, fix), ranked, history.name)

    homes = [history_holding(histories, revision) for revision in typed]
    fixes = list(map(resolve_fix, homes, typed))
    for history in set(homes):
        history.index()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(offline, homes, fixes))
    if judge:
        message = "" if ignore_message else None
        results = judge.ledger.map(
            lambda pair: _judged(judge, pair[0], pair[1], message), zip(homes, results, strict=True)
        )
    return [replace(result, candidates=result.candidates[:SHOWN]) for result in results]


def _judged(judge: Model, history: History, traced: Traced, message: str | None) -> Traced:
    """The offline answer stands if the message settles it, or the judge fails."""
    ranked = list(traced.candidates)
    if not ranked or ranked[0].stated:
        return traced
    try:
        account, pick = Inquiry(judge, history, traced.fix, message=message).find(ranked)
    except ModelError as error:
        if not isinstance(error, NotAskedError):
            stands = "The judge gave no answer on %s, so the offline one stands: %s"
            log.warning(stands, traced.fix[:12], error)
        return traced
    if not pick:
        said = f"the judge picked none of these: {one_line(account.reason, 300)}"
        pick = replace(ranked[0], reasons=(said, *ranked[0].reasons))
    candidates = [pick, *(x for x in ranked if x.commit != pick.commit)]
    return replace(
        traced, candidates=candidates, description=account.description or traced.description
    )


def open_histories(project: Project, named: str | None = None) -> list[History]:
    """Those that `--repository` selects. Where there is no `backtest/`, none is created."""
    if project.folder.is_dir() or named:
        return Repositories(project).chosen(named)
    home = users_cache().resolve()
    return [History(find_clone(project), cache_folder(home / "review-backtest"), project.branch)]


def history_holding(histories: Sequence[History], typed: str) -> History:
    """The one repository in which a typed commit, range or pull request means something."""
    if len(histories) == 1:
        return histories[0]
    found: dict[History, str] = {}
    for history in histories:
        with suppress(GitError):
            end = typed if "://" in typed else typed.rpartition("..")[2]
            found[history] = resolve_fix(history, end)
    if len(set(found.values())) == 1:  # a fork has the same commit
        return next(iter(found))
    where = "more than one" if found else "none"
    raise GitError(f"{typed} is in {where} of the repositories. Name its own with --repository.")
