"""How often the tests of `gate` and `compare` find the smallest drop that `plan` promises.

    python -m benchmarks.deciding.power [--repeats 1000] [--seed 1]

`plan` aims at 80%. It is given each mix's true recall and flakiness, so this measures its formula,
and not the error of estimating those from a small suite.
"""

import argparse
import random
from fractions import Fraction
from itertools import product

from benchmarks.deciding.simulated import MIXES
from review_backtest.deciding.compare import ALPHA
from review_backtest.deciding.power import HitRates, smallest_drop
from review_backtest.deciding.significance import RECALL_ALPHA, hits_fell, sign_flip

SHAPES = ((20, 3), (40, 1), (40, 3), (100, 2))  # cases and trials


def found(rng: random.Random, mix: str, test: str, drop: float, cases: int, trials: int) -> bool:
    share = drop / 100 * sum(MIXES[mix]) / MIXES[mix][0]
    hits = []
    for _ in range(cases):
        rate = rng.betavariate(*MIXES[mix])
        kept = 1 - share if test == "gate" else rng.random() >= share
        hits.append([sum(rng.random() < x for _ in range(trials)) for x in (rate, rate * kept)])
    if test == "gate":
        return hits_fell([((old, trials), (new, trials)) for old, new in hits]) <= RECALL_ALPHA
    changes = [Fraction(new - old, trials) for old, new in hits]
    return sum(changes) < 0 and sign_flip(changes) < ALPHA


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    print(" " * 16, *(f"{cases} x {trials}".rjust(14) for cases, trials in SHAPES))
    for (mix, (hits, misses)), test in product(MIXES.items(), ("gate", "compare")):
        rng, cells = random.Random(f"{args.seed} {mix} {test}"), []
        rates = HitRates(hits / (hits + misses), (hits + misses) / (hits + misses + 1))
        for shape in SHAPES:
            if drop := smallest_drop(rates, test, *shape):
                count = sum(found(rng, mix, test, drop, *shape) for _ in range(args.repeats))
                cells.append(f"{drop} points {count / args.repeats:4.0%}")
            else:
                cells.append("none")
        print(f"{mix:<8}{test:<8}", *(cell.rjust(14) for cell in cells), flush=True)


if __name__ == "__main__":
    main()
