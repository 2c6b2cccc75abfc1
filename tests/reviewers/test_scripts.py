"""Which files are a `command` reviewer, so that an edit to one is another version."""

import sys

import pytest

from helpers import Repo
from lending import FEE_FOUND, FINES, error_of, outcomes, plant, script_reviewer
from review_backtest.cases.suite import load_suite
from review_backtest.reviewers.at_commit import Versions
from review_backtest.reviewers.snapshot import take_snapshot
from review_backtest.runs.evaluator import Evaluator
from review_backtest.support.commandline import scripts


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("python -u r.py calls.txt", ["r.py", "helper.py", "lib/__init__.py"]),
        ("./run.sh", ["./run.sh"]),
        ("timeout 60 env A=1 bash run.sh", ["run.sh"]),
        ("sh -c 'cat {diff} | sh run.sh && true'", ["run.sh"]),
        ("uv run helper.py", ["helper.py"]),
        ("wrap {stage}/helper.py", ["helper.py"]),
        ("npx eslint helper.py", []),
        ("env LC_ALL=C awk 1 helper.py", []),
        ("node -e 1 calls.txt", []),
        ("python -m pylint helper.py", []),
    ],
)
def test_the_scripts_of_a_command(site, line, expected):
    site.write(dict.fromkeys(["run.sh", "helper.py", "calls.txt", "lib/__init__.py"], "\n"))
    site.write({"r.py": "import os, helper\nfrom lib import x\n"})
    assert scripts(line, site.root) == expected


@pytest.mark.parametrize(
    "line", ["{python} r.py", "{python} {root}/r.py", "sh -c 'timeout 60 {python} r.py'"]
)
def test_an_edit_to_a_module_that_the_script_loads_is_noticed(site, line):
    plant(site)
    run = line.format(python=sys.executable, root=site.root)
    site.configure(reviewers={"team": {"kind": "command", "run": run}})
    for said, outcome in ((FEE_FOUND, "detected"), ("No issues found.", "missed")):
        site.write({"r.py": "import words\n", "words.py": f"print({said!r})\n"})
        assert outcomes(site.json("run", "--limit", 1)) == [outcome]


def test_a_key_is_neither_saved_nor_part_of_the_version(site):
    plant(site)
    for key in ("dummy-key-1", "dummy-key-2"):
        calls = script_reviewer(site, env={"API_KEY": key})
        site.cli("run", "--limit", 1)
    assert calls() == 1
    assert "dummy-key" not in next(site.root.glob("reviews/.snapshots/*/*.json")).read_text()


def test_a_password_that_is_a_word_does_not_change_a_finding(site):
    plant(site)
    script_reviewer(site)
    record = site.json("run", "--limit", 1, env={"DB_PASSWORD": "negative"})
    assert "negative" in record["cases"][0]["trials"][0]["findings"][0]["text"]


@pytest.mark.parametrize("named", ["backtest", "workspace/src", "reviews/"])
def test_files_may_not_name_the_answers(site, named):
    plant(site)
    (site.root / "reviews").mkdir()
    script_reviewer(site, files=[named])
    assert "the answers" in site.cli("run", code=2).stderr


def test_a_copy_of_the_fixed_code_makes_its_case_seen(site):
    plant(site)
    site.write({"examples/good.py": FINES.format("<=")})
    script_reviewer(site, files=["examples"])
    assert [bool(case["seen"]) for case in site.json("run")["cases"]] == [True, False]


READS_RULES = (
    "import pathlib\nprint((pathlib.Path(__file__).resolve().parent / 'rules.txt').read_text())\n"
)


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("command", "{python} {tools}/r.py"),
        ("command", "sh -c '{python} {tools}/r.py'"),
        ("command", "cat {tools}/rules.txt"),
        ("model", "{python} {tools}/r.py"),
    ],
)
def test_an_earlier_version_runs_on_its_own_files_however_they_are_named(site, kind, line):
    plant(site)
    site.write({"tools/r.py": READS_RULES, "tools/rules.txt": FEE_FOUND, "p.md": "Review."})
    run = line.format(python=sys.executable, tools=site.root / "tools")
    keys = {"backend": "command", "prompt": "p.md"} if kind == "model" else {}
    reviewer = {"kind": kind, "run": run, "files": "tools/rules.txt", **keys}
    site.configure(reviewers={"team": reviewer}, judge="none")
    assert reviewed_as_before(site, {"tools/rules.txt": "No issues found."}) == "detected"


