"""What the judge is expected to cost."""

from itertools import islice

from review_backtest.llm.backends import can_read_a_tree
from review_backtest.llm.model import JudgeChoice
from review_backtest.llm.port import priced
from review_backtest.project.folders import Project
from review_backtest.runs.metrics import reviews_of
from review_backtest.runs.saved import past_runs

_RUNS_FOR_A_PRICE = 10


_USUAL_TOKENS = 8000, 600  # in and out, for one review


def judge_price(
    project: Project, choice: JudgeChoice, verifies: bool, review_cost: float | None
) -> float | None:
    """Dollars for judging one review: by the last run that paid this judge, else by its prices.

    Until it is known, an agent's session to verify a review is taken to cost what the review did.
    """
    plain = priced(choice.config, *_USUAL_TOKENS, None).cost
    for run in islice(past_runs(project), _RUNS_FOR_A_PRICE):
        if (use := run.judge) and use.name == choice.name and use.cost and use.asked:
            calls = (use.asked + use.reused) / max(1, len(reviews_of(run.cases)))
            if run.verified == verifies:
                return use.cost / use.asked * calls
            plain = plain or (None if run.verified else use.cost / use.asked * calls)
    if not verifies or plain is None:
        return plain
    checking = review_cost if can_read_a_tree(choice.config) else plain
    return None if checking is None else plain + checking
