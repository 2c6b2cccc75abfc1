"""The store of reviews: `reviews/<reviewer>/<commit>/<version>-<trial>/`. Only success is kept."""

import contextlib
import hashlib
import json
import logging
import os
import re
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from filelock import BaseFileLock, FileLock
from pydantic import BaseModel, ValidationError

from review_backtest.project.folders import Project
from review_backtest.reading.reader import read_review
from review_backtest.staging.checkout import ReviewerFile, remove, write_files
from review_backtest.support.files import write_atomic
from review_backtest.support.usage import Usage

log = logging.getLogger(__name__)

ABOUT = "trial.json"
TRANSCRIPT = "transcript.txt"
_REJECTED = ".rejected"
_ROOM_BYTES = 256_000  # for a review and an ordinary transcript
_MARKDOWN = re.compile(r"\A\n++(#{1,6}|[-*]|\d{1,3}\.) ")
_LONGEST_REST = 20_000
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
    cut_for: list[str] = []  # the commits whose entries were cut from the knowledge base
    entries_cut: int = 0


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
        key = f"{version}-{trial}"
        folders = [
            folder
            for reviewer in self._project.reviews.glob("[!.]*")
            for folder in (reviewer / commit).glob(f"{key}*")
            if folder.name.partition(".")[0] == key
        ]
        opened = {folder: _open(folder) for folder in folders if not (folder / _REJECTED).exists()}
        whole = [stored for stored in opened.values() if stored and _is_whole(stored)]
        for folder in () if whole else opened:
            log.warning("%s is damaged or was changed, so it does not count as a review.", folder)
        return max(whole, key=lambda stored: stored.about.reviewed_at, default=None)

    @staticmethod
    def reject(stored: Stored, reason: str) -> None:
        """It proved to be no review, so the next run asks for another. It stays on the disk."""
        write_atomic(stored.folder / _REJECTED, f"{reason}\n")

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

    @contextlib.contextmanager
    def room(self) -> Iterator[None]:
        """Hold space on the disk while a review is paid for. Raises OSError if there is none."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=self.folder) as held:
            held.write(os.urandom(_ROOM_BYTES))  # zeros take no room on a disk that compresses
            held.flush()
            yield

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
    if not any(content.strip() for content in contents.values()):
        return False
    transcript = stored.folder / TRANSCRIPT
    if list(contents) != ["review.md"] or not transcript.is_file():
        return True
    return not _goes_on_in(review_text(transcript.read_bytes()), review_text(contents["review.md"]))


def _goes_on_in(transcript: str, review: str) -> bool:
    """Whether what was printed shows that a review with no hash has lost its end."""
    review = review.removesuffix("\ufffd")  # half of a character
    if transcript.startswith(review):  # a command's output, then a newline, then its errors
        rest = transcript[len(review) :]
        if not rest.startswith("\n"):
            return bool(rest)
        # Either that newline, or a blank line of the review. Only a review goes on in Markdown.
        return bool(_MARKDOWN.search(rest) and read_review(rest[:_LONGEST_REST]).findings)
    start = json.dumps(review.rstrip(), ensure_ascii=False)[:-1]
    rests = transcript.split(f'"text":{start}')[1:]  # of an agent's messages
    return bool(rests) and not any(re.match(r'(\\[nrt]| )*"', rest) for rest in rests)
