"""How long `mine --limit 30` takes, and how many of the cases that it is sure of are right.

    python benchmarks/mine.py CLONES [--only PROJECT] [--unlabelled]

CLONES holds full clones named curl, pytest, click and meson. Each is mined from a cold cache, at
the commit where it was labelled. The labels in data/mined-cases.jsonl are model-labelled: a case is
right if its fix mends a fault in the product, its culprit brought that fault in, and its
description is about it. Those marked "tuning" were read while the rules were being set.
--unlabelled prints the cases that have no label yet.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LABELS = Path(__file__).parent / "data" / "mined-cases.jsonl"
BACKTEST = Path(sys.executable).with_name("backtest")
# The last commit, and the options of each `mine` in turn.
PROJECTS = {
    "curl": ("5c61e16869", [[], []]),
    "pytest": ("df87db7b0", [[], []]),
    "click": ("2c8cd3ac", [[]]),
    "meson": ("cd1a097e1", [["--since", "2025-01-01"]]),
}


def set_up(clone, tip, folder):
    """A project whose workspace borrows the clone's objects, and ends at `tip`."""
    workspace = folder / "workspace"
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", workspace], check=True)
    (workspace / "objects/info/alternates").write_text(f"{clone / '.git/objects'}\n")
    subprocess.run(["git", "-C", workspace, "branch", "main", tip], check=True)


def mine(folder, options):
    """The cases that the real command adds, and its seconds."""
    start = time.perf_counter()
    command = [BACKTEST, "-C", folder, "mine", "--limit", "30", "--json", *options]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)["added"], time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--only", choices=PROJECTS)
    parser.add_argument("--unlabelled", action="store_true")
    arguments = parser.parse_args()
    labels = {(x["fix"], x["bug"]): x for x in map(json.loads, LABELS.read_text().splitlines())}
    for name in [arguments.only] if arguments.only else PROJECTS:
        tip, turns = PROJECTS[name]
        with tempfile.TemporaryDirectory() as folder:
            set_up(arguments.clones.resolve() / name, tip, Path(folder))
            rounds = [mine(folder, options) for options in turns]
        for turn, (cases, seconds) in enumerate(rounds, 1):
            sure = [case for case in cases if case["status"] != "draft"]
            found = [labels.get((x["fix_commit"][:12], x["bug_commit"][:12])) for x in sure]
            right = [label["right"] for label in found if label]
            unseen = [x["right"] for x in found if x and x["sample"] != "tuning"]
            print(
                f"{name}, round {turn}: {seconds:.0f} s, {len(sure)} of {len(cases)} no draft; "
                f"right {sum(right)}/{len(right)}, of those not seen in tuning "
                f"{sum(unseen)}/{len(unseen)}; {found.count(None)} without a label",
                flush=True,
            )
            for case, label in zip(sure, found, strict=True):
                if arguments.unlabelled and not label:
                    print(json.dumps({"project": name} | case), flush=True)


if __name__ == "__main__":
    main()
