"""The evidence that a finding reports the known bug.

Only a finding's own words count. Those that the reviewer was handed in the change do not, nor do
those that could be said of any change.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from review_backtest.model.records import Finding
from review_backtest.reading.repeats import concerns
from review_backtest.scoring.match.defects import defects_in
from review_backtest.scoring.match.known_bug import KnownBug, Nearness
from review_backtest.support.words import cosine, is_word_list, shared_worth

LONGEST_TEXT = 6000
_COMMON_TERMS = 0.3  # how fast a term loses worth as more of the review's findings use it
_FULL_CLAIM = 8  # words that no other finding has, from which one says something of its own
_TERSE = 4  # own words
_NO_LUCK = 0.4  # a likeness that no number of guesses would reach
_USUAL_VOLUME = 2  # serious findings


class MatchSignals(NamedTuple):
    account: float  # its likeness to the case's description and the fix's message
    remedy: float  # its likeness to the lines that the fix added
    quotes_fix: float  # it quotes code that the fix went on to write
    defect: float  # it names the bug's kind of defect, at the bug's lines
    nearness: float  # to the fixed lines, if it shares a word with the bug
    telling_place: float  # that nearness where the place says much, or the words can say little
    unplaced: float  # there is no place to go by
    unplaced_account: float  # so its likeness to the account must do
    minor: float  # the reviewer rates it below Important
    volume: float  # grows with the number of serious findings that cite a line
    word_list: float  # it is keywords, with no sentence


def signals_of(
    bug: KnownBug, findings: Sequence[Finding], places: Sequence[Nearness]
) -> list[MatchSignals]:
    """For each finding of one review."""
    texts = [finding.text[:LONGEST_TEXT] for finding in findings]
    said = [bug.own_terms(text) for text in texts]
    groups = concerns(findings)
    # What every finding talks about tells none of them apart.
    uses = Counter(term for group in groups for term in {t for at in group for t in said[at]})
    worth = {term: count**-_COMMON_TERMS for term, count in uses.items()}
    serious = sum(
        any(findings[at].is_serious and findings[at].line for at in group) for group in groups
    )
    # In a change that the fix mostly rewrote, any finding is near. But a bare "Revert" has no
    # words to share, and then the place is all that there is.
    telling = max(1 - bug.share_near_fix, math.exp(-math.fsum(bug.told.values()) / 4))
    known = {**bug.remedy, **bug.told}
    found = []
    for finding, text, own, near in zip(findings, texts, said, places, strict=True):
        account = max(cosine(own, told, worth) for told in (bug.stated, bug.told))
        closeness = 0 if near.lines is None else math.exp(-near.lines / 5)
        shared = shared_worth({term: worth[term] * own[term] for term in own}, known)
        unique = math.fsum(weight / uses[term] ** 2 for term, weight in own.items())
        # The fewer its other words, the more a finding rests on the kind that it names.
        brevity = min(1, unique / 2, _TERSE / max(1, len(own)))
        unplaced = not (finding.line and bug.fixed)
        signals = MatchSignals(
            account=account,
            remedy=cosine(own, bug.remedy, worth),
            quotes_fix=bug.is_mended_by(text),
            defect=closeness * brevity**2 * bool(bug.defects & defects_in(text)),
            nearness=closeness * min(1, shared),
            telling_place=closeness * telling * min(1, unique / _FULL_CLAIM),
            unplaced=unplaced,
            unplaced_account=unplaced * account,
            minor=not finding.is_serious,
            volume=math.log(max(1, serious / _USUAL_VOLUME)) * max(0, 1 - account / _NO_LUCK),
            word_list=is_word_list(text),
        )
        found.append(signals)
    return found
