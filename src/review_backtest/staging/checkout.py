"""Furnishing a stage with the change's tree and the reviewer's files, and putting it back."""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from review_backtest.git.export import check_out
from review_backtest.git.program import git, git_bytes
from review_backtest.staging.seal import StagedChange

Layout = Literal["project", "repo"]

FEATURE_BRANCH = "change-under-review"
# What an agent would load from the commit itself: hooks, MCP servers, skills and instructions.
_AGENT_SETTINGS = re.compile(
    r"(?:.*?/)??(?:\.(?:claude|codex|gemini|agents)|\.mcp\.json"
    r"|(?:CLAUDE|CLAUDE\.local|AGENTS|AGENTS\.override|GEMINI)\.md)(?=/|$)"
)
# The tree is checked out byte for byte, whatever its .gitattributes ask for.
_NO_CONVERSION = "* -text -filter -ident -working-tree-encoding\n"


@dataclass(frozen=True)
class ReviewerFile:
    content: bytes
    executable: bool = False
    # Part of the reviewer, but no reading matter for it: its script, or a folder of saved reviews.
    backstage: bool = False


def furnish(
    root: Path, staged: StagedChange, layout: Layout, files: Mapping[str, ReviewerFile]
) -> None:
    """Complete a stage whose `workspace/.git` has been sealed."""
    workspace = root / "workspace"
    info = workspace / ".git" / "info"
    info.mkdir()
    (info / "attributes").write_text(_NO_CONVERSION)
    _set_branches(workspace, staged, layout)
    check_out(workspace, staged.change.head)
    tracked = os.fsdecode(git_bytes(workspace, "ls-files", "-z")).split("\0")[:-1]

    settings = {found[0] for path in tracked if (found := _AGENT_SETTINGS.match(path))}
    for path in settings:
        remove(workspace / path)
    # The reviewer's copy of a file that the change touches could be the fixed version.
    overlay = {
        name: file
        for name, file in files.items()
        if layout == "repo" and not file.backstage
        if name not in staged.files or _AGENT_SETTINGS.match(name)
    }
    write_files(workspace, overlay)
    write_files(root, files)

    if hidden := [path for path in tracked if path in overlay or _AGENT_SETTINGS.match(path)]:
        names = b"".join(os.fsencode(path) + b"\0" for path in hidden)
        git_bytes(workspace, "update-index", "--skip-worktree", "-z", "--stdin", stdin=names)
    ignored = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", name) for name in [*overlay, "reviews/"])
    (info / "exclude").write_bytes(os.fsencode("".join(f"/{name}\n" for name in ignored)))


def _set_branches(workspace: Path, staged: StagedChange, layout: Layout) -> None:
    heads = {staged.branch: staged.change.head}
    if layout == "repo":
        heads = {staged.branch: staged.base or _graft_empty_parent(workspace, staged.change.head)}
        heads[FEATURE_BRANCH] = staged.change.head
    for name, commit in heads.items():
        write_files(
            workspace / ".git", {f"refs/heads/{name}": ReviewerFile(f"{commit}\n".encode())}
        )
    (workspace / ".git" / "HEAD").write_text(f"ref: refs/heads/{list(heads)[-1]}\n")


def _graft_empty_parent(workspace: Path, commit: str) -> str:
    """`git diff main...HEAD` needs a merge base, which a root commit lacks."""
    tree = git(workspace, "mktree").strip()
    body = f"tree {tree}\nauthor - <> 0 +0000\ncommitter - <> 0 +0000\n\nEmpty\n"
    parent = git(workspace, "hash-object", "-t", "commit", "-w", "--stdin", stdin=body).strip()
    git(workspace, "replace", "--graft", commit, parent)
    return parent


def write_files(root: Path, files: Mapping[str, ReviewerFile]) -> None:
    """Write under `root`, replacing whatever is in the way and never following a symlink."""
    for name, file in files.items():
        for folder in reversed(Path(name).parents[:-1]):
            if (root / folder).is_symlink() or not (root / folder).is_dir():
                remove(root / folder)
                (root / folder).mkdir(parents=True)
        remove(root / name)
        (root / name).write_bytes(file.content)
        if file.executable:
            (root / name).chmod(0o755)


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:  # some tools make their folders read-only
        _make_writable([path])
        shutil.rmtree(path)


def _make_writable(folders: Iterable[Path]) -> None:
    for folder in folders:
        folder.chmod(0o700)
        _make_writable(p for p in folder.iterdir() if p.is_dir() and not p.is_symlink())


Signature = tuple[int, ...]


class Pristine:
    """Remembers a fresh stage, since putting it back after a trial is cheaper than building one."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._signatures = dict(self._walk(str(root)))
        # Reading commands such as `git status` and `git checkout main` rewrite these.
        names = ("workspace/.git/index", "workspace/.git/HEAD")
        self._copies = {name: ReviewerFile((root / name).read_bytes()) for name in names}

    def restore(self) -> bool:
        """Undo what a reviewer did. False if it changed the tree, and the stage must be rebuilt."""
        try:
            write_files(self._root, self._copies)
            rewritten = {str(self._root / name) for name in self._copies}
            intact = 0
            for path, signature in self._walk(str(self._root)):
                if path not in self._signatures:
                    remove(Path(path))
                elif path in rewritten or signature == self._signatures[path]:
                    intact += 1
                else:
                    return False
        except OSError:
            return False
        return intact == len(self._signatures)

    def _walk(self, folder: str) -> Iterator[tuple[str, Signature]]:
        with os.scandir(folder) as listing:
            entries = list(listing)
        for entry in entries:
            about = entry.stat(follow_symlinks=False)
            if not stat.S_ISDIR(about.st_mode):
                yield entry.path, (about.st_mode, about.st_ino, about.st_size, about.st_ctime_ns)
                continue
            yield entry.path, (about.st_mode,)
            if os.path.lexists(entry.path):  # the caller may have removed it
                yield from self._walk(entry.path)
