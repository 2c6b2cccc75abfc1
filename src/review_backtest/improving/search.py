"""Finding the edits that help, with few reviews. It knows no reviewer and no judge.

In each cycle the proposer reads reviews of the *read* cases, and its new edits join a race on the
*choice* cases, which it never reads. There a case is reviewed twice: with some of the edits, and
with all the others. So every pair of reviews compares each edit with its absence, and how hard the
case is cancels out. An edit that trails leaves the race, and the others gather more evidence.
"""

import itertools
import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import NamedTuple, Protocol

from pydantic import BaseModel

from review_backtest.improving.edits import Edit
from review_backtest.model.records import CaseResult

log = logging.getLogger(__name__)

# These were chosen with benchmarks/improving/simulation.py.
CYCLES = 10  # at most, by default
SMALLEST_CYCLE = 36  # reviews. A smaller budget has fewer cycles
READING_SHARE = 0.17  # of a cycle's reviews
FIRST_BATCH = 20  # cases, since a few misses show nothing that they share
EDITS_A_CYCLE = 8
MOST_RACING = 16
OUT_OF_THE_RACE = -1.5  # standard errors
# What a review scores beside the known bug, which counts 1.
OTHER_DEFECT, NOISE = 0.25, -0.05

UNTRIED = "no reviews were left to try it"
TOO_LONG = "the skill would be longer than --max-words"
EARNED_NOTHING = "it earned nothing on cases that the proposer never read"

Version = tuple[Edit, ...]  # the skill with these edits


class Request(NamedTuple):
    version: Version
    case: int


@dataclass(frozen=True)
class Reviewed:
    """What one review of one case was worth."""

    case: int
    caught: bool
    other_defects: float = 0
    noise: float = 0
    evidence: CaseResult | None = None  # for the proposer

    @property
    def score(self) -> float:
        return self.caught + OTHER_DEFECT * self.other_defects + NOISE * self.noise


class Candidate(BaseModel):
    """An edit, and what became of it."""

    edit: Edit
    cycle: int
    kept: bool = True  # so far
    reason: str = ""
    # The mean of its comparisons. It flatters a kept edit, which was chosen by it.
    lead: float | None = None
    comparisons: int = 0

    def drop(self, reason: str) -> None:
        self.kept, self.reason = False, reason


class Bench(Protocol):
    def __call__(self, requests: Sequence[Request], /) -> list[Reviewed]:
        """A review for each, in their order. A request that comes again gets another review."""


class Proposer(Protocol):
    def __call__(
        self, cycle: int, reviews: Sequence[Reviewed], earlier: Sequence[Candidate], /
    ) -> list[Candidate]:
        """New edits, from reviews of read cases. One that may not be tried is already dropped."""


