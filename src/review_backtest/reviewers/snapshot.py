"""A reviewer frozen: its settings and files, and the version that is their hash."""

import hashlib
import os
import re
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from review_backtest.project.folders import Project
from review_backtest.reviewers import registry
from review_backtest.reviewers.naming import staged_name
from review_backtest.reviewers.protocol import Reviewer
from review_backtest.staging.checkout import ReviewerFile, remove, write_files
from review_backtest.support.errors import BacktestError
from review_backtest.support.files import digest, read_text

MAX_BYTES = 50_000_000
MAX_FILES = 20_000
_LITTER = {".git", "__pycache__", ".DS_Store"}


class _Manifest(BaseModel):
    format: int = 1
    config: dict[str, Any]
    files: list[str]
    executable: list[str]
    backstage: list[str]


@dataclass(frozen=True)
class Snapshot:
    """Every stage is filled from this, so an edit during a run cannot mix two reviewers."""

    name: str
    config: Mapping[str, Any]
    files: Mapping[str, ReviewerFile]
    notes: tuple[str, ...] = ()  # what a run must say of it, such as a file that it leaves out

    @cached_property
    def version(self) -> str:
        hashes = {
            name: hashlib.sha256(file.content).hexdigest() for name, file in self.files.items()
        }
        return digest(_without_secrets(self.config), hashes)

    @cached_property
    def reviewer(self) -> Reviewer:
        return registry.build(self.config)

    @cached_property
    def instruction_files(self) -> dict[str, bytes]:
        """The files that the reviewer is given to read."""
        return {name: file.content for name, file in self.files.items() if not file.backstage}

    def trials(self, asked: range) -> range:
        """Those of the trials that it can give. Copies of one review would pass for agreement."""
        return asked if self.reviewer.repeats else range(asked.start, min(asked.stop, 2))

    def edited(self, contents: Mapping[str, bytes]) -> "Snapshot":
        changed = {name: replace(self.files[name], content=new) for name, new in contents.items()}
        return replace(self, files={**self.files, **changed})

    def save(self, project: Project) -> None:
        folder = project.snapshots / self.version
        if load_snapshot(project, self.name, self.version):
            return
        if folder.exists() and not load_snapshot(project, self.name, self.version):
            remove(folder)  # it is damaged, and not one that another run has just saved
        manifest = _Manifest(
            config=_without_secrets(self.config),
            files=list(self.files),
            executable=[name for name, file in self.files.items() if file.executable],
            backstage=[name for name, file in self.files.items() if file.backstage],
        )
        draft = project.snapshots / f".{uuid.uuid4().hex}"
        (draft / "files").mkdir(parents=True)
        write_files(draft / "files", self.files)
        (draft / "reviewer.json").write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
        try:
            draft.rename(folder)
        except OSError:  # another run saved the same content first
            remove(draft)


def is_secret(name: str, value: str) -> bool:
    """Whether a variable holds a key. `postgres` as a password is a word that reviews use too."""
    is_named = re.search(r"(?i)(key|token|secret|passw(or)?d|credentials?)(_|$)", name)
    return bool(is_named) and len(value) >= 8 and not (value.isalpha() and len(value) < 16)


def _without_secrets(config: Mapping[str, Any]) -> dict[str, Any]:
    """A key is not saved, and a new key is no new reviewer."""
    env = {k: v for k, v in config.get("env", {}).items() if not is_secret(k, v)}
    return {k: v for k, v in config.items() if k != "env"} | ({"env": env} if env else {})


def load_snapshot(project: Project, name: str, version: str) -> Snapshot | None:
    """The reviewer as a run saved it, unless that copy is gone or was altered."""
    folder = project.snapshots / version
    try:
        manifest = _Manifest.model_validate_json(read_text(folder / "reviewer.json"))
        files = {
            file: ReviewerFile(
                (folder / "files" / file).read_bytes(),
                file in manifest.executable,
                file in manifest.backstage,
            )
            for file in manifest.files
        }
    except (BacktestError, OSError, ValidationError):
        return None
    snapshot = Snapshot(name, _with_todays_secrets(project, name, manifest.config), files)
    if snapshot.version != version:
        return None
    return replace(snapshot, notes=tuple(snapshot.reviewer.notes(project.root)))


def saved_settings(project: Project, name: str, version: str) -> dict[str, Any] | None:
    """The settings of a reviewer as a run saved it, without reading its files."""
    try:
        text = read_text(project.snapshots / version / "reviewer.json")
        return _with_todays_secrets(project, name, _Manifest.model_validate_json(text).config)
    except (BacktestError, ValidationError):
        return None


def _with_todays_secrets(project: Project, name: str, config: dict[str, Any]) -> dict[str, Any]:
    today = project.config.reviewers.get(name, {}).get("env") or {}
    secrets = {key: value for key, value in today.items() if is_secret(key, str(value))}
    return config | {"env": secrets | config.get("env", {})} if secrets else config


def take_snapshot(
    project: Project, name: str | None, relocate: Callable[[Path], Path] = Path
) -> Snapshot:
    """The reviewer as it is now. `relocate` says where to read a file that the config names."""
    name, reviewer = registry.find(project, name)
    named = dict.fromkeys(reviewer.backstage_files(project.root), True)
    named |= dict.fromkeys([*reviewer.options.files, *reviewer.files(project.root)], False)
    files: dict[str, ReviewerFile] = {}
    sources: dict[str, Path] = {}
    size = 0
    for typed, backstage in named.items():
        source = relocate(project.root / Path(typed).expanduser())
        if not source.exists():
            problem = f"reviewer '{name}' needs '{typed}', which does not exist. Correct the path."
            raise project.config_source.fault(["reviewers", name], problem)
        if not backstage and _holds_answers(project, typed, source.resolve()):
            raise BacktestError(
                f"'{typed}' holds the cases or today's code, and so the answers. "
                "Name only the reviewer's own files in `files`."
            )
        for path in _walk(project, source, set()):
            size += path.stat().st_size
            if size > MAX_BYTES or len(files) >= MAX_FILES:
                raise BacktestError(
                    f"with '{typed}', reviewer '{name}' is over the limit of {MAX_FILES:,} files "
                    f"or {MAX_BYTES:,} bytes. Name only what it needs."
                )
            staged = (Path(staged_name(typed)) / path.relative_to(source)).as_posix()
            if sources.setdefault(staged, path.resolve()) != path.resolve():
                raise BacktestError(f"two files would both be staged as {staged}. Rename one.")
            files[staged] = ReviewerFile(path.read_bytes(), os.access(path, os.X_OK), backstage)
    # Defaults are left out, so that an option added in a later release keeps stored reviews valid.
    config = reviewer.options.model_dump(mode="json", exclude_defaults=True)
    return Snapshot(name, config, dict(sorted(files.items())), tuple(reviewer.notes(project.root)))


def _holds_answers(project: Project, typed: str, path: Path) -> bool:
    if path in (project.folder, project.cases_file, project.reviews, project.clone):
        return True
    is_the_clone = not project.clone and project.root.is_relative_to(path)
    return is_the_clone or staged_name(typed).partition("/")[0] == "workspace"


def _walk(project: Project, path: Path, above: set[Path]) -> Iterator[Path]:
    """The files at or under `path`, without the folders that hold the answers."""
    if path.is_file():
        yield path
    elif path.is_dir() and (real := path.resolve()) not in above:
        answers = real in (project.folder, project.reviews, project.clone)
        if not above or not (answers or real.parent == project.reviews):
            for child in sorted(path.iterdir()):
                if child.name not in _LITTER and child.suffix != ".log":
                    yield from _walk(project, child, {*above, real})
