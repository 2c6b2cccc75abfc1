"""Where a file that the config names is: on the disk, in an earlier version, and in a stage."""

import os
import posixpath
from pathlib import Path

# An earlier version of a reviewer is resolved in a folder of this name, which stands for `/`.
PAST_DISK = ".backtest-past"


def located(root: Path, typed: str | Path) -> Path:
    """The path that `typed` names for the project in `root`, on the disk that `root` is on."""
    path = Path(os.path.expanduser(typed))  # noqa: PTH111  (Path's raises on an unknown user)
    disk = next((folder for folder in root.parents if folder.name == PAST_DISK), None)
    if disk and path.is_absolute() and not path.is_relative_to(disk):
        return disk.joinpath(*path.parts[1:])
    return root / path


def real_place(root: Path, typed: str | Path) -> Path:
    """The same with every link followed. No link leads from an earlier version to today's."""
    return located(root, os.path.realpath(located(root, typed)))


def staged_name(typed: str) -> str:
    """Its place in the project, or for a file from elsewhere, its name under `outside/`."""
    typed = typed.rpartition("/./")[2]  # as in rsync, the part before /./ is only where to find it
    name = posixpath.normpath(typed)
    return f"outside/{posixpath.basename(name)}" if name.startswith(("/", "..")) else name
