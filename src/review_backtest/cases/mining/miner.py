"""Mining the history for cases, and writing down what was found."""

import datetime
import heapq
import logging
import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from review_backtest.cases.checks import check_cases, find_commit, is_duplicate
from review_backtest.cases.coverage import (
    A_CASE,
    KEY_DIGITS,
    NOT_EXAMINED,
    Survey,
    coverage_of,
    fates,
    read_surveys,
    save_survey,
)
from review_backtest.cases.mining.account import REFUSALS
from review_backtest.cases.mining.controls import find_controls
from review_backtest.cases.mining.describing import MAX_TITLE, headline
from review_backtest.cases.mining.examining import Examiner, Mined
from review_backtest.cases.mining.fixes import fix_strength
from review_backtest.cases.mining.search import MISSING, Search, Step
from review_backtest.cases.mining.triage import to_the_product
from review_backtest.cases.mining.units import PullRequests
from review_backtest.cases.tracing.tracer import open_histories
from review_backtest.cases.writing import append_cases, update_case
from review_backtest.git.commits import commits_since, has_path
from review_backtest.git.repositories import Repositories
from review_backtest.git.repository import Commit, History
from review_backtest.llm.ledger import Ledger
from review_backtest.llm.model import Model
from review_backtest.model.run import Coverage
from review_backtest.project.casefile import Case, read_cases
from review_backtest.project.folders import Project
from review_backtest.reviewers.perspectives import known_perspectives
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
    use_forge: bool = False
    whole: bool = True  # a case's change is the culprit's pull request
    repository: str | None = None


@dataclass(frozen=True)
class MiningReport:
    added: list[Case]
    settled: list[Case]  # the drafts that the judge made active or retired
    mined: dict[str | None, Mined]  # by fix commit
    left_out: dict[str, int]  # how many fixes this time, for each reason
    coverage: list[Coverage]  # of all mining so far
    was_cut_short: bool  # the judge could not be asked any more
    missing: list[str]  # why each repository that was left out could not be read


def mine_cases(
    project: Project, options: MineOptions, judge: Model | None, ledger: Ledger
) -> MiningReport:
    known, surveys = read_cases(project.cases_file), read_surveys(project)
    histories, missing = _histories(project, options.repository, dry_run=ledger.dry_run)
    commits = _commits(histories, options)
    perspectives = known_perspectives(project)
    examiners = {
        history: Examiner(
            PullRequests.open(project, history, use_forge=options.use_forge),
            judge,
            perspectives,
            whole=options.whole,
        )
        for history in commits
    }
    search = Search(examiners, judge, ledger, options.limit)
    for history in commits:
        history.index()
        history.remember(commits[history])
        for fix, fate in fates(surveys.get(history.name, [])).items():
            if fate in REFUSALS:
                search.pass_over(fix, fate)
        for case in known:
            search.know(history, case)
    streams = (to_the_product(history, own) for history, own in commits.items())
    search.run(
        _drafts(project, known, commits, options) if judge else [],
        heapq.merge(*streams, key=lambda one: -one.commit.time),
    )

    results = [step.result for step in search.steps if step.fix and step.result]
    found = [mined.case for mined in results if mined.case][: options.limit]
    found += _controls(examiners, commits, [*known, *found], options)
    added = append_cases(project.cases_file, found, _is_known, dry_run=ledger.dry_run)
    settled = _settle_drafts(project, search.steps, dry_run=ledger.dry_run)
    # A dry run cannot know what the judge would make of the fixes.
    steps = [] if judge and ledger.dry_run else search.steps
    for history, own in commits.items():
        earlier_surveys = surveys.setdefault(history.name, [])
        if survey := _survey(history, own, steps, earlier_surveys, options):
            earlier_surveys.append(survey)
            if not ledger.dry_run:
                save_survey(project, survey)
    suite = [*{case.number: case for case in (*known, *settled)}.values(), *added]
    return MiningReport(
        added=added,
        settled=settled,
        mined={mined.case.fix_commit: mined for mined in results if mined.case},
        left_out=dict(Counter(x.left_out for x in results if x.left_out).most_common()),
        coverage=coverage_of({x.name: surveys[x.name] for x in commits}, suite),
        was_cut_short=search.judge_stopped,
        missing=missing,
    )


def _histories(
    project: Project, named: str | None, *, dry_run: bool
) -> tuple[list[History], list[str]]:
    """Those to mine, and why any other cannot be. One that was asked for by name must be there."""
    if named or not project.named_clones:
        chosen = open_histories(project, named) if dry_run else Repositories(project).chosen(named)
        return chosen, []
    repositories = Repositories(project)
    missing = repositories.missing()
    for problem in missing.values():
        log.warning("One repository is not mined: %s", problem)
    present = [repositories[name] for name in repositories.names if name not in missing]
    return present, list(missing.values())


def _commits(histories: Sequence[History], options: MineOptions) -> dict[History, list[Commit]]:
    """Newest first, for each repository that has one of the paths.

    A commit that two of them share, as a fork does, is the first one's alone.
    """
    paths: dict[History, list[str]] = {history: [] for history in histories}
    for typed in options.paths:
        found = {x: path for x in histories if (path := _repository_path(x, typed))}
        if not found:
            remedy = "Give a file or folder from the top of the repository, without wildcards."
            raise BacktestError(f"--path {typed} is nowhere in the history. {remedy}")
        for history, path in found.items():
            paths[history].append(path)
    since = _since(histories, options.since) if options.since else None
    commits: dict[History, list[Commit]] = {}
    for history, own in paths.items():
        if own or not options.paths:
            taken = {commit.sha for earlier in commits.values() for commit in earlier}
            commits[history] = [x for x in commits_since(history, since, own) if x.sha not in taken]
    return commits


