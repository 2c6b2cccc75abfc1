"""People's verdicts, which have the last word: `backtest/labels.yaml`."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import yaml
from pydantic import field_validator, model_validator

from review_backtest.model.identity import CaseId, find_case
from review_backtest.model.records import CaseResult, Finding, ScoredFinding, Sibling
from review_backtest.model.verdicts import Forward, Match, Question, Truth, Verdict
from review_backtest.reading.repeats import concerns
from review_backtest.support.errors import BacktestError
from review_backtest.support.files import append_text, locked, read_text, write_atomic
from review_backtest.support.yamlfile import Settings, YamlFile

_HEADER = """\
# Verdicts added by `backtest label`. Edit or remove any entry: the last one wins.
# match: same, area or other. forward: validated or unvalidated, with the commit that addressed it.
# truth: defect, nit or wrong.
"""
# YAML also counts U+0085, U+2028 and U+2029 as the end of a line.
_AFTER_YAML_BREAK = re.compile(rb"(?<=\n)|(?<=\r)(?!\n)|(?<=\xc2\x85)|(?<=\xe2\x80[\xa8\xa9])")


class Label(Settings):
    bug: str
    fix: str | None = None
    base: str | None = None
    case: str | None = None  # its title, which tells it from others on the same change
    only_this_title: bool = False  # nothing else told it from another, which may since be gone
    finding: str  # its `finding_key`
    about: str = ""  # only for whoever reads the file
    match: Match | None = None
    forward: Forward | None = None
    commit: str | None = None
    truth: Truth | None = None
    audit: bool = False  # given on a random sample, with the verdicts hidden
    note: str = ""

    @field_validator(
        "bug", "fix", "base", "finding", "match", "forward", "commit", "truth", mode="before"
    )
    @classmethod
    def _in_lower_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("bug", "fix", "base", "finding", "commit")
    @classmethod
    def _is_hash(cls, value: str) -> str:
        if not re.fullmatch("[0-9a-f]{7,64}", value):
            raise ValueError(f"'{value}' is not a hash of 7 or more hex digits")
        return value

    @model_validator(mode="after")
    def _is_consistent(self) -> "Label":
        if problem := _contradiction(self.match, self.forward, self.commit, self.truth):
            raise ValueError(problem)
        return self

    def verdict(self, question: Question) -> Verdict | None:
        if not (value := getattr(self, question)):
            return None
        reason = f"Labelled: {self.note}" if self.note else "Labelled."
        commit = self.commit if question == "forward" else None
        return Verdict(value=value, by="label", reason=reason, commit=commit, audit=self.audit)

    def is_for(self, wanted: CaseId, among: Sequence[CaseResult | Sibling]) -> bool:
        """`among` are all the cases on the change. A label with a title is for one alone."""
        named = CaseId(self.bug, self.fix, self.base, self.case)
        if self.case is None:
            return named.closeness(wanted) == max(named.closeness(x.id) for x in among) > 0
        if self.only_this_title and wanted.title != self.case:
            return False
        found = find_case(named, among)
        return found is not None and found.id == wanted


def _contradiction(
    match: Match | None, forward: Forward | None, commit: str | None, truth: Truth | None
) -> str | None:
    if not (match or forward or truth):
        return "a label needs a 'match', a 'forward' or a 'truth' verdict"
    if match == "same" and (forward or truth):
        return f"the known bug ('same') has no '{'forward' if forward else 'truth'}' verdict"
    if commit and forward != "validated":
        return "a 'commit' goes only with the verdict 'validated'"
    return None


def finding_key(finding: Finding) -> str:
    return finding.key


class Labels:
    def __init__(self, labels: Iterable[Label] = ()) -> None:
        self._by_finding: dict[str, list[tuple[int, Label]]] = defaultdict(list)
        for position, label in enumerate(labels):
            self._by_finding[label.finding].append((position, label))

    @classmethod
    def read(cls, path: Path) -> "Labels":
        return cls(_labels_in(YamlFile.read(path)) if path.exists() else ())

    def on(
        self, case: CaseResult, group: Sequence[ScoredFinding], about: CaseId | None = None
    ) -> dict[int, Label]:
        """The labels on a finding or its duplicates, by their places in the file, in order.

        They are those for `case`, or else for the sibling that `about` names.
        """
        if not self._by_finding:
            return {}
        keys = {key for finding in group for key in (finding_key(finding), *finding.aliases)}
        found = sorted(entry for key in keys for entry in self._by_finding.get(key, ()))
        among: list[CaseResult | Sibling] = [case, *case.siblings]
        among.sort(key=lambda each: each.number)
        return {at: label for at, label in found if label.is_for(about or case.id, among)}

    def is_shared(self, case: CaseResult) -> bool:
        """Whether a label on this case's known bug fits a sibling just as well."""
        groups = ([f] for trial in case.trials for f in trial.findings)
        return any(
            label.match and at in self.on(case, group, sibling.id)
            for group in groups
            for at, label in self.on(case, group).items()
            for sibling in case.siblings
        )

    def truth_of(self, keys: Iterable[str]) -> Truth | None:
        """The last word on whether any of these findings is true, in whatever case."""
        found = sorted(entry for key in set(keys) for entry in self._by_finding.get(key, ()))
        return next((label.truth for _, label in reversed(found) if label.truth), None)


