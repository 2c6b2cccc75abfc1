"""How many cases one `mine --judge` gives, what they cost, and how many are worth running.

    python -m benchmarks.cases.mine mine WORK CLONE... --judge COMMAND
    python -m benchmarks.cases.mine beside WORK OTHER --judge COMMAND
    python -m benchmarks.cases.mine sheet WORK
    python -m benchmarks.cases.mine score WORK
    python -m benchmarks.cases.mine keep WORK

`mine` makes one suite of the clones in WORK/suite, with COMMAND as a `command` judge. If it is
interrupted, run it again: the judge's answers are kept.

`beside` has OTHER, the `backtest` program of release a4a8918, mine all of the same period with the
same judge. It prints both yields, and what they come to in the twelve months before each tip if
those months are like the period. For a count in place of that estimate, give `mine` a --since and
a --limit that it cannot reach.

`sheet` writes a seeded sample of the active cases to WORK/sheet/, with instructions for a labeller,
who must see nothing else of WORK. `score` reads the labels, and copies them to mined-cases.jsonl.
`keep` writes the suite's hashes to suite.jsonl.
"""

import argparse
import json
import random
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from review_backtest.cases.coverage import coverage_of, read_surveys
from review_backtest.project.casefile import read_cases
from review_backtest.project.folders import Project

HERE = Path(__file__).parent
BACKTEST = Path(sys.executable).with_name("backtest")
SAMPLE, SEED = 50, 0
YEAR = 365 * 86_400
TIMEOUT = 7200  # seconds for one answer, which may come from a queue
QUESTIONS = ("right", "foreseeable", "described")
INSTRUCTIONS = """\
Each line of cases.jsonl is a proposed test for a code reviewer: a change that is said to have
brought in a bug, the later fix, and a description of the bug. In the repository `clone`, read the
fix with `git show FIX`, and the change with `git diff BASE HEAD`. For a large change, start with
`--stat` and the fix's files. Use any other history that helps. Label each line by itself.

- right: the fix mends a fault in the product's behaviour, and the change brought that fault in.
  Not so if the fault was there before the change, came later, or the fix is no bug fix.
- foreseeable: a careful reviewer of the change, with the repository as it then was, could have
  pointed out the fault. False if `right` is false.
- described: the description says truly what goes wrong, well enough to tell whether a review
  comment is about this bug. Naming only the remedy, or only the area, is not enough.

Write labels.jsonl beside it, or several files named labels-*.jsonl, with one line for each case:
{"id": 1, "right": true, "foreseeable": true, "described": false, "why": "under 20 words"}
"""
# The other program asks four questions at a time. So it is told yes to all, and its questions are
# put to the real judge afterwards, side by side. A case's title is the name of its question.
STOPGAP = """\
import hashlib, json, pathlib, sys
prompt = sys.stdin.buffer.read()
name = hashlib.sha256(prompt).hexdigest()[:12]
pathlib.Path("prompts", name).write_bytes(prompt)
words = dict.fromkeys(("title", "symptom", "cause", "reason"), name)
print(json.dumps(words | dict.fromkeys(("is_bug", "culprit_is_right", "foreseeable"), True)))
"""


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines() if line.strip()]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def git(clone, *args):
    return subprocess.check_output(["git", "-C", clone, *args], text=True).strip()


def configure(root, **config):
    (root / "backtest").mkdir(parents=True, exist_ok=True)
    (root / "backtest" / "config.yaml").write_text(json.dumps(config))


def active_cases(project):
    return [case for case in read_cases(project.cases_file) if case.status == "active"]


def mine(work, clones, arguments):
    judge = {"kind": "command", "run": arguments.judge, "timeout": TIMEOUT}
    configure(work / "suite", repositories={x.name: str(x) for x in clones}, judge=judge)
    project = Project(work / "suite")
    limit = max(0, arguments.limit - len(active_cases(project)))
    options = ["--limit", str(limit), "--jobs", str(arguments.jobs)]
    options += ["--since", arguments.since] if arguments.since else []
    subprocess.run([BACKTEST, "-C", project.root, "mine", "--judge", *options], check=True)
    cases = active_cases(project)
    calls = sum(x.suffix in (".json", ".refused") for x in project.judge_answers.iterdir())
    minor = sum(case.severity == "minor" for case in cases)
    print(f"{len(cases)} active cases, of which {minor} are minor.")
    print(f"{calls} calls to the judge: {calls / len(cases):.2f} for each active case.")


def accepts(judge, prompt):
    """The judge's answer to one of the other program's questions. It is asked once."""
    saved = prompt.with_suffix(".answer")
    if not saved.exists():
        saved.write_bytes(subprocess.check_output(shlex.split(judge), input=prompt.read_bytes()))
    text = saved.read_text()
    answer = json.loads(text[text.find("{") : text.rfind("}") + 1])
    return all(answer[x] for x in ("is_bug", "culprit_is_right", "foreseeable"))


