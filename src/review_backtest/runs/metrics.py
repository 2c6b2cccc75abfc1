"""A run's figures, from its cases."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import NormalDist, fmean, median
from typing import get_args

from review_backtest.model.identity import pair_cases
from review_backtest.model.records import CaseResult, ScoredFinding, Trial
from review_backtest.model.run import Audit, Interval, Recall, Run, SincePrevious, Summary
from review_backtest.model.verdicts import Decider, QuestionName, Verdict

_Z = NormalDist().inv_cdf(0.975)
RECALL_BANDS = (0.4, 0.7, ("needs rework", "usable, needs refinement", "good for deployment"))
VALIDATION_BANDS = (0.2, 0.5, ("may be too noisy", "good, some noise", "excellent"))
SIZES = {
    "up to 100 lines": 100,
    "101 to 500 lines": 500,
    "501 to 1,500 lines": 1500,
    "over 1,500 lines": math.inf,
}


def mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are known."""
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def p95(values: Sequence[float]) -> float | None:
    return sorted(values)[math.ceil(0.95 * len(values)) - 1] if values else None


def wilson(share: float, count: int) -> Interval:
    """The 95% Wilson interval. Over hit rates it errs wide, as they vary less than 0 or 1."""
    pull = _Z**2 / count
    centre = (share + pull / 2) / (1 + pull)
    reach = _Z * math.sqrt(share * (1 - share) / count + pull / (4 * count)) / (1 + pull)
    return max(0.0, round(centre - reach, 12)), min(1.0, round(centre + reach, 12))


def band(value: float, bands: tuple[float, float, tuple[str, str, str]]) -> str:
    low, high, names = bands
    value = round(value, 9)  # a mean of thirds can miss 0.7 by a rounding error
    return names[(value >= low) + (value > high)]


def recall_of(cases: Iterable[CaseResult], name: str = "") -> Recall:
    return _share_caught((case.hit_rate for case in cases if case.counts_in_recall), name)


def _share_caught(of_each_case: Iterable[float | None], name: str) -> Recall:
    rates = [rate for rate in of_each_case if rate is not None]
    recall = mean(rates)
    interval = None if recall is None else wilson(recall, len(rates))
    return Recall(name=name, cases=len(rates), recall=recall, interval=interval)


def by_perspective(cases: Sequence[CaseResult]) -> list[Recall]:
    """Recall by expected perspective. A case that expects two counts under both."""
    return recall_by_group(cases, lambda case: case.expected_perspectives)


def recall_by_group(
    cases: Sequence[CaseResult], names: Callable[[CaseResult], Iterable[str]]
) -> list[Recall]:
    groups: dict[str, list[CaseResult]] = {}
    for case in cases:
        if case.counts_in_recall and case.evaluated:
            for name in names(case):
                groups.setdefault(name, []).append(case)
    recalls = (recall_of(members, name) for name, members in groups.items())
    return sorted(recalls, key=lambda group: (-group.cases, group.name))


def by_repository(cases: Sequence[CaseResult], own_name: str) -> list[Recall]:
    names = sorted({case.repository for case in cases}, key=lambda name: name or "")
    recalls = [
        recall_of((case for case in cases if case.repository == name), name or own_name)
        for name in names
    ]
    return recalls if len(recalls) > 1 else []


def by_size(cases: Sequence[CaseResult]) -> list[Recall]:
    groups: dict[str, list[CaseResult]] = {name: [] for name in SIZES}
    for case in cases:
        groups[next(name for name, most in SIZES.items() if case.diff_lines <= most)].append(case)
    return [recall_of(members, name) for name, members in groups.items() if members]


def reviews_of(cases: Iterable[CaseResult]) -> list[Trial]:
    """Each evaluated review once, though two cases on one change both hold it."""
    unique: dict[tuple[str, int], Trial] = {}
    for case in cases:
        for trial in case.evaluated:
            unique.setdefault((case.change.id, trial.number), trial)
    return list(unique.values())


