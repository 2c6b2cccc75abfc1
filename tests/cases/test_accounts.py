"""Mining with the judge: it picks out the fixes, finds their culprits and describes their bugs."""

import json
import os
import pty
import random
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import BACKTEST, Repo, cases
from review_backtest.cases.mining import describing, fixes
from review_backtest.git.code.diffs import FileDiff, Hunk
from review_backtest.git.repository import Commit
from review_backtest.project.casefile import perspectives, typed_commit

CODE = "def {0}(count, limit):\n    return count {1} limit\n"
ACCOUNT = "A full cart is refused. The check uses < for <=."
JUDGE = {"kind": "command", "run": f"{sys.executable} -IS judge.py"}
REVIEWERS = {"quiet": {"kind": "command", "run": "echo '[]'"}}


@pytest.fixture
def shop(site):
    site.repo.commit("Start", {"README.md": "Shop\n"})
    script = (Path(__file__).parents[1] / "mining_judge.py").read_text()
    site.write({"judge.py": script, "prompts.log": ""})
    site.configure(judge=JUDGE, reviewers=REVIEWERS, sandbox=False)
    return site


def bug_and_fix(site, name, message="Fix it", repo=None, **more):
    repo = repo or site.repo
    bug = repo.commit(f"Add {name}", {f"{name}.py": CODE.format(name, "<"), **more})
    return bug, repo.commit(message.format(bug=bug), {f"{name}.py": CODE.format(name, "<=")})


def prompts(site):
    return [json.loads(line) for line in site.read("prompts.log").splitlines()]


def test_mine_is_free_unless_asked_and_recommends_the_judge(shop):
    bug_and_fix(shop, "fits")
    assert "Recommended: --judge" in shop.cli("mine", "--dry-run", input="yes\n").stderr
    assert "Recommended" not in shop.cli("mine", "--no-judge").stderr
    assert prompts(shop) == [] and cases(shop)[0].status == "draft"


@pytest.mark.parametrize(("answer", "calls"), [(b"y\n", 1), (b"\n", 0)])
def test_a_terminal_is_asked_before_anything_is_spent(shop, answer, calls):
    bug_and_fix(shop, "fits")
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    command = [BACKTEST, "-C", shop.root, "mine"]
    subprocess.run(command, stdin=theirs, stderr=theirs, check=True, timeout=120)
    assert b"about 120 paid" in os.read(ours, 10_000) and len(prompts(shop)) == calls
    os.close(ours)
    os.close(theirs)


def test_a_dry_run_estimates_and_neither_pays_nor_writes(shop):
    for name in "abc":
        bug_and_fix(shop, name)
    shop.configure(judge=JUDGE | {"input_price": 3, "output_price": 15})
    result = shop.cli("mine", "--judge", "--dry-run")
    assert "about 4 judge calls, for about $" in result.stderr
    assert prompts(shop) == [] and cases(shop) == [] and not shop.project.mined.exists()


def test_a_dry_run_claims_no_share_of_the_fixes_that_the_judge_has_yet_to_see(shop):
    for name in "abc":
        bug_and_fix(shop, name)
    assert shop.json("mine", "--judge", "--dry-run", "--limit", 2)["coverage"] == []


def test_a_fork_gives_only_its_own_fixes_and_clean_changes(shop, tmp_path):
    _, shared = bug_and_fix(shop, "fits")
    shop.repo.commit("Add a greeting", {"hello.py": "print('hello')\n"})
    shop.repo.git("clone", "--quiet", ".", tmp_path / "fork")
    _, own = bug_and_fix(shop, "spare", repo=Repo(tmp_path / "fork"))
    clones = {"shop": str(shop.repo.root), "fork": str(tmp_path / "fork")}
    shop.configure(judge=JUDGE, repositories=clones)
    shop.cli("mine", "--judge", "--clean", 2)
    found = [(case.repository, case.fix_commit) for case in cases(shop)]
    assert sorted(found, key=str) == [("fork", own[:12]), ("shop", shared[:12]), ("shop", None)]
    assert len(prompts(shop)) == 2


