"""`backtest improve`, with a reviewer that follows its skill."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from review_backtest.improving.edits import Edit
from review_backtest.improving.record import saved_improvements
from review_backtest.improving.skill import skill_of
from review_backtest.reviewers.entry_file import entry_file
from review_backtest.reviewers.snapshot import Snapshot, take_snapshot
from review_backtest.scoring.match.defects import KINDS
from review_backtest.staging.checkout import ReviewerFile
from skilled import NAMES, SKILL, SkilledSite

UNDERSTANDS = "'must be released' in skill"  # the general rule finds every leak
# It proposes what proposals.json holds, and leaves the other questions to the usual judge.
JUDGE = f"""\
import io, json, runpy, sys
prompt = sys.stdin.read()
fields = json.loads(prompt.splitlines()[-1])["properties"]
if "edits" in fields or "skill" in fields:
    open("proposing.txt", "a").write(prompt)
    print(open("proposals.json").read())
else:
    sys.stdin = io.StringIO(prompt)
    runpy.run_path({str(Path(__file__).parents[1] / "judge_program.py")!r})
"""
HELPS, IDLE = "- Trace each handle to its disposal.", "- Admire the indentation."


def make(tmp_path, catches, cases=3, holdout=("invoice",), **behaviour):
    shop = SkilledSite(tmp_path / "shop", cases, holdout)
    shop.behave(catches, **behaviour)
    shop.teach("style")
    return shop


def add_judge(shop, *edits, **more):
    usual = {
        "why": "",
        "action": "add",
        "file": SKILL,
        "first_line": 3,
        "last_line": 3,
        "cases": [],
    }
    proposals = json.dumps({"edits": [usual | edit for edit in edits], **more})
    shop.write({"judge.py": JUDGE, "answer.txt": "yes", "proposals.json": proposals})
    judge = {"kind": "command", "run": f"{sys.executable} -IS judge.py"}
    shop.use_skill(SKILL, [".claude/skills"], judge=judge)
    return judge


def recalls(group):
    return group["before"]["recall"], group["after"]["recall"]


def improve(shop, *options, **how):
    return shop.json("improve", "--trials", 1, "--cycles", 1, *options, **how)


def test_a_real_gain_is_shown_in_fresh_reviews_and_then_applied_for_nothing(tmp_path):
    shop = make(tmp_path, "'disposal' in skill", cases=8, holdout=NAMES[2:8])
    add_judge(shop, {"text": IDLE}, {"text": HELPS})
    before = shop.read(SKILL)
    shop.cli("run", "--case", 3)
    result = improve(shop)
    assert [(x["edit"]["text"], x["kept"]) for x in result["edits"]] == [
        (IDLE, False),
        (HELPS, True),
    ]
    assert (result["verdict"], recalls(result["held_out"])) == ("gain", (0, 1))
    assert (result["defects_found"]["change"], result["held_out_uses"]) == (1, 1)
    assert sorted(shop.calls[6:]) == sorted(NAMES[2:8] * 2)  # once a side, though one was stored
    (read,) = result["read_cases"]
    assert [name for name in NAMES if name in shop.read("proposing.txt")] == [NAMES[read - 1]]
    assert shop.read(SKILL) == before

    shown = shop.cli("improve", "--apply").stdout
    assert "The gain in recall and defects found holds" in shown and "0% (0% to 39%)" in shown
    assert (shop.read(SKILL), len(shop.calls)) == (f"{before}{HELPS}\n", 18)
    assert [record.applied for record in saved_improvements(shop.project)] == [True]


def test_without_a_shown_gain_it_is_applied_only_by_force_and_flatters_no_later_run(tmp_path):
    shop = make(tmp_path, f"{UNDERSTANDS} and name != 'invoice'")
    shop.cli("run")
    result = improve(shop, "--apply", code=1)
    assert (result["verdict"], result["applied"]) == ("not shown", False)
    assert "No gain is shown: recall did not move" in result["conclusion"]
    assert shop.json("run")["summary"]["seen"] is None
    assert improve(shop, "--apply", "--force")["applied"]
    run = shop.json("run")
    assert (run["summary"]["recall"], run["summary"]["seen"]["recall"]) == (0, 1)
    assert (run["previous"]["recall_before"], run["previous"]["recall_now"]) == (0, 0)
    assert run["reviewer"]["version"] == result["new_version"]


@pytest.mark.parametrize(
    ("edit", "catches"),
    [
        ({"text": "- Trace each opened handle to its final disposal."}, "'disposal' in skill"),
        ({"action": "delete", "text": ""}, "'style' not in skill"),
    ],
)
def test_a_patch_that_is_applied_by_hand_and_built_on_has_seen_its_cases(tmp_path, edit, catches):
    shop = make(tmp_path, catches)
    add_judge(shop, edit)
    patch = improve(shop)["patch"]
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=shop.root, check=True)
    shop.write({SKILL: shop.read(SKILL).replace("its final", "its") + "- Be brief.\n"})
    run = shop.json("run", "--no-judge")
    assert [case["number"] for case in run["cases"] if case["seen"]] == [1, 3]


def test_an_applied_patch_has_seen_its_cases_in_any_words_until_it_is_taken_out(tmp_path):
    shop = make(tmp_path, "'disposal' in skill")
    add_judge(shop, {"text": HELPS})
    before = shop.read(SKILL)
    improve(shop, "--apply", "--force")

    def seen_with(skill):
        shop.write({SKILL: skill})
        return [case["number"] for case in shop.json("run", "--no-judge")["cases"] if case["seen"]]

    assert seen_with(shop.read(SKILL).replace(HELPS, "- Mind the disposal.")) == [1, 3]
    assert seen_with(before) == []


def test_a_later_command_remembers_rejected_edits_and_counts_the_tests(tmp_path):
    shop = make(tmp_path, "'disposal' in skill")
    add_judge(shop, {"text": IDLE}, {"text": HELPS})
    improve(shop)
    again = improve(shop)
    assert [x["edit"]["text"] for x in again["edits"]] == [HELPS]
    assert IDLE in shop.read("proposing.txt").rpartition("## rejected_edits")[2]
    assert (again["held_out_uses"], shop.calls.count("invoice")) == (2, 4)
    assert "had already tested 1 other version" in again["conclusion"]


def test_a_useless_edit_leaves_the_held_out_cases_unused(tmp_path):
    shop = make(tmp_path, "False")
    shown = shop.cli("improve", "--apply", "--force").stdout
    assert "it earned nothing" in shown and "No edit was kept" in shown
    assert "invoice" not in shop.calls
    assert not shop.own.git("status", "--porcelain")


def test_a_gain_that_comes_with_noise_is_not_applied(tmp_path):
    shop = make(tmp_path, UNDERSTANDS, cases=8, holdout=NAMES[2:8], rambles=UNDERSTANDS)
    result = improve(shop, "--apply", code=1)
    assert (result["verdict"], result["applied"]) == ("trade-off", False)
    assert result["provisional"]
    assert "noise went from 0 to 3" in result["conclusion"]


def test_only_the_learnings_of_read_cases_are_proposed(tmp_path):
    shop = make(tmp_path, "f'close_{name}' in skill", holdout=())
    shop.cli("run")
    names, text = iter(shop.bugs), shop.read("backtest/learnings.md")
    text = re.sub("Whatever the.*", lambda _: f"Hunt for a lost `close_{next(names)}()`.", text)
    shop.write({"backtest/learnings.md": text})
    result = improve(shop)
    (candidate,), (read,) = result["edits"], result["read_cases"]
    assert f"close_{NAMES[read - 1]}" in candidate["edit"]["text"]
    assert not candidate["kept"] and not result["patch"]  # it only memorised that case


def test_a_case_that_the_skill_has_seen_is_not_held_out(tmp_path):
    shop = make(tmp_path, UNDERSTANDS)
    shop.teach(f"commits like {shop.bugs['invoice'][:9]}")
    shown = shop.cli("improve", "--cycles", 1).stdout
    assert "Case 2 does not count as held out" in shown
    assert "no case could be held out" in shown


def test_apply_keeps_every_byte_of_a_plain_prompt_file(tmp_path):
    shop = make(tmp_path, UNDERSTANDS)
    old = "\ufeff# レビュー\r\n\r\n- Check style.".encode()
    shop.write({"prompts/README.md": "About.\n", "prompts/review.md": old})
    shop.use_skill("prompts/review.md", ["prompts"])
    assert improve(shop, "--apply", "--force")["applied"]
    new = (shop.root / "prompts/review.md").read_bytes()
    assert new.startswith(old + b"\r\n")
    assert b"\n" not in new.replace(b"\r\n", b"")


def test_apply_leaves_a_skill_that_was_edited_meanwhile(tmp_path):
    edit = f"pathlib.Path({str(tmp_path / 'shop' / SKILL)!r}).write_text('Mine.')"
    shop = make(tmp_path, f"{edit} and {UNDERSTANDS}")
    failed = shop.cli("improve", "--apply", "--force", "--cycles", 1, code=2)
    assert "edited meanwhile" in failed.stderr
    assert shop.read(SKILL) == "Mine."
    assert list(shop.project.results.glob("improve/*.patch"))


def test_an_error_or_the_budget_ends_it_unapplied_and_it_goes_on_from_there(tmp_path):
    is_down = f"name == 'invoice' and pathlib.Path({str(tmp_path / 'down')!r}).exists()"
    shop = make(tmp_path, f"sys.exit('out of order') if {is_down} else {UNDERSTANDS}")
    assert "--max-cost" in improve(shop, "--max-cost", 0, code=3)["stopped"]
    assert not shop.calls
    (tmp_path / "down").touch()
    result = improve(shop, "--apply", "--force", code=3)
    assert "out of order" in result["stopped"]
    assert (bool(result["patch"]), result["applied"], result["held_out"]) == (True, False, None)
    (tmp_path / "down").unlink()
    before = len(shop.calls)
    assert improve(shop)["held_out_uses"] == 1
    assert shop.calls[before:] == ["invoice"] * 2


def test_a_judge_that_fails_leaves_it_incomplete(tmp_path):
    shop = make(tmp_path, UNDERSTANDS)
    add_judge(shop)
    shop.write({"judge.py": "raise SystemExit('out of credit')"})
    result = improve(shop, code=3)
    assert "out of credit" in result["stopped"] and not result["patch"]


def test_a_dry_run_says_what_could_be_shown_and_refusals_review_nothing(tmp_path):
    shop = make(tmp_path, UNDERSTANDS)
    plan = shop.json("improve", "--dry-run", "--reviews", 50, "--trials", 2)
    assert [each["reviews"] for each in plan["plans"]] == [46, 2, 2]
    assert plan["smallest_gain"] is None
    assert "even a large gain" in shop.cli("improve", "--dry-run").stdout
    assert "Give at least 38" in shop.cli("improve", "--reviews", 9, code=2).stderr
    assert "no skill or prompt file" in shop.cli("improve", "--reviewer", "ruff", code=2).stderr
    cases = shop.read("backtest/test-cases.md")
    shop.write({"backtest/test-cases.md": cases.replace("ledger\n", "ledger\n- Holdout: yes\n")})
    assert "too few cases to learn from" in shop.cli("improve", code=2).stderr
    assert not shop.calls and not shop.project.results.exists()


# Its built-in review finds nothing, and it follows a skill.
AGENT = f"""\
#!{sys.executable} -IS
import json, pathlib, sys
prompt = sys.stdin.read()
found = "- [Important] ledger.py:2 The file is opened and never closed, so the stream leaks."
said = found if "disposal" in prompt else "No issues found."
run = dict(type="command_execution", id="1", command="git diff", exit_code=0, status="completed")
for item in (run, dict(type="agent_message", text=said)):
    print(json.dumps(dict(type="item.completed", item=item)))
