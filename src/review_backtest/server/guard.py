"""Keeping other web sites away from a server that has no login."""

import re

from flask import Response, abort, request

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
