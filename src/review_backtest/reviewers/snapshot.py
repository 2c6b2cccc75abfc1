"""A reviewer frozen: its settings and files, and the version that is their hash."""

import hashlib
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import BaseModel, ValidationError

from review_backtest.project.folders import Project
from review_backtest.reviewers import registry
from review_backtest.reviewers.paths import located, real_place, staged_name
from review_backtest.reviewers.protocol import Reviewer
from review_backtest.reviewers.resolving import find_reviewer, gather_files
from review_backtest.staging.checkout import ReviewerFile, remove, write_files
from review_backtest.support.errors import BacktestError
from review_backtest.support.files import digest, read_text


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
    # The variables in its program's settings that say where code is sent. Like a key they are no
    # part of the version, so that a team's gateway costs it no stored review.
    route: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def version(self) -> str:
        hashes = {
            name: hashlib.sha256(file.content).hexdigest() for name, file in self.files.items()
        }
        return digest(_without_secrets(self.config), hashes)

    @cached_property
    def launched(self) -> dict[str, Any]:
        """All the settings that it is started with. The judge's endpoint comes from these too."""
        env = {**self.route, **self.config.get("env", {})}
        return {**self.config, "env": env} if env else dict(self.config)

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

    def with_variables(self, env: Mapping[str, str]) -> "Snapshot":
        return replace(self, config={**self.config, "env": {**self.config.get("env", {}), **env}})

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


def take_snapshot(project: Project, name: str | None) -> Snapshot:
    """The named reviewer, else the default, as the project's files and settings have it."""
    name, reviewer = find_reviewer(project, name)
    files, notes = gather_files(project, name, reviewer), tuple(reviewer.notes(project.root))
    return Snapshot(name, _settings(reviewer), files, notes, reviewer.route(project.root))


def todays_settings(project: Project, name: str | None) -> dict[str, Any]:
    """What that snapshot would be launched with, without reading all of its files."""
    name, reviewer = find_reviewer(project, name)
    return Snapshot(name, _settings(reviewer), {}, route=reviewer.route(project.root)).launched


def _settings(reviewer: Reviewer) -> dict[str, Any]:
    """Defaults are left out, so that an option added later keeps stored reviews valid."""
    return dict(reviewer.options.model_dump(mode="json", exclude_defaults=True))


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
    reviewer, root = snapshot.reviewer, project.root
    return replace(snapshot, notes=tuple(reviewer.notes(root)), route=reviewer.route(root))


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


def named_paths(root: Path, snapshot: Snapshot) -> dict[str, Path]:
    """The files and folders that the reviewer names, by their names in a stage."""
    reviewer = snapshot.reviewer
    typed = [*reviewer.backstage_files(root), *reviewer.options.files, *reviewer.files(root)]
    return {staged_name(name): located(root, name) for name in typed}


def origins(root: Path, snapshot: Snapshot) -> dict[str, Path]:
    """The real path of each of its files."""
    return {
        name: real_place(root, path / PurePosixPath(name).relative_to(staged))
        for staged, path in named_paths(root, snapshot).items()
        for name in snapshot.files
        if PurePosixPath(name).is_relative_to(staged)
    }
