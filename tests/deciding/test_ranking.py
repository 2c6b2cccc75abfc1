"""Which of several reviewers to use, and what a second review would add."""

import pytest

from review_backtest.deciding.ranking import choose, rank
from review_backtest.model.records import Trial
from review_backtest.support.usage import Usage
from sample_runs import make_case, make_run


def reviewer(name, cost, *trials):
    """Each of `trials` has a `+` or a `-` for every case."""
    cases = []
    for number, signs in enumerate(zip(*trials, strict=True), 1):
        cases.append(make_case(number))
        cases[-1].trials = [
            Trial(number=n, outcome="detected" if sign == "+" else "missed", usage=Usage(cost=cost))
            for n, sign in enumerate(signs, 1)
        ]
    return make_run(cases, reviewer=name, trials=len(trials))


def hits(caught, of):
    return "+" * caught + "-" * (of - caught)


@pytest.mark.parametrize(
    ("dear", "cheap", "chosen", "said"),
    [
        (hits(8, 14), hits(5, 14), None, "does not show them equal: cheap could be as much as"),
        (hits(120, 200), hits(119, 200), "cheap", "at most 10 points below that of dear"),
        (hits(18, 20), hits(4, 20), "dear", "against 20% at $0.04 a review for cheap"),
        (hits(5, 14), hits(8, 14), "cheap", "14 cases do not show which of the two is better"),
    ],
)
def test_a_cheaper_reviewer_is_chosen_only_on_evidence(dear, cheap, chosen, said):
    choice = choose(rank([reviewer("dear", 0.2, dear), reviewer("cheap", 0.04, cheap)]))
    assert choice.reviewer == chosen
    assert said in choice.reason


def test_a_second_review_adds_the_bugs_that_only_it_catches():
    first, second = rank([reviewer("a", 0.2, "++--", "+-+-"), reviewer("b", 0.1, "---+")])
    assert (first.second_trial.recall, first.second_trial.gain) == (0.75, 0.25)
    assert first.second_trial.cost == pytest.approx(0.4)
    assert (first.beside_first, second.second_trial) == (None, None)
    assert (second.beside_first.recall, second.beside_first.cost) == pytest.approx((0.75, 0.3))


def test_a_case_that_one_reviewer_has_seen_counts_for_none():
    taught, plain = reviewer("taught", 0.1, "++-"), reviewer("plain", 0.1, "--+")
    for case in taught.cases[:2]:
        case.seen = "SKILL.md names it"
    places = rank([taught, plain])
    assert [(x.reviewer, x.cases, x.recall) for x in places] == [("plain", 1, 1), ("taught", 1, 0)]
