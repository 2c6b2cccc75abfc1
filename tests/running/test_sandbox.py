"""What a reviewer can reach outside its stage, with and without bubblewrap."""

import os
import shlex
import shutil
import subprocess
import tempfile

import pytest

from agents import CLEAN, add_bug, only_trial
from helpers import Repo, Site, write
from review_backtest.staging.area import staging_area
from review_backtest.staging.sandbox import Sandbox

needs_bubblewrap = pytest.mark.programs


def look_in(site, *places, **config):
    """Configure a reviewer that prints which files under these places hold a marker."""
    search = shlex.join(["grep", "-rl", "-e", "-MARKER", *map(str, places)])
    history = shlex.join(["git", "-C", str(site.repo.root), "log", "--format=%s"])
    script = f"{search} >&2; {history} >&2; grep -q last_page pages.py && echo {CLEAN}"
    site.write({"look.sh": script.replace("-MARKER", "-MAR[K]ER")})
    site.configure(reviewers={"look": {"kind": "command", "run": "sh look.sh"}}, **config)


def plant(site):
    add_bug(site)
    site.write({"backtest/notes.md": "CASE-MARKER", "reviews/old/review.md": "REVIEW-MARKER"})
    site.write({"knowledge-base/bugs.md": "KNOWLEDGE-MARKER"})


def found(site):
    """The reviewer's isolation, what it printed, and the report's line about it."""
    run = site.json("run")
    trial = only_trial(run)
    assert trial["outcome"] == "missed"
    report = site.read(f"backtest/results/{run['id']}.md").splitlines()
    line = next(line for line in report if line.startswith("- Isolation:"))
    return trial["isolation"], site.read(f"{trial['review']}/transcript.txt"), line


def assert_all_found(printed):
    for name in ("backtest/notes.md", "reviews/old", "knowledge-base", "pages.py", "FIX-MARKER"):
        assert name in printed


@needs_bubblewrap
@pytest.mark.parametrize("setting", ["auto", True])
def test_the_answers_and_the_clone_are_hidden(site, tmp_path, setting):
    plant(site)
    site.repo.git("worktree", "add", "-q", "--detach", tmp_path / "second-checkout")
    write(tmp_path, {"elsewhere.txt": "OPEN-MARKER"})
    look_in(site, tmp_path, sandbox=setting)
    isolation, printed, line = found(site)
    assert isolation == "bubblewrap" and "bubblewrap" in line
    assert [x for x in printed.splitlines() if x.startswith("/")] == [f"{tmp_path}/elsewhere.txt"]
    assert "FIX-MARKER" not in printed


@needs_bubblewrap
@pytest.mark.parametrize("folder", [".", "tools/quality"])
@pytest.mark.parametrize("setting", [True, False])
def test_a_project_inside_the_reviewed_repository_is_hidden(tmp_path, folder, setting):
    site = Site(tmp_path / "unused")
    site.repo = Repo(tmp_path / "shop")
    site.root = site.repo.root / folder
    plant(site)
    look_in(site, site.repo.root, sandbox=setting)
    _, printed, _ = found(site)
    if setting:
        assert "FIX-MARKER" not in printed and f"\n{site.repo.root}" not in f"\n{printed}"
    else:
        assert_all_found(printed)


@needs_bubblewrap
def test_the_stages_of_other_reviews_are_hidden(site, tmp_path):
    add_bug(site)
    script = f"ls -d {{stage}}/../*/ >&2; sleep 0.5; ls -d {{stage}}/../*/ >&2; echo {CLEAN}"
    site.configure(reviewers={"look": {"kind": "command", "run": f"sh -c '{script}'"}})
    for trial in site.json("run", "--trials", 2, "--jobs", 2)["cases"][0]["trials"]:
        printed = site.read(f"{trial['review']}/transcript.txt").splitlines()
        assert len({line for line in printed if line.startswith("/")}) == 1


@needs_bubblewrap
def test_other_runs_may_end_and_start_while_a_review_begins(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with staging_area() as area:
        write(stage := area / "stage", {"own.txt": "MARKER"})
        with staging_area() as ended:
            argv = Sandbox(wanted=True).wrap(["grep", "-rl", "MARKER", str(tmp_path)], stage, stage)
        with staging_area() as later:
            write(later, {"fix.txt": "MARKER"})
            done = subprocess.run(argv, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == [str(stage / "own.txt")]
    assert not ended.exists()


@pytest.mark.parametrize("fault", ["link", "open"])
def test_stages_are_built_only_in_a_private_folder(site, tmp_path, monkeypatch, fault):
    add_bug(site)
    site.configure(reviewers={"quiet": {"kind": "command", "run": f"echo {CLEAN}"}})
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    folder = temporary / f"backtest-of-{os.getuid()}"
    if fault == "link":
        folder.symlink_to(tempfile.mkdtemp(dir=tmp_path))
    else:
        folder.mkdir()
        folder.chmod(0o777)
    output = site.cli("run", code=2).output
    assert str(folder) in output and "TMPDIR" in output


@needs_bubblewrap
def test_programs_installed_inside_the_clone_still_run(site, monkeypatch):
    add_bug(site)
    tools = site.repo.root / "node_modules" / ".bin"
    write(tools, {"linter": f"#!/bin/sh\necho {CLEAN}"})
    (tools / "linter").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    site.configure(reviewers={"lint": {"kind": "command", "run": "linter"}})
    assert found(site)[0] == "bubblewrap"


def test_sandbox_false_hides_nothing_and_the_report_says_so(site):
    plant(site)
    look_in(site, site.root, sandbox=False)
    isolation, printed, line = found(site)
    assert isolation == "sealed stage" and "sealed stage" in line.lower()
    assert_all_found(printed)


@pytest.fixture(params=["is not installed", "No permissions to create new namespace"])
def bubblewrap_fault(request, tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    for program in ("git", "sh", "grep"):
        (folder / program).symlink_to(shutil.which(program))
    if request.param != "is not installed":
        (folder / "bwrap").write_text(f"#!/bin/sh\necho 'bwrap: {request.param}' >&2; exit 1")
        (folder / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    return request.param


def test_auto_goes_on_without_a_working_bubblewrap(site, bubblewrap_fault):
    plant(site)
    look_in(site, site.root)
    assert found(site)[0] == "sealed stage"


@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_true_refuses_to_run_without_a_working_bubblewrap(site, bubblewrap_fault, flags):
    plant(site)
    look_in(site, site.root, sandbox=True)
    output = site.cli("run", *flags, code=2).output
    assert bubblewrap_fault in output and "sandbox: auto" in output
    assert not (site.root / "reviews" / "look").exists()