def _labels_in(file: YamlFile) -> list[Label]:
    if file.data is None or file.root is None:
        return []
    if not isinstance(file.data, list):
        raise file.fault([], "should be a list. Begin each label with '- bug:'.")
    # Every value as typed: YAML would take a hash such as 0123456 for an octal number.
    typed = yaml.constructor.BaseConstructor().construct_document(file.root)
    labels = []
    for index, (entry, data) in enumerate(zip(typed, file.data, strict=True)):
        if isinstance(data, dict):
            data = {key: entry.get(key) for key, value in data.items() if value is not None}
        labels.append(file.check(Label, data, [index]))
    return labels


def _in_vain(case: CaseResult, finding: ScoredFinding, label: Label) -> str | None:
    if label.match and case.kind == "clean":
        return f"Case {case.number} is a clean change, with no known bug to match"
    is_of_others = label.forward or label.truth
    if is_of_others and not label.match and finding.match == "same":
        return "this finding counts as the known bug. If it is not, add --match area or other"
    if is_of_others and finding.other_case is not None:
        return f"this finding counts as the bug of Case {finding.other_case}. Label it there"
    return None


def _with_duplicates(case: CaseResult, finding: ScoredFinding) -> list[ScoredFinding]:
    key = finding_key(finding)
    groups = (
        [trial.findings[at] for at in group]
        for trial in case.trials
        for group in concerns(trial.findings)
    )
    return [each for group in groups if key in map(finding_key, group) for each in group] or [
        finding
    ]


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
) -> None:
    """Append a label, keeping all that the file holds. The same one twice in a row is one."""
    if problem := _contradiction(match, forward, commit, truth):
        raise BacktestError(f"Nothing was saved: {problem}.")
    about = " ".join(f"{finding.location} {finding.title or finding.text}".split())[:160]
    fields: dict[str, object] = {"bug": case.bug_commit, "fix": case.fix_commit}
    has_twin = any(case.id.closeness(sibling.id) for sibling in case.siblings)
    fields |= {"base": case.change.base, "case": case.title, "only_this_title": has_twin}
    fields |= {"finding": finding_key(finding)}
    fields |= {"about": about, "match": match, "forward": forward, "commit": commit}
    fields |= {"truth": truth, "audit": audit, "note": note}
    given = {name: value for name, value in fields.items() if value}
    entry = yaml.safe_dump([given], sort_keys=False, allow_unicode=True, width=200)
    with locked(path):
        before = read_text(path) if path.exists() else ""
        file = YamlFile.parse(before, path)
        earlier = Labels(_labels_in(file)).on(case, _with_duplicates(case, finding))
        entry = textwrap.indent(entry, " " * (file.root.start_mark.column if file.root else 0))
        try:
            label = _labels_in(YamlFile.parse(f"{before}\n{entry}", path))[-1]
        except BacktestError as error:
            raise BacktestError(f"Nothing was saved. With the label added, {error}") from None
        if problem := _in_vain(case, finding, label):
            raise BacktestError(f"Nothing was saved: {problem}.")
        if [label] != list(earlier.values())[-1:]:
            append_text(path, entry, header=_HEADER)


def remove_labels(
    path: Path, case: CaseResult, finding: ScoredFinding, *, last_only: bool = False
) -> int:
    """Take a finding's labels out of the file, and no other line. Returns how many they were."""
    if not path.exists():
        return 0
    with locked(path):
        file = YamlFile.read(path)
        labels = _labels_in(file)
        theirs = list(Labels(labels).on(case, _with_duplicates(case, finding)))
        theirs = theirs[-1:] if last_only else theirs
        if not theirs or not file.root:
            return 0
        lines = _AFTER_YAML_BREAK.split(path.read_bytes())
        for node in (file.root.value[at] for at in theirs):
            end = node.value[-1][1].end_mark  # of its last value, so that a comment below stays
            first = node.start_mark.line - (
                b"-" not in lines[node.start_mark.line][: node.start_mark.column + 3]
            )
            for number in range(first, end.line + bool(end.column)):
                lines[number] = b""
        rest = b"".join(lines)
        kept = [label for at, label in enumerate(labels) if at not in theirs]
        try:
            is_sound = _labels_in(YamlFile.parse(rest.decode("utf-8-sig"), path)) == kept
        except BacktestError:
            is_sound = False
        if not is_sound:
            raise file.fault([theirs[-1]], "this label shares its lines. Remove it in an editor.")
        write_atomic(path, rest)
    return len(theirs)
