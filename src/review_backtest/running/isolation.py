"""Which of a project's folders hold the answers."""

import contextlib
import tempfile
from functools import lru_cache
from pathlib import Path

from review_backtest.git.clone import Clone
from review_backtest.git.repository import History
from review_backtest.project.folders import Project
from review_backtest.staging.sandbox import Sandbox
from review_backtest.support.errors import BacktestError, GitError


@lru_cache(maxsize=1)
def sandbox_for(project: Project, history: History) -> Sandbox:
    hidden = [project.folder, project.reviews, project.root / "knowledge-base"]
    hidden += [history.clone.root, history.clone.git_dir, *history.clone.work_trees()]
    with contextlib.suppress(GitError):  # the project's own history has the cases too
        hidden.append(Clone.around(project.root).git_dir)
    temporary = Path(tempfile.gettempdir()).resolve()
    if temporary.is_relative_to(history.clone.root):
        raise BacktestError(f"stages would be built inside the clone, in {temporary}. Set TMPDIR.")
    return Sandbox(project.config.sandbox, tuple(folder.resolve() for folder in hidden))
