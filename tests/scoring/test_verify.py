"""Checking the other findings against the code, and listing the defects that still stand."""

import json

import pytest

from review_backtest.model.records import CaseResult, ScoredFinding, Trial
from review_backtest.runs.earnings import earnings
from review_backtest.support.usage import Usage
from scored import JUDGE, PATH, Shop, close_handle, finding, only_trial, prompts

LEAK = finding("The handle leaks.\nA defect while: handle = open(path)", 17)
EMPTY = finding("An empty list crashes it.\nA defect while: return total / len(items)", 24)
NAME = finding("A poor name.\nA nit while: settings = json.load(handle)", 18, severity="minor")
FALSE = finding("It never sleeps.\nA defect while: no such line of code", 7)
VAGUE = finding("Something elsewhere may break.", 2)


@pytest.fixture
def shop(site):
    site.write({"answer.txt": "no"})
    return Shop(site).fixed("Fix the backoff FIX-MARKER")


def test_each_other_finding_is_checked_once_against_the_reviewed_code_alone(shop):
    site = shop.site
    shop.record(LEAK, NAME, FALSE, VAGUE, judge=JUDGE)
    plain = site.json("run")
    assert (plain["summary"]["defects"], plain["live_defects"]) == (None, None)
    assert site.json("run", "--verify", "--dry-run")["plans"][0]["to_judge"] == 1
    assert "Not in the estimate" in site.cli("run", "--verify", "--dry-run").stdout
    assert "Not in the estimate" not in site.cli("run", "--dry-run").stdout
    record = site.json("run", "--verify")
    findings = only_trial(record)["findings"]
    assert [found["truth"] for found in findings] == ["defect", "nit", "wrong", None]
    assert findings[0]["truth_quote"] == "handle = open(path)"
    assert [record["summary"][name] for name in ("defects", "nits", "wrong")] == [1, 1, 1]
    (prompt,) = prompts(site, "## claim_4")
    assert "delay * 1" in prompt
    assert "FIX-MARKER" not in prompt and "delay * 2" not in prompt
    report = site.read(f"backtest/results/{record['id']}.md")
    assert "1 defect (33%), 1 nit (33%), 1 wrong (33%); 1 not checked" in report
    assert site.json("run", "--verify")["judge"]["asked"] == 0


def test_a_verdict_whose_lines_are_not_in_the_code_does_not_count(shop):
    shop.record(LEAK, judge=JUDGE)
    ruling = {"reason": "", "path": PATH, "quote": "os.leak()", "verdict": "defect", "same_as": 0}
    shop.site.write({"answer.txt": json.dumps({"claim_1": ruling})})
    assert only_trial(shop.site.json("run", "--verify"))["findings"][0]["truth"] is None


def test_a_verified_defect_on_a_clean_change_is_no_false_alarm(shop):
    site = shop.site
    site.add_case("The client", shop.bug, kind="clean")
    saved = {"saved": {"kind": "recorded", "folder": "saved"}}
    site.configure(reviewers=saved, judge=JUDGE, verify=True)
    shop.save_review(LEAK)
    assert only_trial(site.json("run"))["outcome"] == "quiet"
    assert "on the clean cases alone: 1 defect" in site.cli("run").stdout
    site.cli("label", 1, 1, "--truth", "defect")
    assert only_trial(site.json("run", "--no-judge"))["outcome"] == "false_alarm"
    site.cli("label", 1, 1, "--truth", "wrong")
    assert only_trial(site.json("run"))["outcome"] == "false_alarm"


def test_the_defects_that_still_stand_are_listed_once_at_todays_place(shop):
    site = shop.site
    shop.edit("Use a context manager", close_handle)
    moved = "# One\n# Two\n# Three\n" + shop.source()
    shop.repo.commit("Move the client", {PATH: None, "lib/the client.py": moved})
    shop.repo.commit("Move it again", {"lib/the client.py": None, "lib/client.py": moved})
    shop.record(LEAK, EMPTY, judge=JUDGE)
    first = site.json("run", "--verify")
    shop.save_review(finding(EMPTY.text.replace("crashes it", "crashes it badly"), 24))
    record = site.json("run", "--verify")
    (defect,) = record["live_defects"]
    assert (defect["path"], defect["line"]) == ("lib/client.py", 27)
    assert {each["run"] for each in defect["sightings"]} == {first["id"], None}
    stem = f"backtest/results/{record['id']}"
    assert "`lib/client.py:27`" in site.read(f"{stem}.md").partition("## Still in your code")[2]
    (read,) = site.json("parse", f"{stem}.sarif")["findings"]
    assert (read["path"], read["line"]) == ("lib/client.py", 27)
    site.cli("label", 1, 1, "--truth", "wrong")
    assert site.json("run", "--verify")["live_defects"] == []
    assert ".sarif" not in site.cli("run", "--verify").stdout


def test_a_note_on_the_change_since_the_last_run_is_a_sentence_of_its_own(shop):
    shop.record(LEAK, EMPTY, judge=JUDGE)
    first = shop.site.json("run")["id"]
    assert f"against {first}. " in shop.site.cli("run", "--verify").stdout


def test_a_defect_is_followed_through_a_move_and_heavy_edits(shop):
    source = shop.source()
    shop.repo.commit("Move the client", {PATH: None, "src/client.py": source})
    grown = source + "".join(f"SETTING_{n} = 'value number {n}'\n" for n in range(200))
    shop.repo.commit("Add settings", {"src/client.py": grown})
    shop.record(LEAK, judge=JUDGE)
    (defect,) = shop.site.json("run", "--verify")["live_defects"]
    assert defect["path"] == "src/client.py"


def test_each_perspective_is_credited_with_what_it_found():
    def found(perspective, **fields):
        return ScoredFinding(text="x", perspective=perspective, **fields)

    shared = [found("flow", match="same"), found("security", match="same", duplicate_of=0)]
    alone = [found("flow", match="same"), found("style", forward="unvalidated", truth="nit")]
    idle = {"docs": Usage(input_tokens=90, output_tokens=10)}
    cases = [
        CaseResult(
            number=n,
            bug_commit=str(n),
            trials=[Trial(outcome="detected", findings=findings, subagents=idle)],
        )
        for n, findings in enumerate((shared, alone), 1)
    ]
    rows = {x.name: (x.caught, x.caught_alone, x.nits, x.tokens) for x in earnings(cases)}
    assert rows == {
        "flow": ([1, 2], [2], 0, None),
        "security": ([1], [], 0, None),
        "docs": ([], [], 0, 200),
        "style": ([], [], 1, None),
    }
