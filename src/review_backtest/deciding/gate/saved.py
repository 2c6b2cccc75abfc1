"""A saved gate: where both of its sides are kept, and its verdict with today's labels."""

from pathlib import Path

from review_backtest.deciding.gate.gating import note_on_same_version
from review_backtest.deciding.gate.sampling import (
    Sample,
)
from review_backtest.deciding.gate.verdict import GateResult, weigh
from review_backtest.model.run import Run
from review_backtest.project.folders import Project
from review_backtest.runs.derive import derive
from review_backtest.runs.saved import read_run
from review_backtest.scoring.labels import Labels
from review_backtest.support.errors import FileError


def gate_runs(project: Project, name: str) -> tuple[Run, Run] | None:
    """Every trial of both sides of the saved gate with this name, with today's labels."""
    paths, labels = side_paths(project, name), Labels.of(project)
    if not all(path.resolve().is_relative_to(project.results.resolve()) for path in paths):
        return None
    try:
        base, new = (derive(read_run(path), labels) for path in paths)
    except FileError:  # it had no baseline, or it is from before they were kept
        return None
    return base, new


def weigh_again(saved: GateResult, base: Run, new: Run) -> GateResult:
    """The result that a saved gate's own rules give on its `gate_runs`. It makes no review."""
    again = weigh(
        Sample(base, new, saved.rules, saved.trials, saved.confirming), saved.bisect_options
    )
    weighed: tuple[str, ...] = ("verdict", "reason", "provisional", "margin", "checks", "cases")
    weighed += ("to_settle", "unevaluated")
    result = saved.model_copy(update={name: getattr(again, name) for name in weighed})
    result.reason += note_on_same_version(result)
    return result


def side_paths(project: Project, name: str) -> list[Path]:
    folder = project.results / "gate" / "sides"
    return [folder / f"{name}-{side}.json" for side in ("baseline", "candidate")]
