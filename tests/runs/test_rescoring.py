"""Saved runs are set against each other by today's cases, labels and rules."""

import json
import re
import shutil

import pytest

from lending import plant, script_reviewer
from review_backtest.runs.saved import record_paths
from review_backtest.server.app import create_app
from scored import DESCRIPTION, EMPTY, JUDGE, LEAK, THE_BUG, TITLE, Shop, finding, only_trial

CASES = "backtest/test-cases.md"


@pytest.fixture
def shop(site):
    return Shop(site).fixed("Tweak")


def served(site, path):
    return create_app(site.project).test_client().get(path, headers={"Host": "localhost"})


def two_runs_around_an_edit(shop, **config):
    """The same findings twice. Between them, the case is reworded to say what they say."""
    site = shop.site
    shop.record(finding(LEAK, 17), **config)
    first = site.json("run")
    title, _, description = LEAK.partition("\n")
    site.write({CASES: site.read(CASES).replace(TITLE, title).replace(DESCRIPTION, description)})
    site.write({"saved/notes.txt": "Another version of the reviewer."})
    return first, site.json("run")


def test_an_edit_to_a_case_is_not_the_reviewers_gain(shop):
    first, second = two_runs_around_an_edit(shop)
    assert (first["summary"]["recall"], second["summary"]["recall"]) == (0, 1)
    assert (second["previous"]["recall_before"], second["previous"]["gained"]) == (1, [])
    comparison = shop.site.json("compare", first["id"], second["id"])
    assert comparison["recall_change"] == 0
    assert [text for text in comparison["warnings"] if "provisional" not in text] == []
    assert [run["summary"]["recall"] for run in served(shop.site, "/api/runs").json] == [1, 1]


def test_a_record_is_scored_again_even_without_its_reviews(shop):
    first, second = two_runs_around_an_edit(shop)
    shutil.rmtree(shop.site.root / "reviews")
    assert shop.site.json("compare", first["id"], second["id"])["recall_change"] == 0


def test_without_the_clone_it_says_what_differs(shop):
    first, second = two_runs_around_an_edit(shop)
    shutil.rmtree(shop.repo.root)
    warnings = shop.site.json("compare", first["id"], second["id"])["warnings"]
    assert any("Case 1 was edited" in text for text in warnings)


def test_the_server_never_asks_the_judge_and_compare_does(shop):
    site = shop.site
    site.write({"answer.txt": "no"})
    first, second = two_runs_around_an_edit(shop, judge=JUDGE)
    site.write({CASES: site.read(CASES).replace("never closed", "left open"), "answer.txt": "yes"})
    asked = site.read("prompts.log")
    page = served(site, f"/compare?base={first['id']}&new={second['id']}")
    assert page.status_code == 200
    run = served(site, f"/api/runs/{second['id']}").json
    assert only_trial(run)["findings"][0]["match_by"] == "judge"
    assert any("as it was scored" in text for text in run["warnings"])
    assert site.read("prompts.log") == asked
    comparison = site.json("compare", first["id"], second["id"])
    assert (comparison["recall_base"], comparison["recall_new"]) == (1, 1)
    assert site.read("prompts.log") != asked


def test_compare_pays_only_for_the_cases_that_both_runs_have(site):
    plant(site)
    script_reviewer(site, config={"judge": JUDGE})
    site.write({"answer.txt": "yes"})
    runs = [site.json("run", "--no-judge")["id"], site.json("run", "--case", 1)["id"]]
    site.write({CASES: site.read(CASES).replace("charges", "bills"), "prompts.log": ""})
    assert site.json("compare", *runs, "--no-judge")["paired_cases"] == 1
    assert site.json("compare", *runs, "--dry-run")["calls"] >= 1
    assert not site.read("prompts.log")
    assert "judge call" in site.cli("compare", *runs).stderr
    assert "bills" in site.read("prompts.log") and "next_hold" not in site.read("prompts.log")


def test_a_judged_side_is_not_set_against_one_that_the_judge_failed_on(shop):
    site = shop.site
    shop.record(finding(f"{LEAK} Truly.", 17), judge=JUDGE)
    first = site.json("run", "--no-judge")
    shop.save_review(finding(LEAK, 17))
    site.write({"answer.txt": "yes"})
    second = site.json("run")
    assert (second["summary"]["recall"], second["previous"]["gained"]) == (1, [])
    site.write({"answer.txt": "crash"})
    comparison = site.json("compare", first["id"], second["id"])
    assert comparison["recall_change"] == 0
    assert any("scored offline" in text for text in comparison["warnings"])


def test_everything_in_a_served_run_follows_a_label(shop):
    site = shop.site
    shop.record(finding(LEAK, 17))
    run = site.json("run")
    assert run["recommendations"] and run["cases"][0]["root_cause"]
    site.cli("label", 1, 1, "--match", "same")
    now = served(site, f"/api/runs/{run['id']}").json
    assert now["summary"]["recall"] == 1
    assert (now["recommendations"], now["cases"][0]["root_cause"]) == ([], None)


def test_a_run_of_earlier_misses_never_gains_a_band(shop):
    site = shop.site
    cart = shop.repo.commit("Change the cart", {"shop/cart.py": "X = 2\n"})
    shop.record(finding(THE_BUG, 12))
    site.add_case("The total is wrong", cart, None, "Tax is left out.")
    site.write({f"saved/{cart[:10]}.json": json.dumps([{"file": "shop/cart.py", "message": LEAK}])})
    site.cli("run")
    run = site.json("run", "--only-missed")
    site.cli("label", 2, 1, "--match", "same")
    summary = served(site, f"/api/runs/{run['id']}").json["summary"]
    assert (summary["recall"], summary["provisional"], summary["recall_band"]) == (1, False, None)


def test_runs_are_ordered_by_time_whatever_the_project_was_called(shop):
    site = shop.site
    shop.record(finding(THE_BUG, 12))
    ids = []
    for name in ("a-project-with-a-long-name", "short"):
        shop.repo.git("config", "remote.origin.url", f"https://example.org/{name}.git")
        ids.append(site.json("run")["id"])
    assert [path.stem for path in record_paths(site.project)] == ids[::-1]


@pytest.mark.parametrize("options", [(), ("--case", 1)])
def test_after_renumbering_a_finding_names_the_other_case_as_its_run_did(shop, options):
    site = shop.site
    shop.record(finding(THE_BUG, 12), finding(EMPTY, 24))
    title, _, description = EMPTY.partition("\n")
    site.add_case(title, shop.bug, None, description)
    saved = site.json("run", *options)
    swapped = re.sub(r"Case (\d)", lambda found: f"Case {3 - int(found[1])}", site.read(CASES))
    site.write({CASES: swapped})
    first = served(site, f"/api/runs/{saved['id']}").json["cases"][0]
    assert first["number"] == 1
    assert [found["other_case"] for found in first["trials"][0]["findings"]] == [None, 2]
