"""Which repository a clone's `origin` is, and on which forge."""

import os
import re
from dataclasses import dataclass

from review_backtest.git.clone import Clone
from review_backtest.support import processes

_URL = re.compile(
    r"(?:(?P<scheme>[\w+]+)://)?(?:[^/@]*@)?(?P<host>\w[\w.-]*)(?::\d+/|:/?|/)"
    r"(?P<path>\w[\w./-]*/[\w.-]+)"
)
_SSH_SECONDS = 10


@dataclass(frozen=True)
class Origin:
    host: str  # that of the forge's API, as `gh` would find it
    path: str  # OWNER/NAME


def origin_of(clone: Clone) -> Origin | None:
    """None if it has no `origin`, or one that is only a folder."""
    found = _parsed(clone.origin)
    if not found or "." not in found["host"]:  # perhaps a short form, which `insteadOf` expands
        found = _parsed(clone.ask("remote", "get-url", "origin")) or found
    if not found:
        return None
    host = found["host"].lower()
    if "ssh" in (found["scheme"] or "ssh") and host != "github.com":
        host = _behind_alias(clone, host)
    return Origin("github.com" if host.endswith(".github.com") else host, found["path"])


def _parsed(url: str | None) -> re.Match[str] | None:
    url = (url or "").rstrip("/").removesuffix(".git")[:1000]
    return _URL.fullmatch(url) if ":" in url else None


def _behind_alias(clone: Clone, host: str) -> str:
    """`ssh -G` prints its settings for a host, and connects to nothing."""
    try:
        argv = ["ssh", "-G", host]
        done = processes.run(argv, cwd=clone.root, env=os.environ, timeout=_SSH_SECONDS)
    except processes.ProcessError:
        return host
    named = re.search(r"(?m)^hostname (\w[\w.-]*)$", done.stdout)
    return named[1].lower() if named else host
