"""The run record: one versioned document that every report is drawn from.

Released records must open in every later release, so a new field needs a default, and a changed
meaning needs a new `FORMAT` and a migration. That holds for its cases too, in `records.py`.
"""

from datetime import date, datetime
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from review_backtest.model.records import CaseResult, Finding
from review_backtest.model.rows import Per, RunColumns, rows_of
from review_backtest.model.verdicts import Decider, QuestionName

FORMAT = 1


Interval = tuple[float, float]


class Recall(BaseModel):
    """Recall over some of the cases."""

    name: str = ""
    cases: int
    recall: float | None
    interval: Interval | None = None


class Audit(BaseModel):
    """How often one decider agreed with labels on a random sample of one question."""

    question: QuestionName
    decider: Decider
    labels: int
    agreed: int
    interval: Interval


class Summary(BaseModel):
    """A run's figures. Outcomes are counted in trials."""

    cases: int = 0  # those that count in recall, even if they ended in an error
    detected: int = 0
    partial: int = 0
    missed: int = 0
    errors: int = 0
    recall: float | None = None
    evaluated_cases: int = 0
    recall_interval: Interval | None = None
    recall_range: Interval | None = None  # if every unsure verdict fell one way, or the other
    provisional: bool = False  # an outcome rests on the offline scorer alone, so there is no band
    recall_band: str | None = None
    band_is_certain: bool = False  # the whole interval lies in the band
    unsure: int = 0
    pass_at_k: float | None = None
    reliable_at_k: float | None = None
    flaky_cases: list[int] = []
    seen: Recall | None = None
    unseen: Recall | None = None
    by_repository: list[Recall] = []  # empty unless the cases are from several
    by_size: list[Recall] = []  # of the change, from small to large
    minor_cases: int = 0  # those of a minor bug, which are in none of the figures above but errors
    minor: Recall | None = None  # how often those were named, at any rating
    defects_found: float | None = None  # the mean for a review of a bug case

    findings_per_review: float | None = None
    additional_findings: int = 0
    validated: int = 0
    unvalidated: int = 0
    forward_unsure: int = 0
    validation_rate: float | None = None
    validation_chance: float | None = None
    validation_band: str | None = None

    clean_cases: int = 0
    false_alarm_rate: float | None = None
    # Of the additional findings that were checked against the code. None if none was.
    defects: int | None = None
    nits: int | None = None
    wrong: int | None = None
    unchecked: int = 0  # those that were to be checked, and got no verdict

    labels: int = 0  # corrections, which people make where they doubt, and so a biased sample
    labels_agreed: int = 0
    audits: list[Audit] = []

    cost: float | None = None  # of all its reviews, whenever they were paid for
    cost_per_review: float | None = None
    median_seconds: float | None = None
    p95_seconds: float | None = None


class SincePrevious(BaseModel):
    """This run against the reviewer's previous one, on the cases that both evaluated."""

    run: str
    shared_cases: int
    recall_before: float
    recall_now: float
    gained: list[int] = []
    lost: list[int] = []
    same_version: bool = False
    differences: list[str] = []  # in how the two were scored, where that could not be levelled


class HotSpot(BaseModel):
    folder: str
    bugs: int
    commits: int  # in the last year of the history
    recall: float
    risk: float  # from 0 to 1, against the run's worst folder


class Sighting(BaseModel):
    """Where a review reported a defect."""

    run: str | None = None  # None for the run that lists it
    reviewer: str
    case: int
    trial: int
    finding: int  # its place in the review, from 1
    key: str  # by which labels know it


class LiveDefect(Finding):
    """A verified defect, checked again on the default branch, with its place there."""

    repository: str | None = None
    reason: str = ""
    quote: str = ""
    sightings: list[Sighting]


class Earnings(BaseModel):
    """What one perspective or subagent contributed to a run."""

    name: str
    caught: list[int] = []  # cases
    caught_alone: list[int] = []
    findings: int = 0
    validated: int = 0
    defects: int = 0
    nits: int = 0
    wrong: int = 0
    tokens: int | None = None
    cost: float | None = None


