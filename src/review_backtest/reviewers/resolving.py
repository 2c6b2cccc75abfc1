"""Resolving a reviewer: finding its settings and files in a project, for a snapshot to freeze.

Only this step reads the config, the reviewer's files and the settings that choose its model. The
project may be the working tree, or an earlier one that `at_commit` has laid out.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from review_backtest.project.folders import Project
from review_backtest.reviewers.agent import Agent
from review_backtest.reviewers.paths import located, real_place, staged_name
from review_backtest.reviewers.protocol import Reviewer
from review_backtest.reviewers.registry import installed_kinds, kind_named
from review_backtest.staging.checkout import Layout, ReviewerFile
from review_backtest.support.errors import BacktestError

MAX_BYTES = 50_000_000
MAX_FILES = 20_000
_LITTER = {".git", "__pycache__", ".DS_Store"}
_TASKS = ("skill", "prompt", "builtin", "plugin", "workflow")


def find_reviewer(project: Project, name: str | None) -> tuple[str, Reviewer]:
    """The named reviewer, else the project's default, with all of its settings decided."""
    name = name or next(iter(project.config.reviewers), None) or _only_skill(project)
    if not name:
        raise BacktestError(
            "no reviewer. Pass --reviewer claude, codex, gemini or ruff (which is free), add a "
            "skill as .claude/skills/review-NAME/SKILL.md, or list one in backtest/config.yaml."
        )
    source, at = project.config_source, ("reviewers", name)
    config = _typed_settings(project, name)
    try:
        kind = kind_named(config["kind"])
    except BacktestError as error:
        raise source.fault([*at, "kind"], str(error)) from None
    if config["kind"] == "claude" and not any(map(config.get, _TASKS)):
        config["skill"] = _only_skill(project)
    reviewer = kind(source.check(kind.Options, config, at))
    config |= reviewer.implied(project.root)
    config["layout"] = config.get("layout") or _layout(project, reviewer)
    return name, kind(source.check(kind.Options, config, at))


def _layout(project: Project, reviewer: Reviewer) -> Layout:
    """A skill of the project's own, beside a `workspace/`, expects to find it there."""
    options = reviewer.options
    if not getattr(options, "skill", None) or getattr(options, "plugin", None):
        return "repo"
    is_elsewhere = isinstance(reviewer, Agent) and reviewer.home(project.root)
    return "project" if (project.root / "workspace").exists() and not is_elsewhere else "repo"


def _typed_settings(project: Project, name: str) -> dict[str, Any]:
    configured = project.config.reviewers
    if name in configured:
        if kind := configured[name].get("kind", name if name in installed_kinds() else None):
            return {**configured[name], "kind": str(kind).strip().lower()}
        problem = f"reviewer '{name}' has no kind. Add one, such as `kind: claude`."
        raise project.config_source.fault(["reviewers", name], problem)
    if name in project.skill_names():
        return {"kind": "claude", "skill": name}
    if name in installed_kinds():
        if any(
            f.is_required() for k, f in kind_named(name).Options.model_fields.items() if k != "kind"
        ):
            raise BacktestError(
                f"the kind '{name}' needs settings. Add a reviewer of that kind under `reviewers` "
                "in backtest/config.yaml, and pass its name."
            )
        return {"kind": name}
    known = [*configured, *_review_skills(project), "claude", "codex", "gemini", "ruff"]
    raise BacktestError(
        f"no reviewer is named '{name}'. Use one of: {', '.join(dict.fromkeys(known))}; "
        "or add it under `reviewers` in backtest/config.yaml."
    )


def _review_skills(project: Project) -> list[str]:
    return [name for name in project.skill_names() if name.startswith("review-")]


def _only_skill(project: Project) -> str | None:
    skills = _review_skills(project)
    if len(skills) > 1:
        raise BacktestError(
            f"there are several review skills: {', '.join(skills)}. Choose one with --reviewer, "
            "or with `skill` in backtest/config.yaml."
        )
    return skills[0] if skills else None


def gather_files(project: Project, name: str, reviewer: Reviewer) -> dict[str, ReviewerFile]:
    """By their names in a stage."""
    root = project.root
    named = dict.fromkeys(reviewer.backstage_files(root), True)
    named |= dict.fromkeys([*reviewer.options.files, *reviewer.files(root)], False)
    files: dict[str, ReviewerFile] = {}
    sources: dict[str, Path] = {}
    answers, size = _Answers(project), 0
    for typed, backstage in named.items():
        source = located(root, typed)
        if not real_place(root, source).exists():
            problem = f"reviewer '{name}' needs '{typed}', which does not exist. Correct the path."
            raise project.config_source.fault(["reviewers", name], problem)
        if not backstage and answers.are_in(typed):
            raise BacktestError(
                f"'{typed}' holds the cases or today's code, and so the answers. "
                "Name only the reviewer's own files in `files`."
            )
        for place, path in answers.files_without(source, Path(staged_name(typed))):
            size += path.stat().st_size
            if size > MAX_BYTES or len(files) >= MAX_FILES:
                raise BacktestError(
                    f"with '{typed}', reviewer '{name}' is over the limit of {MAX_FILES:,} files "
                    f"or {MAX_BYTES:,} bytes. Name only what it needs."
                )
            if sources.setdefault(staged := place.as_posix(), path) != path:
                raise BacktestError(f"two files would both be staged as {staged}. Rename one.")
            files[staged] = ReviewerFile(path.read_bytes(), os.access(path, os.X_OK), backstage)
    return dict(sorted(files.items()))


class _Answers:
    """The folders of a project that no reviewer may be given."""

    def __init__(self, project: Project) -> None:
        self._project, self._root = project, project.root
        clones = filter(None, [project.clone, *project.named_clones.values()])
        self._folders = {
            real_place(project.root, path)
            for path in (project.folder, project.cases_file, project.reviews, *clones)
        }

    def are_in(self, typed: str) -> bool:
        path = real_place(self._root, typed)
        is_the_clone = not self._project.clone and self._root.is_relative_to(path)
        is_workspace = staged_name(typed).partition("/")[0] == "workspace"
        return path in self._folders or is_the_clone or is_workspace

    def files_without(
        self, path: Path, place: Path, above: frozenset[Path] = frozenset()
    ) -> Iterator[tuple[Path, Path]]:
        """The other files at or under `path`: each one's place in a stage, and its real path."""
        real = real_place(self._root, path)
        if real.is_file():
            yield place, real
        elif real.is_dir() and real not in above:
            if above and (real in self._folders or real.parent == self._project.reviews):
                return
            for child in sorted(real.iterdir()):
                if child.name not in _LITTER and child.suffix != ".log":
                    yield from self.files_without(child, place / child.name, above | {real})
