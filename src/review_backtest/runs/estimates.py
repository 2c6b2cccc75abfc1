"""What a run would have to pay for, and what that is expected to cost."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from review_backtest.cases.suite import Suite
from review_backtest.git.repositories import Repositories
from review_backtest.llm.backends import can_read_a_tree
from review_backtest.llm.ledger import cannot_keep_limit
from review_backtest.llm.model import JudgeChoice, Model
from review_backtest.project.folders import Project
from review_backtest.running.scheduler import Scheduler
from review_backtest.runs.metrics import mean, reviews_of
from review_backtest.runs.saved import past_runs
from review_backtest.runs.setup_summary import describe_setup
from review_backtest.runs.side import Side
from review_backtest.scoring.assessing import Assessor
from review_backtest.staging.seal import describe_change
from review_backtest.support.errors import GitError, ReviewError

_RUNS_FOR_A_PRICE = 10
_USUAL_QUESTIONS, _USUAL_TOKENS = 2, 5000  # about one review, and in each question


@dataclass(frozen=True)
class Plan:
    """What a run would have to pay for. An estimate is None if there is nothing to go by."""

    reviewer: str
    version: str
    cases: int
    reviews: int
    stored: int
    seconds: float | None
    cost: float | None
    faults: list[str]
    setup: dict[str, str] = field(default_factory=dict)  # login, endpoint and so on, in words
    notes: Sequence[str] = ()
    judge: str | None = None
    verify: bool = False
    to_judge: int = 0  # reviews, stored ones among them
    judge_cost: float | None = None
    judge_cost_each: float | None = None
    rough: bool = False  # the cost rests on list prices, and on no review by this reviewer


def plan_of(side: Side) -> Plan:
    """The side's judge must be one that only looks up stored answers."""
    project, suite, scheduler = side.project, side.suite, side.scheduler
    snapshot, ledger, pricing = scheduler.snapshot, scheduler.ledger, scheduler.pricing
    judge, verifies = side.judge, side.assessor.scorer.verifies
    costs = scheduler.estimates()
    rounds = math.ceil(len(costs) / ledger.jobs_for(scheduler.payee))
    to_judge = len(costs) + _unjudged(suite, scheduler, side.assessor) if judge else 0
    review_cost = mean(costs) or pricing.estimate(0)
    each = judge_price(project, judge.choice, verifies, review_cost) if judge else 0
    payees = [scheduler.payee] * bool(costs) + ([judge.payee] if judge and to_judge else [])
    return Plan(
        reviewer=snapshot.name,
        version=snapshot.version,
        cases=len(suite.cases),
        reviews=len(costs),
        stored=len(scheduler.results),
        seconds=total([pricing.seconds] * rounds),
        cost=total(costs),
        faults=list(_faults(project, side.assessor.reader.repositories, suite, scheduler)),
        setup=describe_setup(project, snapshot),
        notes=[*snapshot.notes, *(cannot_keep_limit(x) for x in payees if not x.has_price)],
        judge=judge.choice.name if judge else None,
        verify=verifies,
        to_judge=to_judge,
        judge_cost=total([each] * to_judge),
        judge_cost_each=each,
        rough=bool(costs) and pricing.is_guess,
    )


def total(estimates: Iterable[float | None]) -> float | None:
    """Unknown if any part is."""
    parts = list(estimates)
    return None if None in parts else math.fsum(filter(None, parts))


def judge_price(
    project: Project, choice: JudgeChoice, verifies: bool, review_cost: float | None
) -> float | None:
    """Dollars for judging one review: by the last run that paid this judge, else by its prices.

    Until it is known, an agent's session to verify a review is taken to cost what the review did.
    """
    judge = Model(choice, project.root, project.judge_answers, stored_only=True)
    plain = total([judge.estimate(_USUAL_TOKENS)] * _USUAL_QUESTIONS)
    for run in islice(past_runs(project), _RUNS_FOR_A_PRICE):
        if (use := run.judge) and use.name == choice.name and use.cost and use.asked:
            calls = (use.asked + use.reused) / max(1, len(reviews_of(run.cases)))
            if run.verified == verifies:
                return use.cost / use.asked * calls
            plain = plain or (None if run.verified else use.cost / use.asked * calls)
    if not verifies:
        return plain
    return total([plain, review_cost if can_read_a_tree(judge.config) else plain])


def _unjudged(suite: Suite, scheduler: Scheduler, assessor: Assessor) -> int:
    """The stored reviews on which the judge still has a question to answer."""
    work = [
        (case, {n: x for (key, n), x in scheduler.results.items() if key == case.change.id})
        for case in suite.cases
        if case.number not in suite.faults
    ]
    cases = (assessor.scorer.score(assessor.read(*each)) for each in work if each[1])
    return len({t.review for case in cases for t in case.trials if t.unjudged or t.error})


def _faults(
    project: Project, repositories: Repositories, suite: Suite, scheduler: Scheduler
) -> Iterator[str]:
    to_review = {change for change, _ in scheduler.missing}
    for case in suite.cases:
        try:
            if case.number in suite.faults:
                yield suite.faults[case.number]
            elif case.change.id in to_review:
                limit = project.config.limits.diff_bytes
                describe_change(repositories[case.repository], case.change, limit)
        except (GitError, ReviewError) as error:
            yield f"Case {case.number}: {error}"
