"""`backtest improve`: split the cases, search for edits, and test the winner once."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from review_backtest.cases.suite import Suite
from review_backtest.deciding.compare import tally
from review_backtest.deciding.gate.gating import gate_rules
from review_backtest.deciding.power import HitRates, smallest_drop
from review_backtest.improving.acceptance import trials_for
from review_backtest.improving.bench import Bench
from review_backtest.improving.drafting import draft_skill, drafted_lines
from review_backtest.improving.edits import Edit
from review_backtest.improving.final_test import conclude, weigh
from review_backtest.improving.patching import apply_improvement, save_improvement
from review_backtest.improving.proposing import Proposer
from review_backtest.improving.record import Cycle, Improvement, saved_improvements
from review_backtest.improving.search import (
    CYCLES,
    FIRST_BATCH,
    SMALLEST_CYCLE,
    Candidate,
    Limits,
    Request,
    Search,
)
from review_backtest.improving.skill import FirstSkill, skill_of
from review_backtest.improving.split import split_cases, without_theirs
from review_backtest.llm.model import Model
from review_backtest.llm.port import ModelError
from review_backtest.model.records import SuiteCase
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.running.contamination.tuning import (
    mark_applied,
    read_tunings,
    save_tuning,
    tuning_of,
)
from review_backtest.runs.estimates import Plan
from review_backtest.runs.evaluator import Evaluator, Work
from review_backtest.runs.saved import past_runs
from review_backtest.scoring.judge_choice import ADD_A_JUDGE
from review_backtest.support.amounts import plural
from review_backtest.support.errors import BacktestError, IncompleteError

log = logging.getLogger(__name__)

REVIEWS_FOR_A_CASE, FEWEST_REVIEWS, MOST_REVIEWS = 4, 100, 600  # by default
WORDS = 1000  # that a skill may have by default. A longer one may grow by a tenth
_TRIALS_APART = 1000  # the numbers of each final test's trials, which no other command uses
_PROMPT_TOKENS = 15_000
FINAL_TEST = "Testing both versions on the held-out cases."


@dataclass(frozen=True)
class Wishes:
    """What the user asked for. None leaves it to the suite's and the skill's size."""

    reviews: int | None = None
    cycles: int = CYCLES
    trials: int | None = None  # in the final test
    max_words: int | None = None


class Improver:
    def __init__(
        self, evaluator: Evaluator, original: Snapshot, suite: Suite, wishes: Wishes
    ) -> None:
        self._all_cases = suite.cases
        suite, self._left_out = _within_reach(suite, evaluator.repositories.missing())
        self._evaluator, self._project, self._suite = evaluator, evaluator.project, suite
        self._original, self._skill = original, skill_of(self._project, original)
        evaluator.choose_judge([original])
        self._judge = evaluator.open_judge()
        self._rules = gate_rules(self._project)
        self._bench = Bench(evaluator, suite)
        self._earlier = [record for record in saved_improvements(self._project) if record.complete]
        self.result = Improvement(
            created_at=datetime.now().astimezone(),
            reviewer=original.name,
            version=original.version,
            suite_version=suite.version,
            learned_cases=[],
            held_out_cases=[],
            seen_cases={},
            words_before=self._skill.words(),
        )
        self._split()
        self._share_out(wishes)
        if isinstance(self._skill, FirstSkill):
            self.result.first_skill, self.result.next_step = True, self._skill.how_to_use
            if not self._judge:
                raise BacktestError(
                    f"'{original.name}' has no skill, and it takes a judge to draft one. "
                    f"{ADD_A_JUDGE}"
                )

    def _split(self) -> None:
        evaluator, suite, result = self._evaluator, self._suite, self.result
        cases = [case for case in suite.cases if case.is_serious_bug or case.kind == "clean"]
        split = split_cases(cases, lambda case: any(x.covers(case) for x in evaluator.tunings))
        if not split.choice:
            raise BacktestError(
                "there are too few cases to learn from: it takes bugs in two changes that are not "
                "held out. Take `Holdout: yes` off some, or add cases."
            )
        exposure = evaluator.exposure(self._original)
        ways = {x.number: exposure.seen(x, suite.answers[x.change.id]) for x in split.held_out}
        self._held_out = suite.only({number for number, way in ways.items() if not way})
        result.seen_cases = {number: way.how for number, way in ways.items() if way}
        result.read_cases, result.choice_cases = _bugs(split.read), _bugs(split.choice)
        result.learned_cases = sorted(result.read_cases + result.choice_cases)
        result.held_out_cases = _bugs(self._held_out.cases)
        others = [case for case in self._all_cases if case.number not in result.read_cases]
        self._learnings = without_theirs([x for x in evaluator.learnings if x.check], others)

    def _share_out(self, wishes: Wishes) -> None:
        """The final test's reviews are put by first."""
        bugs = len(self.result.learned_cases) + len(self.result.held_out_cases)
        usual = min(max(REVIEWS_FOR_A_CASE * bugs, FEWEST_REVIEWS), MOST_REVIEWS)
        cases = len(self._held_out.cases)
        self.trials = wishes.trials or trials_for(wishes.reviews or usual, cases)
        for_the_test = 2 * self.trials * cases
        least = for_the_test + SMALLEST_CYCLE
        if (reviews := wishes.reviews or max(usual, least)) < least:
            raise BacktestError(
                f"--reviews {reviews} is too few: the final test takes {for_the_test}, and a cycle "
                f"{SMALLEST_CYCLE}. Give at least {least}."
            )
        self._for_the_search, self._cycles = reviews - for_the_test, wishes.cycles
        words = self._skill.words()
        self._max_words = self.result.max_words = wishes.max_words or max(WORDS, words * 11 // 10)

    def plans(self) -> list[Plan]:
        """The most that it can take."""
        evaluator, skill = self._evaluator, self._skill
        file = next(iter(skill.texts))
        new = skill.snapshot([Edit(action="add", file=file, start=10**9, end=10**9, text="New.")])
        once = evaluator.plan(new, self._suite.only(self.result.learned_cases), range(1, 2))
        plans = [replace(_scaled(once, self._for_the_search), version="the search, at most")]
        for snapshot, label in ((self._original, "held out, before"), (new, "held out, after")):
            if self.result.held_out_cases:
                plan = evaluator.plan(snapshot, self._held_out, self._final_trials)
                plans.append(replace(plan, version=label))
        if self._judge:
            calls = Limits(self._for_the_search, self._cycles, 0).shares + self.result.first_skill
            price = self._judge.estimate(_PROMPT_TOKENS)
            cost = plans[0].judge_cost
            if price is not None and cost is not None:
                plans[0] = replace(plans[0], judge_cost=cost + calls * price)
        return plans

    def smallest_gain(self) -> int | None:
        """In points of recall, that the final test would show four times in five.

        A gain in catches is a drop in misses. The rates are the last run's, or else even odds.
        """
        runs = (x for x in past_runs(self._project, self._original.name) if not x.only_missed)
        cases = next((run.cases for run in runs), [])
        tallies = [tally(case) for case in cases if case.counts_in_recall and case.evaluated]
        misses = [(trials - hits, trials) for hits, trials in tallies]
        changes = {case.change.id for case in self._held_out.cases if case.kind == "bug"}
        rates = HitRates.of(misses or [(0, 1), (1, 1)])
        return smallest_drop(rates, "compare", len(changes), self.trials) if changes else None

    def take_up_the_last(self) -> bool:
        """Go on with the last result in place of a new search, if its patch is for this skill."""
        own = [record for record in self._earlier if record.reviewer == self.result.reviewer]
        now = self.result.version, self.result.suite_version
        if not (own and own[-1].patch and (own[-1].version, own[-1].suite_version) == now):
            if self._left_out:  # it may be for the whole suite, and a new search is costly
                raise IncompleteError(
                    "there is no patch for these cases, and a clone is missing. Restore the clone, "
                    "or search without it by leaving out --apply."
                )
            return False
        self.result = own[-1]
        if isinstance(self._skill, FirstSkill):
            self._skill.texts[self._skill.file] = self.result.draft
        return True

    def improve(self) -> None:
        """Search, test and save. A failure leaves a record that is not `complete`."""
        result, winner = self.result, None
        try:
            if winner := self._search():
                self._test(winner)
            else:
                result.conclusion = "No edit was kept, so the held-out cases were not used."
        except (IncompleteError, ModelError) as error:
            cause = f"the judge failed: {error}" if isinstance(error, ModelError) else error
            result.complete, result.stopped = False, f"incomplete: {cause}"
            result.conclusion = "No gain is shown, as the run is incomplete. Run it again to go on."
        result.conclusion = f"{result.conclusion} {self._left_out}".strip()
        result.reviews, result.spent = len(self._bench.reviews), self._evaluator.ledger.spent
        save_improvement(self._project, result, self._skill.changes(result.kept) if winner else {})
        if winner:
            added = [*drafted_lines(result.draft), *(edit.text for edit in result.kept)]
            removed = [edit.old for edit in result.kept]
            versions, cases = (self._original, winner), self._bench.searched.values()
            save_tuning(self._project, tuning_of(result.id, versions, added, removed, cases))

    def apply(self) -> None:
        new = self._skill.snapshot(self.result.kept)
        apply_improvement(self._project, self.result, self._skill.changes(self.result.kept))
        own = [x for x in read_tunings(self._project) if x.version == new.version]
        mark_applied(self._project, new, own)

    def _search(self) -> Snapshot | None:
        """The winner, unless that is the original."""
        result, skill = self.result, self._skill
        if isinstance(skill, FirstSkill) and self._judge:
            result.draft = skill.texts[skill.file] = self._draft(skill, self._judge)
        own = (record for record in self._earlier if record.reviewer == result.reviewer)
        rejected = [candidate for record in own for candidate in record.edits if not candidate.kept]
        search = Search(
            partial(self._bench.review, skill.snapshot),
            Proposer(skill, self._judge, self._learnings, rejected, self._max_words),
            result.read_cases,
            result.choice_cases,
            Limits(self._for_the_search, self._cycles, self._max_words - skill.words()),
        )
        kept = search.run()
        result.edits, result.stopped = search.candidates, search.stopped
        result.cycles, result.words_after = _cycles(result.edits), skill.words(kept)
        return skill.snapshot(kept) if kept or result.draft else None

    def _draft(self, skill: FirstSkill, judge: Model) -> str:
        log.info("Reading the built-in reviews, to draft a skill.")
        batch = self.result.read_cases[: min(FIRST_BATCH, self._for_the_search // 3)]
        self._for_the_search -= len(batch)
        reviews = self._bench.review(lambda _: self._original, [Request((), x) for x in batch])
        cases = [review.evidence for review in reviews if review.evidence]
        return draft_skill(skill, judge, cases, self._learnings, self._max_words)

    def _test(self, winner: Snapshot) -> None:
        result = self.result
        result.new_version = winner.version
        if result.held_out_cases:
            log.info(FINAL_TEST)
            work = [Work(x, self._held_out, self._final_trials) for x in (self._original, winner)]
            before, after = self._bench.evaluate(work)
            weigh(result, before, after, self._rules)
            tests = [record.held_out_cases for record in self._earlier if record.held_out]
            result.held_out_uses = 1 + max(
                sum(number in cases for cases in tests) for number in result.held_out_cases
            )
        result.conclusion = conclude(result)

    @property
    def _final_trials(self) -> range:
        """New to the store, unless this same test was begun and did not end."""
        first = _TRIALS_APART * (1 + sum(bool(record.held_out) for record in self._earlier)) + 1
        return range(first, first + self.trials)


def _within_reach(suite: Suite, missing: Mapping[str | None, str]) -> tuple[Suite, str]:
    """Without the cases of the `missing` clones, and what to say of that. Other faults stop it."""
    lost = {x.number for x in suite.cases if x.number in suite.faults and x.repository in missing}
    problems = " ".join(missing.values())
    if faults := [fault for number, fault in suite.faults.items() if number not in lost]:
        remedy = f"It may be in a missing clone: {problems}" if missing else ""
        raise IncompleteError(f"{min(faults)} {remedy or 'Correct or retire that case.'}")
    if not lost:
        return suite, ""
    left_out = f"This leaves out {plural(len(lost), 'case')}: {problems}"
    log.warning("%s", left_out)
    return suite.only({case.number for case in suite.cases} - lost), left_out


def _bugs(cases: Sequence[SuiteCase]) -> list[int]:
    return [case.number for case in cases if case.kind == "bug"]


def _cycles(candidates: Sequence[Candidate]) -> list[Cycle]:
    cycles = []
    for number in sorted({candidate.cycle for candidate in candidates}):
        own = [candidate for candidate in candidates if candidate.cycle == number]
        aimed_at = sorted({case for candidate in own for case in candidate.edit.aimed_at})
        kept = sum(candidate.kept for candidate in own)
        reason = f"edits kept: {kept} of {len(own)}"
        cycles.append(Cycle(number=number, aimed_at=aimed_at, kept=bool(kept), reason=reason))
    return cycles


def _scaled(plan: Plan, reviews: int) -> Plan:
    """For so many reviews like those of the plan."""

    def scaled(amount: float | None) -> float | None:
        return amount and amount * reviews / plan.reviews

    return replace(
        plan,
        reviews=reviews,
        seconds=scaled(plan.seconds),
        cost=scaled(plan.cost),
        to_judge=reviews if plan.judge else 0,
        judge_cost=scaled(plan.judge_cost),
    )
