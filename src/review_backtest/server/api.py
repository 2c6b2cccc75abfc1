"""The JSON routes. None of them starts a review."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from flask import Blueprint, Response, abort, request
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_json

from review_backtest.deciding.drift.checking import MAX_WINDOW, check_drift, past_checks
from review_backtest.git.repository import History
from review_backtest.model.records import CaseResult, ScoredFinding
from review_backtest.model.verdicts import Forward, Match, Truth
from review_backtest.project.folders import Project
from review_backtest.runs.labelling import case_in, finding_in, follow_labels
from review_backtest.runs.saved import RunNotFoundError
from review_backtest.scoring.labels import remove_label, remove_labels, save_label
from review_backtest.server.library import Library
from review_backtest.support.errors import BacktestError, FileError, IncompleteError

MAX_LIMIT = 1000
_LISTED = {"id", "target", "created_at", "reviewer", "trials", "selection", "summary", "warnings"}


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class DriftBody(Body):
    window: int = Field(100, ge=1, le=MAX_WINDOW)
    z_threshold: float = Field(3.0, gt=0, le=1000)
    reviewer: str | None = None


class FindingBody(Body):
    case: int
    trial: int = 1
    finding: int


class UndoBody(FindingBody):
    id: str | None = None  # of one label; else the finding's last is meant


class LabelBody(FindingBody):
    match: Match | None = None
    forward: Forward | None = None
    commit: str | None = None
    truth: Truth | None = None
    audit: bool = False
    note: str = ""


class HistoryQuery(BaseModel):
    limit: int = Field(20, ge=1, le=MAX_LIMIT)


AnyBody = TypeVar("AnyBody", bound=Body)


def run_routes(library: Library) -> Blueprint:
    routes, project = Blueprint("runs", __name__, url_prefix="/api/runs"), library.project

    @routes.get("")
    def runs() -> Response:
        runs = library.outlines(library.listed())
        return as_json([run.model_dump(include=_LISTED) for run in runs])

    @routes.get("/<name>")
    def run(name: str) -> Response:
        return as_json(library.with_previous(name))

    @routes.post("/<name>/labels")
    def label(name: str) -> Response:
        run, body = library.run(name), _body(LabelBody)
        with _refusing_bad_input():
            case = case_in(run, body.case)
            finding = finding_in(case, body.trial, body.finding)
            if body.forward and not body.match and not finding.forward:
                abort(400, "Nothing was saved: a finding of a known bug has no 'forward' verdict.")
            given = body.model_dump(exclude={*FindingBody.model_fields, "commit"})
            commit = _commit(project, case, body, finding)
            saved = save_label(project.labels_file, case, finding, commit=commit, **given)
        return as_json({"id": saved, "summary": follow_labels(project, library.run(name)).summary})

    @routes.delete("/<name>/labels")
    def undo(name: str) -> Response:
        run, body = library.run(name), _body(UndoBody)
        with _refusing_bad_input():
            case = case_in(run, body.case)
            finding = finding_in(case, body.trial, body.finding)
            path = project.labels_file
            if body.id is None:
                removed = remove_labels(project, case, finding, last_only=True)
            else:
                removed = int(remove_label(path, body.id))
        now = follow_labels(project, library.run(name))
        return as_json({"removed": removed, "summary": now.summary})

    return routes


def _commit(
    project: Project, case: CaseResult, body: LabelBody, finding: ScoredFinding
) -> str | None:
    """To say "validated" again keeps the commit that an earlier label named."""
    if not body.commit:
        is_repeated = body.forward == "validated" and finding.forward_by == "label"
        return finding.verdicts.forward[-1].commit if is_repeated else None
    if body.commit in finding.forward_candidates:
        return body.commit
    return History.of(project, case.repository).resolve(body.commit)


@contextmanager
def _refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except FileError:  # which is no fault of the request
        raise
    except BacktestError as error:
        abort(400, str(error))


def drift_routes(library: Library) -> Blueprint:
    routes = Blueprint("drift", __name__, url_prefix="/api/regression")

    @routes.get("/latest")
    def latest() -> Response:
        if not (check := next(past_checks(library.project), None)):
            abort(404, "There is no drift check yet. Make one with POST /api/regression/run.")
        return as_json(check)

    @routes.get("/history")
    def history() -> Response:
        try:
            query = HistoryQuery.model_validate({k: v for k, v in request.args.items() if v})
        except ValidationError:
            abort(400, f"limit must be a whole number from 1 to {MAX_LIMIT}.")
        return as_json(list(islice(past_checks(library.project), query.limit)))

    @routes.post("/run")
    def check() -> Response:
        body = _body(DriftBody)
        try:
            return as_json(check_drift(library.project, **body.model_dump()))
        except (RunNotFoundError, IncompleteError) as error:
            abort(409, str(error))

    return routes


def as_json(value: object, status: int = 200) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), status, mimetype="application/json")


def _body(model: type[AnyBody]) -> AnyBody:
    """Whatever its Content-Type, as `curl -d` names the wrong one."""
    try:
        return model.model_validate_json(request.get_data().strip() or b"{}")
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the body"
        keys = ", ".join(model.model_fields)
        abort(400, f"{place}: {first['msg']}. Send a JSON object; its keys can be {keys}.")
