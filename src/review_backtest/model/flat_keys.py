"""A finding's verdicts as single values, such as `match` and `forward_commit`.

Reports read them, and a record is written out with them. They are computed from the verdicts each
time, so there is nothing to keep in step.
"""

# mypy: disable-error-code="prop-decorator"

from collections.abc import Mapping
from typing import Any, cast

from pydantic import BaseModel, Field, computed_field, model_validator

from review_backtest.model.verdicts import Decider, Forward, Match, Truth, Verdict, Verdicts

_NOT_MATCHED = Verdict(value="other")
_NOT_ASKED = Verdict(value="")
_LEAST_CANDIDATES = 5


class WithVerdicts(BaseModel):
    verdicts: Verdicts = Field(default_factory=Verdicts)

    @model_validator(mode="before")
    @classmethod
    def _verdicts_of_an_older_record(cls, given: Any) -> Any:
        is_flat = isinstance(given, dict) and "verdicts" not in given
        return given | {"verdicts": _verdicts_behind(given)} if is_flat else given

    @property
    def is_known_bug(self) -> bool:
        """It reports the bug of its own case, or of another on the same change."""
        found = self.verdicts  # every figure asks this of every finding, so it takes no detour
        if found.match and found.match[-1].value == "same":
            return True
        return bool(found.siblings) and self.other_case is not None

    @property
    def _match(self) -> Verdict:
        return self.verdicts.match[-1] if self.verdicts.match else _NOT_MATCHED

    @property
    def _followed(self) -> list[Verdict]:
        """A known bug keeps its forward verdicts out of sight, in case a label says it is none."""
        return [] if self.is_known_bug else self.verdicts.forward

    @property
    def _forward(self) -> Verdict:
        return (self._followed or [_NOT_ASKED])[-1]

    @property
    def _truth(self) -> Verdict:
        is_checked = self.verdicts.truth and not self.is_known_bug
        return self.verdicts.truth[-1] if is_checked else _NOT_ASKED

    @computed_field
    @property
    def match(self) -> Match:
        return cast(Match, self._match.value)

    @computed_field
    @property
    def unsure(self) -> bool:
        return self._match.unsure

    @computed_field
    @property
    def match_score(self) -> float:
        """The offline scorer's, from 0 to 1."""
        return next((x.score for x in self.verdicts.match if x.score is not None), 0.0)

    @computed_field
    @property
    def match_reason(self) -> str:
        return self._match.reason

    @computed_field
    @property
    def match_by(self) -> Decider:
        return self._match.by

    @computed_field
    @property
    def match_quote(self) -> str:
        return self._match.quote

    @computed_field
    @property
    def other_case(self) -> int | None:
        """The other case on the same change whose bug it names."""
        if not self.verdicts.siblings or self.match == "same":
            return None
        return next(iter(self.verdicts.siblings_named), None)

    @computed_field
    @property
    def forward(self) -> Forward | None:
        followed = self._followed
        return cast(Forward, followed[-1].value) if followed else None

    @computed_field
    @property
    def forward_commit(self) -> str | None:
        """A label may name no commit, or give its hash in short."""
        if self.forward != "validated":
            return None
        named = [x.commit for x in self._followed if x.commit]
        known = [*self._followed[0].candidates, *named]
        return next((sha for sha in known if named and sha.startswith(named[-1])), None)

    @computed_field
    @property
    def forward_subject(self) -> str | None:
        commit = self.forward_commit
        return next((x.subject for x in self._followed if commit and x.commit == commit), None)

    @computed_field
    @property
    def forward_candidates(self) -> list[str]:
        shortlist = self._followed[0].candidates if self._followed else ()
        shas = dict.fromkeys([*filter(None, [self.forward_commit]), *shortlist])
        return list(shas)[: max(len(shortlist), _LEAST_CANDIDATES)]

    @computed_field
    @property
    def forward_unsure(self) -> bool:
        return self._forward.unsure

    @computed_field
    @property
    def forward_reason(self) -> str:
        return self._forward.reason

    @computed_field
    @property
    def forward_by(self) -> Decider:
        return self._forward.by

    @computed_field
    @property
    def forward_chance(self) -> float | None:
        """How often the offline scorer validates this place when given other cases' text."""
        return self._followed[0].chance if self._followed else None

    @computed_field
    @property
    def match_before_label(self) -> Match | None:
        return cast("Match | None", _before_label(self.verdicts.match))

    @computed_field
    @property
    def forward_before_label(self) -> Forward | None:
        return cast("Forward | None", _before_label(self._followed))

    @computed_field
    @property
    def truth(self) -> Truth | None:
        """None while it is not checked against the code."""
        return cast("Truth | None", self._truth.value or None)

    @computed_field
    @property
    def truth_reason(self) -> str:
        return self._truth.reason

    @computed_field
    @property
    def truth_quote(self) -> str:
        return self._truth.quote

    @computed_field
    @property
    def truth_by(self) -> Decider | None:
        return self._truth.by if self.truth else None


def _before_label(verdicts: list[Verdict]) -> str | None:
    return verdicts[-2].value if len(verdicts) > 1 and verdicts[-1].by == "label" else None


def _verdicts_behind(flat: Mapping[str, Any]) -> dict[str, Any]:
    """The first records have flat keys alone. Under a label, only the earlier value is known."""

    def verdict(**keys: str) -> dict[str, Any]:
        return {field: flat[key] for field, key in keys.items() if flat.get(key) is not None}

    found: dict[str, Any] = {}
    match = verdict(value="match", by="match_by", reason="match_reason", unsure="unsure")
    if flat.get("match_by") == "label":
        earlier = {"value": flat.get("match_before_label") or "other", "unsure": True}
        found["match"] = [earlier | verdict(score="match_score"), match]
    elif "match" in flat or "unsure" in flat:
        found["match"] = [{"value": "other"} | match | verdict(score="match_score")]
    if flat.get("other_case") is not None:
        found["siblings"] = {flat["other_case"]: [{"value": "same"}]}
    if flat.get("forward"):
        said = verdict(value="forward", by="forward_by", reason="forward_reason")
        said |= verdict(unsure="forward_unsure")
        evidence = verdict(commit="forward_commit", subject="forward_subject")
        evidence |= verdict(candidates="forward_candidates", chance="forward_chance")
        earlier = {"value": flat.get("forward_before_label") or "unvalidated", "unsure": True}
        is_labelled = flat.get("forward_by") == "label"
        found["forward"] = [earlier | evidence, said] if is_labelled else [said | evidence]
    if flat.get("truth"):
        given = verdict(value="truth", by="truth_by", reason="truth_reason", quote="truth_quote")
        found["truth"] = [given]
    return found