class Skipped(BaseModel):
    """The numbers of the cases that were not run."""

    drafts: list[int] = []
    retired: list[int] = []
    untraced: list[int] = []


class Coverage(BaseModel):
    """How many of one repository's fixes, in the period that was mined, are active cases."""

    repository: str | None = None
    since: date
    until: date
    paths: list[str] = []  # if only the fixes to these were mined
    fixes: int
    cases: int
    left_out: dict[str, int] = {}  # the other fixes, by reason, most first

    @property
    def share(self) -> float:
        return self.cases / self.fixes if self.fixes else 0

    @property
    def sentence(self) -> str:
        where = f" of {self.repository}" if self.repository else ""
        where += f" in {', '.join(self.paths)}" if self.paths else ""
        return (
            f"The suite stands for {self.cases} of the {self.fixes} fixes ({self.share:.0%})"
            f"{where} from {self.since} to {self.until}."
        )


class JudgeUse(BaseModel):
    name: str
    model: str | None = None  # the one that answered, where its program chooses that
    automatic: bool = False  # it is the reviewer's own program, and not named in the config
    asked: int = 0
    reused: int = 0
    failures: list[str] = []  # in a run: of reading and judging its reviews
    cost: float | None = None


class ReviewerInfo(BaseModel):
    name: str
    version: str
    kind: str = ""
    model_stamp: str | None = None  # a hash of all that chooses its model, where that is known
    perspectives: list[str] = []


class Run(BaseModel):
    """All trials of one reviewer on a set of cases."""

    format: int = FORMAT
    id: str = ""
    target: str = ""
    created_at: datetime | None = None
    reviewer: ReviewerInfo
    scorer_version: int
    suite_version: str
    history_tip: str  # of the first repository
    repository_tips: dict[str, str] = {}  # of those under `repositories` that its cases are in
    trials: int = 1
    selection: str | None = None  # the options that narrowed the suite, if any did
    only_missed: bool = False  # the cases are the earlier misses, so recall says little
    stopped: str | None = None  # why the run ended before its last review
    spent: float | None = None  # by this run itself, the judge included
    judge: JudgeUse | None = None
    verified: bool = False  # it was made with --verify
    summary: Summary = Field(default_factory=Summary)
    skipped: Skipped = Field(default_factory=Skipped)
    coverage: list[Coverage] = []  # of the whole suite, whichever of its cases were run
    previous: SincePrevious | None = None
    folder_commits: dict[str, int] = {}  # in the last year, for the folders of its cases
    hot_spots: list[HotSpot] = []
    earnings: list[Earnings] = []
    live_defects: list[LiveDefect] | None = None  # None if they were not looked for
    live_unchecked: int = 0  # findings that may be live too, as the judge could not check them
    overruled_defects: list[LiveDefect] = []  # they would be live, but for a label
    recommendations: list[str] = []
    notes: list[str] = []  # warnings from the making of the run, which its cases do not show
    warnings: list[str] = []  # the notes, and what `derive` finds
    cases: list[CaseResult] = []

    @model_validator(mode="after")
    def _fields_of_an_older_record(self) -> Self:
        if "only_missed" not in self.model_fields_set:
            self.only_missed = "--only-missed" in (self.selection or "")
        if "folder_commits" not in self.model_fields_set:
            self.folder_commits = {spot.folder: spot.commits for spot in self.hot_spots}
        return self

    @property
    def tips(self) -> tuple[str, dict[str, str]]:
        """Runs with the same tips saw the same later commits."""
        return self.history_tip, self.repository_tips

    def rows(self, per: Per = "trial") -> list[dict[str, Any]]:
        """One flat row for each trial or finding, as `backtest export` has them."""
        of_run = RunColumns(self.id or None, self.reviewer.name, self.reviewer.version)
        return list(rows_of(of_run, self.cases, per))
