"""`export`, and the functions that the package exports."""

import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import review_backtest as backtest
from review_backtest.reports.export import as_csv
from skilled import SKILL, SkilledSite

MANUAL = (Path(__file__).parents[2] / "docs/python.md").read_text()


@pytest.fixture
def shop(tmp_path):
    site = SkilledSite(tmp_path / "shop", cases=3)
    site.teach("ledger", "ramble")
    return site


def test_the_manuals_example_runs_and_leaves_the_skill_alone(shop):
    config = yaml.safe_load(shop.read("backtest/config.yaml"))
    config["reviewers"]["team"] |= {"input_price": 0, "output_price": 0}  # it sets `max_cost`
    shop.configure(**config)
    example = re.search(r"```python\n(.*?)```", MANUAL, re.S)[1]
    printed = subprocess.check_output([sys.executable, "-c", example], cwd=shop.root, text=True)
    miss, verdict = printed.splitlines()
    assert miss.startswith("Case 3: No finding describes the bug")
    assert verdict == "NO_CLEAR_CHANGE +33%"
    assert "invoice" not in shop.read(SKILL)
    assert len(list(shop.project.results.glob("*.json"))) == 1


def test_changed_files_write_no_report_and_are_paid_for_once(shop):
    for _ in range(2):
        run = backtest.run(shop.root, files={f"./{SKILL}": "basket"}, cases=[2, 3], trials=2)
    assert [row["detected"] for row in run.rows()] == [0, 0, 1, 1]
    assert len(shop.calls) == 4
    assert not shop.project.results.exists()
    assert not shop.project.learnings_file.exists()


@pytest.mark.parametrize(
    "options", [{"files": {"typo.md": ""}}, {"cases": []}, {"cases": [9]}, {"trials": 0}]
)
def test_bad_input_reviews_nothing(shop, options):
    with pytest.raises(backtest.BacktestError):
        backtest.run(shop.root, **options)
    assert not shop.calls


def test_a_run_is_loaded_and_compared_from_anywhere_with_its_labels(shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_id = backtest.run(shop.root).id
    shop.cli("label", 1, 1, "--match", "other")
    by_path = backtest.load_run(shop.project.results / f"{run_id}.json")
    assert by_path == backtest.load_run(run_id, shop.root) == backtest.load_run(project=shop.root)
    for comparison in (
        backtest.compare(by_path, by_path, margin=10),
        backtest.compare(run_id, run_id, shop.root, margin=10),
    ):
        assert (comparison.recall_base, comparison.margin.answer) == (0, "not enough evidence")


def test_export_has_the_rows_of_the_package_and_the_manual_names_each_column(shop):
    assert "backtest run" in shop.cli("export", code=2).stderr
    run = backtest.run(shop.root, trials=2)
    for per, count in ("trial", 6), ("finding", 20):
        lines = shop.cli("export", run.id, "--per", per, "--format", "jsonl").stdout.splitlines()
        assert (len(lines), list(map(json.loads, lines))) == (count, run.rows(per))
        table = list(csv.DictReader(io.StringIO(shop.cli("export", "--per", per).stdout)))
        assert [row["case"] for row in table] == [str(row["case"]) for row in run.rows(per)]
        assert all(f"`{column}`" in MANUAL for column in table[0])
    shop.cli("export", run.id, run.id, "-o", "out/both.jsonl")
    assert len(list(map(json.loads, shop.read("out/both.jsonl").splitlines()))) == 12


def test_a_failed_review_is_no_miss_and_an_empty_table_has_its_heading(shop):
    row = backtest.run(shop.root, files={SKILL: "crash"}, cases=[1], save=True).rows()[0]
    assert (row["outcome"], row["detected"], row["findings"]) == ("error", None, None)
    assert "crashed" in row["reason"]
    assert len(shop.cli("export", "--per", "finding").stdout.splitlines()) == 1


def test_a_file_for_excel_says_that_it_is_utf8(shop):
    shop.write(
        {"backtest/test-cases.md": shop.read("backtest/test-cases.md").replace("Leaky", "漏")}
    )
    shop.cli("run", "--limit", 1)
    shop.cli("export", "--output", "trials.csv")
    assert shop.read("trials.csv").startswith("\ufeffrun,")


def cell(value):
    return list(csv.reader(io.StringIO(as_csv(["text"], [{"text": value}]), newline="")))[1][0]


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "- a list", "@SUM(A1)", " \n=1", "\t1", "\x1b=1", "\uff1d1"]
)
def test_text_is_never_a_formula(text):
    assert cell(text).startswith("'")


def test_other_cells_are_unchanged_unless_they_would_overflow():
    assert [cell(x) for x in ('a, "b"\n=c', -1.5)] == ['a, "b"\n=c', "-1.5"]
    assert len(cell("\U0001f41b" * 1_000_000).encode("utf-16-le")) < 2 * 32_767
