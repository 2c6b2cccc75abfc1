"""The ledger of one command. Each paid call waits for its turn, reserves a price, and settles.

The limit on money, the number of calls at once, the progress and a dry run's count all live here.
"""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal, TypeVar

from filelock import BaseFileLock, Timeout

from review_backtest.support import processes
from review_backtest.support.amounts import dollars
from review_backtest.support.errors import (
    BacktestError,
    CredentialsError,
    RateLimitError,
    ReviewError,
)

DEFAULT_JOBS = 8
JOBS_ON_OWN_SERVER = 2  # it may be one graphics card, where calls queue until they time out
# A price is known only afterwards, so a call reserves this many times the dearest before it.
HEADROOM = 3

T = TypeVar("T")
U = TypeVar("U")


class RefusedError(Exception):
    """The call was not made. The message says why, and what to do."""


@dataclass(frozen=True)
class Payee:
    """A reviewer or a judge, as far as the ledger needs to know it."""

    name: str  # for messages, such as "reviewer 'team'"
    sells: Literal["review", "judge call"]
    version: str = ""  # two versions of one reviewer have their own prices
    has_price: bool = True  # False if it is clear beforehand that no call could be priced
    on_own_server: bool = False
    is_free: bool = False  # by its kind, or by prices of 0


@dataclass
class Account:
    """One payee's calls. In a dry run, `calls` and `cost` are what is expected."""

    payee: Payee
    to_make: int = 0  # reviews that were announced, and have not ended
    under_way: int = 0
    calls: int = 0  # that have ended
    cost: float | None = None
    unpriced: int = 0  # calls that may have cost something, and did not say what
    assumed: float = 0  # what the limit counts for those
    priced: int = 0  # calls that ended well and gave their cost
    dearest: float = 0
    largest: int = 1
    cannot_be_priced: bool = False

    @property
    def waiting(self) -> int:
        return max(0, self.to_make - self.under_way)

    @property
    def is_free(self) -> bool:
        """The limit refuses it nothing, until a call reports a cost after all."""
        return self.payee.is_free and not self.cost

    def most_for(self, size: int) -> float:
        """What to reserve for a call of this size. Until a price is known, that is everything."""
        return HEADROOM * self.dearest * max(1, size / self.largest) if self.priced else math.inf


@dataclass(eq=False)
class Call:
    """A call under way. One that is never settled did not reach the payee, and costs nothing."""

    size: int
    estimate: float | None
    reserved: float
    company: int  # the most calls that were under way with it, itself included
    is_settled: bool = False
    cost: float | None = None
    error: ReviewError | None = None

    @property
    def was_alone(self) -> bool:
        return self.company == 1

    def settle(self, cost: float | None, error: ReviewError | None = None) -> None:
        self.is_settled, self.cost, self.error = True, cost, error