@dataclass(frozen=True)
class Limits:
    reviews: int
    cycles: int
    growth: int  # the words that the skill may gain

    @property
    def shares(self) -> int:
        """The cycles that the reviews are enough for."""
        return max(1, min(self.cycles, self.reviews // SMALLEST_CYCLE))


class Search:
    def __init__(
        self,
        bench: Bench,
        proposer: Proposer,
        read_cases: Sequence[int],
        choice_cases: Sequence[int],
        limits: Limits,
    ) -> None:
        self._bench, self._proposer, self._limits = bench, proposer, limits
        self._read_cases, self._choice_cases = read_cases, choice_cases
        self._to_read, self._to_choose_on = map(itertools.cycle, (read_cases, choice_cases))
        self._left = limits.reviews
        self._comparisons: dict[Edit, list[float]] = defaultdict(list)
        self._latest: dict[int, Reviewed] = {}
        self.candidates: list[Candidate] = []
        self.stopped = ""

    def run(self) -> Version:
        """The edits that earned their place."""
        cycles = self._limits.shares
        self.stopped = f"--cycles {cycles} was reached"
        if cycles < self._limits.cycles:
            self.stopped = f"{self._limits.reviews} reviews allow no further cycle"
        for cycle in range(1, cycles + 1):
            share = self._left // (cycles - cycle + 1)
            for_later = self._left - share
            new = self._propose(cycle, share)
            self._make_room()
            self._race(self._left - for_later)
            if not new and len(self._latest) == len(self._read_cases):
                self.stopped = "there was no new edit to try"
                break
        self._choose()
        return tuple(candidate.edit for candidate in self._racing)

    @property
    def _racing(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.kept]

    def _review(self, requests: Sequence[Request]) -> list[Reviewed]:
        self._left -= len(requests)
        return self._bench(requests) if requests else []

    def _propose(self, cycle: int, share: int) -> list[Candidate]:
        """The proposer gets the latest review of each case that has been read so far."""
        log.info("Cycle %d: reading reviews, to propose edits.", cycle)
        size = math.ceil(READING_SHARE * share) if self._latest else min(FIRST_BATCH, share // 2)
        batch = itertools.islice(self._to_read, min(size, len(self._read_cases)))
        leaders = tuple(x.edit for x in self._racing if (x.lead or 0) > 0)
        reviews = self._review([Request(leaders, case) for case in batch])
        self._latest |= {review.case: review for review in reviews}
        new = self._proposer(cycle, list(self._latest.values()), self.candidates)[:EDITS_A_CYCLE]
        self.candidates += new
        return new

    def _make_room(self) -> None:
        """A new edit takes the place of the one that trails furthest."""
        ranked = sorted(self._racing, key=lambda candidate: -(candidate.lead or 0))
        for candidate in ranked[MOST_RACING:]:
            candidate.drop(UNTRIED if candidate.lead is None else EARNED_NOTHING)

    def _race(self, reviews: int) -> None:
        """With few reviews, the edits that have waited longest go first."""
        room = 2 ** int(math.log2(reviews // 2)) if reviews >= 2 else 0
        if not (racing := sorted(self._racing, key=lambda x: x.comparisons)[:room]):
            return
        racing.sort(key=self.candidates.index)
        splits = list(_splits([candidate.edit for candidate in racing]))
        # Only whole sets of splits keep the edits' effects apart.
        sets = min(reviews // (2 * len(splits)), math.ceil(len(self._choice_cases) / len(splits)))
        pairs = [(split, next(self._to_choose_on)) for split in splits * sets]
        log.info("Comparing the edits on cases that the proposer has not read.")
        results = iter(self._review([Request(x, case) for split, case in pairs for x in split]))
        for (some, others), _ in pairs:
            difference = next(results).score - next(results).score
            for edit in (*some, *others):
                self._comparisons[edit].append(difference if edit in some else -difference)
        for candidate in racing:
            own = self._comparisons[candidate.edit]
            candidate.lead, candidate.comparisons = round(fmean(own), 9), len(own)
            if len(own) > 1 and fmean(own) < OUT_OF_THE_RACE * stdev(own) / math.sqrt(len(own)):
                candidate.drop("reviews were worse with it, on cases that the proposer never read")

    def _choose(self) -> None:
        """Those that shorten the skill come first, as they make room. Then the best."""
        room = self._limits.growth
        for candidate in sorted(self._racing, key=lambda x: (x.edit.growth > 0, -(x.lead or 0))):
            if candidate.lead is None:
                candidate.drop(UNTRIED)
            elif candidate.lead <= 0:
                candidate.drop(EARNED_NOTHING)
            elif candidate.edit.growth > max(0, room):
                candidate.drop(TOO_LONG)
            else:
                room -= candidate.edit.growth
                candidate.reason = "reviews were better with it, on cases that it was not made from"


def _splits(edits: Sequence[Edit]) -> Iterator[tuple[Version, Version]]:
    """Ways to part the edits in two, such that any two edits are together in half of them.

    They are the rows of a Hadamard matrix.
    """
    for row in range(1 << (len(edits) - 1).bit_length()):
        some = tuple(edit for at, edit in enumerate(edits) if (row & at).bit_count() % 2 == 0)
        yield some, tuple(edit for edit in edits if edit not in some)
