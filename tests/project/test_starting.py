"""`init` and `demo`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import Repo
from lending import outcomes, plant
from review_backtest.reviewers.entry_file import entry_file
from review_backtest.reviewers.snapshot import take_snapshot

CHECKOUT = Path(__file__).parents[2]


def test_the_demo_shows_each_outcome_and_both_forward_verdicts(site):
    record = site.json("demo", "sample")
    findings = [f for case in record["cases"] for f in case["trials"][0]["findings"]]
    assert {"detected", "partial", "missed"} <= set(outcomes(record))
    assert {"validated", "unvalidated"} <= {finding["forward"] for finding in findings}
    assert outcomes(site.json("demo", "sample")) == outcomes(record)
    by_title = {case["title"]: case["trials"][0]["outcome"] for case in record["cases"]}
    assert by_title["Search is open to SQL injection"] == "detected"
    assert "resource-lifetime" not in site.read("sample/backtest/learnings.md")  # "free" shipping


def test_the_demo_leaves_another_project_alone(site):
    plant(site)
    assert "another project" in site.cli("demo", ".", code=2).stderr


@pytest.mark.parametrize("how", [Path.as_uri, str])
def test_init_from_a_url_or_a_path(site, tmp_path, how):
    bug, _ = plant(site)
    source, site.root = site.repo.root, tmp_path / "fresh"
    site.root.mkdir()
    assert "backtest mine" in site.cli("init", how(source)).stdout
    assert site.history.resolve(bug[:8]) == bug
    site.write({"backtest/test-cases.md": "mine"})
    site.cli("init", how(source))
    assert site.read("backtest/test-cases.md") == "mine"


def test_init_names_a_source_that_is_no_repository(site, tmp_path):
    site.root = tmp_path / "fresh"
    site.root.mkdir()
    assert "no git repository" in site.cli("init", tmp_path / "gone", code=2).stderr
    assert "could not clone" in site.cli("init", (tmp_path / "gone").as_uri(), code=2).stderr


@pytest.mark.programs
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_works_when_installed(tmp_path, source, machine_environment):
    def run(*argv, **options):
        done = subprocess.run(argv, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    listed = run("git", "ls-files", "-z", "src", "pyproject.toml", "README.md", cwd=CHECKOUT)
    copy = Repo(tmp_path / "copy")
    copy.commit("Copy", {name: (CHECKOUT / name).read_bytes() for name in listed.split("\0")[:-1]})
    pip = [sys.executable, "-m", "pip", "-q"]
    wanted = f"git+{copy.root.as_uri()}"
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "-w", tmp_path, copy.root, env=machine_environment)
        wanted = next(tmp_path.glob("*.whl"))
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    install = ["--python", programs / "python", "install", "--no-compile", wanted]
    run(*pip, *install, env=machine_environment)
    record = json.loads(run(programs / "backtest", "demo", "--json", cwd=tmp_path))
    assert record["summary"]["detected"] > 0
    assert record["summary"]["errors"] == 0


REVIEW_JOB = """\
on: pull_request
jobs:
  look:
    steps:
      - uses: anthropics/claude-code-action@v1
        with: {prompt: "Review pull request ${{ github.event.number }}."}
"""
SET_UPS = {
    ".github/workflows/ai.yml": REVIEW_JOB,
    ".github/workflows/triage.yml": REVIEW_JOB.replace("pull_request", "issues"),
    ".github/workflows/broken.yml": "anthropics/claude-code-action: [",
    ".claude/skills/review-shop/SKILL.md": "Review.",
    ".claude/skills/preview-docs/SKILL.md": "Build the docs.",
    ".claude/commands/team/review.md": "Review.",
    ".agents/skills/code-review/SKILL.md": "Review.",
    "plugins/checks/.claude-plugin/plugin.json": '{"name": "checks"}',
    "plugins/checks/commands/review.md": "Review.",
    "CLAUDE.md": "Rules.",
}


@pytest.mark.parametrize("inside", [True, False])
def test_init_lists_every_reviewer_that_it_finds_and_each_can_be_staged(site, inside):
    site.repo.commit("Add reviewers", SET_UPS)
    if inside:
        site.root = site.repo.root
    said = site.cli("init").stdout
    for found in ("ai.yml", "review-shop", "team/review.md", "plugins/checks", "CLAUDE.md"):
        assert found in said
    assert "broken.yml" in said and "triage" not in said and "preview" not in said
    snapshots = {name: take_snapshot(site.project, name) for name in site.project.config.reviewers}
    assert {name: entry_file(x) for name, x in snapshots.items()} == {
        "ai": ".github/workflows/ai.yml",
        "review-shop": ".claude/skills/review-shop/SKILL.md",
        "code-review": ".agents/skills/code-review/SKILL.md",
        "team-review": ".claude/commands/team/review.md",
        "checks": "plugins/checks/commands/review.md",
    }
    assert "CLAUDE.md" in snapshots["ai"].files
    assert {each.config["layout"] for each in snapshots.values()} == {"repo"}


def test_init_makes_a_reviewer_of_instructions_alone_and_keeps_a_config(site):
    site.repo.commit("Add rules", {"AGENTS.md": "Rules."})
    site.root = site.repo.root
    site.cli("init")
    assert site.project.config.reviewers == {"codex": {"kind": "codex"}}
    before = site.read("backtest/config.yaml")
    site.write(SET_UPS)
    assert "left as it is" in site.cli("init").stdout
    assert site.read("backtest/config.yaml") == before
