"""The routes that answer with a page."""

from typing import Any
from urllib.parse import quote

from flask import Blueprint, Response, abort, request, send_file

from review_backtest.deciding.compare import compare
from review_backtest.deciding.drift.checking import past_checks
from review_backtest.deciding.drift.detecting import Drift, amount
from review_backtest.deciding.gate.gating import gate_runs, weigh_again
from review_backtest.deciding.ranking import on_shared_cases, rank
from review_backtest.model.records import Run
from review_backtest.project.folders import Project
from review_backtest.reports.edits import reviewer_edit
from review_backtest.reports.evidence import case_evidence, finding_evidence
from review_backtest.reports.links import SERVED
from review_backtest.reports.pages import comparison_page, gate_page, page, ranking_page, run_page
from review_backtest.reports.publish import history_if_any
from review_backtest.reports.rows import case_row
from review_backtest.reports.trend import trend, versions
from review_backtest.runs.labelling import OpenQuestion, audit_sample, finding_in, unsure_verdicts
from review_backtest.runs.rescoring import TREND_RUNS
from review_backtest.server.library import Library
from review_backtest.support.errors import BacktestError

MAX_AUDIT = 1000


def run_page_routes(library: Library) -> Blueprint:
    routes, project = Blueprint("run", __name__, url_prefix="/runs/<name>"), library.project

    @routes.get("")
    def run(name: str) -> str:
        """With `?figures` it has no case's evidence, which is all that a label needs redrawn."""
        run, earlier = library.with_trend(name)
        return run_page(
            run,
            earlier,
            project.templates,
            _address(name),
            history=history_if_any(project),
            with_evidence="figures" not in request.args,
            rankings=[names for names in library.rankings() if name in names],
            questions=len(unsure_verdicts(run)),
        )

    @routes.get("/cases/<int:number>")
    def case(name: str, number: int) -> str:
        row = case_row([library.case(name, number)])
        return case_evidence(row, project.templates, SERVED, labels_at=_address(name))

    @routes.get("/cases/<int:number>/<int:trial>/<int:position>/<any(match,forward,commits):part>")
    def finding(name: str, number: int, trial: int, position: int, part: str) -> str:
        case = library.case(name, number)
        try:
            finding_in(case, trial, position)
        except BacktestError as error:
            abort(404, str(error))
        history, blind = history_if_any(project), "audit" in request.args
        return finding_evidence(
            part, case, trial, position, project.templates, history, blind=blind
        )

    @routes.get("/queue")
    def queue(name: str) -> str:
        run, audit = library.run(name), request.args.get("audit", type=int)
        if "audit" in request.args and not 1 <= (audit or 0) <= MAX_AUDIT:
            abort(400, f"audit must be a whole number from 1 to {MAX_AUDIT}.")
        questions = audit_sample(run, audit) if audit else unsure_verdicts(run)
        return page(
            "queue",
            project.templates,
            served_at=_address(name),
            run=run,
            audit=audit,
            questions=[(question, *_place(question)) for question in questions],
        )

    return routes


def decision_routes(library: Library) -> Blueprint:
    routes, project = Blueprint("decisions", __name__), library.project

    def served() -> dict[str, Any]:
        return {"overrides": project.templates, "links": SERVED, "history": history_if_any(project)}

    @routes.get("/compare")
    def comparison() -> str:
        if not {"base", "new"} <= request.args.keys():
            abort(400, "Name two runs: /compare?base=ID&new=ID.")
        base, new = library.alike([request.args[side] for side in ("base", "new")])
        edit = reviewer_edit(project, base.reviewer, new.reviewer)
        return comparison_page(compare(base, new), base, new, edit=edit, **served())

    @routes.get("/ranking")
    def ranking() -> str:
        names = request.args.getlist("run")
        runs = library.alike(names) if names else []
        if len({run.reviewer.name for run in runs}) < max(len(runs), 2):
            abort(400, "Name one run each of two or more reviewers: /ranking?run=ID&run=ID.")
        runs = on_shared_cases(runs)
        return ranking_page(rank(runs), runs, **served())

    @routes.get("/gate/<name>")
    def gate(name: str) -> Response | str:
        stem = name.removesuffix(".html")
        saved = next((gate for each, gate in library.gates() if each == stem), None)
        runs = gate_runs(project, stem) if saved else None
        if not runs and (file := library.gate_page(name)):
            response = send_file(file)
            # Anyone may have written a saved file, so it gets no access to this server's routes.
            response.headers.add("Content-Security-Policy", "sandbox allow-scripts allow-forms")
            return response
        if not saved:
            abort(404, f"There is no gate '{stem}' in backtest/results/gate/.")
        result = weigh_again(saved, *runs) if runs else saved
        edit = runs and reviewer_edit(project, runs[0].reviewer, runs[1].reviewer)
        return gate_page(result, runs, edit=edit, saved=saved, name=stem, **served())

    return routes


def _address(name: str) -> str:
    return f"/runs/{quote(name)}"


def _place(question: OpenQuestion) -> tuple[int, int]:
    """Its finding's trial, and its position there."""
    return next(
        (trial.number, position)
        for trial in question.case.trials
        for position, finding in enumerate(trial.findings, 1)
        if finding is question.finding
    )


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
