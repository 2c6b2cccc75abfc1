"""Which cases no longer tell one version of a reviewer from another."""

from collections.abc import Iterable

from review_backtest.model.identity import CaseId, pair_cases
from review_backtest.model.records import CaseResult
from review_backtest.model.run import Run

VERSIONS = 3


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
