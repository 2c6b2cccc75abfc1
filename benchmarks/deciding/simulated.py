"""A made-up reviewer that is random in every way that the gate and `drift` look at."""

import math
import random
from dataclasses import dataclass, replace
from statistics import fmean

from review_backtest.model.records import CaseResult, ScoredFinding, Trial
from review_backtest.model.run import JudgeUse, ReviewerInfo, Run
from review_backtest.runs.metrics import summarise
from review_backtest.support.usage import Usage

KNOWN_BUG = ScoredFinding(text="the known bug", match="same")
OTHERS = [ScoredFinding(text="another", forward=each) for each in ("unvalidated", "validated")]
# Each case's hit rate is drawn from a Beta distribution with these two parameters.
MIXES = {
    "usual": (0.5, 0.3),  # recall 62%, and most cases are nearly always or nearly never caught
    "steady": (0.15, 0.1),
    "strong": (1.2, 0.3),
    "weak": (0.3, 0.45),
    "erratic": (1, 1),  # every hit rate is as likely
}


@dataclass(frozen=True)
class Case:
    number: int
    clean: bool
    rate: float  # of hits, or for a clean case of false alarms
    lines: int
    effort: float  # what its size does not explain
    chatter: float  # other findings in an average review
    validity: float
    defect_rates: tuple[float, ...]  # how often each of its other defects is found


@dataclass(frozen=True)
class Reviewer:
    cases: tuple[Case, ...]
    tokens: float = 1
    slowness: float = 1
    chatter: float = 1
    sharpness: float = 1  # it scales how often the other defects are found

    @classmethod
    def draw(cls, rng: random.Random, bugs: int, clean: int = 0, mix: str = "usual") -> "Reviewer":
        cases = (
            Case(
                number=number,
                clean=number > bugs,
                rate=rng.betavariate(*((0.5, 1.5) if number > bugs else MIXES[mix])),
                lines=math.ceil(rng.lognormvariate(4.5, 1.2)),
                effort=rng.lognormvariate(0, 0.3),
                chatter=rng.gammavariate(3, 1),
                validity=rng.betavariate(1, 2),
                defect_rates=tuple(
                    rng.betavariate(*MIXES[mix])
                    for _ in range(_poisson(rng, rng.expovariate(1 / 1.3)))
                ),
            )
            for number in range(1, bugs + clean + 1)
        )
        return cls(tuple(cases))

    @property
    def recall(self) -> float:
        return fmean(case.rate for case in self.cases if not case.clean)

    def with_rates(self, change) -> "Reviewer":
        cases = (case if case.clean else replace(case, rate=change(case)) for case in self.cases)
        return replace(self, cases=tuple(cases))

    def dropped(self, points: float) -> "Reviewer":
        """Every case's hit rate shrinks in proportion, so that none is lost outright."""
        kept = max(0, 1 - points / 100 / self.recall)
        return self.with_rates(lambda case: case.rate * kept)

    def run(
        self, rng: random.Random, trials: int, only=None, first: int = 1, name: str = ""
    ) -> Run:
        day = rng.lognormvariate(0, 0.1)  # the provider's load, which a whole run shares
        cases = [
            CaseResult(
                number=case.number,
                kind="clean" if case.clean else "bug",
                bug_commit=f"{case.number:07x}" * 5,
                diff_lines=case.lines,
                trials=[self._review(rng, case, first + n, day) for n in range(trials)],
            )
            for case in self.cases
            if only is None or case.number in only
        ]
        return Run(
            id=name,
            reviewer=ReviewerInfo(name="simulated", version="1"),
            scorer_version=1,
            suite_version="1",
            history_tip="0" * 40,
            trials=trials,
            judge=JudgeUse(name="simulated"),
            summary=summarise(cases),
            cases=cases,
        )

    def _review(self, rng: random.Random, case: Case, number: int, day: float) -> Trial:
        hit = rng.random() < case.rate
        count = _poisson(rng, case.chatter * self.chatter * rng.gammavariate(5, 0.2))
        findings = [OTHERS[rng.random() < case.validity] for _ in range(count)]
        defects = sum(rng.random() < rate * self.sharpness for rate in case.defect_rates)
        work = case.effort * rng.lognormvariate(0, 0.35) * (3 if rng.random() < 0.03 else 1)
        read = round((20_000 + 60 * case.lines) * work * self.tokens)
        written = round((1500 + 250 * count) * math.sqrt(work) * rng.lognormvariate(0, 0.25))
        stall = rng.expovariate(1 / 120) if rng.random() < 0.05 else 0
        return Trial(
            number=number,
            outcome=(("missed", "detected"), ("quiet", "false_alarm"))[case.clean][hit],
            findings=[KNOWN_BUG] * (hit and not case.clean) + findings,
            defects_found=None if case.clean else hit + defects,
            review=f"{rng.getrandbits(64):x}",
            usage=Usage(
                input_tokens=read,
                output_tokens=written,
                cost=(3 * read + 15 * written) / 1e6,
                seconds=(10 * work + written / 50) * day * self.slowness + stall,
            ),
        )


def _poisson(rng: random.Random, mean: float) -> int:
    count, waited = 0, rng.expovariate(1)
    while waited < mean:
        count, waited = count + 1, waited + rng.expovariate(1)
    return count
