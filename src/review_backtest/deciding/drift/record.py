"""The record of `backtest drift`."""

from datetime import datetime
from itertools import chain

from pydantic import BaseModel


class Anomaly(BaseModel):
    review: str
    case: int
    run: str | None = None  # the one that made the review
    trial: int | None = None
    unit: str = ""
    value: float
    expected: float  # for a diff of its size
    z: float


class Dimension(BaseModel):
    unit: str = ""
    reviews: int = 0
    mean: float | None = None
    stdev: float | None = None
    anomalies_z: list[Anomaly] = []
    anomalies_iqr: list[Anomaly] = []
    # The newest run's mean, and that of the earlier ones for the same cases or diff sizes.
    after: float | None = None
    before: float | None = None
    shift: float | None = None  # 0.5 is 50% more; None too where `before` is zero
    p_value: float | None = None
    shifted: bool = False


class Drift(BaseModel):
    format: int = 1
    ran_at: datetime
    window: int
    z_threshold: float
    reviewer: str
    newest_run: str | None  # the last that made reviews of its own
    version: str = ""  # of the reviewer that made them
    is_gone: bool = False  # the reviewer's newest run is of another version
    reviews: int
    compared_with: int | None = None  # how many earlier reviews
    total_anomalies: int  # each counted once, though both methods may flag it
    dimensions: dict[str, Dimension]
    drifted: bool
    alerts: list[str]
    notes: list[str]

    @property
    def conclusion(self) -> str:
        """For a check without alerts."""
        if self.is_gone:
            return (
                f"The version that made the newest reviews, {self.version}, is no longer in use. "
                "`backtest run --fresh` makes reviews of today's, which can then be checked."
            )
        is_first = all(dimension.before is None for dimension in self.dimensions.values())
        return "Nothing was compared." if is_first else "No drift was found."

    @property
    def unusual_reviews(self) -> int:
        """How many reviews are an outlier in any dimension."""
        flagged = (d.anomalies_z + d.anomalies_iqr for d in self.dimensions.values())
        return len({anomaly.review for anomaly in chain(*flagged)})

    def in_view_of(self, version: str) -> "Drift":
        """With the version that is now in use. A shift in one that is gone is no alarm."""
        if self.version in ("", version):
            return self
        notes = [*self.notes, *(f"With that version, {alert}." for alert in self.alerts)]
        return self.model_copy(
            update={"is_gone": True, "drifted": False, "alerts": [], "notes": notes}
        )