def others_questions(root, other, clone, since):
    """The question of each case that the other program would make active after a yes."""
    saved = root / "mined.json"
    if not saved.exists():
        shutil.rmtree(root, ignore_errors=True)
        judge = {"kind": "command", "run": shlex.join([sys.executable, "-IS", "stopgap.py"])}
        configure(root, repository=str(clone), judge=judge)
        (root / "prompts").mkdir()
        (root / "stopgap.py").write_text(STOPGAP)
        options = ["--judge", "--json", "--limit", "5000", "--since", since]
        saved.write_bytes(subprocess.check_output([other, "-C", root, "mine", *options]))
    added = json.loads(saved.read_bytes())["added"]
    questions = [root / "prompts" / x["title"] for x in added if x["status"] == "active"]
    return [path for path in questions if path.is_file()]


def beside(work, other, arguments):
    project = Project(work / "suite")
    coverages = coverage_of(read_surveys(project), read_cases(project.cases_file))
    questions = {}
    for x in coverages:
        clone = project.named_clones[x.repository]
        try:
            root = work / "other" / x.repository
            questions[x.repository] = others_questions(root, other, clone, str(x.since))
        except subprocess.CalledProcessError:
            print(f"{x.repository}: the other program failed, so there is nothing to compare.")
    every = [path for paths in questions.values() for path in paths]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        answers = pool.map(lambda path: accepts(arguments.judge, path), every)
        accepted = dict(zip(every, answers, strict=True))
    for x in (x for x in coverages if x.repository in questions):
        clone, asked = project.named_clones[x.repository], questions[x.repository]
        theirs = sum(accepted[path] for path in asked)
        start = int(git(clone, "log", "-1", "--format=%ct")) - YEAR
        year, period = (
            int(git(clone, "rev-list", "--count", "--no-merges", bound, "HEAD"))
            for bound in (f"--max-age={start}", f"--since={x.since}T00:00Z")
        )
        ratio = f"{x.cases / theirs:.2f} times as many" if theirs else "no ratio"
        print(
            f"{x.repository}, {x.since} to {x.until}, {x.fixes} fixes: {x.cases} cases against "
            f"{theirs} (from {len(asked)} calls), {ratio}. In twelve months, about "
            f"{x.cases * year / period:.0f} against {theirs * year / period:.0f}."
        )


def hashes(project, case):
    clone = project.named_clones[case.repository]
    head = git(clone, "rev-parse", case.bug_commit)
    base = case.base_commit or git(clone, "log", "-1", "--format=%P", head).partition(" ")[0]
    return {
        "repository": case.repository,
        "base": git(clone, "rev-parse", base) if base else None,
        "head": head,
        "fix": git(clone, "rev-parse", case.fix_commit),
    }


def sheet(work):
    project = Project(work / "suite")
    cases = active_cases(project)
    rows = [
        {"id": number, "clone": str(project.named_clones[case.repository])}
        | hashes(project, case)
        | {"description": case.description}
        for number, case in enumerate(random.Random(SEED).sample(cases, min(SAMPLE, len(cases))), 1)
    ]
    (work / "sheet").mkdir(exist_ok=True)
    (work / "sheet" / "README.md").write_text(INSTRUCTIONS)
    write_lines(work / "sheet" / "cases.jsonl", rows)
    print(f"{len(rows)} cases to label in {work / 'sheet'}")


def score(work):
    from scipy.stats import binomtest

    files = sorted((work / "sheet").glob("labels*.jsonl"))
    labels = {row.pop("id"): row for path in files for row in read_lines(path)}
    cases = read_lines(work / "sheet" / "cases.jsonl")
    if missing := [case["id"] for case in cases if case["id"] not in labels]:
        sys.exit(f"No label for {missing}.")
    kept = ("repository", "base", "head", "fix")
    labelled = [{name: case[name] for name in kept} | labels[case["id"]] for case in cases]
    write_lines(HERE / "mined-cases.jsonl", labelled)
    for name in (*sorted({row["repository"] for row in labelled}), "all"):
        rows = [row for row in labelled if name in (row["repository"], "all")]
        good = sum(all(row[x] for x in QUESTIONS) for row in rows)
        low, high = binomtest(good, len(rows)).proportion_ci(method="wilson")
        parts = ", ".join(f"{x} {sum(row[x] for row in rows)}" for x in QUESTIONS)
        share = f"{good / len(rows):.0%} ({low:.0%} to {high:.0%})"
        print(f"{name:14} {good} of {len(rows)}, {share}: {parts}")


def keep(work):
    project = Project(work / "suite")
    rows = [hashes(project, case) | {"severity": case.severity} for case in active_cases(project)]
    write_lines(HERE / "suite.jsonl", rows)
    print(f"{len(rows)} cases in {HERE / 'suite.jsonl'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=("mine", "beside", "sheet", "score", "keep"))
    parser.add_argument("paths", nargs="+", type=lambda typed: Path(typed).absolute())
    parser.add_argument("--judge", metavar="COMMAND")
    parser.add_argument("--limit", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=64)
    parser.add_argument("--since")
    arguments = parser.parse_args()
    work, *rest = arguments.paths
    if arguments.step in ("mine", "beside") and not (arguments.judge and rest):
        parser.error(f"{arguments.step} needs --judge, and a path after WORK")
    if arguments.step == "mine":
        mine(work, rest, arguments)
    elif arguments.step == "beside":
        beside(work, rest[0], arguments)
    else:
        {"sheet": sheet, "score": score, "keep": keep}[arguments.step](work)
