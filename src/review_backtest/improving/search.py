"""`backtest improve`: teach a copy of the skill, keep what works, and test it on unseen cases."""

import logging
from collections.abc import Collection
from dataclasses import replace

from review_backtest.cases.suite import Suite
from review_backtest.deciding.compare import case_changes
from review_backtest.deciding.gate.gating import FIRST_TRIAL, gate_rules, sample_sides
from review_backtest.deciding.gate.sampling import CONFIRMING_TRIALS
from review_backtest.deciding.gate.verdict import confirm, weigh
from review_backtest.improving.learnings.writing import NO_RULE, new_learnings
from review_backtest.improving.record import Cycle, Group, Improvement, conclude, rules_for_cycles
from review_backtest.improving.skill import teach
from review_backtest.model.learning import Learning, Ledger, sure_misses
from review_backtest.model.records import Run
from review_backtest.project.learningfile import save_learnings
from review_backtest.project.templating import case_list, plural
from review_backtest.reviewers.origins import entry_file, origins
from review_backtest.reviewers.perspectives import perspectives_of
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.running.contamination.holdout import set_aside, without_theirs
from review_backtest.runs.estimates import Plan
from review_backtest.runs.evaluator import Evaluator
from review_backtest.support.errors import BacktestError, IncompleteError

log = logging.getLogger(__name__)

NOT_CONVERGING = "not converging"
CONFIRMED_AT_ONCE = 3  # cases


