"""Where the bugs are, and where the reviewer is least likely to stop the next one."""

import math
from collections.abc import Mapping, Sequence

from review_backtest.git.commits import commits_by_folder, folder_of
from review_backtest.git.repositories import Repositories
from review_backtest.model.records import CaseResult
from review_backtest.model.run import HotSpot, Recall
from review_backtest.runs.metrics import recall_by_group, recall_of


def folders_of(case: CaseResult) -> set[str]:
    return {_in_repository(case, folder_of(path)) for path in case.files}


def _in_repository(case: CaseResult, folder: str) -> str:
    return f"{case.repository}:{folder}" if case.repository else folder


def by_pattern(cases: Sequence[CaseResult]) -> list[Recall]:
    return recall_by_group(cases, lambda case: [case.pattern_type])


def by_severity(cases: Sequence[CaseResult]) -> list[Recall]:
    """Gravest first. Minor bugs do not count in recall, so they are no group here."""
    groups = recall_by_group(cases, lambda case: [case.severity or "not rated"])
    return sorted(groups, key=lambda group: group.name)


def stands_out(group: Recall, overall: Recall) -> bool:
    """Whether it has more than one miss, and is caught no better than the bugs at large."""
    recall = group.recall or 0
    return group.cases * (1 - recall) > 1 + 1e-9 and recall <= (overall.recall or 0)


def by_folder(cases: Sequence[CaseResult]) -> list[Recall]:
    """Recall by the folder of the fix. A fix in two folders counts under both."""
    return recall_by_group(cases, folders_of)


def hot_spots(cases: Sequence[CaseResult], commits_by_folder: Mapping[str, int]) -> list[HotSpot]:
    """The folders that stand out, worst first: missed bugs times the log of change."""
    spots, overall = [], recall_of(cases)
    for group in by_folder(cases):
        # A folder that holds every bug points nowhere.
        if group.recall is not None and group.cases < overall.cases and stands_out(group, overall):
            commits = commits_by_folder.get(group.name, 0)
            # Commit counts span powers of ten, and would otherwise decide the order alone.
            risk = group.cases * (1 - group.recall) * math.log2(2 + commits)
            spots.append(
                HotSpot(
                    folder=group.name,
                    bugs=group.cases,
                    commits=commits,
                    recall=group.recall,
                    risk=risk,
                )
            )
    spots.sort(key=lambda spot: (-spot.risk, spot.folder))
    return [spot.model_copy(update={"risk": spot.risk / spots[0].risk}) for spot in spots]


def folder_commits(repositories: Repositories, cases: Sequence[CaseResult]) -> dict[str, int]:
    names = {case.repository for case in cases if case.files}
    commits = {name: commits_by_folder(repositories[name]) for name in names}
    return {
        _in_repository(case, folder): commits[case.repository].get(folder, 0)
        for case in cases
        for folder in sorted(map(folder_of, case.files))
    }
