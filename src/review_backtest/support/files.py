"""Reading files that people edit, and writing without ever leaving half a file."""

import codecs
import hashlib
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from review_backtest.support.errors import FileError

MAX_TEXT_BYTES = 20_000_000
# A row of `=` alone underlines a heading, so it proves nothing.
_CONFLICT_MARKER = re.compile(r"(?:<{7}|>{7}|\|{7})(?: |$)")


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A UTF-8 file's text, without a BOM and with plain newlines."""
    try:
        if path.stat().st_size > limit:
            raise FileError(path, None, f"larger than the limit of {limit:,} bytes. Split it.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise FileError(path, line, "not UTF-8 text. Save the file as UTF-8.") from None
    except OSError as error:
        raise FileError(path, None, f"cannot be read: {error.strerror}. Check the path.") from None


def refuse_conflicts(text: str, path: Path, quoted: Container[int] = ()) -> None:
    """Raise at the first marker of an unfinished merge. `quoted` lines, from 0, are examples."""
    for index, line in enumerate(text.split("\n")):
        if _CONFLICT_MARKER.match(line) and index not in quoted:
            problem = (
                "a merge conflict. Remove the lines of <, = and >, and keep all that was added."
            )
            raise FileError(path, index + 1, problem)


def write_atomic(path: Path, content: str | bytes) -> None:
    """Replace a file in one step, keeping its permissions and any symlink to it."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def room(folder: Path, size: int) -> Iterator[None]:
    """Hold space on the disk while something is paid for. Raises OSError if there is none."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as held:
        held.write(os.urandom(size))  # zeros take no room on a disk that compresses
        held.flush()
        yield


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other writers away from a file. Read it again once inside."""
    from filelock import FileLock

    with FileLock(cache_folder(path.parent / ".cache") / f"{path.name}.lock"):
        yield


def cache_folder(path: Path) -> Path:
    """Create a folder that ignores itself in git."""
    if not (path / ".gitignore").exists():
        write_atomic(path / ".gitignore", "*\n")
    return path


def append_text(path: Path, text: str, *, header: str = "") -> None:
    """Add text after a blank line, keeping every byte and the line endings. Hold `locked`."""
    before = path.read_bytes() if path.exists() else b""
    newline = b"\r\n" if b"\r\n" in before else b"\n"
    if not before.removeprefix(codecs.BOM_UTF8):
        text = header + text
    elif not before.endswith(newline * 2):
        text = ("\n" if before.endswith(b"\n") else "\n\n") + text
    write_atomic(path, before + text.encode(errors="replace").replace(b"\n", newline))


def digest(*parts: object) -> str:
    """A short, stable hash of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def shown(path: Path) -> str:
    """A path as the user would type it from the current folder."""
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("..") else relative


def as_text(content: bytes) -> str:
    """Text that encodes back to the very same bytes."""
    return content.decode(errors="surrogateescape")


def users_cache() -> Path:
    """Where the user's programs keep their caches."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
