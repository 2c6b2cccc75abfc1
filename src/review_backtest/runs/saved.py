"""Run records in `backtest/results/`."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError

from review_backtest.model.run import FORMAT, Run
from review_backtest.project.folders import Project
from review_backtest.runs.derive import derive
from review_backtest.scoring.labels import Labels
from review_backtest.support.errors import BacktestError, FileError
from review_backtest.support.files import read_text

log = logging.getLogger(__name__)

MAX_RECORD_BYTES = 500_000_000
_HEAD_BYTES = 200_000
_CASES = re.compile(rb',\s*"cases":\s*\[')
_CREATED_AT = re.compile(rb'"created_at":\s*"([^"]+)"')


def read_run(path: Path) -> Run:
    try:
        run = Run.model_validate_json(read_text(path, MAX_RECORD_BYTES))
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        cause = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
        remedy = "Use a .json from backtest/results/, or upgrade if a newer backtest wrote it."
        raise FileError(path, None, f"not a run record ({cause}). {remedy}") from None
    if run.format > FORMAT:
        raise FileError(path, None, "written by a newer backtest. Upgrade to read it.")
    return run


def read_head(path: Path) -> Run:
    """A record without its cases. They come last and are nearly all of it, so they stay unread."""
    with suppress(OSError, ValidationError), path.open("rb") as file:
        start = file.read(_HEAD_BYTES)
        if cases := _CASES.search(start):
            head = Run.model_validate_json(start[: cases.start()] + b"}")
            if head.format <= FORMAT:
                return head
    return read_run(path).model_copy(update={"cases": []})


def newest_first(paths: Iterable[Path]) -> list[Path]:
    """Records by the time that they hold, as a checkout or a restored cache loses the files'."""
    return sorted(
        paths, key=lambda path: (_written_at(path), len(path.stem), path.stem), reverse=True
    )


def _written_at(path: Path) -> float:
    """It stands near the top, so a large record need not be read. Else the name has the day."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        found = _CREATED_AT.search(file.read(4096))
        return datetime.fromisoformat(found[1].decode() if found else path.stem[:10]).timestamp()
    return 0


def record_paths(project: Project) -> list[Path]:
    return newest_first(project.results.glob("[0-9]*.json"))


def past_runs(project: Project, reviewer: str | None = None) -> Iterator[Run]:
    """Newest first, read as they are needed, with today's labels."""
    labels = Labels.of(project)
    for path in record_paths(project):
        try:
            if reviewer and read_head(path).reviewer.name != reviewer:
                continue
            run = read_run(path)
        except FileError as error:
            log.warning("%s", error)
            continue
        yield derive(run, labels)


def find_run(project: Project, typed: str, start: Path) -> Run:
    """The run that an id or a record's path means. The path of its report does too."""
    name = typed.removesuffix(".md").removesuffix(".html").removesuffix(".json") + ".json"
    for path in (project.results / name, start / name, Path(name), start / typed, Path(typed)):
        if path.is_file():
            return derive(read_run(path), Labels.of(project))
    recent = ", ".join(path.stem for path in record_paths(project)[:5])
    remedy = f"The newest are: {recent}." if recent else "Make one with `backtest run`."
    raise RunNotFoundError(f"there is no run '{typed}'. {remedy}")


def latest_run(project: Project, reviewer: str | None = None) -> Run:
    if run := next(past_runs(project, reviewer), None):
        return run
    whose = f" of reviewer '{reviewer}'" if reviewer else ""
    raise RunNotFoundError(f"there is no run{whose} yet. Make one with `backtest run`.")


def free_name(folder: Path, stem: str) -> str:
    """`stem`, or else with the next number that no file has had. Hold the folder's lock."""
    taken = [
        path.stem.removeprefix(stem) for path in folder.glob("*") if path.stem.startswith(stem)
    ]
    numbers = [
        int(end[1:] or 1) for end in taken if not end or (end[0] == "-" and end[1:].isdigit())
    ]
    return f"{stem}-{max(numbers) + 1}" if numbers else stem


class RunNotFoundError(BacktestError):
    pass
