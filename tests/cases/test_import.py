"""`backtest import`, from lists and registers."""

import json
import sys

import pytest

from helpers import CODE, cases

JUDGE = """\
import json, re, sys
prompt = sys.stdin.read()
open("prompts.txt", "a").write(json.dumps(prompt) + "\\n")
answers = json.load(open("answers.json"))
answers["culprit"] = re.search(r"## candidate\\w*\\n`+\\n(\\w+)|$", prompt)[1]
print(json.dumps({key: answers[key] for key in json.loads(prompt.splitlines()[-1])["properties"]}))
"""
ACCOUNT = {
    "title": "The limit is exclusive",
    "symptom": "A full cart fails",
    "cause": "It tests <",
    "reason": "",
    "is_bug": True,
    "severity": "critical",
    "pattern_type": "boundary-check",
    "foreseeable": True,
}


def imported(site, text, *flags):
    site.write({"bug-patterns.md": text})
    return site.json("import", *flags)


def added(result):
    return [(x["title"], x["bug_commit"], x["fix_commit"], x["status"]) for x in result["added"]]


def give_judge(site, **answers):
    site.write({"judge.py": JUDGE, "answers.json": json.dumps(ACCOUNT | answers)})
    site.configure(judge={"kind": "command", "run": f"{sys.executable} -IS judge.py"})


def test_import_traces_reports_and_adds_nothing_twice(site, pair):
    bug, fix = pair
    docs = site.repo.commit("Fix greeting", {"README.md": "Hello\n"})
    listed = [
        f"- **{fix[:7]}** Full carts bounce",
        f"- **{docs[:7]}** Fix greeting",
        "- **0123abc** Gone",
        f"- Still open, caused by {bug[:7]}",
        f"- Backwards: introduced in {docs[:7]}, fixed in {bug[:7]}",
    ]
    site.write({"knowledge-base/bug-patterns.md": "## Fix Commits\n" + "\n".join(listed)})
    dry = site.json("import", "--dry-run")
    assert not site.project.folder.exists() and site.json("import") == dry
    assert added(dry) == [("Full carts bounce", bug, fix, "active")]
    reasons = ["only docs", "not in the clone", "no fix commit", "does not descend"]
    for line, (skipped, reason) in enumerate(zip(dry["skipped"], reasons, strict=True), 3):
        assert skipped["line"] == line and reason in skipped["reason"]
    assert "Already there: 1" in site.cli("import").stdout and len(cases(site)) == 1


@pytest.mark.parametrize("commits", ["fixed in {fix}", "introduced in {bug}, fixed in {fix}"])
def test_two_bugs_of_one_fix_are_two_cases_however_they_are_edited(site, pair, commits):
    commits = commits.format(bug=pair[0], fix=pair[1])
    first, second = (f"- {x}: {commits}\n" for x in ("Full carts bounce", "Zero limit blocks all"))
    mention = f"\n## Fix commits\n- {pair[1]} Fix refusing a full cart\n"
    assert len(imported(site, first + mention)["added"]) == 1
    edited = site.read("backtest/test-cases.md").replace("1: Full carts bounce", "1: Carts bounce")
    site.write({"backtest/test-cases.md": edited})
    assert added(imported(site, second + first + mention)) == [
        ("Zero limit blocks all", *pair, "active")
    ]
    assert len(site.json("import")["present"]) == 3 and len(cases(site)) == 2
    site.cli("cases")


@pytest.mark.parametrize(
    "body",
    [
        "**What happened.** The limit was exclusive. Introduced in {0}, fixed in {1}.",
        "**Bug:** the limit was exclusive.\n\n- Bug commit: {0}\n- Fix commit: {1}",
        "上限の判定が誤っていた。{0}で混入し、{1}で修正した。",
        "{0} で入り込み、{1} で直した。",
        "It slipped in with {0}. All was well again after {1}.",
        "- Landed: {0}\n- Mended: {1}",
    ],
)
def test_an_entry_in_prose_is_titled_by_its_heading(site, pair, body):
    result = imported(site, f"# Known bugs\n\n## Full carts bounce\n\n{body.format(*pair)}\n")
    assert added(result) == [("Full carts bounce", *pair, "active")] and not result["skipped"]


def test_a_story_in_arrows_ends_in_the_bug_and_its_fix(site, pair):
    cut = site.repo.commit("Tidy up", {"a.py": CODE.format("<")})
    back = site.repo.commit("Fix the limit again", {"a.py": CODE.format("<=")})
    story = f"Guarded from {pair[1]} → cut down by {cut} → restored by {back}"
    result = imported(site, f"## Full carts bounce\n{story}\n")
    assert added(result) == [("Full carts bounce", cut, back, "active")]


