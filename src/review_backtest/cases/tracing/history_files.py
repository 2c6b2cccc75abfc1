"""The history before a fix as plain files, for an agent to search.

The agent gets no repository and no shell, so it cannot change the clone or run its hooks. Nothing
here comes from the fix's message, or from a later commit.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from review_backtest.cases.tracing.evidence import telling_files
from review_backtest.cases.tracing.ranking import Culprit
from review_backtest.git.blame import blame
from review_backtest.git.commits import commits_named, edits_of_file, latest_commits
from review_backtest.git.repository import History
from review_backtest.git.size import patch_for_review
from review_backtest.llm.program import empty_folder, written
from review_backtest.support.errors import GitError

MAX_PATHS = 16
COMMITS_OF_A_FILE = 500
LATEST_COMMITS = 50  # to any file: a change elsewhere can make the fixed code wrong
MAX_DIFF_BYTES = 400_000

LAYOUT = f"""\
Your folder holds:
- fix.diff: the fix's changes to the code.
- before/: the files that the fix changes, as they were just before it. Each line starts with the
  commit that last changed it.
- commits/HASH.diff: the message and the diff of each earlier commit to those files, through
  renames, and of the {LATEST_COMMITS} commits just before the fix. Only the candidates and those
  latest commits show their other files too.
- log.txt: the hash, date and subject of these commits, newest first."""


@contextmanager
def history_files(history: History, fix: str, candidates: Sequence[Culprit]) -> Iterator[Path]:
    """A temporary folder, laid out as LAYOUT says."""
    parent = history.commit(fix).parents[0]
    files = telling_files(history.diff(fix, 0))
    paths = [file.old_path for file in files if file.old_path]
    diffs = _diffs(history, parent, paths, candidates)
    with empty_folder() as folder:
        others = set(history.changed_paths(fix)) - {*paths, *(file.path for file in files)}
        patch = history.patch(fix, context=10, without=sorted(others))
        written(folder / "fix.diff", patch.decode(errors="replace"))
        for number, path in enumerate(paths, 1):
            # Under its own name, a file could be taken for instructions, or lead out of the folder.
            name = re.sub(r"[^\w.-]", "_", path)[-100:]
            written(folder / "before" / f"{number}-{name}.txt", _blamed(history, parent, path))
        log = []
        for commit in commits_named(history, diffs):
            log.append(f"{commit.sha[:12]} {commit.day} {commit.subject}\n")
            text = f"{commit.sha[:12]} {commit.day}\n\n{commit.message}\n\n{diffs[commit.sha]}"
            written(folder / "commits" / f"{commit.sha[:12]}.diff", text)
        written(folder / "log.txt", "".join(log))
        yield folder


def _diffs(
    history: History, parent: str, paths: Sequence[str], candidates: Sequence[Culprit]
) -> dict[str, str]:
    diffs: dict[str, str] = defaultdict(str)
    # The candidates' paths include those that the fixed lines were moved from.
    paths = list(dict.fromkeys([*paths, *(path for x in candidates for path in x.paths)]))
    for path in paths[:MAX_PATHS]:
        for sha, patch in edits_of_file(history, parent, path, COMMITS_OF_A_FILE):
            if patch not in diffs[sha]:  # a renamed file is read under both of its names
                diffs[sha] += patch
    for sha in (*latest_commits(history, parent, LATEST_COMMITS), *(x.commit for x in candidates)):
        with suppress(GitError):  # it is too large, or the clone lacks a file of it
            diffs[sha] = patch_for_review(history, sha, MAX_DIFF_BYTES).decode(errors="replace")
    return diffs


def _blamed(history: History, sha: str, path: str) -> str:
    text = history.read(sha, path)
    lines = text.removesuffix("\n").split("\n") if text else []
    blamed = blame(history, sha, path, range(1, len(lines) + 1))
    writers = {number: edit.sha[:12] for edit, numbers in blamed.items() for number in numbers}
    return "".join(f"{writers.get(at, '')} {line}\n" for at, line in enumerate(lines, 1))
