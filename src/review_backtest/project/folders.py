"""A project: the folder that holds `backtest/`, and where everything in it lives."""

import re
from functools import cached_property
from pathlib import Path

from review_backtest.project.config import Config
from review_backtest.support.errors import FileError, GitError
from review_backtest.support.files import cache_folder, read_text
from review_backtest.support.yamlfile import YamlFile


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.folder = self.root / "backtest"
        self.config_file = self.folder / "config.yaml"
        self.cases_file = self.folder / "test-cases.md"
        self.learnings_file = self.folder / "learnings.md"
        self.labels_file = self.folder / "labels.yaml"
        self.mined = self.folder / "mined"
        self.results = self.folder / "results"
        self.templates = self.folder / "templates"
        self.reviews = self.root / "reviews"
        self.judge_answers = self.reviews / ".judge"
        self.snapshots = self.reviews / ".snapshots"
        self.skills = self.root / ".claude" / "skills"

    @classmethod
    def find(cls, start: Path) -> "Project":
        """The nearest project at or above `start`, else `start` itself."""
        start = start.resolve()
        for folder in (start, *start.parents):
            project = cls(folder)
            if project.cases_file.exists() or project.config_file.exists():
                return project
            if (folder / ".git").exists() and "workspace" not in (folder.name, folder.parent.name):
                break
        return cls(start)

    @property
    def cache(self) -> Path:
        """A folder for what is free to rebuild."""
        return cache_folder(self.folder / ".cache")

    @cached_property
    def config_source(self) -> YamlFile:
        if self.config_file.exists():
            return YamlFile.read(self.config_file)
        if (misnamed := self.config_file.with_suffix(".yml")).exists():
            raise FileError(misnamed, None, "would not be read. Rename it to config.yaml.")
        return YamlFile(self.config_file, None)

    @cached_property
    def config(self) -> Config:
        return self.config_source.check(Config, self.config_source.data)

    @cached_property
    def clone(self) -> Path | None:
        """The folder of the reviewed clone, or None when it is the repository around us."""
        if self.config.repository:
            return self._located(self.config.repository)
        workspace = self.root / "workspace"
        return workspace.resolve() if workspace.exists() else None

    @cached_property
    def named_clones(self) -> dict[str, Path]:
        """The folders of the clones under `repositories`."""
        return {name: self._located(path) for name, path in self.config.repositories.items()}

    def repository_named(self, typed: str) -> str:
        """A name under `repositories`, as the config spells it."""
        for name in self.named_clones:
            if name.casefold() == typed.casefold():
                return name
        known = f" Its names are: {', '.join(self.named_clones)}." if self.named_clones else ""
        raise GitError(f"no '{typed}' under `repositories` in backtest/config.yaml.{known}")

    def _located(self, typed: str) -> Path:
        return (self.root / Path(typed).expanduser()).resolve()

    @cached_property
    def branch(self) -> str | None:
        """The default branch, if the config or the front matter of `config.md` names one."""
        notes = self.root / "config.md"
        if self.config.branch or not notes.is_file():
            return self.config.branch
        front = re.search(r"^---[ \t]*\n(.*?)^---", read_text(notes), re.DOTALL | re.MULTILINE)
        named = front and re.search(r"(?im)^default[_ -]branch[ \t]*:[ \t]*([^\s#]+)", front[1])
        return named[1].strip("\"'") if named else None

    def skill_names(self) -> list[str]:
        return sorted(path.parent.name for path in self.skills.glob("*/SKILL.md"))
