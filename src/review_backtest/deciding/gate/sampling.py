"""The trials that a gate has of both sides, what they show, and which ones it needs next.

A round is one more trial of every case. Each figure is taken from whole rounds alone, so the
cases that got further trials weigh no more than the others.
"""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from review_backtest.deciding.compare import Pair, margin_of, tally
from review_backtest.deciding.gate.checks import (
    Check,
    check_margin,
    check_measure,
    check_regressions,
    hold_to_margin,
)
from review_backtest.deciding.gate.rules import Rule
from review_backtest.deciding.margin import MARGIN_ALPHA, Margin
from review_backtest.deciding.measures import MEASURES
from review_backtest.deciding.significance import RECALL_ALPHA
from review_backtest.model.identity import pair_cases
from review_backtest.model.records import CaseResult
from review_backtest.model.run import Run

USUAL_ROUNDS = 3  # the most that any metric gets, except for a drop in recall
CONFIRMING_TRIALS = 3
# A drop in recall is tested after each round, so each test is stricter than a single one.
MOST_ROUNDS = 4
_EARLY_ALPHA, _LAST_ALPHA = 0.003, 0.0125
_EARLY_MARGIN_ALPHA = 0.01
# The search for a drop ends once the baseline's lead in hits, over the square root of the number
# of cases, is under a line that starts here and rises by so much in each round.
_LEAD_AT_FIRST, _LEAD_PER_ROUND = 0.1, 0.6
_STEPS_PER_ROUND = 4
_CONFIRMED_AT_ONCE = 5  # once the gate has failed anyway

# Makes these trials of these cases, and returns the baseline's and the candidate's.
MoreTrials = Callable[[Collection[int], range], tuple[Run | None, Run | None]]


class Order(NamedTuple):
    cases: list[int]
    trials: range


