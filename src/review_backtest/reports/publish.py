"""Writing into `backtest/results/`: records, and the reports that are drawn from them."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from pydantic_core import to_json

from review_backtest.deciding.compare import Comparison
from review_backtest.deciding.gate.gating import Gated
from review_backtest.deciding.gate.saved import side_paths
from review_backtest.deciding.ranking import Standing
from review_backtest.improving.record import FOLDER, Improvement
from review_backtest.model.run import Run
from review_backtest.project.folders import Project
from review_backtest.reports.decisions import gate_junit, gate_markdown
from review_backtest.reports.edits import reviewer_edit
from review_backtest.reports.evidence import clones_of
from review_backtest.reports.highlight import keeping_colours
from review_backtest.reports.pages import (
    comparison_page,
    gate_page,
    improvement_page,
    ranking_page,
    run_page,
)
from review_backtest.reports.results import results_markdown
from review_backtest.reports.sarif import live_defects_sarif, sarif_names
from review_backtest.runs.rescoring import Rescorer, look_back
from review_backtest.runs.saved import free_name, past_runs
from review_backtest.support.files import digest, locked, write_atomic


def publish_run(project: Project, run: Run) -> None:
    """Save the record, with its change since the previous run, and its reports."""
    run.previous, earlier = look_back(Rescorer(project), run, past_runs(project, run.reviewer.name))
    with locked(project.results):
        run.id = free_name(project.results, f"{date.today()}-{run.target}")
        write_atomic(project.results / f"{run.id}.json", to_json(run, indent=1) + b"\n")
    clones, templates = clones_of(project), project.templates
    write_atomic(project.results / f"{run.id}.md", results_markdown(run, templates, clones))
    for repository, name in sarif_names(run).items():
        write_atomic(project.results / name, live_defects_sarif(run, repository))
    with keeping_colours(project.cache / "colours.json"):
        html = run_page(run, earlier, templates, clones=clones)
    write_atomic(project.results / f"{run.id}.html", html)


def publish_comparison(project: Project, comparison: Comparison, base: Run, new: Run) -> Path:
    page = project.results / "compare" / f"{digest(base.id, new.id)}.html"
    clones, edit = clones_of(project), reviewer_edit(project, base.reviewer, new.reviewer)
    html = comparison_page(comparison, base, new, project.templates, clones=clones, edit=edit)
    write_atomic(page, html)
    return page


def publish_ranking(project: Project, places: Sequence[Standing], runs: Sequence[Run]) -> Path:
    """The runs' ids are kept beside the page, so that the server can draw it again."""
    page = project.results / "ranking" / f"{runs[0].id}.html"
    write_atomic(page.with_suffix(".json"), to_json([run.id for run in runs]) + b"\n")
    write_atomic(page, ranking_page(places, runs, project.templates, clones=clones_of(project)))
    return page


def publish_gate(project: Project, gated: Gated) -> Path:
    """Write the result as .json, .md, .xml and .html. Returns their path without the ending."""
    result, runs = gated.result, gated.sides
    if gated.run:
        publish_run(project, gated.run)
        result.run = gated.run.id
    folder = project.results / "gate"
    with locked(project.results):
        stem = folder / free_name(folder, f"{date.today()}-gate")
        write_atomic(stem.with_suffix(".json"), result.model_dump_json(indent=1) + "\n")
    for path, run in zip(side_paths(project, stem.name), runs or (), strict=False):
        write_atomic(path, to_json(run) + b"\n")
    write_atomic(stem.with_suffix(".md"), gate_markdown(result, project.templates))
    write_atomic(stem.with_suffix(".xml"), gate_junit(result, project.templates))
    edit = runs and reviewer_edit(project, runs[0].reviewer, runs[1].reviewer)
    html = gate_page(result, runs, project.templates, clones=clones_of(project), edit=edit)
    write_atomic(stem.with_suffix(".html"), html)
    return stem


def publish_improvement(project: Project, improvement: Improvement) -> Path:
    """The page beside a saved record of `improve`."""
    page = project.results / FOLDER / f"{improvement.id}.html"
    write_atomic(page, improvement_page(improvement, project.templates))
    return page
