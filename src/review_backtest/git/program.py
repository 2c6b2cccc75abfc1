"""Running git so that neither the user's settings nor our caller's variables change an answer."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from review_backtest.support.errors import GitError
from review_backtest.support.files import write_atomic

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
    variables = {**environment(user_settings=user_settings), **(env or {})}
    with _running(folder, args, variables, subprocess.PIPE) as process:
        output, errors = process.communicate(stdin)
    _check(args, process.returncode, errors)
    return output


def git_start(folder: Path, *args: str, most: int, env: Mapping[str, str]) -> bytes:
    """The first bytes that git prints. It is stopped once there are `most`."""
    with (
        tempfile.TemporaryFile() as errors,  # a pipe that nobody reads would fill
        _running(folder, args, {**environment(), **env}, errors) as process,
    ):
        output = process.stdout.read(most) if process.stdout else b""
        if len(output) < most:
            code = process.wait()
            errors.seek(0)
            _check(args, code, errors.read())
        return output


@contextmanager
def _running(
    folder: Path, args: Sequence[str], env: Mapping[str, str], errors: int | IO[bytes]
) -> Iterator[subprocess.Popen[bytes]]:
    command, pipe = ["git", "-C", str(folder), *args], subprocess.PIPE
    try:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, env=env)
    except FileNotFoundError:
        raise GitError("git was not found. Install git 2.32 or later, on PATH.") from None
    with process:
        try:
            yield process
        finally:
            process.kill()


def _check(args: Sequence[str], code: int, errors: bytes) -> None:
    if code:
        said = " ".join(errors.decode(errors="replace").strip().splitlines()[-3:])
        name = args[2] if args[0] == "-c" else args[0]
        raise GitError(f"git {name} failed: {said or f'exit {code}'}")


def git(folder: Path, *args: str, stdin: str = "", user_settings: bool = False) -> str:
    """Like `git_bytes`, as text. Bytes that are not UTF-8 become U+FFFD."""
    output = git_bytes(folder, *args, stdin=os.fsencode(stdin), user_settings=user_settings)
    return output.decode(errors="replace")


def create_repository(git_dir: Path, commit: str, *, bare: bool) -> None:
    """Lay out an empty repository with no hooks, for hashes as long as `commit`, or mend one."""
    (git_dir / "objects" / "info").mkdir(parents=True, exist_ok=True)
    (git_dir / "objects" / "pack").mkdir(exist_ok=True)
    (git_dir / "refs" / "heads").mkdir(parents=True, exist_ok=True)
    sha256 = len(commit) == 64
    config = (
        f"[core]\nrepositoryformatversion = {int(sha256)}\nbare = {str(bare).lower()}\n"
        "logAllRefUpdates = false\n[gc]\nauto = 0\n"
        + ("[extensions]\nobjectFormat = sha256\n" if sha256 else "")
    )
    _ensure(git_dir / "config", config.encode())
    _ensure(git_dir / "HEAD", b"ref: refs/heads/main\n")


def borrow_objects(git_dir: Path, objects: Path) -> None:
    _ensure(git_dir / "objects" / "info" / "alternates", bytes(objects) + b"\n")


def _ensure(file: Path, content: bytes) -> None:
    if not file.exists() or file.read_bytes() != content:
        write_atomic(file, content)
