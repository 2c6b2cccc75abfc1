"""The final test's figures and conclusion, from the two versions' runs on the held-out cases."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

from review_backtest.deciding.compare import Pair, case_changes
from review_backtest.deciding.defects import counts_by_change
from review_backtest.deciding.gate.checks import Check, check_measure
from review_backtest.deciding.gate.rules import Rule
from review_backtest.deciding.measures import MEASURES
from review_backtest.deciding.significance import paired_interval
from review_backtest.improving.acceptance import Paired, shift_of, verdict_on
from review_backtest.improving.record import Group, Improvement
from review_backtest.model.records import CaseResult
from review_backtest.model.run import Run
from review_backtest.runs.metrics import recall_of
from review_backtest.support.amounts import case_list, plural
from review_backtest.support.errors import IncompleteError


def weigh(result: Improvement, before: Run, after: Run, rules: Sequence[Rule]) -> None:
    """Fill in the record. Both runs are whole, and of the same cases."""
    # The search never saw these cases, even if an edit happens to resemble one's learning.
    olds, news = (
        [x.model_copy(update={"seen": None}) for x in run.cases] for run in (before, after)
    )
    pairs = list(zip(olds, news, strict=True))
    hits = _hits(pairs)
    recall = shift_of(hits)
    counts = counts_by_change(pairs)
    result.defects_found = shift_of([Paired(at, *each) for at, each in enumerate(counts)])
    result.checks = list(_checks(rules, olds, news))
    is_over_a_limit = any(check.fails for check in result.checks)
    verdict_by = partial(verdict_on, defects=result.defects_found, is_over_a_limit=is_over_a_limit)
    if after.judge and len({verdict_by(shift_of(_hits(pairs, x))) for x in ("old", "new")}) > 1:
        failures = (x for run in (before, after) if run.judge for x in run.judge.failures)
        raise IncompleteError(
            f"the result turns on verdicts that the judge did not give: {next(failures, '')}"
        )
    result.verdict = verdict_by(recall)
    result.provisional = any(t.provisional for case in (*olds, *news) for t in case.trials)
    if not recall:
        return
    result.held_out = Group(
        before=recall_of(olds),
        after=recall_of(news),
        change=recall.change,
        interval=paired_interval([case.after - case.before for case in hits]),
        p_value=recall.p_value,
        gain_shown=recall.gain_shown,
        provisional=result.provisional,
        cases=case_changes(before, after),
    )


def _hits(pairs: Sequence[Pair], favoured: str | None = None) -> list[Paired]:
    """If a side is `favoured`, every outcome that no judge decided falls its way."""

    def rate(case: CaseResult, side: str) -> Fraction:
        caught = [
            side == favoured if favoured and trial.provisional else trial.outcome == "detected"
            for trial in case.trials
        ]
        return Fraction(sum(caught), len(caught))

    return [
        Paired(new.change.id, rate(old, "old"), rate(new, "new"))
        for old, new in pairs
        if new.counts_in_recall
    ]


def _checks(
    rules: Sequence[Rule], olds: Sequence[CaseResult], news: Sequence[CaseResult]
) -> Iterator[Check]:
    """By the gate's rules, with noise and cost on and no bar that the skill already misses."""
    for rule in rules:
        if rule.name in MEASURES and rule.name not in ("recall", "defects_found"):
            if rule.name in ("noise", "cost") and rule.kind == "informational":
                rule = replace(rule, kind="optimization")
            if check_measure(rule, olds, olds).status in ("WARN", "BLOCK"):
                rule = replace(rule, kind="optimization", threshold=None)
            if (check := check_measure(rule, olds, news)).evaluated:
                yield check


def conclude(result: Improvement) -> str:
    """What the held-out cases say about a patch."""
    if not (group := result.held_out):
        return "No gain is shown: no case could be held out. Add cases that the skill has not seen."
    sentences = [_verdict(result, group)]
    if lost := [case.number for case in group.cases if case.transition == "regression"]:
        sentences.append(f"It missed {case_list(lost)}, which your own version caught.")
    if earlier := result.held_out_uses - 1:
        sentences.append(
            f"These cases had already tested {plural(earlier, 'other version')}. Each test is "
            "another chance of a false gain, so add new cases."
        )
    return " ".join(sentences)


def _verdict(result: Improvement, group: Group) -> str:
    defects = result.defects_found
    rose = {"recall": group.gain_shown, "defects found": defects and defects.gain_shown}
    gains = " and ".join(name for name, is_shown in rose.items() if is_shown)
    if result.verdict == "gain":
        return f"The gain in {gains} holds on the held-out cases, which the search never saw."
    if result.verdict == "trade-off":
        costs = (
            f"{x.metric} went from {x.baseline} to {x.value}" for x in result.checks if x.fails
        )
        return (
            f"There is a gain in {gains}, but at a price: {', and '.join(costs)}. That is over "
            "the limit, which gate.metrics in backtest/config.yaml can change."
        )
    if result.verdict == "worse":
        return "No gain is shown: the patch did clearly worse on the held-out cases."
    if group.change and group.change > 0:
        return (
            "No gain is shown: recall rose on the held-out cases, but chance could explain it "
            f"(p={group.p_value:.2g})."
        )
    moved = "fell" if group.change else "did not move"
    return f"No gain is shown: recall {moved} on the held-out cases."
