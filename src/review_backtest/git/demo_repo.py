"""Building the sample project's repository. Its hashes are the same on every machine."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from review_backtest.git.program import git, git_bytes

_FIRST_DAY = 1_736_150_400
_DAYS_APART = 19


def build_history(folder: Path, commits: Sequence[Mapping[str, Any]]) -> None:
    files: dict[str, str] = {}
    stream = []
    for number, commit in enumerate(commits):
        files |= commit.get("write", {})
        files |= {path: files[path] + more for path, more in commit.get("append", {}).items()}
        for path, old, new in commit.get("replace", []):
            files[path] = files[path].replace(old, new)
        when = _FIRST_DAY + number * _DAYS_APART * 86_400
        stream += ["commit refs/heads/main", f"committer parcel <parcel@example.org> {when} +0000"]
        stream.append(_data(commit["message"].strip() + "\n"))
        stream += [f"M 100644 inline {path}\n{_data(text)}" for path, text in files.items()]
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "--template=", "--initial-branch=main")
    git_bytes(folder, "fast-import", "--quiet", stdin="\n".join(stream).encode())
    git(folder, "config", "remote.origin.url", "https://example.org/parcel.git")  # for its name
    git(folder, "reset", "-q", "--hard")


def _data(text: str) -> str:
    return f"data {len(text.encode())}\n{text}"
