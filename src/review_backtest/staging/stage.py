"""A stage as its reviewer sees it."""

import os
import re
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from review_backtest.staging.checkout import Layout, ReviewerFile
from review_backtest.staging.sandbox import Sandbox
from review_backtest.staging.seal import StagedChange
from review_backtest.support import processes
from review_backtest.support.errors import ReviewError

# Variables that point at the real clone, or at commits later than the one under review.
_TELLTALE = re.compile(
    r"GIT_(?!SSL).*|OLDPWD|INIT_CWD|CLAUDE_PROJECT_DIR|CLAUDECODE|MAKEFLAGS"
    r"|(GITHUB|CI|CIRCLE|BUILDKITE)_.*(SHA|COMMIT|REF|EVENT|WORKSPACE|PROJECT_DIR|MESSAGE|MERGE_REQ).*"
)


class Stage:
    """The disposable folder that one review runs in.

    Public, for plugins: `root`, `workspace`, `start`, `diff`, `commit`, `base_branch`,
    `changed_files` and `run`.
    """

    def __init__(
        self,
        root: Path,
        staged: StagedChange,
        layout: Layout,
        files: Mapping[str, ReviewerFile],
        env: Mapping[str, str],
        sandbox: Sandbox,
        timeout: float | None,
        project_root: Path | None = None,
    ) -> None:
        self.root = root
        self.workspace = root / "workspace"
        self.start = root if layout == "project" else self.workspace
        self.diff = root / "change.diff"
        self.staged = staged
        self.change = staged.change
        self.commit = staged.change.head
        self.base_branch = staged.branch
        self.changed_files = [name for name in staged.files if self._is_own_file(name)]
        self.layout = layout
        self.files = files
        self.sandbox = sandbox
        self.timeout = timeout
        self.project_root = project_root  # only for the settings that hold a login
        self.programs = self.workspace / ".git" / "stand-in" / "bin"  # these come first on PATH
        self.variables: dict[str, str] = {}  # these beat even the reviewer's own
        # Exported variables that would change the review. Those in the version are in `env`.
        self.withheld: re.Pattern[str] | None = None
        self.transcript: list[str] = []
        self.own_env = env
        self._started = time.monotonic()

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        watch: Callable[[str], None] | None = None,
        offline: bool = False,
    ) -> processes.Finished:
        """Run a program in the sandbox, in `workspace` unless told, and keep its output.

        The result has `code`, `stdout` and `stderr`. Past the time limit it raises ReviewError.
        """
        cwd = cwd or self.workspace
        variables = {
            name: value
            for name, value in os.environ.items()
            if not _TELLTALE.fullmatch(name)
            if not (self.withheld and self.withheld.fullmatch(name))
        }
        variables |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "PWD": str(cwd)}
        variables |= {**(env or {}), **self.own_env, **self.variables}
        if self.programs.is_dir():
            variables["PATH"] = os.pathsep.join([str(self.programs), *os.get_exec_path(variables)])
        if "/" not in argv[0] and not shutil.which(argv[0], path=variables.get("PATH")):
            raise ReviewError(f"{argv[0]} is not on PATH. Install it.")
        left = self.timeout and self.timeout - (time.monotonic() - self._started)
        wrapped = self.sandbox.wrap(argv, self.root, cwd, offline)
        try:
            return processes.run(
                wrapped,
                cwd=cwd,
                env=variables,
                stdin=stdin,
                timeout=left,
                watch=watch,
                transcript=self.transcript,
            )
        except processes.TimedOutError:
            raise ReviewError(f"timed out after {self.timeout:g} s. Raise --timeout.") from None
        except processes.ProcessError as error:
            raise ReviewError(f"the reviewer {error}") from None

    def _is_own_file(self, name: str) -> bool:
        """Not a submodule, and not a symlink, which could lead out of the stage."""
        path = self.workspace / name
        return path.is_file() and not path.is_symlink()
