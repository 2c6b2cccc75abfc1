"""`backtest/labels.yaml`: its entries, and adding or removing one with no other line changed."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import yaml
from pydantic import field_validator, model_validator

from review_backtest.model.identity import CaseId, find_case
from review_backtest.model.records import CaseResult, Sibling, Span
from review_backtest.model.verdicts import Forward, Match, QuestionName, Truth, Verdict
from review_backtest.scoring.label_places import Place
from review_backtest.support.errors import BacktestError
from review_backtest.support.files import append_text, read_text, write_atomic
from review_backtest.support.yamlfile import Settings, YamlFile

_HEADER = """\
# Verdicts added by `backtest label`. Edit or remove any entry: the last one wins.
# match: same, area or other. forward: validated or unvalidated, with the commit that addressed it.
# truth: defect, nit or wrong.
"""
# YAML also counts U+0085, U+2028 and U+2029 as the end of a line.
_AFTER_YAML_BREAK = re.compile(rb"(?<=\n)|(?<=\r)(?!\n)|(?<=\xc2\x85)|(?<=\xe2\x80[\xa8\xa9])")
_SPAN = re.compile(r"(.*):(\d{1,12})-(\d{1,12})")


class Label(Settings):
    id: str = ""  # tells one entry from another that says the same
    bug: str
    fix: str | None = None
    base: str | None = None
    case: str | None = None  # its title, which tells it from others on the same change
    only_this_title: bool = False  # nothing else told it from another, which may since be gone
    finding: str  # its key
    review: str | None = None  # with `span`: where its words are, however the review is split
    span: str | None = None
    line: str | None = None
    about: str = ""  # only for whoever reads the file
    match: Match | None = None
    forward: Forward | None = None
    commit: str | None = None
    truth: Truth | None = None
    audit: bool = False  # given on a random sample, with the verdicts hidden
    note: str = ""

    @field_validator(
        *("bug", "fix", "base", "finding", "review", "match", "forward", "commit", "truth"),
        mode="before",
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

    @field_validator("span")
    @classmethod
    def _is_span(cls, value: str) -> str:
        if not _SPAN.fullmatch(value):
            raise ValueError(f"'{value}' is not like review.md:120-340. It may be left out")
        return value

    @model_validator(mode="after")
    def _is_consistent(self) -> "Label":
        if problem := contradiction(self.match, self.forward, self.commit, self.truth):
            raise ValueError(problem)
        return self

    @property
    def place(self) -> Place | None:
        if not (self.review and (found := _SPAN.fullmatch(self.span or ""))):
            return None
        span = Span(file=found[1], start=int(found[2]), end=int(found[3]))
        return Place(review=self.review, span=span, line=self.line)

    def verdict(self, question: QuestionName) -> Verdict | None:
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


def contradiction(
    match: Match | None, forward: Forward | None, commit: str | None, truth: Truth | None
) -> str | None:
    if not (match or forward or truth):
        return "a label needs a 'match', a 'forward' or a 'truth' verdict"
    if match == "same" and (forward or truth):
        return f"the known bug ('same') has no '{'forward' if forward else 'truth'}' verdict"
    if commit and forward != "validated":
        return "a 'commit' goes only with the verdict 'validated'"
    return None


def read_labels(path: Path) -> list[Label]:
    return _labels_in(YamlFile.read(path)) if path.exists() else []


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


def append_label(path: Path, fields: Mapping[str, object]) -> None:
    """Hold `locked`. The entry is one line, so a merge that keeps both sides cannot mix up two."""
    before = read_text(path) if path.exists() else ""
    root = YamlFile.parse(before, path).root
    entry = f"{' ' * (root.start_mark.column if root else 0)}- {_on_one_line(fields)}\n"
    try:
        _labels_in(YamlFile.parse(f"{before}\n{entry}", path))
    except BacktestError as error:
        raise BacktestError(f"Nothing was saved. With the label added, {error}") from None
    append_text(path, entry, header=_HEADER)


def _on_one_line(fields: Mapping[str, object]) -> str:
    def written(value: object) -> str:
        if re.fullmatch(r"\w+", str(value), re.ASCII) and value not in ("null", "Null", "NULL"):
            return "true" if value is True else str(value)
        return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=math.inf).strip()

    return "{" + ", ".join(f"{name}: {written(value)}" for name, value in fields.items()) + "}"


def remove_entries(path: Path, positions: Collection[int]) -> None:
    """Hold `locked`."""
    file = YamlFile.read(path) if positions else None
    if not (file and file.root):
        return
    lines = _AFTER_YAML_BREAK.split(path.read_bytes())
    for node in (file.root.value[at] for at in positions):
        end = node.value[-1][1].end_mark  # of its last value, so that a comment below stays
        first = node.start_mark.line - (
            b"-" not in lines[node.start_mark.line][: node.start_mark.column + 3]
        )
        for number in range(first, end.line + bool(end.column)):
            lines[number] = b""
    rest = b"".join(lines)
    kept = [label for at, label in enumerate(_labels_in(file)) if at not in positions]
    try:
        is_sound = _labels_in(YamlFile.parse(rest.decode("utf-8-sig"), path)) == kept
    except BacktestError:
        is_sound = False
    if not is_sound:
        raise file.fault([max(positions)], "this label shares its lines. Remove it in an editor.")
    write_atomic(path, rest)
