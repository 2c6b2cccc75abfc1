"""Clones and caches that are not the usual ones."""

import os
import random
import shutil
import sys
import tracemalloc

import pytest

from helpers import Repo
from review_backtest.cases.tracing.ranking import trace
from review_backtest.git.blame import blame
from review_backtest.git.repository import MAX_DIFF_BYTES, DiffTooLargeError
from review_backtest.support.errors import GitError

RIGHT = "def mean(items):\n    total = sum(items)\n    return total / len(items)\n"
WRONG = RIGHT.replace("len(items)", "(len(items) - 1)")
FINDING = "stats.py:3: the mean is divided by one too few items"


def bug_and_fix(site):
    site.repo.commit("Add the mean", {"stats.py": RIGHT})
    bug = site.repo.commit("Tune the mean", {"stats.py": WRONG})
    message = f"Fix the mean, which was divided by one too few items\n\nFixes: {bug[:12]}"
    return bug, site.repo.commit(message, {"stats.py": RIGHT})


def review_with(site, script, *arguments, **config):
    site.write({"review.py": script})
    run = " ".join([sys.executable, "review.py", *arguments])
    site.configure(reviewers={"own": {"kind": "command", "run": run}}, **config)


def outcomes(record):
    return [trial["outcome"] for case in record["cases"] for trial in case["trials"]]


def test_a_sha256_repository_is_traced_mined_and_run(site):
    shutil.rmtree(site.repo.root / ".git")
    site.repo.git("init", "-q", "-b", "main", "--object-format=sha256")
    bug, fix = bug_and_fix(site)
    assert len(bug) == 64
    for options in ([], ["--ignore-message"]):
        assert site.json("trace", fix[:10], *options)["fixes"][0]["candidates"][0]["commit"] == bug
    review_with(site, f"print({FINDING!r})")
    site.cli("mine")
    assert bug[:12] in site.read("backtest/test-cases.md")
    site.write({"backtest/test-cases.md": None})
    site.add_case("The mean is divided by one too few items", bug, fix)
    assert outcomes(site.json("run")) == ["detected"]


@pytest.mark.parametrize("kept", [0, 0.5])
@pytest.mark.parametrize("name", ["config", "HEAD", "answers/*", "objects/info/*", "indexed"])
def test_a_cache_that_is_cut_short_is_rebuilt(site, name, kept):
    bug, fix = bug_and_fix(site)

    def answers():
        history = site.history
        history.keeps_answers = True
        history.index()
        return history.patch(history.resolve(bug)), history.paths(bug), trace(history, fix)

    before = answers()
    files = {file: file.read_bytes() for file in site.history.git_dir.glob(name)}
    assert files
    for file, content in files.items():
        file.unlink()
        file.write_bytes(content[: int(len(content) * kept)])
    assert answers() == before
    assert {file: file.read_bytes() for file in files} == files


