"""What to do next, from one run's own misses, errors and noise."""

from collections import Counter
from collections.abc import Iterator, Sequence

from review_backtest.model.records import CaseResult
from review_backtest.model.run import Run
from review_backtest.runs import why_missed as causes
from review_backtest.runs.hot_spots import by_pattern, folders_of, stands_out
from review_backtest.runs.metrics import (
    VALIDATION_BANDS,
    additional_findings,
    false_alarm_rate,
    recall_of,
    reviews_of,
)
from review_backtest.support.amounts import percent, plural
from review_backtest.support.markdown import one_line

LIMIT = 6
_NAMED_CASES = 5
_ENOUGH_FINDINGS = 10  # below this, a validation rate says too little to act on
# A bug that the reviewer has already found once is likelier to be won than one it never saw.
_NEARLY_CAUGHT = 1.5

Advice = tuple[float, str]  # about how many cases it could win, and the sentence

_REMEDIES = {
    causes.RATED_LOW: "Tighten the severity rules: the bug was found but rated too low in {}.",
    causes.DROPPED: "Make the fact-check disprove a finding before it drops one: it dropped the "
    "real bug in {}.",
    causes.FLAKY: "Turn what the good trials noticed into an explicit check: the bug was caught "
    "in only some trials of {}.",
    causes.OTHER_CONCERN: "Have the reviewer go on after its first concern in a function: it "
    "raised another one at the faulty lines in {}.",
}


def recommend(run: Run) -> list[str]:
    """At most `LIMIT` plain sentences, most valuable first. What spoils the figures leads."""
    missed = [case for case in run.cases if case.hit_rate not in (None, 1)]
    advice = [
        *_by_cause(missed),
        *_by_pattern(run, missed),
        *_hot_spot(run, missed),
        *_noise(run),
    ]
    ranked = [text for _, text in sorted(advice, key=lambda item: -item[0])]
    return [*_what_spoils_the_figures(run), *ranked][:LIMIT]


def _what_spoils_the_figures(run: Run) -> Iterator[str]:
    failed = [case for case in run.cases if len(case.evaluated) < len(case.trials)]
    if failed:
        errors = Counter(t.error for case in failed for t in case.trials if t.outcome == "error")
        cause = one_line(errors.most_common(1)[0][0] or "no cause was given", 160).rstrip(".")
        yield (
            f"Mend the errors in {_named(failed)} and run again: recall leaves those trials out. "
            f"{'The commonest' if len(errors) > 1 else 'The cause'}: {cause}."
        )
    if seen := [case for case in run.cases if case.seen and case.hit_rate]:
        yield (
            f"Judge the reviewer on unseen cases: its own files give away {_named(seen)}, "
            "so a catch there proves nothing."
        )


def _by_cause(missed: Sequence[CaseResult]) -> Iterator[Advice]:
    for cause, remedy in _REMEDIES.items():
        if cases := [case for case in missed if case.root_cause == cause]:
            weight = 1 if cause == causes.OTHER_CONCERN else _NEARLY_CAUGHT
            yield _lost(cases) * weight, remedy.format(_named(cases))
    lacking: dict[str, list[CaseResult]] = {}
    for case in missed:
        if case.root_cause == causes.NO_PERSPECTIVE:
            lacking.setdefault(case.expected_perspectives[0], []).append(case)
    for name, cases in lacking.items():
        text = f"Add a perspective for {name}: the skill has none, and missed {_named(cases)}."
        yield _lost(cases) * _NEARLY_CAUGHT, text


def _by_pattern(run: Run, missed: Sequence[CaseResult]) -> Iterator[Advice]:
    overall = recall_of(run.cases)
    weak = {group.name: group for group in by_pattern(run.cases) if stands_out(group, overall)}
    groups: dict[str, list[CaseResult]] = {}
    for case in missed:
        # Advice on what to teach must not come from the cases that are to test the teaching.
        if case.root_cause not in (causes.RATED_LOW, causes.DROPPED) and not case.holdout:
            pattern = case.pattern_type if case.pattern_type in weak else "unclassified"
            groups.setdefault(pattern, []).append(case)
    if cases := groups.pop("unclassified", None):
        text = f"Read the fix and the learning for {_named(cases)}, to see what to check."
        yield _lost(cases) / len(missed) / 2, text
    for pattern, cases in groups.items():
        wanted = Counter(name for case in cases for name in case.expected_perspectives)
        where = f" to {wanted.most_common(1)[0][0]}" if wanted else ""
        alike = weak[pattern].cases
        share = f", of {alike} such bugs" if alike > len(cases) else ""
        text = f"Add {pattern} checks{where}: the reviewer let through {_named(cases)}{share}."
        yield _lost(cases), text


def _hot_spot(run: Run, missed: Sequence[CaseResult]) -> Iterator[Advice]:
    for spot in run.hot_spots[:1]:
        # A folder with no commit in a year may be gone, and the top folder is no place to point at.
        if spot.commits and spot.folder.rpartition(":")[2] != ".":
            cases = [case for case in missed if spot.folder in folders_of(case)]
            text = (
                f"Keep a person's review on changes in {spot.folder}/: "
                f"{plural(spot.bugs, 'past bug')}, "
                f"{plural(spot.commits, 'commit')} in the last year, and recall of "
                f"{percent(spot.recall)}."
            )
            yield _lost(cases) / 2, text  # it guards a folder, but makes the reviewer no better


def _noise(run: Run) -> Iterator[Advice]:
    if alarms := [case for case in run.cases if false_alarm_rate(case)]:
        text = (
            "Raise the bar for an Important finding: the reviewer gave one on a change with no "
            f"known bug in {_named(alarms)}."
        )
        yield sum(false_alarm_rate(case) or 0 for case in alarms), text
    reviews = reviews_of(case for case in run.cases if not case.too_recent)
    findings = [
        finding
        for trial in reviews
        for finding in additional_findings([trial])
        if finding.forward == "validated" or not trial.is_verified_defect(finding)
    ]
    noise = [finding for finding in findings if finding.forward == "unvalidated"]
    validated = len(findings) - len(noise)
    if len(findings) >= _ENOUGH_FINDINGS and validated / len(findings) < VALIDATION_BANDS[0]:
        text = (
            f"Look for noise: later commits addressed {validated} of {len(findings)} additional "
            "findings."
        )
        sources = Counter(finding.perspective for finding in noise if finding.perspective)
        for name, count in sources.most_common(1):
            text += f" Start with {one_line(name, 60)}, which gave {count} of the rest."
        yield 1, text


def _lost(cases: Sequence[CaseResult]) -> float:
    return sum(1 - (case.hit_rate or 0) for case in cases)


def _named(cases: Sequence[CaseResult]) -> str:
    if len(cases) == 1:
        title = one_line(cases[0].title, 70)
        return f"Case {cases[0].number}" + (f" ({title})" if title else "")
    names = [str(case.number) for case in cases[:_NAMED_CASES]]
    if len(cases) > _NAMED_CASES:
        names.append(f"{len(cases) - _NAMED_CASES} more")
    return f"Cases {', '.join(names[:-1])} and {names[-1]}"
