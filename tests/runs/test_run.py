"""`backtest run`, from the cases to the files that it writes."""

import json
import re
from datetime import date

import pytest
from markdown_it import MarkdownIt

from lending import FEE_FOUND, FINES, error_of, outcomes, plant, script_reviewer
from review_backtest.project.learningfile import read_learnings


def test_a_run_writes_its_record_report_page_and_learnings(site):
    bug, _ = plant(site)
    script_reviewer(site)
    record = site.json("run")
    assert outcomes(record) == ["detected", "missed"]
    assert record["format"] == 1
    assert record["id"] == f"{date.today()}-shop"
    assert record["cases"][0]["bug_commit"] == bug
    assert record["history_tip"] == site.repo.git("rev-parse", "HEAD")
    assert record["summary"]["recall"] == 0.5
    stem = f"backtest/results/{record['id']}"
    assert json.loads(site.read(f"{stem}.json")) == record
    assert "- Detected (recall): 1/2 (50%)" in site.read(f"{stem}.md")
    assert "Negative fee" in site.read(f"{stem}.html")
    assert "Case 2 (MISS)" in site.read("backtest/learnings.md")
    assert str(site.root.parent) not in json.dumps(record)


def test_a_second_run_gets_its_own_name_and_adds_no_learning(site):
    plant(site)
    script_reviewer(site)
    first = site.json("run")
    learnings = site.read("backtest/learnings.md")
    script_reviewer(site, "print('No issues found.')")
    second = site.json("run", "--case", 2)
    assert second["id"] == f"{first['id']}-2"
    assert second["previous"]["shared_cases"] == 1
    assert site.read("backtest/learnings.md") == learnings


def test_trials_are_counted_in_the_summary(site):
    plant(site)
    script_reviewer(site)
    assert "3/6 trials (50%)" in site.cli("run", "--trials", 3, "--jobs", 3).stdout


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("sys.exit('out of cheese')", "out of cheese"),
        ("pass", "printed nothing"),
        ("print('I could not review the diff.')", "could not review"),
        ("print('Which branch should I review?')", "Which branch.*needs a judge"),
        ("print('There are no changes to review.')", "no changes to review.*needs a judge"),
        ('print(\'{"findings": [{"title": "cut\')', "cut off"),
        (f"print({FEE_FOUND!r}, flush=True); os.kill(os.getpid(), 9)", "9|137"),
    ],
)
def test_a_failed_review_is_an_error_and_not_a_miss(site, body, cause):
    bug, _ = plant(site)
    script_reviewer(site, f"if sys.argv[1] == {bug!r}:\n    {body}\nelse:\n    print('LGTM')")
    record = site.json("run", code=3)
    assert outcomes(record) == ["error", "missed"]
    assert re.search(cause, error_of(record))
    assert (record["summary"]["errors"], record["summary"]["recall_band"]) == (1, None)
    assert "Case 1" not in site.read("backtest/learnings.md")


def test_a_linter_may_exit_1_with_findings(site):
    plant(site)
    script_reviewer(site, f"print({FEE_FOUND!r}); sys.exit(1)")
    assert outcomes(site.json("run", "--limit", 1)) == ["detected"]


def test_files_in_reviews_take_the_place_of_the_output(site):
    plant(site)
    body = f"""
os.chdir(sys.argv[2] + '/reviews')
os.mkdir('perspectives')
open('a-long-term.md', 'w').write('- [Minor] src/fines.py:8 receipt is never tested')
open('a-short-term.md', 'w').write({FEE_FOUND!r})
open('perspectives/raw.md', 'w').write('- [Critical] src/holds.py:1 raw and unchecked')
print('Saved two files.')"""
    script_reviewer(site, body)
    trial = site.json("run", "--limit", 1)["cases"][0]["trials"][0]
    assert [finding["line"] for finding in trial["findings"]] == [2, 8]
    assert (site.root / trial["review"] / "perspectives/raw.md").exists()


