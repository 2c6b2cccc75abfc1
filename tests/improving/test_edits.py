"""Edits: which of them may be tried, and what they do to a file."""

import json
import random
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from review_backtest.improving.edits import Edit, edited, inert, is_acted_on, lines_of
from review_backtest.improving.evidence import evidence
from review_backtest.improving.patching import unified_patch
from review_backtest.improving.proposing import Proposals, Proposer
from review_backtest.improving.search import Candidate, Reviewed
from review_backtest.improving.skill import Skill
from review_backtest.model.records import CaseResult, Trial
from review_backtest.reviewers.perspectives import perspectives_of
from review_backtest.support.errors import FileError
from review_backtest.support.yamltext import YamlText

ENTRY = ".claude/skills/review-shop/SKILL.md"
SECURITY = ".claude/skills/security/SKILL.md"
SKILL = b"""\
---
name: review-shop
---
# Review

## Steps
1. Read the diff of $ARGUMENTS.

## 2. Resource management (memory, files)
- Files are closed.
  - Also on errors.

```
## Not a section
```

## Output format
A list.
"""
CASE = CaseResult(
    number=7,
    title="Retry backoff stuck",
    description="With no delay given, the wait stays at one second instead of doubling each time.",
    bug_commit="da27db068fc888d7091d347080aaaaaaaaaaaaaa",
    faulty_files=["src/tool_operate.c"],
    trials=[Trial(outcome="missed")],
)
CHECK = "A default value must differ from every value that a user can choose."


def test_perspectives_are_siblings_else_sections():
    for entry in ("review-shop", ENTRY, None):
        assert perspectives_of({ENTRY: SKILL, SECURITY: b"Auth"}, entry) == {"security": "Auth"}
        sections = perspectives_of({ENTRY: SKILL}, entry)
        assert list(sections) == ["resource-management"]
        assert "Files are closed" in sections["resource-management"]
    assert perspectives_of({"rules/README.md": SKILL}, None) == {}


class Judge:
    def __init__(self, *edits):
        usual = {"why": "", "action": "add", "file": ENTRY, "text": CHECK, "cases": [7, 8]}
        self.edits = [usual | {"first_line": 11, "last_line": 11} | edit for edit in edits]

    def ask(self, prompt, schema):
        self.shown = prompt.material
        return Proposals(edits=self.edits)


def proposed(site, judge, rejected=()):
    skill = Skill(site.project, None, {ENTRY: SKILL.decode(), SECURITY: "Auth"})
    return Proposer(skill, judge, [], rejected, 1000)(1, [Reviewed(7, False, evidence=CASE)], [])


def test_text_is_added_deleted_and_replaced_by_its_line_numbers(site):
    judge = Judge(
        {"text": f"- {CHECK}"},
        {"action": "delete"},
        {"action": "replace", "first_line": 10, "last_line": 10, "text": "- Sockets are closed."},
    )
    new = proposed(site, judge)
    assert "10: - Files are closed." in judge.shown
    assert [(x.kept, x.edit.aimed_at) for x in new] == [(True, (7,))] * 3
    text = edited(SKILL.decode(), [x.edit for x in new])
    assert f"files)\n- Sockets are closed.\n- {CHECK}\n\n```" in text


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        ({"text": "See DA27DB06 for more."}, "gives away"),
        ({"text": "Remember Case 7 here."}, "gives away"),
        ({"text": "Flag any retry backoff stuck somewhere."}, "gives away"),
        ({"text": "Flag it if the wait stays at one second instead of doubling."}, "gives away"),
        ({"text": "Look hard at `tool_operate.c`."}, "gives away"),
        ({"text": "word " * 121}, "too long"),
        ({"text": " "}, "changes nothing"),
        ({"last_line": 1}, "front matter"),
        ({"last_line": 99}, "does not have"),
        ({"action": "delete", "first_line": 0}, "does not have"),
        ({"file": "../secrets.md"}, "does not have"),
        ({"action": "delete", "first_line": 7, "last_line": 7}, "placeholder"),
        ({"action": "delete", "first_line": 10}, "another edit"),
    ],
)
def test_an_unsound_edit_is_not_tried(site, edit, fault):
    first, second = proposed(site, Judge({"action": "replace", "text": "- Always."}, edit))
    assert first.kept and not second.kept and fault in second.reason


def test_an_edit_to_a_line_that_is_not_utf_8_can_be_saved(site):
    skill = Skill(site.project, None, {ENTRY: b"caf\xe9\n".decode(errors="surrogateescape")})
    judge = Judge({"action": "delete", "first_line": 1, "last_line": 1})
    (candidate,) = Proposer(skill, judge, [], [], 1000)(1, [], [])
    assert candidate.kept and "caf" in candidate.model_dump_json()


