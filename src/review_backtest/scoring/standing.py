"""Which verdicts stand: labels go on top of the others."""

from collections.abc import Iterable, Sequence

from review_backtest.model.records import CaseResult, ScoredFinding
from review_backtest.model.verdicts import Question, Verdict, without
from review_backtest.reading.repeats import concerns
from review_backtest.scoring.labels import Label, Labels

_NOT_FOLLOWED = Verdict(
    value="unvalidated",
    unsure=True,
    reason="Not yet followed through later commits. The next run does that.",
)


def apply_labels(case: CaseResult, labels: Labels) -> None:
    """Today's labels take the place of any that the case was saved with."""
    for trial in case.trials:
        for findings in (trial.findings, trial.dropped):
            for group in ([findings[at] for at in x] for x in concerns(findings)):
                _label(case, group, labels)
        for finding in trial.findings:
            if not (finding.is_known_bug or finding.verdicts.forward):
                finding.verdicts.forward.append(_NOT_FOLLOWED)
        for finding in trial.dropped:  # they are no part of precision
            finding.verdicts.forward, finding.verdicts.truth = [], []


def _label(case: CaseResult, group: Sequence[ScoredFinding], labels: Labels) -> None:
    own = labels.on(case, group).values()
    theirs = {x.number: labels.on(case, group, x.id).values() for x in case.siblings}
    for finding in group:
        found = finding.verdicts
        found.match = _topped(found.match, own if case.kind == "bug" else (), "match")
        found.forward = _topped(found.forward, own, "forward")
        found.truth = _topped(found.truth, own, "truth")
        for number, given in theirs.items():
            found.siblings[number] = _topped(found.siblings.get(number, []), given, "match")


def _topped(verdicts: list[Verdict], labels: Iterable[Label], question: Question) -> list[Verdict]:
    given = [verdict for label in labels if (verdict := label.verdict(question))]
    # A verdict that an audit drew stays in that sample, though its answer was corrected since.
    audit = any(verdict.audit for verdict in given)
    return [
        *without(verdicts, "label"),
        *(x.model_copy(update={"audit": audit}) for x in given[-1:]),
    ]
