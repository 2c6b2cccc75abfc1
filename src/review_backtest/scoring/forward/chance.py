"""Other cases' texts, with which the chance level of forward validation is measured."""

import random
from collections.abc import Sequence

from review_backtest.model.records import Finding, SuiteCase
from review_backtest.scoring.question import CaseInScoring

_DRAWS = 2


class OtherTexts:
    def __init__(self, cases: Sequence[CaseInScoring]) -> None:
        texts: dict[str, set[str]] = {}
        for work in cases:
            said = {f.text for trial in work.trials if trial.error is None for f in trial.findings}
            if said:
                texts.setdefault(work.case.bug_commit, set()).update(said)
        self._position = {commit: at for at, commit in enumerate(sorted(texts))}
        self._texts = [sorted(texts[commit]) for commit in self._position]

    def pick(self, case: SuiteCase, finding: Finding) -> list[str]:
        """Findings on other bug commits, the same ones in every run of the same reviews."""
        count, own = len(self._texts), self._position.get(case.bug_commit)
        if own is None:
            return []
        draw = random.Random(
            f"{case.bug_commit} {finding.location} {finding.text}".encode(errors="replace")
        )
        steps = draw.sample(range(1, count), min(_DRAWS, count - 1))
        return [draw.choice(self._texts[(own + step) % count]) for step in steps]
