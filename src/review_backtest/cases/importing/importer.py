"""Importing a list of known bugs as cases."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from review_backtest.cases.checks import is_duplicate
from review_backtest.cases.importing.bug_list import Listed, read_patterns
from review_backtest.cases.importing.listed_bugs import (
    Located,
    UnusableError,
    cases_of,
    locate,
    repeats,
)
from review_backtest.cases.importing.register import SUFFIXES, read_register
from review_backtest.cases.mining import vetting
from review_backtest.cases.mining.account import (
    BY_THE_JUDGE,
    CANDIDATES,
    NO_ANSWER,
    Account,
    Inquiry,
    if_answered,
)
from review_backtest.cases.mining.describing import MAX_TITLE, describe_fix, title
from review_backtest.cases.mining.fixes import UNCERTAIN, doubts_without_a_judge
from review_backtest.cases.mining.units import PullRequests
from review_backtest.cases.tracing.ranking import Culprit, trace
from review_backtest.cases.tracing.tracer import history_holding, open_histories
from review_backtest.cases.writing import append_cases
from review_backtest.git.repositories import Repositories
from review_backtest.git.repository import History
from review_backtest.llm.model import Model
from review_backtest.model.identity import Change
from review_backtest.project.casefile import Case, read_cases
from review_backtest.project.folders import Project
from review_backtest.support.errors import BacktestError, FileError, GitError
from review_backtest.support.markdown import one_line

log = logging.getLogger(__name__)

USUAL_PLACES = ("bug-patterns.md", "knowledge-base/bug-patterns.md", "backtest/bug-patterns.md")


@dataclass
class Imported:
    added: list[Case] = field(default_factory=list)
    present: list[Listed] = field(default_factory=list)
    skipped: list[tuple[Listed, str]] = field(default_factory=list)


def import_cases(
    project: Project,
    path: Path | None,
    *,
    dry_run: bool,
    forge: bool = False,
    repository: str | None = None,
    open_judge: Callable[[int], Model | None] = lambda calls: None,
) -> Imported:
    """`open_judge` is told about how many calls a judge would take, before any is made."""
    entries = [entry for file in ([path] if path else _usual(project)) for entry in _read(file)]
    known = read_cases(project.cases_file)
    if dry_run:
        histories = open_histories(project, repository)
    else:
        histories = Repositories(project).chosen(repository)
    opened = {x: PullRequests.open(project, x, use_forge=forge) for x in histories}
    result, lacking = _sort_out(opened, entries, known, None)
    unclear = {entry for entry in entries if entry.cited} - set(result.present)
    judge = open_judge(len(unclear) + len(unclear | {one.entry for _, one in lacking}))
    if judge and any(entry.cited for entry in entries):
        result, lacking = _sort_out(opened, entries, known, judge)

    def made(job: tuple[PullRequests, Located]) -> Case | None:
        pulls, one = job
        try:
            return _case(pulls, one, judge)
        except (UnusableError, GitError) as error:
            result.skipped.append((one.entry, str(error)))
            return None

    def came_meanwhile(case: Case, present: Sequence[Case]) -> bool:
        return any(is_duplicate(case, other) for other in present[len(known) :])

    new = list(filter(None, judge.ledger.map(made, lacking) if judge else map(made, lacking)))
    result.added = append_cases(project.cases_file, new, came_meanwhile, dry_run=dry_run)
    result.present.sort(key=lambda entry: (entry.file, entry.line))
    result.skipped.sort(key=lambda skipped: (skipped[0].file, skipped[0].line))
    return result


def _sort_out(
    opened: Mapping[History, PullRequests],
    entries: Sequence[Listed],
    known: Sequence[Case],
    judge: Model | None,
) -> tuple[Imported, list[tuple[PullRequests, Located]]]:
    """What is skipped or there already, and the entries that are to become cases."""
    result = Imported()
    located: dict[History, list[Located]] = {history: [] for history in opened}
    for entry in entries:
        try:
            typed = entry.fix or entry.bug or next(reversed(entry.cited), "")
            history = history_holding(list(opened), typed)
            located[history].append(locate(opened[history], entry, judge))
        except (UnusableError, GitError) as error:
            result.skipped.append((entry, str(error)))
    lacking = [
        (pulls, one)
        for history, pulls in opened.items()
        for one in _new_among(history, located[history], known, result.present)
    ]
    return result, lacking


def _new_among(
    history: History, located: Sequence[Located], known: Sequence[Case], present: list[Listed]
) -> list[Located]:
    """The others are added to `present`."""
    distinct: list[Located] = []
    of_fix: dict[str | None, list[Located]] = {}
    # An entry with both commits goes first: it knows more than a bare mention of the same fix.
    for one in sorted(located, key=lambda one: (not one.change, one.is_bare)):
        rivals = of_fix.setdefault(one.fix or one.entry.bug, [])
        if any(repeats(one, earlier) for earlier in rivals):
            present.append(one.entry)
        else:
            rivals.append(one)
            distinct.append(one)
    cases = cases_of(history, distinct, known)
    present += [distinct[index].entry for index in cases]
    return [one for index, one in enumerate(distinct) if index not in cases]


def _usual(project: Project) -> list[Path]:
    if found := [project.root / x for x in USUAL_PLACES if (project.root / x).is_file()]:
        return found
    raise BacktestError(
        f"no bug-patterns.md in {project.root} or its knowledge-base/. Name the file to import, "
        "or find cases with `backtest mine`."
    )


def _read(path: Path) -> list[Listed]:
    if path.is_dir() and (path / USUAL_PLACES[0]).is_file():
        path /= USUAL_PLACES[0]
    if not path.exists():
        raise FileError(path, None, "no such file or folder. Check the path.")
    if path.is_dir() or path.suffix.lower() in SUFFIXES:
        return read_register(path)
    if not (entries := read_patterns(path)):
        log.warning("%s names no commits. Write entries like '- Title: fixed in 1a2b3c4'.", path)
    return entries


def _case(pulls: PullRequests, one: Located, judge: Model | None) -> Case:
    entry, history = one.entry, pulls.history
    ranked = [] if one.change else _suspects(history, one)
    account, culprit = _account(pulls, one, ranked, judge) if judge else (None, None)
    culprit = culprit or next(iter(ranked), None)
    change, how = (one.change, "") if one.change else _traced(pulls, one, culprit or ranked[0])
    heading, description = _words(history, one)
    notes = [one.note, how]
    objections: list[str] = []
    if account:
        heading, description = account.heading or heading, account.description or description
        notes += [f"“{one_line(entry.title, MAX_TITLE)}”" * bool(entry.title), BY_THE_JUDGE]
        objections += account.draft_reasons
    elif judge:
        objections.append(NO_ANSWER)
    elif one.fix:
        fix = history.commit(one.fix)
        objections += doubts_without_a_judge(fix, culprit, is_described=not one.is_bare)
        objections += [UNCERTAIN] * one.is_guess
    # A commit that a person chose is taken as it is.
    if (how or change.base) and (fault := pulls.unfit_for_review(change)):
        objections.append(f"the culprit {fault}")
    source = ", ".join(filter(None, [entry.source or entry.file.name, *notes]))
    case = Case(
        number=0,
        title=heading,
        fix_commit=one.fix,
        description=description,
        source="; ".join([source, *objections]),
        status="draft" if objections else "active",
        holdout=entry.holdout,
        pull_request_title=entry.pull_request_title,
        pull_request_description=entry.pull_request_description,
    )
    return pulls.on_change(account.rating(case) if account else case, change)


def _words(history: History, one: Located) -> tuple[str, str]:
    """The title and the description, from the entry and else from its fix."""
    entry = one.entry
    if not one.fix:
        return one_line(entry.title or entry.description, MAX_TITLE), entry.description
    commit, told = history.commit(one.fix), describe_fix(history, one.fix)
    # A title that someone wrote for the list says more about the bug than its fix's subject.
    if one.own_title:
        told = f"{entry.title.rstrip('.')}. {told}".strip()
    heading = one_line(entry.title, MAX_TITLE) or title(commit) or commit.subject
    return heading, entry.description or told or commit.subject


def _account(
    pulls: PullRequests, one: Located, ranked: Sequence[Culprit], judge: Model
) -> tuple[Account | None, Culprit | None]:
    """With the judge's culprit, if the entry names none."""
    notes = [one.own_title, one.entry.description, *(pulls.reports(one.fix) if one.fix else ())]
    inquiry = Inquiry(judge, pulls.history, one.fix, "\n\n".join(filter(None, notes)))
    if one.change:
        return if_answered(partial(inquiry.check, one.change), one.fix or one.change.head), None
    return if_answered(partial(inquiry.find, ranked), one.fix or "") or (None, None)


def _suspects(history: History, one: Located) -> list[Culprit]:
    fix = one.fix or ""
    if history.commit(fix).parents and not vetting.changes_behaviour(history, fix):
        raise UnusableError("The fix changes only docs, tests, CI or comments.")
    history.index()
    if not (ranked := trace(history, fix, count=CANDIDATES)):
        raise UnusableError("No culprit was found. Give the bug commit in the entry.")
    return ranked


def _traced(pulls: PullRequests, one: Located, culprit: Culprit) -> tuple[Change, str]:
    """The change that holds the culprit, and how it was found."""
    change, note = pulls.change_for(culprit.commit, one.fix)
    return change, ", ".join(filter(None, [f"culprit {culprit.how_found}", note]))
