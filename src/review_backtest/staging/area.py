"""The temporary folder that one run's stages live in."""

import contextlib
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from review_backtest.staging.checkout import remove
from review_backtest.support.errors import BacktestError

_PREFIX = "backtest-stages-"
# How a path in any stage begins.
STAGE_PATH = re.compile(rf"(?<![\w.-])(?:/[\w.@+-]+){{0,20}}/{_PREFIX}\w+/\w+/?(?:workspace/)?")


def areas_folder() -> Path:
    """Where all of this user's runs have their areas.

    A stage of a later commit holds an earlier case's fix. This folder is never removed, so that
    the sandbox hides the runs that start and end during a review by hiding it alone.
    """
    folder = Path(tempfile.gettempdir()).resolve() / f"backtest-of-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise BacktestError(
            f"stages would be built in {folder}, which is not a folder that only you can "
            "change. Remove it, or set TMPDIR."
        )
    return folder


@contextlib.contextmanager
def staging_area() -> Iterator[Path]:
    _sweep()
    area = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=areas_folder()))
    try:
        with FileLock(area / "lock", thread_local=False):
            (area / "claimed").touch()
            yield area
    finally:
        with contextlib.suppress(OSError):
            remove(area)


def _sweep() -> None:
    """Remove the areas of killed runs: those that were claimed, and that nobody holds."""
    for area in areas_folder().iterdir():
        with contextlib.suppress(OSError):  # in use: a Timeout is an OSError
            if not area.is_symlink() and (area / "claimed").exists():
                with FileLock(area / "lock", timeout=0):
                    remove(area)