class Sample:
    """`trials` is the number of rounds, or None for as many as are needed.

    A regression needs `confirming` more trials. A side that has only one review to give, as a
    recorded reviewer does, gets no more, and then `trials` must be given.
    """

    def __init__(
        self,
        base: Run,
        new: Run,
        rules: Sequence[Rule],
        trials: int | None,
        confirming: int = CONFIRMING_TRIALS,
    ) -> None:
        self.rules, self.trials, self.confirming = rules, trials, confirming
        self._checked: dict[tuple[str, int, int], Check] = {}
        self._take(base, new)

    def _take(self, base: Run, new: Run) -> None:
        """A case whose further trial failed keeps its earlier ones, and gets no more.

        Further trials go to the cases that look lost, so leaving those out would hide the loss.
        """
        self.base, self.new = base, new
        self.pairs: list[Pair] = []
        self._halted: set[int] = set()
        for old, now in pair_cases(base.cases, new.cases):
            if not (old and now and old.kind == now.kind and old.trials and now.trials):
                continue
            failed = [
                at for x in (old, now) for at, t in enumerate(x.trials) if t.outcome == "error"
            ]
            if not failed:
                self.pairs.append((old, now))
            elif min(failed) >= (self.trials or 1):
                self.pairs.append((_cut(old, min(failed)), _cut(now, min(failed))))
                self._halted.add(now.number)

    def complete(self, more: MoreTrials) -> None:
        """Get further trials until none could change the verdict."""
        while order := self.wanted():
            base, new = more(*order)
            self._take(_added(self.base, base, order), _added(self.new, new, order))

    def wanted(self) -> Order | None:
        suspects = [pair for pair in self.suspects() if pair[1].number not in self._halted]
        if self.trials:
            return _next_trials(suspects, self.confirming)
        checks = {check.metric: check for check in self.checks()}
        failed = {x.metric for x in checks.values() if x.fails}
        if "regressions" in failed:
            return None
        if suspects := suspects[: _CONFIRMED_AT_ONCE if failed else None]:
            are_new = min(map(_count, suspects)) < USUAL_ROUNDS
            return _next_trials(suspects, 1 if are_new else self.confirming, self._to_confirm)
        if failed or self._halted or count_errors(self.new):
            return None
        for check in filter(self._is_open, checks.values()):
            return _next_trials(self._scope(check.metric))
        return self._look_for_a_drop() if self._rule("recall").tests_drop else None

    def checks(self) -> list[Check]:
        return [self._check(rule) for rule in self.rules if self._applies(rule)]

    def rounds(self, metric: str) -> int:
        """How many trials every case has that counts for the metric."""
        fewest = min(map(_count, self._scope(metric)), default=1)
        return self.trials or min(fewest, MOST_ROUNDS)

    def whole_rounds(self, metric: str) -> list[Pair]:
        count = self.rounds(metric)
        return [(_cut(old, count), _cut(new, count)) for old, new in self._scope(metric)]

    @property
    def rounds_in_recall(self) -> int:
        """Whether there was a second round depends on the first, which would bias their mean.

        A limit on recall is the exception: it must be held against the figure that is shown.
        """
        rule = self._rule("recall")
        return self.rounds("recall") if self.trials or rule.threshold or rule.tolerance else 1

    def lost(self) -> list[Pair]:
        """The regressions that are confirmed."""
        return [x for x in self.pairs if _is_lost(x) and _count(x) >= self._to_confirm]

    def margin(self) -> Margin | None:
        if not (limit := self._rule("margin").threshold):
            return None
        is_last = self.trials or self.rounds("margin") >= USUAL_ROUNDS
        alpha = MARGIN_ALPHA if is_last else _EARLY_MARGIN_ALPHA
        return margin_of(self.whole_rounds("margin"), limit.number, alpha)

    @property
    def _to_confirm(self) -> int:
        return (self.trials or USUAL_ROUNDS) + self.confirming

    def _rule(self, name: str) -> Rule:
        return next((x for x in self.rules if x.name == name), Rule(name, "informational"))

    def _applies(self, rule: Rule) -> bool:
        """Nobody misses a row that takes `--verify` or a judge, unless they asked for it."""
        is_asked_for = rule.threshold or rule.tolerance or rule.kind == "blocking"
        has_means = {"wrong": self.new.verified, "defects_found": self.new.judge}
        return bool(has_means.get(rule.name, True) or is_asked_for)

    def _scope(self, metric: str) -> list[Pair]:
        measure = MEASURES.get(metric, MEASURES["recall"])
        return [self.pairs[at] for at in measure.counted([new for _, new in self.pairs])]

    def suspects(self) -> list[Pair]:
        """The cases that look lost, and lack the trials to confirm it."""
        return [x for x in self.pairs if _is_lost(x) and _count(x) < self._to_confirm]

    def _is_open(self, check: Check) -> bool:
        return not self.trials and check.unsettled and self.rounds(check.metric) < USUAL_ROUNDS

    def _check(self, rule: Rule) -> Check:
        if rule.name == "regressions":
            lost = [after.number for _, after in self.lost()]
            suspects = [after.number for _, after in self.suspects()]
            return check_regressions(rule, lost, suspects, len(self._scope(rule.name)))
        rounds = self.rounds(rule.name)
        key = rule.name, rounds, len(self.pairs)
        if key not in self._checked:
            self._checked[key] = check = self._measure(rule, rounds)
            if check.fails and self._is_open(check):
                check.status = "WARN"  # until further trials bear it out
        return self._checked[key]

    def _measure(self, rule: Rule, rounds: int) -> Check:
        pairs = self.whole_rounds(rule.name)
        if rule.name == "margin" and (margin := self.margin()):
            check = check_margin(margin)
            # Where no case differs, trials cannot make up for too few cases.
            differs = any(old.hit_rate != new.hit_rate for old, new in pairs)
            check.unsettled &= differs or margin_of(pairs, margin.points).answer == "yes"
            return check
        olds, news = [old for old, _ in pairs], [new for _, new in pairs]
        alpha = _LAST_ALPHA if rounds == MOST_ROUNDS else _EARLY_ALPHA
        check = check_measure(rule, olds, news, RECALL_ALPHA if self.trials else alpha)
        if rule.name == "defects_found" and rule.allows_drop and (margin := self.margin()):
            hold_to_margin(check, margin.defects_found)
        if not self.pairs:
            check.note = "not evaluated: no case was reviewed without an error on both sides"
        if rule.name == "recall" and not self.trials and self.rounds_in_recall == 1:
            olds, news = ([_cut(case, 1) for case in side] for side in (olds, news))
            shown = check_measure(Rule("recall", "informational"), olds, news)
            check.baseline, check.value, check.change = shown.baseline, shown.value, shown.change
            check.first_trials_only = check.evaluated
        return check

    def _look_for_a_drop(self) -> Order | None:
        """Go through the next round in steps. Bugs that neither side ever caught tell least."""
        pairs, rounds = self._scope("recall"), self.rounds("recall")
        if not pairs or rounds == MOST_ROUNDS:
            return None
        telling = [x for x in pairs if any(tally(_cut(case, rounds))[0] for case in x)]
        waiting = [pair for pair in telling if _count(pair) == rounds]
        progress = rounds - len(waiting) / max(1, len(telling))  # in rounds after the first
        hits = [sum(tally(_cut(x[side], rounds + 1))[0] for x in pairs) for side in (0, 1)]
        lead = (hits[0] - hits[1]) / math.sqrt(len(pairs))
        p_value = self._check(self._rule("recall")).p_value or 0
        if lead <= _LEAD_AT_FIRST + _LEAD_PER_ROUND * progress and p_value > _LAST_ALPHA:
            return None
        return _next_trials(waiting[: math.ceil(len(telling) / _STEPS_PER_ROUND)] or pairs)


