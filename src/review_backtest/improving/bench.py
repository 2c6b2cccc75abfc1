"""Getting the reviews that the search and the final test ask for."""

from collections import Counter
from collections.abc import Callable, Sequence

from review_backtest.cases.suite import Suite
from review_backtest.improving.search import Request, Reviewed, Version
from review_backtest.model.records import CaseResult
from review_backtest.model.run import Run
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.runs.evaluator import Evaluator, Work
from review_backtest.support.errors import IncompleteError


class Bench:
    """It asks for the same trials each time, so a command that is run again finds them stored."""

    def __init__(self, evaluator: Evaluator, suite: Suite) -> None:
        self._evaluator, self._suite = evaluator, suite
        self._trials: Counter[tuple[str, int]] = Counter()
        self.reviews: set[str | None] = set()
        self.searched: dict[int, CaseResult] = {}

    def review(
        self, snapshot_of: Callable[[Version], Snapshot], requests: Sequence[Request]
    ) -> list[Reviewed]:
        """All side by side."""
        snapshots = {version: snapshot_of(version) for version in {x.version for x in requests}}
        wanted: list[tuple[Version, int, int]] = []
        groups: dict[tuple[Version, int], list[int]] = {}
        for version, case in requests:
            self._trials[key := (snapshots[version].version, case)] += 1
            wanted.append((version, self._trials[key], case))
            groups.setdefault((version, self._trials[key]), []).append(case)
        runs = self.evaluate(
            [
                Work(snapshots[version], self._suite.only(cases), range(trial, trial + 1))
                for (version, trial), cases in groups.items()
            ]
        )
        found = {
            (*group, case.number): case
            for group, run in zip(groups, runs, strict=True)
            for case in run.cases
        }
        self.searched |= {case.number: case for case in found.values()}
        return [_worth(found[key]) for key in wanted]

    def evaluate(self, work: Sequence[Work]) -> list[Run]:
        """A failure is not a miss, so nothing is decided on a run that has one."""
        runs = self._evaluator.evaluate_each(work)
        cases = [case for run in runs for case in run.cases]
        self.reviews |= {trial.review for case in cases for trial in case.evaluated}
        causes = [self._evaluator.ledger.refusal, *(run.stopped for run in runs)]
        causes += [f"Case {c.number}: {t.error}" for c in cases for t in c.trials if t.error]
        if cause := next(filter(None, causes), None):
            raise IncompleteError(cause)
        return runs


def _worth(case: CaseResult) -> Reviewed:
    (trial,) = case.trials
    caught = trial.outcome == "detected"
    other_defects = max(0, (trial.defects_found or 0) - caught)
    noise = sum(map(trial.is_noise, trial.findings))
    return Reviewed(case.number, caught, other_defects, noise, case)
