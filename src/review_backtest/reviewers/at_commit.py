"""A reviewer as it was at a commit of the repository that holds its files."""

import contextlib
import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from review_backtest.git.clone import UNSHALLOW, Clone, changed_since
from review_backtest.git.export import export_tree
from review_backtest.llm.claude_settings import LOCAL_SETTINGS, PROJECT_SETTINGS
from review_backtest.project.folders import Project
from review_backtest.reviewers.entry_file import entry_file
from review_backtest.reviewers.instructions import reviewed_root
from review_backtest.reviewers.paths import PAST_DISK, real_place
from review_backtest.reviewers.snapshot import Snapshot, named_paths, origins, take_snapshot
from review_backtest.staging.checkout import ReviewerFile, write_files
from review_backtest.support.errors import BacktestError, GitError


class Versions:
    """What that repository cannot hold, such as an ignored file, is today's in every version."""

    def __init__(self, project: Project, current: Snapshot) -> None:
        self._project, self._current = project, current
        self._origins = origins(project.root, current)
        entry = self._origins.get(entry_file(current) or "")
        own = _clone_around(project.root)
        clone = (entry and _clone_around(entry.parent)) or own
        if own and clone and clone.root in own.submodules():
            # The project's commits pin it, so they are the reviewer's history.
            clone = clone if clone.root == reviewed_root(project.root) else own
        if not clone:
            raise GitError(
                "the reviewer's files are not in a git repository, so it has no history. "
                "Commit them, or compare runs with `gate --baseline RUN`."
            )
        self.clone = clone
        used = [*self._origins.values(), *named_paths(project.root, current).values()]
        self._submodules = {
            folder.relative_to(clone.root).as_posix(): Clone.around(folder)
            for folder in clone.submodules()
            if any(x.is_relative_to(folder) or folder.is_relative_to(x) for x in used)
        }
        self.paths = set(self._submodules)  # in the repository, of all the versions made so far

    def resolve(self, ref: str) -> str:
        if commit := self.clone.commit_at(ref):
            return commit
        remedy = UNSHALLOW if self.clone.is_shallow else "Correct the name, or fetch it."
        raise GitError(f"the repository of the reviewer's files has no ref '{ref}'. {remedy}")

    def at(self, commit: str, ref: str | None = None) -> Snapshot:
        """It is resolved like today's, on a disk where the repository is as it was then.

        If the project has a repository of its own, `ref` is looked for there too.
        """
        with tempfile.TemporaryDirectory() as scratch:
            disk = _PastDisk(Path(scratch).resolve() / PAST_DISK, self.clone, commit)
            self._add_submodules(disk, commit)
            self._add_what_git_lacks(disk)
            if ref:
                self._rewind_the_project(disk, ref)
            then = Project(disk.of(self._project.root))
            try:
                snapshot = take_snapshot(then, self._current.name)
            except BacktestError as error:
                raise GitError(f"at {commit[:10]}: {disk.untold(str(error))}") from None
            entry = entry_file(self._current)
            if not self._holds(self._project.root) and entry and entry not in snapshot.files:
                raise GitError(f"at {commit[:10]}: {entry} does not exist.")
            self._note(disk.of(self.clone.root), then, snapshot)
            return replace(snapshot, notes=tuple(map(disk.untold, snapshot.notes)))

    def uncounted(self, commit: str) -> list[str]:
        """The files that differ from `commit` today, and are no part of any version made so far.

        If both sides of a gate have one version, an edit to the reviewer can only be among these.
        """
        folders = (self._project.folder, self._project.reviews, self._project.root / "workspace")
        whole = (name for name in self.paths if not name.endswith(PROJECT_SETTINGS))
        counted = {*self._origins.values(), *(self.clone.root / name for name in whole)}
        paths = {name: self.clone.root / name for name in changed_since(self.clone, commit)}
        return [
            name
            for name, path in sorted(paths.items())
            if counted.isdisjoint([path, *path.parents])
            if not any(map(path.is_relative_to, folders))
        ]

    def _add_submodules(self, disk: "_PastDisk", commit: str) -> None:
        for name, inner in self._submodules.items():
            entry = self.clone.ask("--literal-pathspecs", "ls-tree", commit, "--", name) or ""
            if not (pinned := re.match(r"160000 commit (\w+)", entry)):
                continue
            if not inner.commit_at(pinned[1]):
                raise GitError(
                    f"at {commit[:10]}: the submodule {name} was at {pinned[1]}, which its clone "
                    "lacks. Fetch that commit there."
                )
            export_tree(inner, pinned[1], disk.of(inner.root))

    def _add_what_git_lacks(self, disk: "_PastDisk") -> None:
        project, root = self._project, self._project.root
        named = named_paths(root, self._current)
        ways = {project.config_file, root / PROJECT_SETTINGS, *named.values()} | {
            path / PurePosixPath(name).relative_to(staged)
            for staged, path in named.items()
            for name in self._current.files
            if PurePosixPath(name).is_relative_to(staged)
        }
        for folder in {folder for path in ways for folder in path.parents}:
            disk.open(folder.resolve())
        files = {
            path: self._current.files[name]
            for name, path in self._origins.items()
            if self._holds(path)
        }
        own = {path for path in files if not self._is_nested(path)}
        # A script that was never committed is taken to be the same on both sides.
        scripts = {
            x for x in own & {path.resolve() for path in named.values()} if files[x].backstage
        }
        own -= scripts | self.clone.ignored(own)
        for inner in self._submodules.values():
            inside = {path for path in files if path.is_relative_to(inner.root)}
            own |= inside - inner.ignored(inside)
        disk.add({path: files[path] for path in files.keys() - own})
        shared = [path for path in [root / PROJECT_SETTINGS] if self._holds(path)]
        settings = [project.config_file, root / LOCAL_SETTINGS, *self.clone.ignored(shared)]
        disk.add({x.resolve(): ReviewerFile(x.read_bytes()) for x in settings if x.is_file()})
        disk.of(project.folder).mkdir(parents=True, exist_ok=True)
        if (root / "workspace").exists() and not os.path.lexists(disk.of(root / "workspace")):
            disk.of(root / "workspace").symlink_to(root / "workspace")  # it decides the layout

    def _rewind_the_project(self, disk: "_PastDisk", ref: str) -> None:
        project = self._project
        own = None if self._holds(project.root) else _clone_around(project.root)
        # `HEAD~2` counts the commits of one repository, and means nothing in another.
        if not own or not (commit := own.commit_at("HEAD" if re.search("[~^@]", ref) else ref)):
            return
        if own.file_at(commit, project.config_file.relative_to(own.root).as_posix()) is None:
            return  # that repository is not where the project is kept
        for name in changed_since(own, commit):
            path = own.root / name
            is_data = path.is_relative_to(project.reviews) or path.is_relative_to(project.results)
            if is_data or self._holds(path) or path.is_dir() or path.resolve() != path:
                continue
            if (content := own.file_at(commit, name)) is not None:
                disk.swap(path, ReviewerFile(content, os.access(path, os.X_OK)))
            else:
                disk.swap(path, None)

    def _is_nested(self, path: Path) -> bool:
        folders = path.relative_to(self.clone.root).parents[:-1]
        return any((self.clone.root / folder / ".git").exists() for folder in folders)

    def _holds(self, real: Path) -> bool:
        return real.is_relative_to(self.clone.root)

    def _note(self, top: Path, then: Project, snapshot: Snapshot) -> None:
        named = [then.config_file, *named_paths(then.root, snapshot).values()]
        if "claude" in (snapshot.config["kind"], getattr(snapshot.reviewer.options, "backend", "")):
            named += [then.root / PROJECT_SETTINGS, top / PROJECT_SETTINGS]
        paths = [*named, *(real_place(then.root, path) for path in named)]
        paths += origins(then.root, snapshot).values()
        tidy = (Path(os.path.normpath(path)) for path in paths)
        self.paths |= {x.relative_to(top).as_posix() for x in tidy if x.is_relative_to(top)}


