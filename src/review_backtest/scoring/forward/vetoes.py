"""Why a commit that is near a finding, and alike in its words, may still not have addressed it."""

import re

from review_backtest.git.code.edits import edit_of, renamed
from review_backtest.git.code.tokens import NAME
from review_backtest.git.messages import is_repair, prose
from review_backtest.scoring.forward.candidates import Future, Site
from review_backtest.scoring.forward.concern import ANY_CODE, BESIDE, Concern
from review_backtest.scoring.forward.edits import edit_terms
from review_backtest.scoring.forward.signals import LaterCandidate
from review_backtest.support.words import terms

_CONDITION = re.compile(r"\W*+(?:if|unless|guard)\b")
_REASON_FOR_A_REVERT = 2  # terms of the concern


def veto(future: Future, site: Site, concern: Concern, candidate: LaterCandidate) -> str | None:
    """What speaks against the commit, as the end of a sentence about it."""
    signals = candidate.signals
    if why := future.undone.get(candidate.sha):
        return why
    message = prose(future.later.commits[candidate.sha].message)
    if signals.reverts:
        reason = terms(message) - terms(f"revert {future.change_words}")
        if len(concern.terms & reason) < _REASON_FOR_A_REVERT:
            return "reverts the change, and does not say that this concern was the reason"
    elif signals.own_fix:
        case = future.case
        own = concern.terms - terms(f"{case.title}\n{case.description}")
        if not _shares(concern, own, candidate, message):
            return "is the case's own fix, and the known bug explains all that they share"
    elif not (
        _shares(concern, concern.terms, candidate, message)
        or _mends_in_place(future, site, concern, candidate)
    ):
        return "shares only the code's names, and nothing of what is wrong with it"
    elif site.unchanged and not signals.in_file and not _mentions(concern, candidate, message):
        return "changes other files, with no mention of the cited function"
    return None


def _changed(concern: Concern, candidate: LaterCandidate) -> set[str] | None:
    """The terms that its edits brought or took. None if all that it does is to rename."""
    hunks = [hunk for hunk in candidate.hunks if edit_of(hunk).kind in concern.kinds]
    swaps = set() if "rename" in concern.kinds else renamed(candidate.hunks)
    edits = [edit for edit in map(edit_terms, hunks) if not edit.only_swaps(swaps)]
    if hunks and not edits and candidate.signals.intent <= 0:
        return None
    return {term for edit in edits for term in edit.changed}


def _shares(concern: Concern, own: set[str], candidate: LaterCandidate, message: str) -> bool:
    if candidate.signals.suggested:
        return True
    changed = _changed(concern, candidate)
    return changed is not None and bool(own & (changed | terms(message)))


def _mends_in_place(future: Future, site: Site, concern: Concern, found: LaterCandidate) -> bool:
    """With no word of the concern, it still repairs the cited lines or puts a guard before them."""
    if not found.signals.nearness or (changed := _changed(concern, found)) is None:
        return False
    names_it = bool(concern.said & changed) and found.signals.intent > 0
    if found.signals.rewrites and (names_it or found.sha in future.citing):
        return True
    # `Fix average` may be this repair, where `Fix rounding in average` is another.
    subject = prose(future.later.commits[found.sha].subject)
    if is_repair(subject) and terms(subject) <= concern.subject | ANY_CODE:
        return True
    return any(
        _CONDITION.match(line) and concern.said & terms(line)
        for near in site.nearby.get(found.sha, ())
        if not near.hunk.removed and near.gap <= BESIDE
        for line in near.hunk.added
    )


def _mentions(concern: Concern, candidate: LaterCandidate, message: str) -> bool:
    text = "\n".join([message, *(line for hunk in candidate.hunks for line in hunk.lines)])
    return not concern.function or concern.function in NAME.findall(text)