def most_trials(kind: str, trials: int | None, confirming: int) -> int:
    """The most that a `Sample` ever wants of one case. Only a bug can be lost, or move recall."""
    if kind == "clean":
        return trials or USUAL_ROUNDS
    return trials + confirming if trials else max(USUAL_ROUNDS + confirming, MOST_ROUNDS)


def count_errors(run: Run) -> int:
    return sum(trial.outcome == "error" for case in run.cases for trial in case.trials)


def first_trials(run: Run, count: int) -> Run:
    """A copy with only so many trials of each case. Its summary is not brought up to date."""
    cases = [_cut(case, count) for case in run.cases]
    trials = max((len(case.trials) for case in cases), default=count)
    return run.model_copy(update={"cases": cases, "trials": trials})


def _cut(case: CaseResult, count: int) -> CaseResult:
    is_longer = len(case.trials) > count
    return case.model_copy(update={"trials": case.trials[:count]}) if is_longer else case


def _count(pair: Pair) -> int:
    return max(len(case.trials) for case in pair)


def _is_lost(pair: Pair) -> bool:
    return (pair[0].hit_rate, pair[1].hit_rate) == (1, 0)


def _next_trials(pairs: Sequence[Pair], count: int = 1, last: float = math.inf) -> Order | None:
    """For those of the cases that have the fewest."""
    if not pairs:
        return None
    fewest = min(map(_count, pairs))
    numbers = [pair[1].number for pair in pairs if _count(pair) == fewest]
    return Order(numbers, range(fewest + 1, int(min(fewest + count, last)) + 1))


def _added(run: Run, more: Run | None, order: Order) -> Run:
    """A copy with the further trials, and with what they cost."""
    if not more:
        return run
    further = {case.number: case.trials for case in more.cases}
    cases = [
        case.model_copy(update={"trials": [*case.trials, *further[case.number]]})
        if case.number in order.cases
        else case
        for case in run.cases
    ]
    run = run.model_copy(update={"cases": cases, "stopped": run.stopped or more.stopped})
    run.spent = _sum(run.spent, more.spent)
    if (ours := run.judge) and (theirs := more.judge):
        run.judge = ours.model_copy(update={"cost": _sum(ours.cost, theirs.cost)})
        run.judge.asked, run.judge.reused = ours.asked + theirs.asked, ours.reused + theirs.reused
        run.judge.failures = [*ours.failures, *theirs.failures]
    return run


def _sum(one: float | None, other: float | None) -> float | None:
    return one if other is None else (one or 0) + other
