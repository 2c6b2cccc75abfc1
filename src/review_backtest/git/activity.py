"""How much each folder has changed lately."""

import json
from collections import Counter
from contextlib import suppress

from review_backtest.git.code.roles import role
from review_backtest.git.repository import History
from review_backtest.support.files import write_atomic

YEAR = 365 * 86_400


def folder_of(path: str) -> str:
    """The folder that holds a file: `.` at the top."""
    return path.rpartition("/")[0] or "."


def commits_by_folder(history: History) -> dict[str, int]:
    """Commits that changed source directly in each folder, in the year before the tip."""
    cache = history.cache / "activity.json"
    with suppress(OSError, ValueError, KeyError, TypeError):
        return dict(json.loads(cache.read_bytes())[history.tip])
    since = max(0, history.commit(history.tip).time - YEAR)
    options = ["--no-merges", "--no-renames", "--name-only", "-z", "--format=%x01"]
    listing = history.git("log", *options, f"--max-age={since}", history.tip, "--")
    counts: Counter[str] = Counter()
    for commit in listing.split("\x01\0"):
        paths = filter(None, commit.removeprefix("\n").split("\0"))
        counts.update({folder_of(path) for path in paths if role(path) == "source"})
    write_atomic(cache, json.dumps({history.tip: counts}))
    return dict(counts)
