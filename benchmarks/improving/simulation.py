"""The search and the final test of `improve` on simulated reviewers, beside the `gepa` library.

    python -m benchmarks.improving.simulation useless     how often no gain is reported as one
    python -m benchmarks.improving.simulation gains       the true gain of each search
    python -m benchmarks.improving.simulation tune-gepa   gepa's settings, on the tuning worlds

Both get the same suite, proposer, score for a review and longest skill. Our reviews include the
final test. gepa has none, so it searches with all of its reviews and on all of the cases.
"""

import argparse
import itertools
from fractions import Fraction
from math import sqrt
from statistics import fmean, stdev
from typing import NamedTuple

import gepa

from benchmarks.improving.worlds import MEASURED, MOST_EDITS, TUNING, USELESS, Simulation
from review_backtest.improving import acceptance
from review_backtest.improving.edits import Edit
from review_backtest.improving.search import (
    CYCLES,
    EDITS_A_CYCLE,
    Candidate,
    Limits,
    Request,
    Reviewed,
    Search,
)
from review_backtest.improving.split import split_cases
from review_backtest.model.records import CaseResult

CASES, REVIEWS = 100, 600
FIRST_MEASURED_SEED = 100_000  # the tuning used seeds below it
SPLIT = split_cases([CaseResult(number=n, bug_commit=f"{n:040x}") for n in range(CASES)])


class Outcome(NamedTuple):
    true_gain: float
    reported: bool  # as a gain
    reviews: int


class GepaSettings(NamedTuple):
    minibatch: int = 3
    edits: int = 1  # in one proposal
    validation: int = 50  # cases
    remembers: bool = False  # the proposer also gets the misses of earlier batches, as ours does


GEPA_DEFAULT = GepaSettings()
GEPA_TUNED = GepaSettings(minibatch=8, edits=8, validation=25)
GEPA_REMEMBERING = GepaSettings(minibatch=3, edits=8, validation=12, remembers=True)


def ours(world, seed, reviews):
    simulation = Simulation(world, seed, CASES)
    read, choice, held_out = (
        [case.number for case in cases] for cases in (SPLIT.read, SPLIT.choice, SPLIT.held_out)
    )

    def numbers(version):
        return [int(edit.text) for edit in version]

    def bench(requests):
        return [Reviewed(case, *simulation.review(numbers(x), case)) for x, case in requests]

    def proposer(cycle, reviewed, earlier):
        new = simulation.propose([x.case for x in reviewed if not x.caught], EDITS_A_CYCLE)
        edits = (Edit(action="add", file="", text=str(number)) for number in new)
        return [Candidate(edit=edit, cycle=cycle) for edit in edits]

    trials = acceptance.trials_for(reviews, len(held_out))
    limits = Limits(reviews - 2 * trials * len(held_out), CYCLES, growth=MOST_EDITS)
    winner = Search(bench, proposer, read, choice, limits).run()
    recall, defects = [], []
    for case in held_out if winner else ():
        sides = [bench([Request(version, case)] * trials) for version in ((), winner)]
        caught = [Fraction(sum(x.caught for x in side), trials) for side in sides]
        found = [Fraction(sum(x.caught + x.other_defects for x in side), trials) for side in sides]
        recall.append(acceptance.Paired(case, *caught))
        defects.append(acceptance.Paired(case, *found))
    shifts = acceptance.shift_of(recall), acceptance.shift_of(defects)
    verdict = acceptance.verdict_on(*shifts, is_over_a_limit=False)
    return Outcome(simulation.true_gain(numbers(winner)), verdict == "gain", simulation.reviews)