def told_apart_by_route(then: Snapshot, today: Snapshot) -> tuple[Snapshot, Snapshot]:
    """Another gateway may serve another model, so one that differs goes into both versions."""
    names = then.route.keys() | today.route.keys()
    envs = [{**os.environ, **side.launched.get("env", {})} for side in (then, today)]
    differing = sorted(name for name in names if envs[0].get(name) != envs[1].get(name))
    if new := [name for name in differing if not envs[0].get(name)]:
        raise GitError(
            f"{PROJECT_SETTINGS} did not set {new[0]} then, so that reviewer would send your code "
            "past today's gateway. Name a later ref, or compare runs with `gate --baseline RUN`."
        )
    if not differing:
        return then, today
    then, today = (
        side.with_variables({name: env.get(name, "") for name in differing})
        for side, env in zip((then, today), envs, strict=True)
    )
    return then, today


class _PastDisk:
    """A folder that stands for `/`. One repository is as at a commit, and all else is linked in."""

    def __init__(self, folder: Path, clone: Clone, commit: str) -> None:
        self._folder, self._top = folder, clone.root
        self._opened: set[Path] = set()
        export_tree(clone, commit, self.of(clone.root))
        self.open(clone.root.parent)

    def of(self, path: Path) -> Path:
        return self._folder.joinpath(*path.parts[1:])

    def open(self, real: Path) -> None:
        """Copy a folder's listing, so that a link in it leads to this disk and not to today's."""
        for folder in (*reversed(real.parents), real):
            if folder in self._opened or folder.is_relative_to(self._top):
                continue
            self._opened.add(folder)
            if (copy := self.of(folder)).is_symlink():
                copy.unlink()
            copy.mkdir(exist_ok=True)
            with contextlib.suppress(OSError):  # one that may be passed, and not listed
                for child in folder.iterdir():
                    target = self.of(Path(os.path.realpath(child))) if child.is_symlink() else child
                    if not os.path.lexists(self.of(child)):
                        self.of(child).symlink_to(target)

    def add(self, files: Mapping[Path, ReviewerFile]) -> None:
        """Put today's files where the repository had none."""
        inside = {path: file for path, file in files.items() if path.is_relative_to(self._top)}
        lacking = (path for path in inside if not self.of(path).exists())
        write_files(self.of(self._top), {str(x.relative_to(self._top)): inside[x] for x in lacking})

    def swap(self, path: Path, file: ReviewerFile | None) -> None:
        """Put another file, or none, in place of the link to today's."""
        self.open(path.parent)
        self.of(path).unlink(missing_ok=True)
        if file:
            write_files(self.of(path.parent), {path.name: file})

    def untold(self, text: str) -> str:
        """A message without the name of this folder."""
        return text.replace(f"{self.of(self._top)}/", "").replace(str(self._folder), "")


def _clone_around(folder: Path) -> Clone | None:
    try:
        return Clone.around(folder)
    except GitError:
        return None