def test_commits_in_other_words_are_listed_until_the_judge_reads_them(site, pair):
    text = f"## Known bugs\n- Full carts bounce, but no longer since we shipped {pair[1]}\n"
    give_judge(site, bug_commit=0, fix_commit=1)
    [skipped] = imported(site, text)["skipped"]
    assert skipped["line"] == 2 and pair[1] in skipped["reason"]
    assert not (site.root / "prompts.txt").exists()
    assert added(site.json("import", "--judge")) == [(ACCOUNT["title"], *pair, "active")]


def test_the_judge_describes_a_case_once(site, pair):
    give_judge(site, foreseeable=False)
    [case] = imported(site, f"- Full carts bounce: fixed in {pair[1]}", "--judge")["added"]
    assert (case["description"], case["status"]) == ("A full cart fails. It tests <.", "draft")
    assert case["severity"] == "critical"
    assert len(site.json("import", "--judge")["present"]) == 1
    [prompt] = site.read("prompts.txt").splitlines()
    assert "Full carts bounce" in prompt


def test_with_no_judge_a_case_that_names_no_fault_is_a_draft(site, pair):
    fix = site.repo.commit("Update limits", {"a.py": CODE.format("<= 1 +")})
    [case] = imported(site, f"- Bug: {pair[0]}, fix: {fix}")["added"]
    assert case["status"] == "draft"


@pytest.fixture
def merged(site):
    """Pull request 12 has two commits, and 15 is its fix."""
    base = site.repo.commit("Start", {"README.md": "Helo\n"})
    site.repo.git("checkout", "-qb", "limits")
    site.repo.commit("Add limits", {"a.py": CODE.format("<")})
    head = site.repo.commit("Add more", {"b.py": "size = 1\n"})
    site.repo.git("checkout", "-q", "main")
    site.repo.git("merge", "--no-ff", "-m", "Merge pull request #12 from a/limits", "limits")
    return base, head, site.repo.commit("Fix a full cart (#15)", {"a.py": CODE.format("<=")})


@pytest.mark.parametrize(
    "commits",
    [
        "introduced in #12, fixed in #15",
        "caused by https://github.com/a/shop/pull/12, fixed by [this](https://x.org/shop/pull/15)",
        "introduced in {0}..{1}, fixed in {2}",
        "bug: #7, fix: PR #15",  # an issue, so the fix is traced
    ],
)
def test_an_entry_may_name_pull_requests_or_a_range(site, merged, commits):
    [case] = imported(site, f"- Full carts bounce: {commits.format(*merged)}")["added"]
    assert (case["base_commit"], case["bug_commit"], case["fix_commit"]) == merged
    assert case["title"] == "Full carts bounce" and not site.json("import")["added"]


def test_a_register_keeps_the_holdout_the_base_and_the_pull_request(site, merged):
    base, head, fix = merged
    fields = {"base_commit": base[:12], "pull_request": "#12", "holdout": "yes"}
    site.add_case("Full carts bounce", head[:12], fix[:12], "A full cart is refused.", **fields)
    [before] = cases(site)
    site.cli("cases", "--register", site.root / "register")
    site.write({"backtest/test-cases.md": None})
    site.cli("import", "register")
    [after] = cases(site)
    assert (after.id, after.pull_request, after.holdout) == (before.id, 12, True)


ENTRY = """\
id: REG-1
title: Full carts bounce
type: logic
analysis:
  root_cause: |
    The limit was exclusive.
  introduced_in:
    commit: "{}"
resolution:
  fix_commit: "{}"
"""


@pytest.mark.parametrize("shape", ["file", "folder", "list", "keyed"])
def test_a_register_in_any_shape(site, pair, shape):
    entry = ENTRY.format(*pair)
    item = "- " + entry.replace("\n", "\n  ")
    text = {"list": item, "keyed": "regressions:\n" + item}.get(shape, entry)
    site.write({"register/one.yml": text, "register/README.md": "Ours"})
    path = "register" if shape == "folder" else "register/one.yml"
    site.cli("import", path)
    (case,) = cases(site)
    assert (case.source, case.description) == ("REG-1 (logic)", "The limit was exclusive.")
    assert (case.bug_commit, case.fix_commit) == (pair[0][:12], pair[1][:12])
    assert site.json("import", path)["added"] == []


def test_import_faults(site, pair):
    numbers = ENTRY.replace('"', "").format("0123456", "1234e56")
    site.write({"numbers.yaml": numbers, "bad.yaml": "id: 1\ntitle: a: b\n", "other.yaml": "a: 1"})
    (skipped,) = site.json("import", "numbers.yaml")["skipped"]
    assert (skipped["bug_commit"], skipped["fix_commit"]) == ("0123456", "1234e56")
    assert "bad.yaml:2: not valid YAML" in site.cli("import", "bad.yaml", code=2).stderr
    assert "no register entry" in site.cli("import", "other.yaml", code=2).stderr
    assert "no such file" in site.cli("import", "gone.md", code=2).stderr
    assert "no bug-patterns.md" in site.cli("import", code=2).stderr
