"""The web application, its socket, and how it keeps other web sites away."""

import errno
import re
import socket

from flask import Flask, Response, abort, request
from waitress.server import BaseWSGIServer, MultiSocketServer, create_server
from werkzeug.exceptions import HTTPException

from review_backtest.project.folders import Project
from review_backtest.reports.pages import page
from review_backtest.server.api import as_json, drift_routes, run_routes
from review_backtest.server.library import Library
from review_backtest.server.views import decision_routes, overview_routes, run_page_routes
from review_backtest.support.errors import BacktestError

HOST = "127.0.0.1"
MAX_BODY_BYTES = 100_000
MOST_RUNS = 20


def create_app(project: Project) -> Flask:
    app, library = Flask(__name__, static_folder=None), Library(project)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES
    app.before_request(check_request)
    app.after_request(add_headers)
    for routes in (overview_routes, run_page_routes, decision_routes, run_routes, drift_routes):
        app.register_blueprint(routes(library))

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> Response:
        response = _failure(library, error.description or error.name, error.code or 500)
        response.headers.extend(each for each in error.get_headers() if each[0] == "Allow")
        return response

    @app.errorhandler(BacktestError)
    @app.errorhandler(OSError)
    def faulty_file(error: Exception) -> Response:
        return _failure(library, str(error).replace(f"{project.root}/", ""), 500)

    return app


def _failure(library: Library, message: str, status: int) -> Response:
    if request.path.startswith("/api/") or "text/html" not in request.headers.get("Accept", ""):
        return as_json({"error": message}, status)
    runs = library.listed()[:MOST_RUNS] if status in (400, 404) else []
    # With no overrides, as one of them may be the fault.
    html = page("failure", None, message=message, status=status, runs=runs)
    return Response(html, status)


def listen(project: Project, port: int) -> tuple[BaseWSGIServer | MultiSocketServer, str]:
    """A server that is ready to `run`, and its address. Port 0 takes any that is free."""
    try:
        bound = socket.create_server((HOST, port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else "may not be opened by this user"
        raise BacktestError(
            f"port {port} {cause}. Choose another with --port, or --port 0 for any free one."
        ) from None
    server = create_server(create_app(project), sockets=[bound], ident="backtest")
    return server, f"http://{HOST}:{bound.getsockname()[1]}/"


_OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?")


def check_request() -> None:
    """A site can point its own name at loopback, or have the browser post here.

    Any port is allowed, so that an SSH tunnel works.
    """
    host = request.headers.get("Host", "").lower()
    if not _OWN_HOST.fullmatch(host):
        abort(403, "The Host header must name localhost or 127.0.0.1. Open the printed address.")
    if request.headers.get("Origin", f"http://{host}").lower() != f"http://{host}":
        abort(403, "The Origin header names another site. Only this server's pages may call it.")


def add_headers(response: Response) -> Response:
    response.headers.add("Content-Security-Policy", "frame-ancestors 'none'")
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
    response.headers["Cache-Control"] = "no-store"
    return response
