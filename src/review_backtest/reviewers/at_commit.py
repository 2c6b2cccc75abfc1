"""A reviewer as it was at a commit of the repository that holds its files."""

import os
import tempfile
from pathlib import Path, PurePosixPath

from review_backtest.git.changed_files import changed_since
from review_backtest.git.clone import UNSHALLOW, Clone
from review_backtest.git.export import export_tree
from review_backtest.project.folders import Project
from review_backtest.reviewers.origins import entry_file, named_paths, origins
from review_backtest.reviewers.snapshot import Snapshot, take_snapshot
from review_backtest.staging.checkout import write_files
from review_backtest.support.errors import BacktestError, GitError


class Versions:
    """What that repository cannot hold, such as an ignored file, is today's in every version."""

    def __init__(self, project: Project, current: Snapshot) -> None:
        self._project, self._current = project, current
        self._origins = origins(project.root, current)
        entry = self._origins.get(entry_file(current) or "")
        clone = (entry and _clone_around(entry.parent)) or _clone_around(project.root)
        if not clone:
            raise GitError(
                "the reviewer's files are not in a git repository, so it has no history. "
                "Commit them, or compare runs with `gate --baseline RUN`."
            )
        self.clone = clone
        self.paths: set[str] = set()  # in the repository, of all the versions made so far

    def resolve(self, ref: str) -> str:
        if commit := self.clone.commit_at(ref):
            return commit
        remedy = UNSHALLOW if self.clone.is_shallow else "Correct the name, or fetch it."
        raise GitError(f"the repository of the reviewer's files has no ref '{ref}'. {remedy}")

    def at(self, commit: str) -> Snapshot:
        with tempfile.TemporaryDirectory() as scratch:
            # It mirrors the whole disk, so that a relative path or link out of the tree works.
            disk = Path(scratch).resolve()
            top = disk.joinpath(*self.clone.root.parts[1:])
            export_tree(self.clone, commit, top)
            self._add_what_git_lacks(disk)
            try:
                if self._project.root.is_relative_to(self.clone.root):
                    return self._with_its_config(top)
                return self._with_todays_config(top)
            except BacktestError as error:
                cause = str(error).replace(f"{top}/", "")
                raise GitError(f"at {commit[:10]}: {cause}") from None

    def uncounted(self, commit: str) -> list[str]:
        """The files that differ from `commit` today, and are no part of any version made so far.

        If both sides of a gate have one version, an edit to the reviewer can only be among these.
        """
        folders = (self._project.folder, self._project.reviews, self._project.root / "workspace")
        counted = {*self._origins.values(), *(self.clone.root / name for name in self.paths)}
        paths = {name: self.clone.root / name for name in changed_since(self.clone, commit)}
        return [
            name
            for name, path in sorted(paths.items())
            if counted.isdisjoint([path, *path.parents])
            if not any(map(path.is_relative_to, folders))
        ]

    def _with_its_config(self, top: Path) -> Snapshot:
        root = self._project.root
        then = Project(self._past(root, top))
        then.folder.mkdir(parents=True, exist_ok=True)
        if self._project.config_file.exists() and not then.config_file.exists():
            then.config_file.write_bytes(self._project.config_file.read_bytes())
        if (root / "workspace").exists() and not os.path.lexists(then.root / "workspace"):
            (then.root / "workspace").mkdir()  # it decides the default layout

        def relocate(path: Path) -> Path:
            if path.resolve().is_relative_to(top):
                return path
            today = root / path.relative_to(then.root) if path.is_relative_to(then.root) else path
            return self._past(today, top)

        snapshot = take_snapshot(then, self._current.name, relocate)
        named = map(relocate, named_paths(then.root, snapshot).values())
        self._note(top, then.config_file, *named, *origins(then.root, snapshot).values())
        return snapshot

    def _with_todays_config(self, top: Path) -> Snapshot:
        """The skill has a repository of its own: linked in, a submodule, or named by its path."""
        root = self._project.root
        then = Project(top / ".git" / "project")
        write_files(then.root, self._current.files)
        for staged, path in named_paths(root, self._current).items():
            inner = (PurePosixPath(name) for name in self._current.files)
            for name in (n.relative_to(staged) for n in inner if n.is_relative_to(staged)):
                # The topmost part of its path that lies in the repository stands for all below it.
                parts = [*reversed(name.parents), name]
                if held := [part for part in parts if self._holds((path / part).resolve())]:
                    link, past = then.root / staged / held[0], self._past(path / held[0], top)
                    if not link.is_symlink():
                        link.rename(tempfile.mkdtemp(dir=top / ".git") + "/today")
                        link.symlink_to(past)
                        self._note(top, past)
        places = {path: then.root / name for name, path in named_paths(root, self._current).items()}
        snapshot = take_snapshot(self._project, self._current.name, places.__getitem__)
        if (entry := entry_file(self._current)) not in snapshot.files:
            raise GitError(f"{entry} does not exist.")
        return snapshot

    def _add_what_git_lacks(self, disk: Path) -> None:
        """Files that are ignored or in no part of this repository, and an uncommitted script."""
        files = {path: self._current.files[name] for name, path in self._origins.items()}
        own = {path for path in files if self._holds(path) and not self._is_nested(path)}
        named = {path.resolve() for path in named_paths(self._project.root, self._current).values()}
        scripts = {path for path in own & named if files[path].backstage}
        own -= scripts | self.clone.ignored(own)
        lacking = {"/".join(path.parts[1:]): files[path] for path in files.keys() - own}
        write_files(disk, {name: x for name, x in lacking.items() if not (disk / name).exists()})

    def _is_nested(self, path: Path) -> bool:
        folders = path.relative_to(self.clone.root).parents[:-1]
        return any((self.clone.root / folder / ".git").exists() for folder in folders)

    def _holds(self, real: Path) -> bool:
        return real.is_relative_to(self.clone.root)

    def _past(self, path: Path, top: Path) -> Path:
        real = path.resolve()
        return top / real.relative_to(self.clone.root) if self._holds(real) else real

    def _note(self, top: Path, *paths: Path) -> None:
        tidy = (Path(os.path.normpath(path)) for path in paths)
        self.paths |= {
            path.relative_to(top).as_posix() for path in tidy if path.is_relative_to(top)
        }


def _clone_around(folder: Path) -> Clone | None:
    try:
        return Clone.around(folder)
    except GitError:
        return None
