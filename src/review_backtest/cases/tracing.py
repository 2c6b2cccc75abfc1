"""From a fix to the commit that introduced its bug."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from review_backtest.cases.evidence import Evidence, gather
from review_backtest.cases.stated import MENTIONED, Statement, statements
from review_backtest.history.repository import History

# A conditional logit, fitted by `benchmarks/trace.py --fit`. NONE stands for "none of these", so
# that the best of a poor lot does not look certain.
NONE = "none"
WEIGHTS = {
    "any_changed": 1.1,
    "changed": 0.9,
    "carried": 0.8,
    "preceded": 0.5,
    "restored": 0.8,
    "context": 1.0,
    "near": 1.1,
    "function": 2.5,
    "heading": 0.9,
    "names": 1.8,
    "swapped_names": 0.6,
    "words": 1.2,
    "files": 1.1,
    "age": -0.5,
    NONE: 2.4,
}
# The message is not part of that fit. These two are set by judgement.
STATED = 0.98
MENTION_BONUS = 2.5
SURE = 0.8  # below this, a traced case is a draft


@dataclass(frozen=True)
class Candidate:
    commit: str
    confidence: float
    reasons: tuple[str, ...]
    subject: str
    stated: bool = False  # the fix's message blames it


def trace(
    history: History, fix: str, *, ignore_message: bool = False, count: int = 5
) -> list[Candidate]:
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


def score(signals: Mapping[str, float], weights: Mapping[str, float] = WEIGHTS) -> float:
    return sum(weights[name] * value for name, value in signals.items())


def _ranked(
    history: History, evidence: Sequence[Evidence], said: Sequence[Statement]
) -> list[Candidate]:
    scores = {x.commit.sha: score(x.signals) for x in evidence}
    reasons = {x.commit.sha: tuple(x.reasons) for x in evidence}
    subjects = {x.commit.sha: x.commit.subject for x in evidence}
    # Of a pull request, the commit that the diff points to; failing that, its merge.
    named = {
        max(x.commits, key=lambda sha: scores.get(sha, -math.inf)): x
        for x in sorted(said, key=lambda x: x.firmness)
    }
    for sha, statement in named.items():
        scores[sha] = max(scores.get(sha, -math.inf), WEIGHTS[NONE] - 1) + MENTION_BONUS
        reasons[sha] = (f'the message says "{statement.quote}"', *reasons.get(sha, ()))
        subjects[sha] = history.commit(sha).subject
    total = sum(map(math.exp, [WEIGHTS[NONE], *scores.values()]))
    return [
        Candidate(
            sha,
            math.exp(scores[sha]) / total,
            reasons[sha],
            subjects[sha],
            stated=sha in named and named[sha].firmness > MENTIONED,
        )
        for sha in sorted(scores, key=lambda sha: -scores[sha])
    ]


def _stated_first(ranked: Sequence[Candidate], firm: Sequence[Statement]) -> list[Candidate]:
    """Each blamed commit is a culprit, for a bug can have several. `Fixes:` outranks prose."""
    firmness = {
        sha: x.firmness for x in sorted(firm, key=lambda x: x.firmness) for sha in x.commits
    }
    stated = sorted((x for x in ranked if x.stated), key=lambda x: -firmness[x.commit])
    others = [x for x in ranked if not x.stated]
    return [replace(x, confidence=STATED) for x in stated] + [
        replace(x, confidence=x.confidence * (1 - STATED)) for x in others
    ]
