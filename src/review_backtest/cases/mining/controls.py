"""Clean changes: controls on which a reviewer that flags everything scores badly."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice

from review_backtest.cases.checks import find_commit
from review_backtest.cases.mining import vetting
from review_backtest.cases.mining.fixes import calls_itself_a_fix, fix_strength
from review_backtest.cases.mining.units import PullRequests
from review_backtest.cases.tracing.evidence import DAY
from review_backtest.cases.tracing.ranking import trace
from review_backtest.cases.tracing.stated import references
from review_backtest.git.code.diffs import FileDiff
from review_backtest.git.commits import all_commits, commits_after
from review_backtest.git.pull_requests import commits_of
from review_backtest.git.repository import Commit, History
from review_backtest.model.identity import Change
from review_backtest.project.casefile import Case
from review_backtest.support.amounts import plural
from review_backtest.support.errors import MissingObjectError

log = logging.getLogger(__name__)

SETTLING_DAYS = 180  # a younger change may have a bug that nobody has met yet
TRIES_PER_CONTROL = 40
MAX_LATER_FIXES = 8  # to its files; each must be traced, so a change with more is passed over
MIN_LINES = 10  # smaller changes come last: any reviewer passes them
SUSPECTED = 0.1


def find_controls(
    pulls: PullRequests,
    commits: Sequence[Commit],
    known: Sequence[Case],
    count: int,
    *,
    whole: bool,
) -> list[Change]:
    """Changes to the product, themselves no fixes, that no later commit points back to.

    With `whole`, a commit that came in a pull request stands for all of that.
    """
    history = pulls.history
    everything = all_commits(history)
    settled = everything[0].time - SETTLING_DAYS * DAY
    ordered = [x for x in commits if x.time <= settled]
    ordered += reversed([x for x in commits if x.time > settled])
    plain = _plain_changes(pulls, ordered, everything, _taken(history, known), whole)
    found = list(islice(_unblamed(pulls, islice(plain, count * TRIES_PER_CONTROL)), count))
    if young := sum(history.commit(change.head).time > settled for change in found):
        log.warning(
            "A bug may yet show in %s, with under %d days of later history.",
            plural(young, "clean case"),
            SETTLING_DAYS,
        )
    return found


def _taken(history: History, known: Sequence[Case]) -> set[str]:
    taken = {sha for case in known if (sha := find_commit(history, case.fix_commit))}
    for case in known:
        if bug := find_commit(history, case.bug_commit):
            taken.update(commits_of(history, Change(bug, find_commit(history, case.base_commit))))
    return taken


def _plain_changes(
    pulls: PullRequests,
    commits: Sequence[Commit],
    everything: Sequence[Commit],
    taken: set[str],
    whole: bool,
) -> Iterator[Change]:
    """Those that no case has a part of, no message names, and no word calls a fix."""
    history = pulls.history
    said = [x for commit in everything for x in references(commit.message)]
    hashes, numbers = {x.sha[:7].lower() for x in said if x.sha}, {x.pull for x in said}
    tried: set[int] = set()
    for commit in commits:
        if len(commit.parents) != 1 or _is_a_fix(commit):
            continue
        landed = pulls.of(commit.sha)
        parts = {commit.sha, *((landed.landed, *landed.commits) if landed else ())}
        if parts & taken or any(sha[:7] in hashes for sha in parts):
            continue
        if landed and (str(landed.number) in numbers or landed.number in tried):
            continue
        if not landed or not whole:
            yield history.change(commit.sha)
            continue
        tried.add(landed.number)
        words = replace(commit, message=f"{landed.change.title}\n\n{landed.change.body}")
        if not _is_a_fix(words) and not any(_is_a_fix(history.commit(x)) for x in landed.commits):
            yield landed.change


def _is_a_fix(commit: Commit) -> bool:
    return bool(fix_strength(commit)) or calls_itself_a_fix(commit)


def _reviewable_files(pulls: PullRequests, change: Change) -> list[FileDiff]:
    try:
        if pulls.unfit_for_review(change) or not vetting.changes_behaviour(pulls.history, change):
            return []
        return vetting.product_files(pulls.history, change)
    except MissingObjectError as error:
        log.warning("Skipped %s as a control: %s", change.head[:12], error.cause)
        return []


def _unblamed(pulls: PullRequests, changes: Iterator[Change]) -> Iterator[Change]:
    history = pulls.history

    @cache
    def suspects(fix: str) -> set[str]:
        ranked = enumerate(trace(history, fix))
        return {x.commit for rank, x in ranked if not rank or x.confidence >= SUSPECTED}

    def is_clean(change: Change, paths: list[str]) -> bool:
        # Fixes are found by path, so those after a rename would go unseen.
        if any(history.read(history.tip, path) is None for path in paths):
            return False
        later = commits_after(history, change.head, paths)
        fixes = [x.sha for x in reversed(later) if fix_strength(x)]
        own = set(commits_of(history, change))
        try:
            return len(fixes) <= MAX_LATER_FIXES and not any(own & suspects(x) for x in fixes)
        except MissingObjectError as error:
            log.warning("Skipped %s as a control: %s", change.head[:12], error.cause)
            return False

    # A series of changes to one file would be the same control several times over.
    second_best = []
    covered: set[str] = set()
    for change in changes:
        if not (files := _reviewable_files(pulls, change)):
            continue
        paths = [file.path for file in files]
        if sum(file.size for file in files) < MIN_LINES or covered.intersection(paths):
            second_best.append((change, paths))
        elif is_clean(change, paths):
            covered.update(paths)
            yield change
    yield from (change for change, paths in second_best if is_clean(change, paths))
