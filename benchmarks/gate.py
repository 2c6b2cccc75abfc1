"""How often the gate fails a simulated reviewer, with all default metrics on.

    python benchmarks/gate.py [--repeats 1000] [--cases 40] [--clean 10] [--trials 3] [--seed 1]

Each repeat draws a new suite. The reviewer is described in simulated.py.
"""

import argparse
import random
from collections import Counter
from dataclasses import replace

from review_backtest.analysis.gate import CONFIRMING_TRIALS, GateResult, decide
from review_backtest.analysis.rules import rules_from
from simulated import Reviewer


def lose_one(reviewer: Reviewer, rng: random.Random) -> Reviewer | None:
    reliable = [case for case in reviewer.cases if case.rate >= 0.99 and not case.clean]
    lost = rng.choice(reliable) if reliable else None
    return lost and reviewer.with_rates(lambda case: 0 if case is lost else case.rate)


CHANGES = {
    "unchanged": lambda reviewer, _: reviewer,
    "recall drops 20 points": lambda reviewer, _: reviewer.dropped(20),
    "one reliable case is lost": lose_one,
    "recall drops 10 points": lambda reviewer, _: reviewer.dropped(10),
    "twice the input tokens": lambda reviewer, _: replace(reviewer, tokens=2),
    "twice as slow": lambda reviewer, _: replace(reviewer, slowness=2),
    "twice the other findings": lambda reviewer, _: replace(reviewer, chatter=2),
}


def gate_once(rng: random.Random, change: str, cases: int, clean: int, trials: int) -> GateResult:
    new = None
    while new is None:  # a suite with no reliable case has none to lose
        base = Reviewer.draw(rng, cases, clean)
        new = CHANGES[change](base, rng)
    return decide(
        base.run(rng, trials),
        new.run(rng, trials),
        rules_from({}),
        lambda numbers: tuple(side.run(rng, CONFIRMING_TRIALS, numbers) for side in (base, new)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    defaults = {"repeats": 1000, "cases": 40, "clean": 10, "trials": 3, "seed": 1}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--change", choices=CHANGES, action="append", help="only this one")
    args = parser.parse_args()
    for change in args.change or CHANGES:
        rng, failed, blockers = random.Random(f"{args.seed} {change}"), 0, Counter()
        for _ in range(args.repeats):
            result = gate_once(rng, change, args.cases, args.clean, args.trials)
            failed += result.verdict != "STABLE"
            blockers.update(check.metric for check in result.checks if check.status == "BLOCK")
        causes = ", ".join(f"{name} {count}" for name, count in blockers.most_common())
        print(f"{change:<27} fails {failed / args.repeats:6.1%}  ({causes})", flush=True)


if __name__ == "__main__":
    main()
