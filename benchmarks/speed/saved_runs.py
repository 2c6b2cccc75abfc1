"""What many saved runs, and a long one, cost the server, `plan` and `drift`.

    python -m benchmarks.speed.saved_runs CLONE [--against BACKTEST]

The many runs are copies of one run of curl's 14 cases whose judge failed. The long one is made up.
Times are processor times. `--against` measures another build's program on the same work.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from benchmarks.accuracy.corpus import CORPUS
from benchmarks.speed.page import made_up_run
from benchmarks.speed.scoring import BACKTEST
from review_backtest.project.folders import Project
from review_backtest.support.files import write_atomic

FEW, MANY, LONG = 30, 300, 1000
PEAK_OF_A_CHILD = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Server:
    def __init__(self, process):
        self._process = psutil.Process(process.pid)
        self._host = urlsplit(process.stdout.readline().split()[-1]).netloc

    def seconds(self, *requests):
        """Each request is a path, or a path and what to post there."""
        before = sum(self._process.cpu_times()[:4])
        for path, *body in requests:
            connection = HTTPConnection(self._host)
            connection.request("POST" if body else "GET", path, *map(json.dumps, body))
            answer = connection.getresponse()
            assert answer.status == 200, answer.read()
            answer.read()
        return sum(self._process.cpu_times()[:4]) - before


@contextmanager
def serving(program, project):
    command = [program, "-C", project.root, "serve", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            yield Server(process)
        finally:
            process.kill()


def peak_megabytes(program, project, command):
    """Through a small process, since a child's peak starts at the size of its parent."""
    argv = [sys.executable, "-c", PEAK_OF_A_CHILD, program, "-C", project.root, command]
    return int(subprocess.check_output(argv)) / 1000


def run(program, project):
    command = [program, "-C", project.root, "run", "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=False).stdout)


def save_copies(project, record, count):
    for day in range(count):
        made = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=day)
        copy = record | {"id": f"{made:%Y-%m-%d}-copy", "created_at": made.isoformat()}
        write_atomic(project.results / f"{copy['id']}.json", json.dumps(copy, indent=1))


def curl_project(root, clone):
    project = Project(root)
    write_atomic(project.cases_file, (CORPUS / "curl" / "test-cases.md").read_text())
    shutil.copytree(CORPUS / "curl" / "thorough", root / "saved")
    config = {
        "repository": str(clone),
        "reviewers": {"saved": {"kind": "recorded", "folder": "saved"}},
        "judge": {"kind": "command", "run": "false"},
    }
    write_atomic(project.config_file, json.dumps(config))
    return project


def many_runs(program, root, clone):
    project = curl_project(root, clone)
    run(program, project)
    record = run(program, project)
    assert record["judge"]["failures"]
    files = project.results.glob(f"{record['id']}.*")
    yield "MB that a second run adds", sum(path.stat().st_size for path in files) / 1e6
    for count in (FEW, MANY):
        save_copies(project, record, count - 2)
        for command in ("plan", "drift"):
            yield f"MB for {command}, {count} runs", peak_megabytes(program, project, command)
    with serving(program, project) as server:
        yield f"s for the index, {MANY} runs", server.seconds(["/"])
        yield "s for the index again", server.seconds(["/"])


def long_run(program, root, record):
    project = Project(root)
    write_atomic(project.cases_file, "# Test cases\n")
    save_copies(project, record, 2)
    page, label = "/runs/2020-01-02-copy", {"case": 7, "finding": 2, "match": "same"}
    with serving(program, project) as server:
        yield f"s for a run's page, {LONG} cases", server.seconds([page])
        click = [f"/api{page}/labels", label], [f"{page}/cases/7"], [f"{page}?figures=7"]
        yield "s for a label there", server.seconds(*click)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clone", type=Path, help="a full clone of curl/curl")
    parser.add_argument("--against", type=Path, metavar="BACKTEST")
    args = parser.parse_args()
    record = made_up_run(LONG).model_dump(mode="json")
    for program in filter(None, (BACKTEST, args.against)):
        print(program)
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch).resolve()
            for measured in (
                many_runs(program, root / "many", args.clone.resolve()),
                long_run(program, root / "long", record),
            ):
                for name, value in measured:
                    print(f"{value:9.2f} {name}", flush=True)


if __name__ == "__main__":
    main()
