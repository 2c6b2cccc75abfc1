import pytest

from review_backtest.cases.mining.describing import describe
from review_backtest.git.repository import Commit
from review_backtest.project.casefile import read_cases


def module(name, operator):
    return f'def {name}(count, limit):\n    """Check."""\n    return count {operator} limit\n'


def bug_and_fix(repo, name, message=None, folder="src"):
    path = f"{folder}/{name}.py"
    bug = repo.commit(f"Add {name}", {path: module(name, "<")})
    message = message or f"Fix {name} refusing a count equal to the limit\n\nFixes: {{bug}}"
    return bug, repo.commit(message.format(bug=bug), {path: module(name, "<=")})


@pytest.fixture
def repo(site):
    site.repo.commit("Start", {"README.md": "Helo\n", "tests/test_a.py": "assert 1\n"})
    return site.repo


def cases(site):
    return read_cases(site.project.cases_file)


def test_fixes_become_cases_once(site, repo):
    bug, fix = bug_and_fix(repo, "fits")
    assert "Would add 1" in site.cli("mine", "--dry-run").stdout
    assert not site.project.folder.exists()
    site.cli("mine")
    (case,) = cases(site)
    assert (case.bug_commit, case.fix_commit, case.status) == (bug[:12], fix[:12], "active")
    assert "equal to the limit" in case.description and case.expected_perspectives == ()
    before = site.read("backtest/test-cases.md")
    assert site.json("mine")["added"] == [] and site.read("backtest/test-cases.md") == before
    site.cli("cases")


def test_what_is_no_bug_in_the_product_is_left_out(site, repo):
    text = module("fits", "<") + "# the limt\n"
    repo.commit("Add", {"a.py": text, ".github/workflows/ci.yml": "a: 1\n", "b.py": "x = 'teh'\n"})
    repo.commit("Fix the wrong greeting", {"README.md": "Hello\n"})
    repo.commit("Fix the wrong assertion", {"tests/test_a.py": "assert 2\n"})
    repo.commit("Fix the broken job", {".github/workflows/ci.yml": "a: 2\n"})
    repo.commit("Fix typo in a message", {"b.py": "x = 'the'\n"})
    repo.commit("Fix the wrong remark", {"a.py": (text := text.replace("limt", "limit"))})
    repo.commit("Fix the wrong account", {"a.py": text.replace("Check.", "Compare.")})
    assert site.json("mine")["added"] == []


def test_culprits_that_cannot_be_reviewed_are_left_out(site, repo):
    site.configure(limits={"diff_bytes": 20_000})
    big = "".join(f"value_{n} = {n}\n" for n in range(2000))
    repo.commit("Import", {"big.py": big})
    repo.commit("Fix the wrong value seven", {"big.py": big.replace("= 7\n", "= 8\n")})
    repo.commit("Add", {"a.py": module("fits", "<") + module("other", ">")})
    moved = repo.commit("Split", {"a.py": module("other", ">"), "b.py": module("fits", "<")})
    repo.commit(f"Fix the limit\n\nFixes: {moved}", {"b.py": module("fits", "<=")})
    result = site.json("mine")
    assert result["added"] == [] and len(result["left_out"]) == 2


def test_a_slip_mended_within_its_branch_is_left_out(site, repo):
    repo.git("checkout", "-qb", "feature")
    bug_and_fix(repo, "slip", "Fix the slip")
    bug = repo.commit("Add fits", {"a.py": module("fits", "<")})
    repo.git("checkout", "-q", "main")
    repo.git("merge", "--no-ff", "-m", "Merge pull request #1 from a/feature", "feature")
    repo.git("checkout", "-qb", "mend")
    repo.commit("Fix fits refusing a count at the limit", {"a.py": module("fits", "<=")})
    repo.git("checkout", "-q", "main")
    repo.git("merge", "--no-ff", "-m", "Merge pull request #2 from a/fix", "mend")
    assert [case["bug_commit"] for case in site.json("mine")["added"]] == [bug]


