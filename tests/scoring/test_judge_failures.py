"""What the judge did not settle is never passed off as settled."""

import json
import sys

import pytest

from review_backtest.server.app import create_app
from scored import (
    DESCRIPTION,
    JUDGE,
    LEAK,
    PATH,
    THE_BUG,
    TITLE,
    Shop,
    close_handle,
    finding,
    only_trial,
)

REVIEWER = {"kind": "command", "run": "cat {stage}/review.md", "files": ["review.md"]}
BUG = (THE_BUG, 12)
INVENTED = ("SQL injection in the query builder", 3)
PROSE = f"""\
## Minor

- `{PATH}:1` Imports are unsorted.

## Checklist

Also I am worried that {PATH}:17 loses all customer data, a critical problem.
"""


@pytest.fixture
def shop(site):
    site.write({"answer.txt": "no"})
    return Shop(site).fixed()


def listing(*findings):
    rows = [
        {"file": PATH, "line": n, "severity": "important", "description": x} for x, n in findings
    ]
    return json.dumps({"findings": rows})


def gate(site, baseline, *options, code):
    return json.loads(
        site.cli("gate", "--baseline", baseline["id"], *options, "--json", code=code).stdout
    )


def ruling(verdict, quote=""):
    """One answer that fits each of the judge's questions."""
    report = {"finding": 1, "quote": "The retry delay never grows", "reason": "Names it."}
    claim = {"reason": "No SQL.", "path": PATH, "quote": quote, "verdict": verdict, "same_as": 0}
    forward = {"reason": "No.", "commit": "none", "kind": "nit", "same_as": "none"}
    return json.dumps({"defect": "d", "reports": [report], "finding_1": forward, "claim_1": claim})


def test_a_review_that_the_judge_failed_to_read_cannot_pass_the_gate(shop):
    site = shop.site
    site.add_case("The client", shop.bug, kind="clean")
    metrics = {"false_alarms": {"max": "0%", "class": "blocking"}}
    metrics |= {name: {"class": "informational"} for name in ("recall", "regressions", "noise")}
    site.configure(reviewers={"own": REVIEWER}, judge=JUDGE, gate={"metrics": metrics})
    site.write({"review.md": listing()})
    baseline = site.json("run")
    site.write({"review.md": PROSE, "answer.txt": "crash"})
    result = gate(site, baseline, code=3)
    assert result["verdict"] == "INCOMPLETE"
    record = json.loads(site.read(f"backtest/results/{result['run']}.json"))
    assert "reading" in only_trial(record)["unjudged"]
    assert site.json("run", "--dry-run")["plans"][0]["to_judge"] >= 1
    site.write({"answer.txt": "no", "prompts.log": ""})
    site.cli("compare", baseline["id"], result["run"])
    assert "customer data" in site.read("prompts.log")
    assert gate(site, baseline, code=1)["verdict"] == "UNSTABLE"


def gate_on_an_invention(shop, answer, limit, code):
    site = shop.site
    site.add_case(TITLE, shop.bug, shop.fix, DESCRIPTION)
    metrics = {"wrong": {"max": limit, "class": "blocking"}, "noise": {"class": "informational"}}
    site.configure(reviewers={"own": REVIEWER}, judge=JUDGE, verify=True, gate={"metrics": metrics})
    site.write({"review.md": listing(BUG), "answer.txt": answer})
    baseline = site.json("run")
    site.write({"review.md": listing(BUG, INVENTED)})
    return gate(site, baseline, "--trials", 1, code=code)


def test_a_claim_about_code_that_is_not_there_is_wrong_without_a_quote(shop):
    assert gate_on_an_invention(shop, ruling("wrong"), 0, code=1)["reason"] == "Blocked by wrong."


@pytest.mark.parametrize("answer", [ruling("unknown"), ruling("wrong", "run(sql)")])
def test_unchecked_findings_that_could_break_a_limit_leave_it_unevaluated(shop, answer):
    result = gate_on_an_invention(shop, answer, 0, code=3)
    assert any(text.startswith("wrong: 1 finding") for text in result["unevaluated"])
    assert shop.site.json("run")["summary"]["unchecked"] == 1
    assert "no verdict on 1 finding" in shop.site.cli("run").stdout


