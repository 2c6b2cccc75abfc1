"""The cases that a command works on, checked against the history."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from review_backtest.cases.checks import resolve_case
from review_backtest.git.fixed_places import code_is_gone
from review_backtest.git.repositories import Repositories
from review_backtest.model.identity import Change
from review_backtest.model.records import SuiteCase, with_siblings
from review_backtest.model.run import Skipped
from review_backtest.project.casefile import Case, read_cases
from review_backtest.project.folders import Project
from review_backtest.support.amounts import plural
from review_backtest.support.errors import BacktestError, GitError
from review_backtest.support.files import digest, shown

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Suite:
    cases: Sequence[SuiteCase]  # those chosen
    faults: dict[int, str]  # by case number
    answers: dict[str, list[str]]  # for each change's id, the commits that give its bugs away
    skipped: Skipped
    selection: str | None = None
    only_missed: bool = False

    @property
    def version(self) -> str:
        return suite_version(self.cases)

    @property
    def changes(self) -> dict[Change, list[str]]:
        """What there is to review, each with the commits that give its bugs away."""
        sound = {
            case.change.id: case.change for case in self.cases if case.number not in self.faults
        }
        return {change: self.answers[key] for key, change in sound.items()}

    def only(self, numbers: Collection[int], why: str = "") -> "Suite":
        cases = [case for case in self.cases if case.number in numbers]
        if len(cases) == len(self.cases):
            return self
        return replace(self, cases=cases, selection=" ".join(filter(None, (self.selection, why))))


def suite_version(cases: Sequence[SuiteCase]) -> str:
    """It tells whether two runs' recall is over the same cases."""
    facts = [
        (repr(case.id), "minor" if case.severity == "minor" else case.kind, case.description)
        for case in cases
    ]
    return digest(sorted(facts))


def load_suite(
    project: Project, repositories: Repositories, numbers: Collection[int] = ()
) -> Suite:
    """The active cases, or those of them with these numbers."""
    typed, where = read_cases(project.cases_file), shown(project.cases_file)
    if not typed:
        raise BacktestError(
            f"no cases in {where}. Find some with `backtest mine`, "
            "or add one with `backtest add-case`."
        )
    if unknown := sorted(set(numbers) - {case.number for case in typed}):
        raise BacktestError(f"{where} has no Case {unknown[0]}. List them with `backtest cases`.")
    skipped = _skip([case for case in typed if not numbers or case.number in numbers])
    suite = resolve_suite(repositories, typed, skipped)
    suite = suite.only(numbers, " ".join(f"--case {n}" for n in numbers)) if numbers else suite
    if not suite.cases:
        raise BacktestError(
            f"no case to run in {where}: each is a draft, retired, or without a bug commit. "
            "See `backtest cases`."
        )
    return suite


def resolve_suite(repositories: Repositories, typed: Sequence[Case], skipped: Skipped) -> Suite:
    """All of the active cases, each with its change and its siblings."""
    cases, faults = [], {}
    answers: dict[str, list[str]] = {}
    alike: dict[str, list[Case]] = {}  # by the fewest digits that can name a commit
    for case in typed:
        alike.setdefault(case.id.bug[:4], []).append(case)
    for case in (x for x in typed if x.status == "active" and x.bug_commit):
        result, fault = _resolve(repositories, case, alike[case.id.bug[:4]])
        cases.append(result)
        key = result.change.id
        known = [*answers.get(key, []), result.bug_commit, result.fix_commit]
        answers[key] = sorted(set(filter(None, known)))
        if fault:
            faults[case.number] = f"backtest/test-cases.md:{case.line}: {fault}"
    sound = [case for case in cases if case.number not in faults]
    return Suite(with_siblings(cases, among=sound), faults, answers, skipped)


def _skip(cases: Sequence[Case]) -> Skipped:
    untraced = [case for case in cases if case.status == "active" and not case.bug_commit]
    for case in untraced:
        fix = case.fix_commit
        remedy = f"Find it with `backtest trace {fix}`." if fix else "Add it."
        log.warning("Case %d is skipped: it has no bug commit. %s", case.number, remedy)
    if drafts := [case.number for case in cases if case.status == "draft"]:
        count = plural(len(drafts), "draft")
        log.info(
            "Skipping %s. Settle drafts with `backtest mine --judge` or `mine --review`.", count
        )
    retired = [case.number for case in cases if case.status == "retired"]
    return Skipped(drafts=drafts, retired=retired, untraced=[case.number for case in untraced])


def _resolve(
    repositories: Repositories, case: Case, typed: Sequence[Case]
) -> tuple[SuiteCase, str | None]:
    """The case with as much as could be resolved, and its fault if it has one."""
    given = SuiteCase.model_validate(case, from_attributes=True)
    change, fault = Change(given.bug_commit), None
    found: dict[str, object] = {}
    try:
        change = replace(change, repository=repositories.spelled(case.repository))
        history = repositories.holding(case.commit, case.repository)
        change = replace(change, repository=history.name)
        resolved = resolve_case(history, case, typed)
        change, found = resolved.change, {"bug_commit": resolved.bug, "fix_commit": resolved.fix}
        found["code_is_gone"] = code_is_gone(history, resolved.fix or resolved.bug)
        if resolved.fix and history.is_ancestor(resolved.fix, resolved.bug):
            fault = "the bug commit already holds the fix. Check that they are not swapped."
    except GitError as error:
        fault = str(error)
    return given.model_copy(update=found | {"change": change}), fault
