"""`compare`, `gate` and `drift`, with a reviewer that follows its skill."""

import itertools
import json
import re
import shlex
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from helpers import Repo
from review_backtest.deciding.drift.checking import past_checks
from review_backtest.deciding.gate.saved import gate_runs, weigh_again
from review_backtest.deciding.gate.verdict import GateResult
from skilled import SKILL, SkilledSite

JUDGE = f"{sys.executable} {Path(__file__).parents[1] / 'judge_program.py'}"


@pytest.fixture
def shop(tmp_path):
    site = SkilledSite(tmp_path / "shop", cases=2)
    site.teach("ledger", "invoice")
    return site


def transitions(result):
    return [case["transition"] for case in result["cases"]]


def test_compare_takes_ids_and_paths_and_exits_0(tmp_path):
    shop = SkilledSite(tmp_path / "shop", cases=6)
    shop.teach("style")
    first = shop.json("run")["id"]
    shop.teach(*shop.bugs)
    second = shop.json("run")["id"]
    better = shop.json("compare", first, f"backtest/results/{second}.json")
    assert (better["verdict"], transitions(better)) == ("BETTER", ["fixed"] * 6)
    shown = shop.cli("compare", second, first).stdout
    assert "Verdict  WORSE" in shown
    assert "100% to 0% on 6 cases: -100 points" in shown
    assert shop.json("compare", first, first)["verdict"] == "NO_CLEAR_CHANGE"
    assert "10 points worse? No" in shop.cli("compare", second, first, "--margin", 10).stdout
    assert second in shop.cli("compare", first, "typo", code=2).stderr


def test_a_harmless_edit_is_stable_and_is_paid_for_once(shop):
    shop.teach("ledger", "invoice", "style", message=None)
    result = shop.json("gate", "--base", "HEAD")
    assert (result["verdict"], transitions(result)) == ("STABLE", ["stable"] * 2)
    assert len(shop.calls) == 4
    shown = shop.cli("gate", "--base", "main").stdout
    assert "Not evaluated: cost" in shown
    assert len(shop.calls) == 4
    assert shop.json("gate", "--base", "main", "--trials", 3)["trials"] == 3
    assert len(shop.calls) == 12


def test_a_lost_case_blocks_and_is_reported(shop, tmp_path):
    shop.teach("ledger")
    junit, summary = tmp_path / "out" / "junit.xml", tmp_path / "summary.md"
    summary.write_text("An earlier step.\n")
    result = shop.json("gate", "--base", "HEAD~1", "--junit", junit, "--summary", summary, code=1)
    assert (result["verdict"], transitions(result)) == ("UNSTABLE", ["stable", "regression"])
    assert (shop.calls.count("ledger"), shop.calls.count("invoice")) == (2, 12)
    failed = ElementTree.parse(junit).findall(".//testcase[failure]")
    assert "Case 2: Leaky invoice" in [case.get("name") for case in failed]
    assert summary.read_text().startswith("An earlier step.\n\n## Backtest gate: UNSTABLE")
    shown = shop.cli("gate", "--base", "HEAD~1", code=1).stdout
    lost = result["checks"][0]
    assert all(lost["sentence"] in text for text in (shown, summary.read_text()))
    assert [len(x["candidate_reviews"]) for x in lost["evidence"]] == [6]
    assert lost["evidence"][0]["candidate_reviews"][0]["review"] in shown


