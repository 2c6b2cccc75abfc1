"""Importing a list of known bugs as cases."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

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
from review_backtest.cases.mining.describing import MAX_TITLE, describe_fix, title, weakness
from review_backtest.cases.mining.units import PullRequests
from review_backtest.cases.tracing.ranking import trace
from review_backtest.cases.tracing.tracer import open_history
from review_backtest.cases.writing import append_cases
from review_backtest.git.forge import open_forge
from review_backtest.git.repository import History
from review_backtest.model.identity import Change
from review_backtest.model.records import JudgeUse
from review_backtest.project.casefile import Case, read_cases
from review_backtest.project.folders import Project
from review_backtest.scoring.judge_choice import needed_judge
from review_backtest.support.errors import BacktestError, FileError, GitError
from review_backtest.support.markdown import one_line

if TYPE_CHECKING:
    from review_backtest.cases.mining.account import Account
    from review_backtest.llm.model import Model

log = logging.getLogger(__name__)

USUAL_PLACES = ("bug-patterns.md", "knowledge-base/bug-patterns.md", "backtest/bug-patterns.md")


@dataclass
class Imported:
    added: list[Case] = field(default_factory=list)
    present: list[Listed] = field(default_factory=list)
    skipped: list[tuple[Listed, str]] = field(default_factory=list)
    judge: JudgeUse | None = None


def import_cases(
    project: Project,
    path: Path | None,
    *,
    dry_run: bool,
    forge: bool = False,
    wants_judge: Callable[[int], bool] = lambda calls: False,
) -> Imported:
    """`wants_judge` is told the most calls that a judge would take, before any is made."""
    entries = [entry for file in ([path] if path else _usual(project)) for entry in _read(file)]
    known = read_cases(project.cases_file)
    history = open_history(project) if dry_run else History.of(project)
    pulls = PullRequests(history, open_forge(history.clone) if forge else None)
    result, lacking = _sort_out(pulls, entries, known, None)
    unclear = {entry for entry in entries if entry.cited} - set(result.present)
    calls = len(unclear) + len(unclear | {one.entry for one in lacking})
    judge = needed_judge(project) if wants_judge(calls) else None
    if judge and any(entry.cited for entry in entries):
        result, lacking = _sort_out(pulls, entries, known, judge)
    new = []
    for done, one in enumerate(lacking, 1):
        try:
            new.append(_case(pulls, one, judge))
        except (UnusableError, GitError) as error:
            result.skipped.append((one.entry, str(error)))
        if done % (5 if judge else 25) == 0:
            log.info("Read %d of %d new entries.", done, len(lacking))

    def came_meanwhile(case: Case, present: Sequence[Case]) -> bool:
        return any(is_duplicate(case, other) for other in present[len(known) :])

    result.added = append_cases(project.cases_file, new, came_meanwhile, dry_run=dry_run)
    result.present.sort(key=lambda entry: (entry.file, entry.line))
    result.skipped.sort(key=lambda skipped: (skipped[0].file, skipped[0].line))
    result.judge = judge.use() if judge else None
    return result


def _sort_out(
    pulls: PullRequests, entries: Sequence[Listed], known: Sequence[Case], judge: "Model | None"
) -> tuple[Imported, list[Located]]:
    """What is skipped or there already, and the entries that are to become cases."""
    result, located = Imported(), []
    for entry in entries:
        try:
            located.append(locate(pulls, entry, judge))
        except (UnusableError, GitError) as error:
            result.skipped.append((entry, str(error)))
    distinct: list[Located] = []
    of_fix: dict[str | None, list[Located]] = {}
    # An entry with both commits goes first: it knows more than a bare mention of the same fix.
    for one in sorted(located, key=lambda one: (not one.change, one.is_bare)):
        rivals = of_fix.setdefault(one.fix or one.entry.bug, [])
        if any(repeats(one, earlier) for earlier in rivals):
            result.present.append(one.entry)
        else:
            rivals.append(one)
            distinct.append(one)
    cases = cases_of(pulls.history, distinct, known)
    result.present += [distinct[index].entry for index in cases]
    return result, [one for index, one in enumerate(distinct) if index not in cases]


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


def _case(pulls: PullRequests, one: Located, judge: "Model | None") -> Case:
    entry, history = one.entry, pulls.history
    change, how, is_unsure = (one.change, "", one.is_guess) if one.change else _traced(pulls, one)
    heading, description = _words(history, one)
    notes = [one.note, how]
    objections: list[str] = []
    if account := judge and _account(pulls, one, change, judge):
        heading, description = account.heading or heading, account.description or description
        notes.append(f"“{one_line(entry.title, MAX_TITLE)}”" * bool(entry.title))
        notes.append("described by the judge")
        objections += account.draft_reasons
    else:
        own_words = not one.is_bare
        objections += filter(None, [weakness(description, change.title, own_words=own_words)])
        objections += ["the culprit is uncertain"] * is_unsure
    # A commit that a person chose is taken as it is.
    if (how or change.base) and (fault := vetting.unfit_for_review(history, change)):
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
    return pulls.on_change(case, change)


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


def _account(pulls: PullRequests, one: Located, change: Change, judge: "Model") -> "Account | None":
    from review_backtest.cases.mining.account import write_account

    notes = [one.own_title, one.entry.description, *(pulls.reports(one.fix) if one.fix else ())]
    return write_account(judge, pulls.history, change, one.fix, "\n\n".join(filter(None, notes)))


def _traced(pulls: PullRequests, one: Located) -> tuple[Change, str, bool]:
    """The change that holds the culprit, how it was found, and whether that is uncertain."""
    history, fix = pulls.history, one.fix or ""
    if history.commit(fix).parents and not vetting.changes_behaviour(history, fix):
        raise UnusableError("The fix changes only docs, tests, CI or comments.")
    history.index()
    if not (candidates := trace(history, fix, count=1)):
        raise UnusableError("No culprit was found. Give the bug commit in the entry.")
    best = candidates[0]
    how = "named by the fix" if best.stated else f"traced ({best.confidence:.0%})"
    change, note = pulls.change_for(best.commit, fix)
    return change, ", ".join(filter(None, [f"culprit {how}", note])), not best.is_sure
