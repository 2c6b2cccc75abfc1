"""Whether what happened in both sides' reviews lets the gate pass on their figures."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from review_backtest.model.identity import pair_cases
from review_backtest.model.records import Conduct
from review_backtest.model.run import Run


class Difference(NamedTuple):
    what: str
    remedy: str = ""  # without one it is only a warning

    def __str__(self) -> str:
        return f"{self.what} {self.remedy}".strip()


def differences_in_conduct(base: Run, new: Run) -> Iterator[Difference]:
    olds, news = _conducts(base), _conducts(new)
    for side, conducts in (("baseline", olds), ("candidate", news)):
        for departure in dict.fromkeys(filter(None, (each.departure for each in conducts))):
            yield Difference(
                f"For the {side}, {departure}.",
                "Give it the `model` that really answers, or replace its reviews with "
                "`backtest run --fresh`.",
            )
    if models := _other_models(base, new):
        what = f"The baseline was answered by {models[0]}, and the candidate by {models[1]}."
        stamp = base.reviewer.model_stamp
        if stamp and stamp == new.reviewer.model_stamp:
            yield Difference(
                what,
                "Both ask for the same model, so the change alone was not tested. Check out the "
                "baseline and use `backtest run --fresh`, or delete its reviews.",
            )
        elif not (stamp and new.reviewer.model_stamp):
            yield Difference(what)
    posted = [{x.posted for x in side} - {None} for side in (olds, news)]
    has_stopped_posting = posted == [{True}, {False}]
    if has_stopped_posting and base.reviewer.name == new.reviewer.name:
        yield Difference(
            "The baseline posted its reviews, and the candidate none, so nobody would see them.",
            "Let it post again.",
        )
    if [{x.triggered for x in side} for side in (olds, news)] == [{True}, {False}]:
        yield Difference(
            "A pull request starts the baseline's job, and not the candidate's.",
            "Restore its trigger or its `if`." * (base.reviewer.name == new.reviewer.name),
        )
    if always := _always_denied(news, olds):
        yield Difference(
            f"The candidate was denied {always} in every review, and the baseline in none.",
            "Allow that, or take it out of the reviewer's instructions.",
        )
    if always := _always_denied(olds, news):
        yield Difference(
            f"The baseline was denied {always} in every review, and the candidate in none."
        )


def _conducts(run: Run) -> list[Conduct]:
    """One for each review, which several cases may share."""
    trials = (trial for case in run.cases for trial in case.evaluated)
    return list({trial.review or id(trial): trial.conduct for trial in trials}.values())


def _other_models(base: Run, new: Run) -> tuple[str, str] | None:
    """Those of the first case on which the sides had no model in common."""
    for before, after in pair_cases(base.cases, new.cases):
        if before and after:
            olds, news = (
                {trial.conduct.model for trial in case.evaluated if trial.conduct.model}
                for case in (before, after)
            )
            if olds and news and olds.isdisjoint(news):
                return min(olds), min(news)
    return None


def _always_denied(side: Sequence[Conduct], other: Sequence[Conduct]) -> str:
    """Any agent tries something now and then that it may not, so one review shows nothing."""
    if len(side) < 2 or not other:
        return ""
    always = set(side[0].denied).intersection(*(each.denied for each in side))
    return ", ".join(f"`{x}`" for x in sorted(always.difference(*(x.denied for x in other))))
