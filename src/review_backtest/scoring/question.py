"""What a question about findings is, and what it is put to.

To add one: give it a name and a list of verdicts in model/verdicts.py, write a class like those in
`match/`, `forward/` and `truth/`, and list it in `Scorer._questions`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

from review_backtest.llm.model import Model
from review_backtest.model.records import CaseResult, ScoredFinding, SuiteCase, Trial
from review_backtest.model.verdicts import QuestionName
from review_backtest.reading.repeats import concerns


@dataclass(frozen=True)
class ReadReview:
    """A review that has been split into findings. The questions add verdicts to its trial."""

    trial: Trial
    text: str = ""  # all of it, without secrets
    files: Mapping[str, str] = field(default_factory=dict)  # as stored, for spans
    # The same review in a saved run, if its forward verdicts are to be kept.
    earlier: Trial | None = None

    @property
    def concerns(self) -> list[list[ScoredFinding]]:
        """Each finding, followed by its duplicates."""
        findings = self.trial.findings
        return [[findings[at] for at in group] for group in concerns(findings)]


@dataclass
class CaseInScoring:
    """A case of the suite with its reviews, on the way to being a run's `CaseResult`."""

    case: SuiteCase
    reviews: Sequence[ReadReview]
    later_commits: int | None = None
    too_recent: bool = False

    @property
    def trials(self) -> list[Trial]:
        return [review.trial for review in self.reviews]

    def result(self, stamp: str) -> CaseResult:
        return CaseResult(
            **{name: getattr(self.case, name) for name in SuiteCase.model_fields},
            scored_as=stamp,
            later_commits=self.later_commits,
            too_recent=self.too_recent,
            trials=self.trials,
        )


class Question(Protocol):
    """It is made for one case, and then put to each of that case's reviews."""

    name: ClassVar[QuestionName]

    @property
    def applies(self) -> bool:
        """Whether this case's reviews are asked it at all."""

    def estimate(self, review: ReadReview) -> None:
        """Add the verdicts that can be had offline."""

    def ask(self, judge: Model, review: ReadReview) -> None:
        """Put its prompt to the judge, check the answer, and add those verdicts.

        Raises ModelError if any is missing.
        """
