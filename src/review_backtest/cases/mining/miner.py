"""Mining the history for cases, and appending them."""

import datetime
import logging
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from review_backtest.cases.checks import is_duplicate
from review_backtest.cases.mining.controls import find_controls
from review_backtest.cases.mining.describing import MAX_TITLE
from review_backtest.cases.mining.examining import Examiner, Mined
from review_backtest.cases.mining.fixes import plain_perspectives
from review_backtest.cases.mining.prose import headline
from review_backtest.cases.mining.search import mine
from review_backtest.cases.mining.units import PullRequests
from review_backtest.cases.tracing.tracer import open_history
from review_backtest.cases.writing import append_cases
from review_backtest.git.commits import commits_since, has_path
from review_backtest.git.forge import open_forge
from review_backtest.git.repository import Commit, History
from review_backtest.model.identity import Change, same_commit
from review_backtest.model.records import JudgeUse
from review_backtest.project.casefile import Case, read_cases
from review_backtest.project.folders import Project
from review_backtest.reviewers.perspectives import known_perspectives
from review_backtest.scoring.judge_choice import needed_judge
from review_backtest.support.errors import BacktestError
from review_backtest.support.markdown import one_line

log = logging.getLogger(__name__)

_DAYS = {"day": 1, "week": 7, "month": 30.44, "year": 365.25}


@dataclass(frozen=True)
class MineOptions:
    since: str | None = None
    limit: int = 30
    paths: Sequence[str] = ()
    clean: int = 0
    dry_run: bool = False
    use_judge: bool = False
    use_forge: bool = False
    whole: bool = True  # a case's change is the culprit's pull request


@dataclass(frozen=True)
class MiningReport:
    added: list[Case]
    mined: dict[str | None, Mined]  # by fix commit
    left_out: dict[str, int]  # how many fixes, for each reason
    judge: JudgeUse | None


def mine_cases(project: Project, options: MineOptions) -> MiningReport:
    known = read_cases(project.cases_file)
    judge = needed_judge(project) if options.use_judge else None
    history = open_history(project) if options.dry_run else History.of(project)
    pulls = PullRequests(history, open_forge(history.clone) if options.use_forge else None)
    history.index()
    commits = _commits(history, options)
    history.remember(commits)
    search = mine(Examiner(pulls, judge, whole=options.whole), commits, known, options.limit)
    perspectives = known_perspectives(project)
    cases = [pulls.on_change(_bug_case(x, perspectives), x.change) for x in search.found]
    if options.clean:
        taken = [*known, *cases]
        controls = find_controls(pulls, commits, taken, options.clean, whole=options.whole)
        cases += [pulls.on_change(_clean_case(change), change) for change in controls]
        if len(controls) < options.clean:
            log.warning("Found only %d of %d clean changes.", len(controls), options.clean)
    return MiningReport(
        added=append_cases(project.cases_file, cases, _is_known, dry_run=options.dry_run),
        mined={mined.fix.sha: mined for mined in search.found},
        left_out=dict(search.left_out.most_common()),
        judge=judge.use() if judge else None,
    )


def _commits(history: History, options: MineOptions) -> list[Commit]:
    paths = [_repository_path(history, path) for path in options.paths]
    return commits_since(history, _since(history, options.since) if options.since else None, paths)


def _repository_path(history: History, typed: str) -> str:
    path = posixpath.normpath(typed)
    if Path(typed).is_absolute() and Path(typed).resolve().is_relative_to(history.clone.root):
        path = Path(typed).resolve().relative_to(history.clone.root).as_posix()
    outside = path.partition("/")[0] in ("", "..")
    if outside or not has_path(history, path):
        remedy = "Give a file or folder from the top of the repository, without wildcards."
        raise BacktestError(f"--path {typed} is nowhere in the history. {remedy}")
    return path


def _since(history: History, typed: str) -> int | str:
    """A time in seconds, or a commit. Git's --since takes any nonsense for the present."""
    if ago := re.fullmatch(r"(?i)(\d{1,4})[ .]*(day|week|month|year)s?(?:[ .]ago)?", typed.strip()):
        seconds = int(ago[1]) * _DAYS[ago[2].lower()] * 86_400
        return int(datetime.datetime.now().timestamp() - seconds)
    if date := re.fullmatch(r"(\d{4})(?:[-/](\d\d?)(?:[-/.](\d\d?))?)?", typed.strip()):
        try:
            start = datetime.datetime(int(date[1]), int(date[2] or 1), int(date[3] or 1))
        except ValueError as error:
            raise BacktestError(f"--since {typed}: {error}. Write it as 2025-01-31.") from None
        return int(start.timestamp())
    if commit := history.clone.commit_at(typed):
        return commit
    examples = "a date (2025-01-31), a span ('6 months'), or a tag or commit in the clone"
    raise BacktestError(f"--since {typed} is not understood. Give {examples}.")


def _bug_case(mined: Mined, perspectives: Sequence[str]) -> Case:
    how = "named by the fix" if mined.culprit.stated else f"traced ({mined.culprit.confidence:.0%})"
    which = f" {mined.culprit.commit[:12]}" if mined.change.base else ""
    notes = [f"mined, culprit{which} {how}", mined.note, "described by the judge" * mined.is_judged]
    return Case(
        number=0,
        title=mined.title,
        fix_commit=mined.fix.sha,
        description=mined.description,
        source="; ".join([*filter(None, notes), *mined.draft_reasons]),
        expected_perspectives=plain_perspectives(mined.fix, perspectives),
        status="draft" if mined.draft_reasons else "active",
    )


def _clean_case(change: Change) -> Case:
    return Case(
        number=0,
        title=one_line(headline(change.title) or change.title, MAX_TITLE),
        description="A control: no later fix points back to this change.",
        source="mined",
        kind="clean",
    )


def _is_known(new: Case, present: Sequence[Case]) -> bool:
    """`mine` finds one bug for each fix, so a fix that has a case gets no second one."""
    return any(is_duplicate(new, x) or same_commit(new.fix_commit, x.fix_commit) for x in present)
