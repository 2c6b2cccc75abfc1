"""The final test: does the winner beat the original, in fresh reviews of untouched cases?"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from pydantic import BaseModel

from review_backtest.deciding.significance import ALPHA, sign_flip

Verdict = Literal["gain", "trade-off", "not shown", "worse", "untested"]

MOST_TRIALS = 3
_SHARE = 0.25  # of the reviews, which further trials may bring the test up to


@dataclass(frozen=True)
class Paired:
    """One case's mean over its trials, with the original and with the winner."""

    change: Hashable
    before: Fraction
    after: Fraction


class Shift(BaseModel):
    before: float
    after: float
    change: float
    p_value: float  # two-sided
    gain_shown: bool = False

    @property
    def is_clear(self) -> bool:
        """Chance makes a clear *rise* in half of ALPHA, so in either of two metrics in ALPHA."""
        return self.p_value < ALPHA


def shift_of(cases: Sequence[Paired]) -> Shift | None:
    """Cases on one change share their reviews, so they are one piece of evidence."""
    if not cases:
        return None
    by_change: dict[Hashable, Fraction] = defaultdict(Fraction)
    for case in cases:
        by_change[case.change] += case.after - case.before
    shift = Shift(
        before=float(sum(case.before for case in cases) / len(cases)),
        after=float(sum(case.after for case in cases) / len(cases)),
        change=float(sum(by_change.values()) / len(cases)),
        p_value=sign_flip(list(by_change.values())),
    )
    shift.gain_shown = shift.is_clear and shift.change > 0
    return shift


def verdict_on(recall: Shift | None, defects: Shift | None, *, is_over_a_limit: bool) -> Verdict:
    """More defects found is a gain only if recall did not fall. The limits are the gate's."""
    if not recall:
        return "untested"
    shifts = [recall, defects] if defects else [recall]
    if any(shift.is_clear and shift.change < 0 for shift in shifts):
        return "worse"
    if recall.change >= 0 and any(shift.gain_shown for shift in shifts):
        return "trade-off" if is_over_a_limit else "gain"
    return "not shown"


def trials_for(reviews: int, held_out: int) -> int:
    """How often each version reviews each held-out case, out of so many reviews in all."""
    return max(1, min(MOST_TRIALS, int(_SHARE * reviews / (2 * held_out or 1))))
