"""How long `run` and `gate` take when the time goes to waiting for a reviewer and a judge.

python -m benchmarks.speed.waiting [--beside PROGRAM] [--scale FACTOR] [--only defaults|enough]

There are 30 cases. A review sleeps for 20 s and a judge call for 5 s, so the ideal is 25 s. The
reviewer names two bugs in three, and always makes one other finding. PROGRAM is another build's
`backtest`, which gets the same work in the same run.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.speed.running import BACKTEST, many_cases

CASES, REVIEW_SECONDS, JUDGE_SECONDS = 30, 20, 5
REVIEWER = """\
import json, re, sys, time

time.sleep(float(sys.argv[1]))
path, number = re.search(r"(?s)\\+\\+\\+ b/(\\S+).*\\+def total_(\\d+)", sys.stdin.read()).groups()
texts = ["The index is only used to look items up, so sum would be plainer."]
texts += [f"total_{number} skips the last item."] * bool(int(number) % 3)
findings = [dict(path=path, line=3, severity="important", text=text) for text in texts]
print(json.dumps(dict(findings=findings)))
"""
JUDGE = """\
import json, re, sys, time

def plainest(shape):
    shape = schema["$defs"][shape["$ref"].split("/")[-1]] if "$ref" in shape else shape
    if "anyOf" in shape or "enum" in shape:
        return plainest(shape["anyOf"][0]) if "anyOf" in shape else shape["enum"][-1]
    if "properties" in shape:
        return {name: plainest(part) for name, part in shape["properties"].items()}
    text = "Confirm that each loop reaches the end of its sequence."
    return {"string": text, "array": [], "boolean": True}.get(shape.get("type"), 0)

time.sleep(float(sys.argv[1]))
prompt = sys.stdin.read()
schema = json.loads(prompt.splitlines()[-1])
answer = plainest(schema)
if "reports" in answer:
    said = re.findall(r"## finding_(\\d+)\\n`+\\n(?:\\S+\\n)?(.*skips.*)", prompt)
    answer["reports"] = [dict(finding=int(n), quote=words, reason="") for n, words in said]
open("judged", "a").write("x")
print(json.dumps(answer))
"""


def prepare(project, scale):
    """A project in git, whose reviewer has an edit that is not committed."""
    many_cases(project, CASES)
    config = {
        "reviewers": {
            "bench": {"kind": "command", "run": f"python3 -S review.py {REVIEW_SECONDS * scale}"}
        },
        "judge": {"kind": "command", "run": f"python3 -S judge.py {JUDGE_SECONDS * scale}"},
    }
    (project / "backtest" / "config.yaml").write_text(json.dumps(config))
    (project / "judge.py").write_text(JUDGE)
    (project / "review.py").write_text(REVIEWER)
    git = ["git", "-C", project, "-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
    for words in ("init -q", "add backtest review.py", "commit -qm Start"):
        subprocess.run([*git, *words.split()], check=True)
    (project / "review.py").write_text(REVIEWER.replace("plainer", "shorter"))


def timed(program, command, jobs, scale):
    """Seconds on the clock, seconds of CPU, and calls of the judge."""
    with tempfile.TemporaryDirectory() as folder:
        prepare(project := Path(folder), scale)
        argv = [program, "-C", project, command, *([f"--jobs={jobs}"] if jobs else [])]
        argv += ["--base=HEAD", "--trials=1"] if command == "gate" else []
        with (project / "output").open("w") as output:
            started = time.perf_counter()
            child = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - started
        if status:
            sys.exit((project / "output").read_text())
        return seconds, usage.ru_utime + usage.ru_stime, len((project / "judged").read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", metavar="PROGRAM")
    parser.add_argument("--scale", type=float, default=1, help="a factor for both sleeps")
    parser.add_argument("--only", choices=("defaults", "enough"))
    options = parser.parse_args()
    programs = {"this build": BACKTEST} | ({"the other": options.beside} if options.beside else {})
    ideal = (REVIEW_SECONDS + JUDGE_SECONDS) * options.scale

    def report(work):
        build, command, jobs = work
        seconds, cpu, calls = timed(programs[build], command, jobs, options.scale)
        print(
            f"{command}, {jobs or 'default'} jobs, {build}: {seconds:.0f} s, "
            f"{seconds / ideal:.2f}× the ideal, {cpu:.0f} s of CPU, {calls} judge calls",
            flush=True,
        )

    # With the defaults they mostly sleep, so they run together. With more jobs, CPU time counts.
    if options.only != "enough":
        work = [(build, command, None) for build in programs for command in ("run", "gate")]
        with ThreadPoolExecutor(len(work)) as pool:
            list(pool.map(report, work))
    if options.only != "defaults":
        for build in programs:
            report((build, "run", 2 * CASES))
            report((build, "gate", 4 * CASES))


if __name__ == "__main__":
    main()
