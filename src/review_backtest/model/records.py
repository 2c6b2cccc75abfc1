"""A case, its trials and their findings, as the run record of `run.py` stores them."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, computed_field, model_validator

from review_backtest.model.flat_keys import WithVerdicts
from review_backtest.model.identity import CaseId, Change
from review_backtest.model.verdicts import QuestionName
from review_backtest.support.files import digest
from review_backtest.support.usage import Usage

Severity = Literal["critical", "important", "minor"]
# A clean case has no bug to find: its trials are `quiet`, or a `false_alarm`.
Outcome = Literal["detected", "partial", "missed", "error", "quiet", "false_alarm"]


class Span(BaseModel, frozen=True):
    """A stretch of a stored review: `Stored.texts()[file][start:end]`."""

    file: str
    start: int
    end: int

    def shared(self, other: Self) -> int:
        """How many characters are in both."""
        both = min(self.end, other.end) - max(self.start, other.start)
        return max(0, both) if self.file == other.file else 0


class Finding(BaseModel):
    """One concern in a review, as it was read."""

    path: str | None = None
    line: int | None = None
    end_line: int | None = None
    severity: Severity | None = None
    perspective: str | None = None
    title: str = ""
    text: str  # title and body
    span: Span | None = None  # where the review says it
    duplicate_of: int | None = None  # an index into the same list

    @property
    def location(self) -> str:
        lines = f":{self.line}" if self.line else ""
        return f"{self.path}{lines}{f'-{self.end_line}' if self.end_line else ''}" * bool(self.path)

    @property
    def is_serious(self) -> bool:
        """Important or above. A finding with no severity is not held to the floor."""
        return self.severity != "minor"

    def is_rated_enough_for(self, bug: Severity | None) -> bool:
        """Any rating catches a minor bug."""
        return self.is_serious or bug == "minor"

    @property
    def key(self) -> str:
        """A hash of its place and its words, whatever the layout and markup around them."""
        return digest(self.path, self.line, re.findall(r"[^\W_]+", self.text.casefold()))


class ScoredFinding(WithVerdicts, Finding):
    """A finding with its verdicts."""

    aliases: list[str] = []  # in records without spans: other keys by which a label may know it
    subagents: list[str] = []  # those whose reports in the transcript hold it

    @property
    def is_additional(self) -> bool:
        """Whether it counts toward precision."""
        return self.duplicate_of is None and self.forward is not None


class Conduct(BaseModel):
    """What happened in a review, as far as its transcript tells."""

    model: str | None = None  # the one that answered
    departure: str | None = None  # how that differs from the reviewer as it was resolved
    denied: list[str] = []  # tools and commands
    posted: bool | None = None  # to the pull request. False if it only printed its review
    triggered: bool | None = None  # of a workflow: whether a pull request would have started it


class Trial(BaseModel):
    """One review of one case."""

    number: int = 1
    outcome: Outcome = "error"
    error: str | None = None
    unsure: bool = False  # an unsure verdict decides whether it is `detected`
    provisional: bool = False  # its outcome rests on the offline scorer alone
    # What the judge was to decide or to read, and gave no answer on.
    unjudged: list[QuestionName | Literal["reading"]] = []
    reading_in_doubt: bool = False  # the offline reader may have lost or invented a finding
    has_unscored_text: bool = False  # such as a summary, which only a judge would have read
    evidence: int | None = None  # the index of the finding behind the outcome
    notes: str = ""  # why it was missed or partial
    findings: list[ScoredFinding] = []
    dropped: list[ScoredFinding] = []  # withdrawn by the reviewer itself
    warnings: list[str] = []
    usage: Usage = Usage()
    review: str | None = None  # its folder, relative to the project
    review_hash: str = ""  # of its text, which its findings' spans point into
    reviewed_at: datetime | None = None
    reused: bool = False  # taken from the store, so not paid for by this run
    isolation: str | None = None
    conduct: Conduct = Conduct()
    subagents: dict[str, Usage] = {}  # what each took, as far as the transcript tells
    verified: bool = False  # its other findings were to be checked against the code
    judged: bool = False  # a judge was to decide its matches, and its forward verdicts with defects
    defects_found: int | None = None  # known bugs caught, and other defects that were later fixed

    @property
    def review_key(self) -> object:
        """The same for one review in every run that took it from the store."""
        return self.review, self.reviewed_at

    def without_findings(self) -> "Trial":
        """A small copy, since the findings of hundreds of runs would fill the memory."""
        return self.model_copy(update={"findings": [], "dropped": []})

    def is_verified_defect(self, finding: ScoredFinding) -> bool:
        """Such a finding is neither noise nor a false alarm."""
        return self.verified and finding.truth == "defect"

    def is_noise(self, finding: ScoredFinding) -> bool:
        is_borne_out = finding.forward == "validated" or self.is_verified_defect(finding)
        return finding.is_additional and not is_borne_out


class Sibling(BaseModel):
    """Another bug case on the same change. Its reviews are this case's too."""

    number: int
    id: CaseId
    description: str = ""
    severity: Severity | None = None


