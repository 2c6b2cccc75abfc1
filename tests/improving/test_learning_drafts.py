"""The life of a draft in learnings.md: written, superseded, edited or withdrawn."""

import sys

import pytest

from review_backtest.project.learningfile import read_learnings
from review_backtest.project.templating import environment
from skilled import SKILL, SkilledSite

FILE = "backtest/learnings.md"
CHECK = "Trace each handle to its disposal."
JUDGE = f"""\
import json, pathlib, re, sys
prompt, mood = sys.stdin.read(), pathlib.Path("mood.txt").read_text()
fields = json.loads(prompt.splitlines()[-1])["properties"]
if mood == "down" or (mood == "mute" and "why_missed" in fields):
    sys.exit("out of credit")
if "why_missed" in fields:
    print(json.dumps(dict.fromkeys(fields, "") | dict(name="Handles", check={CHECK!r})))
elif "reports" in fields:
    shown = re.findall(r"## finding_(\\d+)\\n`+\\n(?:\\S+\\n)?(.*)", prompt) * (mood == "catch")
    reports = [dict(finding=n, quote=words, reason="It says so.") for n, words in shown[:1]]
    print(json.dumps(dict(defect="A leak.", reports=reports)))
"""


@pytest.fixture
def shop(tmp_path):
    """Its one case has a draft. The review has one serious finding, on another matter."""
    shop = SkilledSite(tmp_path / "shop", cases=1, in_git=False)
    shop.behave("'ledger' in skill", rambles="True")
    script = shop.read("review.py").replace('severity="minor"', 'severity="important"')
    shop.write({"review.py": script, "judge.py": JUDGE})
    shop.teach("style")
    shop.cli("run")
    assert drafts(shop) == [True]
    return shop


def drafts(shop):
    return [learning.draft for learning in read_learnings(shop.project.learnings_file)]


def run_with_judge(shop, mood):
    shop.write({"mood.txt": mood})
    judge = {"kind": "command", "run": f"{sys.executable} -IS judge.py"}
    shop.use_skill(SKILL, [".claude/skills"], judge=judge)
    shop.cli("run")


def test_the_judge_supersedes_a_draft_also_after_failures(shop):
    draft = shop.read(FILE)
    assert "**Status**: draft" in draft and "+    close_ledger(stream)" in draft
    notes = "\n## Our notes\nKeep these.\n"
    resaved = (draft + notes).replace("\n- **", "  \n\n- **").replace("\n", "\r\n")
    shop.write({FILE: "\ufeff" + resaved})
    for mood in ("down", "mute"):
        run_with_judge(shop, mood)
        assert drafts(shop) == [True]
    run_with_judge(shop, "miss")
    [learning] = read_learnings(shop.project.learnings_file)
    assert (learning.number, learning.check, learning.draft) == (1, CHECK, False)
    content = shop.project.learnings_file.read_bytes()
    assert content.startswith("\ufeff# Learnings".encode()) and b"draft" not in content
    assert content.endswith(b"Keep these.\r\n") and content.count(b"\n") == content.count(b"\r\n")


@pytest.mark.parametrize(
    "edit", [lambda text: text.replace("once on", "on"), lambda text: text + "Ask the shop team.\n"]
)
@pytest.mark.parametrize("mood", ["miss", "catch"])
def test_an_edited_draft_is_the_users(shop, edit, mood):
    shop.write({FILE: (edited := edit(shop.read(FILE)))})
    run_with_judge(shop, mood)
    assert shop.read(FILE) == edited and drafts(shop) == [False]


def test_a_draft_goes_when_the_judge_finds_its_miss_to_be_a_catch(shop):
    run_with_judge(shop, "catch")
    assert shop.read(FILE).strip() == "# Learnings"


def test_a_draft_goes_when_a_label_makes_its_miss_a_catch(shop):
    shop.cli("label", 1, 1, "--match", "same")
    assert drafts(shop) == []


@pytest.mark.parametrize("later", ["", "\n### Learning 9: Ours\n- **Check to add**: Look twice.\n"])
def test_a_draft_comes_back_as_it_was_when_the_label_is_taken_back(shop, later):
    shop.write({FILE: shop.read(FILE) + later})
    before = shop.read(FILE)
    for _ in range(2):
        shop.cli("label", 1, 1, "--match", "same")
        assert shop.read(FILE) != before
        shop.cli("label", 1, 1, "--remove")
        assert shop.read(FILE) == before


def test_a_draft_stays_when_another_version_catches_the_bug(shop):
    shop.teach("ledger")
    assert shop.json("run")["summary"]["recall"] == 1 and drafts(shop) == [True]


def test_a_draft_in_a_layout_of_the_users_is_superseded_too(shop):
    shop.write({FILE: None, "backtest/templates/learning.md.j2": "* TODO {{ learning.check }}"})
    environment.cache_clear()  # a command is a process of its own
    shop.cli("run")
    run_with_judge(shop, "miss")
    assert shop.read(FILE).count("TODO") == 1 and CHECK in shop.read(FILE)