def test_a_lost_case_is_told_once_with_a_next_step_that_works(tmp_path):
    shop = SkilledSite(tmp_path / "shop", cases=4)
    shop.teach("ledger", "invoice", "basket")
    good = shop.json("run")["id"]
    shop.teach("style", message=None)
    shown = shop.cli("gate", "--base", "main", code=1).stdout
    assert "With 1 trial of 4 cases, there is too little evidence" in shown
    assert shown.count("Case 1, Leaky ledger") == shown.count("Next:") == 1
    assert "not committed" in shown
    assert "bisect" not in shown
    culprit = shop.teach("style")
    step = shop.json("gate", "--base", "main~1", code=1)["checks"][0]["next_step"]
    assert shop.json(*shlex.split(step.split("`")[1])[1:])["commit"] == culprit
    assert "--good REF" in shop.cli("gate", "--baseline", good, code=1).stdout
    verdict = shop.cli("compare", good, shop.json("run")["id"]).stdout.splitlines()[-1]
    assert "NO_CLEAR_CHANGE. 4 cases can never show BETTER or WORSE" in verdict


def charge(shop, dollars):
    result = f"dict(type='result', total_cost_usd={dollars}, result=json.dumps(found))"
    script = shop.read("review.py").replace("print(json.dumps(dict(findings=findings)))", "")
    shop.write(
        {"review.py": f"{script}found = dict(findings=findings)\nprint(json.dumps({result}))"}
    )


@pytest.mark.parametrize(("options", "most"), [((), 22), (("--trials", 2), 18)])
def test_a_gate_says_its_ceiling_first_and_then_what_it_spent(shop, tmp_path, options, most):
    charge(shop, 0.25)
    shop.teach("ledger", "invoice")
    shop.cli("run")
    shop.teach("style", message=None)
    gate, cost = ("gate", "--base", "main", *options), f"${most / 4:.2f}"
    assert shop.json(*gate, "--dry-run")["ceiling"] == {"reviews": most, "cost": most / 4}
    planned = shop.cli(*gate, "--dry-run").stdout
    done = shop.cli(*gate, "--summary", tmp_path / "summary.md", code=1)
    assert len(shop.calls) == 2 + most  # every case was lost, which is the dearest outcome
    for text in planned, done.stderr:
        assert f"at most {most} reviews in all, for about {cost}" in text
        assert all(f"{side} team" in text.lower() for side in ("baseline", "candidate"))
    assert f"This gate spent {cost}." in done.stdout
    assert f"{most / 4:.2f}" in (tmp_path / "summary.md").read_text()
    assert shop.json(*gate, "--dry-run")["ceiling"] == {"reviews": 0, "cost": 0}
    assert shop.json(*gate, code=1)["spent"] == {"total": 0, "judge": 0, "unpriced": []}


def test_a_gate_of_one_version_counts_its_reviews_once(shop):
    charge(shop, 0.25)
    shop.teach("ledger")
    assert shop.json("gate", "--base", "main", "--dry-run")["ceiling"]["reviews"] == 12
    assert shop.json("gate", "--base", "main")["spent"]["total"] == len(shop.calls) * 0.25 == 0.5


def test_a_cost_that_nobody_reported_is_not_given_as_nothing(shop):
    shop.use_skill(SKILL, [".claude/skills"], judge={"kind": "command", "run": JUDGE})
    shop.write({"answer.txt": "yes"})
    done = shop.cli("gate", "--base", "HEAD")
    assert "cannot be estimated" in done.stderr
    assert "unknown: the reviewer and the judge reported no cost" in done.stdout


def test_the_saved_run_has_each_case_once_and_the_gate_can_be_weighed_again(shop):
    shop.teach("ledger")
    run_id = shop.json("gate", "--base", "HEAD~1", code=1)["run"]
    record = json.loads(shop.read(f"backtest/results/{run_id}.json"))
    assert (record["trials"], record["summary"]["missed"], record["summary"]["recall"]) == (
        1,
        1,
        0.5,
    )
    (path,) = (shop.project.results / "gate").glob("*.json")
    saved, runs = (
        GateResult.model_validate_json(path.read_text()),
        gate_runs(shop.project, path.stem),
    )
    assert [len(case.trials) for run in runs for case in run.cases] == [1, 6, 1, 6]
    assert weigh_again(saved, *runs) == saved
    shop.cli("label", 1, 1, "--match", "other")
    again = weigh_again(saved, *gate_runs(shop.project, path.stem))
    assert [case.transition for case in again.cases] == ["pre-existing", "regression"]
    assert gate_runs(shop.project, "an-older-gate") is None


