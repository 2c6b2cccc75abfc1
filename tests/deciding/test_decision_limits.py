"""Deciding on little evidence: what could not be told never passes for good news."""

import json

from lending import FEE_FOUND, plant, script_reviewer


def priced(cost, text=FEE_FOUND):
    return f"print({json.dumps({'type': 'result', 'result': text, 'total_cost_usd': cost})!r})"


def status(result, metric):
    return next(check["status"] for check in result["checks"] if check["metric"] == metric)


def test_a_plain_rise_in_cost_blocks_on_a_small_suite_and_a_slight_one_is_listed(site):
    plant(site)
    script_reviewer(site, priced(0.1))
    baseline = site.json("run")["id"]
    script_reviewer(site, priced(5))
    assert status(site.json("gate", "--baseline", baseline, code=1), "cost") == "BLOCK"
    script_reviewer(site, priced(0.15))
    result = site.json("gate", "--baseline", baseline)
    assert status(result, "cost") == "WARN"
    assert any(line.startswith("cost: it is worse") for line in result["unevaluated"])


def test_one_false_alarm_on_one_review_warns(site):
    plant(site)
    site.add_case("Clean", site.repo.commit("Add", {"b.py": "b = 1\n"}), kind="clean")
    script_reviewer(site, "print('LGTM')")
    baseline = site.json("run")["id"]
    script_reviewer(site)
    result = site.json("gate", "--baseline", baseline, "--trials", 1)
    assert status(result, "false_alarms") == "WARN"


def test_a_blocking_cost_that_is_only_partly_known_is_incomplete(site):
    bug, _ = plant(site)
    config = {"gate": {"metrics": {"cost": {"class": "blocking", "max": 2}}}}
    script_reviewer(
        site, f"{priced(1)} if sys.argv[1] == {bug!r} else print('LGTM')", config=config
    )
    result = site.json("gate", "--baseline", site.json("run")["id"], "--trials", 3, code=3)
    assert "3 of 6" in result["reason"]


def test_a_reviewer_that_crashes_is_ranked_last(site):
    plant(site)
    site.write({"said.md": FEE_FOUND})
    lines = {"broken": "false", "good": "cat {stage}/said.md"}
    site.configure(reviewers={name: {"kind": "command", "run": x} for name, x in lines.items()})
    ranking = site.json("run", "--reviewer", "broken", "--reviewer", "good", code=3)["ranking"]
    # said.md gives one of the two cases away, and the ranking leaves that one out.
    assert [(x["reviewer"], x["recall"]) for x in ranking] == [("good", 0), ("broken", None)]


def test_drift_does_not_pass_over_a_run_that_failed(site):
    plant(site)
    script_reviewer(site)
    site.cli("run")
    script_reviewer(site, "sys.exit(2)")
    site.cli("run", code=3)
    assert "every trial" in site.cli("drift", code=3).stderr


def test_a_label_changes_earlier_runs_alike(site):
    plant(site)
    script_reviewer(site)
    first = site.json("run")["id"]
    site.cli("label", 1, 1, "--match", "other")
    second = site.json("run")
    assert (second["previous"]["recall_before"], second["previous"]["lost"]) == (0, [])
    transitions = [
        case["transition"] for case in site.json("compare", first, second["id"])["cases"]
    ]
    assert transitions == ["pre-existing"] * 2
