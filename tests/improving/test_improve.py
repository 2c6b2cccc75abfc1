"""`backtest improve`, with a reviewer that follows its skill."""

import random
import re
import subprocess
import sys

import pytest

from review_backtest.improving.patch import unified_patch
from review_backtest.model.learning import Learning
from review_backtest.model.records import CaseResult
from review_backtest.reviewers.origins import entry_file
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.running.contamination.holdout import set_aside, without_theirs
from review_backtest.scoring.match.defects import KINDS
from review_backtest.staging.checkout import ReviewerFile
from skilled import NAMES, SKILL, SkilledSite

UNDERSTANDS = "'must be released' in skill"  # the general rule finds every leak
MEMORISES = "f'close_{name}' in skill"  # only a call that the skill names is ever looked for


def make(tmp_path, catches, cases=2, holdout=("invoice",), **behaviour):
    shop = SkilledSite(tmp_path / "shop", cases, holdout)
    shop.behave(catches, **behaviour)
    shop.teach("style")
    return shop


def name_the_calls(shop):
    """Edit each draft, as a user would, into a check that names its own call."""
    shop.cli("run")
    names = iter(shop.bugs)
    text = shop.read("backtest/learnings.md")
    edited = re.sub("Whatever the.*", lambda _: f"Hunt for a lost `close_{next(names)}()`.", text)
    shop.write({"backtest/learnings.md": edited})


def recalls(group):
    return group["before"]["recall"], group["after"]["recall"]


def test_a_real_gain_is_kept_and_shown_on_the_held_out_cases(tmp_path):
    shop = make(tmp_path, UNDERSTANDS, cases=7, holdout=NAMES[1:7])
    before = shop.read(SKILL)
    result = shop.json("improve", "--trials", 1)
    assert [(cycle["kept"], cycle["gained"]) for cycle in result["cycles"]] == [(True, [1])]
    assert recalls(result["learned"]) == recalls(result["held_out"]) == (0, 1)
    assert result["held_out"]["gain_shown"]
    assert shop.calls == ["ledger"] * 8 + NAMES[1:7] * 2  # the held-out ones once a side, and last
    assert not any(
        word in result["patch"] for word in [*NAMES[1:7], shop.bugs["ledger"][:7], "Leaky"]
    )
    assert shop.read(SKILL) == before

    shown = shop.cli("improve", "--trials", 1).stdout
    assert "The gain holds on the held-out cases" in shown
    assert "0% (0% to 39%)" in shown
    subprocess.run(["git", "apply"], input=shown.encode(), cwd=shop.root, check=True)
    assert "must be released" in shop.read(SKILL)
    assert len(shop.calls) == 20


def test_a_memorised_answer_is_exposed(tmp_path):
    shop = make(tmp_path, MEMORISES)
    name_the_calls(shop)
    result = shop.json("improve")
    assert (recalls(result["learned"]), recalls(result["held_out"])) == ((0, 1), (0, 0))
    assert not result["held_out"]["gain_shown"]
    assert "The held-out gain is not shown: recall did not move" in shop.cli("improve").stdout


@pytest.mark.parametrize(
    ("behaviour", "reason"),
    [
        ({"catches": UNDERSTANDS, "rambles": UNDERSTANDS}, "the gate is UNSTABLE"),
        ({"catches": f"{UNDERSTANDS} and call <= 2"}, "did not reproduce"),
        ({"catches": "False"}, "no miss that the cycle aimed at turned"),
    ],
)
def test_a_noisy_lucky_or_useless_change_is_rejected(tmp_path, behaviour, reason):
    shop = make(tmp_path, **behaviour)
    shown = shop.cli("improve", "--apply").stdout
    assert "Stopped: not converging" in shown
    assert reason in shown
    assert "invoice" not in shop.calls
    assert not shop.own.git("status", "--porcelain")


def test_a_change_that_loses_another_case_is_rejected(tmp_path):
    shop = make(tmp_path, f"({UNDERSTANDS}) == (name == 'ledger')", cases=3)
    result = shop.json("improve", "--trials", 1)
    assert "Case 3" in result["stopped"]
    assert not result["patch"]


def test_learnings_of_cases_held_out_by_hash_are_withheld(tmp_path):
    shop = make(tmp_path, MEMORISES, cases=3, holdout=())
    name_the_calls(shop)
    result = shop.json("improve", "--trials", 1)
    (held_out,) = result["held_out_cases"]
    assert [f"close_{name}" in result["patch"] for name in shop.bugs] == [
        n != held_out for n in (1, 2, 3)
    ]
    assert "Hunt for" in result["patch"]
    assert recalls(result["held_out"]) == (0, 0)


