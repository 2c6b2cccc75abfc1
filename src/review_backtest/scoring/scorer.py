"""Putting the questions to a case's reviews: first offline, then of the judge."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

from review_backtest.git.repositories import Histories
from review_backtest.git.repository import History
from review_backtest.llm.port import ModelError
from review_backtest.model.records import CaseResult, ScoredFinding, Trial
from review_backtest.model.verdicts import Verdict, Verdicts
from review_backtest.reading.repeats import concerns
from review_backtest.scoring.forward.chance import OtherTexts
from review_backtest.scoring.forward.judge import judge_forward
from review_backtest.scoring.forward.offline import CaseValidator, Shortlisted, Validator
from review_backtest.scoring.match.matcher import Matcher
from review_backtest.scoring.truth.evidence import replaced_code
from review_backtest.scoring.truth.judge import CLAIMS_PER_CALL, Verifier
from review_backtest.scoring.truth.verifying import open_verifier
from review_backtest.support.errors import GitError
from review_backtest.support.files import digest

if TYPE_CHECKING:
    from review_backtest.llm.model import Model

# Raise it with any change that can move a verdict. The test of frozen scores notices if not.
SCORER_VERSION = 5


Validators = Callable[[History], Validator]


def new_validators() -> Validators:
    """One for each repository. Scorers that share them read its later commits only once."""
    return cache(lambda history: Validator(history, SCORER_VERSION))


class Scorer:
    """Safe to share between threads. It knows no labels, and changes nothing it is given."""

    def __init__(
        self,
        histories: Histories,
        judge: "Model | None" = None,
        validators: Validators | None = None,
        *,
        verifies: bool = False,
    ) -> None:
        self.histories, self.judge, self.verifies = histories, judge, verifies and bool(judge)
        self.validators = validators or new_validators()

    def stamp(self, case: CaseResult) -> str:
        """Two results with one stamp were scored by the same case, rules and judge."""
        siblings = [x.model_dump(exclude={"severity"}) for x in case.siblings]
        facts = repr(case.id), case.description, siblings
        return digest(SCORER_VERSION, case.kind, facts, self.judge and self.judge.identity)

    def score(
        self,
        case: CaseResult,
        texts: Mapping[int, str] = {},
        others: OtherTexts | None = None,
        *,
        keep_forward: bool = False,
    ) -> CaseResult:
        """A copy of the case, with new verdicts. `texts` has each trial's review as written.

        With `keep_forward`, a finding that has forward verdicts keeps them, which is far quicker.
        """
        scored = case.model_copy(deep=True, update={"scored_as": self.stamp(case)})
        trials = [trial for trial in scored.trials if trial.error is None]
        not_asked_here = ("reading", "forward") if keep_forward else ("reading",)
        if not trials:
            return scored
        try:
            history = self.histories[case.repository]
            matcher = Matcher(history, self.judge, scored)
            for trial in trials:
                trial.unjudged = [x for x in trial.unjudged if self.judge and x in not_asked_here]
                trial.judged = bool(self.judge) and (trial.judged or not keep_forward)
                for finding in (*trial.findings, *trial.dropped):
                    finding.verdicts = Verdicts(forward=finding.verdicts.forward * keep_forward)
                if case.kind == "bug":
                    matcher.match(trial, texts.get(trial.number, ""))
            lacking = any(not f.verdicts.forward for trial in trials for f in trial.findings)
            if lacking or not keep_forward:
                self._follow(scored, trials, others)
            verifier = open_verifier(history, self.judge) if self.judge and self.verifies else None
            for trial in trials:
                trial.verified = self.verifies
                if verifier and not _verify(verifier, scored, trial):
                    trial.unjudged.append("truth")
        except GitError as error:
            for trial in trials:
                trial.error = str(error)
        return scored

    def _follow(self, case: CaseResult, trials: Sequence[Trial], others: OtherTexts | None) -> None:
        """Even the known bug gets an offline forward verdict, as a label may say that it is not."""
        history = self.histories[case.repository]
        validator = CaseValidator(self.validators(history), case)
        case.later_commits, case.too_recent = validator.later_commits, validator.too_recent
        for trial in trials:
            open_to_judge = []
            for group in ([trial.findings[at] for at in x] for x in concerns(trial.findings)):
                first = group[0]
                if first.verdicts.forward:
                    continue
                lookup, is_extra = validator.lookup(first, first.text), not first.is_known_bug
                texts = others.pick(case, first) if others and is_extra else []
                swapped = [validator.lookup(first, text).validated for text in texts]
                _add(group, lookup.verdict(sum(swapped) / len(swapped) if swapped else None))
                if is_extra and lookup.shortlist:
                    open_to_judge.append((group, lookup.shortlist))
            is_whole = not self.judge or _judge(self.judge, history, case, open_to_judge)
            if not is_whole and "forward" not in trial.unjudged:
                trial.unjudged.append("forward")
        validator.save()


def _judge(
    model: "Model",
    history: History,
    case: CaseResult,
    shortlists: Sequence[tuple[list[ScoredFinding], list[Shortlisted]]],
) -> bool:
    """Add the judge's forward verdicts, and say whether it gave them all."""
    asked = [(group[0], commits) for group, commits in shortlists]
    try:
        for at, verdict in enumerate(judge_forward(model, history, case, asked)):
            _add(shortlists[at][0], verdict)
    except ModelError:
        return False
    return True


def _verify(verifier: Verifier, case: CaseResult, trial: Trial) -> bool:
    """Add the judge's truth verdicts on the other findings, and say whether it answered."""
    groups = [[trial.findings[at] for at in group] for group in concerns(trial.findings)]
    groups = [group for group in groups if not group[0].is_known_bug]
    for start in range(0, len(groups), CLAIMS_PER_CALL):
        batch = groups[start : start + CLAIMS_PER_CALL]
        claims = [group[0] for group in batch]
        before = replaced_code(verifier.history, case.change, claims)
        try:
            rulings = verifier.check(case.bug_commit, claims, before)
        except ModelError:
            return False
        for group, ruling in zip(batch, rulings, strict=True):
            for finding in group:
                finding.verdicts.truth += filter(None, [ruling.verdict])
    return True


def _add(group: Sequence[ScoredFinding], forward: Verdict) -> None:
    for finding in group:
        finding.verdicts.forward.append(forward)
