"""How many of the cases that `mine` makes active are worth running, and how long it takes.

    python -m benchmarks.cases.mine mine WORK CLONE...   mine each clone, with and without a judge
    python -m benchmarks.cases.mine sheet WORK           write the cases for a blind labeller
    python -m benchmarks.cases.mine score WORK           score the labels
    python -m benchmarks.cases.mine speed CLONE OTHER    time `mine` beside another `backtest`
        program

The judge is whoever answers the files in WORK/prompts/: for NAME.txt, put the JSON object that it
asks for in WORK/answers/NAME.json, and run `mine` again. Repeat until no prompt is waiting.

`sheet` writes WORK/sheet/cases.jsonl, shuffled and without each case's mode, and instructions for
the labeller beside it. The labeller must see nothing else of WORK.
"""

import argparse
import hashlib
import json
import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BACKTEST = Path(sys.executable).with_name("backtest")
LIMIT = 20
TARGETS = {"judge": 0.85, "no-judge": 0.70}
QUESTIONS = ("right", "foreseeable", "described")
SPEED_OPTIONS = ("--limit", "13", "--since", "2023-01-01")
INSTRUCTIONS = """\
Each line of cases.jsonl is a proposed test for a code reviewer: a change that is said to have
brought in a bug, the later fix, and a description of the bug. In the repository `clone`, read the
fix with `git show FIX`, and the change with `git diff BASE HEAD`. Use any other history that helps.
Label each line by itself, even where two share a fix.

- right: the fix mends a fault in the product's behaviour, and the change brought that fault in.
  Not so if the fault was there before the change, came later, or the fix is no bug fix.
- foreseeable: a careful reviewer of the change, with the repository as it then was, could have
  pointed out the fault. False if `right` is false.
- described: the description says truly what goes wrong, well enough to tell whether a review
  comment is about this bug. Naming only the remedy, or only the area, is not enough.

Write labels.jsonl beside it, with one line for each case:
{"id": 1, "right": true, "foreseeable": true, "described": false, "why": "under 20 words"}
"""


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines() if line.strip()]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def judge(work):
    """The `command` judge. An open prompt gets a stopgap, which refuses two cases in five.

    So a round asks for somewhat more prompts than LIMIT, and one round is often enough.
    """
    prompt = sys.stdin.read()
    name = hashlib.sha256(prompt.encode()).hexdigest()[:12]
    if (answer := work / "answers" / f"{name}.json").exists():
        print(answer.read_text())
        return
    (work / "prompts" / f"{name}.txt").write_text(prompt)
    words = dict.fromkeys(("title", "symptom", "cause", "reason"), "Not answered")
    verdicts = {"is_bug": True, "culprit_is_right": True, "foreseeable": int(name, 16) % 5 > 1}
    print(json.dumps(words | verdicts))


def mine(work, clones, modes):
    shutil.rmtree(work / "prompts", ignore_errors=True)
    for folder in ("prompts", "answers", "mined"):
        (work / folder).mkdir(parents=True, exist_ok=True)
    run = shlex.join([sys.executable, str(Path(__file__).resolve()), "judge", str(work)])
    for clone in clones:
        project = work / "projects" / clone.name
        (project / "backtest").mkdir(parents=True, exist_ok=True)
        config = {"repository": str(clone), "judge": {"kind": "command", "run": run}}
        (project / "backtest" / "config.yaml").write_text(json.dumps(config))
        shutil.rmtree(project / "reviews", ignore_errors=True)  # it holds the stopgaps
        for mode in modes:
            saved = work / "mined" / f"{clone.name}.{mode}.jsonl"
            if mode == "judge" or not saved.exists():
                options = ["--limit", str(LIMIT), f"--{mode}", "--dry-run", "--json"]
                command = [BACKTEST, "-C", project, "mine", *options]
                done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
                added = json.loads(done.stdout)["added"]
                write_lines(saved, [x | {"clone": str(clone), "mode": mode} for x in added])
            statuses = [case["status"] for case in read_lines(saved)]
            print(f"{clone.name}, {mode}: {statuses.count('active')} active of {len(statuses)}")
    print(f"{len(list((work / 'prompts').iterdir()))} prompts are waiting in {work / 'prompts'}")


def sheet(work):
    if any((work / "prompts").iterdir()):
        sys.exit("Prompts are still waiting. Answer them, and run `mine` again.")
    mined = (case for path in sorted((work / "mined").iterdir()) for case in read_lines(path))
    cases = [case for case in mined if case["status"] == "active"]
    random.Random(0).shuffle(cases)
    (work / "sheet").mkdir(exist_ok=True)
    (work / "sheet" / "README.md").write_text(INSTRUCTIONS)
    write_lines(work / "key.jsonl", cases)
    rows = [
        {
            "id": number,
            "clone": case["clone"],
            "base": case["base_commit"] or f"{case['bug_commit']}^",
            "head": case["bug_commit"],
            "fix": case["fix_commit"],
            "description": case["description"],
        }
        for number, case in enumerate(cases, 1)
    ]
    write_lines(work / "sheet" / "cases.jsonl", rows)
    print(f"{len(rows)} cases to label in {work / 'sheet'}")


def score(work):
    from scipy.stats import binomtest

    labels = {row["id"]: row for row in read_lines(work / "sheet" / "labels.jsonl")}
    cases = read_lines(work / "key.jsonl")
    if missing := sorted(set(range(1, len(cases) + 1)) - labels.keys()):
        sys.exit(f"No label for {missing}.")
    for mode, target in TARGETS.items():
        groups = {}
        for number, case in enumerate(cases, 1):
            if case["mode"] == mode:
                groups.setdefault(Path(case["clone"]).name, []).append(labels[number])
        groups["all"] = [row for rows in groups.values() for row in rows]
        for name, rows in filter(lambda group: group[1], sorted(groups.items())):
            good = sum(all(row[x] for x in QUESTIONS) for row in rows)
            low, high = binomtest(good, len(rows)).proportion_ci(method="wilson")
            parts = ", ".join(f"{x} {sum(row[x] for row in rows)}" for x in QUESTIONS)
            share = f"{good / len(rows):.0%} ({low:.0%} to {high:.0%}; the aim is {target:.0%})"
            print(f"{mode:8} {name:10} {good} of {len(rows)}, {share}: {parts}")


def speed(clone, other):
    """Each program starts with an empty cache."""
    took = []
    for program in (BACKTEST, other):
        with tempfile.TemporaryDirectory() as cache:
            command = [program, "-C", clone, "mine", "--dry-run", *SPEED_OPTIONS]
            env = os.environ | {"XDG_CACHE_HOME": cache}
            clock, used = time.perf_counter(), sum(os.times()[:4])
            subprocess.run(command, env=env, input=b"", capture_output=True, check=True)
            took.append((time.perf_counter() - clock, sum(os.times()[:4]) - used))
        print(f"{program}: {took[-1][0]:.0f} s, {took[-1][1]:.0f} s of CPU", flush=True)
    print("{:.2f}x the time, {:.2f}x the CPU".format(*(a / b for a, b in zip(*took, strict=True))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=("mine", "sheet", "score", "speed", "judge"))
    parser.add_argument("paths", nargs="+", type=lambda typed: Path(typed).absolute())
    parser.add_argument("--mode", choices=TARGETS, help="mine in this mode alone")
    arguments = parser.parse_args()
    first, *rest = arguments.paths
    if arguments.step == "mine":
        mine(first, rest, [arguments.mode] if arguments.mode else TARGETS)
    else:
        {"sheet": sheet, "score": score, "speed": speed, "judge": judge}[arguments.step](
            first, *rest
        )