# Its second check for a case is another, once the first is in the checklist that it is shown.
MODEL = """\
import json, re, sys
prompt = sys.stdin.read()
open("prompts.txt", "a").write(prompt)
checks = ["Trace each handle to its disposal.", "Follow early returns past acquired locks."]
if '"reports"' in prompt.splitlines()[-1]:
    shown = re.findall(r"## finding_(\\d+)\\n`+\\n(?:\\S+\\n)?(.*)", prompt)
    reports = [dict(finding=n, quote=words, reason="It says so.") for n, words in shown]
    print(json.dumps(dict(defect="A leak.", reports=reports)))
elif "why_missed" in prompt:
    fields = dict(name="Handles", why_missed="", perspective="", pattern_type="")
    print(json.dumps(dict(check=checks["style.\\n- Trace" in prompt], **fields)))
elif "after_line" in prompt:
    place = dict(check=1, after_line=3, text=checks[checks[1] in prompt])
    print(json.dumps(dict(placements=[place])))
"""


def test_a_model_works_checks_in_over_two_cycles_and_sees_no_held_out_case(tmp_path):
    shop = make(tmp_path, "('disposal' if name == 'ledger' else 'early') in skill", cases=3)
    withheld = "### Learning 1: Mine\n- **Source**: Case 2\n- **Check to add**: Watch invoices.\n"
    skill = "## Resource management\n\n- Check style.\n\n## Output\nA list.\n"
    shop.write({"model.py": MODEL, SKILL: skill, "backtest/learnings.md": withheld})
    judge = {"kind": "command", "run": f"{sys.executable} -IS model.py"}
    shop.use_skill(SKILL, [".claude/skills"], judge=judge)
    assert shop.json("improve", "--trials", 1, "--cycles", 1)["stopped"] == "--cycles 1 was reached"
    result = shop.json("improve", "--trials", 1, "--apply")
    assert [(c["aimed_at"], c["gained"]) for c in result["cycles"]] == [([1, 3], [1]), ([3], [3])]
    assert shop.read(SKILL).endswith(
        "locks.\n- Trace each handle to its disposal.\n\n## Output\nA list.\n"
    )
    assert "on so few cases that chance could explain it" in result["conclusion"]
    teaching = [p for p in shop.read("prompts.txt").split("fits this schema") if "checklist" in p]
    assert teaching
    assert not any("invoice" in prompt for prompt in teaching)


def test_a_case_that_the_skill_has_seen_is_not_held_out(tmp_path):
    shop = make(tmp_path, UNDERSTANDS)
    shop.teach(f"commits like {shop.bugs['invoice'][:9]}")
    shown = shop.cli("improve", "--trials", 1).stdout
    assert "Case 2 does not count as held out" in shown
    assert "not shown: no case could be held out" in shown


def test_apply_keeps_every_byte_of_a_plain_prompt_file(tmp_path):
    shop = make(tmp_path, UNDERSTANDS)
    old = "\ufeff# レビュー\r\n\r\n- Check style.".encode()
    shop.write({"prompts/README.md": "About.\n", "prompts/review.md": old})
    shop.use_skill("prompts/review.md", ["prompts"])
    assert shop.json("improve", "--apply", "--trials", 1)["applied"]
    new = (shop.root / "prompts/review.md").read_bytes()
    assert new.startswith(old + b"\r\n")
    assert b"\n" not in new.replace(b"\r\n", b"")
    before = len(shop.calls)
    assert shop.json("run")["summary"]["recall"] == 1
    assert len(shop.calls) == before  # it is the very version that was tested


def test_apply_leaves_a_skill_that_was_edited_meanwhile(tmp_path):
    edit = f"pathlib.Path({str(tmp_path / 'shop' / SKILL)!r}).write_text('Mine.')"
    shop = make(tmp_path, f"{edit} and {UNDERSTANDS}")
    assert "edited meanwhile" in shop.cli("improve", "--apply", "--trials", 1, code=2).stderr
    assert shop.read(SKILL) == "Mine."
    assert list(shop.project.results.glob("improve/*.patch"))


def test_an_error_or_the_budget_ends_it_unapplied(tmp_path):
    shop = make(tmp_path, f"{UNDERSTANDS} and (name == 'ledger' or sys.exit('out of order'))")
    result = shop.json("improve", "--apply", "--trials", 1, code=3)
    assert "out of order" in result["stopped"]
    assert (bool(result["patch"]), result["applied"], result["held_out"]) == (True, False, None)
    shop.teach("names")
    before = len(shop.calls)
    assert "--max-cost" in shop.json("improve", "--max-cost", 0, code=3)["stopped"]
    assert len(shop.calls) == before


