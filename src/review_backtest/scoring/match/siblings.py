"""Cases on one change share their reviews, so a finding may name another case's bug."""

from review_backtest.model.verdicts import Verdict

_CLEARLY_BETTER = 0.1  # by this much, a finding that resembles two bugs belongs to one


def beside_sibling(own: Verdict, sibling: Verdict, number: int, *, is_near: bool) -> Verdict:
    """The offline verdict on a case's own bug, given the one on the bug of Case `number`."""
    if sibling.value != "same" or (sibling.score or 0) - (own.score or 0) < _CLEARLY_BETTER:
        return own
    return Verdict(
        value="area" if is_near else "other",
        unsure=own.value == "same" or (own.unsure and sibling.unsure),
        reason=f"Names the bug of Case {number}.",
        score=own.score,
    )
