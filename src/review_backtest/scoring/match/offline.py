"""Whether a finding describes the known bug, estimated by a small fitted model."""

from collections.abc import Sequence

from review_backtest.model.records import Finding
from review_backtest.model.verdicts import Verdict
from review_backtest.reading.repeats import concerns
from review_backtest.scoring.logistic import Logistic
from review_backtest.scoring.match.known_bug import KnownBug, Nearness, Sources
from review_backtest.scoring.match.signals import LONGEST_TEXT, MatchSignals, signals_of
from review_backtest.support.words import is_cjk, shared_words

MODEL = Logistic.named("match")

_ELSEWHERE = Verdict(
    value="other", score=0, reason="In a file that neither the bug commit nor its fix changed."
)


def match_offline(bug: KnownBug, findings: Sequence[Finding], sources: Sources) -> list[Verdict]:
    """A verdict for each finding of one review. Duplicates share the best of theirs."""
    places = [bug.nearness(finding, sources(finding.path)) for finding in findings]
    signals = signals_of(bug, findings, places)
    possible = [bug.may_be_in(f.path, exists=bool(sources(f.path))) for f in findings]
    verdicts = [
        _decide(bug, finding, signals[at], places[at]) if possible[at] else _ELSEWHERE
        for at, finding in enumerate(findings)
    ]
    for group in concerns(findings):
        own = (verdicts[at] for at in group)
        best = max(own, key=lambda v: (v.value == "same", v.value == "area", v.score or 0))
        for at in group:
            verdicts[at] = best
    return verdicts


def _decide(bug: KnownBug, finding: Finding, signals: MatchSignals, near: Nearness) -> Verdict:
    text, score = finding.text[:LONGEST_TEXT], MODEL.score(signals._asdict())
    is_same = score >= MODEL.threshold
    accounts = [account for account in (bug.statement, bug.fix_message) if account]
    foreign = bool(accounts) and all(is_cjk(text) != is_cjk(account) for account in accounts)
    # The model goes by shared words, so it cannot rule out the bug told in other ones.
    in_other_words = finding.is_serious and near.same_code
    unreadable = foreign and (near.same_code or not finding.line)
    remarks = {
        "It asks for what the fix did.": signals.quotes_fix,
        "It names the same kind of defect.": signals.defect >= 0.5,
        "It is a list of words, and makes no claim.": signals.word_list,
        "It is in another language than the case.": foreign,
    }
    parts = [_about_words(bug, text, is_same=is_same), _about_place(near)]
    parts += [remark for remark, holds in remarks.items() if holds]
    return Verdict(
        value="same" if is_same else "area" if near.same_code else "other",
        unsure=MODEL.is_unsure(score) or (not is_same and (in_other_words or unreadable)),
        score=round(score, 4),
        reason=" ".join(filter(None, parts)),
    )


def _about_words(bug: KnownBug, text: str, *, is_same: bool) -> str:
    if words := shared_words(text, {**bug.remedy, **bug.told}):
        return f"Shares {'' if is_same else 'too little '}with the bug: {words}."
    return "" if is_same else "Shares no word with the bug, beyond those of the change itself."


def _about_place(near: Nearness) -> str:
    inside = f" in {near.function}" if near.function else ""
    if near.lines == 0:
        return f"Cites the bug's lines{inside}."
    return f"Points at the bug's code{inside}." if near.same_code else ""
