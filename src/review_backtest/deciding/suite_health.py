"""`backtest cases`: which cases are faulty, weakly described or too easy, and new descriptions."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from review_backtest.cases.checks import CheckedCase, check_cases, resolve_case
from review_backtest.cases.mining.account import Account, Inquiry, if_answered
from review_backtest.cases.mining.describing import is_copied_from
from review_backtest.git.repositories import Repositories
from review_backtest.llm.model import Model
from review_backtest.model.identity import CaseId, find_case, pair_cases
from review_backtest.model.records import CaseResult
from review_backtest.model.run import Run
from review_backtest.project.casefile import Case, read_cases
from review_backtest.project.folders import Project
from review_backtest.runs.saved import past_runs

UNCHECKED = "the description is only the fix's message, which may not say what went wrong"
VERSIONS = 3


def check_suite(project: Project) -> list[CheckedCase]:
    cases = read_cases(project.cases_file)
    return check_cases(Repositories(project, keeps_answers=True), cases) if cases else []


def weak_descriptions(project: Project, checked: Sequence[CheckedCase]) -> dict[int, str]:
    """For each active bug case that nobody has described, by number, a warning."""
    sound = [x for x in checked if x.case.status == "active" and x.case.kind == "bug"]
    repositories = Repositories(project, keeps_answers=True) if sound else None
    found = {}
    for x in sound:
        if repositories and x.fix:
            history = repositories.holding(x.fix, x.case.repository)
            if is_copied_from(history, x.fix, x.case.description):
                found[x.case.number] = UNCHECKED
    return found


def propose_accounts(
    project: Project, judge: Model, cases: Sequence[Case]
) -> Iterator[tuple[Case, Account]]:
    """The judge's account of each case. A call is paid only when its answer is asked for."""
    repositories = Repositories(project, keeps_answers=True)
    for case in cases:
        history = repositories.holding(case.commit, case.repository)
        resolved = resolve_case(history, case)
        notes = f"{case.title}\n\n{case.description}"
        inquiry = Inquiry(judge, history, resolved.fix, notes)
        if account := if_answered(partial(inquiry.check, resolved.change), resolved.bug):
            yield case, account


def too_easy(project: Project, checked: Sequence[CheckedCase]) -> list[int]:
    """The active cases that no longer tell one version of the reviewer from another."""
    caught = always_caught(past_runs(project))
    cases = [x.case for x in checked]
    easy = {case.number for key in caught if (case := find_case(key, cases))}
    return [case.number for case in cases if case.status == "active" and case.number in easy]


def always_caught(runs: Iterable[Run]) -> set[CaseId]:
    """The cases that the newest run's reviewer caught in every trial of its last three versions.

    The runs are newest first.
    """
    reviewer = None
    versions: dict[str, dict[CaseId, bool]] = {}
    latest: list[CaseResult] = []  # each case as the newest run with it has it
    for run in runs:
        reviewer = reviewer or run.reviewer.name
        if run.reviewer.name != reviewer:
            continue
        if run.reviewer.version not in versions and len(versions) == VERSIONS:
            break
        caught = versions.setdefault(run.reviewer.version, {})
        for newer, case in pair_cases(latest, run.cases):
            if case and not newer:
                latest.append(case)
            if case and case.hit_rate is not None:
                key = (newer or case).id
                caught[key] = caught.get(key, True) and all(
                    t.outcome == "detected" for t in case.trials
                )
    if len(versions) < VERSIONS:
        return set()
    return set.intersection(*({key for key in c if c[key]} for c in versions.values()))
