"""What a run spends, what it says of that, and in which order it spends it."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

import review_backtest as backtest
from lending import FEE_FOUND, outcomes, plant, script_reviewer
from review_backtest.support.errors import BacktestError
from skilled import SkilledSite

SONNET = "claude-sonnet-4-5"


def printing(cost):
    return f"print(json.dumps(dict(type='result', result={FEE_FOUND!r}, total_cost_usd={cost})))"


def test_a_run_says_what_it_spent(site):
    plant(site)
    script_reviewer(site, f"import json; {printing(0.4)}")
    assert "Spent $0.80 on 2 reviews." in site.cli("run").stderr
    assert "Spent" not in site.cli("run").stderr


@pytest.mark.parametrize("said", ["No issues found.", ""])
def test_a_clean_review_with_a_line_for_its_cost_is_a_miss(site, said):
    plant(site)
    printed = f'{said}\n{{"total_cost_usd": 0.4}}'
    script_reviewer(site, f"print({printed!r})", silent_when_clean=True)
    record = site.json("run", "--max-cost", 5)
    assert (set(outcomes(record)), record["spent"]) == ({"missed"}, 0.8)
    assert not record["summary"]["provisional"]


def test_a_review_that_timed_out_counts_by_its_transcript(site, tmp_path, monkeypatch):
    plant(site)
    tally = {"input_tokens": 150_000, "output_tokens": 30_000}
    turn = {"type": "assistant", "message": {"model": SONNET, "content": [], "usage": tally}}
    (program := tmp_path / "claude").write_text(f"#!/bin/sh\necho '{json.dumps(turn)}'\nsleep 60\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    reviewers = {"team": {"kind": "claude", "prompt": "Review {commit}."}}
    site.configure(reviewers=reviewers, judge="none", sandbox=False)
    record = site.json("run", "--max-cost", 0.1, "--timeout", 1, "--trials", 3, code=3)
    assert record["spent"] == pytest.approx(0.9)
    assert "was reached" in record["stopped"]


def test_a_command_that_gives_no_cost_is_stopped_under_a_limit(site):
    plant(site)
    calls = script_reviewer(site)
    assert "cannot be kept" in site.json("run", "--max-cost", 5, code=3)["stopped"]
    assert calls() == 1


def test_a_command_that_is_declared_free_runs_under_a_limit_with_the_reviews_it_has(site):
    plant(site)
    calls = script_reviewer(site)
    site.cli("run", "--limit", 1)
    script_reviewer(site, input_price=0, output_price=0)
    assert outcomes(site.json("run", "--max-cost", 5, "--trials", 2)).count("error") == 0
    assert calls() == 4


def one_call_reviewer(site, model):
    site.write({"prompt.md": "Review it."})
    reviewer = {"kind": "model", "backend": "anthropic", "prompt": "prompt.md", "model": model}
    site.configure(reviewers={"team": reviewer})


def test_a_model_with_no_known_price_is_never_called_under_a_limit(site):
    plant(site)
    one_call_reviewer(site, "nobody-knows-this-one")
    assert "cannot be kept" in site.cli("run", "--max-cost", 5, "--dry-run").stdout
    assert "cannot be kept" in site.json("run", "--max-cost", 5, code=3)["stopped"]


def test_a_first_dry_run_has_an_estimate_and_stores_nothing(site):
    plant(site)
    one_call_reviewer(site, SONNET)
    (plan,) = site.json("run", "--dry-run")["plans"]
    assert 0.01 < plan["cost"] < 0.1 and 0.01 < plan["judge_cost"] < 0.2 and plan["rough"]
    assert not (site.root / "reviews").exists() and not site.project.results.exists()


def test_the_estimate_follows_the_size_of_each_change(site):
    site.repo.commit("Start", {"README.md": "A shop.\n"})
    for lines in (50, 800, 3000):
        bug = site.repo.commit(f"Add {lines}", {f"m{lines}.py": "x = 1\n" * lines})
        site.add_case(f"Wrong in {lines}", bug, None, "The total is wrong for an empty cart.")
    by_size = printing("0.1 + sys.stdin.read().count('+x') / 1000")
    script_reviewer(site, f"import json; {by_size}")
    site.cli("run", "--limit", 2)
    (plan,) = site.json("run", "--dry-run")["plans"]
    assert plan["cost"] == pytest.approx(3.1, rel=0.05)


def test_the_sides_of_a_gate_take_turns(tmp_path):
    site = SkilledSite(tmp_path / "shop")
    site.teach("ledger")
    site.teach("ledger", "invoice", message=None)
    site.cli("gate", "--base", "HEAD", "--trials", 1, "--jobs", 1)
    assert site.calls[:6] == ["ledger", "ledger", "invoice", "invoice", "basket", "basket"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("trials", 101), ("trials", 0), ("jobs", 0), ("timeout", 0), ("timeout", float("nan"))),
        *(("max_cost", -1), ("max_cost", float("nan"))),
    ],
)
def test_python_has_the_command_lines_limits(site, name, value):
    site.configure()
    with pytest.raises(BacktestError, match="must be") as refused:
        backtest.run(site.root, **{name: value})
    assert (
        str(refused.value) in site.cli("run", f"--{name.replace('_', '-')}={value}", code=2).stderr
    )


def test_a_limit_of_nothing_lets_free_reviewers_and_a_free_judge_work(site):
    plant(site)
    free = {"input_price": 0, "output_price": 0}
    program = (Path(__file__).parents[1] / "judge_program.py").read_text()
    site.write({"judge.py": program, "answer.txt": "no"})
    judge = {"kind": "command", "run": f"{sys.executable} -IS judge.py", **free}
    reviewers = {
        "own": {"kind": "command", "run": shlex.join(["echo", FEE_FOUND]), **free},
        "paid": {"kind": "command", "run": "echo '[]'"},
    }
    site.configure(reviewers=reviewers, judge=judge, sandbox=False)
    for name in ("own", "ruff"):
        summary = site.json("run", "--reviewer", name, "--max-cost", 0)["summary"]
        assert (summary["errors"], summary["provisional"]) == (0, False)
    assert site.read("prompts.log")
    assert "reached" in site.json("run", "--reviewer", "paid", "--max-cost", 0, code=3)["stopped"]
