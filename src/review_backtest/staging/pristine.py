"""Putting a used stage back as it was, which is far cheaper than building another."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from review_backtest.staging.checkout import ReviewerFile, remove, write_files

Signature = tuple[int, ...]


class Pristine:
    """Remembers a fresh stage, so that no trial inherits anything from the one before."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._signatures = dict(self._walk(str(root)))
        # Reading commands such as `git status` and `git checkout main` rewrite these.
        names = ("workspace/.git/index", "workspace/.git/HEAD")
        self._copies = {name: ReviewerFile((root / name).read_bytes()) for name in names}

    def restore(self) -> bool:
        """Undo what a reviewer did. False if it changed the tree, and the stage must be rebuilt."""
        try:
            write_files(self._root, self._copies)
            rewritten = {str(self._root / name) for name in self._copies}
            intact = 0
            for path, signature in self._walk(str(self._root)):
                if path not in self._signatures:
                    remove(Path(path))
                elif path in rewritten or signature == self._signatures[path]:
                    intact += 1
                else:
                    return False
        except OSError:
            return False
        return intact == len(self._signatures)

    def _walk(self, folder: str) -> Iterator[tuple[str, Signature]]:
        with os.scandir(folder) as listing:
            entries = list(listing)
        for entry in entries:
            about = entry.stat(follow_symlinks=False)
            if not stat.S_ISDIR(about.st_mode):
                yield entry.path, (about.st_mode, about.st_ino, about.st_size, about.st_ctime_ns)
                continue
            yield entry.path, (about.st_mode,)
            if os.path.lexists(entry.path):  # the caller may have removed it
                yield from self._walk(entry.path)
