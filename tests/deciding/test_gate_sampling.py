"""The gate buys trials only while they could change its verdict."""

import random
from statistics import fmean

import pytest

from benchmarks.deciding.gate import gate_once
from review_backtest.deciding.gate.rules import with_margin
from review_backtest.deciding.gate.sampling import (
    CONFIRMING_TRIALS,
    Sample,
    first_trials,
    most_trials,
)
from review_backtest.deciding.gate.verdict import weigh
from tests.deciding.test_gate_decisions import row, rules, run

SURE = "+" * 6


def gate(base, new, margin=None, **metrics):
    """The runs hold the trials that each side would give. Returns how many each case got."""

    def trials_of(side, numbers, wanted):
        cases = [
            case.model_copy(update={"trials": [t for t in case.trials if t.number in wanted]})
            for case in side.cases
            if case.number in numbers
        ]
        return side.model_copy(update={"cases": cases})

    chosen = with_margin(rules(**metrics), margin) if margin else rules(**metrics)
    sample = Sample(first_trials(base, 1), first_trials(new, 1), chosen, None)
    sample.complete(lambda *order: (trials_of(base, *order), trials_of(new, *order)))
    assert all(
        len(x.trials) <= most_trials(x.kind, None, CONFIRMING_TRIALS) for x in sample.new.cases
    )
    return weigh(sample), [len(case.trials) for case in sample.new.cases]


def test_an_unchanged_steady_reviewer_reviews_each_case_once():
    marks = [SURE] * 5 + ["-" * 6, "q" * 6]
    result, trials = gate(run(*marks, cost=1, noise=1), run(*marks, cost=1, noise=1))
    assert (result.verdict, trials) == ("STABLE", [1] * 7)


def test_only_a_lost_case_gets_the_trials_that_confirm_it():
    result, trials = gate(run(*[SURE] * 5), run(*[SURE] * 4, "-" * 6))
    assert (result.reason, trials) == ("Blocked by regressions.", [1, 1, 1, 1, 6])


def test_a_miss_is_followed_until_it_is_cleared_and_does_not_move_recall():
    result, trials = gate(run(SURE, "-" * 6, SURE, SURE), run("--++++", SURE, SURE, SURE))
    assert (result.verdict, result.cases[0].transition, trials[0]) == ("STABLE", "flaky", 3)
    assert (row(result, "recall").baseline, row(result, "recall").value) == ("75%", "75%")


def test_a_broad_drop_is_found_though_no_case_is_lost():
    marks = ["-+-+-+", "+-+-+-", "++-++-"] * 4
    result, trials = gate(run(*[SURE] * 12), run(*marks))
    assert (result.reason, max(trials)) == ("Blocked by recall.", 3)
    assert row(result, "recall").value == "67%"


def test_a_gutted_reviewer_is_not_confirmed_on_every_case():
    result, trials = gate(run(*[SURE] * 20), run(*["-" * 6] * 20))
    assert (result.reason, sorted(trials)) == (
        "Blocked by regressions, recall.",
        [1] * 15 + [6] * 5,
    )


def test_a_candidate_that_fails_gets_no_further_round():
    result, trials = gate(run(SURE, SURE, cost=1), run(SURE, "!" * 6, cost=1.5))
    assert (result.verdict, trials) == ("INCOMPLETE", [1, 1])


def test_an_error_in_a_further_trial_never_passes():
    assert gate(run(SURE, SURE), run("-!++++", SURE))[0].verdict == "INCOMPLETE"


def test_one_dear_review_does_not_block_before_it_is_repeated():
    new = run(SURE, cost=lambda _, trial: 3 if trial == 1 else 0.5)
    assert gate(run(SURE, cost=1), new)[0].verdict == "STABLE"


def test_a_block_that_is_still_in_question_only_warns_once_another_has_failed_the_gate():
    base, new = run(SURE, SURE, cost=1), run(SURE, "-" * 6, cost=3)
    result, trials = gate(base, new)
    assert (result.reason, row(result, "cost").status) == ("Blocked by regressions.", "WARN")
    assert trials == [1, 6]


def test_doubtful_false_alarms_buy_clean_cases_alone():
    base, new = run(SURE, *["q" * 6] * 5), run(SURE, *["f" * 6] * 3, *["q" * 6] * 2)
    result, trials = gate(base, new)
    assert (result.reason, trials) == ("Blocked by false_alarms.", [1, 3, 3, 3, 3, 3])


def test_a_threshold_that_is_near_is_held_against_three_trials():
    same = run(*[SURE] * 6, *["-+++++"] * 4)
    result, trials = gate(same, same, recall={"min": "75%"})
    assert (result.verdict, set(trials), row(result, "recall").value) == ("STABLE", {3}, "87%")


@pytest.mark.parametrize(
    ("cases", "marks", "verdict"),
    [(60, SURE, "STABLE"), (5, SURE, "INCOMPLETE"), (20, "-+--+-", "UNSTABLE")],
)
def test_with_a_margin_only_a_yes_passes(cases, marks, verdict):
    assert gate(run(*[SURE] * cases), run(*[marks] * cases), margin=10)[0].verdict == verdict


def test_a_margin_buys_no_trials_where_only_cases_would_help():
    assert gate(run(*[SURE] * 5), run(*[SURE] * 5), margin=10)[1] == [1] * 5


def test_a_margin_allows_a_drop_that_would_block():
    base, new = run(*[SURE] * 100), run(*["-+++++"] * 12, *[SURE] * 88)
    assert [gate(base, new, margin)[0].verdict for margin in (None, 20)] == ["UNSTABLE", "STABLE"]


@pytest.mark.parametrize(
    ("change", "fewest", "most"),
    [
        ("unchanged", 0, 2),
        ("recall drops 20 points", 18, 20),
        ("one reliable case is lost", 18, 20),
    ],
)
def test_a_short_simulation(change, fewest, most):
    rng = random.Random(1)
    gates = [gate_once(rng, change) for _ in range(20)]
    assert fewest <= sum(gated.result.verdict != "STABLE" for gated in gates) <= most
    assert change != "unchanged" or fmean(gated.reviews for gated in gates) < 75
