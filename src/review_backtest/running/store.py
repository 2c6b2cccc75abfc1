"""The store of reviews: `reviews/<reviewer>/<commit>/<version>-<trial>/`. A review is kept as
it came, and is never changed or removed. A process that failed leaves none.
"""

import contextlib
import hashlib
import logging
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from filelock import BaseFileLock, FileLock
from pydantic import BaseModel, ValidationError

from review_backtest.llm.transcripts import Transcript, read_transcript
from review_backtest.project.folders import Project
from review_backtest.staging.checkout import ReviewerFile, remove, write_files
from review_backtest.support.files import room, write_atomic
from review_backtest.support.usage import Usage

log = logging.getLogger(__name__)

ABOUT = "trial.json"
TRANSCRIPT = "transcript.txt"
_SET_ASIDE = ".rejected"  # earlier releases put this into a review that they replaced
_ROOM_BYTES = 256_000  # for a review and an ordinary transcript
_FRESH_RUN_LASTS = timedelta(days=2)


class About(BaseModel):
    """What is known about a stored review, beside its text."""

    format: int = 1
    version: str
    commit: str  # the id of the change
    trial: int
    reviewed_at: datetime
    files: list[str]  # those that are scored, in order
    hashes: dict[str, str] = {}  # of those files. The first release stored none
    usage: Usage
    warnings: list[str] = []
    isolation: str | None = None
    diff_lines: int = 0
    cut_for: list[str] = []  # the commits whose answers were cut from the reviewer's files
    entries_cut: int = 0
    fix_lines_cut: int = 0
    words: str | None = None  # the title and description that it was given


@dataclass(frozen=True)
class Stored:
    folder: Path
    about: About

    def size(self) -> int:
        return sum((self.folder / name).stat().st_size for name in self.about.files)

    def texts(self) -> dict[str, str]:
        return {name: review_text((self.folder / name).read_bytes()) for name in self.about.files}


def review_text(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


class Store:
    def __init__(self, project: Project, reviewer: str) -> None:
        self._project = project
        self.folder = project.reviews / reviewer

    def find(self, version: str, commit: str, trial: int) -> Stored | None:
        """The newest such review. One made under another reviewer's name is as good."""
        whole = _whole(self._project.reviews, version, commit, trial)
        if len(whole) == 1 and _unfinished_marker(whole[0]).exists():
            return None
        return max(whole, key=_preference, default=None)

    def at(self, folder: str) -> Stored | None:
        """The review in the folder that a record names, if the store still has it."""
        path = self._project.root / folder
        is_inside = path.resolve().is_relative_to(self._project.reviews.resolve())
        stored = _open(path) if is_inside else None
        return stored if stored and _is_whole(stored) else None

    def all(self) -> Iterator[Stored]:
        return filter(None, map(_open, self.folder.glob("*/[!.]*")))

    def lock(self, version: str, commit: str, trial: int) -> BaseFileLock:
        """Held while a review is made, so that two runs at once do not both pay for it."""
        return FileLock(self._project.cache / "locks" / f"{commit}-{version}-{trial}")

    def room(self) -> contextlib.AbstractContextManager[None]:
        return room(self.folder, _ROOM_BYTES)

    def save(self, about: About, files: Mapping[str, bytes]) -> Stored:
        """Add a review whole or not at all. A further one of the same key ends in `.2`, `.3`..."""
        parent, key = self.folder / about.commit, f"{about.version}-{about.trial}"
        draft = parent / f".{uuid.uuid4().hex}"
        about = about.model_copy(update={"hashes": {x: _hash(files[x]) for x in about.files}})
        try:
            _write(draft, {**files, ABOUT: about.model_dump_json(indent=1).encode()})
        except OSError:
            remove(draft)
            raise
        folder, count = parent / key, 1
        while folder.exists():
            count += 1
            folder = parent / f"{key}.{count}"
        draft.rename(folder)
        return Stored(folder, about)

    def keep_failure(self, commit: str, trial: int, files: Mapping[str, bytes]) -> Path:
        """Keep what the latest failed attempt printed, for the user to look at."""
        folder = self._project.reviews / ".failed" / self.folder.name / f"{commit}-{trial}"
        remove(folder)
        _write(folder, files)
        return folder

    def begin_fresh(self, key: str, *, record: bool = True) -> datetime:
        """When this `--fresh` run began. After an interruption, that is the earlier start."""
        marker, now = self.folder / f".fresh-{key}", datetime.now(UTC)
        with contextlib.suppress(FileNotFoundError, ValueError, TypeError):  # none, or cut short
            began = datetime.fromisoformat(marker.read_text())
            if now - began < _FRESH_RUN_LASTS:
                log.info("Going on with the --fresh run that began at %s.", f"{began:%F %R} UTC")
                return began
        if record:
            write_atomic(marker, now.isoformat())
        return now

    def end_fresh(self, key: str) -> None:
        (self.folder / f".fresh-{key}").unlink(missing_ok=True)


def ask_for_another(stored: Stored) -> bool:
    """Have the next run replace a review that did not finish. False if that was done once."""
    about = stored.about
    is_first = len(_whole(stored.folder.parents[2], about.version, about.commit, about.trial)) == 1
    if is_first:
        write_atomic(_unfinished_marker(stored), "")
    return is_first


def _whole(reviews: Path, version: str, commit: str, trial: int) -> list[Stored]:
    key = f"{version}-{trial}"
    opened = {
        folder: _open(folder)
        for reviewer in reviews.glob("[!.]*")
        for folder in (reviewer / commit).glob(f"{key}*")
        if folder.name.partition(".")[0] == key
    }
    whole = [stored for stored in opened.values() if stored and _is_whole(stored)]
    for folder in () if whole else opened:
        log.warning("%s is damaged or was changed, so it does not count as a review.", folder)
    return whole


def _unfinished_marker(stored: Stored) -> Path:
    return stored.folder.with_name(f".{stored.folder.name}.unfinished")


def _preference(stored: Stored) -> tuple[bool, datetime]:
    return not (stored.folder / _SET_ASIDE).exists(), stored.about.reviewed_at


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    folder.mkdir(parents=True)
    write_files(folder, {name: ReviewerFile(content) for name, content in files.items()})


def _open(folder: Path) -> Stored | None:
    try:
        about = About.model_validate_json((folder / ABOUT).read_bytes())
        stored = Stored(folder, about)
        stored.size()
    except (OSError, ValidationError):
        return None
    return stored


def _hash(content: bytes) -> str:
    # A store that is kept in git may come back with other line endings.
    return hashlib.sha256(content.replace(b"\r", b"")).hexdigest()


def _is_whole(stored: Stored) -> bool:
    contents = {name: (stored.folder / name).read_bytes() for name in stored.about.files}
    if stored.about.hashes:
        return {name: _hash(content) for name, content in contents.items()} == stored.about.hashes
    return any(content.strip() for content in contents.values())


def transcript_in(folder: Path) -> Transcript:
    """That of the review in this folder. It is empty if the reviewer left none."""
    path = folder / TRANSCRIPT
    return read_transcript(review_text(path.read_bytes()) if path.is_file() else "")
