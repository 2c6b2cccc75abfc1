"""Which of a project's folders hold the answers."""

import contextlib
import tempfile
from functools import lru_cache
from pathlib import Path

from review_backtest.git.clone import Clone
from review_backtest.git.repositories import repository_names
from review_backtest.git.repository import find_clone
from review_backtest.project.folders import Project
from review_backtest.staging.sandbox import Sandbox
from review_backtest.support.errors import BacktestError, GitError


@lru_cache(maxsize=1)
def sandbox_for(project: Project) -> Sandbox:
    """Every repository is hidden from every review, since a fork may hold another's fix."""
    hidden = [project.folder, project.reviews, project.root / "knowledge-base"]
    temporary = Path(tempfile.gettempdir()).resolve()
    for name in repository_names(project):
        with contextlib.suppress(GitError):  # it is not there, which its own cases will say
            clone = find_clone(project, name)
            hidden += [clone.root, clone.git_dir, *clone.work_trees()]
            if temporary.is_relative_to(clone.root):
                raise BacktestError(
                    f"stages would be built inside the clone, in {temporary}. Set TMPDIR."
                )
    with contextlib.suppress(GitError):  # the project's own history has the cases too
        hidden.append(Clone.around(project.root).git_dir)
    return Sandbox(project.config.sandbox, tuple(folder.resolve() for folder in hidden))