def test_refusals_are_remembered_and_silent(shop):
    names = ("spare", "fits", "older", "hidden", "feature")
    made = {name: bug_and_fix(shop, name)[1] for name in names}
    said = shop.cli("mine", "--judge", "--limit", 1).stdout
    (good,) = cases(shop)
    assert (good.fix_commit, good.status) == (made["fits"][:12], "active")
    assert (good.title, good.description) == ("Full carts bounce", ACCOUNT)
    assert (good.severity, good.pattern_type) == ("important", "boundary-check")
    assert "stands for 1 of the 4 fixes (25%)" in said
    assert all(f"1: the judge {x}" in said for x in ("sees no bug", "finds the culprit wrong"))
    assert all(x in prompts(shop)[-1] for x in ("Fix it", "Add fits", "+    return count < limit"))

    asked = len(prompts(shop))
    for answer in shop.project.judge_answers.glob("*.json"):  # as in a teammate's checkout
        answer.unlink()
    shop.cli("mine", "--judge")
    assert len(prompts(shop)) == asked + 1 and len(cases(shop)) == 2
    run = shop.json("run", "--no-judge")
    assert run["skipped"] == {"drafts": [], "retired": [], "untraced": []}
    (coverage,) = run["coverage"]
    assert (coverage["cases"], coverage["fixes"], sum(coverage["left_out"].values())) == (2, 5, 3)


def test_the_share_counts_the_whole_period_and_follows_the_cases(shop):
    for name in "abcd":
        bug_and_fix(shop, name)
    (coverage,) = shop.json("mine", "--judge", "--limit", 1, "--since", "2020")["coverage"]
    assert (coverage["cases"], coverage["fixes"]) == (1, 4)
    text = shop.read("backtest/test-cases.md")
    shop.write({"backtest/test-cases.md": f"{text}- **Status**: retired\n"})
    (coverage,) = shop.json("mine", "--judge", "--limit", 1)["coverage"]
    assert coverage["left_out"] == {
        "`mine` has not reached the fix yet": 2,
        "its case is retired": 1,
    }


@pytest.mark.parametrize(
    "message", ["Volle Körbe werden abgelehnt", "chore: fix the typo in the build check"]
)
def test_no_wording_keeps_a_fix_from_the_judge(shop, message):
    fix = bug_and_fix(shop, "fits", message)[1]
    assert [x["fix_commit"] for x in shop.json("mine", "--judge")["added"]] == [fix]


def test_a_fix_to_a_dependency_is_no_case(shop):
    shop.repo.commit("Add left-pad", {"package.json": '{"left-pad": "1"}\n'})
    shop.repo.commit("Fix the crash of left-pad on empty text", {"package.json": "{}\n"})
    assert shop.json("mine", "--judge")["added"] == [] and prompts(shop) == []


@pytest.mark.parametrize("jobs", [1, 8])
def test_the_newest_fixes_are_taken_however_many_calls_run_at_once(shop, jobs):
    made = [bug_and_fix(shop, name)[1] for name in ("a", "b", "looks", "hidden", "slow")]
    added = shop.json("mine", "--judge", "--limit", 3, "--jobs", jobs)["added"]
    assert [x["fix_commit"] for x in added] == [made[4], made[2], made[1]]
    assert [x["severity"] for x in added] == ["important", "minor", "important"]
    assert len(prompts(shop)) == 4


def test_the_judges_calls_are_bounded_and_the_next_mine_goes_on(shop):
    bug_and_fix(shop, "fits")
    for number in range(19):
        bug_and_fix(shop, f"hidden{number}")
    assert "used up" in shop.cli("mine", "--judge", "--limit", 1).stderr
    assert cases(shop) == []
    assert [x["status"] for x in shop.json("mine", "--judge", "--limit", 1)["added"]] == ["active"]
    assert len(prompts(shop)) == 20


def test_max_cost_keeps_what_was_paid_for(shop):
    for name in "abcde":
        bug_and_fix(shop, name)
    result = shop.cli("mine", "--judge", "--max-cost", 0.03, code=3)
    assert "--max-cost" in result.stderr and "2 of the 5 fixes" in result.stdout
    assert [x.status for x in cases(shop)] == ["active"] * 2 and len(prompts(shop)) == 2


def test_a_failed_answer_leaves_a_draft(shop):
    bug_and_fix(shop, "crash", "Fix refusing a full cart\n\nFixes: {bug}")
    assert "out of order" in shop.cli("mine", "--judge").stderr
    assert [(x.status, x.description) for x in cases(shop)] == [
        ("draft", "Fix refusing a full cart.")
    ]


def misleading_history(site):
    """The commit that last wrote the fixed line is not the culprit."""
    bug = site.repo.commit("Add a guilty check", {"a.py": CODE.format("fits", "<")})
    site.repo.commit("Add a margin", {"a.py": CODE.format("fits", "+ margin(count) <")})
    site.repo.commit("Fix it", {"a.py": CODE.format("fits", "+ margin(count) <=")})
    return bug


