"""Checking cases against the history."""

from dataclasses import dataclass

from review_backtest.cases.casefile import Case
from review_backtest.errors import GitError
from review_backtest.history.repository import History


@dataclass(frozen=True)
class ResolvedCase:
    """A case whose commits are in the history, with their full hashes."""

    case: Case
    bug: str
    fix: str | None


def resolve_case(history: History, case: Case) -> ResolvedCase:
    """Raises GitError, with the cause and the remedy, if a commit cannot be used."""
    if not case.bug_commit:
        raise GitError(_no_bug_commit(case))
    bug = _resolve(history, "Bug commit", case.bug_commit)
    fix = _resolve(history, "Fix commit", case.fix_commit) if case.fix_commit else None
    return ResolvedCase(case, bug, fix)


def _resolve(history: History, field: str, typed: str) -> str:
    try:
        return history.resolve(typed)
    except GitError as error:
        raise GitError(f"{field}: {error}") from None


def _no_bug_commit(case: Case) -> str:
    if case.fix_commit:
        return f"No bug commit. Find it with `backtest trace {case.fix_commit}`, and fill it in."
    return "No bug commit. Fill in the hash of the commit to review."
