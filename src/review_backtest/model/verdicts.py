"""Answers to the questions about a finding. Everyone's answer is kept, and the last one counts."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Match = Literal["same", "area", "other"]
Forward = Literal["validated", "unvalidated"]
Truth = Literal["defect", "nit", "wrong"]
QuestionName = Literal["match", "forward", "truth"]
Decider = Literal["scorer", "judge", "label"]

KNOWN_BUG = "known bug"


class Verdict(BaseModel):
    """One decider's answer to one question."""

    model_config = ConfigDict(frozen=True)

    value: str  # a Match, a Forward or a Truth
    by: Decider = "scorer"
    unsure: bool = False
    reason: str = ""
    quote: str = ""  # the judge's evidence, checked to be in the review or the code
    score: float | None = None  # the offline scorer's, from 0 to 1
    audit: bool = False  # a label that was given with the other verdicts hidden

    # Of a forward verdict alone.
    commit: str | None = None
    subject: str | None = None
    candidates: tuple[str, ...] = ()
    defect: bool | None = None  # the judge takes its problem for a real defect, and not a nit
    same_as: str | None = None  # what it says again: another finding, by its key, or KNOWN_BUG
    chance: float | None = None  # how often other cases' texts are validated at this place


class Verdicts(BaseModel):
    """For each question: the offline scorer's verdict, the judge's, then a person's label."""

    match: list[Verdict] = []
    forward: list[Verdict] = []
    truth: list[Verdict] = []
    # Whether it reports the bug of another case on the same change, by that case's number.
    siblings: dict[int, list[Verdict]] = {}

    @property
    def siblings_named(self) -> list[int]:
        return [n for n, given in self.siblings.items() if given and given[-1].value == "same"]

    def on(self, question: QuestionName) -> list[Verdict]:
        given: list[Verdict] = getattr(self, question)
        return given


def without(verdicts: list[Verdict], decider: Decider) -> list[Verdict]:
    return [verdict for verdict in verdicts if verdict.by != decider]
