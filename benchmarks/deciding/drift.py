"""How often `drift` raises an alarm on a simulated reviewer.

    python -m benchmarks.deciding.drift [--repeats 1000] [--seed 1]

Each repeat draws a new suite, and runs it several times. Only the last run is changed. The
reviewer is described in simulated.py.
"""

import argparse
import random
from dataclasses import replace

from benchmarks.deciding.simulated import Reviewer
from review_backtest.deciding.drift.detecting import find_drift, observe
from review_backtest.deciding.drift.record import Drift

# Cases, trials, and earlier runs.
SHAPES = ((40, 1, 4), (40, 3, 1), (10, 1, 8), (5, 3, 4))
CHANGES = {
    "steady": lambda reviewer: reviewer,
    "50% more input tokens": lambda reviewer: replace(reviewer, tokens=1.5),
    "twice as slow": lambda reviewer: replace(reviewer, slowness=2),
    "half the other findings": lambda reviewer: replace(reviewer, chatter=0.5),
    "recall falls by a third": lambda reviewer: reviewer.with_rates(lambda case: case.rate * 2 / 3),
}


def drift_once(rng: random.Random, change: str, cases: int, trials: int, earlier: int) -> Drift:
    reviewer = Reviewer.draw(rng, cases)
    newest_first = [CHANGES[change](reviewer), *[reviewer] * earlier]
    runs = [each.run(rng, trials, name=str(age)) for age, each in enumerate(newest_first)]
    return find_drift("simulated", observe(runs), window=100, z_threshold=3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000, help="a fifth of it for each change")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    print("cases x trials, earlier runs", *(f"{c}x{t}, {r}".rjust(8) for c, t, r in SHAPES))
    for change in CHANGES:
        rng = random.Random(f"{args.seed} {change}")
        repeats = args.repeats if change == "steady" else max(1, args.repeats // 5)
        alarms = [
            sum(drift_once(rng, change, *shape).drifted for _ in range(repeats)) for shape in SHAPES
        ]
        print(f"{change:<28}", *(f"{count / repeats:8.1%}" for count in alarms), flush=True)


if __name__ == "__main__":
    main()
