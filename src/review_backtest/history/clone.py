"""The few things that are asked of the user's own clone. It is only ever read."""

import re
from dataclasses import dataclass
from pathlib import Path

from review_backtest.errors import GitError
from review_backtest.history.git import git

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

    @property
    def origin(self) -> str | None:
        return self.ask("config", "--get", "remote.origin.url")

    @property
    def name(self) -> str | None:
        """The reviewed project's name, fit for a file name, if the clone tells it."""
        last = re.split(r"[/:\\]", (self.origin or "").removesuffix("/.git").rstrip("/"))[-1]
        for name in (last, self.root.name):
            name = re.sub(r"[^\w.-]+", "-", name.removesuffix(".git")).strip("-.")
            if name not in ("", "workspace", "repo"):
                return name
        return None

    def default_branch(self, named: str | None) -> tuple[str, str]:
        """The default branch's name and tip, whatever happens to be checked out."""
        remote = self.ask("symbolic-ref", "-q", "refs/remotes/origin/HEAD") or ""
        current = self.ask("symbolic-ref", "-q", "HEAD") or ""
        usual = [
            remote.removeprefix("refs/remotes/origin/"),
            *("main", "master", "trunk"),
            current.removeprefix("refs/heads/"),
        ]
        for name in [named] if named else filter(None, usual):
            if tip := self._newest_tip(name):
                return name.removeprefix("origin/"), tip
        if named:
            raise GitError(
                f"{self.root} has no branch '{named}'. Fetch it, or correct `branch` in "
                "backtest/config.yaml or `default_branch` in config.md."
            )
        if tip := self.commit_at("HEAD"):
            return "main", tip
        raise GitError(f"{self.root} has no commits. Point `repository` at a clone with history.")

    def _newest_tip(self, name: str) -> str | None:
        local = self.commit_at(f"refs/heads/{name}")
        remote = self.commit_at(f"refs/remotes/origin/{name.removeprefix('origin/')}")
        # After `git fetch` alone, the local branch is behind the history that the clone has.
        if local and remote and self.ask("merge-base", "--is-ancestor", local, remote) is not None:
            return remote
        return local or remote