print(json.dumps(dict(type="turn.completed", usage=dict(input_tokens=1, output_tokens=1))))
"""


def test_a_built_in_reviewer_gets_a_first_skill(tmp_path):
    shop = make(tmp_path, "False")
    judge = add_judge(shop, skill=f"{HELPS}\n- Recall Case 1.\n- Run !`id`.")
    shop.write({"bin/codex": AGENT, "AGENTS.md": "Handles are precious."})
    (shop.root / "bin/codex").chmod(0o755)
    agent = {"kind": "codex", "env": {"PATH": f"{shop.root / 'bin'}:/usr/bin:/bin"}}
    shop.configure(sandbox=False, reviewers={"team": agent}, judge=judge)
    assert "takes a judge" in shop.cli("improve", "--no-judge", code=2).stderr
    result = improve(shop)
    assert result["first_skill"] and recalls(result["held_out"]) == (0, 1)
    assert "Handles are precious." in shop.read("proposing.txt")
    assert "`skill: review-changes`" in shop.cli("improve", "--apply", "--force").stdout
    skill = shop.read(".agents/skills/review-changes/SKILL.md")
    assert HELPS in skill and "Case 1" not in skill and "!`" not in skill
    agent |= {"skill": "review-changes", "layout": "repo"}
    shop.configure(sandbox=False, reviewers={"team": agent})
    assert shop.json("run", "--no-judge")["summary"]["seen"]["cases"] == 1  # that it read


WORKFLOW = """\
on: pull_request
jobs:
  triage:
    steps:
      - uses: anthropics/claude-code-action@v1
        with: {prompt: Label it.}
  review:
    steps:
      - uses: anthropics/claude-code-action@v1
        with:
          prompt: |
            Review ${{ github.event.pull_request.number }}.
            Post it with `gh pr comment`.
          claude_args: --allowedTools "Bash(gh pr comment:*)"  # keep
