"""Outliers and shifts among simulated reviews."""

import random
import re
from dataclasses import replace

import pytest

from benchmarks.deciding.simulated import Reviewer
from review_backtest.deciding.drift.detecting import find_drift, observe
from sample_runs import save_run


def history(change=lambda reviewer: reviewer, cases=30):
    """Four runs, newest first. Only the newest is changed."""
    rng = random.Random(3)
    reviewer = Reviewer.draw(rng, cases)
    sides = [change(reviewer), *[reviewer] * 3]
    return [each.run(rng, 1, name=str(age)) for age, each in enumerate(sides)]


def check(runs, window=100, z_threshold=3):
    return find_drift("team", observe(runs), window, z_threshold)


def test_a_steady_reviewer_has_outliers_and_no_drift():
    drift = check(history())
    assert drift.total_anomalies
    assert (drift.drifted, drift.reviews, drift.newest_run) == (False, 100, "0")


def test_a_review_counts_once_and_belongs_to_the_run_that_made_it():
    runs = history(lambda reviewer: replace(reviewer, tokens=3))
    drift = check([runs[0].model_copy(update={"id": "again"}), *runs], window=1000)
    assert (drift.reviews, drift.newest_run, drift.drifted) == (120, "0", True)


def test_a_shift_is_told_in_its_own_units():
    drift = check(history(lambda reviewer: replace(reviewer, tokens=3)))
    assert drift.dimensions["input_tokens"].shift == pytest.approx(2, rel=0.3)
    assert not drift.dimensions["findings"].shifted
    assert drift.alerts[0].startswith("input tokens shifted from ")


def test_one_wild_review_is_named_by_both_methods_and_is_no_drift():
    runs = history()
    wild = runs[0].cases[4].trials[0]
    wild.usage.output_tokens *= 40
    drift = check(runs)
    tokens = drift.dimensions["output_tokens"]
    assert [each.review for each in tokens.anomalies_z] == [wild.review]
    outlier = tokens.anomalies_z[0]
    assert (outlier.run, outlier.case, outlier.trial, outlier.unit) == ("0", 5, 1, "tokens")
    assert wild.review in [each.review for each in tokens.anomalies_iqr]
    assert not drift.drifted
    assert not check(runs, z_threshold=50).dimensions["output_tokens"].anomalies_z


def test_a_large_diff_explains_a_large_review():
    runs = history()
    runs[0].cases[0].diff_lines = 50_000
    for case in (case for run in runs for case in run.cases):
        case.trials[0].usage.input_tokens = 2000 + 12 * case.diff_lines + case.number
    tokens = check(runs).dimensions["input_tokens"]
    assert (tokens.anomalies_z, tokens.anomalies_iqr, tokens.shifted) == ([], [], False)


@pytest.mark.filterwarnings("error")
def test_equal_values_bring_no_warning_from_scipy():
    runs = history(cases=5)
    for case in (case for run in runs for case in run.cases):
        case.trials[0].usage.cost = 0
    assert check(runs).dimensions["cost"].mean == 0


def test_a_changed_model_is_drift():
    runs = history()
    for run in runs:
        for case in run.cases:
            case.trials[0].usage.model = "new" if run is runs[0] else "old"
    assert check(runs).alerts == ["the model changed from old to new"]


def test_a_shift_in_a_version_that_was_reverted_is_no_alarm(site):
    edited, *earlier = history(lambda reviewer: replace(reviewer, tokens=2))
    edited.reviewer.version = "edited"
    for day, run in enumerate([*earlier, edited], 1):
        save_run(site.project, run.model_copy(update={"id": f"2026-01-0{day}-shop"}))
    assert re.search(r"Unusual in some way: \d+ of 100 reviews", site.cli("drift", code=1).stdout)
    save_run(site.project, earlier[-1].model_copy(update={"id": "2026-01-09-shop"}))
    assert "edited, is no longer in use" in site.cli("drift").stdout


def test_fallen_recall_is_drift_only_while_the_files_are_the_same():
    runs = history(lambda reviewer: reviewer.dropped(45))
    assert any(alert.startswith("recall fell") for alert in check(runs).alerts)
    runs[0].reviewer.version = "edited"
    assert not any(alert.startswith("recall fell") for alert in check(runs).alerts)


@pytest.mark.parametrize("unlike", ["scored_as", "unjudged"])
def test_recall_is_compared_only_where_it_was_scored_alike(unlike):
    runs = history(lambda reviewer: reviewer.dropped(45))
    for case in runs[0].cases:
        case.scored_as = "another description" * (unlike == "scored_as")
        case.trials[0].unjudged = ["match"] * (unlike == "unjudged")
    drift = check(runs)
    assert not any(alert.startswith("recall fell") for alert in drift.alerts)
    assert "30 cases" in drift.notes[0]


@pytest.mark.parametrize("runs", [[], history(cases=1)[:1]])
def test_too_few_reviews_are_said_to_be(runs):
    drift = check(runs)
    assert not drift.drifted
    assert "No earlier reviews" in drift.notes[0]
