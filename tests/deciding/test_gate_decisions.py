"""Comparing and gating runs, without making a review."""

import math
import random
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from scipy import stats

from review_backtest.deciding.compare import compare
from review_backtest.deciding.gate.explaining import margin_sentence
from review_backtest.deciding.gate.rules import RuleError, rules_from
from review_backtest.deciding.gate.sampling import Sample
from review_backtest.deciding.gate.verdict import weigh
from review_backtest.deciding.margin import MARGIN_ALPHA, within_margin
from review_backtest.deciding.measures import show_finely
from review_backtest.deciding.ranking import rank
from review_backtest.deciding.significance import hits_fell, paired_interval, sign_flip
from review_backtest.model.records import CaseResult, ScoredFinding, Trial
from review_backtest.model.run import ReviewerInfo, Run
from review_backtest.model.verdicts import Verdict
from review_backtest.project.config import GateConfig
from review_backtest.reports.decisions import gate_junit, gate_markdown, recall_change
from review_backtest.runs.metrics import summarise
from review_backtest.support.usage import Usage

OUTCOMES = {"+": "detected", "-": "missed", "~": "partial", "!": "error"}
OUTCOMES |= {"q": "quiet", "f": "false_alarm"}


def run(*marks, cost=None, seconds=None, noise=0, title="A bug", name="team"):
    """Each mark is a case: `++-` was caught in two trials of three. None leaves the case out."""

    def trial(index, number, mark):
        def of(value):
            return value(index, number) if callable(value) else value

        return Trial(
            number=number,
            outcome=OUTCOMES[mark],
            error="it crashed" if mark == "!" else None,
            findings=[ScoredFinding(text="noise", forward="unvalidated")] * of(noise),
            usage=Usage(cost=of(cost), seconds=of(seconds)),
        )

    cases = [
        CaseResult(
            number=index,
            title=title,
            kind="clean" if set(trials) & set("qf") else "bug",
            bug_commit=f"{index:040x}",
            trials=[trial(index, number, mark) for number, mark in enumerate(trials, 1)],
        )
        for index, trials in enumerate(marks, 1)
        if trials
    ]
    return Run(
        reviewer=ReviewerInfo(name=name, version="1"),
        scorer_version=1,
        suite_version="1",
        history_tip="0",
        summary=summarise(cases),
        cases=cases,
    )


def rules(**metrics):
    return rules_from(GateConfig(metrics=metrics).metrics)


def gate(base, new, again=None, **metrics):
    """With a fixed number of trials. The confirming ones repeat these, unless `again` has them."""
    sample = Sample(base, new, rules(**metrics), len(new.cases[0].trials))
    sample.complete(lambda *_: again or (base, new))
    return weigh(sample)


def row(result, metric):
    return next(check for check in result.checks if check.metric == metric)


def test_every_transition():
    base = run("++", "--", "++", "-~", None, "++", "++", "+-", "++", "!-")
    new = run("-~", "++", "++", "--", "++", None, "+-", "--", "+!", "--")
    moves = {case.number: case.transition for case in compare(base, new).cases}
    assert [moves[number] for number in range(1, 11)] == [
        *("regression", "fixed", "stable", "pre-existing", "new", "removed"),
        *("flaky", "flaky", "unevaluated", "unevaluated"),
    ]


def test_cases_pair_by_commit_and_not_by_number():
    base, new = run("+", "-"), run("+", "-")
    new.cases.reverse()
    new.cases[0].number, new.cases[1].number = 1, 2
    assert [case.transition for case in compare(base, new).cases] == ["pre-existing", "stable"]


@pytest.mark.parametrize(("moved", "clear"), [(5, False), (6, True)])
def test_a_verdict_needs_more_than_chance_gives(moved, clear):
    low, high = run(*"-" * moved, "+"), run(*"+" * moved, "+")
    verdicts = compare(low, high).verdict, compare(high, low).verdict
    assert verdicts == (("BETTER", "WORSE") if clear else ("NO_CLEAR_CHANGE",) * 2)


