"""No figure that leads an output counts a case that the reviewer has seen."""

from review_backtest.deciding.compare import compare, shared_cases
from review_backtest.deciding.gate.checks import check_measure
from review_backtest.deciding.gate.gating import gate_rules
from review_backtest.runs.metrics import change_since
from sample_runs import make_case, make_run

SEEN = "SKILL.md repeats its learning"


def before_and_after_memorising():
    """Ten misses become catches, and nothing changes on the four cases that it has not seen."""
    unseen = [(11, "detected"), (12, "detected"), (13, "detected"), (14, "missed")]
    rest = [make_case(*each) for each in unseen]
    before = make_run([*(make_case(n, "missed") for n in range(1, 11)), *rest])
    return before, make_run([*(make_case(n, seen=SEEN) for n in range(1, 11)), *rest])


def test_the_summary_is_of_the_unseen_cases():
    summary = before_and_after_memorising()[1].summary
    assert (summary.cases, summary.detected, summary.recall) == (4, 3, 0.75)
    assert (summary.seen.cases, summary.seen.recall, summary.unseen.recall) == (10, 1, 0.75)


def test_a_reviewer_that_has_seen_every_case_has_no_recall():
    summary = make_run([make_case(1, seen=SEEN)]).summary
    assert (summary.recall, summary.recall_band, summary.seen.recall) == (None, None, 1)


def test_a_change_is_on_the_cases_that_neither_side_has_seen(site):
    before, after = before_and_after_memorising()
    (rule,) = [rule for rule in gate_rules(site.project) if rule.name == "recall"]
    for base, new in ((before, after), (after, before)):
        since, comparison = change_since(base, new), compare(base, new)
        assert (since.shared_cases, since.recall_before, since.recall_now) == (4, 0.75, 0.75)
        assert (comparison.recall_base, comparison.recall_new) == (0.75, 0.75)
        assert (comparison.verdict, comparison.paired_cases) == ("NO_CLEAR_CHANGE", 4)
        check = check_measure(rule, *shared_cases(base, new))
        assert (check.baseline, check.value) == ("75%", "75%")


def test_a_seen_case_that_is_lost_is_still_a_regression():
    base, new = (make_run([make_case(1, outcome, seen=SEEN)]) for outcome in ("detected", "missed"))
    assert [case.transition for case in compare(base, new).cases] == ["regression"]
