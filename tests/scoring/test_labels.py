"""People's corrections of verdicts."""

import re

import pytest

from review_backtest.scoring.labels import Labels, apply_labels, save_label
from review_backtest.support.errors import FileError
from scored import EMPTY, LEAK, THE_BUG, VAGUE, Shop, close_handle, finding, only_trial, score

LABELS = "backtest/labels.yaml"
RELEASE = "A resource is never released, since open has no close."


@pytest.fixture
def shop(site):
    return Shop(site).fixed()


def rescored(shop, *findings, **fields):
    case = shop.case(*findings, **fields)
    score(shop.site.history, [case], labels=Labels.of(shop.site.project))
    return case.trials[0]


def label(shop, found, **verdict):
    save_label(shop.site.project.labels_file, shop.case(), found, **verdict)


def test_a_correction_survives_later_runs_and_is_counted(shop):
    site = shop.site
    shop.record(finding("Wrong factor.", 12), finding(EMPTY, 24))
    assert only_trial(site.json("run"))["outcome"] == "partial"
    assert "Wrong factor." in site.cli("label", 1).stdout
    assert "1/1" in site.cli("label", 1, 1, "--match", "SAME", "--note", "That is it").stdout
    site.cli("label", 1, 2, "--forward", "unvalidated")
    shop.save_review(finding(EMPTY, 24), finding("**Wrong**\nfactor", 12))
    record = site.json("run")
    trial = only_trial(record)
    assert (trial["outcome"], trial["unsure"], trial["evidence"]) == ("detected", False, 1)
    assert trial["findings"][1]["match_reason"] == "Labelled: That is it"
    assert (record["summary"]["labels"], record["summary"]["labels_agreed"]) == (2, 1)
    assert "1 of 2 confirmed" in site.read(f"backtest/results/{record['id']}.md")


def test_walking_through_the_unsure_verdicts(shop):
    site = shop.site
    tidying = shop.edit("Use a context manager", close_handle)
    shop.record(finding(VAGUE, 12), finding(RELEASE, 17), finding(EMPTY, 24))
    site.cli("run")
    assert "label CASE FINDING --match" in site.cli("label", input="", code=2).stderr
    site.cli("label", input="\nquit\n")
    assert not (site.root / LABELS).exists()
    shown = site.cli("label", input="maybe\nsame\n1\nnone\n").stdout
    assert "Backoff is not exponential" in shown
    assert f"Commit 1   {tidying[:12]} Use a context manager" in shown
    assert "Saved 3 labels" in shown
    assert "no unsure verdict" in site.cli("label").stdout
    trial = only_trial(site.json("run"))
    assert trial["outcome"] == "detected"
    assert trial["findings"][1]["forward_commit"] == tidying


def test_a_label_that_cannot_hold_is_refused(shop):
    site = shop.site
    shop.record(finding(THE_BUG, 12), finding(EMPTY, 24))
    assert "backtest run" in site.cli("label", code=2).stderr
    site.cli("run")
    for args, cause in [
        ((9, 1, "--match", "same"), "no Case 9"),
        ((1, 3, "--match", "same"), "no finding 3"),
        ((1, 1, "--match", "same", "--trial", 2), "trial 2"),
        ((1, 1), "--match, --forward or --truth"),
        ((1, 1, "--forward", "validated"), "counts as the known bug"),
        ((1, 2, "--match", "same", "--forward", "validated"), "no 'forward' verdict"),
        ((1, 2, "--forward", "unvalidated", "--commit", shop.fix), "only with"),
        ((1, 2, "--commit", "0123456789"), "not in the clone"),
    ]:
        assert cause in site.cli("label", *args, code=2).stderr
    assert not (site.root / LABELS).exists()


def test_a_finding_that_is_labelled_not_the_bug_is_followed_forward(shop):
    label(shop, finding(THE_BUG, 12), match="area")
    trial = rescored(shop, finding(THE_BUG, 12))
    assert trial.outcome == "partial"
    assert trial.findings[0].match_before_label == "same"
    assert shop.fix in trial.findings[0].forward_candidates


