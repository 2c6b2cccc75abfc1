"""Where a clone stood at some time."""

from datetime import datetime

from review_backtest.git.clone import Clone


def commit_before(clone: Clone, time: datetime) -> str | None:
    """The newest commit of the checked-out branch from before that second."""
    before = f"--min-age={int(time.timestamp()) - 1}"
    return (
        clone.ask("rev-list", "-1", "--first-parent", before, "HEAD", "--") or ""
    ).strip() or None
