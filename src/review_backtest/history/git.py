"""Running git so that neither the user's settings nor our caller's variables change an answer."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from review_backtest.errors import GitError

_NO_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    # These two files are read from XDG_CONFIG_HOME even without a global config.
    "GIT_CONFIG_COUNT": "3",
    "GIT_CONFIG_KEY_0": "core.attributesFile",
    "GIT_CONFIG_VALUE_0": os.devnull,
    "GIT_CONFIG_KEY_1": "core.excludesFile",
    "GIT_CONFIG_VALUE_1": os.devnull,
    "GIT_CONFIG_KEY_2": "core.quotePath",
    "GIT_CONFIG_VALUE_2": "false",
}


def environment(*, user_settings: bool = False) -> dict[str, str]:
    """The variables for git. A hook that calls us sets GIT_DIR and others, so all are dropped."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    if user_settings:  # for `safe.directory`, without which git refuses another user's clone
        env |= {name: value for name, value in os.environ.items() if name.startswith("GIT_CONFIG_")}
        return env | {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}
    return env | _NO_SETTINGS | {"GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}


def git_bytes(
    folder: Path,
    *args: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    user_settings: bool = False,
) -> bytes:
    """Run git in `folder`. Only plumbing may run in the user's clone, with `user_settings`."""
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *args],
            input=stdin,
            capture_output=True,
            env={**environment(user_settings=user_settings), **(env or {})},
            check=False,
        )
    except FileNotFoundError:
        raise GitError("git was not found. Install git 2.32 or later, on PATH.") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").strip().splitlines()[-3:])
        raise GitError(f"git {args[0]} failed: {said or f'exit {done.returncode}'}")
    return done.stdout


def git(folder: Path, *args: str, stdin: str = "", user_settings: bool = False) -> str:
    """Like `git_bytes`, as text. Bytes that are not UTF-8 become U+FFFD."""
    output = git_bytes(folder, *args, stdin=stdin.encode(), user_settings=user_settings)
    return output.decode(errors="replace")


def create_repository(git_dir: Path, commit: str, *, bare: bool) -> None:
    """Lay out an empty repository with no hooks, for hashes as long as `commit`."""
    (git_dir / "objects" / "info").mkdir(parents=True, exist_ok=True)
    (git_dir / "objects" / "pack").mkdir(exist_ok=True)
    (git_dir / "refs" / "heads").mkdir(parents=True, exist_ok=True)
    sha256 = len(commit) == 64
    (git_dir / "config").write_text(
        f"[core]\nrepositoryformatversion = {int(sha256)}\nbare = {str(bare).lower()}\n"
        "logAllRefUpdates = false\n[gc]\nauto = 0\n"
        + ("[extensions]\nobjectFormat = sha256\n" if sha256 else "")
    )
    (git_dir / "HEAD").write_text("ref: refs/heads/main\n")
