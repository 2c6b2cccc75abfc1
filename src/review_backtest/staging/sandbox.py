"""Hiding the answers from a reviewer with bubblewrap."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from review_backtest.staging.area import areas_folder
from review_backtest.support.commandline import is_file
from review_backtest.support.errors import BacktestError

# A namespace of its own for processes hides /proc/PID/root, and ends them all together.
_OPTIONS = ("--dev-bind", "/", "/", "--proc", "/proc", "--unshare-pid", "--die-with-parent")
_SETTINGS_FOLDERS = ("_HOME", "_CONFIG", "_CONFIG_DIR")


@dataclass(frozen=True)
class Sandbox:
    wanted: bool | None = False  # None means wherever it works
    hidden: tuple[Path, ...] = ()

    @property
    def active(self) -> bool:
        self.check()
        return self.wanted is not False and not _problem(shutil.which("bwrap"))

    def check(self) -> None:
        if self.wanted and (problem := _problem(shutil.which("bwrap"))):
            raise BacktestError(
                f"`sandbox: true` needs bubblewrap, which {problem}. Install or allow it, "
                "or set `sandbox: auto` in backtest/config.yaml."
            )

    @property
    def left_in_view(self) -> tuple[Path, ...]:
        """The folders that it cannot hide here, which an agent's own settings must then deny."""
        return () if self.active else self.hidden

    def hides(self, path: Path) -> bool:
        return self.active and any(path.resolve().is_relative_to(p) for p in self.hidden)

    def hidden_settings(self, env: Mapping[str, str]) -> list[str]:
        """The variables that name a file or a folder of settings which it hides."""
        paths = {name: Path(value) for name, value in env.items() if value.startswith("/")}
        return [
            name
            for name, path in sorted(paths.items())
            if is_file(path) or name.endswith(_SETTINGS_FOLDERS)
            if self.hides(path) and not any(map(path.resolve().is_relative_to, _toolchains()))
        ]

    def wrap(self, argv: Sequence[str], stage: Path, cwd: Path, offline: bool = False) -> list[str]:
        if not self.active:
            return list(argv)
        wrapped = [shutil.which("bwrap") or "bwrap", *_OPTIONS, *["--unshare-net"] * offline]
        # Deepest first: a folder inside a hidden one could not be mounted afterwards.
        for folder in sorted({*self.hidden, areas_folder()}, reverse=True):
            if folder.is_dir():
                wrapped += ["--tmpfs", str(folder)]
        for folder in filter(self.hides, _toolchains(*argv[:2])):
            wrapped += ["--ro-bind", str(folder), str(folder)]
        return [*wrapped, "--bind", str(stage), str(stage), "--chdir", str(cwd), "--", *argv]


def _toolchains(*programs: str) -> list[Path]:
    """Installed programs, which often sit inside the clone and must stay usable."""
    found = [Path(sys.prefix)]
    for entry in [*map(Path, os.get_exec_path()), *(Path(program).parent for program in programs)]:
        is_installed = is_file(entry.parent / "pyvenv.cfg")
        if is_installed and entry.is_absolute():
            found.append(entry.parent)
        found += [up for up in entry.parents if up.name == "node_modules" and up.is_absolute()]
    return [folder.resolve() for folder in found if folder.is_dir()]


@cache
def _problem(program: str | None) -> str | None:
    if not program:
        return "is not installed (Debian's package is bubblewrap)"
    tried = subprocess.run(
        [program, *_OPTIONS, "true"], capture_output=True, text=True, check=False
    )
    return f"fails here ({tried.stderr.strip()})" if tried.returncode else None
