"""What every command that can pay shares: its options, its ledger, the progress and the bill."""

import contextlib
import functools
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence

import click

from review_backtest.cli.common import CLEAR_LINE, say
from review_backtest.llm.ledger import DEFAULT_JOBS, Account, Ledger, cannot_keep_limit
from review_backtest.support.amounts import dollars, plural

_SECONDS_BETWEEN_LINES = 10
_OPTIONS = [
    click.option(
        "--max-cost",
        type=float,
        metavar="DOLLARS",
        help="Start no paid call once this much is spent.",
    ),
    click.option(
        "--dry-run", is_flag=True, help="Estimate the cost. Spend nothing and store nothing."
    ),
    click.option(
        "--jobs",
        "-j",
        type=int,
        metavar="N",
        help=f"Reviews and judge calls at once.  [default: {DEFAULT_JOBS}]",
    ),
]


def with_ledger(command: Callable[..., None]) -> Callable[..., None]:
    """Add --max-cost, --dry-run and --jobs, and pass the command a `ledger` in their place."""

    @functools.wraps(command)
    def wrapper(
        *args: object, max_cost: float | None, dry_run: bool, jobs: int | None, **options: object
    ) -> None:
        ledger = Ledger(max_cost, jobs, dry_run=dry_run, watch=_Progress().show)
        try:
            with _ending_like_ctrl_c():
                command(*args, ledger=ledger, **options)
        finally:
            for line in _estimate(ledger) if dry_run else _bill(ledger):
                say(line, err=True)

    return functools.reduce(lambda f, option: option(f), reversed(_OPTIONS), wrapper)


def estimate_json(ledger: Ledger) -> dict[str, object]:
    """What a dry run has counted, for `--json`."""
    calls = sum(account.calls for account in ledger.accounts)
    return {"dry_run": True, "calls": calls, "cost": _expected_cost(ledger)}


@contextlib.contextmanager
def _ending_like_ctrl_c() -> Iterator[None]:
    """A cancelled CI job or a closed terminal must not leave paid programs running."""
    in_main = threading.current_thread() is threading.main_thread()
    ends = [
        end for end in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(end) == signal.SIG_DFL
    ]
    for end in ends * in_main:
        signal.signal(end, signal.default_int_handler)
    try:
        yield
    finally:
        for end in ends * in_main:
            signal.signal(end, signal.SIG_DFL)


class _Progress:
    """On a terminal, one line while calls are under way. In a log, a new line now and then."""

    def __init__(self) -> None:
        self._last_line_at = time.monotonic()

    def show(self, ledger: Ledger) -> None:
        accounts = ledger.accounts
        under_way = sum(account.under_way for account in accounts)
        parts = [f"{_calls(accounts) or 'Nothing'} done", f"{under_way} under way"]
        if waiting := sum(account.waiting for account in accounts):
            parts.append(f"{waiting} waiting")
        if ledger.spent:
            parts.append(f"{dollars(ledger.spent)} spent")
        with contextlib.suppress(OSError):  # a closed terminal must not cost a finished call
            if sys.stderr.isatty():
                click.echo(CLEAR_LINE + ", ".join(parts) * bool(under_way), nl=False, err=True)
            elif under_way and time.monotonic() - self._last_line_at > _SECONDS_BETWEEN_LINES:
                self._last_line_at = time.monotonic()
                say(", ".join(parts), err=True)


def _bill(ledger: Ledger) -> Iterator[str]:
    if paid := [account for account in ledger.accounts if account.cost or account.unpriced]:
        unpriced = sum(account.unpriced for account in paid)
        if not ledger.spent:
            yield f"Made {_calls(paid)}, with no cost reported."
        else:
            rest = f" {plural(unpriced, 'call')} reported no cost." * bool(unpriced)
            yield f"Spent {dollars(ledger.spent)} on {_calls(paid)}.{rest}"
    if ledger.refusal:
        yield ledger.refusal


def _estimate(ledger: Ledger) -> Iterator[str]:
    if not (paid := [account for account in ledger.accounts if account.calls]):
        yield "Dry run: nothing was spent."
        return
    expected = _expected_cost(ledger)
    cost = "a cost that is not known yet" if expected is None else f"about {dollars(expected)}"
    yield f"Dry run: nothing was spent. It would make about {_calls(paid)}, for {cost}."
    for account in paid if ledger.limit is not None else ():
        if account.cannot_be_priced:
            yield cannot_keep_limit(account.payee)


def _expected_cost(ledger: Ledger) -> float | None:
    return None if any(account.unpriced for account in ledger.accounts) else ledger.spent or 0


def _calls(accounts: Sequence[Account]) -> str:
    counts = {
        noun: sum(account.calls for account in accounts if account.payee.sells == noun)
        for noun in ("review", "judge call")
    }
    return " and ".join(plural(count, noun) for noun, count in counts.items() if count)