def test_filters(site, repo):
    old = bug_and_fix(repo, "old", folder="lib")[1]
    repo.git("tag", "v1")
    repo.day += 400
    new = bug_and_fix(repo, "new")[1]
    vague = bug_and_fix(repo, "vague", "Fix it")[1]

    def fixes(*args):
        return [x["fix_commit"] for x in site.json("mine", "--dry-run", *args)["added"]]

    assert fixes("--limit", 2) == [vague, new]
    assert fixes("--path", "./lib/") == [old]
    assert fixes("--since", "2024-06-01") == fixes("--since", "v1") == fixes("--path", "src")
    assert old not in fixes("--since", "v1") and old in fixes("--since", "99 years ago")
    for bad in (["--since", "yesteryear"], ["--since", "2024-13-01"], ["--path", "../x"]):
        assert bad[1] in site.cli("mine", *bad, code=2).stderr


def test_controls_are_changes_that_no_fix_points_back_to(site, repo):
    clean = repo.commit("Add sums", {"sums.py": module("sums", "==")})
    bug_and_fix(repo, "fits")
    named = repo.commit("Add more", {"more.py": module("more", ">")})
    repo.commit(f"Notes\n\nFollow-up to {named}", {"README.md": "More\n"}, days=400)
    result = site.cli("mine", "--limit", 0, "--clean", 3)
    assert [(x.kind, x.bug_commit) for x in cases(site)] == [("clean", clean[:12])]
    assert "only 1 of 3" in result.stderr
    assert site.json("mine", "--limit", 0, "--clean", 3)["added"] == []
    site.cli("cases")


def test_review_keeps_edits_and_drops_and_touches_nothing_else(site, repo):
    for name in ("a", "b", "c", "d"):
        bug_and_fix(repo, name, "Fix it")
    site.cli("mine")
    path = site.project.cases_file
    before = b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"<!-- note -->"
    path.write_bytes(before)
    site.cli("mine", "--review", input="what\nk\nd\ne\n9\n\nOff by one\n\n")
    assert [x.status for x in cases(site)] == ["active", "retired", "active", "draft"]
    draft = b"- **Status**: draft\r\n"
    expected = before.replace(draft, b"", 1).replace(draft, b"- **Status**: retired\r\n", 1)
    head, mark, tail = expected.replace(draft, b"", 1).partition(b"### Case 3")
    tail = tail.replace(b"**Description**: Fix it", b"**Description**: Off by one", 1)
    assert path.read_bytes() == head + mark + tail
    assert site.json("mine")["added"] == []
    assert "no other option" in site.cli("mine", "--review", "--dry-run", code=2).stderr


def test_a_plain_perspective_is_filled_in(site, repo):
    site.write({f".claude/skills/{x}/SKILL.md": "x" for x in ("review-a", "security", "flow")})
    bug_and_fix(repo, "fits", "Fix the quota bypass at the limit\n\nCVE-2024-0001")
    assert site.json("mine")["added"][0]["expected_perspectives"] == ["security"]


@pytest.mark.parametrize(
    "rest",
    [
        "Reported-by: Some Name <a@example.org>\nCloses #12",
        'Fixes: 0123abc4567d ("retry: a long\nsubject")\nSigned-off-by: Some Name',
        "Regression from 0123abc4567d #11\nBug: https://example.org/1",
        "Thanks to Some Name for the report.",
        "Reported by @someone in #3.",
        "(cherry picked from commit 0123abc4567d)",
        "```\nTraceback: noise\n```",
    ],
)
def test_a_description_has_no_trailers_or_names(rest):
    message = f"retry: fix the delay (#13)\n\nThe wait stayed at\none second.\n\n{rest}"
    fix = Commit("f", ("p",), 0, "Some Name", message)
    assert describe(fix, []) == "retry: fix the delay. The wait stayed at one second."


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        ("The delay() never grew. This fixes #12.", "The delay() never grew."),
        ("Broken in #12 and 0123abc4567d.\n\nAdded test 7 to verify.", ""),
        (
            "Since 0123abc4567d, each failed retry waited a second.",
            "Since an earlier commit, each failed retry waited a second.",
        ),
        ("`@retry.wrap` lost the timeout.", "`@retry.wrap` lost the timeout."),
        ("Regression test from Some Name.\n\nURL: https://example.org/1", ""),
    ],
)
def test_a_description_keeps_its_sentences_whole(body, kept):
    fix = Commit("f", ("p",), 0, "Some Name", f"Fix the backoff\n\n{body}")
    assert describe(fix, []) == f"Fix the backoff. {kept}".strip()


