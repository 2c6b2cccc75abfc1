"""An active case says what went wrong: by the judge's account, or by a text that names a fault."""

import os
import pty
import random
import subprocess
import sys

import pytest

from helpers import BACKTEST
from review_backtest.cases.mining import describing, fixes, vetting
from review_backtest.cases.mining.describing import NO_FAULT, NO_REASON, REPEATS, weakness
from review_backtest.git.code.diffs import FileDiff, Hunk
from review_backtest.git.repository import Commit
from review_backtest.project.casefile import perspectives, read_cases, typed_commit

CODE = "def {0}(count, limit):\n    return count {1} limit\n"
ACCOUNT = "A full cart is refused. The check uses < for <=."
JUDGE = """\
import json, sys
prompt = sys.stdin.read()
open("prompts.log", "a").write(json.dumps(prompt) + "\\n")
if "def crash" in prompt:
    sys.exit("out of credit")
print(json.dumps({
    "title": "Full carts bounce", "symptom": "A full cart is refused",
    "reason": "Seen in the diff.",
    "cause": "The check uses < for <=.", "is_bug": True,
    "culprit_is_right": "def older" not in prompt, "foreseeable": "def hidden" not in prompt,
}))
"""


@pytest.fixture
def shop(site):
    site.repo.commit("Start", {"README.md": "Shop\n"})
    site.write({"judge.py": JUDGE, "prompts.log": ""})
    site.configure(judge={"kind": "command", "run": f"{sys.executable} judge.py"})
    return site


def bug_and_fix(site, name, message="Fix it\n\nFixes: {bug}"):
    bug = site.repo.commit(f"Add {name}", {f"{name}.py": CODE.format(name, "<")})
    return bug, site.repo.commit(message.format(bug=bug), {f"{name}.py": CODE.format(name, "<=")})


def prompts(site):
    return site.read("prompts.log").splitlines()


def cases(site):
    return read_cases(site.project.cases_file)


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
    assert b"at most 90 paid" in os.read(ours, 10_000) and len(prompts(shop)) == calls
    os.close(ours)
    os.close(theirs)


def test_mining_goes_on_past_the_cases_that_the_judge_refuses(shop):
    made = {name: bug_and_fix(shop, name)[1] for name in ("spare", "fits", "older", "hidden")}
    shop.cli("mine", "--judge", "--limit", 1)
    good, hidden, older = cases(shop)
    assert (good.fix_commit, good.status) == (made["fits"][:12], "active")
    assert (good.title, good.description) == ("Full carts bounce", ACCOUNT)
    assert (hidden.status, older.status) == ("draft", "draft")
    assert "unforeseeable" in hidden.source and "culprit wrong: Seen in the diff" in older.source
    assert len(prompts(shop)) == 3
    assert all(x in prompts(shop)[-1] for x in ("Fix it", "Add fits", "+    return count < limit"))


def test_the_judges_calls_are_bounded_and_the_next_mine_goes_on(shop):
    bug_and_fix(shop, "fits")
    for number in range(15):
        bug_and_fix(shop, f"hidden{number}")
    assert "used up" in shop.cli("mine", "--judge", "--limit", 1).stderr
    assert len(prompts(shop)) == 15
    assert [x["status"] for x in shop.json("mine", "--judge", "--limit", 1)["added"]] == ["active"]


def test_a_failed_judge_leaves_the_offline_case(shop):
    bug_and_fix(shop, "crash")
    assert "out of credit" in shop.cli("mine", "--judge").stderr
    assert [(x.status, x.description) for x in cases(shop)] == [("draft", "Fix it")]


def test_add_case_with_and_without_the_judge(shop):
    shop.cli("add-case", "--fix", bug_and_fix(shop, "vague")[1])
    shop.cli("add-case", "--fix", (fix := bug_and_fix(shop, "fits")[1]), "--judge")
    assert "already Case 2" in shop.cli("add-case", "--fix", fix, code=2).stderr
    shop.cli("add-case", "--fix", fix, "--description", "A limit of None raises TypeError.")
    own = "The last item bounces."
    shop.cli("add-case", "--fix", bug_and_fix(shop, "older")[1], "--judge", "--description", own)
    assert [x.status for x in cases(shop)] == ["draft", "active", "active", "draft"]
    assert (cases(shop)[1].description, cases(shop)[3].description) == (ACCOUNT, own)
    assert len(prompts(shop)) == 2 and own in prompts(shop)[1]
    shop.cli("cases")