def test_an_error_is_left_out_of_both_sides():
    comparison = compare(run("+", "-"), run("+", "!"))
    assert (comparison.paired_cases, comparison.recall_base, comparison.recall_new) == (1, 1, 1)


def test_a_ranking_leaves_out_what_one_reviewer_could_not_review():
    places = rank([run("-", "!", "+", name="crashy"), run("+", "-", "+", name="sound")])
    assert [(p.reviewer, p.recall, p.errors) for p in places] == [
        ("sound", 1, 0),
        ("crashy", 0.5, 1),
    ]


def test_the_exact_tests_agree_with_scipy():
    rng = random.Random(1)
    for _ in range(30):
        up, down = rng.randrange(1, 12), rng.randrange(12)
        differences = [Fraction(1)] * up + [Fraction(-1)] * down + [Fraction(0)] * 3
        assert sign_flip(differences) == pytest.approx(stats.binomtest(up, up + down).pvalue)
        fisher = stats.fisher_exact([[up, 12 - up], [down, 12 - down]], alternative="greater")
        assert hits_fell([((up, 12), (down, 12))]) == pytest.approx(fisher.pvalue)


def test_the_paired_interval_covers_the_true_change():
    rng = random.Random(2)
    draws = (rng.choices(list(map(Fraction, (1, 0, -1))), (3, 6, 1), k=15) for _ in range(500))
    assert sum(low <= 0.2 <= high for low, high in map(paired_interval, draws)) >= 465


@pytest.mark.parametrize(
    ("again", "verdict", "transition"),
    [
        (("+++", "---"), "UNSTABLE", "regression"),
        (("+++", "-+-"), "STABLE", "flaky"),
        (("++-", "---"), "STABLE", "flaky"),
        (("+++", "--!"), "INCOMPLETE", "unevaluated"),
        (("++!", "---"), "BASELINE_UNAVAILABLE", "unevaluated"),
    ],
)
def test_a_regression_blocks_only_if_it_reproduces(again, verdict, transition):
    result = gate(run("+++", "+++"), run("---", "+++"), tuple(map(run, again)))
    assert (result.verdict, result.cases[0].transition) == (verdict, transition)
    assert len(result.cases[0].new) == 6


def test_a_broad_drop_blocks_though_no_case_turns_red():
    result = gate(run(*["+++"] * 8), run(*["++-"] * 8))
    assert result.verdict == "UNSTABLE"
    assert (row(result, "recall").status, row(result, "regressions").status) == ("BLOCK", "PASS")


def test_an_error_never_passes_and_is_listed():
    result = gate(run("+++", "+++"), run("+++", "++!"))
    assert result.verdict == "INCOMPLETE"
    assert "Case 2: new: it crashed" in result.unevaluated
    assert any(line.startswith("cost") for line in result.unevaluated)


def test_a_blocking_metric_without_a_value_never_passes():
    same = run("+++")
    assert gate(same, same, cost={"class": "blocking", "max": 1}).verdict == "INCOMPLETE"


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({"min": "70%"}, "PASS"),
        ({"min": 0.7}, "PASS"),
        ({"Min": "70.1 %"}, "BLOCK"),
        ({"min": "100% of baseline"}, "PASS"),
        ({"min": "101%\xa0of the  Baseline"}, "BLOCK"),
        ({"min": "75%", "class": "Optimization", "tolerance": "10%"}, "WARN"),
        ({"min": "85%", "class": "optimization", "tolerance": "10%"}, "BLOCK"),
        ({"min": "90%", "class": "informational"}, "LOG"),
    ],
)
def test_thresholds_on_recall(settings, status):
    same = run(*"+++++++---")
    result = gate(same, same, recall=settings)
    assert row(result, "recall").status == status
    assert result.verdict == ("UNSTABLE" if status == "BLOCK" else "STABLE")


def test_a_set_tolerance_replaces_the_observed_one():
    base, new = run("+++", "+++", noise=2), run("+++", "++-", noise=lambda case, _: 1 + case)
    assert gate(base, new).verdict == "STABLE"
    assert row(gate(base, new, recall={"tolerance": "10%"}), "recall").status == "BLOCK"
    assert row(gate(base, new, noise={"tolerance": 0.25}), "noise").status == "BLOCK"