@pytest.mark.parametrize(
    ("message", "status"),
    [
        ("Accept the last count\n\nA full cart was refused.\nRegression from {bug}", "active"),
        ("Accept a count equal to the limit\n\nIt was introduced in {bug}", "draft"),
        ('Revert "Fix the count at the limit"\n\nThis reverts commit {bug}.', "draft"),
    ],
)
def test_naming_a_commit_does_not_make_a_bug_fix(site, repo, message, status):
    bug_and_fix(repo, "fits", message)
    assert [case["status"] for case in site.json("mine")["added"]] == [status]


def test_with_no_judge_a_case_is_a_draft_however_well_its_fix_is_worded(site, repo):
    bug_and_fix(repo, "fits", "Fix quota: it refused a cart when its count met the daily limit")
    (case,) = site.json("mine")["added"]
    assert case["status"] == "draft" and "no judge has checked it" in case["doubts"]


def test_controls_come_from_different_files_while_they_can(site, repo):
    def lines(name, count):
        return "".join(f"{name}_{n} = {n}\n" for n in range(count))

    other = repo.commit("Add rates", {"rates.py": lines("rate", 12)})
    series = [repo.commit("Add fees", {"fees.py": lines("fee", 12 * n)}) for n in (1, 2)]
    repo.commit("Notes", {"README.md": "More\n"}, days=400)
    added = site.json("mine", "--limit", 0, "--clean", 3)["added"]
    assert [case["bug_commit"] for case in added] == [series[1], other, series[0]]


def test_run_takes_what_was_mined(site, repo):
    repo.commit("Add sums", {"sums.py": module("sums", "==")})
    bug_and_fix(repo, "fits")
    bug_and_fix(repo, "vague", "Fix it")
    site.cli("mine", "--clean", 1)
    review = "echo 'sums.py:3: error: the comparison of the count is wrong'"
    site.configure(sandbox=False, reviewers={"loud": {"kind": "command", "run": review}})
    result = site.cli("run")
    assert "Skipping 1 draft" in result.stderr and "100% of 1 clean case" in result.output


def test_a_commit_that_moved_the_fault_within_its_file_is_in_doubt(site, repo):
    check = "    if count_of_items < limit_of_cart:\n        return True\n"
    middle = "".join(f"\n\ndef other_{n}():\n    return {n}\n" for n in range(5))
    repo.commit("Add", {"a.py": f"def fits():\n{check}    pass\n{middle}"})
    moved = f"def fits():\n    return helper()\n{middle}\n\ndef helper():\n{check}"
    repo.commit("Extract a helper", {"a.py": moved}, days=900)
    repo.commit("Fix refusing a full cart", {"a.py": moved.replace("<", "<=")})
    (case,) = site.json("mine")["added"]
    assert "the culprit is uncertain" in case["doubts"]


def test_a_fix_under_a_chores_prefix_is_still_a_fix(site):
    code = "def feed(stream):\n" + "".join(f"    stream.step({n})\n" for n in range(12))
    site.repo.commit("Start", {"runner.py": "\n"})
    bug = site.repo.commit("Feed the stream", {"runner.py": code})
    message = f"testing/runner: Fix the end of input, broken by {bug[:8]}"
    fix = site.repo.commit(message, {"runner.py": code.replace("step", "read")})
    site.repo.commit("Later", days=400)
    assert fix[:12] not in site.cli("mine", "--limit", 0, "--clean", 5, "--dry-run").stdout
    site.cli("add-case", "--commit", fix, "--description", "The input never ends.")
    assert site.json("cases")["cases"][0]["bug_commit"] == bug[:12]
