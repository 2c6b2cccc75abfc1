"""How long curl's 14 cases take to score from saved reviews.

python -m benchmarks.speed.scoring CLONE
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import yaml

from benchmarks.accuracy.agreement import score_reviews
from benchmarks.accuracy.corpus import CORPUS, read_project
from review_backtest.git.repository import History
from review_backtest.project.folders import Project

BACKTEST = Path(sys.executable).with_name("backtest")
REVIEWER = "thorough"


def processor_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(name, function, *args):
    wall, processor = time.perf_counter(), processor_seconds()
    function(*args)
    wall, processor = time.perf_counter() - wall, processor_seconds() - processor
    print(f"{name:<28}{wall:6.2f} s ({processor:.2f} s of processor time)", flush=True)
    return wall


def backtest_run(root):
    done = subprocess.run([BACKTEST, "-C", root, "run", "--json"], capture_output=True, check=True)
    assert json.loads(done.stdout)["summary"]["evaluated_cases"] == 14


def make_project(root, clone):
    shutil.copytree(CORPUS / "curl" / REVIEWER, root / "saved")
    (root / "backtest").mkdir()
    shutil.copy(CORPUS / "curl" / "test-cases.md", root / "backtest")
    config = {
        "repository": str(clone),
        "reviewers": {"saved": {"kind": "recorded", "folder": "saved"}},
    }
    (root / "backtest" / "config.yaml").write_text(yaml.safe_dump(config))
    return Project(root)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="a full clone of curl/curl")
    clone = parser.parse_args().clone.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        project = make_project(Path(scratch).resolve(), clone)
        timed("Indexing the history", History.of(project).index)
        first = timed("backtest run", backtest_run, project.root)
        again = timed("backtest run, again", backtest_run, project.root)
        print(f"  {first / again:.0f} times as fast")
        cache = project.root / "alone"
        read_project("curl", clone, cache)[0].history.index()
        for name in ("Scoring alone", "Scoring alone, again"):
            reviews = [x for x in read_project("curl", clone, cache) if x.reviewer == REVIEWER]
            timed(name, partial(score_reviews, chance=True), reviews)


if __name__ == "__main__":
    main()
