"""Did a later commit address a finding, and was that a defect or a nit?"""

from functools import cached_property
from typing import ClassVar

from review_backtest.llm.model import Model
from review_backtest.llm.port import NotAskedError
from review_backtest.model.records import ScoredFinding
from review_backtest.model.verdicts import QuestionName, Verdict
from review_backtest.scoring.forward.chance import OtherTexts
from review_backtest.scoring.forward.judge import judge_forward
from review_backtest.scoring.forward.offline import CaseValidator, Validator
from review_backtest.scoring.question import CaseInScoring, ReadReview


class ForwardQuestion:
    """Following a finding through the history takes long, so a saved run's verdicts can be kept."""

    name: ClassVar[QuestionName] = "forward"
    applies = True

    def __init__(self, shared: Validator, work: CaseInScoring, others: OtherTexts | None) -> None:
        self._shared, self._work, self._others = shared, work, others

    def estimate(self, review: ReadReview) -> None:
        """Even the known bug gets a verdict, as a label may say that it is not."""
        kept, is_new = _kept(review), not review.earlier
        for group in review.concerns:
            verdicts = kept.get(group[0].key) if kept else None
            is_new |= not verdicts
            _add(group, *verdicts or [self._offline(group[0])])
        if is_new:
            self._work.later_commits = self._validator.later_commits
            self._work.too_recent = self._validator.too_recent
            self._validator.save()

    def ask(self, judge: Model, review: ReadReview) -> None:
        kept, groups, asked = _kept(review), [], []
        for group in review.concerns:
            first = group[0]
            if first.is_known_bug or first.key in kept:
                continue
            if shortlist := self._validator.lookup(first, first.text).shortlist:
                groups.append(group)
                asked.append((first, shortlist))
        verdicts = judge_forward(judge, self._shared.history, self._work.case, asked)
        for group, verdict in zip(groups, verdicts, strict=True):
            _add(group, verdict)
        if review.earlier and self.name in review.earlier.unjudged:
            raise NotAskedError("the verdicts that were kept lack the judge's")

    @cached_property
    def _validator(self) -> CaseValidator:
        return CaseValidator(self._shared, self._work.case)

    def _offline(self, finding: ScoredFinding) -> Verdict:
        """With its chance level: how often other cases' texts are validated at the same place."""
        lookup = self._validator.lookup(finding, finding.text)
        others = None if finding.is_known_bug else self._others
        texts = others.pick(self._work.case, finding) if others else []
        swapped = [self._validator.lookup(finding, text).validated for text in texts]
        return lookup.verdict(sum(swapped) / len(swapped) if swapped else None)


def _kept(review: ReadReview) -> dict[str, list[Verdict]]:
    findings = review.earlier.findings if review.earlier else []
    return {x.key: x.verdicts.forward for x in findings if x.verdicts.forward}


def _add(group: list[ScoredFinding], *verdicts: Verdict) -> None:
    for finding in group:
        finding.verdicts.forward += verdicts