def test_unchecked_findings_within_the_limit_are_only_listed(shop):
    result = gate_on_an_invention(shop, ruling("unknown"), 5, code=0)
    assert any(text.startswith("wrong: 1 finding") for text in result["unevaluated"])


def served(site, run):
    client = create_app(site.project).test_client()
    return client.get(f"/api/runs/{run['id']}", headers={"Host": "localhost"}).json


def test_the_server_shows_a_judges_failure_as_it_was_saved(shop):
    shop.edit("Close the settings handle", close_handle)
    shop.record(finding(THE_BUG, 12), finding(LEAK, 17), judge=JUDGE)
    shop.site.write({"answer.txt": json.dumps({"defect": "d", "reports": []})})
    saved = shop.site.json("run")
    shown = served(shop.site, saved)
    assert only_trial(shown)["unjudged"] == only_trial(saved)["unjudged"] == ["forward"]
    assert shown["judge"]["failures"] == saved["judge"]["failures"] != []
    assert shown["warnings"] == saved["warnings"]


def two_runs(shop, **config):
    shop.record(finding(THE_BUG, 12), **config)
    return [shop.site.json("run")["id"] for _ in range(2)]


def test_compare_says_why_the_judge_failed(shop):
    shop.site.write({"answer.txt": "crash"})
    warnings = shop.site.json("compare", *two_runs(shop, judge=JUDGE))["warnings"]
    assert sum("out of credit" in text for text in warnings) == 1


def test_compare_does_without_a_valid_config(shop):
    runs = two_runs(shop, judge=JUDGE)
    shop.site.write({"backtest/config.yaml": "reviewers: [\n"})
    assert shop.site.json("compare", *runs)["verdict"] == "NO_CLEAR_CHANGE"


def test_compare_does_without_the_judges_library(shop, monkeypatch):
    runs = two_runs(shop, judge=JUDGE)
    shop.site.configure(judge={"kind": "openai", "model": "any"})
    monkeypatch.setattr("review_backtest.llm.backends.find_spec", lambda name: None)
    assert "needs an extra" in " ".join(shop.site.json("compare", *runs)["warnings"])


def sarif(site, run):
    return json.loads(site.read(f"backtest/results/{run['id']}.sarif"))["runs"][0]


@pytest.mark.parametrize("was_verified", [True, False])
def test_defects_that_could_not_be_checked_are_not_reported_as_gone(shop, was_verified):
    site = shop.site
    leak = finding("The handle leaks.\nA defect while: handle = open(path)", 17)
    shop.record(leak, judge=JUDGE)
    if was_verified:
        assert sarif(site, site.json("run", "--verify"))["invocations"][0]["executionSuccessful"]
    shop.repo.commit("Say more", {"README.md": "A shop\n"})
    site.write({"answer.txt": "crash"})
    run = site.json("run", "--verify")
    (invocation,) = sarif(site, run)["invocations"]
    assert not invocation["executionSuccessful"] and invocation["toolExecutionNotifications"]
    assert "None was found" not in site.read(f"backtest/results/{run['id']}.md")
    assert "could not check 1 finding" in site.cli("run", "--verify").stdout


def test_a_refused_learning_is_no_failure_of_a_verdict(shop, caplog):
    site = shop.site
    shop.record(finding(LEAK, 17), judge=JUDGE)
    lesson = dict.fromkeys(["name", "why_missed", "check", "perspective", "pattern_type"], "")
    site.write({"answer.txt": json.dumps(json.loads(ruling("nit")) | {"reports": []} | lesson)})
    run = site.json("run")
    assert "stays a draft" in caplog.text
    assert (run["warnings"], run["judge"]["failures"]) == ([], [])


def test_a_failure_on_the_bug_of_a_sibling_is_recorded(site):
    shop = Shop(site).fixed()
    site.add_case("The total is wrong", shop.bug, None, "Tax is left out.")
    picky = "import sys\nif 'Tax is' in sys.stdin.read(): sys.exit('down')\n"
    site.write({"picky.py": f"{picky}print({ruling('nit')!r})\n"})
    shop.record(
        finding(THE_BUG, 12), judge={"kind": "command", "run": f"{sys.executable} picky.py"}
    )
    _, case = site.json("run")["cases"]
    (trial,) = case["trials"]
    assert (trial["findings"][0]["match_by"], trial["unjudged"]) == ("judge", ["match"])
