"""What each perspective and each subagent of a reviewer contributes, and what it costs."""

from collections.abc import Iterable, Sequence

from review_backtest.model.records import CaseResult, ScoredFinding, Trial
from review_backtest.model.run import Earnings
from review_backtest.reading.repeats import concerns
from review_backtest.runs.metrics import reviews_of

UNNAMED = "not named"


def earnings(cases: Sequence[CaseResult]) -> list[Earnings]:
    """Those that caught most come first. Empty if no finding says who made it."""
    rows: dict[str, Earnings] = {}
    for trial in reviews_of(cases):
        for group in concerns(trial.findings):
            first = trial.findings[group[0]]
            for name in _makers(trial.findings[at] for at in group):
                row = rows.setdefault(name, Earnings(name=name))
                row.findings += 1
                row.validated += first.forward == "validated"
                row.defects += first.truth == "defect"
                row.nits += first.truth == "nit"
                row.wrong += first.truth == "wrong"
        _add_usage(rows, trial)
    for case in cases:
        findings = (finding for trial in case.evaluated for finding in trial.findings)
        catchers = _makers(f for f in findings if f.match == "same" and f.is_serious)
        for name in catchers:
            row = rows.setdefault(name, Earnings(name=name))
            row.caught.append(case.number)
            row.caught_alone += [case.number] * (len(catchers) == 1)
    if rows.keys() <= {UNNAMED}:
        return []
    return sorted(rows.values(), key=lambda x: (x.name == UNNAMED, -len(x.caught), x.name))


def _makers(findings: Iterable[ScoredFinding]) -> set[str]:
    """The subagents that reported a finding, else the perspective that the review gives it."""
    return {name for f in findings for name in f.subagents or [f.perspective or UNNAMED]}


def _add_usage(rows: dict[str, Earnings], trial: Trial) -> None:
    """A subagent that found nothing has a row too: it costs all the same."""
    for name, usage in trial.subagents.items():
        row = rows.setdefault(name, Earnings(name=name))
        if usage.input_tokens is not None or usage.output_tokens is not None:
            row.tokens = (row.tokens or 0) + (usage.input_tokens or 0) + (usage.output_tokens or 0)
        if usage.cost is not None:
            row.cost = (row.cost or 0) + usage.cost