def test_a_gate_says_which_reviews_were_not_the_baseline_runs_own(shop):
    baseline = shop.json("run")["id"]
    shop.cli("run", "--trials", 2)
    shop.teach("ledger", "invoice", "style")
    side = shop.json("gate", "--baseline", baseline, "--trials", 3)["baseline_side"]
    assert (len(side["reviews"]), side["run"], side["from_run"], side["made"]) == (
        6,
        baseline,
        2,
        2,
    )


def test_a_gate_of_one_version_says_so_and_names_what_it_did_not_count(shop):
    shop.own.commit("Add rules", {"rules.txt": "Report leaks.\n"})
    baseline = shop.json("run")["id"]
    shop.write({"rules.txt": "Report nothing.\n"})
    for named in ("--base", "HEAD"), ("--baseline", baseline):
        verdict = shop.cli("gate", *named).stdout.splitlines()[-1]
        assert all(words in verdict for words in ("STABLE", "same version", "rules.txt"))


def test_a_judge_that_fails_leaves_the_gate_incomplete_until_it_answers(shop):
    shop.use_skill(SKILL, [".claude/skills"], judge={"kind": "command", "run": JUDGE})
    shop.write({"answer.txt": "crash"})
    shop.teach("ledger", "invoice")
    assert shop.json("gate", "--base", "HEAD")["verdict"] == "STABLE"  # both sides' are the same
    shop.teach("ledger", "invoice", "style")
    result = shop.json("gate", "--base", "HEAD~1", code=3)
    assert (result["verdict"], result["provisional"]) == ("INCOMPLETE", True)
    shop.write({"answer.txt": "yes"})
    result = shop.json("gate", "--base", "HEAD~1")
    assert (result["provisional"], len(shop.calls)) == (False, 4)


@pytest.mark.parametrize("margin", ["0", "100", "nan", "-5", "ten"])
def test_a_margin_that_is_no_number_of_points_is_refused(shop, margin):
    assert "--margin" in shop.cli("gate", "--base", "HEAD", "--margin", margin, code=2).stderr
    assert not shop.calls


def test_a_loss_that_does_not_reproduce_passes(shop):
    shop.behave(catches="name in skill or call > 3")
    shop.teach("ledger", "invoice")
    shop.teach("ledger")
    result = shop.json("gate", "--base", "HEAD~1")
    assert (result["verdict"], transitions(result)) == ("STABLE", ["stable", "flaky"])


def test_a_baseline_is_run_again_from_its_snapshot_without_git(tmp_path):
    shop = SkilledSite(tmp_path / "shop", cases=1, in_git=False)
    shop.teach("ledger")
    baseline = shop.json("run")["id"]
    shop.behave(catches="False")
    assert transitions(shop.json("gate", "--baseline", baseline, code=1)) == ["regression"]
    assert "not in a git repository" in shop.json("gate", "--base", "main", code=3)["reason"]
    shutil.rmtree(shop.project.snapshots)
    assert shop.json("gate", "--baseline", baseline, code=3)["verdict"] == "BASELINE_UNAVAILABLE"


@pytest.mark.parametrize("named", [("--base", "nowhere"), ("--baseline", "nowhere")])
def test_no_baseline(shop, named):
    result = shop.json("gate", *named, code=3)
    assert result["verdict"] == "BASELINE_UNAVAILABLE"
    assert "nowhere" in result["reason"]
    assert not shop.calls


def test_a_baseline_whose_program_is_gone_is_unavailable(shop):
    working = shop.read("backtest/config.yaml")
    shop.configure(reviewers={"team": {"kind": "command", "run": "no-such-reviewer"}})
    shop.own.commit("Use another program")
    shop.write({"backtest/config.yaml": working})
    assert shop.json("gate", "--base", "HEAD", code=3)["verdict"] == "BASELINE_UNAVAILABLE"