def test_the_last_label_wins_and_covers_duplicates(shop):
    label(shop, finding(LEAK, 17), forward="unvalidated")
    label(shop, finding("It leaks.", 17), forward="validated", commit=shop.fix)
    trial = rescored(shop, finding(LEAK, 17), finding("It leaks.", 17, duplicate_of=0))
    assert [f.forward_commit for f in trial.findings] == [shop.fix] * 2


def test_a_label_follows_its_case_and_no_other(shop):
    label(shop, finding(LEAK, 17), match="same")
    assert rescored(shop, finding(LEAK, 17), number=40).outcome == "detected"
    other_fix = shop.repo.commit("Fix the cart", {"shop/cart.py": "X = 2\n"})
    assert rescored(shop, finding(LEAK, 17), fix_commit=other_fix).outcome == "missed"


def test_a_typed_file_is_read_and_only_added_to(shop):
    typed = (
        "\ufeff# Ours\r\n\r\n"
        f"  - Bug: {shop.bug[:8].upper()}\r\n"
        f"    Finding: {finding(LEAK, 17).key}\r\n"
        "    Match: Same"
    ).encode()
    shop.site.write({LABELS: typed})
    label(shop, finding(EMPTY, 24), forward="validated", note="yes: #1\n- bug: x")
    assert (shop.site.root / LABELS).read_bytes().startswith(typed)
    leak, empty = rescored(shop, finding(LEAK, 17), finding(EMPTY, 24)).findings
    assert (leak.match, empty.forward) == ("same", "validated")


def test_a_hash_of_digits_is_not_a_number(shop):
    shop.site.write({LABELS: f"- {{bug: 0123456, finding: {finding(LEAK).key}, match: same}}"})
    case = shop.case(finding(LEAK), bug_commit="0123456" + "a" * 33)
    apply_labels(case, Labels.of(shop.site.project))
    assert case.trials[0].findings[0].match == "same"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("bug: abcdef0\n", "should be a list"),
        ("- bug: abcdef0\n  finding: abcdef0\n  match: yes\n", ":3: .*'same'"),
        ("- bug: abcdef0\n  finding: abcdef0\n  mach: same\n", ":3: .*Did you mean 'match'"),
        ("- bug: abcdef0\n  finding: abcdef0\n", "needs a 'match'"),
        ("- bug: main\n  finding: abcdef0\n  match: same\n", ":1: .*not a hash"),
        ("- bug: [\n", "not valid YAML"),
    ],
)
def test_a_faulty_file_is_named_and_left_alone(shop, text, cause):
    shop.site.write({LABELS: text})
    with pytest.raises(FileError, match=cause):
        label(shop, finding(LEAK, 17), match="same")
    assert shop.site.read(LABELS) == text


@pytest.mark.parametrize("other_fix", [True, False])
def test_a_label_is_for_one_case_of_a_commit_even_if_that_has_no_fix(shop, other_fix):
    site = shop.site
    site.add_case("The cart total is wrong", shop.bug, None, "Tax is left out.")
    shop.fix = shop.fix if other_fix else None
    shop.record(finding("Look again here.", 2))
    site.cli("run")
    site.cli("label", 1, 1, "--match", "same")
    cases = site.json("run")["cases"]
    assert [case["trials"][0]["outcome"] == "detected" for case in cases] == [True, False]
    assert cases[1]["trials"][0]["findings"][0]["other_case"] == 1


def test_a_label_holds_when_its_case_is_retitled_or_gains_its_fix(shop):
    path = shop.site.project.labels_file
    save_label(path, shop.case(fix_commit=None), finding(LEAK, 17), match="same")
    assert rescored(shop, finding(LEAK, 17)).outcome == "detected"
    assert rescored(shop, finding(LEAK, 17), fix_commit=None, title="New").outcome == "detected"


