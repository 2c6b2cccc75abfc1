"""Checking cases against the history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from review_backtest.cases.presenting import as_presented
from review_backtest.git.fixed_places import code_is_gone
from review_backtest.git.repositories import Repositories
from review_backtest.git.repository import History
from review_backtest.model.identity import CaseId, Change, same_commit
from review_backtest.project.casefile import Case
from review_backtest.support.errors import GitError


@dataclass(frozen=True)
class ResolvedCase:
    """A case whose commits are in the history, with their full hashes."""

    case: Case
    change: Change
    fix: str | None

    @property
    def bug(self) -> str:
        return self.change.head


def resolve_case(history: History, case: Case, suite: Sequence[Case] = ()) -> ResolvedCase:
    """Raises GitError, with the cause and the remedy, if a commit cannot be used.

    Cases on one change share its review, so its words must give away none of the `suite`'s fixes.
    """
    if not case.bug_commit:
        raise GitError(_no_bug_commit(case))
    bug = _resolve(history, "Bug commit", case.bug_commit)
    fix = _resolve(history, "Fix commit", case.fix_commit) if case.fix_commit else None
    base = _resolve(history, "Base commit", case.base_commit) if case.base_commit else None
    change = history.change(bug, base)
    sharing = [case, *(x for x in suite if x is not case and _is_on(history, x, change))]
    fixes = {sha for x in sharing if (sha := find_commit(history, x.fix_commit))}
    return ResolvedCase(case, as_presented(history, change, sharing, fixes), fix)


def _is_on(history: History, case: Case, change: Change) -> bool:
    if not same_commit(case.bug_commit, change.head):
        return False
    try:
        return history.change(change.head, find_commit(history, case.base_commit)).id == change.id
    except GitError:
        return False


def find_commit(history: History, typed: str | None) -> str | None:
    """A typed hash in full, or None if it names no commit."""
    try:
        return history.resolve(typed) if typed else None
    except GitError:
        return None


@dataclass(frozen=True)
class CheckedCase:
    """A case, its hashes in full where they are known, and its faults, each with a remedy."""

    case: Case
    bug: str | None
    fix: str | None
    problems: tuple[str, ...]
    code_is_gone: bool = False


def check_cases(repositories: Repositories, cases: Sequence[Case]) -> list[CheckedCase]:
    """Retired cases never run, so they have no faults and duplicate nothing."""
    checked: list[CheckedCase] = []
    earlier: dict[str, list[CheckedCase]] = {}
    for case in cases:
        try:
            history = repositories.holding(case.commit, case.repository)
        except GitError as error:
            checked.append(
                CheckedCase(case, None, None, (str(error),) * (case.status != "retired"))
            )
            continue
        bug, fix = find_commit(history, case.bug_commit), find_commit(history, case.fix_commit)
        if case.status == "retired":
            checked.append(CheckedCase(case, bug, fix, ()))
            continue
        twins = earlier.setdefault(bug, []) if bug else []
        problems = (*_own_problems(history, case, bug, fix), *_clashes(case, twins))
        is_gone = bug is not None and not problems and code_is_gone(history, fix or bug)
        checked.append(CheckedCase(case, bug, fix, problems, is_gone))
        twins.append(checked[-1])
    return checked


def order_problem(history: History, bug: str, fix: str) -> str | None:
    """What is wrong, if the fix does not come after the bug."""
    if bug == fix:
        return f"The bug commit is the fix itself. Find it with `backtest trace {fix[:12]}`."
    if history.is_ancestor(bug, fix):
        return None
    remedy = "Swap the two." if history.is_ancestor(fix, bug) else "Correct one of the hashes."
    return f"The fix does not descend from the bug commit. {remedy}"


def _own_problems(history: History, case: Case, bug: str | None, fix: str | None) -> Iterator[str]:
    try:
        resolve_case(history, case)
    except GitError as error:
        yield str(error)
    if bug and fix and (problem := order_problem(history, bug, fix)):
        yield problem
    if case.kind == "bug" and not case.description:
        yield "The description is empty. Say what went wrong."


def is_duplicate(new: Case, other: Case, *, has_own_words: bool = True) -> bool:
    """Whether a case is entered twice.

    Two bugs may share a change and a fix, so it takes the same title or description too. A case
    that nobody put into words of their own can only be its fix's main bug.
    """
    if new.kind != other.kind:
        return False
    if not has_own_words and same_commit(new.fix_commit, other.fix_commit):
        return True
    if not CaseId(new.id.bug, base=new.id.base).closeness(other.id):
        return False
    if new.kind == "clean" or (new.title == other.title and new.id.closeness(other.id)):
        return True
    return new.description.casefold().split() == other.description.casefold().split()


def _clashes(case: Case, twins: Sequence[CheckedCase]) -> Iterator[str]:
    for twin in (x.case for x in twins):
        if case.kind != twin.kind:
            yield f"Case {twin.number} has this commit too, and only one is clean. Retire it."
        elif is_duplicate(case, twin):
            yield f"A duplicate of Case {twin.number}. Remove or retire one."
            return


def _resolve(history: History, field: str, typed: str) -> str:
    try:
        return history.resolve(typed)
    except GitError as error:
        raise GitError(f"{field}: {error}") from None


def _no_bug_commit(case: Case) -> str:
    if case.fix_commit:
        return f"No bug commit. Find it with `backtest trace {case.fix_commit}`, and fill it in."
    return "No bug commit. Fill in the hash of the commit to review."