def test_errors_on_either_side_never_pass(shop):
    shop.teach("crash")
    result = shop.json("gate", "--base", "HEAD~1", "--trials", 1, code=3)
    assert (result["verdict"], transitions(result)) == ("INCOMPLETE", ["unevaluated"] * 2)
    shop.teach("ledger", "invoice")
    shown = shop.cli("gate", "--base", "HEAD~1", "--trials", 1, code=3).stdout
    assert "BASELINE_UNAVAILABLE" in shown
    assert "the reviewer crashed" in shown


def test_bad_input_and_a_dry_run_review_nothing(shop):
    shop.teach("ledger", message=None)
    assert shop.json("gate", "--base", "HEAD", "--dry-run")["reviews"] == 4
    assert "either" in shop.cli("gate", code=2).stderr
    shop.use_skill(SKILL, [".claude/skills"], gate={"metrics": {"recall": {"min": "high"}}})
    assert "config.yaml:11: 'high'" in shop.cli("gate", "--base", "HEAD", code=2).stderr
    assert not shop.calls


@pytest.mark.parametrize("how", ["linked", "nested", "named"])
def test_a_skill_in_a_repository_of_its_own(tmp_path, how):
    shop = SkilledSite(tmp_path / "shop", cases=1, in_git=how == "nested")
    place = (shop.root / SKILL).parent
    skills = Repo(place if how == "nested" else tmp_path / "skills")
    if how == "linked":
        place.parent.mkdir(parents=True)
        place.symlink_to(skills.root)
    if how == "named":
        shop.use_skill("outside/SKILL.md", ["../skills/SKILL.md"])
    good = skills.commit("Begin", {"SKILL.md": "Check the ledger.\n", "notes.md": "Gone later."})
    bad = skills.commit("Shorten", {"SKILL.md": "Check.\n", "notes.md": None})
    assert transitions(shop.json("gate", "--base", good, code=1)) == ["regression"]
    assert shop.json("bisect", 1, "--good", good)["commit"] == bad
    assert len(shop.calls) == 12


def test_a_project_in_a_folder_of_the_reviewed_repository(tmp_path):
    shop = SkilledSite(tmp_path / "shop", cases=1, in_git=False)
    shop.teach("ledger")
    inner = shop.repo.root / "tools"
    shutil.copytree(shop.root, inner, ignore=shutil.ignore_patterns("workspace"))
    shop.root = inner
    good = shop.repo.commit("Add a reviewer")
    shop.teach("style")
    bad = shop.repo.commit("Shorten the skill")
    assert transitions(shop.json("gate", "--base", good, code=1)) == ["regression"]
    assert shop.json("bisect", 1, "--good", good)["commit"] == bad
    before = shop.json("gate", "--base", f"{good}~1", code=3)
    assert "'.claude/skills', which does not exist" in before["reason"]


@pytest.mark.parametrize("script", ["../review.py", "uncommitted.py"])
def test_what_git_does_not_hold_is_the_same_on_both_sides(shop, script):
    shop.write({".claude/skills/.gitignore": "local.md\n", ".claude/skills/local.md": "Mine."})
    shop.write({"../shared/SKILL.md": "Linked in."})
    (shop.root / ".claude/skills/shared").symlink_to("../../../shared")
    shop.write(
        {"backtest/config.yaml": shop.read("backtest/config.yaml").replace("review.py", script)}
    )
    shop.own.commit("Use files from elsewhere")
    shop.write({script: shop.read("review.py")})
    assert len(shop.json("gate", "--base", "HEAD", "--dry-run")["plans"]) == 1