def count_findings(trial: Trial) -> int:
    return sum(finding.duplicate_of is None for finding in trial.findings)


def additional_findings(reviews: Iterable[Trial]) -> list[ScoredFinding]:
    return [finding for trial in reviews for finding in trial.findings if finding.is_additional]


def count_unchecked(reviews: Iterable[Trial]) -> int:
    """The findings that were to be checked against the code, and got no verdict."""
    return sum(not f.truth for f in additional_findings(x for x in reviews if x.verified))


def false_alarm_rate(case: CaseResult) -> float | None:
    if case.kind != "clean":
        return None
    return mean(trial.outcome == "false_alarm" for trial in case.evaluated)


def seen_changes(cases: Iterable[CaseResult]) -> set[str]:
    """A review's defects hold every bug of its change, so one seen case spoils the count."""
    return {case.change.id for case in cases if case.seen}


def mean_defects_found(cases: Sequence[CaseResult]) -> float | None:
    """None if a review lacks its count: a judge fails more often on those that found more."""
    seen = seen_changes(cases)
    bugs = (case for case in cases if case.kind == "bug" and case.change.id not in seen)
    counts = [trial.defects_found for trial in reviews_of(bugs)]
    return None if None in counts else mean(counts)


def summarise(cases: Sequence[CaseResult], target: str = "") -> Summary:
    """`target` is the name of the project's own repository."""
    bugs = [case for case in cases if case.counts_in_recall]
    minor = [case for case in cases if case.kind == "bug" and not case.is_serious_bug]
    minor_rates = [case.catch_rate for case in minor if not case.seen]
    outcomes = Counter(trial.outcome for case in bugs for trial in case.trials)
    summary = Summary(
        cases=len(bugs),
        detected=outcomes["detected"],
        partial=outcomes["partial"],
        missed=outcomes["missed"],
        errors=sum(trial.outcome == "error" for case in cases for trial in case.trials),
        minor_cases=len(minor),
        minor=_share_caught(minor_rates, "minor") if minor else None,
        defects_found=mean_defects_found(cases),
        clean_cases=sum(case.kind == "clean" for case in cases),
        false_alarm_rate=mean(map(false_alarm_rate, cases)),
    )
    if seen := [case for case in cases if case.is_serious_bug and case.seen]:
        summary.seen = _share_caught((case.hit_rate for case in seen), "seen")
        summary.unseen = recall_of(bugs, "unseen")
    summary.unchecked = count_unchecked(reviews_of(cases))
    _add_recall(summary, [case for case in bugs if case.evaluated], target)
    reviews = reviews_of(cases)
    _add_precision(summary, reviews)
    _add_usage(summary, reviews)
    _add_agreement(summary, cases)
    return summary


def _add_recall(summary: Summary, cases: Sequence[CaseResult], target: str) -> None:
    if not cases:
        return
    overall = recall_of(cases)
    summary.evaluated_cases = overall.cases
    summary.recall, summary.recall_interval = overall.recall, overall.interval
    summary.by_repository, summary.by_size = by_repository(cases, target), by_size(cases)
    summary.unsure = sum(trial.unsure for case in cases for trial in case.evaluated)
    summary.recall_range = (
        fmean(fmean(t.outcome == "detected" and not t.unsure for t in c.evaluated) for c in cases),
        fmean(fmean(t.outcome == "detected" or t.unsure for t in c.evaluated) for c in cases),
    )
    summary.pass_at_k = fmean(case.hit_rate != 0 for case in cases)
    # A trial that ended in an error did not catch the bug, so its case is not shown reliable.
    summary.reliable_at_k = fmean(all(t.outcome == "detected" for t in c.trials) for c in cases)
    summary.flaky_cases = [case.number for case in cases if case.hit_rate not in (0, 1)]
    summary.provisional = any(trial.provisional for case in cases for trial in case.evaluated)
    if (
        not (summary.errors or summary.provisional)
        and overall.recall is not None
        and overall.interval
    ):
        summary.recall_band = band(overall.recall, RECALL_BANDS)
        summary.band_is_certain = len({band(end, RECALL_BANDS) for end in overall.interval}) == 1


