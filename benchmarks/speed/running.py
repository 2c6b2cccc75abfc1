"""How a run scales with jobs and with cases, and how fast the command starts.

python -m benchmarks.speed.running [jobs] [cases] [handles] [help]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from review_backtest.git.demo_repo import build_history

BACKTEST = str(Path(sys.executable).with_name("backtest"))
FINDINGS = """\
for file in "$@"; do
  echo "- [Important] $file:3 the last item is skipped, since the range stops one short"
  echo "- [Minor] $file:1 the function has no docstring"
done
"""
MODULE = """\
def total_{number}(items):
    result = 0
    for index in range(len(items){short}):
        result += items[index]
    return result
"""


def measure(*argv):
    """A command's seconds, its peak memory in MB, and what it printed."""
    started = time.perf_counter()
    with tempfile.TemporaryFile() as out:
        child = subprocess.Popen(argv, stdout=out, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        assert status == 0, argv
        out.seek(0)
        return seconds, usage.ru_maxrss / 1024, out.read()


def use_reviewer(project, script):
    (project / "review.sh").write_text(script)
    config = 'reviewers:\n  bench: {kind: command, run: "sh review.sh {files}"}\n'
    (project / "backtest" / "config.yaml").write_text(config)


def sample_project(scratch, script):
    measure(BACKTEST, "demo", scratch)
    use_reviewer(scratch, script)
    return BACKTEST, "-C", scratch, "run", "--json", "--fresh", "--limit=8", "--trials=4"


def jobs(scratch):
    run = sample_project(scratch, "sleep 2\n" + FINDINGS)
    seconds = statistics.median(measure(*run, "--jobs=16")[0] for _ in range(3))
    print(f"32 reviews of 2 s at --jobs 16: {seconds:.1f} s, {seconds / 4:.2f}× the ideal 4 s")


def handles(scratch):
    def verdicts(*argv):
        trials = [t for case in json.loads(measure(*argv)[2])["cases"] for t in case["trials"]]
        return [(trial["outcome"], trial["findings"]) for trial in trials]

    run = sample_project(scratch, FINDINGS)
    limited = verdicts("sh", "-c", 'ulimit -n 128 && exec "$@"', "sh", *run, "--jobs=8")
    same = "the same as" if limited == verdicts(*run) else "DIFFERENT FROM"
    print(f"8 jobs under ulimit -n 128: {len(limited)} trials, {same} the serial result")


def many_cases(project, count):
    """A history of that many bugs, each with its fix, over 50 files."""
    commits = [{"message": "Start", "write": {f"m{n}.py": "\n" for n in range(50)}}]
    for number in range(count):
        for message, short in (("Add", " - 1"), ("Count the last item in", "")):
            files = {f"m{number % 50}.py": MODULE.format(number=number, short=short)}
            commits.append({"message": f"{message} total_{number}", "write": files})
    build_history(project / "workspace", commits)
    hashes = measure("git", "-C", project / "workspace", "rev-list", "--reverse", "HEAD")[2]
    bugs, fixes = (hashes.decode().split()[start::2] for start in (1, 2))
    (project / "backtest").mkdir()
    (project / "backtest" / "test-cases.md").write_text(
        "".join(
            f"### Case {n + 1}: Short total\n- **Bug commit**: {bug}\n- **Fix commit**: {fix}\n"
            f"- **Description**: total_{n} skips the last item.\n\n"
            for n, (bug, fix) in enumerate(zip(bugs, fixes, strict=True))
        )
    )
    use_reviewer(project, FINDINGS)


def cases(scratch):
    taken = []
    for count in (100, 1000):
        many_cases(scratch / str(count), count)
        seconds, memory, _ = measure(BACKTEST, "-C", scratch / str(count), "run", "--jobs=2")
        taken.append(seconds)
        print(f"{count} cases: {seconds:.1f} s, {memory:.0f} MB, {seconds / taken[0]:.1f}×")


def start_up(scratch):
    commands = (BACKTEST, "--help"), (sys.executable, "-c", "import click")
    rounds = [[measure(*command)[0] for command in commands] for _ in range(20)]
    ours, bare = map(statistics.median, zip(*rounds, strict=True))
    print(f"backtest --help: {ours * 1000:.0f} ms, {ours / bare:.2f}× importing click")


if __name__ == "__main__":
    parts = {"jobs": jobs, "cases": cases, "handles": handles, "help": start_up}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
