"""Setting up a project: for the user's repository, or for the sample."""

import logging
import os
import re
from pathlib import Path

import yaml

from review_backtest.git.clone import UNSHALLOW, Clone, clone_repository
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


def init_project(root: Path, url: str | None, path: Path | None) -> tuple[Clone, Discovery]:
    """Create what is missing, and change nothing that is there."""
    project = Project(root)
    named = None
    if url:
        _clone_into_workspace(project, url)
        if not (ignore := project.root / ".gitignore").exists():
            write_atomic(ignore, "/workspace/\n")
    elif path:
        named = _pointer_to(project, path)
    clone = Clone.around(project.root / named) if named else find_clone(Project(root))
    if clone.is_shallow:
        log.warning("%s is a shallow clone, so history is missing. %s", clone.root, UNSHALLOW)
    discovery = discover(project.root, clone.root)
    if not project.config_file.exists():
        if project.reviews.is_dir() and any(project.reviews.glob("[!.]*")):
            log.warning("reviews/ already has files. Stored reviews will be added beside them.")
        listed = _as_yaml(discovery) if discovery.reviewers else ""
        write_atomic(
            project.config_file, render("config.yaml.j2", repository=named, reviewers=listed)
        )
    if not project.cases_file.exists():
        write_atomic(project.cases_file, "# Test cases\n")
    project.reviews.mkdir(exist_ok=True)
    return clone, discovery


def _as_yaml(discovery: Discovery) -> str:
    listed = {"reviewers": discovery.reviewers}
    return yaml.safe_dump(listed, sort_keys=False, default_flow_style=None, width=1000).rstrip()


def is_url(typed: str) -> bool:
    return bool(_URL.match(typed))


def _clone_into_workspace(project: Project, url: str) -> None:
    workspace = project.root / "workspace"
    if project.clone and any(project.clone.glob("*")):
        if find_clone(project).origin == url:
            return
        raise BacktestError(f"{shown(project.clone)} is another repository. Use a new folder.")
    log.info("Cloning into %s", shown(workspace))
    clone_repository(url, workspace)


def _pointer_to(project: Project, path: Path) -> str | None:
    """What `repository` must say for the project to review `path`, if it must say anything."""
    try:
        wanted = Clone.around(path).root
    except GitError:
        raise GitError(
            f"no git repository at {path}. Give the path of a clone, or a URL."
        ) from None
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
