"""How many real defects a review found, and how a minor bug is counted."""

import json

import pytest

from review_backtest.deciding.compare import compare
from review_backtest.model.identity import Change
from review_backtest.scoring.judge_choice import default_judge, open_judge
from sample_runs import make_case, make_run
from scored import (
    EMPTY,
    JUDGE,
    LEAK,
    THE_BUG,
    Shop,
    close_handle,
    finding,
    only_trial,
    prompts,
    score,
)

AGAIN = "Descriptors run out\nNothing closes what load_settings opens."


@pytest.fixture
def shop(site):
    shop = Shop(site).fixed()
    shop.edit("Close the settings file", close_handle)
    return shop


def answer(shop, *forward):
    """The first finding is the known bug. Each of `forward` changes a validated defect."""
    report = {"finding": 1, "quote": "The retry delay never grows", "reason": "It says so."}
    usual = {"reason": "Seen.", "commit": "1", "kind": "defect", "same_as": "none"}
    each = {f"finding_{n}": usual | own for n, own in enumerate(forward, 1)}
    shop.site.write({"answer.txt": json.dumps({"defect": "", "reports": [report]} | each)})


def found(shop, *options):
    record = shop.site.json("run", *options)
    assert only_trial(record)["defects_found"] == record["summary"]["defects_found"]
    return record["summary"]["defects_found"]


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ({}, {}, 3),
        ({}, {"kind": "nit"}, 2),
        ({}, {"commit": "none"}, 2),
        ({}, {"same_as": "1"}, 2),
        ({"same_as": "2"}, {"same_as": "1"}, 2),
        ({"same_as": "1"}, {"same_as": "known_bug"}, 2),
        ({"same_as": "known_bug"}, {"same_as": "1"}, 1),
    ],
)
def test_each_real_defect_that_was_fixed_counts_once(shop, first, second, count):
    shop.record(finding(THE_BUG, 12), finding(LEAK, 17), finding(AGAIN, 18), judge=JUDGE)
    answer(shop, first, second)
    assert found(shop) == count


def test_a_repeat_is_known_across_the_calls_of_a_long_review(shop):
    padding = [finding(f"{AGAIN} Way {n}.", 17, severity="minor") for n in "abcdefgh"]
    case = shop.case(finding(THE_BUG, 12), finding(LEAK, 17), *padding)
    answer(shop, {}, *[{"same_as": "1"}] * 8)
    shop.site.configure(judge=JUDGE)
    project = shop.site.project
    score(shop.site.history, [case], open_judge(project, default_judge(project)))
    assert case.trials[0].defects_found == 2
    assert LEAK in prompts(shop.site, "## finding_9")[-1].partition("## earlier_finding_1")[2]


def test_it_is_unknown_without_the_judges_word(shop):
    shop.record(finding(THE_BUG, 12), finding(LEAK, 17), judge=JUDGE)
    answer(shop)
    assert found(shop) is None
    assert found(shop, "--no-judge") is None


def test_a_label_has_the_last_word(shop):
    shop.record(finding(THE_BUG, 12), finding(LEAK, 17), finding(EMPTY, 18), judge=JUDGE)
    answer(shop, {}, {"commit": "none"})
    assert found(shop) == 2
    shop.site.cli("label", 1, 3, "--forward", "validated")
    assert found(shop) == 3
    shop.site.cli("label", 1, 2, "--truth", "nit")
    assert found(shop) == 2


def test_any_rating_catches_a_minor_bug_and_recall_leaves_it_out(shop):
    shop.record(finding(THE_BUG, 12, severity="minor"))
    site = shop.site
    before = site.json("run")
    assert only_trial(before)["outcome"] == "partial"
    cases = site.read("backtest/test-cases.md")
    site.write({"backtest/test-cases.md": f"{cases.rstrip()}\n- **Severity**: minor\n"})
    record = site.json("run")
    summary = record["summary"]
    assert only_trial(record)["outcome"] == "detected"
    assert (summary["cases"], summary["detected"], summary["recall"]) == (0, 0, None)
    assert (summary["minor_cases"], summary["minor"]["recall"]) == (1, 1)


def test_losing_minor_bugs_is_no_loss_of_recall():
    def run(outcome):
        minor = [make_case(number, outcome, severity="minor") for number in range(2, 20)]
        return make_run(["detected", *minor])

    result = compare(run("detected"), run("missed"))
    assert result.verdict != "WORSE"
    assert [each.number for each in result.cases] == [1]


def test_recall_is_given_by_size_and_by_repository():
    def case(number, outcome, lines, repository):
        change = Change(f"{number:040x}", repository=repository)
        return make_case(number, outcome, diff_lines=lines, change=change)

    cases = [case(1, "detected", 100, "api"), case(2, "missed", 9, "web")]
    summary = make_run([*cases, case(3, "missed", 1501, "web")]).summary
    assert [(x.name, x.cases, x.recall) for x in summary.by_size + summary.by_repository] == [
        ("up to 100 lines", 2, 0.5),
        ("over 1,500 lines", 1, 0),
        ("api", 1, 1),
        ("web", 2, 0),
    ]
