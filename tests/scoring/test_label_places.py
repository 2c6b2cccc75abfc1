"""A label holds however its review is split, and however the file of labels is merged."""

import json
import re
import subprocess

import pytest

from review_backtest.model.records import CaseResult, ScoredFinding, Span, Trial
from review_backtest.model.verdicts import Verdict
from review_backtest.runs.derive import derive
from review_backtest.runs.labelling import unsure_verdicts
from review_backtest.scoring.label_file import read_labels
from review_backtest.scoring.labels import Labels, apply_labels, remove_label, save_label
from sample_runs import make_run
from scored import LEAK, Shop, finding, only_trial

LABELS = "backtest/labels.yaml"


def split(*spans, review="a" * 12):
    """A case whose one review is split into findings at these spans."""
    findings = [
        ScoredFinding(
            text=f"From {start} to {end} in {review}",
            span=Span(file="review.md", start=start, end=end),
            forward="unvalidated",
        )
        for start, end in spans
    ]
    trial = Trial(outcome="missed", findings=findings, review_hash=review)
    return CaseResult(number=1, bug_commit="b" * 40, trials=[trial])


def labelled(path, case, *verdicts):
    for found, verdict in zip(case.trials[0].findings, verdicts, strict=True):
        save_label(path, case, found, **verdict)
    return Labels(read_labels(path))


def matches(case, labels):
    apply_labels(case, labels)
    return [x.match if x.match_by == "label" else None for x in case.trials[0].findings]


@pytest.mark.parametrize(
    ("match", "spans", "expected"),
    [
        ("same", [(0, 95), (110, 190)], [None, "same"]),
        ("same", [(0, 400)], ["same"]),
        ("same", [(100, 130), (131, 200)], [None, "same"]),
        ("other", [(100, 130), (131, 200)], ["other", "other"]),
        ("same", [(180, 300)], [None]),
    ],
)
def test_it_follows_its_words_into_another_split(tmp_path, match, spans, expected):
    labels = labelled(tmp_path / "labels.yaml", split((100, 200)), {"match": match})
    assert matches(split(*spans), labels) == expected
    assert bool(list(labels.unplaced(split(*spans)))) == (not any(expected))


@pytest.mark.parametrize(("rows", "match"), [([(0, 20)], "same"), ([(0, 20), (21, 40)], None)])
def test_it_goes_from_a_tables_row_to_the_section_if_their_line_has_no_other(tmp_path, rows, match):
    table, section = split(*rows), split((300, 400))
    for found in (*table.trials[0].findings, *section.trials[0].findings):
        found.path, found.line = "a.py", 7
    labels = labelled(tmp_path / "labels.yaml", table, *[{"match": "same"}] * len(rows))
    assert matches(section, labels) == [match]


@pytest.mark.parametrize(("question", "yes"), [("match", "same"), ("forward", "validated")])
def test_a_yes_goes_to_the_part_that_the_judge_picks_and_not_the_longest(tmp_path, question, yes):
    labels = labelled(tmp_path / "labels.yaml", split((100, 200)), {question: yes})
    case = split((100, 130), (131, 200))
    findings = case.trials[0].findings
    findings[0].verdicts.on(question).append(Verdict(value=yes, by="judge"))
    for _ in range(2):
        apply_labels(case, labels)
        assert [getattr(x, question) == yes for x in findings] == [True, False]
        assert getattr(findings[0], f"{question}_by") == "label"


def test_it_says_nothing_of_another_review(tmp_path):
    labels = labelled(tmp_path / "labels.yaml", split((100, 200)), {"match": "same"})
    other = split((100, 200), review="c" * 12)
    assert (matches(other, labels), list(labels.unplaced(other))) == ([None], [])


def test_two_findings_that_become_one_still_name_the_bug(tmp_path):
    path = tmp_path / "labels.yaml"
    labels = labelled(path, split((0, 90), (100, 200)), {"match": "same"}, {"match": "other"})
    assert matches(split((0, 200)), labels) == ["same"]
    labels = labelled(path, split((0, 200)), {"match": "area"})
    assert matches(split((0, 200)), labels) == ["area"]


@pytest.fixture
def upgraded(site):
    """A label and a run without spans, from a release that read less of the finding."""
    shop = Shop(site).fixed()
    shop.record(finding(LEAK, 17))
    record = site.json("run")
    trial = only_trial(record)
    (found,) = trial["findings"]
    del trial["review_hash"], found["span"]
    found["text"] = LEAK.partition("\n")[2]
    key = finding(found["text"], 17).key
    site.write({f"backtest/results/{record['id']}.json": json.dumps(record)})
    site.write({LABELS: f"- bug: {shop.bug}\n  finding: {key}\n  about: Leak\n  match: same\n"})
    return site


def test_one_without_a_span_is_placed_by_the_saved_run_and_can_be_removed(upgraded):
    for _ in range(2):
        record = upgraded.json("run")
        assert (only_trial(record)["outcome"], record["warnings"]) == ("detected", [])
    assert "Removed 1 label" in upgraded.cli("label", 1, 1, "--remove").stdout
    assert only_trial(upgraded.json("run"))["outcome"] == "missed"


def test_one_that_cannot_be_placed_is_reported(upgraded):
    for path in upgraded.project.results.glob("*.json"):
        path.unlink()
    (warning,) = upgraded.json("run")["warnings"]
    assert re.match("1 label on Case 1 could not be placed .* 'Leak'", warning)


def test_an_entry_is_removed_by_its_id_alone(tmp_path):
    path, case = tmp_path / "labels.yaml", split((0, 90))
    (found,) = case.trials[0].findings
    first, _, third = (save_label(path, case, found, match=x) for x in ("same", "area", "same"))
    assert save_label(path, case, found, match="same") is None
    assert (remove_label(path, first), remove_label(path, first)) == (True, False)
    assert [(x.match, x.id == third) for x in read_labels(path)] == [
        ("area", False),
        ("same", True),
    ]


@pytest.mark.parametrize("note", ["", "null", "yes", "007", "Two\nlines, {é}: #1\u2028'\"\\"])
def test_the_entries_of_two_people_survive_a_union_merge(tmp_path, note):
    case = split((0, 90), (100, 200))
    base, ours, theirs = (tmp_path / name for name in ("base", "ours", "theirs"))
    labelled(base, split((300, 400)), {"match": "other"})
    for path, verdict in ((ours, {"match": "area"}), (theirs, {"forward": "validated"})):
        path.write_bytes(base.read_bytes())
        labelled(path, case, verdict | {"note": note}, verdict)
    expected = read_labels(ours) + read_labels(theirs)[1:]
    subprocess.run(["git", "merge-file", "--union", ours, base, theirs], check=True)
    assert read_labels(ours) == expected
    assert expected[1].note == note


@pytest.mark.parametrize("order", [("area", "same"), ("same", "area")])
def test_a_catch_is_unsure_if_its_rating_may_come_from_a_part_that_is_not_the_bug(tmp_path, order):
    path = tmp_path / "labels.yaml"
    labels = labelled(path, split((0, 90), (100, 200)), *({"match": x} for x in order))
    run = derive(make_run([split((0, 200))]), labels)
    assert (run.summary.unsure, run.summary.recall_range) == (1, (0, 1))
    assert any("labels disagree" in warning for warning in run.warnings)
    (question,) = unsure_verdicts(run)
    assert not question.is_moot
    run = derive(run, labelled(path, run.cases[0], {"match": "same"}))
    assert (run.summary.recall, run.summary.unsure, run.warnings) == (1, 0, [])
