"""From stored reviews to cases with verdicts. A new run and an old one both come this way."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from review_backtest.model.records import CaseResult, SuiteCase, Trial
from review_backtest.running.scheduler import Failure
from review_backtest.running.store import Stored
from review_backtest.scoring.forward.chance import OtherTexts
from review_backtest.scoring.question import CaseInScoring, ReadReview
from review_backtest.scoring.scorer import Scorer
from review_backtest.scoring.trials import TrialReader, add_commits
from review_backtest.support.errors import GitError

# By trial number. A Trial stands for a review that the store has lost, but a record has read.
Reviews = Mapping[int, Stored | Failure | Trial]
T = TypeVar("T")
U = TypeVar("U")


class Assessor:
    def __init__(self, reader: TrialReader, scorer: Scorer) -> None:
        self.reader, self.scorer = reader, scorer

    def assess(
        self, work: Sequence[tuple[SuiteCase, Reviews]], earlier: Sequence[CaseResult] = ()
    ) -> list[CaseResult]:
        """A result for each case, with a scored trial for each of its reviews.

        `earlier` is a saved run's result for each, if their forward verdicts are to be kept.
        """
        read = self._each(lambda pair: self.read(*pair), work)
        for each, old in zip(read, earlier, strict=False):
            trials = {trial.number: trial for trial in old.trials}
            each.reviews = [replace(x, earlier=trials[x.trial.number]) for x in each.reviews]
            each.later_commits, each.too_recent = old.later_commits, old.too_recent
        others = {
            name: OtherTexts([each for each in read if each.case.repository == name])
            for name in {each.case.repository for each in read}
        }
        return self._each(lambda each: self._result(each, others[each.case.repository]), read)

    def read(self, case: SuiteCase, reviews: Reviews) -> CaseInScoring:
        try:
            read = [self._read(case, number, review) for number, review in reviews.items()]
        except GitError as error:
            read = [ReadReview(self._failed(number, error)) for number in reviews]
        return CaseInScoring(case, read)

    def _read(self, case: SuiteCase, number: int, review: Stored | Failure | Trial) -> ReadReview:
        if isinstance(review, Trial):
            return ReadReview(review.model_copy(deep=True))
        return self.reader.read(number, review, case.change)

    def _result(self, work: CaseInScoring, others: OtherTexts) -> CaseResult:
        result = self.scorer.score(work, others)
        try:
            if result.change.title or any(trial.review for trial in result.trials):
                add_commits(self.reader.repositories[result.repository], result)
        except GitError as error:
            result.trials = [self._failed(trial.number, error) for trial in result.trials]
        return result

    def _failed(self, number: int, error: GitError) -> Trial:
        return Trial(number=number, error=self.reader.scrub(str(error)))

    def _each(self, step: Callable[[T], U], items: Sequence[T]) -> list[U]:
        """Side by side where the time goes to waiting for the judge."""
        judge = self.scorer.judge
        return judge.ledger.map(step, items) if judge else list(map(step, items))
