"""How long `mine --limit 30` takes, and how many of the cases that it is sure of are right.

    python benchmarks/mine.py CLONES [--unlabelled]

CLONES holds full clones named curl, pytest and click. Each is mined from a cold cache, at the
commit where it was labelled. The labels in data/mined-cases.jsonl are model-labelled: a case is
right if its fix mends a fault in the product, its culprit brought that fault in, and its
description is about it. The rules were tuned on the cases marked "tuning", so `mine` is run again
in the same project to reach cases that were labelled only afterwards. --unlabelled prints the cases
that have no label yet.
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
TIPS = {"curl": "5c61e16869", "pytest": "df87db7b0", "click": "2c8cd3ac"}
ROUNDS = {"curl": 2, "pytest": 3, "click": 2}


def set_up(clone, tip, folder):
    """A project whose workspace borrows the clone's objects, and ends at `tip`."""
    workspace = folder / "workspace"
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", workspace], check=True)
    (workspace / "objects/info/alternates").write_text(f"{clone / '.git/objects'}\n")
    subprocess.run(["git", "-C", workspace, "branch", "main", tip], check=True)


def mine(folder):
    """The cases that the real command adds, and its seconds."""
    start = time.perf_counter()
    command = [BACKTEST, "-C", folder, "mine", "--limit", "30", "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)["added"], time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--unlabelled", action="store_true")
    arguments = parser.parse_args()
    labels = {(x["fix"], x["bug"]): x for x in map(json.loads, LABELS.read_text().splitlines())}
    for name, tip in TIPS.items():
        with tempfile.TemporaryDirectory() as folder:
            set_up(arguments.clones.resolve() / name, tip, Path(folder))
            rounds = [mine(folder) for _ in range(ROUNDS[name])]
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