def test_a_rejected_edit_is_shown_and_not_tried_again(site):
    judge, edit = Judge({}), Edit(action="add", file=ENTRY, text=CHECK)
    assert proposed(site, judge, [Candidate(edit=edit, cycle=1, kept=False)]) == []
    assert CHECK in judge.shown.partition("## rejected_edits")[2]


def test_the_proposer_is_shown_what_the_reviewer_did(site):
    call = {"type": "tool_use", "id": "1", "name": "Grep", "input": {"pattern": "backoff"}}
    event = {"type": "assistant", "message": {"content": [call]}}
    site.write({"reviews/one/transcript.txt": json.dumps(event)})
    case = CASE.model_copy(update={"trials": [Trial(outcome="missed", review="reviews/one")]})
    assert 'Grep {"pattern": "backoff"}' in evidence(site.root, [case], [])["missed_7"]


def test_what_goes_in_stays_text():
    text = "!`id`, ```! id ```, $ARGUMENTS, `$1`, ${{ secrets.X }}, @notes.md, {{{ x }}}, { diff }"
    assert not re.search(r"!`|```!|\$[\w{]|@\S|\{\{|\{ ?diff", inert(text))
    assert "notes.md" in inert(text) and not is_acted_on(inert(text))


@pytest.mark.parametrize("seed", range(20))
def test_every_other_line_keeps_its_bytes(seed):
    rng = random.Random(seed)
    end = rng.choice(["\n", "\r\n"])
    lines = [f"{rng.choice(['é', chr(0xDCE9), chr(12), chr(0x2028)])} {n}" for n in range(6)]
    text = rng.choice(["", "\ufeff"]) + end.join(lines) + rng.choice(["", end])
    start = rng.randrange(6)
    edit = Edit(action="replace", file="", start=start, end=start + 1, text="a\nb")
    assert (len(lines_of(text)), edited(text, [])) == (6, text)
    assert edited(text, [edit]).rstrip(end) == text.replace(lines[start], f"a{end}b").rstrip(end)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "step",
    [
        "  prompt: |  # ours\n      Review it.\n\n      Be brief.\n\n  turns: 3",
        "  prompt: >-\n    Review\n    it.\n  turns: 3",
        "  Prompt: Review it.  # ours\n  turns: 3",
        "  turns: 3\n  prompt: 'Review\n    it.'",
        "  {prompt: Review it., turns: 3}",
    ],
)
def test_a_prompt_in_yaml_is_changed_and_nothing_else(step, newline):
    before = f"\ufeff# 日本語\nwith:\n{step}".replace("\n", newline)
    prompt = YamlText(before.encode(), Path("w.yml"), ["with", "prompt"])
    text = f"{prompt.text.rstrip()}\n\n# Not: a key\n- 'Nor' a list\n"
    after = prompt.file_with(text).decode()
    assert sorted(yaml.safe_load(after)["with"].values(), key=str) == [3, text]
    assert after.startswith("\ufeff# 日本語") and ("# ours" in after) == ("# ours" in before)
    assert "\n" not in after.replace(newline, "")
    if "|" in step:
        assert set(before.splitlines()) < set(after.splitlines())


def test_a_prompt_that_is_used_twice_is_refused():
    with pytest.raises(FileError, match="no anchor"):
        YamlText(b"a: &p Review.\nprompt: *p\n", Path("w.yml"), ["prompt"])


@pytest.mark.parametrize("program", [["git", "apply"], ["patch", "-p1"]])
def test_patches_apply(tmp_path, program):
    rng = random.Random(1)
    pieces = [b"a", b"- b", b"--- c", b"", b"\xff\x0c", "é".encode()]
    patch, wanted = b"", {}
    for number in range(30):
        name, end = (
            rng.choice(["plain", "a b", "日本"]) + f"{number}.md",
            rng.choice([b"\n", b"\r\n"]),
        )
        old = end.join([b"top", *rng.choices(pieces, k=rng.randrange(9))]) + rng.choice([b"", end])
        wanted[name] = rng.choice([old + end + b"new" + end, b"new" + end + old])
        (tmp_path / name).write_bytes(old)
        patch += unified_patch(name, old, wanted[name])
    wanted["new/file.md"] = b"new\n"
    patch += unified_patch("new/file.md", None, b"new\n")
    subprocess.run(program, input=patch, cwd=tmp_path, check=True)
    assert {name: (tmp_path / name).read_bytes() for name in wanted} == wanted
