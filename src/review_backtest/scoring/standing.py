"""Which verdicts stand: labels go on top of the others, and the flat fields show the last."""

from collections.abc import Iterable, Sequence

from review_backtest.model.records import CaseResult, ScoredFinding
from review_backtest.model.verdicts import Question, Verdict, without
from review_backtest.reading.repeats import concerns
from review_backtest.scoring.labels import Label, Labels

_NOT_MATCHED = Verdict(value="other")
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
            _show(finding, is_withdrawn=False)
        for finding in trial.dropped:
            _show(finding, is_withdrawn=True)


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


def _show(finding: ScoredFinding, *, is_withdrawn: bool) -> None:
    found = finding.verdicts
    match = found.match[-1] if found.match else _NOT_MATCHED
    named = (n for n, x in found.siblings.items() if x and x[-1].value == "same")
    other_case = None if match.value == "same" else next(named, None)
    is_additional = not (is_withdrawn or match.value == "same" or other_case is not None)
    shown: dict[str, object] = {
        "match": match.value,
        "unsure": match.unsure,
        "match_score": next((v.score for v in found.match if v.score is not None), 0.0),
        "match_reason": match.reason,
        "match_by": match.by,
        "match_quote": match.quote,
        "match_before_label": _before_label(found.match),
        "other_case": other_case,
        **_forward((found.forward or [_NOT_FOLLOWED]) if is_additional else []),
    }
    truth = found.truth[-1] if found.truth and is_additional else None
    shown |= {"truth": truth and truth.value, "truth_by": truth and truth.by}
    shown |= {
        "truth_reason": truth.reason if truth else "",
        "truth_quote": truth.quote if truth else "",
    }
    for name, value in shown.items():
        setattr(finding, name, value)


def _forward(verdicts: list[Verdict]) -> dict[str, object]:
    first, last = (verdicts[0], verdicts[-1]) if verdicts else (Verdict(value=""),) * 2
    # A label may name no commit, or give its hash in short.
    named = next((v.commit for v in reversed(verdicts) if v.commit), None)
    known = [*first.candidates, *(v.commit for v in verdicts if v.commit)]
    commit = next((x for x in known if named and x.startswith(named)), None)
    commit = commit if last.value == "validated" else None
    candidates = [*filter(None, [commit]), *first.candidates]
    return {
        "forward": last.value or None,
        "forward_commit": commit,
        "forward_subject": next(
            (v.subject for v in verdicts if commit and v.commit == commit), None
        ),
        "forward_candidates": list(dict.fromkeys(candidates))[: max(len(first.candidates), 5)],
        "forward_unsure": last.unsure,
        "forward_reason": last.reason,
        "forward_by": last.by,
        "forward_chance": first.chance,
        "forward_before_label": _before_label(verdicts),
    }


def _before_label(verdicts: list[Verdict]) -> str | None:
    return verdicts[-2].value if len(verdicts) > 1 and verdicts[-1].by == "label" else None
