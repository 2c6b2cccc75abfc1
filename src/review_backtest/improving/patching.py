"""Handing over what `backtest improve` found: a saved patch, and on request the edit itself."""

import os
from datetime import date
from pathlib import Path

from review_backtest.improving.patch import unified_patch
from review_backtest.improving.record import Improvement
from review_backtest.project.folders import Project
from review_backtest.reviewers.origins import origins
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.runs.saved import free_name
from review_backtest.support.errors import BacktestError
from review_backtest.support.files import locked, shown, write_atomic

Edits = dict[Path, tuple[bytes, bytes]]  # each real file's content, before and after


def hand_over(
    project: Project, result: Improvement, old: Snapshot, new: Snapshot, *, apply: bool
) -> None:
    """Complete the record and save it in `results/improve/`, beside the patch."""
    edits = {
        path: (old.files[name].content, new.files[name].content)
        for name, path in origins(project.root, old).items()
        if old.files[name] != new.files[name]
    }
    top = Path(os.path.commonpath([project.root, *edits]))
    patch = b"".join(
        unified_patch(path.relative_to(top).as_posix(), *edits[path]) for path in sorted(edits)
    )
    result.patch = patch.decode(errors="replace")
    result.patch_folder = os.path.relpath(top, project.root)
    folder = project.results / "improve"
    with locked(project.results):
        stem = folder / free_name(folder, f"{date.today()}-improve")
        try:
            if patch:
                write_atomic(patch_file := stem.with_suffix(".patch"), patch)
                result.patch_file = patch_file.relative_to(project.root).as_posix()
                if apply and result.complete:
                    _apply(edits, patch_file)
                    result.applied = True
        finally:
            write_atomic(stem.with_suffix(".json"), result.model_dump_json(indent=1) + "\n")


def _apply(edits: Edits, patch_file: Path) -> None:
    for path, (before, _) in edits.items():
        if path.read_bytes() != before:
            raise BacktestError(
                f"{shown(path)} was edited meanwhile, so nothing was applied. "
                f"Run again, or apply {shown(patch_file)} yourself."
            )
    for path, (_, after) in edits.items():
        write_atomic(path, after)
