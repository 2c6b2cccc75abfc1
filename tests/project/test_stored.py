"""What a released format stored still opens whole. Never rewrite these samples: add a folder."""

import json
import shutil

import pytest
from pydantic import BaseModel

from helpers import SAMPLES
from review_backtest.llm.port import Prompt
from review_backtest.reviewers.snapshot import load_snapshot
from review_backtest.runs.saved import read_run
from review_backtest.scoring.judge_choice import default_judge, open_judge
from review_backtest.server.app import create_app

JUDGED = SAMPLES / "stored" / "format-1-judged"
PROJECTS = sorted((SAMPLES / "stored").iterdir())


def is_within(old, new):
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def restore(site, stored):
    site.cli("demo", "sample")
    shutil.rmtree(site.repo.root)
    (site.root / "sample/workspace").rename(site.repo.root)
    shutil.copytree(stored, site.root, dirs_exist_ok=True)
    site.write({"closed": ""})  # the judge would fail, and there is no model to review


@pytest.mark.parametrize("stored", PROJECTS, ids=lambda path: path.name)
def test_a_stored_project_opens_and_no_review_is_paid_for_again(site, stored):
    restore(site, stored)
    for path in sorted(stored.glob("backtest/results/*.json")):
        old = read_run(path)
        assert is_within(json.loads(path.read_text()), old.model_dump(mode="json"))
        assert load_snapshot(site.project, old.reviewer.name, old.reviewer.version)

    record = site.json("run")
    assert record["reviewer"]["version"] == old.reviewer.version
    assert all(trial["reused"] for case in record["cases"] for trial in case["trials"])
    findings = [f for case in record["cases"] for t in case["trials"] for f in t["findings"]]
    labelled = [f for f in findings if "label" in (f["match_by"], f["forward_by"], f["truth_by"])]
    assert len(labelled) == (stored / "backtest/labels.yaml").read_text().count("- bug:")
    learnings = (stored / "backtest/learnings.md").read_text()
    assert site.read("backtest/learnings.md").startswith(learnings)
    comparison = site.json("compare", old.id, record["id"])
    assert (comparison["verdict"], comparison["recall_change"]) == ("NO_CLEAR_CHANGE", 0)


def test_stored_gates_drift_checks_and_judges_verdicts_open(site):
    restore(site, JUDGED)
    client = create_app(site.project).test_client()

    def get(path):
        response = client.get(path, headers={"Host": "localhost"})
        assert response.status_code == 200, response.text
        return response

    assert "2026-12-26-gate" in get("/").text
    assert "STABLE" in get("/gate/2026-12-26-gate.html").text
    (drift,) = JUDGED.glob("backtest/results/drift/*.json")
    assert is_within(json.loads(drift.read_text()), get("/api/regression/latest").json)
    labelled, judged = (
        x["trials"][0]["findings"][0] for x in get("/api/runs/2026-12-26-parcel").json["cases"]
    )
    assert (labelled["match"], labelled["match_by"]) == ("same", "label")
    assert (judged["forward_by"], judged["forward_reason"]) == ("judge", "No commit speaks of it.")
    gate = site.json("gate", "--baseline", "2026-12-26-parcel", "--trials", 1)
    assert gate["verdict"] == "STABLE"


def test_a_gates_sides_a_ranking_and_a_scripts_reviews_open(site):
    restore(site, SAMPLES / "stored" / "format-1-a4a8918")
    client = create_app(site.project).test_client()
    ranking = "/ranking?run=2027-01-02-parcel-3&run=2027-01-02-parcel-4"
    for page in ("/", "/gate/2027-01-02-gate.html", ranking):
        response = client.get(page, headers={"Host": "localhost"})
        assert (response.status_code, "team" in response.text) == (200, True), page
    record = site.json("run", "--reviewer", "script")
    assert all(trial["reused"] for case in record["cases"] for trial in case["trials"])


def test_a_stored_answer_of_the_judge_is_found_for_the_same_question(site):
    class Addressed(BaseModel):
        reason: str
        commit: str

    shutil.copytree(JUDGED, site.root, dirs_exist_ok=True)
    judge = open_judge(site.project, default_judge(site.project), stored_only=True)
    assert judge.ask(Prompt("Was it addressed?", "A finding."), Addressed).commit == "none"
