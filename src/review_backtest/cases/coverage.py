"""Which share of a period's fixes the suite stands for, and what became of the others.

Each `mine` adds one file for each repository to `backtest/mined/`, and no file is ever changed,
so that two branches that both mined merge without a conflict.
"""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date

from pydantic import AwareDatetime, BaseModel, ValidationError

from review_backtest.model.run import Coverage
from review_backtest.project.casefile import Case
from review_backtest.project.folders import Project
from review_backtest.support.files import digest, shown, write_atomic

log = logging.getLogger(__name__)

KEY_DIGITS = 12
A_CASE = "a case"
NOT_EXAMINED = "`mine` has not reached the fix yet"
_BY_STATUS = {"draft": "its case is a draft", "retired": "its case is retired"}


class Survey(BaseModel):
    """What one `mine` found in one repository, beyond what earlier ones had."""

    made_at: AwareDatetime
    repository: str | None = None
    since: date
    reached: date  # the search went back this far, which with `--since` may fall short of it
    until: date
    paths: list[str] = []
    fixes: dict[str, list[str]] = {}  # shortened hashes, under A_CASE or why they were left out
    unexamined: int = 0  # other commits of the period whose messages read like a fix's


def read_surveys(project: Project) -> dict[str | None, list[Survey]]:
    """Each repository's, oldest first."""
    surveys = []
    for path in sorted(project.mined.glob("*.json")):
        try:
            surveys.append(Survey.model_validate_json(path.read_bytes()))
        except ValidationError:
            log.warning("%s is damaged, and was passed over. Restore or delete it.", shown(path))
    found: dict[str | None, list[Survey]] = {}
    for survey in sorted(surveys, key=lambda survey: survey.made_at):
        found.setdefault(survey.repository, []).append(survey)
    return found


def save_survey(project: Project, survey: Survey) -> None:
    text = survey.model_dump_json(indent=1, exclude_defaults=True) + "\n"
    write_atomic(project.mined / f"{survey.made_at:%Y-%m-%d}-{digest(text)}.json", text)


def fates(surveys: Sequence[Survey]) -> dict[str, str]:
    """What last became of each fix, by its shortened hash."""
    return {fix: fate for x in surveys for fate, fixes in x.fixes.items() for fix in fixes}


def coverage_of(
    surveys: Mapping[str | None, Sequence[Survey]], cases: Sequence[Case]
) -> list[Coverage]:
    """A fix counts by the status that its case has now."""
    statuses: dict[str, str] = {}
    for case in sorted(cases, key=lambda case: case.status == "active"):
        if case.fix_commit:
            statuses[case.fix_commit[:KEY_DIGITS]] = case.status
    return [_coverage(own, statuses) for own in surveys.values() if own]


def _coverage(surveys: Sequence[Survey], statuses: Mapping[str, str]) -> Coverage:
    counts: Counter[str] = Counter()
    for fix, fate in fates(surveys).items():
        # A person may have typed fewer digits.
        status = next(filter(None, (statuses.get(fix[:n]) for n in range(KEY_DIGITS, 6, -1))), None)
        if status == "active":
            counts[A_CASE] += 1
        elif fate == A_CASE:
            counts[_BY_STATUS[status] if status else "its case was removed"] += 1
        else:
            counts[fate] += 1
    counts += Counter({NOT_EXAMINED: surveys[-1].unexamined})
    is_narrowed = all(survey.paths for survey in surveys)
    return Coverage(
        repository=surveys[-1].repository,
        since=min(survey.since for survey in surveys),
        until=max(survey.until for survey in surveys),
        paths=sorted({path for x in surveys for path in x.paths}) if is_narrowed else [],
        fixes=counts.total(),
        cases=counts.pop(A_CASE, 0),
        left_out=dict(counts.most_common()),
    )
