"""The temporary folder that one run's stages live in."""

import contextlib
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from review_backtest.staging.checkout import remove

_PREFIX = "backtest-stages-"
# How a path in any stage begins.
STAGE_PATH = re.compile(rf"(?<![\w.-])(?:/[\w.@+-]+){{0,20}}/{_PREFIX}\w+/\w+/?(?:workspace/)?")


def areas() -> list[Path]:
    """Every run's area. A stage of a later commit holds an earlier case's fix."""
    return list(Path(tempfile.gettempdir()).resolve().glob(f"{_PREFIX}*"))


@contextlib.contextmanager
def staging_area() -> Iterator[Path]:
    _sweep()
    area = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    try:
        with FileLock(area / "lock", thread_local=False):
            (area / "claimed").touch()
            yield area
    finally:
        with contextlib.suppress(OSError):
            remove(area)


def _sweep() -> None:
    """Remove the areas of killed runs: those that were claimed, and that nobody holds."""
    for area in areas():
        with contextlib.suppress(OSError):  # another user's, or in use (a Timeout is an OSError)
            if not area.is_symlink() and (area / "claimed").exists():
                with FileLock(area / "lock", timeout=0):
                    remove(area)
