"""People's verdicts, which have the last word: which finding each is on, and giving them."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import product
from pathlib import Path

from review_backtest.model.identity import CaseId
from review_backtest.model.records import CaseResult, ScoredFinding, Sibling, Trial
from review_backtest.model.verdicts import Forward, Match, QuestionName, Truth, Verdict, without
from review_backtest.project.folders import Project
from review_backtest.reading.repeats import concerns
from review_backtest.scoring.label_file import (
    Label,
    append_label,
    contradiction,
    read_labels,
    remove_entries,
)
from review_backtest.scoring.label_places import (
    Place,
    findings_at,
    places_in_saved_runs,
)
from review_backtest.support.errors import BacktestError
from review_backtest.support.files import locked

Given = dict[int, Label]  # by their positions in the file

# What is so of a passage if it is so of one part of it. The other answers speak of every part.
_YES: dict[QuestionName, str] = {"match": "same", "forward": "validated", "truth": "defect"}
_NOT_FOLLOWED = Verdict(
    value="unvalidated",
    unsure=True,
    reason="Not yet followed through later commits. The next run does that.",
)
_MIXED = {
    "unsure": True,
    "reason": "Labelled in parts, and its rating may be that of a part which is not the bug.",
}


class Labels:
    """A label is on each finding with the same place and words, in any review of its case.

    Where the review that it was given on is now split another way, it is on what lies in its span.
    """

    def __init__(
        self, labels: Iterable[Label] = (), places: Mapping[str, Collection[Place]] = {}
    ) -> None:
        """`places` are for the labels that have none of their own, by their findings' keys."""
        self._all, self._places = list(labels), places
        self._by_commit: dict[str, Given] = defaultdict(dict)
        for position, label in enumerate(self._all):
            self._by_commit[label.bug[:7]][position] = label

    @classmethod
    def of(cls, project: Project) -> "Labels":
        labels = read_labels(project.labels_file)
        return cls(
            labels, places_in_saved_runs(project, {x.finding for x in labels if not x.place})
        )

    def for_case(self, case: CaseResult, about: CaseId | None = None) -> Given:
        """Those for `case`, or else for the sibling that `about` names."""
        among: list[CaseResult | Sibling] = [case, *case.siblings]
        among.sort(key=lambda each: each.number)
        on_commit = self._by_commit.get(case.bug_commit[:7], {})
        return {at: x for at, x in on_commit.items() if x.is_for(about or case.id, among)}

    def place(self, given: Given, trial: Trial, sibling: int | None = None) -> list[Given]:
        """Those on each finding or its duplicates. The withdrawn findings come last.

        `sibling` is the number of the case that they were given for, if that is another.
        """
        findings = [*trial.findings, *trial.dropped]
        placed: list[Given] = [{} for _ in findings]
        keys = [{finding.key, *finding.aliases} for finding in findings] if given else []
        for position, label in given.items():
            same = [at for at, own in enumerate(keys) if label.finding in own]
            for at in same:
                placed[at][position] = label
            for place in () if same else self._places_in(trial, label):
                parts = {at: findings[at] for at in findings_at(place, findings)}
                for at, share in _shared_out(label, parts, sibling).items():
                    placed[at][position] = share
        placed = [self._merged(own, trial) for own in placed]
        first_dropped = len(trial.findings)
        dropped = ([first_dropped + at for at in group] for group in concerns(trial.dropped))
        for group in (*concerns(trial.findings), *dropped) if given else ():
            shared = dict(sorted({k: x for at in group for k, x in placed[at].items()}.items()))
            for at in group:
                placed[at] = shared
        return placed

    def _places_in(self, trial: Trial, label: Label) -> list[Place]:
        places = [label.place] if label.place else self._places.get(label.finding, ())
        return [place for place in places if place.review == trial.review_hash]

    def _are_apart(self, trial: Trial, one: Label, other: Label) -> bool:
        pairs = list(product(self._places_in(trial, one), self._places_in(trial, other)))
        return bool(pairs) and not any(a.overlaps(b) for a, b in pairs)

    def may_borrow_rating(self, finding: ScoredFinding, given: Given, trial: Trial) -> bool:
        """Whether it joins a passage labelled as the bug to one labelled as another problem."""
        labels = [self._all[at] for at in given if self._all[at].match]
        standing = [
            label
            for at, label in enumerate(labels)
            if all(self._are_apart(trial, label, later) for later in labels[at + 1 :])
        ]
        same = {label.finding for label in standing if label.match == "same"}
        is_mixed = bool(same) and any(label.match != "same" for label in standing)
        return is_mixed and same.isdisjoint({finding.key, *finding.aliases})

    def _merged(self, given: Given, trial: Trial) -> Given:
        """Where two labelled passages became one finding, a no to one leaves a yes to the other."""

        def overruled(label: Label) -> set[QuestionName]:
            others = (other for other in given.values() if self._are_apart(trial, label, other))
            return {question for other in others for question in _yeses(other)} - _yeses(label)

        if len(given) < 2:
            return given
        return {at: _without(label, overruled(label)) for at, label in given.items()}

    def on(self, case: CaseResult, finding: ScoredFinding) -> Given:
        """Those on a finding, or on one with the same words in any trial of the case."""
        given, key = self.for_case(case), finding.key
        found = {at: label for at, label in given.items() if label.finding == key}
        for trial in case.trials if given else ():
            for other, own in zip(trial.findings, self.place(given, trial), strict=False):
                found |= own if own and other.key == key else {}
        return dict(sorted(found.items()))

    def unplaced(self, case: CaseResult) -> Iterator[Label]:
        """Those that count for nothing, unless they are known to be on some other review."""
        given = self.for_case(case)
        if not (given and case.evaluated):
            return
        used = [{at for own in self.place(given, x) for at in own} for x in case.evaluated]
        for position, label in given.items():
            is_known = label.place or label.finding in self._places
            if any(
                position not in own and self._places_in(trial, label)
                for trial, own in zip(case.evaluated, used, strict=True)
            ) or not (is_known or any(position in own for own in used)):
                yield label

    def is_shared(self, case: CaseResult) -> bool:
        """Whether a label on this case's known bug fits a sibling just as well."""
        theirs = {at for sibling in case.siblings for at in self.for_case(case, sibling.id)}
        both = {at: x for at, x in self.for_case(case).items() if x.match and at in theirs}
        return any(any(self.place(both, trial)) for trial in case.trials)

    def truth_of(self, keys: Collection[str]) -> Truth | None:
        """The last word on whether any of these findings is true, in whatever case."""
        return next((x.truth for x in reversed(self._all) if x.truth and x.finding in keys), None)


