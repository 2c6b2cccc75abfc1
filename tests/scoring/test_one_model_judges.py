"""A new release of `claude` may answer with another model, which must then score every side."""

import json
import os
import sys

import pytest

from scored import THE_BUG, Shop, finding

# The old model takes every finding for the bug, and the new one none.
CLAUDE = """
import json, pathlib, sys
model = pathlib.Path({model!r}).read_text()
sys.stdin.read()
report = dict(finding=1, quote="The retry delay never grows", reason="")
answer = dict(defect="", reports=[report] * (model == "old"))
answer["finding_1"] = dict(reason="", commit="none", kind="nit", same_as="none")
usage = {{model: dict(inputTokens=9, outputTokens=9, costUSD=0.1)}}
result = dict(type="result", subtype="success", structured_output=answer, modelUsage=usage)
print(json.dumps(result))
"""


@pytest.fixture
def site(site, monkeypatch):
    """Two reviewers that say the same in other words, and a run of the first by the old model."""
    shop = Shop(site).fixed()
    shop.record(finding(THE_BUG, 12))
    reworded = [{"file": "shop/client.py", "line": 12, "description": f"{THE_BUG} Mend it."}]
    program = f"#!{sys.executable}" + CLAUDE.format(model=str(site.root / "model.txt"))
    site.write({f"other/{shop.bug[:10]}.json": json.dumps(reworded), "bin/claude": program})
    (site.root / "bin/claude").chmod(0o755)
    monkeypatch.setenv("PATH", f"{site.root / 'bin'}{os.pathsep}{os.environ['PATH']}")
    reviewers = {name: {"kind": "recorded", "folder": name} for name in ("saved", "other")}
    site.configure(reviewers=reviewers, judge={"kind": "claude"})
    site.write({"model.txt": "old"})
    site.first = site.json("run", "--reviewer", "saved")
    site.write({"model.txt": "new"})
    return site


def test_saved_runs_are_compared_by_one_model(site):
    first, second = site.first, site.json("run", "--reviewer", "other")
    assert [(x["judge"]["model"], x["summary"]["recall"]) for x in (first, second)] == [
        ("old", 1),
        ("new", 0),
    ]
    comparison = site.json("compare", first["id"], second["id"])
    assert (comparison["recall_base"], comparison["recall_change"]) == (0, 0)


def test_a_change_of_model_in_the_middle_of_a_command_is_made_up_for(site):
    site.cli("run", "--reviewer", "other", "--no-judge")  # so that no review is left to make
    runs = site.json("run", "--reviewer", "saved", "--reviewer", "other")["runs"]
    assert [run["summary"]["recall"] for run in runs] == [0, 0]


def test_stored_answers_stay_in_use_while_nothing_new_is_asked(site):
    record = site.json("run", "--reviewer", "saved")
    assert (record["judge"]["asked"], record["summary"]["recall"]) == (0, 1)
