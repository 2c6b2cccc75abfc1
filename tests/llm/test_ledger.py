"""The ledger's promises, with threads in place of reviewers and judges."""

import random
import subprocess
import sys
import threading
import time
from contextlib import suppress

import pytest

from review_backtest.llm.ledger import DEFAULT_JOBS, HEADROOM, Ledger, Payee, RefusedError
from review_backtest.llm.prices import priced, usage_so_far
from review_backtest.project.config import Prices
from review_backtest.support.errors import CredentialsError, RateLimitError, ReviewError

REVIEWER, JUDGE = Payee("reviewer 'team'", "review"), Payee("the judge", "judge call")


def pay(ledger, payee, cost, error=None, estimate=None):
    with ledger.call(payee, estimate=estimate) as call:
        call.settle(cost, error)


def most_at_once(ledger, payee, cost=1):
    """How many calls begin before the first of them ends."""
    inside, leave = [], threading.Event()

    def hold():
        with suppress(RefusedError), ledger.call(payee) as call:
            inside.append(not leave.is_set())
            leave.wait()
            call.settle(cost)

    threads = [threading.Thread(target=hold) for _ in range(2 * DEFAULT_JOBS)]
    for thread in threads:
        thread.start()
    time.sleep(0.2)
    leave.set()
    for thread in threads:
        thread.join()
    return sum(inside)


@pytest.mark.parametrize("seed", range(40))
def test_a_limit_is_passed_by_at_most_one_call(seed):
    """Prices grow with the size, and vary as much as the headroom allows. Some calls fail."""
    chance = random.Random(seed)
    limit, jobs = chance.uniform(0, 60), chance.choice([1, 2, 8, 30])
    ledger, bills = Ledger(limit, jobs), []
    rates = {REVIEWER: 0.1, Payee("reviewer 'other'", "review"): 0.5, JUDGE: 0.02}
    work = []
    for _ in range(120):
        payee, size = chance.choice(list(rates)), chance.choice([1, 1, 1, 2, 10])
        cost = rates[payee] * size * chance.uniform(1, HEADROOM)
        work.append((payee, size, cost, chance.random() < 0.2, chance.uniform(0, 0.004)))

    def make(item):
        payee, size, cost, fails, seconds = item
        with suppress(RefusedError), ledger.call(payee, size) as call:
            bills.append(cost)
            time.sleep(seconds)
            call.settle(cost, ReviewError("It timed out.") if fails else None)

    ledger.map(make, work)
    assert ledger.spent == pytest.approx(sum(bills))
    assert sum(bills) - max(bills) < limit <= sum(bills)
    assert "was reached" in ledger.refusal


def test_eight_run_at_once_and_fewer_on_a_server_of_ones_own():
    own = Payee("the judge", "judge call", on_own_server=True)
    assert most_at_once(Ledger(), REVIEWER) == 8
    assert (most_at_once(Ledger(), own), most_at_once(Ledger(jobs=5), own)) == (2, 5)


def test_under_a_limit_as_many_run_at_once_as_there_are_known_prices():
    assert most_at_once(Ledger(1000), REVIEWER) == 1
    ledger = Ledger(1000)
    for _ in range(3):
        pay(ledger, REVIEWER, 1)
    assert most_at_once(ledger, REVIEWER) == 3


def test_a_rate_limit_halves_the_calls_at_once_until_it_passes():
    ledger = Ledger()
    with ledger.call(JUDGE) as a, ledger.call(JUDGE) as b, ledger.call(JUDGE), ledger.call(JUDGE):
        for call in (a, b):
            call.settle(None, RateLimitError("429"))
    assert most_at_once(ledger, REVIEWER) == 2
    for _ in range(40):
        pay(ledger, REVIEWER, 1)
    assert most_at_once(ledger, REVIEWER) == 8


def test_the_judge_leaves_turns_for_the_reviews_that_wait():
    ledger = Ledger()
    ledger.expect(REVIEWER, 5)
    assert most_at_once(ledger, JUDGE) == 3


def test_a_failure_with_no_cost_counts_like_the_dearest_call_unless_it_was_turned_away():
    ledger = Ledger(3)
    pay(ledger, REVIEWER, 1)
    pay(ledger, REVIEWER, None, CredentialsError("401"))
    pay(ledger, REVIEWER, None, ReviewError("It timed out."))
    pay(ledger, REVIEWER, None, ReviewError("It timed out."))
    with pytest.raises(RefusedError, match="was reached"):
        pay(ledger, REVIEWER, 1)
    assert ledger.spent == 1


def test_a_spent_limit_refuses_nothing_free_until_that_reports_a_cost():
    ledger, linter = Ledger(1), Payee("reviewer 'lint'", "review", is_free=True)
    pay(ledger, REVIEWER, 1)
    pay(ledger, linter, None, ReviewError("It crashed."))
    pay(ledger, linter, 0)
    assert ledger.refusal is None
    pay(ledger, linter, 0.5)
    with pytest.raises(RefusedError, match="max-cost"):
        pay(ledger, linter, 0.5)


@pytest.mark.parametrize("error", [None, ReviewError("It timed out.")])
def test_what_cannot_be_priced_is_refused_only_under_a_limit(error):
    free, limited = Ledger(), Ledger(100)
    for ledger in (free, free, limited):
        pay(ledger, REVIEWER, None, error)
    with pytest.raises(RefusedError, match=r"cannot be kept.* total_cost_usd .* first call failed"):
        pay(limited, REVIEWER, None)
    with pytest.raises(RefusedError, match="cannot be kept"):
        pay(limited, Payee("the judge", "judge call", has_price=False), 1)
    pay(limited, JUDGE, 1)


def test_a_dry_run_lets_no_call_through():
    with pytest.raises(RefusedError, match="dry run"):
        pay(Ledger(dry_run=True), REVIEWER, 1)


def test_the_configs_prices_come_before_the_table():
    model, own = "claude-sonnet-4-5", Prices(input_price=1, output_price=2)
    assert priced(own, 100_000, 10_000, model).cost == pytest.approx(0.12)
    assert priced(Prices(), 100_000, 10_000, model).cost == pytest.approx(0.45)
    assert priced(Prices(), 100_000, 10_000, model, cached=100_000).cost == pytest.approx(0.18)
    assert priced(Prices(), 100_000, 10_000, "nobody-knows-this-one").cost is None


def test_a_message_that_is_printed_in_parts_is_priced_once():
    tally = {"input_tokens": 100_000, "output_tokens": 10_000}
    parts = [
        {"type": "assistant", "message": {"id": name, "model": "claude-sonnet-4-5", "usage": tally}}
        for name in "aab"
    ]
    assert usage_so_far([*parts, {"type": "assistant", "message": "?"}]).cost == pytest.approx(0.9)


def test_the_price_table_is_not_loaded_until_it_is_needed():
    code = "import sys, review_backtest.cli.run; sys.exit('genai_prices' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