class Ledger:
    """Safe to share between threads."""

    def __init__(
        self,
        limit: float | None = None,
        jobs: int | None = None,
        *,
        dry_run: bool = False,
        watch: Callable[["Ledger"], None] = lambda ledger: None,
    ) -> None:
        """`limit` is in dollars. `watch` is called whenever a call begins or ends."""
        if limit is not None and not 0 <= limit < math.inf:
            raise BacktestError(f"max-cost must be 0 dollars or more, not {limit}.")
        if jobs is not None and jobs < 1:
            raise BacktestError(f"jobs must be at least 1, not {jobs}.")
        self.limit, self.dry_run, self._watch = limit, dry_run, watch
        self.jobs, self._jobs_were_chosen = jobs or DEFAULT_JOBS, jobs is not None
        self.refusal: str | None = None  # why the limit last refused a call
        self.interrupted = threading.Event()
        self._accounts: dict[Payee, Account] = {}
        self._under_way: list[Call] = []
        self._width = self.jobs  # lower after a rate limit
        self._calm_calls = 0  # since the width last changed
        self._changed = threading.Condition()

    @property
    def accounts(self) -> list[Account]:
        with self._changed:
            return list(self._accounts.values())

    @property
    def spent(self) -> float | None:
        """Dollars, or None if no call gave a cost. In a dry run it is the estimate."""
        costs = [account.cost for account in self.accounts if account.cost is not None]
        return sum(costs) if costs else None

    def jobs_for(self, payee: Payee) -> int:
        is_spared = payee.on_own_server and not self._jobs_were_chosen
        return JOBS_ON_OWN_SERVER if is_spared else self.jobs

    def default_to(self, jobs: int) -> None:
        """So many calls at once, unless the user chose a number."""
        with self._changed:
            if not self._jobs_were_chosen and jobs != self.jobs:
                self.jobs = self._width = jobs

    def expect(self, payee: Payee, more: int) -> None:
        """Announce reviews, or with a negative number strike them off. They go before the judge."""
        with self._changing():
            self._account(payee).to_make += more

    def expect_no_more(self, payee: Payee) -> None:
        with self._changing():
            self._account(payee).to_make = 0

    def count(self, payee: Payee, estimate: float | None, calls: int = 1) -> None:
        """In a dry run, note calls that a real run would make, each for about `estimate`."""
        with self._changed:
            account = self._account(payee)
            account.calls += calls
            if estimate is None:
                account.unpriced += calls
            else:
                account.cost = (account.cost or 0) + estimate * calls

    @contextmanager
    def call(self, payee: Payee, size: int = 1, estimate: float | None = None) -> Iterator[Call]:
        """Wait for a turn and for money, or raise RefusedError. Settle the call inside.

        `size` is in any unit that the price grows with. `estimate` is what the limit counts if
        the call fails without giving its cost.
        """
        with self._changing():
            account = self._account(payee)
            self._changed.wait_for(lambda: self._why_not(account) or self._has_turn(account))
            if cause := self._why_not(account):
                if not (self.dry_run or self.interrupted.is_set()):
                    self.refusal = cause
                raise RefusedError(cause)
            call = Call(size, estimate, account.most_for(size), 1)
            self._under_way.append(call)
            for each in self._under_way:
                each.company = max(each.company, len(self._under_way))
            account.under_way += 1
        try:
            yield call
        finally:
            with self._changing():
                self._under_way.remove(call)
                account.under_way -= 1
                if call.is_settled:
                    _book(account, call)
                    self._adjust_width(call)

    def map(self, step: Callable[[T], U], items: Iterable[T]) -> list[U]:
        """Take steps that make calls side by side. A step may use `map` itself."""
        if len(items := list(items)) < 2:
            return [step(item) for item in items]
        with self.threads(self.jobs) as threads:
            futures = [threads.submit(step, item) for item in items]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
            return [future.result() for future in futures]

    @contextmanager
    def threads(self, count: int | None = None) -> Iterator[ThreadPoolExecutor]:
        """By default twice the turns, so that a call is ready whenever one ends.

        On leaving, what has not begun is dropped. After an error the calls under way may finish, as
        they are paid for. Ctrl-C ends them.
        """
        threads = ThreadPoolExecutor(count or 2 * self.jobs)
        try:
            try:
                yield threads
            except Exception:
                threads.shutdown(cancel_futures=True)
                raise
            threads.shutdown(cancel_futures=True)
        except (KeyboardInterrupt, SystemExit):
            threads.shutdown(wait=False, cancel_futures=True)
            self.interrupt()
            threads.shutdown()
            raise

    @contextmanager
    def holding(self, lock: BaseFileLock) -> Iterator[None]:
        """Wait for another process that is buying the same thing. Look for its result inside."""
        while not lock.is_locked:
            if self.interrupted.is_set():
                raise RefusedError("the command was interrupted.")
            with suppress(Timeout):
                lock.acquire(timeout=0.2)
        try:
            yield
        finally:
            lock.release()

    def interrupt(self) -> None:
        """Start no further call, and end the programs of those under way."""
        with self._changing():
            self.interrupted.set()
        while self._under_way:  # one may be about to start its program
            processes.stop_all()
            with self._changed:
                self._changed.wait_for(lambda: not self._under_way, timeout=0.1)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._changed:
            yield
            self._changed.notify_all()
            self._watch(self)

    def _account(self, payee: Payee) -> Account:
        return self._accounts.setdefault(
            payee, Account(payee, cannot_be_priced=not payee.has_price)
        )

    def _why_not(self, account: Account) -> str | None:
        if self.interrupted.is_set():
            return "the command was interrupted."
        if self.dry_run:
            return "this is a dry run."
        if self.limit is None or account.is_free:
            return None
        if account.cannot_be_priced:
            return cannot_keep_limit(account.payee, after_a_call=account.calls > 0)
        if self._reaches_limit(0):
            return f"--max-cost {dollars(self.limit)} was reached. Run again to go on."
        return None

    def _has_turn(self, account: Account) -> bool:
        others = [] if account.payee.sells == "review" else self.accounts
        ahead = sum(min(x.waiting, self.jobs_for(x.payee) - x.under_way) for x in others)
        if len(self._under_way) + ahead >= self._width:
            return False
        if account.under_way >= self.jobs_for(account.payee):
            return False
        if self.limit is None:
            return True
        if any(other.waiting for other in others):
            return False  # reviews have the first claim on the money
        # A few prices say little about the next, so as many run at once as have been seen.
        if account.under_way >= max(1, account.priced):
            return False
        if self._under_way and not account.priced:
            return False
        reserved = sum(call.reserved for call in self._under_way)
        return account.is_free or not self._reaches_limit(reserved)

    def _reaches_limit(self, more: float) -> bool:
        counted = sum((account.cost or 0) + account.assumed for account in self.accounts)
        return self.limit is not None and round(counted + more, 9) >= self.limit

    def _adjust_width(self, call: Call) -> None:
        """Halve it at a rate limit, and add one after each round of calls without any."""
        if isinstance(call.error, RateLimitError):
            # Calls that were turned away together halve it once, from the number that they were.
            self._width, self._calm_calls = min(self._width, max(1, call.company // 2)), 0
        elif not call.error:
            self._calm_calls += 1
            if self._calm_calls > self._width:
                self._width, self._calm_calls = min(self.jobs, self._width + 1), 0


def cannot_keep_limit(payee: Payee, *, after_a_call: bool = False) -> str:
    remedy = (
        f"--max-cost cannot be kept, since the cost of a call to {payee.name} is unknown. Give it "
        "input_price and output_price in backtest/config.yaml (0 if it is free), or leave out "
        "--max-cost."
    )
    if not after_a_call:
        return remedy
    return (
        f"{remedy} Prices need its count of tokens, and a command can print total_cost_usd "
        "instead. If its first call failed, run another case first, to learn a price."
    )


def _book(account: Account, call: Call) -> None:
    account.calls += 1
    was_turned_away = isinstance(call.error, RateLimitError | CredentialsError)
    if call.cost is not None:
        account.cost = (account.cost or 0) + call.cost
        account.dearest = max(account.dearest, call.cost)
        if not call.error:
            account.priced += 1
            account.largest = max(account.largest, call.size)
    elif not was_turned_away:
        # A call that failed, as by a time-out, may have used as much as any other.
        account.unpriced += 1
        account.assumed += max(account.dearest, call.estimate or 0)
        if not call.error or not (account.priced or call.estimate):
            account.cannot_be_priced = True
