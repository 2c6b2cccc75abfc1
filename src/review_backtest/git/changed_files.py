"""What has changed in a checkout, committed or not."""

from review_backtest.git.clone import Clone


def changed_since(clone: Clone, commit: str) -> set[str]:
    """The files that differ from `commit`, and the new ones that git does not ignore."""
    tracked = clone.ask("diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", commit, "--")
    new = clone.ask("ls-files", "--others", "--exclude-standard", "-z")
    return set(f"{tracked or ''}\0{new or ''}".split("\0")) - {""}
