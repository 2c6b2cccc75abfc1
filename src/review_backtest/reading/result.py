"""What came of reading a review: findings, a clean review, or why it cannot be scored."""

from dataclasses import dataclass, field

from review_backtest.model.records import Finding


@dataclass
class Reading:
    findings: list[Finding] = field(default_factory=list)
    dropped: list[Finding] = field(default_factory=list)  # withdrawn by the reviewer itself
    warnings: list[str] = field(default_factory=list)
    problem: str | None = None  # why it is not readable
    needs_judge: bool = False  # it may well be a review, and only a model can tell
    unfinished: bool = False  # its own format says so, or the judge does
    in_doubt: bool = False  # a finding may have been lost or invented; `warnings` says why
    by_judge: bool = False
    judge_failed: bool = False  # it was asked, and the offline reading stands
    prose: str = ""  # of one part of a review: its text, if that is in no strict shape

    @property
    def readable(self) -> bool:
        return self.problem is None

    def doubt(self, reason: str) -> None:
        self.in_doubt = True
        self.warnings.append(f"the reading is in doubt: {reason}")
