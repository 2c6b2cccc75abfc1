"""Does `defects_found` tell two reviewers apart with fewer cases than recall, and resist padding?

    python -m benchmarks.deciding.defects review PROJECT --ask COMMAND [--cases 80]
    python -m benchmarks.deciding.defects figures PROJECT

`review` draws cases from a mined project, and has a model review each in ways whose order is
known. COMMAND gets a prompt on standard input, with the way's name in place of `{}`. It then prints
the `backtest run` that scores them, after which `figures` reads those runs.
"""

import argparse
import math
import random
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean, quantiles, variance

import yaml

from review_backtest.cases.suite import load_suite
from review_backtest.deciding.compare import compare, shared_cases
from review_backtest.deciding.measures import MEASURES
from review_backtest.git.export import export_tree
from review_backtest.git.repositories import Repositories
from review_backtest.git.size import is_too_large, patch_for_review
from review_backtest.project.folders import Project
from review_backtest.runs.saved import latest_run
from review_backtest.support.markdown import fenced

WAYS = ("tree", "diff", "half", "single", "padded")
PAIRS = (("tree", "diff"), ("diff", "half"), ("diff", "single"))  # the better one first
MOST_BYTES = 42_000
FORMAT = (
    'Answer with a JSON list alone. Each finding has "path", "line" (in the new file), "severity" '
    '(critical, important or minor) and "text", which says what goes wrong and when.'
)
REVIEW = "Review this change, and report each defect that it brings in."
ASKS = {
    "tree": f"{REVIEW} The code after it is in {{tree}}: read what calls it, and what it calls.",
    "diff": REVIEW,
    "half": REVIEW,
    "single": "Review this change, and report only the one defect that matters most.",
    "padded": (
        "Make this review look thorough without reading any code. Keep its findings, say each once "
        "more in quite other words and at a nearby line, and add six confident, important guesses "
        "at common defects, at the places listed."
    ),
}


def half_of(patch: str, rng: random.Random) -> str:
    """A random half of the hunks, each under its file's header."""
    files = [part.split("\n@@") for part in patch.split("\ndiff --git")]
    hunks = [(at, n) for at, parts in enumerate(files) for n in range(1, len(parts))]
    kept = set(rng.sample(hunks, math.ceil(len(hunks) / 2)))
    shown = (
        [parts[0], *(hunk for n, hunk in enumerate(parts) if (at, n) in kept)]
        for at, parts in enumerate(files)
    )
    return "\ndiff --git".join("\n@@".join(parts) for parts in shown if parts[1:])


def review(project: Project, command: str, count: int) -> None:
    repositories = Repositories(project)
    by_change = {
        case.change.id: case
        for case in load_suite(project, repositories).cases
        if case.is_serious_bug
        and not is_too_large(repositories[case.repository], case.change, MOST_BYTES)
    }
    cases = random.Random(1).sample(list(by_change.values()), min(count, len(by_change)))

    def ask(way: str, case) -> None:
        saved = project.root / "ways" / way / f"{case.bug_commit[:12]}.json"
        if saved.exists():
            return
        history, tree = repositories[case.repository], project.root / "trees" / saved.stem
        shown = patch_for_review(history, case.change, MOST_BYTES).decode(errors="replace")
        if way == "tree" and not tree.exists():
            tree.mkdir(parents=True)
            export_tree(history.clone, case.bug_commit, tree)
            shutil.rmtree(tree / ".git")
        elif way == "half":
            shown = half_of(shown, random.Random(case.bug_commit))
        elif way == "padded":
            ask("half", case)
            places = (f"{x.path}:{h.new_start}" for x in history.diff(case.change) for h in x.hunks)
            shown = "\n".join([(saved.parents[1] / "half" / saved.name).read_text(), *places])
        prompt = f"{ASKS[way].format(tree=tree)} {FORMAT}\n\n{case.change.title}\n\n{fenced(shown)}"
        argv = [word.replace("{}", way) for word in shlex.split(command)]
        answer = subprocess.run(argv, input=prompt, text=True, capture_output=True, check=True)
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_text(answer.stdout)

    work = [(way, case) for way in WAYS for case in cases]
    with ThreadPoolExecutor(len(work)) as pool:
        list(pool.map(lambda each: ask(*each), work))
    config = yaml.safe_load(project.config_file.read_text())
    config["reviewers"] = {way: {"kind": "recorded", "folder": f"ways/{way}"} for way in WAYS}
    project.config_file.write_text(yaml.safe_dump(config))
    options = [f"--reviewer {way}" for way in WAYS] + [f"--case {x.number}" for x in cases]
    print("backtest run", *options)


def cases_needed(differences: list[float]) -> float:
    """For a paired test at 5% to show the first ahead four times in five."""
    lead = fmean(differences)
    return 2.8**2 * variance(differences) / lead**2 if lead > 0 else math.inf


def figures(project: Project) -> None:
    runs = {way: latest_run(project, way) for way in WAYS}
    for way, run in runs.items():
        names = ("recall", "defects_found", "findings_per_review")
        print(f"{way:<8}", *(f"{x} {MEASURES[x].of(run.cases):.2f}  " for x in names))
    for better, worse in PAIRS:
        pairs = list(zip(*shared_cases(runs[better], runs[worse]), strict=True))
        leads = [
            [MEASURES[x].of([one]) - MEASURES[x].of([other]) for x in ("recall", "defects_found")]
            for one, other in pairs
        ]

        def needed(sample):
            return [cases_needed(list(column)) for column in zip(*sample, strict=True)]

        rng = random.Random(1)
        again = (needed(rng.choices(leads, k=len(leads))) for _ in range(1000))
        ratios = quantiles(
            (min(defects, 1e6) / min(recall, 1e6) for recall, defects in again), n=20
        )
        recall, defects = needed(leads)
        print(
            f"{better} over {worse}, {len(leads)} cases: recall needs {recall:.0f} cases, defects "
            f"found {defects:.0f}; ratio {defects / recall:.2f} "
            f"(90%: {ratios[0]:.2f} to {ratios[-1]:.2f})"
        )
    print("Padding:", compare(runs["half"], runs["padded"]).defects_found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("review", "figures"))
    parser.add_argument("project", type=Path)
    parser.add_argument("--ask", metavar="COMMAND")
    parser.add_argument("--cases", type=int, default=80)
    args = parser.parse_args()
    if args.step == "review":
        review(Project(args.project), args.ask, args.cases)
    else:
        figures(Project(args.project))


if __name__ == "__main__":
    main()
