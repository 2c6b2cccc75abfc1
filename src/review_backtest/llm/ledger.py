"""`--max-cost`: what a command has spent on reviews and the judge, and whether it may go on."""

import logging
import threading

from review_backtest.project.templating import dollars

log = logging.getLogger(__name__)


class Budget:
    def __init__(self, limit: float | None = None) -> None:
        self.limit = limit
        self.spent: float | None = None
        self.on_reviews: float | None = None
        self._unpriced = False
        self._dearest: float | None = None
        self._running = 0
        self._changed = threading.Condition()

    @property
    def exhausted(self) -> bool:
        return self.limit is not None and (self._unpriced or self._reaches_limit(0))

    @property
    def why_exhausted(self) -> str:
        if self._unpriced:
            return (
                "--max-cost cannot be kept, since the cost of a call was not reported. "
                "Set input_price and output_price in backtest/config.yaml, or use --limit."
            )
        return f"--max-cost {dollars(self.limit)} was reached. Run again to go on."

    def add(self, cost: float | None) -> None:
        with self._changed:
            if cost is not None:
                self.spent = (self.spent or 0) + cost

    def leaves_room_for(self, reviews: int) -> bool:
        """Whether so many more reviews fit, with one to spare for what is spent beside them."""
        with self._changed:
            if self.limit is None:
                return True
            return self._dearest is not None and not self._reaches_limit(
                (reviews + 1) * self._dearest
            )

    def change_reviewer(self) -> None:
        """What another reviewer's reviews cost says nothing about the next one's."""
        with self._changed:
            self._dearest = None

    def begin_review(self) -> bool:
        """Wait until there is room for one more review beside those under way. False if none."""
        with self._changed:
            self._changed.wait_for(self._can_tell)
            if self.exhausted:
                return False
            self._running += 1
            return True

    def end_review(self, cost: float | None, *, paid: bool, ended_well: bool) -> None:
        with self._changed:
            self.add(cost)
            if cost is not None:
                self.on_reviews = (self.on_reviews or 0) + cost
            self._running -= 1
            self._unpriced |= cost is None and paid and ended_well
            if cost is None and ended_well and self._dearest is None and self.limit and not paid:
                log.warning("This reviewer reports no cost, so --max-cost does not limit it.")
            if cost or ended_well:
                self._dearest = max(self._dearest or 0, cost or 0)
            self._changed.notify_all()

    def _can_tell(self) -> bool:
        """Reviews under way are counted at the dearest so far, so the first one runs alone."""
        if self.limit is None or not self._running:
            return True
        return self._dearest is not None and not self._reaches_limit(self._running * self._dearest)

    def _reaches_limit(self, more: float) -> bool:
        return self.limit is not None and round((self.spent or 0) + more, 9) >= self.limit