def test_a_huge_diff_is_refused_unread_and_leaves_nothing_in_the_cache(site):
    site.repo.commit("Start", {"stats.py": RIGHT})
    rows = b"a row of the table\n" * (MAX_DIFF_BYTES // 18)
    bug = site.repo.commit("Add the table", {"table.csv": rows, "stats.py": WRONG})
    history = site.history
    history.keeps_answers = True
    history.read(bug, "stats.py")
    tracemalloc.start()
    with pytest.raises(DiffTooLargeError):
        history.patch(bug, limit=2_000_000)
    files = history.diff(bug)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < MAX_DIFF_BYTES * 1.2
    assert [(x.old_path, x.path, x.unread) for x in files] == [
        ("stats.py", "stats.py", True),
        (None, "table.csv", True),
    ]
    review_with(site, f"print({FINDING!r})")
    site.add_case("The mean is wrong", bug)
    assert "limits.diff_bytes" in site.cli("run", code=3).output
    left = (site.root / "backtest").rglob("*")
    assert sum(file.stat().st_size for file in left if file.is_file()) < 1_000_000


def test_a_small_change_to_a_large_file_is_within_the_limit(site):
    rows = "".join(f"row {number}\n" for number in range(2000))
    site.repo.commit("Start", {"table.csv": rows})
    files = {"table.csv": f"{rows}last\n", "logo.png": b"\0" * 20_000}
    sha = site.repo.commit("Add a row and a picture", files)
    assert b"+last" in site.history.patch(sha, limit=1000)
    assert site.history.patch(sha, limit=1000) == site.history.patch(sha)
    with pytest.raises(DiffTooLargeError):
        site.history.patch(sha, limit=100)


@pytest.mark.skipif(sys.platform == "darwin", reason="its file system takes only UTF-8 names")
def test_a_latin1_file_name_is_passed_on(site):
    site.repo.commit("Start", {"stats.py": RIGHT})
    files = {os.fsdecode(b"caf\xe9.py"): "x = 1\n", "stats.py": WRONG}
    site.add_case("The mean is divided by one too few items", site.repo.commit("Tune", files))
    check = "import os, sys\nassert b'caf\\xe9.py' in map(os.fsencode, sys.argv)\n"
    review_with(site, f"{check}print({FINDING!r})", "{files}")
    assert outcomes(site.json("run")) == ["detected"]


@pytest.mark.parametrize(
    ("other", "days", "warns"), [("develop", 1, True), ("v2", 90, True), ("my-change", 1, False)]
)
def test_a_guess_at_the_default_branch_is_said_when_in_doubt(site, caplog, other, days, warns):
    origin = Repo(site.root / "origin")
    origin.commit("Start", {"a": "1"})
    origin.git("checkout", "-qb", other)
    tip = origin.commit("Go on", {"a": "2"}, days=days)
    site.repo.git("remote", "add", "origin", str(origin.root))
    site.repo.git("-c", "remote.origin.followRemoteHEAD=never", "fetch", "-q", "origin")
    site.repo.git("checkout", "-q", "--detach", tip)
    assert site.history.branch == "main"
    assert (f"'{other}' has newer commits" in caplog.text) == warns
    caplog.clear()
    site.repo.git("remote", "set-head", "origin", other)
    assert (site.history.tip, caplog.text) == (tip, "")


def test_a_sparse_checkout_in_ci_is_named(site):
    origin = Repo(site.root / "origin")
    origin.git("config", "uploadpack.allowFilter", "true")
    origin.commit("Start", {"lib/stats.py": RIGHT})
    bug = origin.commit("Tune", {"lib/stats.py": WRONG})
    shutil.rmtree(site.repo.root)
    source = origin.root.as_uri()
    origin.git("clone", "-q", "--filter=blob:none", "--sparse", source, str(site.repo.root))
    with pytest.raises(GitError, match="sparse-checkout"):
        site.history.patch(bug)


def test_a_lock_file_names_no_culprit(site):
    site.repo.commit("Add the mean", {"stats.py": RIGHT})
    bug = site.repo.commit("Tune the mean", {"stats.py": WRONG})
    bump = site.repo.commit("Pin the packages", {"uv.lock": "numpy = 1\n"})
    fix = site.repo.commit("Fix the mean", {"stats.py": RIGHT, "uv.lock": "numpy = 2\n"})
    ranked = [culprit.commit for culprit in trace(site.history, fix)]
    assert ranked[0] == bug
    assert bump not in ranked


@pytest.mark.parametrize("seed", range(3))
def test_blame_agrees_with_git_through_reverts_merges_and_renames(site, seed):
    chance, repo = random.Random(seed), site.repo
    path, states = "a.c", [[f"line {n}" for n in range(30)]]
    commits = [(repo.commit("Start", {path: "\n".join(states[0]) + "\n"}), path)]
    for step in range(12):
        lines, at = list(states[-1]), chance.randrange(20)
        lines[at : at + chance.randrange(3)] = [f"new {step} {n}" for n in range(step % 3)]
        lines[0] += " "
        states.append(states[-2] if step % 4 == 1 else lines)
        if step == 3:
            repo.git("mv", path, "b.c")
            path = "b.c"
        if step == 6:
            repo.git("checkout", "-qb", "side")
        commits.append((repo.commit("Edit", {path: "\n".join(states[-1]) + "\n"}), path))
        if step == 7:
            repo.git("checkout", "-q", "main")
            repo.git("merge", "-q", "--no-ff", "-m", "Merge", "side")
    history = site.history
    for (sha, name), lines in zip(commits, states, strict=True):
        found = blame(history, sha, name, range(1, len(lines) + 1))
        ours = sorted((now, edit.sha) for edit, numbers in found.items() for now in numbers)
        gits = repo.git("blame", "-w", "-l", "--root", sha, "--", name).splitlines()
        assert [author for _, author in ours] == [line.split()[0] for line in gits]