def _yeses(label: Label) -> set[QuestionName]:
    return {question for question, yes in _YES.items() if getattr(label, question) == yes}


def _shared_out(label: Label, parts: Mapping[int, ScoredFinding], sibling: int | None) -> Given:
    """A yes to a passage that is now several findings is on one of them.

    That is the one of which the judge or the scorer says so too, and else the first of `parts`.
    """

    def agrees(question: QuestionName, at: int) -> bool:
        found = parts[at].verdicts
        given = found.on(question)
        if question == "match" and sibling is not None:
            given = found.siblings.get(sibling, [])
        return any(x.value == _YES[question] for x in without(given, "label")[-1:])

    holders = {x: max(parts, key=partial(agrees, x), default=None) for x in _yeses(label)}
    return {at: _without(label, [x for x in holders if holders[x] != at]) for at in parts}


def _without(label: Label, questions: Collection[str]) -> Label:
    return label.model_copy(update=dict.fromkeys(questions)) if questions else label


def apply_labels(case: CaseResult, labels: Labels) -> None:
    """Today's labels take the place of any that the case was saved with."""
    own = labels.for_case(case)
    theirs = {sibling.number: labels.for_case(case, sibling.id) for sibling in case.siblings}
    for trial in case.trials:
        findings = [*trial.findings, *trial.dropped]
        for finding, given in zip(findings, labels.place(own, trial), strict=True):
            found = finding.verdicts
            _put_on_top(found.match, given if case.kind == "bug" else {}, "match")
            rating_decides = finding.is_serious and case.severity != "minor"
            is_the_bug = finding.match == "same"
            if is_the_bug and rating_decides and labels.may_borrow_rating(finding, given, trial):
                found.match[-1] = found.match[-1].model_copy(update=_MIXED)
            _put_on_top(found.forward, given, "forward")
            _put_on_top(found.truth, given, "truth")
        for number, of_sibling in theirs.items():
            placed = labels.place(of_sibling, trial, number)
            for finding, given in zip(findings, placed, strict=True):
                _put_on_top(finding.verdicts.siblings.setdefault(number, []), given, "match")
        for finding in trial.findings:
            if not (finding.verdicts.forward or finding.is_known_bug):
                finding.verdicts.forward.append(_NOT_FOLLOWED)
        for finding in trial.dropped:  # they are no part of precision
            finding.verdicts.forward, finding.verdicts.truth = [], []


