"""The plugin that docs/reviewers.md shows, and the page's sample config."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import review_backtest
from agents import BAD, DESCRIPTION, FINDING, GOOD, only_trial, skill
from helpers import BACKTEST, write
from review_backtest.reviewers.snapshot import take_snapshot

PAGE = (Path(__file__).parents[2] / "docs" / "reviewers.md").read_text()


def sample(language):
    return re.search(rf"(?s)```{language}\n(.*?)```", PAGE)[1]


@pytest.fixture
def shop(site):
    site.repo.commit("Add paging", {"pages.py": GOOD})
    bug = site.repo.commit("Simplify", {"pages.py": f"{BAD.rstrip()}  # FIXME: {FINDING}\n"})
    site.add_case("Lost page", bug, site.repo.commit("Mend", {"pages.py": GOOD}), DESCRIPTION)
    return site


def run_with(target, site, *flags, code=0):
    argv = [BACKTEST, "-C", site.root, "run", "--json", *flags]
    env = {**os.environ, "PYTHONPATH": str(target)}
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout) if done.stdout else done.stderr


@pytest.mark.programs
def test_the_documented_plugin_works_once_installed(shop, tmp_path, machine_environment):
    source, target = tmp_path / "source", tmp_path / "installed"
    write(source, {"todo_reviewer.py": sample("python"), "pyproject.toml": sample("toml")})
    assert "no reviewer is named 'todo'" in run_with(target, shop, "--reviewer=todo", code=2)
    install = [sys.executable, "-m", "pip", "install", "-q", "--target", target, source]
    subprocess.run(install, env=machine_environment, check=True)
    assert only_trial(run_with(target, shop, "--reviewer=todo"))["outcome"] == "missed"
    shop.configure(reviewers={"marks": {"kind": "todo", "word": "FIXME"}})
    trial = only_trial(run_with(target, shop))
    # It is on the bug's line, but only repeats a comment of the change, so it is no catch.
    assert (trial["outcome"], trial["findings"][0]["line"]) == ("partial", 2)
    shop.configure(reviewers={"marks": {"kind": "todo", "wrod": "FIXME"}})
    assert "wrod" in run_with(target, shop, code=2)


def plugged_in(folder, code):
    about = "todo-1.dist-info"
    points = "[review_backtest.reviewers]\ntodo = todo_reviewer:Todo\n"
    write(folder, {f"{about}/METADATA": "Name: todo\n", f"{about}/entry_points.txt": points})
    write(folder, {"todo_reviewer.py": code})
    return folder


def with_review(*lines):
    body = "".join(f"        {line}\n" for line in lines)
    head = "from review_backtest import *\nclass Todo(Reviewer):\n    def review(self, stage):\n"
    return head + body


def test_a_plugin_that_starts_no_program_is_timed_and_priced(shop, tmp_path):
    code = with_review("return Review('No issues found.', Usage(cost=0.5), ['A warning.'])")
    trial = only_trial(run_with(plugged_in(tmp_path, code), shop, "--reviewer=todo"))
    assert (trial["outcome"], trial["warnings"]) == ("missed", ["A warning."])
    assert trial["usage"]["cost"] == 0.5 and trial["usage"]["seconds"] is not None


@pytest.mark.parametrize(
    "line, cause", [("1 / 0", "ZeroDivisionError"), ("return 'Fine.'", "must return a Review")]
)
def test_a_plugins_fault_is_an_error_for_its_trial(shop, tmp_path, line, cause):
    run = run_with(plugged_in(tmp_path, with_review(line)), shop, "--reviewer=todo", code=3)
    assert cause in only_trial(run)["error"]


@pytest.mark.parametrize(
    "code, cause",
    [("def broken(:", "SyntaxError"), ("class Todo: pass", "not a subclass of Reviewer")],
)
def test_a_plugin_that_does_not_load_is_named(shop, tmp_path, code, cause):
    message = run_with(plugged_in(tmp_path, code), shop, "--reviewer=todo", code=2)
    assert "'todo'" in message and cause in message


def test_the_page_lists_every_public_name():
    listed = re.findall(r"(?m)^\| `(\w+)` \|", PAGE.partition("may rely on")[2])
    for_scripts = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    others = set(review_backtest.__all__) - set(listed)
    assert listed and set(listed) <= set(review_backtest.__all__)
    assert all(re.search(rf"`{name}\b", for_scripts) for name in others)


def test_the_pages_reviewers_are_valid(shop):
    shop.write({"backtest/config.yaml": sample("yaml"), "prompts/review.md": "Review."})
    shop.write({".claude/skills/review-shop/SKILL.md": skill("review-shop", "Review.")})
    shop.write({"rules/a.yaml": "", "old-reviews/a.md": ""})
    step = {"uses": "anthropics/claude-code-action@v1", "with": {"prompt": "Review."}}
    shop.write({".github/workflows/review.yml": yaml.safe_dump({"jobs": {"a": {"steps": [step]}}})})
    for name, keys in yaml.safe_load(sample("yaml"))["reviewers"].items():
        assert take_snapshot(shop.project, name).config["kind"] == keys["kind"]


@pytest.mark.parametrize(
    "keys, remedy",
    [
        ({"kind": "claude", "builtin": True, "prompt": "Go."}, "takes no `skill` or `prompt`"),
        ({"kind": "claude", "layout": "project"}, "needs `layout: repo`"),
        ({"kind": "codex", "layout": "project"}, "needs `layout: repo`"),
        ({"kind": "gemini", "skill": "/review-x"}, "no .gemini/skills/review-x/SKILL.md"),
        ({"kind": "codex", "env": {"PATH": "/nonexistent"}}, "codex is not on PATH"),
        ({"kind": "cladue"}, "Use one of: claude"),
    ],
)
def test_a_faulty_reviewer_is_refused_before_any_review(shop, keys, remedy):
    shop.configure(reviewers={"mine": keys})
    assert remedy in shop.cli("run", code=2).output