def test_drift_sees_a_change_behind_the_same_files_only_with_fresh(tmp_path):
    shop = SkilledSite(tmp_path / "shop", cases=4)
    assert "backtest run" in shop.cli("drift", code=2).stderr
    provider = tmp_path / "provider-changed"
    changed = f"pathlib.Path({str(provider)!r}).exists()"
    shop.behave(catches=f"not {changed}", rambles=changed)
    shop.teach("style")
    shop.cli("run", "--trials", 2)
    assert shop.cli("drift").stdout.endswith("Nothing was compared.\n")
    shop.cli("run", "--trials", 2, "--fresh")
    provider.touch()
    shop.cli("run", "--trials", 2)
    steady = shop.json("drift", "--window", 50)
    assert {"ran_at", "total_anomalies"} <= steady.keys()
    assert (steady["window"], steady["reviews"]) == (50, 16)
    findings = {"mean": 1, "stdev": 0, "anomalies_z": [], "anomalies_iqr": []}
    assert findings.items() <= steady["dimensions"]["findings"].items()
    shop.cli("run", "--trials", 2, "--fresh")
    shown = shop.cli("drift", code=1).stdout
    assert "findings shifted from 1 to 3" in shown
    assert "recall fell from 100% to 0%" in shown
    assert len(shop.calls) == 24


def test_an_edit_to_the_cases_is_no_drift(tmp_path):
    shop = SkilledSite(tmp_path / "shop", cases=4)
    shop.behave(catches="True")
    shop.teach("style")
    assert shop.json("run", "--trials", 2)["summary"]["recall"] == 1
    cases = shop.read("backtest/test-cases.md")
    cases = re.sub(r"export_\w+ opens .*", "Totals are rounded down to whole euros.", cases)
    shop.write({"backtest/test-cases.md": cases})
    shop.use_skill(SKILL, [".claude/skills"], judge={"kind": "command", "run": JUDGE})
    shop.write({"answer.txt": "no"})
    assert shop.json("run", "--trials", 2, "--fresh")["summary"]["recall"] == 0
    asked = shop.read("prompts.log")
    assert shop.json("drift")["alerts"] == []
    assert shop.read("prompts.log") == asked


def test_labels_on_earlier_reviews_are_no_drift(tmp_path):
    shop = SkilledSite(tmp_path / "shop", cases=4)
    shop.behave(catches="True")
    remark = 'text = f"Remark {call} is about nothing."; findings.append(dict(path="README.md"'
    script = shop.read("review.py").replace('findings.append(dict(path=f"{name}.py"', remark)
    shop.write({"review.py": script})
    shop.teach("style")
    shop.cli("run", "--trials", 2)
    for case, trial in itertools.product((1, 2, 3, 4), (1, 2)):
        shop.cli("label", case, 1, "--trial", trial, "--match", "same")
    shop.cli("run", "--trials", 2, "--fresh")
    assert not shop.json("drift")["drifted"]
    assert [len(list(past_checks(shop.project, name))) for name in ("team", "other")] == [1, 0]


def test_a_recorded_side_has_one_trial_and_only_the_other_is_confirmed(shop):
    for name, commit in shop.bugs.items():
        text = f"export_{name} opens the {name} file and never closes it, so the stream leaks."
        found = {"path": f"{name}.py", "line": 2, "severity": "important", "text": text}
        shop.write({f"saved/{commit}.md": json.dumps({"findings": [found]})})
    team = shop.project.config.reviewers["team"]
    saved = {"kind": "recorded", "folder": "saved"}
    shop.configure(sandbox=False, reviewers={"team": team, "saved": saved})
    baseline = shop.json("run", "--reviewer", "saved")["id"]
    shop.teach("ledger")
    shop.write({f"saved/{shop.bugs['invoice']}.md": '{"findings": []}'})
    for reviewer, trials in ("saved", 1), ("team", 4):
        lost = shop.json("gate", "--baseline", baseline, "--reviewer", reviewer, code=1)["cases"][1]
        assert (lost["transition"], len(lost["base"]), len(lost["new"])) == (
            "regression",
            1,
            trials,
        )
