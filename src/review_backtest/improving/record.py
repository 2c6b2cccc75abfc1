"""The record of `backtest improve`, which is saved in `backtest/results/improve/`."""

import logging
from datetime import datetime

from pydantic import BaseModel, ValidationError

from review_backtest.deciding.compare import CaseChange
from review_backtest.deciding.gate.checks import Check
from review_backtest.improving.acceptance import Shift, Verdict
from review_backtest.improving.edits import Edit
from review_backtest.improving.search import Candidate
from review_backtest.model.run import Interval, Recall
from review_backtest.project.folders import Project
from review_backtest.runs.saved import newest_first
from review_backtest.support.errors import FileError
from review_backtest.support.files import read_text, shown

log = logging.getLogger(__name__)

FOLDER = "improve"


class Cycle(BaseModel):
    number: int
    aimed_at: list[int]  # the missed cases that its edits were to catch
    kept: bool = False  # one of its edits is in the patch
    reason: str = ""
    gained: list[int] = []  # these two are filled only in records that have no `edits`
    checks: list[Check] = []


class Group(BaseModel):
    """Recall on some of the cases, with the user's skill and with the improved one."""

    before: Recall
    after: Recall
    change: float | None
    interval: Interval | None
    p_value: float
    gain_shown: bool
    provisional: bool = False  # it rests on the offline scorer
    cases: list[CaseChange]


class Improvement(BaseModel):
    format: int = 1
    id: str = ""
    created_at: datetime | None = None
    reviewer: str
    version: str = ""
    new_version: str = ""
    suite_version: str = ""

    learned_cases: list[int]  # the next two together
    read_cases: list[int] = []
    choice_cases: list[int] = []
    held_out_cases: list[int]
    seen_cases: dict[int, str]  # set aside, but the skill gives them away, so they count nowhere

    first_skill: bool = False
    draft: str = ""  # of a first skill, before the edits
    edits: list[Candidate] = []
    cycles: list[Cycle] = []
    stopped: str = ""  # why there was no further cycle
    complete: bool = True  # no error or budget cut it short
    words_before: int | None = None
    words_after: int | None = None
    max_words: int | None = None

    verdict: Verdict = "untested"
    held_out: Group | None = None
    defects_found: Shift | None = None
    checks: list[Check] = []  # the gate's, in the final test
    held_out_uses: int = 0  # the most patches that one of these cases has tested, this one included
    learned: Group | None = None  # only in records that have no `edits`
    conclusion: str = ""
    provisional: bool = False

    patch: str = ""
    patch_file: str | None = None
    patch_folder: str = "."  # where the patch applies; both are relative to the project
    applied: bool = False
    next_step: str = ""  # what it takes to use the patch, besides applying it
    reviews: int = 0  # that it used, stored ones among them
    spent: float | None = None

    @property
    def gain_shown(self) -> bool:
        return self.verdict == "gain"

    @property
    def kept(self) -> list[Edit]:
        return [candidate.edit for candidate in self.edits if candidate.kept]


def saved_improvements(project: Project) -> list[Improvement]:
    """Oldest first."""
    records = []
    for path in reversed(newest_first((project.results / FOLDER).glob("*.json"))):
        try:
            record = Improvement.model_validate_json(read_text(path))
        except (FileError, ValidationError):
            log.warning("%s is not a record of `improve`, and is left out.", shown(path))
            continue
        record.id = path.stem
        if record.held_out and "verdict" not in record.model_fields_set:
            record.verdict = "gain" if record.held_out.gain_shown else "not shown"
        records.append(record)
    return records
