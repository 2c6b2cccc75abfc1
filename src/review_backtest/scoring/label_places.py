"""Where in a stored review a label points, and which findings of some reading lie there."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from review_backtest.model.records import Finding, Span, Trial
from review_backtest.project.folders import Project
from review_backtest.reading.spans import locate
from review_backtest.running.store import Store
from review_backtest.support.files import digest, write_atomic


class Place(BaseModel, frozen=True):
    review: str  # a `Trial.review_hash`
    span: Span
    line: str | None = None  # as `a.py:7`, if no other concern of the review cited that line

    @classmethod
    def of(cls, finding: Finding, trial: Trial) -> "Place | None":
        if not (trial.review_hash and finding.span):
            return None
        line = _line_of(finding)
        is_alone = len(_citing(line, [*trial.findings, *trial.dropped])) == 1
        return cls(review=trial.review_hash, span=finding.span, line=line if is_alone else None)

    def overlaps(self, other: "Place") -> bool:
        return bool(self.span.shared(other.span) or (self.line and self.line == other.line))


def findings_at(place: Place, findings: Sequence[Finding]) -> list[int]:
    """The positions of those that are mostly in its span or hold most of it, the most first.

    A review may state a finding in a table and again below, and two readings may take one each.
    It is then known by its line, if it has that to itself in both.
    """
    span = place.span
    shared = {
        at: both
        for at, finding in enumerate(findings)
        if finding.span
        if 2 * (both := span.shared(finding.span)) > min(_length(span), _length(finding.span))
    }
    if not shared and len(citing := _citing(place.line, findings)) == 1:
        return citing
    return sorted(shared, key=lambda at: -shared[at])


def _line_of(finding: Finding) -> str | None:
    return f"{finding.path}:{finding.line}" if finding.path and finding.line else None


def _citing(line: str | None, findings: Sequence[Finding]) -> list[int]:
    originals = ((at, x) for at, x in enumerate(findings) if x.duplicate_of is None)
    return [at for at, finding in originals if line and _line_of(finding) == line]


def _length(span: Span) -> int:
    return span.end - span.start


class _Found(BaseModel):
    """What the saved runs have told so far. It is kept in the cache."""

    keys: set[str]
    records: set[str] = set()
    places: dict[str, set[Place]] = {}


def places_in_saved_runs(project: Project, keys: Collection[str]) -> dict[str, set[Place]]:
    """For labels that have only their finding's key: where the saved runs had such a finding.

    A key that no run has is left out. One whose review has left the store has no place.
    """
    if not keys:
        return {}
    path, found = project.cache / "label-places.json", _Found(keys=set(keys))
    with suppress(OSError, ValidationError):
        kept = _Found.model_validate_json(path.read_bytes())
        found = kept if kept.keys >= found.keys else found
    unread = [x for x in project.results.glob("[0-9]*.json") if x.name not in found.records]
    for record in unread:
        are_placed = [_add_places(project, trial, found) for trial in _trials_in(record)]
        if all(are_placed):  # else it is read again, as its reviews may be restored
            found.records.add(record.name)
    if unread:
        write_atomic(path, found.model_dump_json())
    return found.places


def _trials_in(record: Path) -> Iterator[Trial]:
    with suppress(OSError, ValueError, LookupError, TypeError):  # whoever lists it says so
        for case in json.loads(record.read_bytes())["cases"]:
            yield from map(Trial.model_validate, case["trials"])


def _add_places(project: Project, trial: Trial, found: _Found) -> bool:
    """False if the trial has a labelled finding, and its review is not in the store."""
    findings = [*trial.findings, *trial.dropped]
    labelled = [(key, x) for x in findings for key in (x.key, *x.aliases) if key in found.keys]
    if not labelled:
        return True
    if not trial.review_hash:
        stored = Store(project, "").at(trial.review) if trial.review else None
        # On another machine, the same folder holds another review.
        if stored and stored.about.reviewed_at == trial.reviewed_at:
            locate(findings, texts := stored.texts())
            trial.review_hash = digest(texts)
    for key, finding in labelled:
        places = found.places.setdefault(key, set())
        if place := Place.of(finding, trial):
            places.add(place)
    return bool(trial.review_hash)