def test_the_judge_picks_another_culprit_in_the_same_call(shop):
    bug = misleading_history(shop)
    assert shop.json("mine", "--dry-run")["added"][0]["bug_commit"] != bug
    assert [x["bug_commit"] for x in shop.json("mine", "--judge")["added"]] == [bug]
    assert len(prompts(shop)) == 1


def test_the_judge_takes_up_drafts_and_keeps_what_a_person_wrote(shop):
    bug = misleading_history(shop)
    for name in ("crash", "hidden", "edited", "fits"):
        bug_and_fix(shop, name)
    shop.cli("mine")
    head, mark, tail = shop.read("backtest/test-cases.md").partition("### Case 2")
    tail = tail.replace("**Description**: Fix it", "**Description**: Fix it: the last one fails", 1)
    shop.write({"backtest/test-cases.md": head + mark + tail})
    assert "confirmed 3 and retired 1" in shop.cli("mine", "--judge").stdout
    fits, edited, hidden, crash, moved = cases(shop)
    assert (fits.status, fits.description, fits.severity) == ("active", ACCOUNT, "important")
    assert (edited.status, edited.description) == ("active", "Fix it: the last one fails")
    assert hidden.status == "retired" and "unforeseeable: Seen in the diff" in hidden.source
    assert (crash.status, moved.status, moved.bug_commit) == ("draft", "active", bug[:12])


def test_of_a_large_change_the_judge_sees_the_fixed_lines(shop):
    def module(operator):
        filler = [f"def step_{n}(order):\n    return order.part({n})\n" for n in range(1500)]
        return "".join([*filler[:900], CODE.format("fits", operator), *filler[900:]])

    others = {f"part{n}.py": f"value = {n}\n" * 40 for n in range(70)}
    bug = shop.repo.commit("Add orders", {"orders.py": module("<"), **others})
    shop.repo.commit("Fix it", {"orders.py": module("<=")})
    assert [x["bug_commit"] for x in shop.json("mine", "--judge")["added"]] == [bug]
    (prompt,) = prompts(shop)
    assert "+    return count < limit" in prompt and len(prompt) < 16_000


def test_generated_files_do_not_count_toward_a_changes_size(shop):
    shop.configure(judge=JUDGE, reviewers=REVIEWERS, sandbox=False, limits={"diff_bytes": 2000})
    bug_and_fix(shop, "huge", **{"table.py": "row = 1\n" * 1000})
    bug, _ = bug_and_fix(shop, "fits", **{"web/yarn.lock": "package 1\n" * 1000})
    result = shop.json("mine", "--judge")
    assert [x["bug_commit"] for x in result["added"]] == [bug]
    assert result["left_out"] == {"the culprit is too large to give to a reviewer": 1}
    (case,) = shop.json("run", "--no-judge")["cases"]
    assert (case["diff_lines"], case["trials"][0]["outcome"]) == (2, "missed")


