"""Finding commits by time, path, ancestry or message, and counting them by folder."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress

from review_backtest.git.code.roles import role
from review_backtest.git.repository import MAX_DIFF_BYTES, Commit, History
from review_backtest.support.errors import MissingObjectError
from review_backtest.support.files import write_atomic

YEAR = 365 * 86_400


def all_commits(history: History) -> list[Commit]:
    """The whole default branch with its merges, newest first."""
    return history.log(history.tip, "--")


def commits_since(
    history: History, since: int | str | None, paths: Collection[str] = ()
) -> list[Commit]:
    """The default branch after a time in seconds or a commit, newest first, without merges."""
    bound = [f"--max-age={max(0, since)}" if isinstance(since, int) else f"^{since}"]
    bound *= since is not None
    return history.log("--no-merges", "--full-history", *bound, history.tip, "--", *paths)


def commits_after(history: History, sha: str, paths: Collection[str]) -> list[Commit]:
    """What the default branch has and `sha` lacks, of the commits to these paths, newest first."""
    return history.log("--full-history", history.tip, f"^{sha}", "--", *paths)


def commits_between(
    history: History, older: Iterable[str], newer: str, paths: Collection[str]
) -> list[str]:
    """The commits to these paths that `newer` has and all of `older` lack, children first."""
    return history.git("rev-list", "--topo-order", newer, "--not", *older, "--", *paths).split()


def commits_named(history: History, shas: Collection[str]) -> list[Commit]:
    """These commits, newest first."""
    return history.log("--no-walk", "--stdin", stdin="\n".join(shas) + "\n") if shas else []


def recent_commits(history: History, sha: str, path: str, count: int) -> list[str]:
    """The last commits to a file up to `sha`, newest first, without merges."""
    return history.git("rev-list", f"-{count}", "--no-merges", sha, "--", path).split()


def latest_commits(history: History, sha: str, count: int) -> list[str]:
    """The last commits up to `sha`, newest first, without merges."""
    return history.git("rev-list", f"-{count}", "--no-merges", sha, "--").split()


def edits_of_file(history: History, sha: str, path: str, count: int) -> list[tuple[str, str]]:
    """The last commits to a file up to `sha`, through renames, each with its patch of that file."""
    options = [f"-{count}", "--no-merges", "-p", "--no-ext-diff", "--format=%x00%H", sha]
    try:
        log = history.git_start("log", "--follow", *options, "--", path, most=MAX_DIFF_BYTES)
    except MissingObjectError:  # to tell a rename, git reads other files too
        log = history.git_start("log", *options, "--", path, most=MAX_DIFF_BYTES)
    parts = re.split(r"(?m)^\0(\w+)\n", log.decode(errors="replace"))
    return list(zip(parts[1::2], parts[2::2], strict=True))


def merged_commits(history: History, merge: Commit) -> list[str]:
    """The commits that a merge brought in, newest first, without merges."""
    return history.git("rev-list", "--no-merges", merge.sha, f"^{merge.parents[0]}", "--").split()


def commits_titled(history: History, sha: str, subject: str) -> list[Commit]:
    """The commits up to `sha` that have this very subject."""
    found = history.log("-F", f"--grep={subject[:1000]}", sha, "--") if subject else []
    return [commit for commit in found if commit.subject == subject]


def commits_citing(history: History, sha: str, number: int) -> list[Commit]:
    """The commits up to `sha` whose messages have `#12`, `!12` or `/12`, newest first."""
    return history.log("-E", f"--grep=[#!/]{number}([^0-9]|$)", sha, "--")


def has_path(history: History, path: str) -> bool:
    """Whether the default branch ever had this file or folder."""
    return bool(history.git("rev-list", "-1", history.tip, "--", path))


def patch_of_paths(history: History, sha: str, paths: Collection[str]) -> str:
    """What a commit did to these paths."""
    sides = [*history.commit(sha).parents[:1], sha]
    return history.git("diff-tree", "-p", "-M", *sides, "--", *sorted(paths))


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
