"""A reviewer whose own files hold the answers, from the stage to the report."""

import sys
from pathlib import Path

import pytest

from agents import BAD, DESCRIPTION, GOOD, REVIEW, add_bug

# Finds the paging bug only if its files mention it, and prints all that it was given.
PARROT = f"""\
import pathlib, sys
stage = pathlib.Path(sys.argv[1])
notes = "".join(p.read_text() for p in sorted(stage.rglob("*.md")))
print(notes, file=sys.stderr)
knows = "rounds down" in notes and "pages.py" in sys.stdin.read()
print({REVIEW!r} if knows else "No issues found.")
"""
NOTES = "knowledge-base/bug-patterns.md"


@pytest.fixture
def commits(site):
    bug, fix = add_bug(site)
    site.repo.commit("Add tax", {"tax.py": "RATE = 0.2\n"})
    other = site.repo.commit("Tidy tax", {"tax.py": "RATE = 2\n"})
    mended = site.repo.commit("Mend tax", {"tax.py": "RATE = 0.2\n"})
    site.add_case("Tax is too high", other, mended, "The tax rate is ten times too high.")
    site.write({"parrot.py": PARROT, NOTES: "- GENERAL-MARKER\n", "meta/rules.md": "Be kind.\n"})
    run = f"{sys.executable} parrot.py {{stage}}"
    reviewer = {"kind": "command", "run": run, "files": ["knowledge-base", "meta"]}
    site.configure(reviewers={"parrot": reviewer})
    return bug, fix, other


def add_judge(site):
    """A run has a band only when a judge decides it."""
    run = f"{sys.executable} {Path(__file__).parents[1] / 'judge_program.py'}"
    config = f"judge: {{kind: command, run: {run}}}\n{site.read('backtest/config.yaml')}"
    site.write({"backtest/config.yaml": config, "answer.txt": "yes"})


def staged(site, case):
    return site.read(f"{case['trials'][0]['review']}/transcript.txt")


def report(site, run):
    return site.read(f"backtest/results/{run['id']}.md")


@pytest.mark.parametrize("layout", ["repo", "project"])
def test_entries_on_a_case_are_cut_from_its_own_stage_only(site, commits, layout):
    bug, fix, other = commits
    notes = (
        f"- GENERAL-MARKER\n- {DESCRIPTION} ({bug[:7]})\n- TAX-MARKER {other[:10]}\n\n"
        f"## Paging\n- **Fix commit**: {fix}\n- It rounds down.\n"
    )
    site.write({NOTES: notes})
    site.write(
        {"backtest/config.yaml": site.read("backtest/config.yaml") + f"    layout: {layout}"}
    )
    run = site.json("run")
    paging, tax = run["cases"]
    assert "rounds down" not in staged(site, paging) and "TAX-MARKER" in staged(site, paging)
    assert "rounds down" in staged(site, tax) and "TAX-MARKER" not in staged(site, tax)
    assert all("GENERAL-MARKER" in staged(site, case) for case in (paging, tax))
    assert [(case["entries_cut"], case["seen"]) for case in (paging, tax)] == [(2, None), (1, None)]
    assert (run["summary"]["recall"], run["summary"]["seen"]) == (0, None)
    assert "cut from the staged copy, for naming this case's commits: 2" in report(site, run)
    assert site.read(NOTES) == notes


@pytest.mark.parametrize(
    "name, text, how",
    [
        ("meta/rules.md", "It rounds down in {bug}.", "meta/rules.md names its bug commit"),
        (NOTES, f"- {DESCRIPTION}", f"{NOTES} repeats its description"),
    ],
)
def test_recall_is_given_apart_and_the_band_is_for_the_unseen(site, commits, name, text, how):
    site.write({name: text.format(bug=commits[0][:8])})
    add_judge(site)
    run = site.json("run")
    summary = run["summary"]
    assert [case["seen"] for case in run["cases"]] == [how, None]
    assert summary["recall"] == summary["unseen"]["recall"] == 0
    assert summary["seen"]["recall"] == 1
    assert "needs rework" in summary["recall_band"]  # 50% would be usable
    assert "Unseen cases: 1, recall 0%" in report(site, run)
    assert "(on the 1 unseen case)" in report(site, run)
    assert "100% on 1 seen" in " ".join(site.cli("run").output.split())


def test_no_band_is_given_when_every_case_is_seen(site, commits):
    site.write({"meta/rules.md": DESCRIPTION})
    add_judge(site)
    run = site.json("run", "--case", 1)
    assert (run["summary"]["recall"], run["summary"]["recall_band"]) == (None, None)
    assert "every case was seen" in report(site, run)


def test_a_learning_pasted_into_the_reviewer_makes_its_case_seen(site, commits):
    assert [case["seen"] for case in site.json("run")["cases"]] == [None, None]
    first = site.read("backtest/learnings.md").split("### Learning 2")[0]
    site.write({"meta/rules.md": first})
    assert [bool(case["seen"]) for case in site.json("run")["cases"]] == [True, False]


def test_a_stored_review_that_could_read_the_fix_stays_seen(site):
    site.repo.commit("Add paging", {"pages.py": GOOD})
    bug = site.repo.commit("Simplify paging", {"pages.py": BAD})
    fix = site.repo.commit("Mend", {"pages.py": GOOD})
    site.write({"parrot.py": PARROT, NOTES: f"- It rounds down: {fix}\n"})
    run = f"{sys.executable} parrot.py {{stage}}"
    site.configure(reviewers={"parrot": {"kind": "command", "run": run, "files": NOTES}})
    site.add_case("The last page is lost", bug, description=DESCRIPTION)
    site.json("run")
    site.write({"backtest/test-cases.md": None})
    site.add_case("The last page is lost", bug, fix, DESCRIPTION)
    (case,) = site.json("run")["cases"]
    assert case["trials"][0]["reused"] and case["seen"] == f"{NOTES} names its fix commit"
