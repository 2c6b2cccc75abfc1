"""Reading git's objects through one lasting process, which saves a fork for each."""

import os
import subprocess
import threading
from pathlib import Path
from typing import Any, NamedTuple

from review_backtest.git.program import environment


class GitObject(NamedTuple):
    sha: str
    kind: str
    size: int
    content: bytes


class ObjectReader:
    """Safe to share between threads."""

    def __init__(self, git_dir: Path) -> None:
        self._git_dir = git_dir
        self._lock = threading.Lock()
        self._processes: dict[str, Any] = {}

    def read(self, name: str, *, content: bool = True) -> GitObject | None:
        """The object that a hash or `commit:path` names, or None if there is not exactly one."""
        if "\n" in name or "\0" in name:
            return None
        option = "--batch" if content else "--batch-check"
        with self._lock:
            # It is put back only once its answer is read whole.
            process = self._processes.pop(option, None) or self._start(option)
            process.stdin.write(os.fsencode(name) + b"\n")
            process.stdin.flush()
            if not (header := os.fsdecode(process.stdout.readline()).split()):
                return None  # git gave up, as it does on a path outside the repository
            found = None
            if header[-1].isdigit():  # GitPython's own parser refuses a SHA-256 hash
                sha, kind, size = header
                data = process.stdout.read(int(size) + 1)[:-1] if content else b""
                found = GitObject(sha, kind, int(size), data)
            self._processes[option] = process
            return found

    def _start(self, option: str) -> Any:
        from git import Git

        git = Git(self._git_dir)
        git.update_environment(
            **environment(),
            GIT_DIR=str(self._git_dir),
            GIT_COMMON_DIR=str(self._git_dir),
            GIT_OBJECT_DIRECTORY=str(self._git_dir / "objects"),
        )
        # GitPython ends the process when nothing refers to it any more.
        return git.cat_file(option, as_process=True, istream=subprocess.PIPE)