@pytest.mark.parametrize(
    ("cost", "status"),
    [
        (1, "PASS"),
        (1.1, "WARN"),  # sure, but within the noise band
        (2, "BLOCK"),
        (lambda case, trial: 30 if case == trial == 1 else 1, "WARN"),  # large, but one review
    ],
)
def test_cost_needs_a_rank_test_and_a_band(cost, status):
    marks = ["+++"] * 5
    assert row(gate(run(*marks, cost=1), run(*marks, cost=cost)), "cost").status == status


def test_unpaired_reviews_get_mann_whitney():
    base = run(*["+++"] * 5, cost=lambda case, _: 1 if case > 1 else None)
    check = row(gate(base, run(*["+++"] * 5, cost=2)), "cost")
    assert (check.status, check.note.split()[0]) == ("BLOCK", "Mann-Whitney")


def test_more_false_alarms_block():
    result = gate(run("+++", *["qqq"] * 3), run("+++", *["fff"] * 3))
    assert result.reason == "Blocked by false_alarms."


@pytest.mark.parametrize(
    ("hours", "limit", "status"),
    [(1, "110%", "BLOCK"), (24, "110%", "WARN"), (24, "150", "BLOCK")],
)
def test_times_from_different_days_only_warn(hours, limit, status):
    base, new = (run(*["+++"] * 4, seconds=seconds) for seconds in (100, 300))
    for side, later in ((base, 0), (new, hours)):
        for trial in (trial for case in side.cases for trial in case.trials):
            trial.reviewed_at = datetime(2026, 5, 4, tzinfo=UTC) + timedelta(hours=later)
    result = gate(base, new, latency={"class": "blocking", "max": limit})
    assert row(result, "latency").status == status
    assert (result.verdict == "STABLE") == (status == "WARN")


def test_a_missed_threshold_never_reads_as_met():
    marks = ["+++"] * 4
    limit = {"class": "blocking", "max": "110%"}
    result = gate(run(*marks, seconds=100), run(*marks, seconds=110.001), p95_latency=limit)
    check = row(result, "p95_latency")
    assert (check.status, check.threshold) == ("BLOCK", "at most 110% of baseline")
    assert check.value == "110.01 s (110.1%)"
    check = row(gate(run(*marks, cost=0.985), run(*marks, cost=1.235)), "cost")
    assert (check.status, check.threshold, check.value) == ("BLOCK", "at most $1.23", "$1.24")
    assert [show_finely(x, "share", math.floor) for x in (0.69999, 0.7, 0.29)] == [
        "69.9%",
        "70%",
        "29%",
    ]


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        ({"recal": {}}, "unknown metric 'recal'"),
        ({"recall": {"max": "70%"}}, "takes `min`"),
        ({"recall": {"min": 70}}, "over 100%"),
        ({"cost": {"max": "cheap"}}, "no amount"),
        ({"regressions": {"max": "9" * 400}}, "no amount"),
        ({"cost": {"max": "1" + " % " * 300_000}}, "no amount"),
        ({"cost": {"max": "0,5"}}, "no amount"),
        ({"cost": {"max": "110 of baseline"}}, "unclear"),
        ({"regressions": {"tolerance": 1}}, "takes only"),
    ],
)
def test_a_faulty_rule_is_refused(metrics, message):
    with pytest.raises(RuleError, match=message):
        rules(**metrics)


HOSTILE = '"/><x>&amp; ]]> \x00\x1b[31m\ufffe | <script>\n# [a](b) 日本語'


@pytest.mark.parametrize("second", ["+++", "++!"])
def test_junit_is_valid_and_counts_right_with_hostile_text(second):
    result = gate(run("+++", "+++", title=HOSTILE), run("---", second, title=HOSTILE))
    result.reason = result.cases[1].note = HOSTILE
    suite = ElementTree.fromstring(gate_junit(result).encode())[0]
    for count, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        assert int(suite.get(count)) == len(suite.findall(f".//{tag}"))
    lost = next(case for case in suite if case.get("name").startswith('Case 1: "/><x>&amp;'))
    assert lost.find("failure") is not None


