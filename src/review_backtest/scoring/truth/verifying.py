"""Setting the judge up to check findings against the code."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from review_backtest.git.export import export_tree
from review_backtest.git.repository import History
from review_backtest.llm.backends import can_read_a_tree
from review_backtest.llm.model import Model
from review_backtest.scoring.truth.judge import Verifier
from review_backtest.staging.area import staging_area
from review_backtest.staging.checkout import remove


def open_verifier(history: History, judge: Model) -> Verifier:
    """An agent gets the whole tree to read, and any other back end gets excerpts."""
    return Verifier(
        judge, history, partial(_sealed_tree, history) if can_read_a_tree(judge.config) else None
    )


@contextmanager
def _sealed_tree(history: History, commit: str) -> Iterator[Path]:
    """A commit's files, with no history and no link that could lead out.

    They lie among the stages, where the sandbox hides them: a later tree holds answers.
    """
    with staging_area() as area:
        tree = Path(tempfile.mkdtemp(dir=area))
        export_tree(history.clone, commit, tree)
        remove(tree / ".git")
        for folder, folders, files in os.walk(tree):
            for path in (Path(folder, name) for name in (*folders, *files)):
                if path.is_symlink():
                    path.unlink()
        yield tree
