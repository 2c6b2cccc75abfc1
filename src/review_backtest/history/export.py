"""A commit's files in a scratch folder, without touching the clone that holds them."""

from pathlib import Path

from review_backtest.history.clone import Clone
from review_backtest.history.git import create_repository, git


def export_tree(clone: Clone, commit: str, folder: Path) -> None:
    git_dir = folder / ".git"
    create_repository(git_dir, commit, bare=False)
    (git_dir / "objects" / "info" / "alternates").write_bytes(bytes(clone.git_dir / "objects"))
    git(folder, "read-tree", "--reset", "-u", commit)
