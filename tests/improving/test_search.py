"""The split, the search and the verdict, on reviews that cost nothing."""

import random
from fractions import Fraction

import pytest

from review_backtest.improving.acceptance import Paired, shift_of, verdict_on
from review_backtest.improving.edits import Edit
from review_backtest.improving.final_test import weigh
from review_backtest.improving.record import Improvement
from review_backtest.improving.search import Candidate, Limits, Reviewed, Search
from review_backtest.improving.split import split_cases, without_theirs
from review_backtest.model.learning import Learning
from review_backtest.model.records import CaseResult, Trial
from review_backtest.model.run import JudgeUse
from review_backtest.support.errors import IncompleteError
from sample_runs import make_run

READ, CHOICE = range(30), range(30, 60)


def case(number, bug=None, fix=None, **fields):
    return CaseResult(number=number, bug_commit=f"{bug or number:040x}", fix_commit=fix, **fields)


def sides(cases, **options):
    split = split_cases(cases, **options)
    return [{x.number for x in side} for side in (split.read, split.choice, split.held_out)]


def test_the_cases_fall_in_thirds_whatever_their_order():
    cases = [case(number) for number in range(1, 31)]
    assert list(map(len, sides(cases))) == [10, 10, 10]
    assert sides(cases[::-1]) == sides(cases)


def test_no_case_that_an_earlier_search_used_is_held_out_by_hash():
    cases = [case(number) for number in range(1, 91)]
    read, choice, _ = sides(cases[:60])
    assert not sides(cases, was_used=lambda x: x.number in read | choice)[2] & (read | choice)


@pytest.mark.parametrize("seed", range(10))
def test_cases_that_share_a_commit_fall_on_one_side(seed):
    rng = random.Random(seed)
    cases = [
        case(n, rng.randint(1, 60), str(rng.randrange(60)), holdout=seed % 2 and n < 4)
        for n in range(1, 41)
    ]
    side_of = {number: at for at, side in enumerate(sides(cases)) for number in side}
    assert sum(map(len, sides(cases))) == len(side_of) == 40
    for one in cases:
        kin = [x for x in cases if one.bug_commit == x.bug_commit or one.fix_commit == x.fix_commit]
        assert {side_of[x.number] for x in kin} == {2 if one.holdout else side_of[one.number]}


def test_a_learning_that_a_held_out_case_had_a_part_in_is_withheld():
    held, other = case(1), case(2)
    own = Learning("own", case=1, keys=(other.id.stamp,))  # numbered before a renumbering
    shared = Learning("shared", keys=(other.id.stamp, held.id.stamp))
    assert without_theirs([own, shared, Learning("typed", case=1)], [held]) == [own]


def search(texts, catches, reviews=200, growth=100, noise=lambda texts: 0):
    """The texts that are kept, and every request."""
    asked = []

    def bench(requests):
        asked.extend(requests)
        given = [({edit.text for edit in version}, case) for version, case in requests]
        return [Reviewed(case, catches(x, case), noise=noise(x)) for x, case in given]

    def proposer(cycle, reviewed, earlier):
        assert {review.case for review in reviewed} <= set(READ)
        edits = (Edit(action="add", file="", text=text) for text in texts[len(earlier) :])
        return [Candidate(edit=edit, cycle=cycle) for edit in edits]

    kept = Search(bench, proposer, READ, CHOICE, Limits(reviews, 10, growth)).run()
    return [edit.text for edit in kept], asked


def test_only_the_edit_that_helps_on_unread_cases_is_kept():
    def catches(texts, case):
        return "general" in texts or ("memorised" in texts and case in READ)

    texts = ["memorised", "idle", "general", "noisy", "vain"]
    assert search(texts, catches, noise=lambda texts: 3 * ("noisy" in texts))[0] == ["general"]


def test_a_harmful_edit_gets_few_reviews():
    kept, asked = search(["harmful", "idle"], lambda texts, _: "harmful" not in texts)
    assert kept == []
    assert sum(any(x.text == "harmful" for x in version) for version, _ in asked) <= 10


def test_an_edit_that_makes_less_noise_is_kept():
    kept, _ = search(["calm"], lambda *_: False, noise=lambda texts: "calm" not in texts)
    assert kept == ["calm"]


def test_the_better_edit_gets_the_words_that_are_left():
    def catches(texts, case):
        return ("two words" if case % 3 else "a lesser") in texts

    assert search(["a lesser", "two words"], catches, growth=3)[0] == ["two words"]


@pytest.mark.parametrize("reviews", [2, 7, 36, 50, 100, 233])
def test_the_reviews_are_never_overspent(reviews):
    rng = random.Random(reviews)
    _, asked = search(list(map(str, range(80))), lambda *_: rng.random() < 0.5, reviews)
    assert reviews / 2 <= len(asked) <= reviews


def shift(up=0, down=0, changes=99):
    moves = [(0, 1)] * up + [(1, 0)] * down + [(1, 1)] * 5
    return shift_of([Paired(at % changes, *map(Fraction, x)) for at, x in enumerate(moves)])


@pytest.mark.parametrize(
    ("recall", "defects", "is_over", "verdict"),
    [
        (shift(6), None, False, "gain"),
        (shift(5), shift(5), False, "not shown"),  # p is 0.03 one-sided, but there are two tests
        (shift(8, changes=4), None, False, "not shown"),
        (shift(1, 1), shift(9), False, "gain"),
        (shift(0, 1), shift(9), False, "not shown"),
        (shift(6), None, True, "trade-off"),
        (shift(6), shift(0, 9), False, "worse"),
        (None, None, False, "untested"),
    ],
)
def test_the_verdict(recall, defects, is_over, verdict):
    assert verdict_on(recall, defects, is_over_a_limit=is_over) == verdict


def test_a_missing_verdict_stops_the_test_only_if_it_could_turn_it():
    def weighed(count):
        before, after = (
            make_run(
                [case(n, trials=[Trial(outcome=outcome)]) for n in range(1, count + 1)],
                judge=JudgeUse(name="judge", failures=["out of credit"]),
            )
            for outcome in ("missed", "detected")
        )
        after.cases[0].trials[0].provisional = True
        result = Improvement(reviewer="team", learned_cases=[], held_out_cases=[], seen_cases={})
        weigh(result, before, after, [])
        return result.verdict, result.provisional

    assert weighed(7) == ("gain", True)
    with pytest.raises(IncompleteError, match="out of credit"):
        weighed(6)
