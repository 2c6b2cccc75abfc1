"""From an entry of someone's bug list to its commits, and to the case that it may already be."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel, Field

from review_backtest.cases.checks import find_commit, order_problem
from review_backtest.cases.importing.bug_list import Listed
from review_backtest.cases.importing.mentions import HASH
from review_backtest.cases.importing.register import SUFFIXES
from review_backtest.cases.mining.describing import MAX_TITLE, title
from review_backtest.cases.mining.units import PullRequests
from review_backtest.cases.tracing.ranking import trace
from review_backtest.git.pull_requests import resolve_change, resolve_fix, typed_number
from review_backtest.git.repository import History
from review_backtest.llm.model import Model
from review_backtest.llm.port import ModelError, NotAskedError, Prompt
from review_backtest.llm.prompts import ONLY_DATA, material
from review_backtest.model.identity import CaseId, Change, same_commit
from review_backtest.project.casefile import Case
from review_backtest.support.errors import GitError
from review_backtest.support.markdown import one_line
from review_backtest.support.words import overlap, terms

_MAX_CITED = 12
_SUSPECTS = 3


class UnusableError(Exception):
    """An entry cannot be a case. The others are still imported."""


@dataclass(frozen=True)
class Located:
    """An entry with its commits in full. With no `change`, the culprit is still to be traced."""

    entry: Listed
    change: Change | None
    fix: str | None
    own_title: str  # empty if the entry only repeats the fix's subject
    note: str = ""
    is_guess: bool = False  # nothing confirms which commit is the bug

    @property
    def is_bare(self) -> bool:
        """Whether it says nothing that could set it apart from another bug of the same fix."""
        return not self.own_title and not self.entry.description


def locate(pulls: PullRequests, entry: Listed, judge: Model | None) -> Located:
    """Raises UnusableError or GitError, with the remedy."""
    history, note = pulls.history, ""
    bug, fix, is_guess = _roles(history, entry, judge)
    # A register also holds open bugs. In a list, a lone bug commit is too often just a mention.
    if not fix and not (bug and entry.description and entry.file.suffix.lower() in SUFFIXES):
        raise UnusableError(_why_no_fix(entry, bug))
    fix = fix and _fix(pulls, fix)
    try:
        change = _change(pulls, bug) if bug else None
        if change and fix and (problem := order_problem(history, change.head, fix)):
            raise GitError(problem)
    except GitError:
        if not (fix and bug and bug.startswith("#")):
            raise
        change, note = None, f"{bug} is no pull request before the fix"  # it may be an issue
    if change and entry.pull_request:
        change = replace(change, pull_request=entry.pull_request)
    heading = one_line(entry.title, MAX_TITLE)
    subject = title(history.commit(fix)).casefold() if fix else ""
    is_own = not subject or subject not in entry.title.casefold()
    return Located(entry, change, fix, heading * is_own, note, is_guess)


def _change(pulls: PullRequests, typed: str) -> Change:
    if named := pulls.named(typed):
        return named.change
    return resolve_change(pulls.history, typed if ".." in typed else pulls.history.resolve(typed))


def _fix(pulls: PullRequests, typed: str) -> str:
    if named := pulls.named(typed):
        return named.as_fix
    return resolve_fix(pulls.history, typed if ".." in typed else pulls.history.resolve(typed))


def _why_no_fix(entry: Listed, bug: str | None) -> str:
    if entry.cited:
        return (
            f"It does not say which of its commits ({', '.join(entry.cited[:_MAX_CITED])}) is the "
            "fix. Write 'introduced in …, fixed in …', or pass --judge."
        )
    typed = bug if bug and HASH.fullmatch(bug) else f"'{bug}'"
    return "It names no fix commit." + f" Add it with `backtest add-case --bug {typed}`." * bool(
        bug
    )


def _roles(
    history: History, entry: Listed, judge: Model | None
) -> tuple[str | None, str | None, bool]:
    """The bug and the fix, and whether they are a guess.

    Where the words leave them open the judge decides, or else the history must bear them out.
    """
    found = (find_commit(history, typed) for typed in entry.cited[-_MAX_CITED:])
    cited = list(dict.fromkeys(filter(None, found)))
    if judge and cited and (roles := ask_roles(judge, history, entry.text, cited)):
        return roles[0] or entry.bug, roles[1] or entry.fix, False
    if len(cited) < 2 or (entry.fix and typed_number(history, entry.fix) is not None):
        return entry.bug, entry.fix, False
    newest = (x for x in cited if all(x == y or history.is_ancestor(y, x) for y in cited))
    is_said = entry.fix and (entry.bug or not entry.is_guess)
    if not (fix := find_commit(history, entry.fix) if is_said else next(newest, None)):
        return entry.bug, entry.fix, False
    history.index()
    suspects = [x.commit for x in trace(history, fix, count=_SUSPECTS) if x.commit in cited]
    if entry.bug and not any(same_commit(entry.bug, x) for x in suspects):
        return entry.bug, entry.fix, bool(entry.fix)
    return (entry.bug or suspects[0], fix, False) if suspects else (None, entry.fix, False)


def repeats(one: Located, earlier: Located) -> bool:
    """Whether two entries are about one bug. One fix can mend two."""
    changes = {x.change.id for x in (one, earlier) if x.change}
    if one.fix != earlier.fix or len(changes) > 1:
        return False
    shorter, longer = sorted((x.entry.title.casefold() for x in (one, earlier)), key=len)
    return one.is_bare or earlier.is_bare or bool(shorter and shorter in longer)


def cases_of(history: History, found: Sequence[Located], cases: Sequence[Case]) -> dict[int, Case]:
    """For each entry that is a case already, by its index, that case. No case stands for two."""
    on_commit: dict[str, list[Case]] = {}
    for case in cases:
        for commit in filter(None, (case.bug_commit, case.fix_commit) if case.bug_commit else ()):
            on_commit.setdefault(commit[:7], []).append(case)
    fits = []
    for index, one in enumerate(found):
        said = terms(f"{one.entry.title} {one.entry.description}")
        near = (one.fix, one.change and one.change.head)
        for case in dict.fromkeys(x for sha in near if sha for x in on_commit.get(sha[:7], ())):
            if closeness := _closeness(history, one, case):
                alike = overlap(said, terms(f"{case.title} {case.description}"))
                fits.append((closeness, alike, index, case))
    known: dict[int, Case] = {}
    taken = set()
    for _, _, index, case in sorted(fits, key=lambda fit: fit[:2], reverse=True):
        if index not in known and (found[index].is_bare or case.number not in taken):
            known[index] = case
            taken |= set() if found[index].is_bare else {case.number}
    return known


def _closeness(history: History, one: Located, case: Case) -> int:
    heading = one_line(one.entry.title, MAX_TITLE)
    # A case that the judge retitled keeps the entry's title in its source.
    is_titled = heading == case.title or f"“{heading}”" in case.source
    is_titled |= bool(one.entry.description) and one.entry.description == case.description
    own = replace(case.id, title=case.title if is_titled else heading)
    if not one.fix:  # an open bug has nothing but its words to go by
        assert one.change
        return (
            CaseId(one.change.head, None, one.change.base, own.title).closeness(case.id) * is_titled
        )
    if not same_commit(one.fix, case.fix_commit) and not (is_titled and not case.fix_commit):
        return 0
    # With one fix, a culprit that someone corrected, or widened to its range, is the same case.
    if one.change and not (case.fix_commit and (is_titled or _holds(history, case, one.change))):
        own = CaseId(one.change.head, one.fix, one.change.base, own.title)
    return own.closeness(case.id)


def _holds(history: History, case: Case, change: Change) -> bool:
    head, base = (find_commit(history, x) for x in (case.bug_commit, case.base_commit))
    if not head or not base:
        return False
    is_within = change.head == head or history.is_ancestor(change.head, head)
    return is_within and change.head != base and not history.is_ancestor(change.head, base)


log = logging.getLogger(__name__)


_MAX_ENTRY = 4000


_INSTRUCTIONS = f"""\
An entry in a team's list of bugs names some commits. Say which of the numbered commits brought
the bug in, and which one fixed it. A commit that only gives background, such as the one that first
got the behaviour right, is neither. Answer 0 where the entry does not say.
{ONLY_DATA}"""


class Roles(BaseModel):
    bug_commit: int = Field(description="The number of the commit that brought the bug in, or 0")
    fix_commit: int = Field(description="The number of the commit that fixed it, or 0")


def ask_roles(
    judge: Model, history: History, text: str, commits: Sequence[str]
) -> tuple[str | None, str | None] | None:
    """The bug commit and the fix, in one paid call. None, with a warning, if it fails."""

    def check(roles: Roles) -> None:
        if not all(0 <= x <= len(commits) for x in (roles.bug_commit, roles.fix_commit)):
            raise ModelError("it chose a commit that is not listed")

    listed = "\n".join(
        f"{number}. {sha[:12]} {one_line(history.commit(sha).subject, 200)}"
        for number, sha in enumerate(commits, 1)
    )
    prompt = Prompt(_INSTRUCTIONS, material(entry=text[:_MAX_ENTRY], commits=listed))
    try:
        roles = judge.ask(prompt, Roles, check)
    except ModelError as error:
        if not isinstance(error, NotAskedError):
            log.warning("The judge did not read '%s': %s", one_line(text, 60), error)
        return None
    choices = [None, *commits]
    return choices[roles.bug_commit], choices[roles.fix_commit]