class Adapter:
    """A skill is the numbers of its edits. In a full one, new edits push random ones out."""

    def __init__(self, simulation, settings):
        self.simulation, self.settings, self.caught = simulation, settings, {}

    def evaluate(self, batch, candidate, capture_traces=False):
        edits = [int(word) for word in candidate["skill"].split()]
        results = [Reviewed(case, *self.simulation.review(edits, case)) for case in batch]
        return gepa.EvaluationBatch(results, [x.score for x in results], results)

    def make_reflective_dataset(self, candidate, eval_batch, components_to_update):
        return {"skill": [{"case": x.case, "caught": x.caught} for x in eval_batch.trajectories]}

    def propose_new_texts(self, candidate, reflective_dataset, components_to_update):
        batch = {x["case"]: x["caught"] for x in reflective_dataset["skill"]}
        self.caught = self.caught | batch if self.settings.remembers else batch
        missed = [case for case, caught in self.caught.items() if not caught]
        old, new = candidate["skill"].split(), self.simulation.propose(missed, self.settings.edits)
        old = self.simulation.random.sample(old, min(len(old), MOST_EDITS - len(new)))
        return {"skill": " ".join([*old, *map(str, new)])}


class Silent:
    def log(self, message):
        pass


def theirs(world, seed, reviews, settings):
    simulation = Simulation(world, seed, CASES)
    result = gepa.optimize(
        {"skill": ""},
        trainset=list(range(settings.validation, CASES)),
        valset=list(range(settings.validation)),
        adapter=Adapter(simulation, settings),
        reflection_minibatch_size=settings.minibatch,
        max_metric_calls=reviews,
        skip_perfect_score=False,  # a score has no top
        logger=Silent(),
        seed=seed,
    )
    edits = [int(word) for word in result.best_candidate["skill"].split()]
    return Outcome(simulation.true_gain(edits), bool(edits), simulation.reviews)


def gain(outcomes):
    gains = [outcome.true_gain for outcome in outcomes]
    return f"{fmean(gains):+.1f} ± {stdev(gains) / sqrt(len(gains)):.1f}"


def reported(outcomes):
    return f"{fmean(outcome.reported for outcome in outcomes):.1%}"


def table(worlds, seeds, searches, cell):
    """Prints a row for each world and one for all, and the reviews that each search used."""
    print("| World |", " | ".join(searches), "|")
    pooled = {name: [] for name in searches}
    for title, world in worlds.items():
        row = {name: [search(world, seed) for seed in seeds] for name, search in searches.items()}
        print(f"| {title} |", " | ".join(map(cell, row.values())), "|", flush=True)
        for name, outcomes in row.items():
            pooled[name] += outcomes
    print("| All |", " | ".join(map(cell, pooled.values())), "|")
    print("| Reported as a gain |", " | ".join(map(reported, pooled.values())), "|")
    used = (f"{fmean(x.reviews for x in outcomes):.0f}" for outcomes in pooled.values())
    print("| Reviews used |", " | ".join(used), "|")


def tune_gepa(seeds):
    for each in itertools.product((3, 8, 16), (4, 8), (12, 25, 50), (False, True)):
        settings = GepaSettings(*each)
        outcomes = [theirs(w, seed, REVIEWS, settings) for w in TUNING.values() for seed in seeds]
        print(settings, gain(outcomes), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("what", choices=["useless", "gains", "tune-gepa"])
    parser.add_argument("--runs", type=int, default=100, help="in each world")
    args = parser.parse_args()
    seeds = range(FIRST_MEASURED_SEED, FIRST_MEASURED_SEED + args.runs)
    searches = {
        "improve, 300": lambda world, seed: ours(world, seed, REVIEWS // 2),
        "improve, 600": lambda world, seed: ours(world, seed, REVIEWS),
        "gepa, 600": lambda world, seed: theirs(world, seed, REVIEWS, GEPA_DEFAULT),
        "gepa tuned, 600": lambda world, seed: theirs(world, seed, REVIEWS, GEPA_TUNED),
        "and remembering, 600": lambda world, seed: theirs(world, seed, REVIEWS, GEPA_REMEMBERING),
    }
    if args.what == "useless":
        table(USELESS, seeds, dict(list(searches.items())[:3]), reported)
    elif args.what == "gains":
        table(MEASURED, seeds, searches, gain)
    else:
        tune_gepa(range(args.runs))


if __name__ == "__main__":
    main()
