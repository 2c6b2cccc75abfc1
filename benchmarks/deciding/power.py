"""How often the tests of `gate` and `compare` find the smallest drop that `plan` promises.

    python -m benchmarks.deciding.power [--repeats 1000] [--seed 1]

`plan` aims at 80%. It is given each mix's true recall and flakiness, so this measures its formula,
and not the error of estimating those from a small suite.
"""

import argparse
import random
from dataclasses import replace
from fractions import Fraction
from itertools import product
from statistics import fmean

from benchmarks.deciding.simulated import MIXES, Reviewer
from review_backtest.deciding.compare import compare, tally
from review_backtest.deciding.power import DefectCounts, HitRates, cases_for_margin, smallest_drop
from review_backtest.deciding.significance import ALPHA, RECALL_ALPHA, hits_fell, sign_flip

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


def promises_kept(rng: random.Random, mix: str, trials: int, repeats: int) -> str:
    """For a drop, and for a margin, of 15 points: the cases named, and how often they suffice."""
    many = Reviewer.draw(rng, 1500, mix=mix).run(rng, 3).cases
    rates = HitRates.of([tally(case) for case in many])
    counts = DefectCounts.of([[trial.defects_found for trial in case.trials] for case in many])
    share = 0.15 / rates.recall

    def compared(cases: int, lost: float):
        base = Reviewer.draw(rng, cases, mix=mix)
        kept = (
            replace(x, rate=0, defect_rates=()) if rng.random() < lost else x for x in base.cases
        )
        return compare(base.run(rng, trials), replace(base, cases=tuple(kept)).run(rng, trials), 15)

    promises = {
        "drop in defects": (
            counts.cases_for_drop(share, trials),
            share,
            lambda x: x.defects_found.verdict == "WORSE",
        ),
        "margin of recall": (
            cases_for_margin(rates.disagreement, 0.15, trials),
            0,
            lambda x: x.margin.answer == "yes",
        ),
        "margin of defects": (
            counts.cases_for_margin(share, trials),
            0,
            lambda x: x.margin.defects_found.answer == "yes",
        ),
    }
    return ", ".join(
        f"{name}: {cases} cases {fmean(is_kept(compared(cases, lost)) for _ in range(repeats)):.0%}"
        for name, (cases, lost, is_kept) in promises.items()
    )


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
    for mix, trials in product(("usual", "steady", "erratic"), (1, 2)):
        rng = random.Random(f"{args.seed} {mix} {trials}")
        print(f"{mix:<8}x {trials}  {promises_kept(rng, mix, trials, args.repeats)}", flush=True)


if __name__ == "__main__":
    main()