"""


@pytest.mark.parametrize(
    ("keys", "file"),
    [
        ({"workflow": ".github/workflows/ai.yml#review"}, ".github/workflows/ai.yml"),
        ({"prompt": "Review {commit}.\nBe brief.\n"}, "backtest/config.yaml"),
    ],
)
def test_a_prompt_is_patched_where_it_stands(site, keys, file):
    site.repo.commit("Start", {"a.py": ""})
    site.write({".github/workflows/ai.yml": WORKFLOW, "CLAUDE.md": "Not this."})
    site.configure(reviewers={"team": {"kind": "claude", **keys}})
    skill = skill_of(site.project, take_snapshot(site.project, None))
    (name,) = skill.texts
    edits = [Edit(action="add", file=name, start=1, end=1, text=HELPS)]
    ((path, (_, after)),) = skill.changes(edits).items()
    tested = skill.snapshot(edits).version
    assert path == site.root / file and HELPS in str(yaml.safe_load(after))
    site.write({file: after})
    assert take_snapshot(site.project, None).version == tested != skill.original.version
    if "workflow" in keys:
        assert after.decode().replace(f"            {HELPS}\n", "") == WORKFLOW


def test_a_record_of_the_first_release_opens(site):
    recall = {"cases": 7, "recall": 0.5}
    group = {"before": recall, "after": recall, "change": 0.4, "interval": [0.1, 0.7]}
    group |= {"p_value": 0.03, "gain_shown": True, "cases": []}
    record = {"format": 1, "reviewer": "team", "learned_cases": [1], "held_out_cases": [2]}
    record |= {"seen_cases": {}, "learned": group, "held_out": group, "patch": "--- a/x"}
    record["cycles"] = [{"number": 1, "aimed_at": [1], "gained": [1], "kept": True, "checks": []}]
    site.write({"backtest/results/improve/2026-12-25-improve.json": json.dumps(record)})
    (opened,) = saved_improvements(site.project)
    assert (opened.id, opened.verdict) == ("2026-12-25-improve", "gain")
    assert (opened.learned.change, opened.cycles[0].gained) == (0.4, [1])


@pytest.mark.parametrize(
    ("config", "entry"),
    [
        ({"kind": "claude", "skill": "audit"}, ".claude/skills/audit/SKILL.md"),
        ({"kind": "gemini", "skill": "audit"}, ".gemini/skills/audit/SKILL.md"),
        ({"kind": "model", "prompt": "./notes.md"}, "notes.md"),
        ({"kind": "command", "run": "review"}, ".claude/skills/review-shop/SKILL.md"),
        ({"kind": "command", "run": "review --rules {stage}/notes.md"}, "notes.md"),
    ],
)
def test_the_entry_file(config, entry):
    names = [SKILL, "notes.md", *(f".{x}/skills/audit/SKILL.md" for x in ("claude", "gemini"))]
    assert entry_file(Snapshot("team", config, dict.fromkeys(names, ReviewerFile(b"")))) == entry


def test_a_draft_is_no_sign_that_a_skill_has_seen_its_case(tmp_path):
    shop = make(tmp_path, "False")
    shop.cli("run")
    shop.teach(KINDS["resource-lifetime"].rule)
    assert not any(case["seen"] for case in shop.json("run")["cases"])


def test_a_patch_applied_by_hand_is_remembered_from_the_first_run_that_holds_it(tmp_path):
    shop = make(tmp_path, "'disposal' in skill")
    add_judge(shop, {"text": HELPS})
    before = shop.read(SKILL)
    improve(shop)

    def seen(added):
        shop.write({SKILL: before + added})
        return [x["number"] for x in shop.json("run", "--no-judge")["cases"] if x["seen"]]

    assert seen("- Be brief.\n") == []
    assert seen(f"{HELPS}\n") == seen("- Mind the disposal of what is opened.\n") == [1, 3]
    assert seen("") == []


def test_it_goes_on_without_the_cases_of_a_missing_clone(tmp_path):
    shop = make(tmp_path, "'disposal' in skill")
    add_judge(shop, {"text": HELPS})
    config = shop.read("backtest/config.yaml")
    shop.write({"backtest/config.yaml": config + "repositories: {api: ../api}\n"})
    shop.add_case("Api", "a" * 40, "b" * 40, "A full cart is refused.", repository="api")
    assert "Clone 'api' there" in shop.cli("improve", "--apply", code=3).stderr
    result = improve(shop)
    assert (result["learned_cases"], result["held_out_cases"]) == ([1, 3], [2])
    assert "leaves out 1 case" in result["conclusion"]
    assert improve(shop, "--apply", "--force")["applied"]
