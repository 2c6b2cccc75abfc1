"""Decisions on defects found, beside those on recall."""

import random
from fractions import Fraction

from review_backtest.deciding.compare import compare
from review_backtest.deciding.defects import defects_within
from review_backtest.deciding.gate.rules import with_margin
from review_backtest.deciding.gate.sampling import Sample
from review_backtest.deciding.gate.verdict import weigh
from review_backtest.deciding.ranking import choose, rank
from review_backtest.model.run import JudgeUse
from review_backtest.runs.metrics import summarise
from tests.deciding.test_gate_decisions import gate, row, rules, run


def finding(*counts, **options):
    """Every bug is caught, and each review finds so many defects in all."""
    made = run(*"+" * len(counts), **options)
    made.judge = JudgeUse(name="judge")
    for case, count in zip(made.cases, counts, strict=True):
        case.trials[0].defects_found = count
    return made


MANY, FEW = finding(*[3, 4] * 20, cost=1, name="deep"), finding(*[1, 2, 1, 1] * 10, cost=0.1)


def test_compare_tells_apart_two_reviewers_with_the_same_recall():
    result = compare(MANY, FEW)
    assert (result.verdict, result.defects_found.verdict) == ("NO_CLEAR_CHANGE", "WORSE")
    assert (result.defects_found.base, result.defects_found.new) == (3.5, 1.25)
    assert result.defects_found.interval[1] < -1
    assert compare(run("+"), run("+")).defects_found is None


def test_cases_on_one_change_are_one_piece_of_evidence():
    sides = finding(*[3] * 8), finding(*[1] * 8)
    for side in sides:
        side.cases = [x.model_copy(update={"change": side.cases[0].change}) for x in side.cases]
    found = compare(*sides).defects_found
    assert (found.changes, found.verdict) == (1, "NO_CLEAR_CHANGE")


ASKED_FOR = {"defects_found": {"class": "optimization"}}


def test_the_gate_blocks_on_far_fewer_defects_if_asked_to_and_has_no_row_without_a_judge():
    by_default = gate(MANY, FEW)
    assert (by_default.verdict, row(by_default, "defects_found").status) == ("STABLE", "LOG")
    assert gate(MANY, FEW, **ASKED_FOR).reason == "Blocked by defects_found."
    assert gate(FEW, MANY, cost={"class": "informational"}, **ASKED_FOR).verdict == "STABLE"
    assert "defects_found" not in [check.metric for check in gate(run("+"), run("+")).checks]


def test_a_margin_allows_as_large_a_share_of_defects_as_of_recall():
    def within_ten(new):
        return weigh(Sample(MANY, new, with_margin(rules(**ASKED_FOR), 10), 1))

    slightly_fewer = within_ten(finding(*[3, 4, 3, 3] * 10, cost=1))
    assert (slightly_fewer.verdict, row(slightly_fewer, "defects_found").status) == (
        "STABLE",
        "PASS",
    )
    far_fewer = within_ten(FEW)
    assert (far_fewer.margin.answer, far_fewer.margin.defects_found.answer) == ("yes", "no")
    assert far_fewer.verdict == "UNSTABLE"


def test_the_ranking_says_that_a_cheap_reviewer_finds_far_fewer():
    assert "deep finds clearly more defects than team" in choose(rank([MANY, FEW])).reason


def test_the_ranking_says_when_the_first_is_far_noisier():
    padded, plain = run(*"+" * 9, noise=7, name="padded"), run(*"-" * 9, noise=1)
    assert "padded is noisier: 7.0 findings" in choose(rank([padded, plain])).reason
    assert "noisier" not in choose(rank([run(*"+" * 9, noise=1, name="best"), plain])).reason


def test_a_loss_just_at_the_margin_seldom_gets_a_yes():
    rng, answers = random.Random(1), []
    for _ in range(400):
        counts = [Fraction(int(rng.expovariate(0.5))) for _ in range(60)]
        pairs = [(count, count * (rng.random() >= 0.15)) for count in counts]
        answers.append(defects_within(pairs, 0.15).answer)
    assert answers.count("yes") <= 0.06 * len(answers)


def test_a_seen_bug_adds_no_defect_through_another_case_on_its_change():
    before, after = finding(1, 1, 1), finding(2, 2, 1)
    for side in (before, after):
        side.cases[1].change = side.cases[0].change
    after.cases[0].seen = "SKILL.md repeats its learning"
    result = compare(before, after)
    assert (result.defects_found.changes, result.defects_found.new) == (1, 1)
    assert next(x.new for x in result.measures if x.name == "defects_found") == 1
    assert summarise(after.cases).defects_found == 1
