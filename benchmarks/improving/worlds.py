"""Simulated reviewers and proposers, whose edits have effects that are known.

A case has a kind and a difficulty. A review catches it with a chance that follows from its
difficulty, in log odds, and from the edits in the skill. Nothing here knows who is searching.
"""

import random
from collections import Counter
from dataclasses import dataclass
from math import exp

MOST_EDITS = 10  # that fit in a skill


@dataclass(frozen=True)
class World:
    kinds: int = 10
    ease: float = -0.6  # the mean log odds of a catch
    spread: float = 2.2  # between cases. The lower, the flakier the reviewer
    helps: float = 0.4  # the share of edits that help on bugs of their kind
    lift: float = 2.0  # by so much, on average
    general: float = 0.15  # the share that change the procedure, for better or worse
    general_lift: float = 0.1
    general_spread: float = 0.5
    harms: float = 0.15  # the share that distract from every bug
    harm: float = 0.4
    memorised: float = 1.0  # what any edit adds on the very cases that it was written from
    dilution: float = 0.02  # what each edit takes from every case
    other_defects: float = 0.4  # the chance that a review finds another one
    noise: float = 2.0  # findings in a review


NO_EFFECT = {"helps": 0, "general": 0, "harms": 0, "dilution": 0}
# Both searches had their settings chosen on these.
TUNING = {
    "mixed": World(),
    "mostly useless": World(helps=0.2, lift=2.5, harms=0.25),
    "procedure": World(helps=0.2, general=0.5, general_lift=0.15, harms=0.1),
}
# These were written down before the tuning, and run once after it.
MEASURED = {
    "few kinds": World(kinds=5, helps=0.35, lift=1.6, harms=0.2, memorised=0.5),
    "many kinds": World(kinds=25, helps=0.5, lift=2.5, harms=0.1, harm=0.3),
    "flaky reviewer": World(spread=1.2, ease=-0.3, lift=1.3, harm=0.3, general_spread=0.3),
    "steady reviewer": World(spread=4, ease=-1, lift=3.5, harm=0.6, general_spread=0.8),
    "strong reviewer": World(ease=1.2, helps=0.3, harms=0.25, dilution=0.04),
    "memorising proposer": World(helps=0.25, memorised=4, harms=0.1),
    "good proposer": World(helps=0.65, general=0.2, general_lift=0.25, harms=0.05),
    "rare large gains": World(helps=0.1, general=0.4, general_lift=-0.2, general_spread=0.9),
}
USELESS = {
    "no effect": World(**NO_EFFECT, memorised=0),
    "no effect, flaky": World(**NO_EFFECT, memorised=0, spread=0.8, ease=0),
    "only memorised": World(**NO_EFFECT, memorised=4),
}


@dataclass(frozen=True)
class Effect:
    kind: int
    on_kind: float
    on_all: float
    written_from: tuple[int, ...]


class Simulation:
    """One suite in one world. An edit is known by its place in `effects`."""

    def __init__(self, world, seed, cases):
        self.world, self.random = world, random.Random(f"{world} {seed}")
        self.cases = self._draw(cases)
        self._other_bugs = self._draw(1000)
        self.effects = []
        self.reviews = 0

    def _draw(self, count):
        world = self.world
        weights = [1 / (rank + 2) for rank in range(world.kinds)]
        kinds = self.random.choices(range(world.kinds), weights, k=count)
        return [(kind, self.random.gauss(world.ease, world.spread)) for kind in kinds]

    def _lift(self, edits, kind):
        effects = [self.effects[edit] for edit in edits]
        # A second check for one kind adds nothing to a better one.
        on_kind = max((x.on_kind for x in effects if x.kind == kind), default=0)
        return on_kind + sum(x.on_all - self.world.dilution for x in effects)

    def review(self, edits, case):
        """Whether it caught the bug, its other defects and its noise. Edits move only the first."""
        self.reviews += 1
        world, draw = self.world, self.random.random
        kind, ease = self.cases[case]
        is_memorised = any(case in self.effects[edit].written_from for edit in edits)
        caught = draw() < chance(ease + self._lift(edits, kind) + world.memorised * is_memorised)
        noise = sum(draw() < world.noise / 8 for _ in range(8))
        return caught, int(draw() < world.other_defects), noise

    def propose(self, missed, count):
        """Up to `count` edits: one for each kind among the misses, the commonest first."""
        world, rng = self.world, self.random
        new = []
        for kind, _ in Counter(self.cases[case][0] for case in missed).most_common(count):
            shares = (world.helps, world.general, world.harms)
            sort = rng.choices(["helps", "general", "harms", "nothing"], [*shares, 1 - sum(shares)])
            on_all = {
                "general": rng.gauss(world.general_lift, world.general_spread),
                "harms": -world.harm * rng.uniform(0.5, 1.5),
            }.get(sort[0], 0)
            on_kind = world.lift * rng.uniform(0.5, 1.5) * (sort[0] == "helps")
            sources = tuple(case for case in missed if self.cases[case][0] == kind)
            new.append(len(self.effects))
            self.effects.append(Effect(kind, on_kind, on_all, sources))
        return new

    def true_gain(self, edits):
        """In points of recall, on bugs outside the suite."""
        lifts = [self._lift(edits, kind) for kind in range(self.world.kinds)]
        gains = [chance(ease + lifts[kind]) - chance(ease) for kind, ease in self._other_bugs]
        return 100 * sum(gains) / len(gains)


def chance(log_odds):
    return 1 / (1 + exp(-log_odds))
