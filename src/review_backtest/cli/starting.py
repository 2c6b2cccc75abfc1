"""Setting up a project: for the user's repository, or for the sample."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import yaml

from review_backtest.git.clone import UNSHALLOW, Clone, clone_repository, name_in
from review_backtest.git.demo_repo import build_history
from review_backtest.git.repository import find_clone
from review_backtest.project.folders import Project
from review_backtest.project.templating import BUILT_IN, render
from review_backtest.reviewers.discovery import Discovery, discover
from review_backtest.support.errors import BacktestError, GitError
from review_backtest.support.files import read_text, shown, write_atomic

log = logging.getLogger(__name__)

SAMPLE = BUILT_IN / "sample"
_URL = re.compile(r"[a-z][a-z0-9+]*://|[\w.-]+@[\w.-]+:")


_CLONES = "repositories"
_ATTRIBUTES = """\
# Where two people appended to one of these, a merge keeps what both added.
/test-cases.md merge=union
/learnings.md merge=union
/labels.yaml merge=union
/*.jsonl merge=union
"""


@dataclass(frozen=True)
class Started:
    clone: Clone
    discovery: Discovery
    for_merges: list[Path]  # the files that were written so that teammates' work merges
    to_add: str  # the lines that a config which was there before still needs


def init_project(root: Path, sources: Sequence[str | Path]) -> Started:
    """Create what is missing, and change nothing that is there.

    `sources` are URLs and paths of clones. The reviewer is looked for in the first.
    """
    project = Project(root)
    first, named = next(iter(sources), None), None
    if isinstance(first, str):
        _clone(first, project.clone or project.root / "workspace")
        _write_if_missing(project.root / ".gitignore", "/workspace/\n")
    elif first:
        named = _pointer_to(project, first)
    clone = Clone.around(project.root / named) if named else find_clone(Project(root))
    listed = _several(project, clone, sources) if len(sources) > 1 else {}
    if clone.is_shallow:
        log.warning("%s is a shallow clone, so history is missing. %s", clone.root, UNSHALLOW)
    discovery = discover(project.root, clone.root)
    if not project.config_file.exists():
        if project.reviews.is_dir() and any(project.reviews.glob("[!.]*")):
            log.warning("reviews/ already has files. Stored reviews will be added beside them.")
        config = render(
            "config.yaml.j2",
            repository=named,
            repositories=_as_yaml("repositories", listed),
            reviewers=_as_yaml("reviewers", discovery.reviewers),
        )
        write_atomic(project.config_file, config)
    _write_if_missing(project.cases_file, "# Test cases\n")
    known = set(Project(root).named_clones.values())
    unlisted = {name: x for name, x in listed.items() if (project.root / x).resolve() not in known}
    return Started(
        clone, discovery, _prepare_for_merges(project), _as_yaml("repositories", unlisted)
    )


def _several(project: Project, first: Clone, sources: Sequence[str | Path]) -> dict[str, str]:
    """Clone those after the first, and give each a name and a path for `repositories`."""
    listed: dict[str, str] = {}
    for at, source in enumerate(dict.fromkeys(sources)):
        stem = name_in(str(source if isinstance(source, str) else source.resolve())) or "repository"
        names = (f"{stem[:56]}-{number}".removesuffix("-1") for number in count(1))
        name = next(x for x in names if x.casefold() not in map(str.casefold, listed))
        if not at:
            folder = first.root
        elif isinstance(source, str):
            folder = _clone(source, project.root / _CLONES / name)
            _write_if_missing(folder.parent / ".gitignore", "*\n")
        else:
            folder = _clone_at(source).root
        listed[name] = os.path.relpath(folder, project.root)
    return listed


def _prepare_for_merges(project: Project) -> list[Path]:
    """What people append to is merged by keeping both sides. What each run writes stays local."""
    files = {
        project.folder / ".gitattributes": _ATTRIBUTES,
        project.folder / ".gitignore": "# Each person's own runs.\n/results/\n",
    }
    if not any(project.reviews.glob("[!.]*")) or project.snapshots.is_dir():
        files[project.reviews / ".gitignore"] = (
            "# Paid reviews. Keep them, outside git.\n*\n!/.gitignore\n"
        )
    return [path for path, text in files.items() if _write_if_missing(path, text)]


def _write_if_missing(path: Path, text: str) -> bool:
    if is_missing := not path.exists():
        write_atomic(path, text)
    return is_missing


def _as_yaml(key: str, value: Mapping[str, object]) -> str:
    if not value:
        return ""
    return yaml.safe_dump(
        {key: value}, sort_keys=False, default_flow_style=None, width=1000
    ).rstrip()


def is_url(typed: str) -> bool:
    return bool(_URL.match(typed))


def _clone(url: str, folder: Path) -> Path:
    if not any(folder.glob("*")):
        log.info("Cloning into %s", shown(folder))
        clone_repository(url, folder)
    elif _clone_at(folder).origin != url:
        raise BacktestError(f"{shown(folder)} is another repository. Use a new folder.")
    return folder


def _clone_at(path: Path) -> Clone:
    try:
        return Clone.around(path)
    except GitError:
        remedy = "Give the path of a clone, or a URL."
        raise GitError(f"no git repository at {path}. {remedy}") from None


def _pointer_to(project: Project, path: Path) -> str | None:
    """What `repository` must say for the project to review `path`, if it must say anything."""
    wanted = _clone_at(path).root
    try:
        if find_clone(project).root == wanted:
            return None
    except GitError:
        pass
    pointer = os.path.relpath(wanted, project.root)
    if project.config_file.exists():
        raise BacktestError(
            f"{shown(project.config_file)} exists, and is left as it is. "
            f"To review that clone, put `repository: {pointer}` in it."
        )
    return pointer


def create_demo(root: Path) -> Project:
    """Build the sample project in `root`, or complete one that is there."""
    project, workspace = Project(root), root / "workspace"
    sample = {
        project.cases_file: SAMPLE / "test-cases.md",
        project.config_file: SAMPLE / "config.yaml",
    }
    cases = read_text(SAMPLE / "test-cases.md")
    is_demo = project.cases_file.exists() and read_text(project.cases_file).startswith(cases)
    if not is_demo and any(path.exists() for path in (*sample, workspace)):
        raise BacktestError(f"{shown(root)} already holds another project. Name an empty folder.")
    for path, source in sample.items():
        if not path.exists():
            write_atomic(path, source.read_bytes())
    if not (workspace / ".git").exists():
        build_history(workspace, yaml.safe_load(read_text(SAMPLE / "history.yaml")))
    return project
