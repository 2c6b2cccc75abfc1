import yaml

from review_backtest.cases.importing.register import read_register
from review_backtest.git.repositories import Repositories
from review_backtest.model.learning import Learning
from review_backtest.model.records import CaseResult, Trial
from review_backtest.model.run import ReviewerInfo, Run
from review_backtest.project.casefile import read_cases
from review_backtest.reports.register import write_register


def leak(site, **fields):
    bug = site.repo.commit("Read", {"src/io.py": "def read(f):\n    f.read()\n"})
    fixed = {"src/io.py": "def read(f):\n    f.read()\n    f.close()\n"}
    fix = site.repo.commit("Fix a leak", fixed, days=12)
    site.add_case("Left open: #1", bug[:8], fix[:8], "ファイル: never closed.", **fields)
    return CaseResult(number=40, bug_commit=bug, fix_commit=fix, trials=[Trial(outcome="missed")])


def write(site, result=None):
    reviewer = ReviewerInfo(name="team", version="1")
    run = result and Run(
        reviewer=reviewer, scorer_version=1, suite_version="", history_tip="", cases=[result]
    )
    learnings = [Learning("Leak", check="Close it.", keys=(result.id.stamp,))] if result else []
    cases = read_cases(site.project.cases_file)
    return write_register(site.root / "register", Repositories(site.project), cases, run, learnings)


def test_import_reads_what_was_written(site):
    result = leak(site)
    [path] = write(site, result)
    entry = yaml.safe_load(path.read_text())
    assert (entry["type"], entry["status"]) == ("unclassified", "fixed")
    assert entry["analysis"]["files"] == ["src/io.py"]
    assert entry["resolution"]["days_to_fix"] == 12
    assert entry["prevention"] == {"review": "missed", "checks": ["Close it."]}
    [listed] = read_register(path.parent)
    assert (listed.bug, listed.fix) == (result.bug_commit, result.fix_commit)
    assert (listed.title, listed.description) == ("Left open: #1", "ファイル: never closed.")


def test_a_held_out_case_gives_no_check(site):
    [path] = write(site, leak(site, holdout="yes"))
    assert yaml.safe_load(path.read_text())["prevention"]["checks"] == []


def test_only_active_bugs_with_sound_hashes_are_written(site, caplog):
    bug = site.repo.commit("One", {"a.py": "1"})
    site.add_case("Unfixed", bug)
    site.add_case("Unknown", "abcdef1")
    site.add_case("Clean", bug, kind="clean")
    site.add_case("Draft", bug, status="draft")
    [path] = write(site)
    assert yaml.safe_load(path.read_text())["status"] == "open"
    assert "Case 2 is not in the register" in caplog.text


def test_its_own_files_are_refreshed_and_others_kept(site, caplog):
    result = leak(site)
    [path] = write(site)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))  # as git may check it out
    assert write(site, result) == [path]
    assert "Close it." in path.read_text()
    for theirs in (path.read_text() + "owner: editor\n", "id: REG-001\n", ""):
        path.write_text(theirs)
        assert write(site, result) == []
        assert path.read_text() == theirs
    assert "REG-001.yaml" in caplog.text