def _repository_path(history: History, typed: str) -> str | None:
    path = posixpath.normpath(typed)
    if Path(typed).is_absolute() and Path(typed).resolve().is_relative_to(history.clone.root):
        path = Path(typed).resolve().relative_to(history.clone.root).as_posix()
    outside = path.partition("/")[0] in ("", "..")
    return None if outside or not has_path(history, path) else path


def _since(histories: Sequence[History], typed: str) -> int | str:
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
    if len(histories) == 1 and (commit := histories[0].clone.commit_at(typed)):
        return commit
    commit = "a tag or commit in the clone" if len(histories) == 1 else "a tag, with --repository"
    examples = f"a date (2025-01-31), a span ('6 months'), or {commit}"
    raise BacktestError(f"--since {typed} is not understood. Give {examples}.")


def _drafts(
    project: Project,
    known: Sequence[Case],
    commits: Mapping[History, Sequence[Commit]],
    options: MineOptions,
) -> list[tuple[History, Case]]:
    """Those that the options select and whose commits are sound, with the newest fix first."""
    drafts = [case for case in known if case.status == "draft" and case.kind == "bug"]
    checked = check_cases(Repositories(project), drafts) if drafts else []
    selected = {commit.sha for own in commits.values() for commit in own}
    found = []
    for x in checked:
        history = next((history for history in commits if find_commit(history, x.bug)), None)
        is_selected = x.fix in selected or not (options.since or options.paths)
        if history and x.bug and is_selected and not (x.problems and x.case.description):
            found.append((history.commit(x.fix or x.bug).time, history, x.case))
    return [(history, case) for _, history, case in sorted(found, key=lambda x: -x[0])]


def _settle_drafts(project: Project, steps: Sequence[Step], *, dry_run: bool) -> list[Case]:
    settled = []
    for draft, mined in ((step.draft, step.result) for step in steps):
        if not draft or not mined or mined.doubts or mined.left_out in (MISSING, NOT_EXAMINED):
            continue
        why = ": ".join(filter(None, (mined.left_out, one_line(mined.evidence, 300))))
        source = "; ".join(filter(None, (draft.source, why)))
        settled.append(mined.case or replace(draft, status="retired", source=source))
        if not dry_run:
            update_case(project.cases_file, draft, settled[-1])
    return settled


def _controls(
    examiners: Mapping[History, Examiner],
    commits: Mapping[History, Sequence[Commit]],
    taken: Sequence[Case],
    options: MineOptions,
) -> list[Case]:
    """Each repository gives an equal part of those that are still wanted."""
    cases: list[Case] = []
    histories = [history for history in examiners if commits[history]]
    for at, history in enumerate(histories):
        if not (count := -((len(cases) - options.clean) // (len(histories) - at))):
            break
        pulls = examiners[history].pulls
        for change in find_controls(pulls, commits[history], taken, count, whole=options.whole):
            control = Case(
                number=0,
                title=one_line(headline(change.title) or change.title, MAX_TITLE),
                description="A control: no later fix points back to this change.",
                source="mined",
                kind="clean",
            )
            cases.append(pulls.on_change(control, change))
    if len(cases) < options.clean:
        log.warning("Found only %d of %d clean changes.", len(cases), options.clean)
    return cases


def _survey(
    history: History,
    commits: Sequence[Commit],
    steps: Sequence[Step],
    earlier: Sequence[Survey],
    options: MineOptions,
) -> Survey | None:
    """What this search adds to the earlier ones, if anything."""
    known = fates(earlier)
    fixes: dict[str, list[str]] = {}
    for step in steps:
        if step.history is not history or not step.fix:
            continue
        key = step.fix.sha[:KEY_DIGITS]
        fate = (step.result.left_out or A_CASE) if step.result else step.earlier_fate
        if fate != known.get(key):
            fixes.setdefault(fate, []).append(key)
    if not fixes:
        return None
    oldest = min((step.fix for step in steps if step.fix), key=lambda fix: fix.time)
    since = (commits[-1] if options.since else oldest).day
    start = min([since, *(survey.since for survey in earlier)])
    seen = {*known, *(key for keys in fixes.values() for key in keys)}
    passed_by = (
        commit
        for commit in (commits if start < oldest.day else ())
        if start <= commit.day
        and commit.time <= oldest.time
        and commit.sha[:KEY_DIGITS] not in seen
        if not any(x.reached <= commit.day <= x.until for x in earlier) and fix_strength(commit)
    )
    return Survey(
        made_at=datetime.datetime.now(datetime.UTC),
        repository=history.name,
        since=since,
        reached=oldest.day,
        until=history.commit(history.tip).day,
        paths=list(options.paths),
        fixes=fixes,
        unexamined=sum(1 for _ in to_the_product(history, passed_by)),
    )


def _is_known(new: Case, present: Sequence[Case]) -> bool:
    """`mine` finds one bug for each fix, so its own words for it make no second case."""
    return any(is_duplicate(new, other, has_own_words=False) for other in present)
