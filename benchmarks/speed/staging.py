"""What a stage costs, beside checking the commit out in place.

    python -m benchmarks.speed.staging CURL

CURL is a full clone of curl/curl. It is only read: the baseline works in a clone of it.
"""

import argparse
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from review_backtest.git.clone import Clone
from review_backtest.git.repository import History
from review_backtest.project.casefile import read_cases
from review_backtest.project.config import Limits
from review_backtest.running.worker import ReviewJob, ReviewWorker
from review_backtest.staging.area import staging_area
from review_backtest.staging.sandbox import Sandbox
from review_backtest.staging.seal import describe_change, seal

CASES = Path(__file__).parents[1] / "corpus" / "curl" / "test-cases.md"
REVIEWER = {"kind": "command", "run": "true", "layout": "repo"}


def git(folder, *args):
    subprocess.run(["git", "-C", folder, *args], check=True, capture_output=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clone", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    seconds = Counter()

    @contextmanager
    def timed(name):
        started = time.perf_counter()
        yield
        seconds[name] += time.perf_counter() - started

    with tempfile.TemporaryDirectory() as scratch, staging_area() as area:
        history = History(Clone.around(args.clone), Path(scratch))
        plain = Path(scratch, "plain")
        git(scratch, "clone", "--shared", args.clone.resolve(), plain)
        commits = [history.resolve(case.bug_commit) for case in read_cases(CASES)] * args.rounds
        for commit in commits:
            with timed("checkout, diff and checkout back"):
                git(plain, "checkout", commit)
                git(plain, "diff", f"{commit}^", commit)
                git(plain, "checkout", history.branch)
            with timed("a first trial's stage and clean-up"):
                change = describe_change(history, history.change(commit), Limits().diff_bytes)
                job = ReviewJob(change, REVIEWER, {}, Sandbox(), None)
                worker = ReviewWorker(job, area, partial(seal, history, history.change(commit)))
                stage = worker.stage(last=False)
            git(stage.workspace, "status")  # as a reviewer would, which rewrites the index
            (stage.root / "reviews" / "review.md").write_text("No issues found.")
            with timed("each further trial's"):
                worker.stage()
            with timed("a first trial's stage and clean-up"):
                worker.close()
    baseline = seconds["checkout, diff and checkout back"]
    for name, total in seconds.items():
        print(f"{name}: {total / len(commits):.2f} s, {total / baseline:.2f}×")


if __name__ == "__main__":
    main()
