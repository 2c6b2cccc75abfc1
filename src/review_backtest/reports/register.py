"""The regression register: one YAML file for each known bug, which `import` reads back."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from review_backtest.cases.checks import ResolvedCase, resolve_case
from review_backtest.git.repositories import Repositories
from review_backtest.git.repository import History
from review_backtest.model.identity import pair_cases
from review_backtest.model.learning import Learning, LearningIndex
from review_backtest.model.records import CaseResult, SuiteCase, with_siblings
from review_backtest.model.run import Run
from review_backtest.project.casefile import Case, read_cases
from review_backtest.project.folders import Project
from review_backtest.project.learningfile import read_learnings
from review_backtest.runs.saved import past_runs
from review_backtest.support.errors import FileError, GitError
from review_backtest.support.files import digest, shown, write_atomic

log = logging.getLogger(__name__)

_DAY = 86_400
_STAMP = "# Written by backtest, and kept up to date until you edit it. Checksum {}.\n"


def write_register(
    folder: Path,
    repositories: Repositories,
    cases: Sequence[Case],
    latest: Run | None,
    learnings: Sequence[Learning],
) -> list[Path]:
    """Write a file for each active bug case, and return those that are now up to date.

    A file that people wrote or edited stays as it is, with a warning.
    """
    resolved = {each.case.number: each for each in _resolved(repositories, cases)}
    known = [_as_suite_case(each) for each in resolved.values()]
    known = with_siblings(known, among=known)
    index, paths = LearningIndex(learnings), []
    for result, now in pair_cases(latest.cases if latest else [], known)[: len(known)]:
        assert now
        entry = _entry(
            repositories[now.repository], resolved[now.number], result, index.of_case(now)
        )
        path = folder / f"{entry['id']}.yaml"
        if _write(path, yaml.safe_dump(entry, sort_keys=False, allow_unicode=True, width=100)):
            paths.append(path)
        else:
            log.warning("Kept %s, which was written or edited by hand.", shown(path))
    return paths


def _resolved(repositories: Repositories, cases: Sequence[Case]) -> Iterator[ResolvedCase]:
    for case in cases:
        if case.kind == "bug" and case.status == "active":
            try:
                yield resolve_case(repositories.holding(case.commit, case.repository), case)
            except GitError as error:
                log.warning("Case %d is not in the register. %s", case.number, error)


def _as_suite_case(resolved: ResolvedCase) -> SuiteCase:
    case = resolved.case
    return SuiteCase(
        number=case.number,
        title=case.title,
        description=case.description,
        bug_commit=resolved.bug,
        fix_commit=resolved.fix,
        change=resolved.change,
    )


def _entry(
    history: History,
    resolved: ResolvedCase,
    result: CaseResult | None,
    learnings: Sequence[Learning],
) -> dict[str, object]:
    case, bug = resolved.case, history.commit(resolved.bug)
    fix = history.commit(resolved.fix) if resolved.fix else None
    change = {
        "commit": bug.sha,
        "base_commit": resolved.change.base,
        "pull_request": case.pull_request,
        "pull_request_title": case.pull_request_title,
        "pull_request_description": case.pull_request_description,
        "date": bug.day.isoformat(),
    }
    return {
        "id": f"REG-{case.number:03}",
        "title": case.title,
        "type": case.pattern_type,
        "status": "fixed" if fix else "open",
        "source": case.source or None,
        **({"holdout": True} if case.holdout else {}),
        "analysis": {
            "root_cause": case.description,
            "introduced_in": {name: value for name, value in change.items() if value},
            "files": [file.path for file in history.diff(resolved.fix or resolved.change)],
        },
        "resolution": {
            "fix_commit": fix and fix.sha,
            "date": fix and fix.day.isoformat(),
            "days_to_fix": fix and max(0, fix.time - bug.time) // _DAY,
        },
        "prevention": {
            "review": _review(result),
            # A held-out case must not teach the skill by way of the register.
            "checks": []
            if case.holdout
            else [x.check for x in learnings if x.check and not x.draft],
        },
    }


def _review(result: CaseResult | None) -> str:
    if result is None or result.hit_rate is None:
        return "not evaluated"
    if result.hit_rate:
        return "detected" if result.hit_rate == 1 else "sometimes detected"
    return "partial" if any(trial.outcome == "partial" for trial in result.trials) else "missed"


def _write(path: Path, body: str) -> bool:
    """Write the file unless it is someone else's. Its first line tells."""
    try:
        if path.is_symlink() or (path.exists() and not _is_untouched(path)):
            return False
        write_atomic(path, _STAMP.format(digest(body)) + body)
    except OSError as error:
        raise FileError(path, None, f"{error.strerror}. Choose another folder.") from None
    return True


def _is_untouched(path: Path) -> bool:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    stamp, _, body = text.partition("\n")
    return f"{stamp}\n" == _STAMP.format(digest(body))


def export_register(project: Project, folder: Path) -> list[Path]:
    """Write the regression register, and return the files that are up to date."""
    if folder.exists() and not folder.is_dir():
        raise FileError(folder, None, "is a file. Give --register a folder.")
    cases, learnings = read_cases(project.cases_file), read_learnings(project.learnings_file)
    latest = next(past_runs(project), None)
    return write_register(folder, Repositories(project), cases, latest, learnings) if cases else []
