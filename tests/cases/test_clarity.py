"""What `mine` makes active without a judge."""

import random

import pytest

from review_backtest.cases.mining.clarity import Clarity, clarity


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("Fix the exporter when running with --fast.", Clarity.VAGUE),
        ("Fix a slip that broke the billing system.", Clarity.VAGUE),
        ("fix: print the notice only when a coupon is not used.", Clarity.VAGUE),
        ("billing: Fix crash.", Clarity.VAGUE),
        ("Use the cart's currency instead of the shop's default one.", Clarity.VAGUE),
        ("Fix the failing checkout test on slow machines.", Clarity.VAGUE),
        ("Fix totals: if a coupon was applied to a cart that has….", Clarity.VAGUE),
        ('Revert "Fix the leak of carts". That did not help the cart page.', Clarity.VAGUE),
        ("Fix off-by-one in pagination.", Clarity.PLAIN),
        ("Fix crash on an empty cart.", Clarity.PLAIN),
        ("Fix total: it counted gifts.", Clarity.PLAIN),
        ("Fix totals. A coupon was applied twice when the cart page was reloaded.", Clarity.AMPLE),
    ],
)
def test_a_description_needs_a_symptom_and_some_detail(description, expected):
    assert clarity(description) == expected


def test_long_repetitive_text_takes_linear_time():
    pieces = ["a: ", "[", "it ", ", it a", "was ", "double-", "http://", '"', ". ", "A", "…"]
    chance = random.Random(0)
    for piece in [*pieces, *("".join(chance.sample(pieces, 3)) for _ in range(10))]:
        assert clarity(piece * 200_000) <= Clarity.PLAIN


def mended(site, path, message, culprit="Add a check"):
    code = "def fits(count, limit):\n    return count {} limit\n"
    site.repo.commit("Start", {"README.md": path})
    site.repo.commit(culprit, {path: code.format("<")})
    return site.repo.commit(message, {path: code.format("<=")})


@pytest.mark.parametrize(
    ("path", "message", "doubt"),
    [
        ("cart.py", "Fix fits: it turned away a full cart", None),
        ("cart.py", "Fix the cart check when running with --fast", "plainly"),
        ("shop/testsuite/cart.py", "Fix refusing a full cart", "tests or tools"),
        ("cart.py", "Answer with a notice on a wrong count of items", "not be a bug fix"),
        ("cart.py", "Fix the cart crash on Windows", "foreseen"),
    ],
)
def test_a_case_in_doubt_is_a_draft(site, path, message, doubt):
    mended(site, path, message)
    (case,) = site.json("mine")["added"]
    assert case["status"] == ("draft" if doubt else "active")
    assert (doubt or "") in case["source"]


def test_a_named_culprit_that_is_a_fix_and_is_not_undone_is_in_doubt(site):
    site.repo.commit("Start", {"fees.py": "fee = 1\n", "cart.py": "limit = 3\n"})
    named = site.repo.commit("Fix the fee", {"fees.py": "fee = 2\n"})
    message = f"Fix refusing a full cart\n\nRegression from {named}"
    fix = site.repo.commit(message, {"cart.py": "limit = 4\n"})
    (case,) = [x for x in site.json("mine")["added"] if x["fix_commit"] == fix]
    assert case["doubts"] == ["the bug may be older"]


def test_the_better_described_fix_is_chosen_over_the_newer(site):
    ample = mended(
        site, "a.py", "Fix quota: it refused a cart when its item count met the daily limit"
    )
    mended(site, "b.py", "Fix refusing a full cart")
    assert [x["fix_commit"] for x in site.json("mine", "--limit", 1)["added"]] == [ample]
