"""The repositories that one suite spans, and which of them a case is in."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol

from review_backtest.git.clone import Clone
from review_backtest.git.repository import History, find_clone
from review_backtest.project.casefile import read_cases
from review_backtest.project.folders import Project
from review_backtest.support.errors import GitError


class Histories(Protocol):
    def __getitem__(self, name: str | None, /) -> History: ...


class Repositories:
    """Each repository's history by its name, opened on first use. Safe to share between threads.

    The config names those under `repositories`. The project's own, which is `repository`,
    `workspace/` or the one around the project, has the name None unless it is listed there too.
    """

    def __init__(self, project: Project, *, keeps_answers: bool = False) -> None:
        self._project, self._keeps_answers = project, keeps_answers
        self.names = repository_names(project)
        self._open: dict[str | None, History] = {}
        self._lock = threading.Lock()
        self.first = self._first_present()

    def __getitem__(self, name: str | None) -> History:
        """Raises GitError if there is no such repository, or its clone is not there."""
        with self._lock:
            if name not in self._open:
                self._open[name] = History.of(self._project, name)
                self._open[name].keeps_answers = self._keeps_answers
            return self._open[name]

    def _first_present(self) -> History:
        """One missing clone costs only its own cases. With none, nothing can be done."""
        for name in self.names:
            with suppress(GitError):
                return self[name]
        return self[self.names[0]]

    def missing(self) -> dict[str | None, str]:
        """Those whose clone is not there, each with what to do about it."""
        problems = {}
        for name in [*self.names, *([None] if self._project.clone else [])]:
            try:
                find_clone(self._project, name)
            except GitError as error:
                problems[name] = str(error)
        return problems

    def spelled(self, typed: str | None) -> str | None:
        """A typed name as the config has it."""
        return self._project.repository_named(typed) if typed else None

    def holding(self, commit: str | None, named: str | None = None) -> History:
        """The repository with this name or, with no name, the first that has the commit."""
        if named or not self._project.named_clones:
            return self[self.spelled(named)]
        for name in self.names if commit else ():
            with suppress(GitError):
                self[name].resolve(commit or "")
                return self[name]
        return self.first

    def tips(self, names: Iterable[str | None]) -> dict[str, str]:
        """The newest commit of each of these that has a name, and a clone."""
        tips = {}
        for name in sorted(set(filter(None, names))):
            with suppress(GitError):
                tips[name] = self[name].tip
        return tips

    def chosen(self, named: str | None) -> list[History]:
        """What `--repository` selects: the one that it names, or else all."""
        names = [self.spelled(named)] if named else self.names
        return [self[name] for name in names]


def repository_names(project: Project) -> list[str | None]:
    """All of the suite's. A repository that only holds the project's files is not one."""
    listed = project.named_clones
    if not listed:
        return [None]
    with suppress(GitError):
        own = find_clone(project)
        if own.root not in listed.values() and (project.clone or _has_a_case(project, own)):
            return [None, *listed]
    return list(listed)


def _has_a_case(project: Project, clone: Clone) -> bool:
    commits = (case.commit for case in read_cases(project.cases_file) if not case.repository)
    return any(map(clone.commit_at, filter(None, commits)))
