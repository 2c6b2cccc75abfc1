"""One run of `improve` on real bugs, from a competent prompt, with a reviewer that sees the diff.

    python -m benchmarks.improving.trial PROJECT FOLDER --reviewer 'ask {queue}' --judge 'ask judge'

PROJECT has a mined suite, and is only read. The trial's own project is made in FOLDER, and a second
call goes on there. Both commands get a prompt on standard input, and print the answer. For
`{queue}`, see trial_route.py.

The plan is fixed. Serious bugs in changes of at most --max-lines count, and --held-out changes are
set aside by hash. There are --reviews in all, in five rounds: two cycles of reading and racing, and
one final test with one trial. The target is 10 points more recall or a fifth more defects found,
with no more noise.
"""

import argparse
import logging
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import yaml

from review_backtest.cases.suite import load_suite
from review_backtest.cases.writing import format_case
from review_backtest.cli.app import main as backtest
from review_backtest.git.repositories import Repositories
from review_backtest.improving import improver
from review_backtest.improving.record import saved_improvements
from review_backtest.llm.prompts import ONLY_DATA
from review_backtest.project.casefile import read_cases
from review_backtest.project.folders import Project
from review_backtest.support.files import digest

HERE = Path(__file__).parent
WAIT = 4 * 3600  # seconds, for one answer
FEWEST_FOR_THE_SEARCH = 20  # changes


def chosen_cases(source, max_lines, held_out):
    repositories = Repositories(source)
    suite = load_suite(source, repositories)
    bugs = [x for x in suite.cases if x.is_serious_bug and x.number not in suite.faults]
    sizes = {
        case.number: sum(file.size for file in repositories[case.repository].diff(case.change))
        for case in bugs
    }
    small = {case.number: case.bug_commit for case in bugs if sizes[case.number] <= max_lines}
    commits = sorted(set(small.values()), key=digest)
    print(
        f"{len(small)} of {len(bugs)} serious bugs are in changes of at most {max_lines} lines: "
        f"{len(commits)} changes, and {sum(map(sizes.get, small)):,} lines in all.",
        file=sys.stderr,
    )
    if len(commits) < held_out + FEWEST_FOR_THE_SEARCH:
        sys.exit("That is too few. Raise --max-lines, or mine more cases.")
    return [
        replace(case, holdout=small[case.number] in commits[:held_out])
        for case in read_cases(source.cases_file)
        if case.number in small
    ]


def set_up(source, trial, args):
    cases = chosen_cases(source, args.max_lines, args.held_out)
    prompt, routing = (HERE / "trial_prompt.md").read_text(), trial.root / "routing"
    (routing / "first-reviews").mkdir(parents=True)
    (routing / "original-instructions").write_text(f"{prompt}\n\n{ONLY_DATA}")
    (trial.root / "route.py").write_text((HERE / "trial_route.py").read_text())
    (trial.root / "review.md").write_text(prompt)
    run = shlex.join([sys.executable, "-IS", "route.py", str(routing), *shlex.split(args.reviewer)])
    reviewer = {"kind": "model", "prompt": "review.md", "backend": "command", "run": run}
    config = {
        "repository": source.clone and str(source.clone),
        "repositories": {name: str(path) for name, path in source.named_clones.items()} or None,
        "branch": source.branch,
        "sandbox": False,
        "reviewers": {"diff-only": reviewer},
        "judge": {"kind": "command", "run": args.judge, "timeout": WAIT},
        # The times are those of a queue.
        "gate": {"metrics": {x: {"class": "informational"} for x in ("latency", "p95_latency")}},
    }
    trial.folder.mkdir()
    trial.cases_file.write_text("\n".join(map(format_case, cases)))
    trial.config_file.write_text(yaml.safe_dump({k: x for k, x in config.items() if x is not None}))


def watch_for_the_final_test(mark):
    def see(record):
        if record.msg == improver.FINAL_TEST:
            mark.touch()
        return True

    mark.unlink(missing_ok=True)
    logging.getLogger(improver.__name__).addFilter(see)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("project", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--reviewer", required=True, metavar="COMMAND")
    parser.add_argument("--judge", required=True, metavar="COMMAND")
    parser.add_argument("--max-lines", type=int, default=400)
    parser.add_argument("--held-out", type=int, default=60)
    parser.add_argument("--reviews", type=int, default=300)
    parser.add_argument("--jobs", type=int, default=64)
    parser.add_argument("--dry-run", action="store_true")
    args = parser.parse_args()
    trial = Project(args.folder)
    if not trial.config_file.exists():
        set_up(Project(args.project), trial, args)
    if any(record.complete for record in saved_improvements(trial)):
        sys.exit(f"The trial is run once, and its record is in {trial.results / 'improve'}.")
    watch_for_the_final_test(trial.root / "routing" / "final-test-has-begun")
    options = f"--reviews {args.reviews} --cycles 2 --trials 1 --jobs {args.jobs} --timeout {WAIT}"
    backtest(["-C", str(trial.root), "improve", *options.split(), *["--dry-run"] * args.dry_run])


if __name__ == "__main__":
    main()
