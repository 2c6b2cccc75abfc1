"""The pages that list things: the project's runs, and one reviewer's versions."""

from flask import Blueprint, abort, request

from review_backtest.deciding.drift.checking import past_checks
from review_backtest.deciding.drift.detecting import Drift, amount
from review_backtest.model.records import Run
from review_backtest.project.folders import Project
from review_backtest.reports.edits import reviewer_edit
from review_backtest.reports.pages import page
from review_backtest.reports.trend import trend
from review_backtest.reports.versions import versions
from review_backtest.runs.rescoring import TREND_RUNS
from review_backtest.server.library import Library

MOST_GATES = 20


def overview_routes(library: Library) -> Blueprint:
    routes, project = Blueprint("overview", __name__), library.project

    @routes.get("/")
    def index() -> str:
        runs = library.outlines()
        reviewers: dict[str, list[Run]] = {}
        for run in runs:
            reviewers.setdefault(run.reviewer.name, []).append(run)
        drifts = _newest_checks(project)
        return page(
            "index",
            project.templates,
            project=project.root.name,
            is_set_up=project.config_file.exists() or project.cases_file.exists(),
            runs=runs,
            reviewers=reviewers,
            damaged=library.damaged(),
            rankings=library.rankings(),
            gates=library.gates()[:MOST_GATES],
            drifts=drifts,
            drift=next(iter(drifts.values()), None),
            amount=amount,
        )

    @routes.get("/reviewers/<path:name>")
    def reviewer(name: str) -> str:
        if not (runs := library.outlines(name)):
            abort(404, f"There is no run of a reviewer '{name}'.")
        known = {version.name: version for version in versions(runs)}
        newest, *older = known
        base = request.args.get("base", next(iter(older), newest))
        new = request.args.get("new", newest)
        if unknown := {base, new} - known.keys():
            abort(404, f"No run of '{name}' has the version '{min(unknown)}'.")
        sides = known[base].shown, known[new].shown
        ids = {run.id for run in runs}
        gates = [(stem, gate) for stem, gate in library.gates() if gate.run in ids]
        return page(
            "reviewer",
            project.templates,
            name=name,
            runs=runs,
            versions=list(known.values()),
            trend=trend(runs[0], runs[1 : TREND_RUNS + 1]),
            sides=sides,
            edit=reviewer_edit(project, *(run.reviewer for run in sides)),
            gates=gates[:MOST_GATES],
            drift=next(past_checks(project, name), None),
            amount=amount,
        )

    return routes


def _newest_checks(project: Project) -> dict[str, Drift]:
    checks: dict[str, Drift] = {}
    for check in past_checks(project):
        checks.setdefault(check.reviewer, check)
    return checks