def test_the_summary_keeps_hostile_text_as_text():
    result = gate(run("+++", title=HOSTILE), run("---", title=HOSTILE))
    html = MarkdownIt().enable("table").render(gate_markdown(result))
    assert not any(tag in html for tag in ("<script>", "<x>", "<a ", "<h1>"))
    assert "日本語</td>\n<td>6/6</td>" in html


def test_a_candidate_that_failed_everywhere_passes_no_check():
    result = gate(run("+++", "qqq", cost=1), run("!!!", "!!!"))
    assert not any(check.evaluated or check.status == "PASS" for check in result.checks)
    assert (
        row(result, "cost").note
        == row(result, "noise").note
        != row(gate(*[run("+")] * 2), "cost").note
    )


def test_runs_that_share_no_case_are_not_compared():
    comparison = compare(run("+", None), run(None, "+"), margin=10)
    assert (comparison.verdict, comparison.margin.answer) == (
        "NOTHING_COMPARED",
        "not enough evidence",
    )


def test_a_block_is_told_in_plain_words_with_the_reviews_behind_it():
    marks = ["+++"] * 4 + ["qqq"]
    base, new = run(*marks, cost=0.22), run(*marks, cost=lambda case, _: 0.3 + case / 10)
    new.cases[4].trials[0].review = "reviews/team/abc/1"
    result = gate(base, new)
    check = row(result, "cost")
    assert check.sentence == "A review now costs $0.60, up from $0.22."
    assert [(x.case, x.kind, x.value) for x in check.evidence[:2]] == [
        (5, "clean", "$0.80"),
        (4, "bug", "$0.70"),
    ]
    summary = MarkdownIt().render(gate_markdown(result))
    assert all(x in summary for x in (check.sentence, check.next_step, "reviews/team/abc/1"))
    assert "Wilcoxon" not in summary + gate_junit(result)


def test_provisional_recall_says_so_wherever_it_is_shown():
    base, new = run(*["+++"] * 8), run(*["++-"] * 8)
    assert "provisional" not in gate_markdown(gate(base, new)) + recall_change(compare(base, new))
    base.cases[0].trials[0].provisional = True
    result = gate(base, new)
    assert result.provisional
    assert "67%, provisional |" in gate_markdown(result)
    assert "provisional" in row(result, "recall").sentence
    assert "provisional" in recall_change(compare(base, new))


def verified(made, truth):
    made.verified = True
    for trial in (trial for case in made.cases for trial in case.trials):
        trial.verified = True
        for finding in trial.findings:
            finding.verdicts.truth = [Verdict(value=truth)] if truth else []
    return made


@pytest.mark.parametrize(
    ("truth", "blockers"), [("defect", []), ("nit", ["noise"]), ("wrong", ["noise", "wrong"])]
)
def test_a_verified_defect_is_no_noise_and_wrong_findings_block(truth, blockers):
    marks = ["+++"] * 3
    result = gate(verified(run(*marks), truth), verified(run(*marks, noise=2), truth))
    assert [check.metric for check in result.checks if check.fails] == blockers


def test_without_verify_there_is_no_wrong_unless_it_is_asked_for():
    same = run("+++", noise=1)
    assert "wrong" not in [check.metric for check in gate(same, same).checks]
    assert gate(same, same, wrong={"class": "blocking", "max": 1}).verdict == "INCOMPLETE"


def unjudged(made, case, question="match", trials=slice(None)):
    for trial in made.cases[case - 1].trials[trials]:
        trial.unjudged, trial.provisional = [question], question == "match"
    return made