def test_a_label_that_is_taken_back_is_gone_everywhere(shop):
    site = shop.site
    shop.record(finding(LEAK, 17), finding(EMPTY, 24))
    plain = site.json("run")
    site.cli("label", 1, 2, "--truth", "nit", "--note", "Stays\nhere")
    before = site.read(LABELS)
    for _ in range(2):  # as a double click would
        site.cli("label", 1, 1, "--match", "same", "--note", "Two\nlines")
    site.write({LABELS: site.read(LABELS) + "# A remark\n"})
    labelled = site.json("run")
    assert labelled["summary"]["recall"] == 1
    assert "Removed 1 label" in site.cli("label", 1, 1, "--remove").stdout
    assert site.read(LABELS) == f"{before}\n# A remark\n"
    assert "has no label" in site.cli("label", 1, 1, "--remove").stdout
    after = site.json("run")
    assert only_trial(after)["findings"][0] == only_trial(plain)["findings"][0]
    assert (after["previous"]["recall_before"], after["previous"]["lost"]) == (0, [])
    assert site.json("compare", labelled["id"], after["id"])["recall_base"] == 0


def test_an_audit_hides_the_verdicts_and_is_counted_apart_from_corrections(shop):
    site = shop.site
    shop.record(finding(THE_BUG, 12), finding(LEAK, 17), finding(EMPTY, 24))
    site.cli("run")
    site.cli("label", 1, 3, "--match", "area")
    shown = site.cli("label", "--audit", 3, input="other\nother\nnone\n").stdout
    assert "Verdict" not in shown
    assert "of 2 known-bug labels on a random sample (95% interval" in shown
    summary = site.json("run")["summary"]
    assert (summary["labels"], summary["labels_agreed"]) == (1, 0)
    assert {x["question"]: x["labels"] for x in summary["audits"]} == {"match": 2, "forward": 1}


def test_an_audit_asks_again_what_was_corrected(shop):
    shop.record(finding(THE_BUG, 12), finding(LEAK, 17))
    shop.site.cli("run")
    shop.site.cli("label", 1, 1, "--match", "other")
    shown = shop.site.cli("label", "--audit", 20, input="other\nother\nquit\n").stdout
    assert "agreed with 1 of 2 known-bug labels" in shown
    shop.site.cli("label", 1, 1, "--match", "area")
    (audit,) = shop.site.json("run")["summary"]["audits"]
    assert (audit["agreed"], audit["labels"]) == (1, 2)


@pytest.fixture
def twins(shop):
    """Two cases that only their titles tell apart. The one finding is labelled as the first's."""
    shop.record(finding(LEAK, 17))
    shop.site.add_case("average_price crashes", shop.bug, shop.fix, "It divides by zero.")
    shop.site.cli("run")
    shop.site.cli("label", 1, 1, "--match", "same")
    return shop.site


def test_a_label_does_not_pass_to_the_twin_of_a_retired_case(twins):
    cases = "backtest/test-cases.md"
    retired = twins.read(cases).replace(
        "- **Bug commit", "- **Status**: retired\n- **Bug commit", 1
    )
    twins.write({cases: retired})
    record = twins.json("run")
    assert ([case["number"] for case in record["cases"]], record["summary"]["recall"]) == ([2], 0)


def test_a_label_that_names_neither_twin_counts_for_both_with_a_warning(twins):
    assert not any("A label counts" in text for text in twins.json("run")["warnings"])
    twins.write({LABELS: re.sub(r"(case|only_this_title): [^,]*, ", "", twins.read(LABELS))})
    record = twins.json("run")
    assert record["summary"]["recall"] == 1
    assert any("A label counts for Case 2" in text for text in record["warnings"])


@pytest.mark.parametrize("mark", ["\x85", "\u2028", "\u2029"])
def test_a_label_is_removed_though_its_note_has_an_odd_line_break(shop, mark):
    shop.record(finding(LEAK, 17), finding(EMPTY, 24))
    shop.site.cli("run")
    for position in (1, 2):
        shop.site.cli("label", 1, position, "--match", "same", "--note", f"a{mark}b{mark}c")
    shop.site.cli("label", 1, 2, "--remove")
    matches = [found["match"] for found in only_trial(shop.site.json("run"))["findings"]]
    assert [match == "same" for match in matches] == [True, False]