def reviewed_as_before(site, edits):
    """The first case's outcome, by the reviewer as it was before these edits."""
    project = site.project
    before = take_snapshot(project, None)
    site.write(edits)
    assert not before.notes and take_snapshot(project, None).version != before.version
    evaluator = Evaluator(project)
    suite = load_suite(project, evaluator.repositories, [1])
    return evaluator.evaluate(before, suite, range(1, 2)).cases[0].trials[0].outcome


def test_a_script_from_elsewhere_has_its_packages_and_files_in_its_version(site, tmp_path):
    plant(site)
    tools = tmp_path / "tools"
    site.write({tools / "r.py": "import lib\n" + READS_RULES, tools / "lib/__init__.py": ""})
    site.write({tools / "rules.txt": FEE_FOUND})
    run = f"{sys.executable} {tools}/r.py"
    site.configure(
        reviewers={"team": {"kind": "command", "run": run, "files": f"{tools}/rules.txt"}}
    )
    assert reviewed_as_before(site, {tools / "lib/__init__.py": "raise SystemExit"}) == "detected"


def test_a_file_that_is_not_staged_is_out_of_reach_and_named(site):
    plant(site)
    site.write({"r.py": READS_RULES, "rules.txt": FEE_FOUND})
    run = f"{sys.executable} {site.root}/r.py"
    site.configure(reviewers={"team": {"kind": "command", "run": run}})
    record = site.json("run", "--limit", 1, code=3)
    assert outcomes(record) == ["error"]
    assert any("rules.txt" in warning for warning in record["warnings"])


def test_the_changed_files_that_no_version_counts(site):
    plant(site)
    script_reviewer(site, files=["rules"])
    own = Repo(site.root)
    first = own.commit("Start", {".gitignore": "workspace\n", "rules/a.md": "a", "notes.md": "a"})
    own.commit("Edit", {"notes.md": "b", "rules/a.md": None, "rules/b.md": "b"})
    site.write({"new ü.md": "c", "backtest/labels.yaml": ""})
    versions = Versions(site.project, take_snapshot(site.project, None))
    versions.at(first)
    assert versions.uncounted(first) == ["new ü.md", "notes.md"]


def test_a_command_gets_the_whole_of_a_range(site):
    bug, fix = plant(site)
    base, head = site.repo.git("rev-parse", f"{bug}^", f"{fix}^").split()
    site.add_case("Both", head, fix, "late_fee charges a negative fee.", base_commit=base)
    shown = "sys.stdin.read(), os.environ['BACKTEST_BASE'], os.environ['BACKTEST_TITLE']"
    script_reviewer(site, f"print({shown}, file=sys.stderr); print({FEE_FOUND!r})")
    (case,) = site.json("run", "--case", 3)["cases"]
    (trial,) = case["trials"]
    printed = site.read(f"{trial['review']}/transcript.txt")
    assert "days_late == 0" in printed and "queue[0]" in printed
    assert f"{base} {case['change']['title']}" in printed
    assert "only the last commit" in trial["warnings"][0]


def test_silence_is_a_clean_review_only_when_the_config_says_so(site):
    plant(site)
    script_reviewer(site, "pass")
    assert "silent_when_clean" in error_of(site.json("run", code=3))
    script_reviewer(site, "pass", silent_when_clean=True)
    assert outcomes(site.json("run")) == ["missed", "missed"]


def test_a_refused_key_stops_the_run(site):
    plant(site)
    result = '{"type": "result", "is_error": true, "api_error_status": 401, "result": "Bad key"}'
    calls = script_reviewer(site, f"print({result!r})")
    assert "Bad key" in site.json("run", "--jobs", 1, code=3)["stopped"]
    assert calls() == 1


def test_a_file_that_the_line_looks_for_in_the_stage_is_staged(site):
    plant(site)
    site.configure(reviewers={"team": {"kind": "command", "run": "cat {stage}/said.md"}})
    for said, outcome in ((FEE_FOUND, "detected"), ("No issues found.", "missed")):
        site.write({"said.md": said})
        assert outcomes(site.json("run", "--limit", 1)) == [outcome]


def test_a_script_with_windows_line_endings_is_named(site):
    plant(site)
    site.write({"r.sh": "#!/bin/sh\r\necho LGTM\r\n"})
    site.configure(reviewers={"team": {"kind": "command", "run": "./r.sh"}})
    assert "Windows line endings" in error_of(site.json("run", code=3))
