"""How plainly a fix's own words say what goes wrong. Without a judge, nothing else will say it."""

import re
from enum import IntEnum

from review_backtest.cases.mining.describing import FAULT, REMEDY, is_revert, reason_of_revert
from review_backtest.cases.mining.prose import MAX_TEXT, telling_terms
from review_backtest.support.words import is_cjk

# Telling terms that a sentence needs beside its symptom.
WITH_A_KIND = 1
WITH_A_CIRCUMSTANCE = 2  # or with a concrete symptom
WITH_NEITHER = 4
AMPLE_TERMS = 6

_AREA = re.compile(r"^(?:(?:\[[^\]]{1,40}\]:?|[^\s:]{1,40}:) +){1,3}")
# A kind of fault tells the mechanism.
_KIND = re.compile(
    r"\b(?:(?:mem)?leak\w*|overflow\w*|underflow\w*|deadlock\w*|races?|off.by.one|use.after.free"
    r"|double(?:-\w+| free| \w+ing)|twice|infinite|uninitiali[sz]ed|dereferenc\w*"
    r"|out.of.(?:bounds|range)|by zero|bypass\w*)\b|(?-i:\b[A-Z]\w{1,40}(?:Error|Exception)\b)",
    re.I,
)
# These could be said of most bugs, unlike "it drops" or "it refuses".
_GENERIC = re.compile(
    r"\b(?:crash|panic|segfault|fail|wrong|incorrect|erroneous|improper|unexpected|not work|double)"
    r"\w*",
    re.I,
)
_ONLY_A_VERDICT = re.compile(r"\b(?:broke|break(?:s|ing)|mistakes?|(?:in)?consisten\w*)\b", re.I)
# How the code behaved. In an order, such as "Use x instead of y", these tell the remedy.
_CONDUCT = re.compile(
    r"\b(?:instead of|rather than|no longer|never|always|even (?:if|when|though)|previously"
    r"|used to|would|caus(?:e[sd]|ing)|le(?:d|ads?) to|result(?:s|ed|ing) in"
    r"|(?:is|are|was|were|does|did|could)(?: not|n't)|returned|raised"
    r"|(?:was|were) (?:\w+ )?\w+(?:ed|ing|[ewo]n|t))\b",
    re.I,
)
_IT_DID = re.compile(
    r"(?:^|[:,;] )(?:it|they|which) (?:\w+ly |never |always )?"
    r"(?!is\b|was\b|seems\b|has\b|needs\b)(?:\w+(?:ed|[^s]s|[^o]t)|did|gave|got|made|read|took)\b",
    re.I,
)
_CONDITION = re.compile(r"(?i)(?<!even )\b(?:when|if|unless)\b[^,;:]*")
_CIRCUMSTANCE = re.compile(
    r"\b(?:when\w*|if|unless|after|before|while|during|because|so|on|with|without|for|at|instead"
    r"|rather)\b|[:;] ",
    re.I,
)
# Of the author, the tests or the commit itself, and so not of the product.
_ASIDE = re.compile(r"(?i)\b(?:i|my|tests?|testing|ci|flak[ey]\w*|this (?:commit|patch|pr))\b")


class Clarity(IntEnum):
    VAGUE = 0  # it names an area, a remedy, or only that something is wrong
    PLAIN = 1  # one sentence has a symptom, and enough to tell it from others
    AMPLE = 2  # it also tells when or why


def clarity(description: str) -> Clarity:
    text = re.sub(r"https?://\S+", "", description[:MAX_TEXT])
    reverts = is_revert(text)
    text = reason_of_revert(text) if reverts else _AREA.sub("", text)
    if is_cjk(text):  # the words above are English, so only its length can speak
        return Clarity(len(telling_terms(text)) >= WITH_NEITHER)
    sentences = enumerate(re.split(r"(?<=[.!?]) ", text))
    best = max(_of_sentence(x, has_a_subject=reverts or at > 0) for at, x in sentences)
    # Many reverts are a change of mind, which a short "it did not help" tells as well.
    return Clarity.VAGUE if reverts and best < Clarity.AMPLE and not FAULT.search(text) else best


def _of_sentence(sentence: str, *, has_a_subject: bool) -> Clarity:
    """Below a subject, a sentence can be shorter, since the subject has set the scene."""
    if sentence.rstrip(".").endswith("…"):
        return Clarity.VAGUE
    sentence = _ONLY_A_VERDICT.sub("", sentence)
    is_order = REMEDY.match(sentence) and not sentence.lower().startswith("fix")
    claim = _CONDITION.sub("", sentence)
    tells_conduct = not is_order and bool(_CONDUCT.search(claim) or _IT_DID.search(claim))
    if _ASIDE.search(sentence) or not (tells_conduct or FAULT.search(sentence)):
        return Clarity.VAGUE
    detail = len(telling_terms(FAULT.sub("", sentence)))
    has_kind, has_circumstance = _KIND.search(sentence), _CIRCUMSTANCE.search(sentence)
    if has_circumstance and not is_order and detail >= (WITH_NEITHER if has_kind else AMPLE_TERMS):
        return Clarity.AMPLE
    is_concrete = has_a_subject or FAULT.search(_GENERIC.sub("", sentence))
    is_placed = has_circumstance or (is_concrete and not is_order)
    needed = WITH_A_KIND if has_kind else WITH_A_CIRCUMSTANCE if is_placed else WITH_NEITHER
    return Clarity(detail >= needed)
