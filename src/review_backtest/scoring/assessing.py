"""From stored reviews to cases with verdicts. A new run and an old one both come this way."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from review_backtest.model.records import CaseResult, Trial
from review_backtest.running.scheduler import Failure
from review_backtest.running.store import Stored
from review_backtest.scoring.forward.chance import OtherTexts
from review_backtest.scoring.scorer import Scorer
from review_backtest.scoring.trials import TrialReader, add_commits
from review_backtest.support.errors import GitError
from review_backtest.support.files import digest

# By trial number. A Trial stands for a review that the store has lost, but a record has read.
Reviews = Mapping[int, Stored | Failure | Trial]
T = TypeVar("T")
U = TypeVar("U")


class Assessor:
    def __init__(self, reader: TrialReader, scorer: Scorer) -> None:
        self.reader, self.scorer = reader, scorer

    def assess(self, work: Sequence[tuple[CaseResult, Reviews]]) -> list[CaseResult]:
        """Copies of the cases, each with a scored trial for each of its reviews."""
        read = self.each(lambda pair: self.read(*pair), work)
        others = {
            name: OtherTexts([case for case, _ in read if case.repository == name])
            for name in {case.repository for case, _ in read}
        }
        return self.each(lambda pair: self.scorer.score(*pair, others[pair[0].repository]), read)

    def read(self, case: CaseResult, reviews: Reviews) -> tuple[CaseResult, dict[int, str]]:
        """A copy of the case with its trials, and each one's review as it was written."""
        case, texts = case.model_copy(deep=True, update={"trials": []}), {}
        try:
            for number, review in reviews.items():
                if isinstance(review, Trial):
                    case.trials.append(review.model_copy(deep=True))
                else:
                    trial, texts[number] = self.reader.read(number, review, case.change)
                    if isinstance(review, Stored) and trial.error is None:
                        trial.review_hash = digest(review.texts())
                    case.trials.append(trial)
            if case.change.title or any(trial.review for trial in case.trials):
                add_commits(self.reader.repositories[case.repository], case)
        except GitError as error:
            case.trials = [Trial(number=n, error=self.reader.scrub(str(error))) for n in reviews]
        return case, texts

    def each(self, step: Callable[[T], U], items: Sequence[T]) -> list[U]:
        """Side by side where the time goes to waiting for the judge."""
        judge = self.scorer.judge
        return judge.ledger.map(step, items) if judge else list(map(step, items))
