"""Each command and page on 20 and on 1,000 generated cases, in processor seconds.

python -m benchmarks.speed.commands [--keep FOLDER]
"""

import argparse
import json
import resource
import subprocess
import tempfile
from pathlib import Path

from benchmarks.speed.running import BACKTEST, many_cases
from benchmarks.speed.saved_runs import serving
from review_backtest.project.folders import Project

SIZES = (20, 1000)


def processor_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def timings(root, count):
    many_cases(root, count)
    taken = {}

    def timed(name, *args):
        before = processor_seconds()
        done = subprocess.run([BACKTEST, "-C", root, *args], capture_output=True)
        assert done.returncode in (0, 3), done.stderr
        taken[name] = processor_seconds() - before
        return done.stdout

    timed("cases", "cases")
    timed("run --dry-run", "run", "--dry-run")
    first = json.loads(timed("run, first", "run", "--json"))["id"]
    second = json.loads(timed("run, from the store", "run", "--json"))["id"]
    timed("compare", "compare", first, second)
    timed("gate, from the store", "gate", "--baseline", first)
    timed("plan", "plan", "--margin", "10")
    timed("drift", "drift")
    timed("export", "export")
    timed("label", "label", "1", "2", "--forward", "unvalidated")
    timed("mine --dry-run", "mine", "--no-judge", "--dry-run")
    pages = {
        "the index": "/",
        "a run's page": f"/runs/{second}",
        "its queue": f"/runs/{second}/queue",
        "a comparison's page": f"/compare?base={first}&new={second}",
    }
    with serving(BACKTEST, Project(root)) as server:
        return taken | {name: server.seconds([path]) for name, path in pages.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="make the projects here")
    with tempfile.TemporaryDirectory() as scratch:
        folder = parser.parse_args().keep or Path(scratch)
        few, many = (timings(folder / str(count), count) for count in SIZES)
    for name in few:
        print(f"{name:<24}{few[name]:7.1f} s{many[name]:7.1f} s{many[name] / few[name]:6.0f}×")


if __name__ == "__main__":
    main()
