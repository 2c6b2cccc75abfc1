"""`--scheduler`, on a real Dask scheduler and worker processes on loopback."""

import contextlib
import json
import shutil
import signal
import socket
import subprocess
import sys
import time
from functools import partial

import pytest

from agents import REVIEW, add_bug
from helpers import BACKTEST, Site

# Notes each start, and waits for as long as its worker is told to hold.
REVIEWER = f"""\
import os, pathlib, subprocess, sys, time
folder = pathlib.Path(os.environ.get("WORKER_FOLDER") or "/nonexistent")
if folder.exists():
    with (folder / "started").open("a") as log:
        log.write("started\\n")
    while (folder / "hold").exists():
        time.sleep(0.05)
everything = ["git", "cat-file", "--batch-all-objects", "--batch"]
print(subprocess.run(everything, capture_output=True).stdout, file=sys.stderr)
print(*(p.read_text() for p in pathlib.Path(sys.argv[1]).glob("knowledge-base/*")), file=sys.stderr)
print(os.environ.get("WORKER_API_KEY"), file=sys.stderr)
print({REVIEW!r} if "pages.py" in sys.stdin.read() else "No issues found.")
"""


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        about = folder / "scheduler.json"
        options = ["--port=0", f"--scheduler-file={about}", "--no-dashboard"]
        self.scheduler = self._dask("scheduler", *options)
        wait_until(lambda: about.exists() and about.read_text().endswith("}"))
        self.address = json.loads(about.read_text())["address"]

    def add_workers(self, *folders, before=(), threads=1):
        import distributed

        workers = []
        for folder in folders:
            folder.mkdir()
            options = [
                f"--nthreads={threads}",
                "--no-nanny",
                "--no-dashboard",
                f"--local-directory={folder}",
            ]
            env = [
                "env",
                f"WORKER_FOLDER={folder}",
                f"TMPDIR={folder}",
                "WORKER_API_KEY=KEY-MARKER",
            ]
            workers.append(self._dask("worker", self.address, *options, before=[*before, *env]))
        with distributed.Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(len(folders), timeout=90)
        return workers

    def start(self, *argv, **options):
        process = self._stack.enter_context(subprocess.Popen(argv, cwd=self.folder, **options))
        self._stack.callback(process.kill)
        return process

    def _dask(self, *args, before=()):
        loopback = ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
        return self.start(*before, sys.executable, "-m", "dask", *args, *loopback)


@pytest.fixture
def cluster(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Cluster(tmp_path, stack)


@pytest.fixture
def shop(site):
    bug, _ = add_bug(site)
    other = site.repo.commit("Add tax", {"tax.py": "RATE = 2\n"})
    site.add_case("Tax is too high", other, description="The rate is wrong: ANSWER-MARKER.")
    site.write({"review.py": REVIEWER, "knowledge-base/a.md": f"- KEPT\n- CUT-MARKER {bug}\n"})
    run = f"{sys.executable} review.py {{stage}}"
    site.configure(reviewers={"r": {"kind": "command", "run": run, "files": "knowledge-base"}})
    return site


def verdicts(run):
    """The record without what differs between any two runs."""
    cases = json.loads(json.dumps(run["cases"]))
    for trial in (trial for case in cases for trial in case["trials"]):
        del trial["usage"]["seconds"], trial["reviewed_at"]
    return run["reviewer"], cases


def start_run(cluster, site, *flags):
    argv = [BACKTEST, "-C", site.root, "run", "--json", "--scheduler", cluster.address, *flags]
    # A shell that runs the tests in the background has them ignore SIGINT.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return cluster.start(*argv, stdout=subprocess.PIPE, preexec_fn=heed)


def test_a_killed_worker_changes_no_result(shop, cluster, tmp_path):
    assert "has no workers" in shop.cli("run", "--scheduler", cluster.address, code=2).output
    twin = Site(tmp_path / "twin" / "shop")
    shutil.rmtree(twin.root)
    shutil.copytree(shop.root, twin.root)
    doomed, spared = tmp_path / "doomed", tmp_path / "spared"
    victim, _ = cluster.add_workers(doomed, spared)
    (doomed / "hold").touch()
    running = start_run(cluster, shop, "--trials=3")
    wait_until((doomed / "started").exists)
    victim.kill()
    (doomed / "hold").unlink()
    remote = json.loads(running.communicate(timeout=90)[0])
    assert running.returncode == 0
    assert (remote["summary"]["detected"], remote["summary"]["missed"]) == (3, 3)
    assert verdicts(remote) == verdicts(twin.json("run", "--trials", 3))
    assert [(f / "started").read_text().count("started") for f in (doomed, spared)] == [1, 6]
    assert not list(spared.glob("backtest-of-*/*"))


@pytest.mark.programs
@pytest.mark.parametrize("end, code", [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_run_ends_its_review_on_the_worker(shop, cluster, tmp_path, end, code):
    cluster.add_workers(folder := tmp_path / "worker")
    (folder / "hold").touch()
    running = start_run(cluster, shop)
    try:
        wait_until((folder / "started").exists)
        running.send_signal(end)
        assert running.wait(30) == code
        wait_until(lambda: not list(folder.glob("backtest-of-*/*")))
    finally:
        (folder / "hold").unlink()


@pytest.mark.programs
def test_a_lost_scheduler_is_an_error(shop, cluster, tmp_path):
    cluster.add_workers(folder := tmp_path / "worker")
    (folder / "hold").touch()
    running = start_run(cluster, shop, "--trials=2")
    try:
        wait_until((folder / "started").exists)
        cluster.scheduler.kill()
        run = json.loads(running.communicate(timeout=60)[0])
    finally:
        (folder / "hold").unlink()
    assert (running.returncode, run["summary"]["errors"]) == (3, 4)
    assert all("cluster failed" in t["error"] for case in run["cases"] for t in case["trials"])


@pytest.mark.programs
def test_a_worker_needs_and_gets_neither_the_clone_nor_the_answers(shop, cluster, tmp_path):
    shop.write({"backtest/config.yaml": shop.read("backtest/config.yaml") + "sandbox: false\n"})
    elsewhere = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--tmpfs", shop.root]
    cluster.add_workers(tmp_path / "worker", before=elsewhere)
    run = shop.json("run", "--case", 1, "--scheduler", cluster.address)
    (trial,) = run["cases"][0]["trials"]
    printed = shop.read(f"{trial['review']}/transcript.txt")
    assert trial["outcome"] == "detected"
    assert "Simplify paging" in printed and "KEPT" in printed and "-MARKER" not in printed
    assert "[secret]" in printed


@pytest.mark.programs
def test_reviews_on_one_worker_cannot_see_each_other(shop, cluster, tmp_path):
    folder = tmp_path / "worker"
    script = f"sleep 1; ls -d {folder}/backtest-of-*/*/*/ >&2; sleep 1; echo No issues found."
    shop.configure(reviewers={"look": {"kind": "command", "run": f"sh -c '{script}'"}})
    cluster.add_workers(folder, threads=2)
    for case in shop.json("run", "--scheduler", cluster.address)["cases"]:
        assert shop.read(f"{case['trials'][0]['review']}/transcript.txt").count(str(folder)) == 1


def test_an_address_without_a_scheduler_is_refused(shop, monkeypatch):
    monkeypatch.setattr("review_backtest.running.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{closed.getsockname()[1]}", "nonsense://"):
            assert "no Dask scheduler" in shop.cli("run", "--scheduler", address, code=2).output
