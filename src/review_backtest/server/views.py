"""The routes that answer with a page."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from flask import Blueprint, abort, redirect, request, send_file
from werkzeug import Response

from review_backtest.deciding.compare import compare
from review_backtest.deciding.drift.checking import past_checks
from review_backtest.deciding.drift.detecting import amount
from review_backtest.deciding.drift.record import Drift
from review_backtest.deciding.gate.saved import gate_runs, weigh_again
from review_backtest.deciding.ranking import on_shared_cases, rank
from review_backtest.model.run import Run
from review_backtest.project.folders import Project
from review_backtest.reports.case_rows import case_row
from review_backtest.reports.edits import reviewer_edit
from review_backtest.reports.evidence import case_evidence, clones_of, finding_evidence
from review_backtest.reports.links import SERVED
from review_backtest.reports.pages import (
    comparison_page,
    gate_page,
    improvement_page,
    page,
    ranking_page,
    run_page,
)
from review_backtest.reports.trend import trend, versions
from review_backtest.runs.comparability import standing_run
from review_backtest.runs.labelling import (
    OpenQuestion,
    audit_sample,
    audited,
    estimates,
    finding_in,
    unsure_verdicts,
)
from review_backtest.runs.rescoring import TREND_RUNS
from review_backtest.server.library import Library
from review_backtest.support.errors import BacktestError

MAX_AUDIT = 1000
MOST_LISTED = 20  # gates, and patches
RUNS_IN_THE_INDEX = 8  # of each reviewer


def overview_routes(library: Library) -> Blueprint:
    """Only the runs that a page gives figures for are read whole and scored by today's cases."""
    routes, project = Blueprint("overview", __name__), library.project

    @routes.get("/")
    def index() -> str:
        own_runs = _by_reviewer(library.listed()).values()
        newest = library.outlines([run for own in own_runs for run in own[:RUNS_IN_THE_INDEX]])
        runs = library.listed()  # without any that just proved to be damaged
        reviewers = _by_reviewer(runs)
        drifts = {name: _drift(project, own[0]) for name, own in reviewers.items()}
        return page(
            "index",
            project.templates,
            project=project.root.name,
            is_set_up=project.config_file.exists() or project.cases_file.exists(),
            runs=runs,
            reviewers=reviewers,
            newest=_by_reviewer(newest),
            standing=[standing_run(own).id for own in reviewers.values()],
            pair=_pair_to_compare(runs),
            damaged=library.damaged(),
            rankings=library.rankings()[:RUNS_IN_THE_INDEX],
            gates=library.gates()[:MOST_LISTED],
            improvements=library.improvements()[:MOST_LISTED],
            drifts=drifts,
            amount=amount,
        )

    @routes.get("/improve/<name>")
    def improvement(name: str) -> str:
        if not (found := next((x for x in library.improvements() if x.id == name), None)):
            abort(404, f"There is no record '{name}' in backtest/results/improve/.")
        return improvement_page(found, project.templates, links=SERVED)

    @routes.get("/reviewers/<path:name>")
    def reviewer(name: str) -> Response | str:
        listed = [run for run in library.listed() if run.reviewer.name == name]
        most = max(request.args.get("runs", TREND_RUNS + 1, type=int), 1)
        if not (runs := library.outlines(listed[:most])):
            abort(404, f"There is no run of a reviewer '{name}'.")
        used = versions(listed)
        choices = {version.name: version.shown for version in used}
        base = request.args.get("base", used[:2][-1].name)
        new = request.args.get("new", used[0].name)
        if unknown := {base, new} - choices.keys():
            abort(404, f"No run of '{name}' has the version '{min(unknown)}'.")
        if "compare" in request.args:
            return redirect(SERVED.comparison(choices[base].id, choices[new].id) or "/")
        ids = {run.id for run in listed}
        gates = [(stem, gate) for stem, gate in library.gates() if gate.run in ids]
        return page(
            "reviewer",
            project.templates,
            name=name,
            listed=listed,
            runs=runs,
            pair=_pair_to_compare(listed),
            versions=versions(runs),
            choices=choices,
            trend=trend(runs[: TREND_RUNS + 1]),
            edit=reviewer_edit(project, choices[base].reviewer, choices[new].reviewer),
            gates=gates[:MOST_LISTED],
            drift=_drift(project, listed[0]),
            amount=amount,
        )

    return routes


def run_page_routes(library: Library) -> Blueprint:
    routes, project = Blueprint("run", __name__, url_prefix="/runs/<name>"), library.project

    @routes.get("")
    def run(name: str) -> str:
        """`?figures=7` gives only what a label in Case 7 needs drawn again."""
        relabelled = request.args.get("figures", 0, type=int) if "figures" in request.args else None
        run, earlier = library.with_trend(name) if relabelled is None else (library.run(name), [])
        return run_page(
            run,
            earlier,
            project.templates,
            _address(name),
            clones=clones_of(project),
            relabelled=relabelled,
            rankings=[names for names in library.rankings() if name in names],
            questions=len(unsure_verdicts(run)),
            audited=audited(run),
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
        history, blind = clones_of(project)(case.repository), "audit" in request.args
        return finding_evidence(
            part, case, trial, position, project.templates, history, blind=blind
        )

    @routes.get("/queue")
    def queue(name: str) -> str:
        run, audit = library.run(name), request.args.get("audit", type=int)
        if "audit" in request.args and not 1 <= (audit or 0) <= MAX_AUDIT:
            abort(400, f"audit must be a whole number from 1 to {MAX_AUDIT}.")
        unsure, unchecked = unsure_verdicts(run), estimates(run)
        questions = unchecked if "provisional" in request.args else unsure
        questions = audit_sample(run, audit) if audit else questions
        return page(
            "queue",
            project.templates,
            served_at=_address(name),
            run=run,
            audit=audit,
            audited=audited(run),
            of_estimates="provisional" in request.args,
            unsure=len(unsure),
            unchecked=len(unchecked),
            questions=[(question, *_place(question)) for question in questions],
        )

    return routes


def decision_routes(library: Library) -> Blueprint:
    routes, project = Blueprint("decisions", __name__), library.project

    def served() -> dict[str, Any]:
        return {"overrides": project.templates, "links": SERVED, "clones": clones_of(project)}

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
        saved = library.gate(stem)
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


def _by_reviewer(runs: Sequence[Run]) -> dict[str, list[Run]]:
    grouped: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        grouped[run.reviewer.name].append(run)
    return grouped


def _pair_to_compare(runs: Sequence[Run]) -> tuple[Run, Run] | None:
    """The newest whole run, after the one before it: of the same reviewer, if there is one."""
    if len(runs) < 2:
        return None
    new = standing_run(runs)
    others = [run for run in runs if run is not new]
    return standing_run(_by_reviewer(others)[new.reviewer.name] or others), new


def _drift(project: Project, newest: Run) -> Drift | None:
    """The last check of this run's reviewer."""
    check = next(past_checks(project, newest.reviewer.name), None)
    return check and check.in_view_of(newest.reviewer.version)