def _put_on_top(verdicts: list[Verdict], labels: Given, question: QuestionName) -> None:
    given = [verdict for label in labels.values() if (verdict := label.verdict(question))]
    # A verdict that an audit drew stays in that sample, though its answer was corrected since.
    audit = any(verdict.audit for verdict in given)
    last = [verdict.model_copy(update={"audit": audit}) for verdict in given[-1:]]
    verdicts[:] = without(verdicts, "label") + last


def save_label(
    path: Path,
    case: CaseResult,
    finding: ScoredFinding,
    *,
    match: Match | None = None,
    forward: Forward | None = None,
    commit: str | None = None,
    truth: Truth | None = None,
    note: str = "",
    audit: bool = False,
) -> str | None:
    """Append a label, and return its id. The same one twice in a row is one, and gets None."""
    if problem := contradiction(match, forward, commit, truth):
        raise BacktestError(f"Nothing was saved: {problem}.")
    about = " ".join(f"{finding.location} {finding.title or finding.text}".split())[:160]
    said = {"match": match, "forward": forward, "commit": commit, "truth": truth}
    fields = {**said, "about": about, "note": note, "audit": audit, **_target(case, finding)}
    fields = {name: value for name, value in fields.items() if value}
    label = Label.model_construct(None, **fields)
    if problem := _in_vain(case, finding, label):
        raise BacktestError(f"Nothing was saved: {problem}.")
    with locked(path):
        last = list(Labels(read_labels(path)).on(case, finding).values())[-1:]
        if [label.model_dump(exclude={"id"})] == [x.model_dump(exclude={"id"}) for x in last]:
            return None
        append_label(path, fields | {"id": (label_id := secrets.token_hex(6))})
    return label_id


def _target(case: CaseResult, finding: ScoredFinding) -> dict[str, object]:
    """The keys that say which case and which finding a label is on."""
    has_twin = any(case.id.closeness(sibling.id) for sibling in case.siblings)
    keys: dict[str, object] = {"case": case.title, "only_this_title": has_twin}
    keys |= {"bug": case.bug_commit, "fix": case.fix_commit, "base": case.change.base}
    keys["finding"] = finding.key
    trial = next((x for x in case.trials if any(f is finding for f in x.findings)), None)
    if trial and (place := Place.of(finding, trial)):
        span = f"{place.span.file}:{place.span.start}-{place.span.end}"
        keys |= {"review": place.review, "span": span, "line": place.line}
    return keys


def _in_vain(case: CaseResult, finding: ScoredFinding, label: Label) -> str | None:
    if label.match and case.kind == "clean":
        return f"Case {case.number} is a clean change, with no known bug to match"
    is_of_others = label.forward or label.truth
    if is_of_others and not label.match and finding.match == "same":
        return "this finding counts as the known bug. If it is not, add --match area or other"
    if is_of_others and finding.other_case is not None:
        return f"this finding counts as the bug of Case {finding.other_case}. Label it there"
    return None


def remove_labels(
    project: Project, case: CaseResult, finding: ScoredFinding, *, last_only: bool = False
) -> int:
    """Take a finding's labels out of the file. Returns how many they were."""
    if not (path := project.labels_file).exists():
        return 0
    with locked(path):
        theirs = list(Labels.of(project).on(case, finding))
        remove_entries(path, theirs := theirs[-1:] if last_only else theirs)
    return len(theirs)


def remove_label(path: Path, label_id: str) -> bool:
    """Take out the entry that `save_label` gave this id, and say whether it was still there."""
    if not (label_id and path.exists()):
        return False
    with locked(path):
        found = [at for at, label in enumerate(read_labels(path)) if label.id == label_id]
        remove_entries(path, found)
    return bool(found)
