"""Handing over what `backtest improve` found: a saved patch, and on request the edit itself."""

import difflib
import io
import os
from datetime import date
from pathlib import Path

from review_backtest.improving.record import FOLDER, Improvement
from review_backtest.improving.skill import Changes
from review_backtest.project.folders import Project
from review_backtest.runs.saved import free_name
from review_backtest.support.errors import BacktestError
from review_backtest.support.files import locked, shown, write_atomic


def save_improvement(project: Project, result: Improvement, changes: Changes) -> None:
    """Complete the record and save it in `results/improve/`, beside the patch."""
    top = Path(os.path.commonpath([project.root, *changes]))
    patch = b"".join(
        unified_patch(path.relative_to(top).as_posix(), *changes[path]) for path in sorted(changes)
    )
    result.patch = patch.decode(errors="replace")
    result.patch_folder = os.path.relpath(top, project.root)
    folder = project.results / FOLDER
    with locked(project.results):
        result.id = free_name(folder, f"{date.today()}-improve")
        if patch:
            write_atomic(patch_file := folder / f"{result.id}.patch", patch)
            result.patch_file = patch_file.relative_to(project.root).as_posix()
        _write(project, result)


def apply_improvement(project: Project, result: Improvement, changes: Changes) -> None:
    for path, (before, _) in changes.items():
        if (path.read_bytes() if path.exists() else None) != before:
            raise BacktestError(
                f"{shown(path)} was edited meanwhile, so nothing was applied. "
                f"Run again, or apply {result.patch_file} yourself."
            )
    for path, (_, after) in changes.items():
        write_atomic(path, after)
    result.applied = True
    _write(project, result)


def _write(project: Project, result: Improvement) -> None:
    path = project.results / FOLDER / f"{result.id}.json"
    write_atomic(path, result.model_dump_json(indent=1) + "\n")


def unified_patch(name: str, old: bytes | None, new: bytes) -> bytes:
    """One that `git apply` and `patch -p1` both take, byte for byte.

    It has no `diff --git` line, which would tie its paths to the top of a repository.
    """
    path = os.fsencode(name) + b"\t" * (" " in name)
    before, after = (io.BytesIO(content or b"").readlines() for content in (old, new))
    source = b"/dev/null" if old is None else b"a/" + path
    lines = difflib.diff_bytes(difflib.unified_diff, before, after, source, b"b/" + path)
    no_newline = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + no_newline for line in lines)
