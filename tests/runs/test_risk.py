from review_backtest.git.commits import commits_by_folder
from review_backtest.model.records import CaseResult, ScoredFinding, Trial
from review_backtest.model.run import ReviewerInfo, Run
from review_backtest.runs import why_missed as causes
from review_backtest.runs.hot_spots import by_folder, by_pattern, hot_spots
from review_backtest.runs.recommendations import LIMIT, recommend


def case(number, *outcomes, **fields):
    trials = [Trial(number=n, outcome=outcome) for n, outcome in enumerate(outcomes, 1)]
    return CaseResult(number=number, bug_commit=f"{number:040}", trials=trials, **fields)


def advice(*cases, commits=None):
    reviewer = ReviewerInfo(name="team", version="1")
    run = Run(reviewer=reviewer, scorer_version=1, suite_version="", history_tip="", cases=cases)
    run.hot_spots = hot_spots(cases, commits or {})
    return recommend(run)


def test_groups_leave_out_errors_and_clean_cases():
    cases = [
        case(1, "detected", files=["a/x.c", "a/y.c", "top.c"], pattern_type="platform"),
        case(2, "missed", "detected", files=["a/x.c"], pattern_type="platform"),
        case(3, "error", files=["b/x.c"]),
        case(4, "quiet", files=["b/x.c"], kind="clean"),
    ]
    assert [(x.name, x.cases, x.recall) for x in by_folder(cases)] == [("a", 2, 0.75), (".", 1, 1)]
    assert [(x.name, x.cases, x.recall) for x in by_pattern(cases)] == [("platform", 2, 0.75)]


def test_bugs_change_and_misses_each_raise_a_hot_spot():
    outcomes = {"worst": "mm", "quiet": "mm", "caught": "mmd", "once": "m", "safe": "mmdddd"}
    cases = [
        case(1, "missed" if letter == "m" else "detected", files=[f"{folder}/x.c"])
        for folder, letters in outcomes.items()
        for letter in letters
    ]
    spots = hot_spots(cases, {"worst": 50, "quiet": 20, "caught": 9, "once": 900, "safe": 900})
    assert [spot.folder for spot in spots] == ["worst", "quiet", "caught"]
    assert hot_spots(cases[:2], {"worst": 50}) == []
    assert [(spot.bugs, spot.commits, round(spot.risk, 1)) for spot in spots[::2]] == [
        (2, 50, 1),
        (3, 9, 0.6),
    ]


def test_activity_counts_source_commits_in_the_year_before_the_tip(site):
    site.repo.commit("Old", {"old/a.py": "1"})
    site.repo.commit("Two files", {"é b/a.py": "1", "é b/b.py": "1", "top.py": "1"}, days=400)
    site.repo.commit("Nothing")
    site.repo.commit("With a test", {"é b/a.py": "2", "tests/test_a.py": "1"})
    assert commits_by_folder(site.history) == commits_by_folder(site.history) == {"é b": 2, ".": 1}
    site.repo.commit("Later", {"top.py": "2"})
    assert commits_by_folder(site.history)["."] == 2


def test_a_run_with_nothing_wrong_gets_no_advice():
    assert advice(case(1, "detected", files=["a/x.c"])) == []


def test_errors_lead_and_then_what_wins_most():
    failed = case(9, "error")
    failed.trials[0].error = "timed out"
    leaks = {"pattern_type": "resource-lifetime", "root_cause": causes.SILENT, "files": ["io/a.c"]}
    first, second, third, fourth = advice(
        case(1, "partial", root_cause=causes.RATED_LOW, title="Lost update"),
        *(case(number, "missed", **leaks) for number in (2, 3)),
        failed,
        commits={"io": 40},
    )
    assert "Case 9" in first and "timed out" in first
    assert "resource-lifetime" in second and "Cases 2 and 3" in second
    assert "severity" in third and "Case 1 (Lost update)" in third
    assert "io/: 2 past bugs, 40 commits" in fourth


def test_noise_is_traced_to_its_perspective():
    noisy = case(1, "detected")
    noisy.trials[0].findings = [ScoredFinding(text="x", perspective="style", forward="unvalidated")]
    assert advice(noisy) == []
    noisy.trials[0].findings *= 12
    noise, alarm = sorted(advice(noisy, case(2, "false_alarm", kind="clean")))
    assert "0 of 12" in noise and "style" in noise
    assert "Case 2" in alarm


def test_advice_is_limited():
    assert len(advice(*(case(n, "missed", pattern_type=f"p{n // 2}") for n in range(20)))) == LIMIT


def test_no_advice_is_given_on_a_kind_of_bug_that_is_caught_better_than_most():
    outcomes = {"platform": "mmdddd", "boundary": "mmd"}
    cases = [
        case(1, "missed" if letter == "m" else "detected", pattern_type=pattern)
        for pattern, letters in outcomes.items()
        for letter in letters
    ]
    told = " ".join(advice(*cases))
    assert "Add boundary checks" in told and "platform" not in told
