"""Putting the questions to a case's reviews: each first offline, and then to the judge."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product

from review_backtest.git.repositories import Histories
from review_backtest.git.repository import History
from review_backtest.llm.model import Model
from review_backtest.llm.port import ModelError
from review_backtest.model.records import CaseResult, SuiteCase
from review_backtest.model.verdicts import Verdicts
from review_backtest.scoring.forward.chance import OtherTexts
from review_backtest.scoring.forward.offline import Validator
from review_backtest.scoring.forward.question import ForwardQuestion
from review_backtest.scoring.match.question import MatchQuestion
from review_backtest.scoring.question import CaseInScoring, Question, ReadReview
from review_backtest.scoring.truth.question import TruthQuestion
from review_backtest.support.errors import GitError
from review_backtest.support.files import digest

# Raise it with any change that can move a verdict. The test of frozen scores notices if not.
SCORER_VERSION = 5

Validators = Callable[[History], Validator]


def new_validators() -> Validators:
    """One for each repository. Scorers that share them read its later commits only once."""
    return cache(lambda history: Validator(history, SCORER_VERSION))


class Scorer:
    """Safe to share between threads. It knows no labels."""

    def __init__(
        self,
        histories: Histories,
        judge: Model | None = None,
        validators: Validators | None = None,
        *,
        verifies: bool = False,
    ) -> None:
        self.histories, self.judge, self.verifies = histories, judge, verifies and bool(judge)
        self.validators = validators or new_validators()

    def stamp(self, case: SuiteCase) -> str:
        """Two results with one stamp were scored by the same case, rules and judge."""
        siblings = [x.model_dump(exclude={"severity"}) for x in case.siblings]
        facts = repr(case.id), case.description, siblings
        judge = self.judge and (self.judge.identity, self.judge.answering)
        return digest(SCORER_VERSION, case.kind, facts, judge)

    def score(self, work: CaseInScoring, others: OtherTexts | None = None) -> CaseResult:
        """Give the reviews' findings their verdicts. Labels and outcomes are still to come."""
        reviews = [review for review in work.reviews if review.trial.error is None]
        try:
            for review in reviews:
                self._clear(review)
            for questions in self._questions(work, others) if reviews else ():
                self._put([question for question in questions if question.applies], reviews)
        except GitError as error:
            for review in reviews:
                review.trial.error = str(error)
        return work.result(self.stamp(work.case))

    def _questions(self, work: CaseInScoring, others: OtherTexts | None) -> list[list[Question]]:
        """In two rounds, as the second passes over a finding that reports a known bug."""
        history = self.histories[work.case.repository]
        return [
            [MatchQuestion(history, work.case)],
            [
                ForwardQuestion(self.validators(history), work, others),
                TruthQuestion(history, work.case, verifies=self.verifies),
            ],
        ]

    def _clear(self, review: ReadReview) -> None:
        """A review that has left the store comes with the verdicts of its record."""
        trial, has_judge = review.trial, self.judge is not None
        trial.unjudged = [x for x in trial.unjudged if has_judge and x == "reading"]
        trial.judged = has_judge and (review.earlier is None or review.earlier.judged)
        trial.verified = self.verifies
        for finding in (*trial.findings, *trial.dropped):
            finding.verdicts = Verdicts()

    def _put(self, questions: Sequence[Question], reviews: Sequence[ReadReview]) -> None:
        """None of these depends on another, so the judge gets them side by side."""
        pairs = list(product(questions, reviews))
        for question, review in pairs:
            question.estimate(review)
        if judge := self.judge:
            answered = judge.ledger.map(lambda pair: _ask(judge, *pair), pairs)
            for (question, review), is_answered in zip(pairs, answered, strict=True):
                if not is_answered:
                    review.trial.unjudged.append(question.name)


def _ask(judge: Model, question: Question, review: ReadReview) -> bool:
    try:
        question.ask(judge, review)
    except ModelError:
        return False
    return True
