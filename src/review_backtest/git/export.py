"""A commit's files in a scratch folder, without touching the clone that holds them."""

import os
from pathlib import Path

from review_backtest.git.clone import Clone
from review_backtest.git.code.languages import is_source_code
from review_backtest.git.program import borrow_objects, create_repository, git, git_bytes
from review_backtest.git.repository import warn_of_missing
from review_backtest.support.errors import MissingObjectError

MAX_MISSING_FILES = 10  # a clone that lacks more is partial, and would give a false picture


def export_tree(clone: Clone, commit: str, folder: Path) -> None:
    git_dir = folder / ".git"
    create_repository(git_dir, commit, bare=False)
    borrow_objects(git_dir, clone.git_dir / "objects")
    check_out(folder, commit)


def check_out(folder: Path, commit: str) -> None:
    """Write a commit's files, but for a picture or the like whose content the clone lacks.

    Missing code in a language that the commit changes is an error: a reviewer may need it.
    """
    if not (missing := _missing_files(folder, commit)):
        git(folder, "read-tree", "--reset", "-u", commit)
        return
    options = ["-r", "-m", "--root", "--no-commit-id", "--name-only", "-z"]
    changed = os.fsdecode(git_bytes(folder, "diff-tree", *options, commit, "--")).split("\0")
    endings = {Path(path).suffix for path in changed}
    code = {path for path in missing if is_source_code(path) and Path(path).suffix in endings}
    if code or len(missing) > MAX_MISSING_FILES:
        raise MissingObjectError(f"the content of {min(code or missing)}")
    for path in sorted(missing):
        warn_of_missing(path)
    git(folder, "read-tree", "--reset", commit)
    present = set(os.fsdecode(git_bytes(folder, "ls-files", "-z")).split("\0")[:-1]) - missing
    git(folder, "update-index", "--skip-worktree", "-z", "--stdin", stdin="\0".join(missing))
    git(folder, "checkout-index", "-u", "-z", "--stdin", stdin="\0".join(sorted(present)))


def _missing_files(folder: Path, commit: str) -> set[str]:
    """Git's own checkout can exit 0 with such a file absent."""
    options = ["--objects", "--no-object-names", "--no-walk", "--missing=print"]
    objects = git(folder, "rev-list", *options, commit, "--").split()
    if not (missing := {line[1:] for line in objects if line.startswith("?")}):
        return set()
    listing = os.fsdecode(git_bytes(folder, "ls-tree", "-r", "-z", commit)).split("\0")[:-1]
    entries = (entry.split("\t", 1) for entry in listing)
    return {path for about, path in entries if about.split()[2] in missing}
