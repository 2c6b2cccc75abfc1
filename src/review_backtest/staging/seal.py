"""A sealed copy of history: the change, some ancestors, and nothing later."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from review_backtest.git.code.diffs import files_left_by
from review_backtest.git.origin import origin_of
from review_backtest.git.program import create_repository, git_bytes
from review_backtest.git.pull_requests import pull_request_of
from review_backtest.git.repository import DiffTooLargeError, History
from review_backtest.git.size import patch_for_review
from review_backtest.model.identity import Change
from review_backtest.support.errors import ReviewError

ANCESTORS = 100


@dataclass(frozen=True)
class StagedChange:
    """A change with all that a stage needs of it, so that a worker needs no clone."""

    change: Change
    base: str | None  # None for a root commit
    branch: str  # the name of the default branch
    diff: bytes
    files: tuple[str, ...]  # those that it changed and did not delete
    repository: str = "repository"  # HOST/OWNER/NAME, or only a name if it is on no forge
    pull_request: int | None = None  # the case's, else the one that landed the change


def describe_change(history: History, change: Change, max_diff_bytes: int) -> StagedChange:
    try:
        diff = patch_for_review(history, change, max_diff_bytes)
    except DiffTooLargeError as error:
        remedy = "Retire the case, or raise limits.diff_bytes in backtest/config.yaml."
        raise ReviewError(f"{error}. {remedy}") from None
    if not diff:
        raise ReviewError("the commit changes nothing. Name the one that brought the bug in.")
    if not change.title:
        own = history.change(change.head, change.base)
        change = replace(change, title=own.title, body=own.body)
    return StagedChange(
        change,
        history.base_of(change),
        history.branch,
        diff,
        tuple(files_left_by(diff)),
        _repository(history),
        change.pull_request or _number(history, change),
    )


def _number(history: History, change: Change) -> int | None:
    landed = pull_request_of(history, change.head)
    return landed.number if landed else None


@lru_cache(maxsize=64)
def _repository(history: History) -> str:
    if origin := origin_of(history.clone):
        return f"{origin.host}/{origin.path}"
    return re.sub(r"[^\w.-]", "-", history.clone.root.name)


def seal(history: History, change: Change, git_dir: Path) -> None:
    """Make `git_dir` a shallow repository that holds copies of the objects, and no refs yet."""
    commit = change.head
    first = [commit, *filter(None, [change.base]), *history.commit(commit).parents]
    # A long merged branch can fill the list before the walk reaches the first parent.
    listing = history.git("rev-list", "--parents", f"-{ANCESTORS + 1}", commit, "--")
    if change.base:
        listing += history.git("rev-list", "--parents", commit, f"^{change.base}", "--")
    parents = {sha: rest for sha, *rest in map(str.split, listing.splitlines())}
    parents |= {sha: list(history.commit(sha).parents) for sha in first if sha not in parents}
    create_repository(git_dir, commit, bare=False)
    # Run from the new repository, so that pack-objects' temporary files are not in the user's.
    git_bytes(
        git_dir,
        *("pack-objects", "-q", "--window=0", "--compression=0", "--delta-base-offset"),
        str(git_dir / "objects" / "pack" / "pack"),
        stdin=_objects(history, list(parents)),
        env={"GIT_DIR": str(git_dir), "GIT_ALTERNATE_OBJECT_DIRECTORIES": _quoted(history.objects)},
    )
    if edge := [sha for sha, older in parents.items() if not parents.keys() >= set(older)]:
        (git_dir / "shallow").write_text("".join(f"{sha}\n" for sha in edge))


def _objects(history: History, commits: list[str]) -> bytes:
    """The objects of these commits alone, as far as the clone has them."""
    options = ["--objects", "--no-object-names", "--no-walk", "--missing=print", "--stdin"]
    lines = history.git_bytes("rev-list", *options, stdin="\n".join(commits)).splitlines(True)
    return b"".join(line for line in lines if not line.startswith(b"?"))


def _quoted(path: Path) -> str:
    """A colon would split the list of alternates."""
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'
