"""What came of reading a review: findings, a clean review, or not a review."""

from dataclasses import dataclass, field

from review_backtest.model.records import Finding


@dataclass
class Reading:
    findings: list[Finding] = field(default_factory=list)
    dropped: list[Finding] = field(default_factory=list)  # withdrawn by the reviewer itself
    warnings: list[str] = field(default_factory=list)
    problem: str | None = None  # why it is not readable
    unplaced: bool = False  # it may well be a review, in a shape that only a model can read
    in_doubt: bool = False  # a finding may have been lost or invented; `warnings` says why
    by_judge: bool = False
    judge_failed: bool = False  # it was asked, and the offline reading stands
    prose: str = ""  # the text that it was read from, if a judge would read that better

    @property
    def readable(self) -> bool:
        return self.problem is None

    def doubt(self, reason: str) -> None:
        self.in_doubt = True
        self.warnings.append(f"the reading is in doubt: {reason}")