@pytest.mark.parametrize(
    ("base", "new", "verdict"),
    [
        (run("+++", "+++"), unjudged(run("+++", "+++"), 1), "INCOMPLETE"),  # it may be lost
        (unjudged(run("---", "+++"), 1), run("---", "+++"), "INCOMPLETE"),
        (run("+++", "+++"), unjudged(run("---", "+++"), 1), "INCOMPLETE"),  # it may not be lost
        (run("+++", "+++"), unjudged(run("+++", "+++"), 1, trials=slice(1)), "STABLE"),
        (run("---", "+++"), unjudged(run("---", "+++"), 1), "STABLE"),
        (unjudged(run("+++", "+++"), 1), run("+++", "+++"), "STABLE"),
        (run("+++", "+++"), unjudged(run("---", "+++"), 2), "UNSTABLE"),
        (run("+++", noise=1), unjudged(run("+++", noise=1), 1, "forward"), "STABLE"),
    ],
)
def test_missing_verdicts_count_only_if_they_could_change_the_result(base, new, verdict):
    assert gate(base, new).verdict == verdict


def test_a_missing_forward_verdict_can_hide_noise():
    base, new = run("+++"), unjudged(run("+++", noise=2), 1, "forward")
    for trial in new.cases[0].trials:
        trial.findings[0].verdicts.forward = [Verdict(value="validated")]
    assert gate(base, new).verdict == "INCOMPLETE"
    assert gate(base, new, noise={"class": "informational"}).verdict == "STABLE"


@pytest.mark.parametrize(
    ("cases", "lost", "answer"),
    [
        (40, 0, "yes"),
        (10, 0, "not enough evidence"),
        (40, 4, "not enough evidence"),
        (40, 14, "no"),
    ],
)
def test_a_margin_answers_beside_the_saving(cases, lost, answer):
    base = run(*"+" * cases, cost=1, seconds=10)
    new = run(*"-" * lost, *"+" * (cases - lost), cost=0.25, seconds=15)
    margin = compare(base, new, margin=10).margin
    assert (margin.answer, margin.cost_saving, margin.time_saving) == (answer, 0.75, -0.5)
    assert "costs 75% less and takes 50% more time" in margin_sentence(margin)


def test_with_no_case_that_differs_a_margin_has_the_bound_of_wilson():
    wilson = stats.binomtest(0, 30).proportion_ci(1 - 2 * MARGIN_ALPHA, "wilson")
    assert within_margin([Fraction(0)] * 30, 10).bounds == pytest.approx(
        (-wilson.high, wilson.high)
    )


def test_cases_that_look_lost_stay_in_recall_when_their_further_trials_fail():
    sample = Sample(run(*"++++"), run(*"++--"), rules(), None)
    sample.complete(lambda *_: (run(*"++++"), run(*"++!!")))
    result = weigh(sample)
    assert result.verdict == "INCOMPLETE"
    assert (row(result, "recall").baseline, row(result, "recall").value) == ("100%", "50%")
    assert "Cases 3, 4 went from caught to missed" in row(result, "regressions").gap


def in_doubt(side, words="It may be off by one."):
    for trial in side.cases[0].trials:
        trial.unsure, trial.findings, trial.evidence = True, [ScoredFinding(text=words)], 0
    return side


@pytest.mark.parametrize(
    ("base", "new", "side"),
    [
        (in_doubt(run(*"++")), run(*"-+"), "baseline"),
        (run(*"++"), in_doubt(run(*"-+")), "candidate"),
        (run(*"++"), in_doubt(run(*"++")), "candidate"),
        (in_doubt(run(*"-+")), run(*"-+"), "baseline"),
    ],
)
def test_unsure_verdicts_alone_neither_block_nor_pass(base, new, side):
    result = gate(base, new)
    assert (result.verdict, row(result, "regressions").fails) == ("INCOMPLETE", False)
    assert {(doubt.side, doubt.case) for doubt in result.to_settle} == {(side, 1)}
    assert "every time" not in row(result, "regressions").sentence


def test_a_doubt_that_decides_nothing_needs_no_settling():
    assert gate(in_doubt(run(*"++")), in_doubt(run(*"++"))).verdict == "STABLE"
    assert gate(in_doubt(run(*"++")), run(*"++")).verdict == "STABLE"
    assert gate(in_doubt(run(*"++")), run(*"--")).verdict == "UNSTABLE"
