"""What the server may read: the results folder, with today's labels applied."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import dropwhile, islice
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from werkzeug.exceptions import NotFound

from review_backtest.deciding.gate.verdict import GateResult
from review_backtest.model.records import CaseResult, Run
from review_backtest.project.folders import Project
from review_backtest.runs.derive import derive
from review_backtest.runs.metrics import change_since
from review_backtest.runs.rescoring import Rescorer, look_back
from review_backtest.runs.saved import newest_first, read_run, record_paths
from review_backtest.scoring.labels import Labels
from review_backtest.support.errors import FileError
from review_backtest.support.files import read_text

log = logging.getLogger(__name__)

_RUNS_IN_MEMORY = 4
_Stamp = tuple[tuple[int, int] | None, ...]


class Library:
    """A name from a request is only ever compared with the names of files, never made a path."""

    def __init__(self, project: Project) -> None:
        self.project = project
        # What is kept is known by a stamp of its files, so it is never out of date.
        self._rescored = lru_cache(_RUNS_IN_MEMORY)(self._rescore)
        self._heads = cache(self._head)
        self._outlines: dict[str, tuple[_Stamp, Run]] = {}

    def run(self, name: str) -> Run:
        """By today's cases and labels. Its `previous` is as it was saved."""
        return derive(self._current(name).model_copy(deep=True), self._labels())

    def case(self, name: str, number: int) -> CaseResult:
        run = self._current(name)
        if not (found := [case for case in run.cases if case.number == number][:1]):
            raise NotFound(f"Run {name} has no Case {number}.")
        alone = run.model_copy(update={"cases": found}).model_copy(deep=True)
        return derive(alone, self._labels()).cases[0]

    def with_previous(self, name: str) -> Run:
        run = self.run(name)
        previous = islice((other for other in self._before(run) if change_since(other, run)), 1)
        run.previous, _ = look_back(Rescorer(self.project), run, previous)
        return run

    def with_trend(self, name: str) -> tuple[Run, list[Run]]:
        """The run, and the reviewer's earlier ones, newest first."""
        run = self.run(name)
        run.previous, earlier = look_back(Rescorer(self.project), run, self._before(run))
        return run, earlier

    def alike(self, names: Sequence[str]) -> list[Run]:
        """Runs to set side by side, scored by the same cases, labels and rules."""
        return Rescorer(self.project).alike([self._saved(name) for name in names])

    def listed(self) -> list[Run]:
        """Every readable run as it was saved, without its cases, newest first."""
        return [head for head in self._all_heads() if isinstance(head, Run)]

    def damaged(self) -> list[str]:
        """What is wrong with each record that cannot be read."""
        return [head for head in self._all_heads() if isinstance(head, str)]

    def outlines(self, reviewer: str | None = None) -> list[Run]:
        """Like `listed`, with the figures that today's cases and labels give."""
        rescorer, records = Rescorer(self.project), self._records()
        names = [run.id for run in self.listed() if reviewer in (None, run.reviewer.name)]
        for name in names:
            stamp = self._scoring_stamp(records[name]) + _stamp(self.project.labels_file)
            if self._outlines.get(name, [None])[0] != stamp:
                run = rescorer.current(self._read(records[name]))
                self._outlines[name] = stamp, run.model_copy(update={"cases": []})
        return [self._outlines[name][1] for name in names]

    def gates(self) -> list[tuple[str, GateResult]]:
        """Each with its name, newest first. One that does not say when it ran is older."""
        gates = []
        for path in newest_first(self._files("gate", "*.json")):
            try:
                gates.append((path.stem, GateResult.model_validate_json(read_text(path))))
            except (FileError, ValidationError):
                log.warning("%s is not a gate's result. Remove it.", path)
        return sorted(gates, key=lambda x: -x[1].ran_at.timestamp() if x[1].ran_at else 0)

    def gate_page(self, name: str) -> Path | None:
        """The file that the gate wrote when it ran."""
        return next((path for path in self._files("gate", "*.html") if path.name == name), None)

    def rankings(self) -> list[list[str]]:
        """The runs of each saved ranking that still has them all, newest first."""
        order = {run.id: at for at, run in enumerate(self.listed())}
        found = []
        for path in self._files("ranking", "*.json"):
            with suppress(FileError, ValidationError):
                found.append(TypeAdapter(list[str]).validate_json(read_text(path)))
        whole = (names for names in found if names and order.keys() >= set(names))
        return sorted(whole, key=lambda names: order[names[0]])

    def _files(self, folder: str, pattern: str) -> Iterator[Path]:
        return filter(self._is_inside, (self.project.results / folder).glob(pattern))

    def _records(self) -> dict[str, Path]:
        return {path.stem: path for path in record_paths(self.project) if self._is_inside(path)}

    def _is_inside(self, path: Path) -> bool:
        """Results can come from a checkout, and so hold links to anywhere."""
        return path.is_file() and path.resolve().is_relative_to(self.project.results.resolve())

    def _path(self, name: str) -> Path:
        if path := (records := self._records()).get(name):
            return path
        newest = f"The newest are: {', '.join(islice(records, 5))}." if records else ""
        raise NotFound(f"There is no run '{name}'. {newest or 'None has been made yet.'}")

    def _labels(self) -> Labels:
        return Labels.read(self.project.labels_file)

    def _saved(self, name: str) -> Run:
        return self._read(self._path(name))

    def _read(self, path: Path) -> Run:
        run = read_run(path)
        run.id = path.stem  # a record can have been renamed
        return derive(run, self._labels())

    def _before(self, run: Run) -> Iterator[Run]:
        older = islice(dropwhile(lambda other: other.id != run.id, self.listed()), 1, None)
        return (self._saved(x.id) for x in older if x.reviewer.name == run.reviewer.name)

    def _current(self, name: str) -> Run:
        """Shared between requests, so it must not be changed."""
        path = self._path(name)
        return self._rescored(path, self._scoring_stamp(path))

    def _rescore(self, path: Path, _: _Stamp) -> Run:
        return Rescorer(self.project).current(self._read(path))

    def _scoring_stamp(self, record: Path) -> _Stamp:
        return _stamp(record, self.project.cases_file, self.project.judge_answers)

    def _all_heads(self) -> Iterator[Run | str]:
        return (self._heads(path, _stamp(path)) for path in self._records().values())

    def _head(self, path: Path, _: _Stamp) -> Run | str:
        try:
            return read_run(path).model_copy(update={"id": path.stem, "cases": []})
        except FileError as error:
            log.warning("%s", error)
            return str(error).replace(f"{self.project.root}/", "")


def _stamp(*paths: Path) -> _Stamp:
    return tuple((x.stat().st_mtime_ns, x.stat().st_size) if x.exists() else None for x in paths)
