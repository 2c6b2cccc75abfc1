"""What the server may read: the results folder, with today's labels applied."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import dropwhile, islice
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from werkzeug.exceptions import NotFound

from review_backtest.deciding.gate.verdict import GateResult
from review_backtest.improving.record import FOLDER, Improvement, saved_improvements
from review_backtest.model.records import CaseResult
from review_backtest.model.run import Run
from review_backtest.project.folders import Project
from review_backtest.runs.derive import derive, relabel
from review_backtest.runs.metrics import change_since
from review_backtest.runs.rescoring import Rescorer, look_back
from review_backtest.runs.saved import newest_first, read_head, read_run, record_paths
from review_backtest.scoring.labels import Labels
from review_backtest.support.errors import BacktestError, FileError
from review_backtest.support.files import read_text

log = logging.getLogger(__name__)

_RUNS_IN_MEMORY = 4
_Stamp = tuple[tuple[int, int, int] | None, ...]


@dataclass
class _Labelled:
    run: Run
    labels: Labels  # those that it was derived with


class Library:
    """A name from a request is only ever compared with the names of files, never made a path."""

    def __init__(self, project: Project) -> None:
        self.project = project
        # What is kept is known by a stamp of its files, so it is never out of date.
        self._rescored = lru_cache(_RUNS_IN_MEMORY)(self._rescore)
        self._labels_at = lru_cache(1)(lambda _: Labels.of(project))
        self._lock = threading.Lock()
        self._heads, self._gates = cache(self._head), cache(self._gate)
        self._outlines: dict[str, tuple[_Stamp, Run | None]] = {}
        self._faults: dict[tuple[Path, _Stamp], str] = {}

    def run(self, name: str) -> Run:
        """By today's cases and labels. Its `previous` is as it was saved.

        Its cases are shared between requests, so they must not be changed.
        """
        path = self._path(name)
        with self._lock:
            kept, labels = self._rescored(path, self._scoring_stamp(path)), self._labels()
            if kept.labels is not labels:
                kept.run, kept.labels = relabel(kept.run, kept.labels, labels), labels
            return kept.run.model_copy()

    def case(self, name: str, number: int) -> CaseResult:
        for case in self.run(name).cases:
            if case.number == number:
                return case
        raise NotFound(f"Run {name} has no Case {number}.")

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
        """What is wrong with each record and each gate that cannot be read."""
        read = [*self._all_heads(), *self._all_gates().values()]
        return [each for each in read if isinstance(each, str)]

    def outlines(self, heads: Sequence[Run]) -> list[Run]:
        """Some of the `listed` runs, with the figures that today's cases and labels give."""
        rescorer, records = Rescorer(self.project), self._records()
        for head in heads:
            path = records[head.id]
            stamp = self._scoring_stamp(path) + _stamp(self.project.labels_file)
            if self._outlines.get(head.id, [None])[0] != stamp:
                self._outlines[head.id] = stamp, self._outline(rescorer, path)
        return [run for head in heads if (run := self._outlines[head.id][1])]

    def gates(self) -> list[tuple[str, GateResult]]:
        """Each with its name, newest first. One that does not say when it ran is older."""
        gates = [(name, x) for name, x in self._all_gates().items() if isinstance(x, GateResult)]
        return sorted(gates, key=lambda x: -x[1].ran_at.timestamp() if x[1].ran_at else 0)

    def gate(self, name: str) -> GateResult | None:
        if isinstance(found := self._all_gates().get(name), str):
            raise BacktestError(found)
        return found

    def gate_page(self, name: str) -> Path | None:
        """The file that the gate wrote when it ran."""
        return next((path for path in self._files("gate", "*.html") if path.name == name), None)

    def improvements(self) -> list[Improvement]:
        """Newest first."""
        inside = {path.stem for path in self._files(FOLDER, "*.json")}
        return [each for each in reversed(saved_improvements(self.project)) if each.id in inside]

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
        results = self.project.results
        is_plain = path.parent == results and not path.is_symlink()
        return path.is_file() and (is_plain or path.resolve().is_relative_to(results.resolve()))

    def _path(self, name: str) -> Path:
        """A side of a gate is a run too, though it is not listed."""
        records = self._records()
        sides = (path for path in self._files("gate/sides", "*.json") if path.stem == name)
        if path := records.get(name) or next(sides, None):
            return path
        newest = f"The newest are: {', '.join(islice(records, 5))}." if records else ""
        raise NotFound(f"There is no run '{name}'. {newest or 'None has been made yet.'}")

    def _labels(self) -> Labels:
        return self._labels_at(_stamp(self.project.labels_file))

    def _saved(self, name: str) -> Run:
        return self._read(self._path(name))

    def _outline(self, rescorer: Rescorer, path: Path) -> Run | None:
        run = self._if_sound(path)
        return run and rescorer.current(run).model_copy(update={"cases": []})

    def _if_sound(self, path: Path) -> Run | None:
        """Damage among a record's cases shows only when it is read whole."""
        self._labels()  # a fault in them is none of the record's
        try:
            return self._read(path)
        except FileError as error:
            self._faults[path, _stamp(path)] = self._told(error)
            return None

    def _read(self, path: Path) -> Run:
        run = read_run(path)
        run.id = path.stem  # a record can have been renamed
        return derive(run, self._labels())

    def _before(self, run: Run) -> Iterator[Run]:
        older = islice(dropwhile(lambda other: other.id != run.id, self.listed()), 1, None)
        records, name = self._records(), run.reviewer.name
        return filter(
            None, (self._if_sound(records[x.id]) for x in older if x.reviewer.name == name)
        )

    def _rescore(self, path: Path, _: _Stamp) -> _Labelled:
        labels, run = self._labels(), Rescorer(self.project).current(self._read(path))
        return _Labelled(run if labels is self._labels() else derive(run, labels), labels)

    def _scoring_stamp(self, record: Path) -> _Stamp:
        return _stamp(record, self.project.cases_file, self.project.judge_answers)

    def _all_heads(self) -> Iterator[Run | str]:
        stamped = ((path, _stamp(path)) for path in self._records().values())
        return (self._faults.get(key) or self._heads(*key) for key in stamped)

    def _head(self, path: Path, _: _Stamp) -> Run | str:
        try:
            return read_head(path).model_copy(update={"id": path.stem})
        except FileError as error:
            return self._told(error)

    def _all_gates(self) -> dict[str, GateResult | str]:
        paths = newest_first(self._files("gate", "*.json"))
        return {path.stem: self._gates(path, _stamp(path)) for path in paths}

    def _gate(self, path: Path, _: _Stamp) -> GateResult | str:
        try:
            return GateResult.model_validate_json(read_text(path))
        except (FileError, ValidationError):
            return self._told(FileError(path, None, "not a gate's result. Restore or remove it."))

    def _told(self, error: FileError) -> str:
        log.warning("%s", error)
        return str(error).replace(f"{self.project.root}/", "")


def _stamp(*paths: Path) -> _Stamp:
    found = (path.stat() if path.exists() else None for path in paths)
    return tuple((x.st_mtime_ns, x.st_size, x.st_ino) if x else None for x in found)