class Improver:
    def __init__(
        self, evaluator: Evaluator, original: Snapshot, suite: Suite, trials: range | None
    ) -> None:
        """With no `trials`, each case gets one, and more only where the gate needs them."""
        if not (entry := entry_file(original)):
            raise BacktestError(
                f"reviewer '{original.name}' has no skill or prompt file to improve. Give it a "
                "`skill`, or list its Markdown instructions under `files` in backtest/config.yaml."
            )
        if entry.endswith((".yml", ".yaml")):
            raise BacktestError(
                f"the prompt of '{original.name}' is inside {entry}, which cannot be edited "
                "safely. Move it to .claude/commands/review.md, and make the prompt `/review`."
            )
        if suite.faults:
            raise IncompleteError(f"{min(suite.faults.values())} Correct or retire that case.")
        self._evaluator, self._entry = evaluator, entry
        self._gate_trials, self._trials = trials, trials or FIRST_TRIAL
        evaluator.choose_judge([original])
        self._judge = evaluator.open_judge()
        self._rules = gate_rules(evaluator.project)
        self._origins = origins(evaluator.project.root, original)
        self._reviews: set[str | None] = set()
        self.original = self.best = original
        self._aside = set_aside(suite.cases)
        exposure = evaluator.exposure(original)
        ways = {c.number: exposure.seen(c, suite.answers[c.change.id]) for c in self._aside}
        self._held_out = suite.only({number for number, way in ways.items() if not way})
        self._learned = suite.only({case.number for case in suite.cases} - ways.keys())
        self.result = Improvement(
            reviewer=original.name,
            learned_cases=_bugs(self._learned),
            held_out_cases=_bugs(self._held_out),
            seen_cases={number: way.how for number, way in ways.items() if way},
        )
        if not self.result.learned_cases:
            raise BacktestError(
                "every bug case is held out, so there is none to learn from. "
                "Take `Holdout: yes` off some, or add cases."
            )

    def plans(self, cycles: int) -> list[Plan]:
        """The most that it can take, without the trials that confirm a change."""
        copy = self.original.edited({self._entry: b"a version that no review is stored for"})
        stages = [
            (self.original, self._learned, "as it is"),
            *((copy, self._learned, f"cycle {number + 1}") for number in range(cycles)),
            (self.original, self._held_out, "held out, before"),
            (copy, self._held_out, "held out, after"),
        ]
        return [
            replace(self._evaluator.plan(snapshot, suite, self._trials), version=label)
            for snapshot, suite, label in stages
            if suite.cases
        ]

    def improve(self, cycles: int) -> Improvement:
        result = self.result
        try:
            self._learn(cycles)
            if self.best is self.original:
                result.conclusion = "No change was kept, so the held-out cases were not used."
            else:
                if result.held_out_cases:
                    log.info("Testing on the held-out cases.")
                    runs = [self._evaluate(x, self._held_out) for x in (self.original, self.best)]
                    result.held_out = Group.of(*runs)
                result.conclusion = conclude(result.held_out)
        except IncompleteError as error:
            result.complete, result.stopped = False, f"incomplete: {error}"
            result.conclusion = "The held-out gain is not shown, as the run is incomplete."
        if self._judge and (failures := self._judge.use().failures):
            log.warning("The judge failed %s: %s", plural(len(failures), "time"), failures[0])
        result.provisional = any(
            group and group.provisional for group in (result.learned, result.held_out)
        )
        result.reviews = len(self._reviews)
        result.spent = self._evaluator.ledger.spent
        return result

    def _learn(self, cycles: int) -> None:
        result = self.result
        start = run = self._evaluate(self.original, self._learned)
        self._rules = rules_for_cycles(self._rules, start)
        result.learned = Group.of(start, start)
        for number in range(1, cycles + 1):
            if not (red := [case.number for case in run.cases if case.hit_rate == 0]):
                result.stopped = "no learned case is missed in every trial"
                return
            if not (red := [c.number for c in run.cases if c.number in red and sure_misses(c)]):
                result.stopped = "each miss is unsure. Settle them with a judge or `backtest label`"
                return
            learnings = self._new_learnings(run)
            if not (aimed_at := [n for n in red if any(x.case == n for x in learnings)]):
                cause = f"there is no new general check for {case_list(red)}"
                result.stopped = cause if result.cycles else f"{NOT_CONVERGING}: {cause}"
                return
            log.info("Cycle %d aims at %s.", number, case_list(aimed_at))
            copy = self._taught(learnings, run)
            after = self._evaluate(copy, self._learned)
            cycle = Cycle(number=number, aimed_at=aimed_at)
            self._weigh(cycle, copy, after, run)
            result.cycles.append(cycle)
            if not cycle.kept:
                result.stopped = f"{NOT_CONVERGING}: {cycle.reason}"
                return
            # By these entries, later runs know that the taught skill has seen their cases.
            self._record(learnings)
            self.best, run, result.learned = copy, after, Group.of(start, after)
        result.stopped = f"--cycles {cycles} was reached"

    def _new_learnings(self, run: Run) -> list[Learning]:
        """From learnings.md where it has them. A case that was aimed at before gets a new one."""
        evaluator, files, judge = self._evaluator, self.best.instruction_files, self._judge
        tried = {number for cycle in self.result.cycles for number in cycle.aimed_at}
        barred = [*self._aside, *(case for case in run.cases if case.number in tried)]
        ledger = Ledger(without_theirs([x for x in evaluator.learnings if x.check], barred))
        # One that is tied to no learned case could have come from anywhere: no model sees it.
        own = {case.number: ledger.of_case(case) for case in run.cases}
        known = list(dict.fromkeys(learning for each in own.values() for learning in each))
        # With no judge the drafts are made again, so that they have their hunks when saved.
        known = known if judge else [learning for learning in known if not learning.draft]
        checklists = perspectives_of(files, self._entry) or {
            "review": files[self._entry].decode(errors="replace")
        }
        for new in new_learnings(evaluator.repositories, run, judge, checklists, known):
            keys = next((old.keys for old in own[new.case or 0] if old.draft), new.keys)
            own[new.case or 0] = [replace(new, keys=keys)]
        learnings = [
            replace(learning, case=case.number)
            for case in run.cases
            if sure_misses(case)
            for learning in own[case.number]
        ]
        if judge and learnings and all(learning.draft for learning in learnings):
            cause = next(iter(judge.use().failures), "it settled no miss")
            raise IncompleteError(f"the judge wrote no learning: {cause}")
        usable = [x for x in learnings if x.check != NO_RULE and not (judge and x.draft)]
        secrets = [*run.cases, *self._aside]
        return [x for x in usable if teach(files, self._entry, [x], secrets, None)]

    def _record(self, learnings: list[Learning]) -> None:
        new = [replace(x, taught=x.draft) for x in learnings if not x.number]
        save_learnings(self._evaluator.project, new)

    def _taught(self, learnings: list[Learning], run: Run) -> Snapshot:
        files, secrets = self.best.instruction_files, [*run.cases, *self._aside]
        changed = teach(files, self._entry, learnings, secrets, self._judge)
        # A file that is linked in under two names changes under both.
        real = {self._origins[name]: content for name, content in changed.items()}
        return self.best.edited(
            {n: real[path] for n, path in self._origins.items() if path in real}
        )

    def _weigh(self, cycle: Cycle, copy: Snapshot, after: Run, last: Run) -> None:
        changes = case_changes(last, after)
        fixed = [c for c in changes if c.transition == "fixed" and c.number in cycle.aimed_at]
        if not fixed:
            cycle.reason = "no miss that the cycle aimed at turned from red to green"
            return
        # The gate comes first, as it seldom needs another review.
        if objection := self._objection(cycle, copy):
            cycle.reason = f"it caught {plural(len(fixed), 'more case')}, but {objection}"
            return
        # One gain that reproduces keeps the cycle, so the others need not be paid for.
        size = len(fixed) if self._gate_trials else CONFIRMED_AT_ONCE
        for start in range(0, len(fixed), size):
            some = fixed[start : start + size]
            confirm(some, *self._again(self.best, copy, [change.number for change in some]))
            cycle.gained = [change.number for change in some if change.transition == "fixed"]
            if cycle.gained:
                cycle.kept = True
                gain = case_list(cycle.gained)
                cycle.reason = f"the gain on {gain} reproduced, and the gate is STABLE"
                return
        cycle.reason = f"the gain on {case_list([c.number for c in fixed])} did not reproduce"

    def _objection(self, cycle: Cycle, copy: Snapshot) -> str | None:
        """What the gate has against the copy, and what the user can do about it."""
        # Against the original too, or noise and cost could creep up a little in each cycle.
        for base in [self.best, self.original][: 1 if self.best is self.original else 2]:
            sample = sample_sides(
                self._evaluator, base, copy, self._learned, self._rules, self._gate_trials
            )
            for run in (sample.base, sample.new):
                self._whole(run)
            gate = weigh(sample)
            cycle.checks = gate.checks
            if gate.verdict != "STABLE":
                blocks = (f"{x.sentence} {x.next_step}" for x in gate.checks if x.status == "BLOCK")
                return f"the gate is {gate.verdict}. {' '.join(blocks).strip() or gate.reason}"
        return None

    def _again(self, base: Snapshot, copy: Snapshot, numbers: Collection[int]) -> tuple[Run, Run]:
        cases = case_list(sorted(numbers))
        log.info("Confirming %s with %d more trials of both sides.", cases, CONFIRMING_TRIALS)
        more = range(self._trials.stop, self._trials.stop + CONFIRMING_TRIALS)
        runs = self._evaluator.evaluate_all([base, copy], self._learned.only(numbers), more)
        return self._whole(runs[0]), self._whole(runs[1])

    def _evaluate(self, snapshot: Snapshot, suite: Suite) -> Run:
        return self._whole(self._evaluator.evaluate(snapshot, suite, self._trials))

    def _whole(self, run: Run) -> Run:
        """A failure is not a miss, so nothing is decided on a run that has one."""
        self._reviews |= {trial.review for case in run.cases for trial in case.evaluated}
        errors = (f"Case {c.number}: {t.error}" for c in run.cases for t in c.trials if t.error)
        if cause := run.stopped or next(errors, None):
            raise IncompleteError(cause)
        if run.judge and any("match" in t.unjudged for case in run.cases for t in case.trials):
            raise IncompleteError(
                f"the judge gave no verdict: {next(iter(run.judge.failures), '')}"
            )
        return run


def _bugs(suite: Suite) -> list[int]:
    return [case.number for case in suite.cases if case.kind == "bug"]
