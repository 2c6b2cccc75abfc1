"""A reviewer as it was at a commit of the repository that holds the project."""

import tempfile
from pathlib import Path

from review_backtest.errors import BacktestError, GitError
from review_backtest.history.clone import UNSHALLOW, Clone
from review_backtest.history.export import export_tree
from review_backtest.project import Project
from review_backtest.running.snapshot import Snapshot, take_snapshot
from review_backtest.staging.checkout import write_files


class Versions:
    def __init__(self, project: Project, current: Snapshot) -> None:
        self._project, self._current = project, current
        try:
            self.clone = Clone.around(project.root)
        except GitError:
            raise GitError(
                "the project is not in a git repository, so its reviewer has no history. "
                "Commit the reviewer's files, or compare runs with `gate --baseline RUN`."
            ) from None
        self.prefix = project.root.relative_to(self.clone.root)

    def resolve(self, ref: str) -> str:
        if commit := self.clone.commit_at(ref):
            return commit
        remedy = UNSHALLOW if self.clone.is_shallow else "Correct the name, or fetch it."
        raise GitError(f"the project's repository has no ref '{ref}'. {remedy}")

    def at(self, commit: str) -> Snapshot:
        with tempfile.TemporaryDirectory() as scratch:
            top = Path(scratch).resolve()
            export_tree(self.clone, commit, top)
            then = Project(top / self.prefix)
            self._add_what_git_lacks(then)

            def relocate(path: Path) -> Path:
                if path.is_relative_to(top):
                    inside = path.resolve().is_relative_to(top)
                    return path if inside else self._project.root / path.relative_to(then.root)
                if path.is_relative_to(self.clone.root) and not self._is_ignored(path):
                    return top / path.relative_to(self.clone.root)
                return path

            try:
                return take_snapshot(then, self._current.name, relocate)
            except BacktestError as error:
                cause = str(error).replace(f"{then.root}/", "")
                raise GitError(f"at {commit[:10]}: {cause}") from None

    def _add_what_git_lacks(self, then: Project) -> None:
        """Ignored files and an uncommitted config have no history, so both sides get today's."""
        root, files = self._project.root, self._current.files
        then.folder.mkdir(parents=True, exist_ok=True)
        ignored = self.clone.ask("check-ignore", "-z", "--stdin", stdin="\0".join(
            (self.prefix / name).as_posix() for name in files if (root / name).exists()
        ))
        names = (Path(path).relative_to(self.prefix).as_posix() for path in (ignored or "").split("\0") if path)
        write_files(then.root, {name: files[name] for name in names})
        if self._project.config_file.exists() and not then.config_file.exists():
            then.config_file.write_bytes(self._project.config_file.read_bytes())
        if (root / "workspace").exists():  # it decides the default layout
            (then.root / "workspace").mkdir(exist_ok=True)

    def _is_ignored(self, path: Path) -> bool:
        return self.clone.ask("check-ignore", "--", str(path)) is not None
