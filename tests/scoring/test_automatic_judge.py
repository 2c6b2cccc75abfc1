"""The judge that a reviewer gets with no set-up: its timing, its budget and its failures."""

import json
import shlex
import sys

import pytest

from agents import FINDING, REVIEW, add_bug, only_trial, serving_claude
from scored import THE_BUG, Shop

# One program is both the `model` reviewer's back end and, through `judge: auto`, the judge.
MODEL = """\
import json, os, sys, time
from pathlib import Path

prompt, log = sys.stdin.read(), Path(os.environ["LOG"])
fields = json.loads(prompt.splitlines()[-1])["properties"]
role = "review" if "findings" in fields else "judge"
if role == "review" and "waits" in os.environ and "X = 2" in prompt:
    for _ in range(600):  # the second review ends only once the first has been judged
        if log.exists() and "judge" in log.read_text():
            break
        time.sleep(0.05)
with log.open("a") as file:
    file.write(role + "\\n")
if role == "judge" and "broken" in os.environ:
    sys.exit("the judge is down")
found = {"path": "shop/client.py", "line": 12, "severity": "important", "perspective": None}
found |= {"title": "Constant delay", "description": os.environ["SAYS"]}
answer = {"findings": [found], "defect": "", "reports": [], "total_cost_usd": 1}
forward = {"reason": "", "commit": "none", "kind": "nit", "same_as": "none"}
print(json.dumps(answer | {"finding_1": forward}))
"""


def two_cases(site, **env):
    shop = Shop(site).fixed()
    site.add_case("Retry delay never grows", shop.bug, shop.fix, "It stays at one second.")
    site.add_case("The total is wrong", shop.repo.commit("Cart", {"shop/cart.py": "X = 2\n"}))
    site.write({"model.py": MODEL, "prompt.md": "Review it."})
    env |= {"LOG": str(site.root / "calls.log"), "SAYS": THE_BUG}
    run = shlex.join([sys.executable, "model.py"])
    reviewer = {"kind": "model", "backend": "command", "run": run, "prompt": "prompt.md"}
    site.configure(reviewers={"team": reviewer | {"env": env}})


def test_judging_runs_beside_the_remaining_reviews(site):
    two_cases(site, waits="yes")
    record = site.json("run")
    calls = site.read("calls.log").split()
    assert calls[:2] == ["review", "judge"]
    assert record["judge"]["asked"] == calls.count("judge")
    assert (record["judge"]["reused"], record["spent"]) == (0, len(calls))
    assert not record["summary"]["provisional"]


def test_reviews_come_first_in_a_budget_and_the_run_is_then_provisional(site):
    two_cases(site)
    record = site.json("run", "--max-cost", 2)
    assert site.read("calls.log").split() == ["review", "review"]
    assert (record["summary"]["provisional"], record["stopped"]) == (True, None)
    (plan,) = site.json("run", "--dry-run")["plans"]
    assert (plan["reviews"], plan["to_judge"]) == (0, 2)


def test_the_estimate_includes_the_judge(site):
    two_cases(site)
    first = site.json("run", "--limit", 1)
    (plan,) = site.json("run", "--dry-run")["plans"]
    assert (plan["to_judge"], plan["judge_cost"]) == (1, first["judge"]["cost"])
    assert 0.9 < plan["cost"] < 1  # the other change is a little smaller


def test_a_judge_that_fails_does_not_change_the_exit_code(site):
    two_cases(site, broken="yes")
    record = site.json("run")
    assert record["summary"]["provisional"]
    assert "the judge is down" in record["warnings"][0]


@pytest.mark.programs
def test_claude_judges_with_the_reviewers_login_and_not_its_model(site, tmp_path, monkeypatch):
    add_bug(site)
    monkeypatch.setenv("ANTHROPIC_MODEL", "model-under-test")
    site.configure(reviewers={"team": {"kind": "claude", "prompt": "Review it."}})
    report = {"finding": 1, "quote": FINDING, "reason": "It says so."}
    answer = {"tool": "StructuredOutput", "input": {"defect": "Rounding", "reports": [report]}}
    with serving_claude(tmp_path, monkeypatch) as api:
        api.script(REVIEW, answer, "Done.")
        (found,) = only_trial(site.json("run"))["findings"]
        assert (found["match"], found["match_by"]) == ("same", "judge")
        models = {"known_bug" in json.dumps(x): x["model"] for x in api.requests}
    assert models[False] == "model-under-test" != models[True]
