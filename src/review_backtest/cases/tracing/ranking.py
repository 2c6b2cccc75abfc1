"""From a fix to the commit that introduced its bug."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from review_backtest.cases.tracing.evidence import Evidence, gather
from review_backtest.cases.tracing.stated import MENTIONED, Statement, statements
from review_backtest.git.repository import History

# A conditional logit, fitted by `benchmarks/cases/trace.py --fit`. NONE stands for "none of these",
# so that the best of a poor lot does not look certain.
NONE = "none"
WEIGHTS = {
    "any_changed": 1.41,
    "changed": 0.69,
    "carried": 0.45,
    "preceded": 0.77,
    "restored": 2.21,
    "context": 1.20,
    "near": 1.06,
    "function": 2.82,
    "uses": 0.45,
    "heading": 0.69,
    "names": 1.76,
    "swapped_names": 0.63,
    "words": 1.14,
    "files": 1.13,
    "created": -1.55,
    "age": -0.36,
    "newer": -0.34,
    NONE: 2.46,
}
# The message is not part of that fit. These two are set by judgement.
STATED = 0.98
MENTION_ODDS = 12  # a mention that does not blame multiplies a commit's odds by this
SURE = 0.9  # below this, the judge looks for the culprit itself


@dataclass(frozen=True)
class Culprit:
    commit: str
    confidence: float
    reasons: tuple[str, ...]
    subject: str
    stated: bool = False  # the fix's message blames it
    inherited: bool = False  # it only edited the lines, so the fault may be older
    paths: tuple[str, ...] = ()  # the files that tie it to the fix

    @property
    def how_found(self) -> str:
        if self.stated or not self.confidence:
            return "named by the fix" if self.stated else "found by the judge"
        return f"traced ({self.confidence:.0%})"

    @property
    def is_sure(self) -> bool:
        return self.confidence >= SURE and not self.inherited


def trace(
    history: History, fix: str, *, ignore_message: bool = False, count: int = 5
) -> list[Culprit]:
    """The likeliest culprits, best first. Call `history.index()` before, for speed."""
    commit = history.commit(fix)
    said = [] if ignore_message else statements(history, commit)
    firm = [statement for statement in said if statement.firmness > MENTIONED]
    settled = count == 1 and len({statement.commits for statement in firm}) == 1
    evidence = [] if settled and len(firm[0].commits) == 1 else gather(history, commit)
    ranked = _ranked(history, evidence, said)
    if firm:
        ranked = _stated_first(ranked, firm)
    return [replace(x, confidence=round(x.confidence, 3)) for x in ranked[:count]]


def chances(evidence: Sequence[Evidence], weights: Mapping[str, float]) -> dict[str, float]:
    """The chance of each suspect, and of NONE, going by the diff alone."""
    odds = {NONE: math.exp(weights[NONE])}
    for x in evidence:
        odds[x.commit.sha] = math.exp(sum(weights[name] * x.signals[name] for name in x.signals))
    plain = max(evidence, key=lambda x: (x.least_confidence, x.commit.time), default=None)
    if plain:
        sha, least = plain.commit.sha, plain.least_confidence
        odds[sha] = max(odds[sha], (sum(odds.values()) - odds[sha]) * least / (1 - least))
    total = sum(odds.values())
    return {sha: value / total for sha, value in odds.items()}


def _ranked(
    history: History, evidence: Sequence[Evidence], said: Sequence[Statement]
) -> list[Culprit]:
    odds = chances(evidence, WEIGHTS)
    none = odds.pop(NONE)
    reasons = {x.commit.sha: tuple(x.reasons) for x in evidence}
    subjects = {x.commit.sha: x.commit.subject for x in evidence}
    paths = {x.commit.sha: x.paths for x in evidence}
    # Of a pull request, the commit that the diff points to; failing that, its merge.
    named = {
        max(x.commits, key=lambda sha: odds.get(sha, 0)): x
        for x in sorted(said, key=lambda x: x.firmness)
    }
    for sha, statement in named.items():
        odds[sha] = max(odds.get(sha, 0), none / 3) * MENTION_ODDS
        verb = "says" if statement.firmness > MENTIONED else "mentions"
        reasons[sha] = (f'the message {verb} "{statement.quote}"', *reasons.get(sha, ()))
        subjects[sha] = history.commit(sha).subject
    total = none + sum(odds.values())
    return [
        Culprit(
            sha,
            odds[sha] / total,
            reasons[sha],
            subjects[sha],
            stated=sha in named and named[sha].firmness > MENTIONED,
            inherited=sha not in named
            and any(x.inherited for x in evidence if x.commit.sha == sha),
            paths=paths.get(sha, ()),
        )
        for sha in sorted(odds, key=lambda sha: -odds[sha])
    ]


def _stated_first(ranked: Sequence[Culprit], firm: Sequence[Statement]) -> list[Culprit]:
    """Each blamed commit is a culprit, for a bug can have several. `Fixes:` outranks prose."""
    firmness = {
        sha: x.firmness for x in sorted(firm, key=lambda x: x.firmness) for sha in x.commits
    }
    stated = sorted((x for x in ranked if x.stated), key=lambda x: -firmness[x.commit])
    others = [x for x in ranked if not x.stated]
    return [replace(x, confidence=STATED) for x in stated] + [
        replace(x, confidence=x.confidence * (1 - STATED)) for x in others
    ]