class SuiteCase(BaseModel):
    """A case as the suite has it, with its commits resolved. No run changes it."""

    model_config = ConfigDict(frozen=True)

    number: int
    title: str = ""
    kind: Literal["bug", "clean"] = "bug"
    source: str = ""
    description: str = ""
    expected_perspectives: list[str] = []
    holdout: bool = False
    severity: Severity | None = None  # of its bug
    bug_commit: str  # in full, unless the hash was faulty
    fix_commit: str | None = None
    change: Change = Change("")  # what was reviewed; its head is `bug_commit`
    siblings: list[Sibling] = []
    pattern_type: str = "unclassified"
    code_is_gone: bool = False  # no file that its fix changed is left on the default branch

    @computed_field  # type: ignore[prop-decorator]
    @property
    def repository(self) -> str | None:
        return self.change.repository

    @property
    def id(self) -> CaseId:
        return CaseId(self.bug_commit, self.fix_commit, self.change.base, self.title)

    @property
    def is_serious_bug(self) -> bool:
        """A minor bug is counted on a line of its own, and decides nothing about recall."""
        return self.kind == "bug" and self.severity != "minor"


class CaseResult(SuiteCase):
    """A run's row for one case: the case as it was, what reports show of it, and its trials."""

    model_config = ConfigDict(frozen=False)

    scored_as: str = ""  # a hash of the case, the rules and the judge that gave its verdicts
    bug_subject: str = ""
    fix_subject: str = ""
    diff_lines: int = 0  # that the change adds and removes, outside of generated files
    bug_diff: str = ""  # these two are excerpts for reports, and say so where they are cut
    fix_diff: str = ""
    rewritten_lines: dict[str, list[int]] = {}  # by the fix, numbered as the change left them
    files: list[str] = []  # the source files that the fix changed
    faulty_files: list[str] = []  # where the reviewer could have seen the bug
    later_commits: int | None = None
    too_recent: bool = False  # too little has happened since for forward validation to tell
    seen: str | None = None  # how the reviewer's files give the answer away
    taught: bool = False  # it is seen because the reviewer holds what was learnt from missing it
    entries_cut: int = 0  # from the staged knowledge base
    root_cause: str | None = None  # why it was not always caught
    trials: list[Trial] = []

    @model_validator(mode="after")
    def _fields_of_an_older_record(self) -> Self:
        if "change" not in self.model_fields_set:
            self.change = Change(self.bug_commit, title=self.bug_subject)
        if "taught" not in self.model_fields_set:
            self.taught = (self.seen or "").endswith("its learning")
        return self

    @property
    def evaluated(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.outcome != "error"]

    @property
    def counts_in_recall(self) -> bool:
        """A case that the reviewer has seen would flatter it, so it is counted apart."""
        return self.is_serious_bug and not self.seen

    @property
    def hit_rate(self) -> float | None:
        """The catch rate of a serious bug."""
        return self.catch_rate if self.is_serious_bug else None

    @property
    def catch_rate(self) -> float | None:
        """The share of evaluated trials that detected the bug. None if there is no such thing."""
        if self.kind == "clean" or not (trials := self.evaluated):
            return None
        return sum(trial.outcome == "detected" for trial in trials) / len(trials)


_Case = TypeVar("_Case", bound=SuiteCase)


def with_siblings(cases: Iterable[_Case], among: Iterable[SuiteCase]) -> list[_Case]:
    """Each bug case that lists no siblings gets the other bug cases of `among` on its change."""
    on_change: dict[str, list[Sibling]] = {}
    for case in (case for case in among if case.kind == "bug"):
        sibling = Sibling.model_validate(case, from_attributes=True)
        on_change.setdefault(case.change.id, []).append(sibling)

    def linked(case: _Case) -> _Case:
        others = [x for x in on_change.get(case.change.id, []) if x.number != case.number]
        lacks_them = others and case.kind == "bug" and not case.siblings
        return case.model_copy(update={"siblings": others}) if lacks_them else case

    return list(map(linked, cases))
