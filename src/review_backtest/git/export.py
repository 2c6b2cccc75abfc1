"""A commit's files in a scratch folder, without touching the clone that holds them."""

from pathlib import Path

from review_backtest.git.clone import Clone
from review_backtest.git.program import borrow_objects, create_repository, git


def export_tree(clone: Clone, commit: str, folder: Path) -> None:
    git_dir = folder / ".git"
    create_repository(git_dir, commit, bare=False)
    borrow_objects(git_dir, clone.git_dir / "objects")
    git(folder, "read-tree", "--reset", "-u", commit)
