"""Where a place in one commit's tree is in a later one."""

from review_backtest.git.lines import follow, hunks_between
from review_backtest.git.repository import History


def place_in(
    history: History, older: str, newer: str, path: str, line: int | None
) -> tuple[str, int | None] | None:
    """Its path and line at `newer`, or None if the file is gone under every name."""
    if history.read(older, path) is None:
        return None
    now = _path_in(history, older, newer, path)
    if now is None:
        return None
    hunks = hunks_between(history, f"{older}:{path}", f"{newer}:{now}") if line else []
    return now, line and follow(line, hunks)[0]


def _path_in(history: History, older: str, newer: str, path: str) -> str | None:
    """Each rename is read where it was made, as later edits leave the two ends too unlike."""
    while history.read(newer, path) is None:
        last = history.settled("rev-list", "-1", f"{older}..{newer}", "--", path).decode().strip()
        if not last:
            return None
        renamed = _renamed(history, f"{last}^", last, path) or _renamed(history, older, newer, path)
        if not renamed:
            return None
        older, path = last, renamed
    return path


def _renamed(history: History, older: str, newer: str, path: str) -> str | None:
    options = ["-r", "-M", "-l0", "--diff-filter=R", "--name-status", "-z"]
    names = history.settled("diff-tree", *options, older, newer, "--").decode(errors="replace")
    fields = names.split("\0")
    return dict(zip(fields[1::3], fields[2::3], strict=False)).get(path)
