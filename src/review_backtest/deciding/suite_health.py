"""The suite as a whole: its cases with their faults, and the perspectives that they can expect."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from review_backtest.cases.checks import CheckedCase, check_cases, resolve_case
from review_backtest.cases.mining.describing import reads_as_a_commit, weakness
from review_backtest.deciding.saturated_cases import always_caught
from review_backtest.git.repositories import Repositories
from review_backtest.model.identity import find_case
from review_backtest.project.casefile import Case, read_cases
from review_backtest.project.folders import Project
from review_backtest.runs.saved import past_runs

if TYPE_CHECKING:
    from review_backtest.cases.mining.account import Account
    from review_backtest.llm.model import Model


def check_suite(project: Project) -> list[CheckedCase]:
    cases = read_cases(project.cases_file)
    return check_cases(Repositories(project), cases) if cases else []


def weak_descriptions(project: Project, checked: Sequence[CheckedCase]) -> dict[int, str]:
    """For each active bug case that does not say what went wrong, by number, why not."""
    sound = [x for x in checked if x.case.status == "active" and x.case.kind == "bug"]
    repositories = Repositories(project) if sound else None
    found = {}
    for x in sound:
        if repositories and x.bug and x.case.description:
            history = repositories.holding(x.bug, x.case.repository)
            copied = reads_as_a_commit(x.case.description, history.commit(x.fix) if x.fix else None)
            subject = history.commit(x.bug).subject
            if weak := weakness(x.case.description, subject, own_words=not copied):
                found[x.case.number] = weak
    return found


def propose_accounts(
    project: Project, judge: "Model", cases: Sequence[Case]
) -> Iterator[tuple[Case, "Account"]]:
    """The judge's account of each case. A call is paid only when its answer is asked for."""
    from review_backtest.cases.mining.account import write_account

    repositories = Repositories(project)
    for case in cases:
        history = repositories.holding(case.commit, case.repository)
        resolved = resolve_case(history, case)
        notes = f"{case.title}\n\n{case.description}"
        if account := write_account(judge, history, resolved.change, resolved.fix, notes):
            yield case, account


def too_easy(project: Project, checked: Sequence[CheckedCase]) -> list[int]:
    """The active cases that no longer tell one version of the reviewer from another."""
    caught = always_caught(past_runs(project))
    cases = [x.case for x in checked]
    easy = {case.number for key in caught if (case := find_case(key, cases))}
    return [case.number for case in cases if case.status == "active" and case.number in easy]
