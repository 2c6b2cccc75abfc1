"""`backtest plan`, and whether the commands find the drops that it promises."""

import random
from dataclasses import replace

import pytest

from benchmarks.deciding.power import found
from helpers import cases
from review_backtest.deciding.power import (
    POWER,
    DefectCounts,
    HitRates,
    cases_for_margin,
    cases_needed,
    power,
    smallest_drop,
)
from skilled import SKILL, SkilledSite

USUAL = HitRates(recall=0.625, flakiness=0.444)  # of the simulation's usual mix


@pytest.mark.parametrize(("test", "trials"), [("gate", 1), ("gate", 3), ("compare", 2)])
def test_the_promised_drop_is_found_about_four_times_in_five(test, trials):
    rng, drop = random.Random(1), smallest_drop(USUAL, test, 40, trials)
    assert 0.7 < sum(found(rng, "usual", test, drop, 40, trials) for _ in range(300)) / 300 < 0.92


def test_flakiness_is_measured_where_there_are_two_trials():
    assert HitRates.of([(3, 3), (0, 3), (1, 1)]) == HitRates(2 / 3, 0)
    assert HitRates.of([(2, 2), (1, 2), (1, 2), (0, 2)]).disagreement == 0.5
    assert HitRates.of([(1, 1), (0, 1)]).is_assumed


def test_trials_help_a_flaky_reviewer_and_not_a_steady_one():
    steady, flaky = replace(USUAL, flakiness=0), replace(USUAL, flakiness=1)
    assert smallest_drop(steady, "compare", 40, 1) == smallest_drop(steady, "compare", 40, 5)
    assert smallest_drop(flaky, "compare", 40, 1) > smallest_drop(flaky, "compare", 40, 5) + 10


def test_the_cases_needed_are_the_fewest_that_do():
    cases = cases_needed(USUAL, "gate", 10, 3)
    assert power(USUAL, "gate", 10, cases - 1, 3) < POWER <= power(USUAL, "gate", 10, cases, 3)
    assert cases_needed(USUAL, "gate", 70, 3) is None
    assert smallest_drop(USUAL, "compare", 5, 3) is None  # its test needs six cases that moved


def test_a_margin_takes_more_cases_of_a_flakier_reviewer():
    assert cases_for_margin(0, 0.1, 1) == 28  # as `--margin` needs of two runs that agree
    assert cases_for_margin(0.2, 0.1, 1) > cases_for_margin(0.2, 0.1, 3) > 28


def test_plan_sizes_a_margin_and_defects_found(tmp_path):
    shop = SkilledSite(tmp_path / "shop", cases=2)
    shop.teach("ledger")
    shop.cli("run")
    plan = shop.json("plan", "--margin", 10)
    assert plan["defects_found"] is plan["margin_needs"][0]["defects_found"] is None
    assert plan["margin_needs"][0]["recall"]["cases"] > 28
    assert "within 10 points" in shop.cli("plan", "--margin", 10).stdout
    few, many = DefectCounts.of([[0, 1], [1, 1]]), DefectCounts.of([[4, 5], [5, 5]])
    assert many.cases_for_drop(0.2, 1) < few.cases_for_drop(0.2, 1)


def test_plan_takes_the_suites_own_rates_and_prices_and_reviews_nothing(tmp_path):
    shop = SkilledSite(tmp_path / "shop", cases=4)
    assert "backtest run" in shop.cli("plan", code=2).stderr
    shop.teach("style")
    shop.cli("run", "--limit", 1)
    assert "cannot drop" in shop.cli("plan").stdout
    priced = "print(json.dumps(dict(type='result', total_cost_usd=0.25, result=json.dumps(found))))"
    script = shop.read("review.py").replace("print(json.dumps(dict(findings=findings)))", "")
    shop.write({"review.py": f"{script}found = dict(findings=findings)\n{priced}\n"})
    shop.teach("ledger")
    shop.cli("run", "--limit", 2)
    assert shop.json("plan")["disagreement_is_assumed"]
    shop.cli("run", "--limit", 2, "--trials", 2)
    paid = len(shop.calls)
    plan = shop.json("plan", "--drop", 20)
    assert (plan["cases"], plan["measured_trials"], plan["recall"]) == (4, 4, 0.5)
    assert (plan["disagreement"], plan["better_buy"]) == (0, "cases")
    size = plan["needs"][1]["compare"]
    assert size["cost"] == size["cases"] * 2 * 2 * 0.25
    shown = shop.cli("plan", "--drop", 20).stdout
    assert f"{size['cases']} cases, {size['reviews']} reviews, ${size['cost']:.2f}" in shown
    assert "provisional" in shown
    assert len(shop.calls) == paid


def test_the_advice_follows_each_commands_own_figures(tmp_path):
    shop = SkilledSite(tmp_path / "shop", cases=4)
    shop.teach("ledger", "invoice", "basket")
    shop.cli("run")
    plan = shop.json("plan")
    assert (plan["more_cases"]["gate"], plan["more_trials"]["gate"]) == (None, 75)
    assert plan["more_cases"]["compare"] is plan["more_trials"]["compare"] is None
    shown = shop.cli("plan").stdout
    assert "For `gate`, more trials buy more" in shown
    assert "For `compare`, neither" in shown


def test_plan_does_not_count_on_cases_that_the_reviewer_has_seen(tmp_path):
    shop = SkilledSite(tmp_path / "shop", cases=4)
    shop.teach("ledger", "invoice", "basket")
    shop.write({SKILL: f"{shop.read(SKILL)}\nSee {cases(shop)[0].fix_commit}.\n"})
    assert shop.json("run")["summary"]["seen"]["cases"] == 1
    plan = shop.json("plan")
    assert (plan["cases"], plan["today"][0]["size"]["reviews"]) == (3, 8)


def test_one_perfect_trial_of_a_few_cases_is_not_taken_for_a_steady_reviewer():
    assert HitRates.of([(1, 1)] * 4).disagreement > 0.1
    assert HitRates.of([(2, 2)] * 4).disagreement == 0
