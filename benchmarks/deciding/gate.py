"""How often the gate fails a simulated reviewer, with defects found on too, and what it buys.

    python -m benchmarks.deciding.gate [--repeats 1000] [--cases 40] [--clean 0] [--mix usual]
        [--seed 1]
    python -m benchmarks.deciding.gate --trials 3
    python -m benchmarks.deciding.gate --margin 10

Each repeat draws a new suite. The reviewer is described in simulated.py. On 40 cases the targets
are half of the reviews of `--trials 3` and 2% of fails for an unchanged reviewer, 95% of fails
for a drop of 20 points, and 97% for a lost case.
"""

import argparse
import math
import random
from collections import Counter
from dataclasses import dataclass, replace
from statistics import fmean, stdev

from benchmarks.deciding.simulated import MIXES, Reviewer
from review_backtest.deciding.compare import compare
from review_backtest.deciding.gate.rules import Rule, rules_from, with_margin
from review_backtest.deciding.gate.sampling import Sample
from review_backtest.deciding.gate.verdict import GateResult, weigh
from review_backtest.project.config import GateConfig


def lose_one(reviewer: Reviewer, rng: random.Random) -> Reviewer | None:
    reliable = [case for case in reviewer.cases if case.rate >= 0.99 and not case.clean]
    lost = rng.choice(reliable) if reliable else None
    return lost and reviewer.with_rates(lambda case: 0 if case is lost else case.rate)


METRICS = GateConfig(metrics={"defects_found": {"class": "optimization"}}).metrics
CHANGES = {
    "unchanged": lambda reviewer, _: reviewer,
    "recall drops 20 points": lambda reviewer, _: reviewer.dropped(20),
    "one reliable case is lost": lose_one,
    "recall drops 10 points": lambda reviewer, _: reviewer.dropped(10),
    "half the other defects": lambda reviewer, _: replace(reviewer, sharpness=0.5),
    "twice the input tokens": lambda reviewer, _: replace(reviewer, tokens=2),
    "twice as slow": lambda reviewer, _: replace(reviewer, slowness=2),
    "twice the other findings": lambda reviewer, _: replace(reviewer, chatter=2),
}


@dataclass(frozen=True)
class Gated:
    result: GateResult
    true_recall: float  # the candidate's

    @property
    def reviews(self) -> int:
        """The candidate's. The baseline takes as many, unless they are stored."""
        return len(self.result.candidate_side.reviews)

    @property
    def recall_error(self) -> float:
        """In points, of the figure that the gate prints."""
        printed = next(check.value for check in self.result.checks if check.metric == "recall")
        return float(printed.removesuffix("%")) - 100 * self.true_recall


def gate_sides(
    rng: random.Random, base: Reviewer, new: Reviewer, rules: list[Rule], trials: int | None
) -> GateResult:
    sample = Sample(base.run(rng, trials or 1), new.run(rng, trials or 1), rules, trials)
    sample.complete(
        lambda numbers, more: tuple(x.run(rng, len(more), numbers, more[0]) for x in (base, new))
    )
    return weigh(sample)


def gate_once(
    rng: random.Random,
    change: str,
    cases: int = 40,
    clean: int = 0,
    trials: int | None = None,
    mix: str = "usual",
) -> Gated:
    new = None
    while new is None:  # a suite with no reliable case has none to lose
        base = Reviewer.draw(rng, cases, clean, mix)
        new = CHANGES[change](base, rng)
    return Gated(gate_sides(rng, base, new, rules_from(METRICS), trials), new.recall)


def show_changes(args: argparse.Namespace) -> None:
    for change in args.change or CHANGES:
        rng = random.Random(f"{args.seed} {change}")
        failed, blockers, reviews, errors = 0, Counter(), [], []
        for _ in range(args.repeats):
            gated = gate_once(rng, change, args.cases, args.clean, args.trials, args.mix)
            failed += gated.result.verdict != "STABLE"
            blockers.update(check.metric for check in gated.result.checks if check.fails)
            reviews.append(gated.reviews)
            errors.append(gated.recall_error)
        causes = ", ".join(f"{name} {count}" for name, count in blockers.most_common())
        print(
            f"{change:<27} fails {failed / args.repeats:6.1%}, {fmean(reviews):5.1f} reviews a "
            f"side, recall off by {fmean(errors):+.2f} ± "
            f"{2 * stdev(errors) / math.sqrt(args.repeats):.2f} points  ({causes})",
            flush=True,
        )


def margin_answers(
    rng: random.Random, points: float, drop: float, *, outright: bool, args: argparse.Namespace
) -> tuple[str, str]:
    """Those of `compare` and of the gate. The drop is on bugs at large, not on this suite."""
    base = Reviewer.draw(rng, args.cases, 0, args.mix)
    hits, misses = MIXES[args.mix]
    share = drop / 100 * (hits + misses) / hits
    new = base.with_rates(
        lambda case: case.rate * ((rng.random() >= share) if outright else 1 - share)
    )
    compared = compare(*(side.run(rng, args.trials or 3) for side in (base, new)), points)
    rules = with_margin([Rule("recall", "blocking")], points)
    return compared.margin.answer, gate_sides(rng, base, new, rules, args.trials).margin.answer


def show_margin(args: argparse.Namespace) -> None:
    points = args.margin
    for drop, outright in (0, False), (points, False), (points, True), (3 * points, False):
        rng = random.Random(f"{args.seed} {drop} {outright}")
        answers = [
            margin_answers(rng, points, drop, outright=outright, args=args)
            for _ in range(args.repeats)
        ]
        shares = (
            f"{name}: yes {given.count('yes') / args.repeats:6.1%}, "
            f"no {given.count('no') / args.repeats:6.1%}"
            for name, given in zip(("compare", "gate"), zip(*answers, strict=True), strict=True)
        )
        how = "lost outright" if outright else "spread evenly"
        print(f"{drop:3g} points, {how}", *shares, sep="   ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    defaults = {"repeats": 1000, "cases": 40, "clean": 0, "trials": None, "seed": 1}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--mix", choices=MIXES, default="usual", help="of the cases' hit rates")
    parser.add_argument("--change", choices=CHANGES, action="append", help="only this one")
    parser.add_argument("--margin", type=float, help="show how --margin answers instead")
    args = parser.parse_args()
    (show_margin if args.margin else show_changes)(args)


if __name__ == "__main__":
    main()
