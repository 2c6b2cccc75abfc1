"""The few things that are asked of the user's own clone. It is only ever read."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path

from review_backtest.git.program import git, git_bytes
from review_backtest.support.errors import GitError

log = logging.getLogger(__name__)

_USUAL_BRANCHES = ("main", "master", "trunk")
_LASTING_BRANCHES = (*_USUAL_BRANCHES, "develop", "development", "dev")
_STALE_SECONDS = 30 * 86_400
UNSHALLOW = (
    "Run `git fetch --unshallow` there; in GitHub Actions, give actions/checkout `fetch-depth: 0`."
)


@dataclass(frozen=True)
class Clone:
    root: Path  # the work tree, or the repository itself if it is bare
    git_dir: Path  # shared by all of its work trees
    is_shallow: bool

    @classmethod
    def around(cls, folder: Path) -> "Clone":
        """The repository that `folder` is in."""
        asked = ["--is-bare-repository", "--is-shallow-repository", "--git-common-dir"]
        answer = git(folder, "rev-parse", "--path-format=absolute", *asked, user_settings=True)
        bare, shallow, git_dir = answer.rstrip("\n").split("\n", 2)
        root = git_dir
        if bare == "false":
            root = git(folder, "rev-parse", "--show-toplevel", user_settings=True).rstrip("\n")
        return cls(Path(root).resolve(), Path(git_dir).resolve(), shallow == "true")

    def ask(self, *args: str, stdin: str = "") -> str | None:
        """A plumbing command's answer, or None if it says no."""
        try:
            return git(self.root, *args, stdin=stdin, user_settings=True).strip()
        except GitError:
            return None

    def commit_at(self, revision: str) -> str | None:
        return self.ask("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def file_at(self, commit: str, name: str) -> bytes | None:
        try:
            return git_bytes(self.root, "cat-file", "blob", f"{commit}:{name}", user_settings=True)
        except GitError:
            return None

    @property
    def origin(self) -> str | None:
        return self.ask("config", "--get", "remote.origin.url")

    @property
    def name(self) -> str | None:
        """The reviewed project's name, fit for a file name, if the clone tells it."""
        return name_in(self.origin or "") or name_in(self.root.name)

    def ignored(self, paths: Iterable[Path]) -> set[Path]:
        """Those of these paths that git ignores."""
        answer = self.ask("check-ignore", "-z", "--stdin", stdin="\0".join(map(str, paths)))
        return {Path(name) for name in (answer or "").split("\0") if name}

    def submodules(self) -> list[Path]:
        """The folders of those that are checked out."""
        listing = self.ask("ls-files", "--stage", "-z") or ""
        names = re.findall(r"(?:^|\0)160000 [^\t]+\t([^\0]+)", listing)
        return [self.root / name for name in names if (self.root / name / ".git").exists()]

    def work_trees(self) -> list[Path]:
        """Every checkout of this repository."""
        listing = self.ask("worktree", "list", "--porcelain") or ""
        return [Path(name) for name in re.findall(r"(?m)^worktree (.*)", listing)]

    def default_branch(self, named: str | None) -> tuple[str, str]:
        """The default branch's name and tip, whatever happens to be checked out."""
        remote = self.ask("symbolic-ref", "-q", "refs/remotes/origin/HEAD") or ""
        current = self.ask("symbolic-ref", "-q", "HEAD") or ""
        usual = [
            remote.removeprefix("refs/remotes/origin/"),
            *_USUAL_BRANCHES,
            current.removeprefix("refs/heads/"),
        ]
        for name in [named] if named else filter(None, usual):
            if tip := self._newest_tip(name):
                if not named and name != usual[0]:
                    _warn_if_overtaken(self, name, tip)
                return name.removeprefix("origin/"), tip
        if named:
            raise GitError(
                f"{self.root} has no branch '{named}'. Fetch it, or correct `branch` in "
                "backtest/config.yaml or `default_branch` in config.md."
            )
        if tip := self.commit_at("HEAD"):
            _warn_if_overtaken(self, "HEAD", tip)
            return "main", tip
        raise GitError(f"{self.root} has no commits. Point `repository` at a clone with history.")

    def _newest_tip(self, name: str) -> str | None:
        local = self.commit_at(f"refs/heads/{name}")
        remote = self.commit_at(f"refs/remotes/origin/{name.removeprefix('origin/')}")
        # After `git fetch` alone, the local branch is behind the history that the clone has.
        if local and remote and self.ask("merge-base", "--is-ancestor", local, remote) is not None:
            return remote
        return local or remote


@cache
def _warn_if_overtaken(clone: Clone, guess: str, tip: str) -> None:
    """A clone made by CI has no `origin/HEAD`, and its `main` may be long out of use."""
    options = [f"--no-merged={tip}", "--sort=-committerdate"]
    options += ["--format=%(committerdate:unix) %(refname)", "refs/heads", "refs/remotes/origin"]
    listing = clone.ask("for-each-ref", *options) or ""
    if not (ahead := re.findall(r"(?m)^(\d+) refs/(?:heads|remotes/origin)/(.*)", listing)):
        return
    time = int((clone.ask("rev-list", "-1", "--timestamp", tip, "--") or "0").split()[0])
    rivals = [name for when, name in ahead if name in _LASTING_BRANCHES and int(when) >= time]
    rivals += [name for when, name in ahead if int(when) > time + _STALE_SECONDS]
    if rival := next((name for name in rivals if name != guess), None):
        log.warning(
            "The clone does not say which branch is the default, so '%s' is used, but '%s' has "
            "newer commits. Set `branch` in backtest/config.yaml.",
            guess,
            rival,
        )


def name_in(address: str) -> str | None:
    """The last part of a URL or a path, fit for a file name, unless it says nothing."""
    last = re.split(r"[/:\\]", address.removesuffix("/.git").rstrip("/"))[-1]
    name = re.sub(r"[^\w.-]+", "-", last.removesuffix(".git")).strip("-.")
    return None if name in ("", "workspace", "repo") else name


def clone_repository(url: str, folder: Path) -> None:
    """A full clone, made with the user's own settings, which hold their login."""
    from git import GitCommandError, Repo
    from git.exc import UnsafeProtocolError

    try:
        Repo.clone_from(url, folder).close()
    except (GitCommandError, UnsafeProtocolError) as error:
        said = re.findall(r"fatal: (.*)", str(error)) or [str(error)]
        raise GitError(f"could not clone: {said[0]}. Check the URL and your access.") from None


def commit_before(clone: Clone, time: datetime) -> str | None:
    """The newest commit of the checked-out branch from before that second."""
    before = f"--min-age={int(time.timestamp()) - 1}"
    return (
        clone.ask("rev-list", "-1", "--first-parent", before, "HEAD", "--") or ""
    ).strip() or None


def changed_since(clone: Clone, commit: str) -> set[str]:
    """The files that differ from `commit`, and the new ones that git does not ignore."""
    tracked = clone.ask("diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", commit, "--")
    new = clone.ask("ls-files", "--others", "--exclude-standard", "-z")
    return set(f"{tracked or ''}\0{new or ''}".split("\0")) - {""}
