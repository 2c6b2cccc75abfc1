"""What a path in a repository is for, judged by its name."""

import re
from functools import lru_cache
from typing import Literal

Role = Literal["source", "test", "docs", "ci", "generated"]

_ROLES: dict[Role, re.Pattern[str]] = {
    "ci": re.compile(
        r"^\.(github|gitlab|circleci|ci|azure|buildkite)\b|^ci/|(^|/)(Jenkinsfile|tox\.ini)$"
        r"|(^|/)\.?(travis|appveyor|cirrus|azure-pipelines|pre-commit-config|readthedocs)\.\w+$"
    ),
    # Lock files, bundles and the output of code generators.
    # Nobody writes them, and their history is very slow to read.
    "generated": re.compile(
        r"(\.lock(b|file)?|[.-]lock\.(json|ya?ml|hcl)|\.min\.(js|css)|\.(js|css)\.map)$"
        r"|(^|/)(go\.(work\.)?sum|npm-shrinkwrap\.json|Package\.resolved)$"
        r"|(^|/)(__)?generated(__)?/|([._]generated|\.gen|\.pb(\.gw)?|_pb2(_grpc)?)\.\w+$|\.snap$"
    ),
    "test": re.compile(
        r"(^|/)(tests?|testing|unittests|specs?|__tests__|testdata|test[ _-]cases|e2e)/"
        r"|(^|/)(test_[^/]*|conftest\.py)$|([_.-](test|spec)s?|[a-z]Tests?)\.\w+$"
    ),
    "docs": re.compile(
        r"(?i:(^|/)(docs?|documentation|changelog(\.d)?|man)/|\.(md|rst|adoc|[1-8])$)"
        r"|(^|/)(README|CHANGE(S|LOG)|ChangeLog|NEWS|AUTHORS|THANKS|RELEASE-NOTES|TODO|LICENSE)"
        r"(\.\w+)?$"
    ),
}


@lru_cache(maxsize=50_000)
def role(path: str) -> Role:
    return next((name for name, pattern in _ROLES.items() if pattern.search(path)), "source")
