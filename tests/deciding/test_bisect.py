"""Finding the commit to a skill that lost a case."""

import sys
from pathlib import Path

import pytest

from review_backtest.scoring import judge_choice as judging
from skilled import SKILL, SkilledSite


@pytest.fixture
def shop(tmp_path):
    return SkilledSite(tmp_path / "shop", cases=2)


def test_the_gate_fails_and_bisect_finds_the_edit(shop):
    good = shop.teach("ledger", "invoice")
    shop.teach("ledger", "invoice", "style")
    shop.own.commit("Write notes", {"notes.txt": "Nothing to do with it.\n"})
    culprit = shop.teach("ledger", "style", message="Shorten the skill")
    for word in ("names", "tests", "docs"):
        shop.teach("ledger", word)
    shop.cli("gate", "--base", good, code=1)
    before = len(shop.calls)
    shown = shop.cli("bisect", 2, "--good", good).stdout
    assert shown.startswith(f"Case 2 was lost by {culprit}: Shorten the skill")
    assert "\n-- Check invoice.\n" in shown
    assert set(shop.calls[before:]) == {"invoice"}
    assert len(shop.calls) - before <= 9
    assert not shop.own.git("status", "--porcelain")


def test_an_edit_on_a_merged_branch_is_found(shop):
    good = shop.teach("ledger")
    shop.own.git("switch", "-c", "side")
    culprit = shop.teach("style")
    shop.own.git("switch", "main")
    shop.own.commit("Add a perspective", {".claude/skills/security/SKILL.md": "Secrets.\n"})
    shop.own.git("merge", "--no-edit", "side")
    assert shop.json("bisect", 1, "--good", good)["commit"] == culprit


def test_an_edit_to_the_script_is_found(shop):
    good = shop.teach("ledger")
    shop.behave(catches="False")
    culprit = shop.own.commit("Rework the script")
    shop.teach("ledger", "style")
    found = shop.json("bisect", 1, "--good", good)
    assert found["commit"] == culprit
    assert "review.py" in found["diff"]


def test_a_broken_commit_in_between_is_named_as_a_doubt(shop):
    good, broken, bad = shop.teach("ledger"), shop.teach("crash"), shop.teach("style")
    found = shop.json("bisect", 1, "--good", good, code=3)
    assert (found["commit"], found["undecided"]) == (bad, [broken])


@pytest.mark.parametrize(
    ("catches", "told"),
    [
        ("name in skill and call != 2", "caught 2 times"),
        ("name in skill or call == 2", "caught 1 time"),
    ],
)
def test_a_case_that_is_flaky_at_either_end_is_refused(shop, catches, told):
    shop.behave(catches=catches)
    good = shop.teach("ledger")
    shop.teach("style")
    assert f"{told} out of 3" in shop.cli("bisect", 1, "--good", good, code=2).stderr


def test_bad_input_reviews_nothing(shop):
    shop.teach("ledger")
    shop.teach("style")
    assert "no Case 9" in shop.cli("bisect", 9, "--good", "HEAD~1", code=2).stderr
    assert "no ref '--all'" in shop.cli("bisect", 1, "--good=--all", code=2).stderr
    assert "not before" in shop.cli("bisect", 1, "--good", "HEAD", "--bad", "HEAD~1", code=2).stderr
    assert not shop.calls


def test_the_judge_is_chosen_once_by_todays_reviewer(shop, monkeypatch):
    good = shop.teach("ledger")
    shop.use_skill(SKILL, files=[SKILL])
    shop.teach("style")
    asked = []
    monkeypatch.setattr(judging, "choose_judge", lambda _, reviewers: asked.extend(reviewers))
    shop.cli("bisect", 1, "--good", good)
    assert [reviewer["files"] for reviewer in asked] == [[SKILL]]


def test_a_step_is_not_decided_offline_when_the_judge_fails(shop):
    program = f"{sys.executable} {Path(__file__).parents[1] / 'judge_program.py'}"
    shop.use_skill(SKILL, [".claude/skills"], judge={"kind": "command", "run": program})
    shop.write({"answer.txt": "crash"})
    good = shop.teach("ledger")
    shop.teach("style")
    assert "no verdict" in shop.cli("bisect", 1, "--good", good, code=3).stderr
