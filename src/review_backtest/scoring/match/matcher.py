"""Putting the known-bug question to a case's reviews: offline, and then to the judge."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

from review_backtest.git.repository import History
from review_backtest.llm.port import ModelError
from review_backtest.model.records import CaseResult, Finding, ScoredFinding, Trial
from review_backtest.model.verdicts import Verdicts
from review_backtest.scoring.match.judge import judge_matches, rest_of_review
from review_backtest.scoring.match.known_bug import KnownBug, source_lines
from review_backtest.scoring.match.offline import match_offline
from review_backtest.scoring.match.siblings import beside_sibling
from review_backtest.support.errors import GitError

if TYPE_CHECKING:
    from review_backtest.llm.model import Model


class Matcher:
    """Sets a case's reviews against its own bug, and against those of its siblings."""

    def __init__(self, history: History, judge: "Model | None", case: CaseResult) -> None:
        self._history, self._judge, self._case = history, judge, case
        self._sources = cache(partial(source_lines, history, case.bug_commit))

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

    def match(self, trial: Trial, text: str) -> None:
        for findings in filter(None, (trial.findings, trial.dropped)):
            self._offline(findings)
        trial.has_unscored_text = not self._judge and bool(rest_of_review(text, trial.findings))
        if not self._judge:
            return
        read = [*trial.findings, *trial.dropped]
        # A withdrawn finding's `duplicate_of` is no position in this list.
        asked: list[Finding] = [*trial.findings]
        asked += [finding.model_copy(update={"duplicate_of": None}) for finding in trial.dropped]
        bugs: list[tuple[int | None, KnownBug]] = [(None, self._own), *self._siblings.items()]
        for number, bug in bugs:
            try:
                judged = judge_matches(self._judge, bug, asked, text, self._sources)
            except ModelError:
                if number is None:
                    trial.unjudged.append("match")
                continue
            for finding, verdict in zip(read, judged.verdicts, strict=True):
                found = finding.verdicts
                (found.match if number is None else found.siblings[number]).append(verdict)
            for passage, verdict in judged.overlooked if number is None else ():
                verdicts = Verdicts(match=[verdict])
                trial.findings.append(ScoredFinding(**passage.model_dump(), verdicts=verdicts))

    def _offline(self, findings: Sequence[ScoredFinding]) -> None:
        own = match_offline(self._own, findings, self._sources)
        for number, bug in self._siblings.items():
            for at, theirs in enumerate(match_offline(bug, findings, self._sources)):
                finding = findings[at]
                near = self._own.nearness(finding, self._sources(finding.path))
                own[at] = beside_sibling(own[at], theirs, number, is_near=near.same_code)
                finding.verdicts.siblings[number] = [theirs]
        for finding, verdict in zip(findings, own, strict=True):
            finding.verdicts.match.append(verdict)