def test_a_missing_blob_skips_only_what_needs_it(shop):
    lost = {"badge.png": b"\0picture", "rates.py": "rate = 1\n"}
    made, blobs = [], []
    for name, (path, content) in zip(("fits", "sums"), lost.items(), strict=True):
        made.append(bug_and_fix(shop, name, **{path: content}))
        blobs.append(shop.repo.git("rev-parse", f"HEAD:{path}"))
    for blob in blobs:
        (shop.repo.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    said = shop.cli("mine", "--judge", "--clean", 1).stderr
    assert [x.fix_commit for x in cases(shop)] == [made[0][1][:12]] and "badge.png" in said
    assert f"Skipped the fix {made[1][1][:12]}" in said and blobs[1] in said
    assert shop.json("run", "--no-judge")["cases"][0]["trials"][0]["outcome"] == "missed"


def test_a_case_whose_code_is_gone_is_marked(shop):
    for name in ("kept", "moved", "gone"):
        bug_and_fix(shop, name)
    shop.cli("mine", "--judge")
    shop.repo.git("mv", "moved.py", "elsewhere.py")
    shop.repo.commit("Tidy", {"gone.py": None})
    assert shop.cli("cases").stdout.count("code is gone") == 1
    for listed in (shop.json("cases"), shop.json("run", "--no-judge")):
        assert [x["code_is_gone"] for x in listed["cases"]] == [True, False, False]


def test_each_command_finds_its_way_among_several_repositories(shop):
    api = Repo(shop.root.parent / "api")
    api.commit("Start", {"README.md": "Api\n"})
    shop.configure(judge=JUDGE, repositories={"web": "workspace", "api": "../api"})
    listed, typed = (bug_and_fix(shop, name, repo=api) for name in ("listed", "typed"))
    bug_and_fix(shop, "page")
    shop.repo.day = 20
    bug_and_fix(shop, "cart")
    api.day = 10
    bug_and_fix(shop, "route", repo=api)
    (traced,) = shop.json("trace", typed[1])["fixes"]
    assert (traced["repository"], traced["candidates"][0]["commit"]) == ("api", typed[0])
    assert "--repository" in shop.cli("trace", "HEAD", code=2).stderr
    assert shop.json("trace", "HEAD", "--repository", "WEB")["fixes"][0]["repository"] == "web"
    shop.cli("add-case", "--fix", typed[1], "--judge")
    shop.write({"bug-patterns.md": f"- Carts bounce: fixed in {listed[1]}\n"})
    shop.cli("import", "--judge")
    assert shop.json("mine", "--judge", "--repository", "api", "--limit", 0)["added"] == []
    result = shop.json("mine", "--judge")
    assert [x.repository for x in cases(shop)] == ["api", "api", "web", "api", "web"]
    assert {x["repository"]: x["cases"] for x in result["coverage"]} == {"web": 2, "api": 3}
    shop.cli("cases")


def test_add_case_with_and_without_the_judge(shop):
    shop.cli("add-case", "--fix", bug_and_fix(shop, "vague")[1])
    shop.cli("add-case", "--fix", (fix := bug_and_fix(shop, "fits")[1]), "--judge")
    assert "already Case 2" in shop.cli("add-case", "--fix", fix, code=2).stderr
    shop.cli("add-case", "--bug", f"{fix}^", "--fix", fix, "--description", "None is no limit.")
    own = "The last item bounces."
    shop.cli("add-case", "--fix", bug_and_fix(shop, "hidden")[1], "--judge", "--description", own)
    assert [x.status for x in cases(shop)] == ["draft", "active", "active", "draft"]
    assert (cases(shop)[1].description, cases(shop)[3].description) == (ACCOUNT, own)
    assert cases(shop)[1].severity == "important"
    assert len(prompts(shop)) == 2 and own in prompts(shop)[1]
    shop.cli("cases")


def test_cases_warns_and_the_user_accepts_each_proposal(shop):
    texts = ("Use one module ID.", "Avoid repeated expansions", "Carts bounce")
    for name, text in zip("abc", texts, strict=True):
        shop.add_case(name, *bug_and_fix(shop, name, text.replace("Carts bounce", "Fix it")), text)
    assert [len(x["warnings"]) for x in shop.json("cases")["cases"]] == [1, 1, 0]
    assert "2 with a weak description" in shop.cli("cases").stdout and prompts(shop) == []
    before = shop.read("backtest/test-cases.md")
    assert shop.json("cases", "--judge")["cases"][0]["proposal"]["description"] == ACCOUNT
    shop.cli("cases", "--judge")
    assert shop.read("backtest/test-cases.md") == before
    shop.cli("cases", "--judge", input="n\ny\n")
    assert [x.description for x in cases(shop)] == [texts[0], ACCOUNT, texts[2]]
    assert len(prompts(shop)) == 2


@pytest.mark.timeout(60)
def test_long_repetitive_text_is_read_in_time():
    pieces = ["(", " ", "\n", "a", "#1 ", "fix ", "unused ", '"a b ', "- ", "a: ", "<!--", "and "]
    pieces.append("x/")
    chance = random.Random(1)
    for piece in [*pieces, *("".join(chance.sample(pieces, 2)) for _ in range(10))]:
        text = piece * (100_000 // len(piece))
        diff = [
            FileDiff(x, x, [Hunk(1, 1, 1, 1, "", [f"-{text}", f"+{text}!"])]) for x in ("NEWS", "a")
        ]
        for message in (f"Fix {text}", f"Fix\n\n{text}"):
            commit = Commit("f", ("p",), 0, "", message)
            assert len(describing.describe(commit, diff)) <= describing.MAX_DESCRIPTION
            assert fixes.fix_strength(commit) in range(3)
        assert len(perspectives(text)) < 10 and len(typed_commit(text) or "") < len(text)