def test_a_dry_run_and_refusals_review_nothing(tmp_path):
    shop = make(tmp_path, UNDERSTANDS)
    assert shop.json("improve", "--dry-run", "--cycles", 2)["reviews"] == 3 + 2
    assert shop.json("improve", "--dry-run", "--trials", 3)["reviews"] == 4 * 3 + 2 * 3
    assert "no skill or prompt file" in shop.cli("improve", "--reviewer", "ruff", code=2).stderr
    cases = shop.read("backtest/test-cases.md")
    shop.write(
        {"backtest/test-cases.md": cases.replace("ledger\n", "ledger\n- **Holdout**: yes\n")}
    )
    assert "none to learn from" in shop.cli("improve", code=2).stderr
    assert not shop.calls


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


def case(number, bug=None, fix=None, **fields):
    return CaseResult(number=number, bug_commit=f"{bug or number:040x}", fix_commit=fix, **fields)


def test_a_third_is_set_aside_whatever_the_order():
    cases = [case(number) for number in range(1, 31)]
    aside = set_aside(cases)
    assert len(aside) == 10
    assert set_aside(cases[::-1]) == aside[::-1]


def test_cases_that_share_a_commit_are_set_aside_together():
    cases = [case(1, holdout=True), case(2, bug=1, fix="f"), case(3, fix="f"), case(4)]
    assert [each.number for each in set_aside(cases)] == [1, 2, 3]


def test_a_learning_that_a_held_out_case_had_a_part_in_is_withheld():
    held, other = case(1), case(2)
    own = Learning("own", case=1, keys=(other.id.stamp,))  # numbered before a renumbering
    shared = Learning("shared", keys=(other.id.stamp, held.id.stamp))
    assert without_theirs([own, shared, Learning("typed", case=1)], [held]) == [own]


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
    subprocess.run(program, input=patch, cwd=tmp_path, check=True)
    assert {name: (tmp_path / name).read_bytes() for name in wanted} == wanted


def test_a_taught_skill_has_seen_its_cases_though_no_run_came_first(tmp_path):
    shop = make(tmp_path, UNDERSTANDS)
    taught = shop.json("improve", "--apply")["learned_cases"]
    assert [case["number"] for case in shop.json("run")["cases"] if case["seen"]] == taught


def test_a_draft_is_no_sign_that_a_skill_has_seen_its_case(tmp_path):
    shop = make(tmp_path, "False")
    shop.cli("run")
    shop.teach(KINDS["resource-lifetime"].rule)
    assert not any(case["seen"] for case in shop.json("run")["cases"])


def test_no_draft_goes_into_a_skill_while_there_is_a_judge(tmp_path):
    shop = make(tmp_path, UNDERSTANDS)
    shop.cli("run")
    shop.write({"model.py": "raise SystemExit('out of credit')"})
    judge = {"kind": "command", "run": f"{sys.executable} -IS model.py"}
    shop.use_skill(SKILL, [".claude/skills"], judge=judge)
    result = shop.json("improve", "--trials", 1, code=3)
    assert "out of credit" in result["stopped"] and not result["patch"]
    shop.write({"model.py": MODEL})
    assert "must be released" not in shop.json("improve", "--trials", 1)["patch"]
    assert "must be released" in shop.json("improve", "--trials", 1, "--no-judge")["patch"]


def test_without_trials_only_the_gain_is_reviewed_again(tmp_path):
    shop = make(tmp_path, f"name != 'ledger' or {UNDERSTANDS}", cases=4)
    result = shop.json("improve")
    assert result["cycles"][0]["kept"] and result["provisional"]
    assert [shop.calls.count(name) for name in NAMES[:4]] == [8, 2, 2, 2]
    assert result["reviews"] == len(shop.calls)


def test_a_dry_run_gives_one_total(tmp_path):
    shown = make(tmp_path, UNDERSTANDS).cli("improve", "--dry-run").stdout
    assert "In all: 6 reviews to make." in shown


def test_no_more_gains_are_confirmed_than_it_takes(tmp_path):
    shop = make(tmp_path, UNDERSTANDS, cases=5)
    (cycle,) = shop.json("improve")["cycles"]
    assert (len(cycle["aimed_at"]), len(cycle["gained"]), cycle["kept"]) == (4, 3, True)


def test_a_cycle_that_the_gate_blocks_buys_no_confirmation_and_says_what_to_do(tmp_path):
    shop = make(tmp_path, UNDERSTANDS, rambles=UNDERSTANDS)
    stopped = shop.json("improve")["stopped"]
    assert "it caught 1 more case, but the gate is UNSTABLE" in stopped
    assert "gate.metrics.noise" in stopped
    assert "Confirming" not in shop.cli("improve").stderr
