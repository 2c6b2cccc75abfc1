"""The five sentences that a run's page and its results file open with."""

from review_backtest.deciding.measures import MEASURES
from review_backtest.model.run import Run
from review_backtest.reports.wording import span
from review_backtest.support.amounts import dollars, duration, percent, plural

_WIDE = 0.3  # an interval this wide cannot tell a good reviewer from a poor one


def headline(run: Run) -> list[str]:
    """Each can be read by someone who has never used backtest."""
    told = (_caught(run), _found_besides(run), _noise(run), _cost(run), f"Next, {next_step(run)}")
    return [f"{sentence}." for sentence in told]


def _caught(run: Run) -> str:
    s, who = run.summary, f"The reviewer “{run.reviewer.name}”"
    if s.recall is None:
        why = "its own files give every bug away" if s.seen else "no bug that counts was evaluated"
        return f"{who} could not be measured, as {why}"
    bugs = plural(s.evaluated_cases, "serious past bug" if s.minor_cases else "past bug")
    bugs += " that its files do not give away" * bool(s.seen)
    if run.trials == 1:
        told = f"{s.detected} of {bugs} ({percent(s.recall)})"
    else:
        told = f"{percent(s.recall)} of {bugs}, over {run.trials} reviews of each"
    if run.only_missed:
        return f"{who} caught {told}, but it had missed all of them before, so this is not its rate"
    doubts = {
        "that is an estimate which no judge has checked": s.provisional,
        "only part of the suite was run": run.selection,
        f"it leaves out {plural(s.errors, 'failed review')}": s.errors,
    }
    doubt = ", and ".join(text for text, holds in doubts.items() if holds)
    sure = f"so its true rate is probably {span(s.recall_interval)}"
    return f"{who} caught {told}, {sure}" + f"; {doubt}" * bool(doubt)


def _found_besides(run: Run) -> str:
    s = run.summary
    if s.findings_per_review is None:
        return "Nothing else was found, as no review finished"
    told = "It raised no other concern"
    if s.additional_findings:
        told = (
            f"In all it raised {plural(s.additional_findings, 'other concern')}, and later commits "
            f"addressed {s.validated or 'none'} of them"
        )
        if s.validated and (s.validation_rate or 0) <= (s.validation_chance or 0):
            told += ", which is no more than chance would give"
    if s.defects_found is not None:
        told += f"; a review finds {s.defects_found:.1f} real defects on average, known ones too"
    if run.live_defects:
        told += f"; a model confirmed {plural(len(run.live_defects), 'defect')} in today's code"
    return told


def _noise(run: Run) -> str:
    s, noise = run.summary, MEASURES["noise"].of(run.cases)
    if noise is None:
        return "Its noise is unknown"
    told = (
        f"An average review has {noise:.1f} comments that nothing bears out, though they need "
        "not be wrong"
        if noise
        else "Something bears out every comment that it made"
    )
    if s.false_alarm_rate is not None:
        clean = plural(s.clean_cases, "change")
        rate = s.false_alarm_rate
        alarms = f"an alarm on {percent(rate)} of" if rate else "no alarm on"
        told += f", and it raised {alarms} {clean} with no known bug"
    return told


def _cost(run: Run) -> str:
    cost, seconds = run.summary.cost_per_review, run.summary.median_seconds
    time = f"typically takes {duration(seconds)}"
    if cost is None:
        return "What a review costs was not reported" + f"; it {time}" * (seconds is not None)
    return f"A review costs {dollars(cost)}" + f" and {time}" * (seconds is not None)


def next_step(run: Run) -> str:
    """The first of these that applies. What spoils the figures comes before what acts on them."""
    s = run.summary
    low, high = s.recall_interval or (0, 1)
    steps = {
        "run it again to finish, as it stopped early": run.stopped,
        "mend what made reviews fail, and run again": s.errors,
        "run the whole suite with `backtest run`": run.selection,
        "set up a judge, a model that checks the verdicts": s.provisional and not run.judge,
        "run it again, so that the judge checks the rest": s.provisional,
        "settle the unsure verdicts with `backtest label`": s.unsure,
        "check the defects that are still in the code": run.live_defects,
        "add cases with `backtest mine`, as these are too few to decide on": high - low > _WIDE,
        "have `backtest improve` propose and test edits from the misses": s.recall != 1,
        "guard this result in CI with `backtest gate`": True,
    }
    return next(step for step, applies in steps.items() if applies)