def _add_precision(summary: Summary, reviews: Sequence[Trial]) -> None:
    findings = additional_findings(reviews)
    summary.findings_per_review = mean(map(count_findings, reviews))
    summary.additional_findings = len(findings)
    summary.validated = sum(finding.forward == "validated" for finding in findings)
    summary.unvalidated = len(findings) - summary.validated
    summary.forward_unsure = sum(finding.forward_unsure for finding in findings)
    summary.validation_chance = mean(finding.forward_chance for finding in findings)
    if truths := Counter(finding.truth for finding in findings if finding.truth):
        summary.defects, summary.nits, summary.wrong = (
            truths[x] for x in ("defect", "nit", "wrong")
        )
    if findings:
        summary.validation_rate = summary.validated / len(findings)
        if not summary.errors:
            summary.validation_band = band(summary.validation_rate, VALIDATION_BANDS)


def _add_usage(summary: Summary, reviews: Sequence[Trial]) -> None:
    costs = [trial.usage.cost for trial in reviews if trial.usage.cost is not None]
    seconds = [trial.usage.seconds for trial in reviews if trial.usage.seconds is not None]
    summary.cost = sum(costs) if costs and len(costs) == len(reviews) else None
    summary.cost_per_review = mean(costs)
    summary.median_seconds = median(seconds) if seconds else None
    summary.p95_seconds = p95(seconds)


def _labelled(cases: Sequence[CaseResult]) -> Iterator[tuple[QuestionName, list[Verdict]]]:
    """The verdicts on each question that a person answered. A repeated finding counts once."""
    for case in cases:
        findings = (f for trial in case.evaluated for f in trial.findings if f.duplicate_of is None)
        for finding in {(f.path, f.line, f.text): f for f in findings}.values():
            for question in get_args(QuestionName):
                verdicts = finding.verdicts.on(question)
                if len(verdicts) > 1 and verdicts[-1].by == "label":
                    yield question, verdicts


def _add_agreement(summary: Summary, cases: Sequence[CaseResult]) -> None:
    """In an audit, `area` and `other` are one answer: neither is the known bug."""
    audited: dict[tuple[QuestionName, Decider], list[bool]] = {}
    for question, (*_, ours, label) in _labelled(cases):
        if label.audit:
            agrees = ours.value == label.value or {ours.value, label.value} == {"area", "other"}
            audited.setdefault((question, ours.by), []).append(agrees)
        else:
            summary.labels += 1
            summary.labels_agreed += ours.value == label.value
    summary.audits = [
        Audit(
            question=question,
            decider=decider,
            labels=len(agreed),
            agreed=sum(agreed),
            interval=wilson(fmean(agreed), len(agreed)),
        )
        for (question, decider), agreed in audited.items()
    ]


def seen_by_either(cases: Sequence[CaseResult], others: Sequence[CaseResult]) -> list[CaseResult]:
    """The cases, marked seen where their partners in another run are.

    Two recalls can be set side by side only if they leave out the same cases.
    """
    return [
        case.model_copy(update={"seen": other.seen}) if other and other.seen else case
        for other, case in pair_cases(others, cases)
        if case
    ]


def change_since(previous: Run, run: Run) -> SincePrevious | None:
    rates = [
        (now.number, before.hit_rate, now.hit_rate)
        for before, now in pair_cases(previous.cases, run.cases)
        if before and now and before.hit_rate is not None and now.hit_rate is not None
        if before.counts_in_recall and now.counts_in_recall
    ]
    if not rates:
        return None
    return SincePrevious(
        run=previous.id,
        shared_cases=len(rates),
        recall_before=fmean(before for _, before, _ in rates),
        recall_now=fmean(now for _, _, now in rates),
        gained=[number for number, before, now in rates if now > before],
        lost=[number for number, before, now in rates if now < before],
        same_version=previous.reviewer.version == run.reviewer.version,
    )
