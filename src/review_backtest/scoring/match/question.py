"""Does a finding report the case's known bug, or that of another case on the same change?"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import ClassVar

from review_backtest.git.repository import History
from review_backtest.llm.model import Model
from review_backtest.llm.port import ModelError
from review_backtest.model.records import Finding, ScoredFinding, SuiteCase
from review_backtest.model.verdicts import QuestionName, Verdict, Verdicts
from review_backtest.reading.spans import locate
from review_backtest.scoring.match.judge import judge_matches, rest_of_review
from review_backtest.scoring.match.known_bug import KnownBug, source_lines
from review_backtest.scoring.match.offline import match_offline
from review_backtest.scoring.question import ReadReview
from review_backtest.support.errors import GitError

_CLEARLY_BETTER = 0.1  # by this much, a finding that resembles two bugs belongs to one


class MatchQuestion:
    name: ClassVar[QuestionName] = "match"

    def __init__(self, history: History, case: SuiteCase) -> None:
        self._history, self._case = history, case
        self._sources = cache(partial(source_lines, history, case.bug_commit))

    @property
    def applies(self) -> bool:
        return self._case.kind == "bug"

    def estimate(self, review: ReadReview) -> None:
        trial = review.trial
        for findings in filter(None, (trial.findings, trial.dropped)):
            self._offline(findings)
        trial.has_unscored_text = bool(rest_of_review(review.text, trial.findings))

    def ask(self, judge: Model, review: ReadReview) -> None:
        """Each bug is asked about, even if the judge fails on another."""
        trial, failure = review.trial, None
        trial.has_unscored_text = False
        read = [*trial.findings, *trial.dropped]
        # A withdrawn finding's `duplicate_of` is no position in this list.
        asked: list[Finding] = [*trial.findings]
        asked += [finding.model_copy(update={"duplicate_of": None}) for finding in trial.dropped]
        bugs: list[tuple[int | None, KnownBug]] = [(None, self._own), *self._siblings.items()]
        for number, bug in bugs:
            try:
                judged = judge_matches(judge, bug, asked, review.text, self._sources)
            except ModelError as error:
                failure = error
                continue
            for finding, verdict in zip(read, judged.verdicts, strict=True):
                found = finding.verdicts
                (found.match if number is None else found.siblings[number]).append(verdict)
            for passage, verdict in judged.overlooked if number is None else ():
                locate([passage], review.files)
                verdicts = Verdicts(match=[verdict])
                trial.findings.append(ScoredFinding(**passage.model_dump(), verdicts=verdicts))
        if failure:
            raise failure

    @cached_property
    def _own(self) -> KnownBug:
        return KnownBug.read(self._history, self._case)

    @cached_property
    def _siblings(self) -> dict[int, KnownBug]:
        bugs = {}
        for other in self._case.siblings:
            facts = {"title": other.id.title, "description": other.description}
            with suppress(GitError):  # which is reported with that case
                twin = self._case.model_copy(update=facts | {"fix_commit": other.id.fix})
                bugs[other.number] = KnownBug.read(self._history, twin)
        return bugs

    def _offline(self, findings: Sequence[ScoredFinding]) -> None:
        own = match_offline(self._own, findings, self._sources)
        for number, bug in self._siblings.items():
            for at, theirs in enumerate(match_offline(bug, findings, self._sources)):
                finding = findings[at]
                near = self._own.nearness(finding, self._sources(finding.path))
                own[at] = _beside_sibling(own[at], theirs, number, is_near=near.same_code)
                finding.verdicts.siblings[number] = [theirs]
        for finding, verdict in zip(findings, own, strict=True):
            finding.verdicts.match.append(verdict)


def _beside_sibling(own: Verdict, sibling: Verdict, number: int, *, is_near: bool) -> Verdict:
    """The offline verdict on a case's own bug, given the one on the bug of Case `number`."""
    if sibling.value != "same" or (sibling.score or 0) - (own.score or 0) < _CLEARLY_BETTER:
        return own
    return Verdict(
        value="area" if is_near else "other",
        unsure=own.value == "same" or (own.unsure and sibling.unsure),
        reason=f"Names the bug of Case {number}.",
        score=own.score,
    )
