"""The gate's verdict on a candidate against a baseline."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from review_backtest.deciding.compare import CaseChange, case_changes, caveats, is_provisional
from review_backtest.deciding.gate.checks import Check
from review_backtest.deciding.gate.conduct import differences_in_conduct
from review_backtest.deciding.gate.explaining import (
    UNKNOWN_GOOD,
    explain_margin,
    explain_measure,
    explain_regressions,
)
from review_backtest.deciding.gate.rules import Rule
from review_backtest.deciding.gate.sampling import (
    CONFIRMING_TRIALS,
    Sample,
    count_errors,
    first_trials,
)
from review_backtest.deciding.gate.unjudged import (
    Doubt,
    count_unjudged,
    doubts_for,
    leaning,
    overturned,
)
from review_backtest.deciding.margin import Margin
from review_backtest.deciding.measures import MEASURES
from review_backtest.model.run import Run
from review_backtest.support.amounts import case_list, plural

GateStatus = Literal["STABLE", "UNSTABLE", "BASELINE_UNAVAILABLE", "INCOMPLETE"]


class GateSide(BaseModel):
    reviewer: str
    version: str
    reviews: list[str] = []  # the folders of those that were used
    made: int = 0  # how many of them this gate paid for
    # With --baseline: that run, and how many of the reviews were its own. The rest are later ones.
    run: str | None = None
    from_run: int | None = None


class Spending(BaseModel):
    """What one gate paid, on both sides."""

    total: float = 0  # dollars, the judge included
    judge: float = 0
    unpriced: list[str] = []  # "reviewer" or "judge": it was called, and reported no cost


class GateResult(BaseModel):
    verdict: GateStatus
    reason: str
    ran_at: datetime | None = None
    baseline: str = ""  # how it was named, and its version
    candidate: str = ""
    baseline_side: GateSide | None = None
    candidate_side: GateSide | None = None
    run: str | None = None  # the id of the candidate's record
    spent: Spending | None = None
    trials: int | None = None  # None if they were bought as needed
    confirming: int = CONFIRMING_TRIALS  # the further trials that a regression needed
    rules: list[Rule] = []
    provisional: bool = False  # a side's recall rests on the offline scorer alone
    margin: Margin | None = None
    uncounted_files: list[str] = []  # they changed, but both sides have the same version
    bisect_options: str | None = (
        UNKNOWN_GOOD  # for a lost case. None if no commit has the candidate
    )
    checks: list[Check] = []
    cases: list[CaseChange] = []
    to_settle: list[Doubt] = []  # the unsure verdicts on which the result hangs
    unevaluated: list[str] = []
    warnings: list[str] = []


def weigh(sample: Sample, bisect_options: str | None = UNKNOWN_GOOD) -> GateResult:
    """The result on the trials that there are. `Sample.complete` gets those that are needed."""
    base, new = sample.base, sample.new
    checks, changes = _explained_checks(sample, bisect_options), _changes(sample)
    verdict, reason = _verdict(sample)
    to_settle = []
    if verdict in ("STABLE", "UNSTABLE") and _hangs_on_the_judge(sample, verdict):
        verdict = "INCOMPLETE"
        reason = (
            f"The judge gave no verdict on {plural(count_unjudged(base, new), 'review')}, and that "
            "could change the result. Run the gate again: no review is paid for twice."
        )
    elif verdict in ("STABLE", "UNSTABLE") and (to_settle := _hangs_on_doubts(sample, verdict)):
        verdict, cases = "INCOMPLETE", case_list(sorted({doubt.case for doubt in to_settle}))
        reason = (
            f"The result rests on unsure verdicts on {cases}. "
            "Settle them with `backtest label`, or add a judge, and run the gate again."
        )
        _stop_blocking_on(cases, checks)
    differences = list(differences_in_conduct(base, new))
    if verdict == "STABLE" and (grave := [each for each in differences if each.remedy]):
        verdict, reason = "INCOMPLETE", str(grave[0])
    unevaluated = [f"Case {c.number}: {c.note}" for c in changes if c.transition == "unevaluated"]
    unevaluated += [f"{c.metric}: {c.note.partition(': ')[2]}" for c in checks if not c.evaluated]
    unevaluated += [f"{check.metric}: {check.gap}" for check in checks if check.gap]
    for why, numbers in new.skipped:
        unevaluated += [f"Case {number}: skipped ({why})" for number in numbers if why != "retired"]
    return GateResult(
        verdict=verdict,
        reason=reason,
        baseline_side=_side(base),
        candidate_side=_side(new),
        trials=sample.trials,
        confirming=sample.confirming,
        rules=list(sample.rules),
        provisional=is_provisional(sample.pairs),
        margin=sample.margin(),
        bisect_options=bisect_options,
        checks=checks,
        cases=changes,
        to_settle=to_settle,
        unevaluated=unevaluated,
        warnings=[*(each.what for each in differences), *caveats(base, new)],
    )


def confirm(changes: Sequence[CaseChange], base_again: Run, new_again: Run) -> None:
    """Add further trials of both sides. A transition that they do not repeat was flakiness."""
    repeats = {change.number: change for change in case_changes(base_again, new_again)}
    for change in changes:
        if repeat := repeats.get(change.number):
            change.base += repeat.base
            change.new += repeat.new
            if repeat.transition == "unevaluated":
                change.transition, change.note = "unevaluated", repeat.note
            elif repeat.transition == change.transition:
                change.note = f"reproduced in {len(repeat.new)} more trials of both sides"
            else:
                change.transition, change.note = "flaky", f"a {change.transition} did not reproduce"


def _verdict(sample: Sample) -> tuple[GateStatus, str]:
    checks = sample.checks()
    if errors := count_errors(sample.new):
        return "INCOMPLETE", f"{errors} of the candidate's trials ended in an error."
    if failed := [check.metric for check in checks if check.fails]:
        return "UNSTABLE", f"Blocked by {', '.join(failed)}."
    if errors := count_errors(sample.base):
        return "BASELINE_UNAVAILABLE", f"{errors} of the baseline's trials ended in an error."
    if blocked := [check for check in checks if check.status == "BLOCK"]:
        return "INCOMPLETE", f"{blocked[0].metric} is blocking, and was {blocked[0].note}."
    if sample.wanted():
        return "INCOMPLETE", "It needs further trials to tell. Run the gate again."
    return "STABLE", "No metric blocks."


def _hangs_on_the_judge(sample: Sample, verdict: GateStatus) -> bool:
    """Whether the missing verdicts would give another result, if all went against this one."""
    if not count_unjudged(sample.base, sample.new):
        return False
    kindly = verdict == "UNSTABLE"
    new = leaning(sample.new, kindly=kindly)
    are_the_same_reviews = _side(sample.base).reviews == _side(sample.new).reviews != []
    base = new if are_the_same_reviews else leaning(sample.base, kindly=not kindly)
    return _verdict(Sample(base, new, sample.rules, sample.trials, sample.confirming))[0] != verdict


def _hangs_on_doubts(sample: Sample, verdict: GateStatus) -> list[Doubt]:
    """The unsure verdicts that speak for this result, if it would not hold without them."""
    doubts = list(doubts_for(sample.pairs, passing=verdict == "STABLE"))
    if not doubts:
        return []
    base, new = overturned(sample.base, sample.new, doubts)
    other = _verdict(Sample(base, new, sample.rules, sample.trials, sample.confirming))[0]
    return doubts if other != verdict else []


def _stop_blocking_on(cases: str, checks: Sequence[Check]) -> None:
    for check in checks:
        if check.fails and check.metric in ("regressions", "recall", "margin"):
            check.status = "WARN"
            check.sentence = f"The candidate may be worse, by unsure verdicts on {cases}."
            check.next_step = "Settle them with `backtest label`, and run the gate again."


def _explained_checks(sample: Sample, bisect_options: str | None) -> list[Check]:
    checks = [check.model_copy() for check in sample.checks()]
    rules = {rule.name: rule for rule in sample.rules}
    for check in checks:
        name = check.metric
        check.provisional = name in ("recall", "margin") and is_provisional(sample.pairs)
        if check.status not in ("BLOCK", "WARN"):
            continue
        if name == "margin" and (margin := sample.margin()):
            explain_margin(check, margin, sample.whole_rounds(name))
        elif not check.evaluated:
            check.sentence = f"{name} was {check.note}."
            check.next_step = (
                f"Supply what is missing, or give gate.metrics.{name} the class informational."
                if sample.pairs
                else "Mend the cause of the errors, and run the gate again."
            )
        elif name in MEASURES:
            explain_measure(check, rules[name], sample.whole_rounds(name))
        elif lost := sample.lost():
            is_one_reviewer = sample.base.reviewer.name == sample.new.reviewer.name
            explain_regressions(check, lost, bisect_options, share_history=is_one_reviewer)
        else:
            check.sentence = f"The candidate may have lost cases: {check.gap}."
            check.next_step = "Run the gate again, which confirms or clears them."
    return checks


def _changes(sample: Sample) -> list[CaseChange]:
    firsts = (first_trials(run, sample.trials or 1) for run in (sample.base, sample.new))
    suspected = {x.number for x in case_changes(*firsts) if x.transition == "regression"}
    lost = {after.number for _, after in sample.lost()}
    changes = case_changes(sample.base, sample.new)
    for change in changes:
        if change.transition == "regression":
            confirmed = "reproduced in every further trial" * bool(sample.confirming)
            change.note = confirmed if change.number in lost else "not confirmed by further trials"
        elif change.transition == "flaky" and change.number in suspected:
            change.note = "a regression did not reproduce"
        elif change.transition == "fixed" and len(change.new) == 1:
            change.note = "in one trial, so it may be chance"
    return changes


def _side(run: Run) -> GateSide:
    reused = {t.review: t.reused for case in run.cases for t in case.evaluated if t.review}
    return GateSide(
        reviewer=run.reviewer.name,
        version=run.reviewer.version,
        reviews=list(reused),
        made=len(reused) - sum(reused.values()),
    )