def test_recorded_reviews_are_found_by_their_commit(site):
    bug, _ = plant(site)
    site.write({f"old/{bug[:7].upper()}-review.md": "\ufeff" + FEE_FOUND + "\r\n"})
    site.configure(reviewers={"saved": {"kind": "recorded", "folder": "old"}})
    record = site.json("run", code=3)
    assert outcomes(record) == ["detected", "error"]
    assert "no saved review" in error_of(record, 1)


def test_ruff_reports_on_the_change_and_ignores_the_projects_settings(site):
    site.repo.commit("Start", {"ruff.toml": "fix = true\nlint.ignore = ['ALL']\n"})
    bug = site.repo.commit(
        "Add", {"a b.py": b"def total():  # \xe9\n    return price\n", "n.txt": "(("}
    )
    site.add_case("Undefined", bug, None, "total fails with an undefined name, price.")
    record = site.json("run", "--reviewer", "ruff")
    assert outcomes(record) == ["detected"]
    assert [f["path"] for f in record["cases"][0]["trials"][0]["findings"]] == ["a b.py"]


def test_a_reviewers_text_stays_text_in_the_report(site):
    plant(site)
    text = "negative fee <img src=x>\n## Forged\n[a](http://example.org) | late_fee early return"
    review = json.dumps({"findings": [{"file": "src/fines.py", "line": 2, "message": text}]})
    script_reviewer(site, f"print({review!r})")
    page = MarkdownIt().render(site.read(f"backtest/results/{site.json('run')['id']}.md"))
    assert "Forged" in page
    assert not re.search("<img|<a |<h2>Forged", page)


def test_secrets_stay_out_of_the_record(site):
    plant(site)
    script_reviewer(site, "sys.exit('bad ' + os.environ['MY_API_KEY'] + ' in ' + os.getcwd())")
    record = site.json("run", code=3, env={"MY_API_KEY": "not-a-real-key"})
    assert "[secret]" in error_of(record)
    assert not re.search("not-a-real-key|backtest-stages", json.dumps(record))


def test_the_project_may_sit_inside_the_reviewed_repository(site):
    plant(site)
    inner = site.repo.root
    (site.root / "backtest").rename(inner / "backtest")
    site.root = inner
    script_reviewer(site)
    assert outcomes(site.json("run")) == ["detected", "missed"]


def test_drafts_retired_and_untraced_cases_are_counted_apart(site):
    bug, fix = plant(site)
    site.add_case("Draft", bug, fix, "A guess.", status="draft")
    site.add_case("Retired", bug, fix, "Old.", status="retired")
    site.add_case("Untraced", None, fix, "Only the fix is known.")
    clean = site.repo.commit("Tidy", {"src/fines.py": FINES.format("<=") + "# tidy\n"})
    site.add_case("Clean", clean, None, "No known bug.", kind="clean")
    script_reviewer(site)
    result = site.cli("run", "--json")
    record = json.loads(result.stdout)
    assert record["skipped"] == {"drafts": [3], "retired": [4], "untraced": [5]}
    assert (record["summary"]["cases"], record["summary"]["false_alarm_rate"]) == (2, 1)
    assert "backtest trace" in result.stderr


def test_limits_refuse_and_never_cut(site):
    plant(site)
    calls = script_reviewer(site, config={"limits": {"diff_bytes": 10}})
    assert "limits.diff_bytes" in error_of(site.json("run", code=3))
    assert calls() == 0
    script_reviewer(site, config={"limits": {"review_bytes": 10}})
    assert "limits.review_bytes" in error_of(site.json("run", code=3))
    script_reviewer(site)
    assert outcomes(site.json("run")) == ["detected", "missed"]
    assert calls() == 2


def test_recall_on_the_rest_is_called_flattered_once_misses_are_taught(site):
    plant(site)
    script_reviewer(site)
    assert "flattered" not in site.cli("run").stdout
    (learning,) = read_learnings(site.project.learnings_file)
    site.write({"skill.md": f"{learning.bug}\n{learning.check}"})
    script_reviewer(site, files=["skill.md"])
    site.cli("run")
    site.cli("label", 1, 1, "--match", "same")
    site.cli("label", 2, 1, "--match", "other")
    assert "(on the 1 unseen case)" in (said := site.cli("run").stdout)
    assert "flattered" in said
