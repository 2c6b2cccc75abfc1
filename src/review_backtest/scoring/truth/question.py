"""Under --verify: is what a finding says true of the code?"""

from typing import ClassVar

from review_backtest.git.repository import History
from review_backtest.llm.model import Model
from review_backtest.model.records import SuiteCase
from review_backtest.model.verdicts import QuestionName
from review_backtest.scoring.question import ReadReview
from review_backtest.scoring.truth.evidence import replaced_code
from review_backtest.scoring.truth.judge import CLAIMS_PER_CALL, open_verifier


class TruthQuestion:
    name: ClassVar[QuestionName] = "truth"

    def __init__(self, history: History, case: SuiteCase, *, verifies: bool) -> None:
        self._history, self._case = history, case
        self.applies = verifies

    def estimate(self, review: ReadReview) -> None:
        """Only a judge can read the code, so there is no offline verdict."""

    def ask(self, judge: Model, review: ReadReview) -> None:
        verifier = open_verifier(self._history, judge)
        groups = [group for group in review.concerns if not group[0].is_known_bug]
        for start in range(0, len(groups), CLAIMS_PER_CALL):
            batch = groups[start : start + CLAIMS_PER_CALL]
            claims = [group[0] for group in batch]
            before = replaced_code(self._history, self._case.change, claims)
            rulings = verifier.check(self._case.bug_commit, claims, before)
            for group, ruling in zip(batch, rulings, strict=True):
                for finding in group:
                    finding.verdicts.truth += filter(None, [ruling.verdict])