def test_cases_warns_and_the_user_accepts_each_proposal(shop):
    texts = (
        "fix: revert , use consistent module ID",
        "map: (avoid repeated expansions)",
        "Carts bounce",
    )
    for name, text in zip("abc", texts, strict=True):
        shop.add_case(name, *bug_and_fix(shop, name), text)
    assert [x["warnings"] for x in shop.json("cases")["cases"]] == [[NO_REASON], [NO_FAULT], []]
    assert "2 with a weak description" in shop.cli("cases").stdout and prompts(shop) == []
    before = shop.read("backtest/test-cases.md")
    assert shop.json("cases", "--judge")["cases"][0]["proposal"]["description"] == ACCOUNT
    shop.cli("cases", "--judge")
    assert shop.read("backtest/test-cases.md") == before
    shop.cli("cases", "--judge", input="n\ny\n")
    assert [x.description for x in cases(shop)] == [texts[0], ACCOUNT, texts[2]]
    assert len(prompts(shop)) == 2


@pytest.mark.parametrize(
    ("text", "weak"),
    [
        ('fix: revert, "fix: avoid a crash in the cache".', NO_REASON),
        ('runtime: Revert "Cache the prices". We want to try another way.', NO_REASON),
        ('Revert "Cache the prices". Old prices were shown after a sale ended.', None),
        ("Revert the price cache because it leaks memory on reload", None),
        ("Revert: cache: fix stale prices. The code was intentional, so keep it.", NO_REASON),
        ("Fix pagination. The last item of each page is repeated on the next.", None),
        ("Fix pagination. Each page is now fetched only when the list is scrolled.", NO_FAULT),
        ("Cache the prices.", REPEATS),
        ("fix(cart): use the rounded total instead of the raw one.", NO_FAULT),
        ("Fix the crash.", NO_FAULT),
        ("cart: fix overflow of the item count.", None),
        ("Round the total. Half a cent was charged on odd amounts.", None),
        ("割引が送料にも適用されてしまう不具合を修正", None),
    ],
)
def test_a_message_must_name_a_fault(text, weak):
    assert weakness(text, "Cache the prices (#4)") == weak


def test_reverts_do_not_crowd_out_other_fixes(shop):
    plain = [bug_and_fix(shop, x, f"Fix {x} refusing a full cart")[1] for x in ("fits", "sums")]
    why = 'Revert "Tighten"\n\nThis reverts commit {bug}.\n\nFull carts were refused at checkout.'
    reverts = [bug_and_fix(shop, f"rule{number}", why)[1] for number in range(3)]
    added = shop.json("mine", "--limit", 3)["added"]
    assert {x["fix_commit"] for x in added} == {reverts[-1], *plain}
    assert [x["status"] for x in shop.json("mine")["added"]] == ["active"] * 2


def test_dependency_bumps_and_build_fixes_are_no_cases(shop):
    bug_and_fix(shop, "fits", "Fix the broken static builds of the quota module")
    bug_and_fix(shop, "sums", "fix(deps): update all packages, which were leaking memory")
    shop.repo.commit("Add left-pad", {"package.json": '{"left-pad": "1"}\n'})
    shop.repo.commit("Fix the crash of left-pad on empty text", {"package.json": "{}\n"})
    result = shop.json("mine", "--judge")
    assert result["added"] == [] and prompts(shop) == []


def test_long_repetitive_text_takes_linear_time():
    pieces = [
        "(",
        " ",
        "\n",
        "a",
        "#1 ",
        "fix ",
        "unused ",
        '"a b ',
        "- ",
        "a: ",
        "<!--",
        "and ",
        "x/",
    ]
    chance = random.Random(1)
    for piece in [*pieces, *("".join(chance.sample(pieces, 2)) for _ in range(10))]:
        text = piece * (100_000 // len(piece))
        diff = [
            FileDiff(x, x, [Hunk(1, 1, 1, 1, "", [f"-{text}", f"+{text}!"])]) for x in ("NEWS", "a")
        ]
        for message in (f"Fix {text}", f"Fix\n\n{text}"):
            commit = Commit("f", ("p",), 0, "", message)
            assert len(describing.describe(commit, diff)) <= describing.MAX_DESCRIPTION
            assert fixes.fix_strength(commit) in range(3) and not fixes.mends_the_build(commit)
        assert weakness(text, text) in (None, NO_FAULT, REPEATS) and not vetting.only_respells(diff)
        assert len(perspectives(text)) < 10 and len(typed_commit(text) or "") < len(text)
