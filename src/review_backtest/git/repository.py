"""The reviewed project's history, read through a bare repository that borrows its objects.

That repository lives in the cache. It has none of the user's settings, hooks, attributes or
replacement refs, and it is where the commit graph is written.
"""

import logging
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache, lru_cache
from pathlib import Path

from review_backtest.git import program as plumbing
from review_backtest.git.clone import UNSHALLOW, Clone
from review_backtest.git.code.diffs import FileDiff, parse_diff
from review_backtest.git.code.languages import is_source_code
from review_backtest.git.objects import ObjectReader
from review_backtest.model.identity import Change
from review_backtest.project.folders import Project
from review_backtest.support.errors import GitError, MissingObjectError
from review_backtest.support.files import cache_folder, digest, locked, write_atomic

log = logging.getLogger(__name__)

MOST_OPEN = 32  # histories for which something is kept in memory
MAX_DIFF_BYTES = 20_000_000  # of a larger diff, only the files' names are read
_MAX_KEPT_BYTES = 2_000_000  # of one answer in the cache
_BINARY_PROBE = 8000  # git calls a file binary for a NUL among so many first bytes
_SKIPPED = re.compile(rb"^index (\w+)\.\.(\w+)(?: \d+)?\nBinary files ", re.M)
_NO_BLOB = ("000000", "160000")  # the modes of an absent file and of a submodule
_LOG_FORMAT = "--format=%H%n%P%n%ct%n%aN%n%B"


@dataclass(frozen=True)
class Commit:
    sha: str
    parents: tuple[str, ...]
    time: int  # when it was committed, in seconds since 1970
    author: str
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def day(self) -> date:
        """When it was committed, in UTC."""
        return datetime.fromtimestamp(self.time, UTC).date()


class DiffTooLargeError(GitError):
    def __init__(self, limit: int) -> None:
        super().__init__(f"the diff is over the limit of {limit:,} bytes")


class History:
    """Safe to share between threads. Hashes passed in must come from `resolve` or from git."""

    def __init__(
        self, clone: Clone, cache: Path, branch: str | None = None, name: str | None = None
    ) -> None:
        """`name` is its key under `repositories` in the config, if it has one."""
        if clone.is_shallow:
            raise GitError(f"{clone.root} is a shallow clone, so history is missing. {UNSHALLOW}")
        self.clone, self.name = clone, name
        self.cache = cache
        self.branch, self.tip = clone.default_branch(branch)
        self.objects = clone.git_dir / "objects"
        self.git_dir = cache / f"history-{digest(str(self.objects))}.git"
        # For a command that asks the same few questions each time, unlike one that searches.
        self.keeps_answers = False
        self._reader = ObjectReader(self.git_dir)
        self._remembered: dict[str, Commit] = {}
        self.commit = lru_cache(maxsize=4096)(self._commit)
        self.diff = lru_cache(maxsize=64)(self._diff)
        with locked(self.git_dir):
            plumbing.create_repository(self.git_dir, self.tip, bare=True)
            plumbing.borrow_objects(self.git_dir, self.objects)

    @classmethod
    def of(cls, project: Project, name: str | None = None) -> "History":
        """The repository with this name, or the project's own."""
        clone, branch = find_clone(project, name), project.branch
        if name is None:
            return cls(clone, project.cache, branch)
        # One setting cannot name every repository's branch, so it counts for those that have it.
        has_branch = branch and (clone.commit_at(branch) or clone.commit_at(f"origin/{branch}"))
        cache = cache_folder(project.cache / "repositories" / name)
        return cls(clone, cache, branch if has_branch else None, name)

    def git(self, *args: str, stdin: str = "") -> str:
        return self.git_bytes(*args, stdin=stdin).decode(errors="replace")

    def git_bytes(self, *args: str, stdin: str = "") -> bytes:
        with _explaining_missing_objects():
            env = {"GIT_DIR": str(self.git_dir)}
            return plumbing.git_bytes(self.git_dir, *args, stdin=stdin.encode(), env=env)

    def git_start(self, *args: str, most: int) -> bytes:
        with _explaining_missing_objects():
            env = {"GIT_DIR": str(self.git_dir)}
            return plumbing.git_start(self.git_dir, *args, most=most, env=env)

    def settled(self, *args: str) -> bytes:
        """The answer to a question about full hashes alone, which can never change."""
        return self._kept(args, lambda: self.git_bytes(*args))

    def _kept(self, question: tuple[str, ...], ask: Callable[[], bytes]) -> bytes:
        if not self.keeps_answers:
            return ask()
        file = self.git_dir / "answers" / f"{digest(question)}.z"
        with suppress(OSError, zlib.error):  # its checksum tells if the file is damaged
            return zlib.decompress(file.read_bytes())
        answer = ask()
        if len(answer) <= _MAX_KEPT_BYTES:
            write_atomic(file, zlib.compress(answer, 1))
        return answer

    def index(self) -> None:
        """Write a changed-paths commit graph, which makes blame and `log -- path` far faster."""
        marker, graph = self.git_dir / "indexed", self.git_dir / "objects" / "info" / "commit-graph"

        def state() -> bytes:
            return f"{self.tip} {graph.stat().st_size if graph.exists() else 0}".encode()

        with locked(self.git_dir):
            with suppress(OSError):
                if marker.read_bytes() == state():
                    return
            if int(self.git("rev-list", "--count", self.tip)) > 5000:
                log.info("Indexing the history. Later commands reuse the index.")
            # We hold the lock, so git's own can only be left over from a killed run.
            graph.with_suffix(".lock").unlink(missing_ok=True)
            self.git("commit-graph", "write", "--changed-paths", "--stdin-commits", stdin=self.tip)
            write_atomic(marker, state())

    def resolve(self, typed: str) -> str:
        """The full hash of the commit that a typed hash means."""
        if typed.startswith("-"):
            raise GitError(f"'{typed}' looks like an option. Give the commit's hash.")
        if not re.fullmatch(r"[0-9a-fA-F]{4,64}", typed):
            raise GitError(f"'{typed}' is not a commit hash. Give 7 or more of its hex digits.")
        if found := self._reader.read(f"{typed.lower()}^{{commit}}"):
            return found.sha
        alike = self.git("rev-parse", f"--disambiguate={typed.lower()}").split()
        commits = [x.sha[:12] for x in map(self._reader.read, alike) if x and x.kind == "commit"]
        if len(commits) > 1:
            raise GitError(f"{typed} is ambiguous: {', '.join(commits)}. Give more digits.")
        raise GitError(f"commit {typed} is not in the clone. Correct the hash, or fetch it.")

    def resolve_revision(self, typed: str) -> str:
        """Like `resolve`, for the command line, where a branch, a tag or `HEAD~2` also does."""
        typed = re.sub(r"^https?://\S+/commits?/([0-9a-f]{7,64})\S*", r"\1", typed)
        if typed.startswith("-") or re.fullmatch(r"[0-9a-fA-F]{7,64}", typed):
            return self.resolve(typed)
        return self.clone.commit_at(typed) or self.resolve(typed)

    def log(self, *args: str, stdin: str = "") -> list[Commit]:
        """The commits that `git log` selects with these arguments."""
        return _commits(self.git_bytes("log", "-z", _LOG_FORMAT, *args, stdin=stdin))

    def remember(self, commits: Iterable[Commit]) -> None:
        """Spare `commit` a process for each. Not merges: a log by path can drop their parents."""
        self._remembered.update((x.sha, x) for x in commits)

    def _commit(self, sha: str) -> Commit:
        if known := self._remembered.get(sha):
            return known
        return _commits(self.settled("log", "-z", _LOG_FORMAT, "-1", sha, "--"))[0]

    def change(self, head: str, base: str | None = None) -> Change:
        """A lone commit, or all that `head` has and `base` lacks, under the commits' own words."""
        commit = self.commit(head)
        if base and not self.is_ancestor(base, head):
            try:  # the base branch has moved on, and what it gained is no part of the change
                base = self.settled("merge-base", base, head).decode().strip()
            except GitError:
                raise GitError(f"{base[:12]} and {head[:12]} have no history in common.") from None
        if base == head:
            raise GitError(f"the base already holds {head[:12]}. Name a commit before the change.")
        if base is None or (base,) == commit.parents[:1]:
            body = commit.message.partition("\n")[2].strip()
            return Change(head, None, commit.subject, body, repository=self.name)
        first, *rest = self.log("--reverse", "--topo-order", head, f"^{base}", "--")
        body = "\n".join(f"- {x.subject}" for x in rest)
        return Change(head, base, first.subject, body, repository=self.name)

    def base_of(self, change: Change) -> str | None:
        """What the change is set against. A root commit has nothing."""
        return change.base or next(iter(self.commit(change.head).parents), None)

    def changed_paths(self, change: Change | str) -> list[str]:
        """The files that a change touches, without reading any. A renamed one has both names."""
        listing = self.settled(*self._diff_tree(change, "-r", "-z", "--name-only", "--no-renames"))
        return os.fsdecode(listing).split("\0")[:-1]

    def patch(
        self,
        change: Change | str,
        context: int = 3,
        limit: int = MAX_DIFF_BYTES,
        without: Sequence[str] = (),
    ) -> bytes:
        """The diff of a change, or of the lone commit with this hash, `without` these paths.

        Past `limit` bytes it raises DiffTooLargeError, having read and kept no more than that.
        A picture or the like is left out if the clone lacks it.
        """
        try:
            return self._patch(change, context, limit, without)
        except MissingObjectError:
            missing = self._missing_paths(change)
            if not missing or any(map(is_source_code, set(missing) - set(without))):
                raise
        for path in missing:
            warn_of_missing(path)
        return self._patch(change, context, limit, [*without, *missing])

    def _missing_paths(self, change: Change | str) -> list[str]:
        listing = self.git_bytes(*self._diff_tree(change, "-r", "-z", "--raw", "--no-renames"))
        fields = os.fsdecode(listing).split("\0")
        missing = []
        for about, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old, new, _ = about.removeprefix(":").split()
            sides = ((old_mode, old), (new_mode, new))
            blobs = (blob for mode, blob in sides if mode not in _NO_BLOB)
            if not all(self._reader.read(blob, content=False) for blob in blobs):
                missing.append(path)
        return missing

    def _patch(
        self, change: Change | str, context: int, limit: int, without: Sequence[str]
    ) -> bytes:
        question = self._diff_tree(change, "-p", "-M", f"-U{context}")
        if without:
            excluded = (f":(exclude,literal){path}" for path in without)
            question = ("--no-literal-pathspecs", *question, *excluded)
        patch = self._kept(question, lambda: self._bounded_patch(question, limit))
        if len(patch) > limit:
            raise DiffTooLargeError(limit)
        return patch

    def _diff_tree(self, change: Change | str, *options: str) -> tuple[str, ...]:
        change = Change(change) if isinstance(change, str) else change
        sides = filter(None, (self.base_of(change), change.head))
        return "diff-tree", *options, "--root", "--no-commit-id", "--no-ext-diff", *sides, "--"

    def _bounded_patch(self, question: tuple[str, ...], limit: int) -> bytes:
        # Git loads a whole file before it prints a line, unless told to call large ones binary.
        sparing = "-c", f"core.bigFileThreshold={limit}"
        patch = self.git_start(*sparing, *question, most=limit + 1)
        skipped = [
            sorted((self._size(blob), blob) for blob in map(bytes.decode, blobs))
            for blobs in _SKIPPED.findall(patch)
        ]
        large = [(size - least, blob) for (least, _), (size, blob) in skipped if size > limit]
        for growth, blob in large:
            start = self.git_start(*sparing, "cat-file", "blob", blob, most=_BINARY_PROBE)
            if growth > limit and b"\0" not in start:
                raise DiffTooLargeError(limit)
        if large:
            patch = self.git_start(*question, most=limit + 1)
        if len(patch) > limit:
            raise DiffTooLargeError(limit)
        return patch

    def _size(self, blob: str) -> int:
        found = self._reader.read(blob, content=False) if blob.strip("0") else None
        return found.size if found else 0

    def _diff(self, change: Change | str, context: int = 3) -> list[FileDiff]:
        try:
            return parse_diff(self.patch(change, context).decode(errors="replace"))
        except DiffTooLargeError:
            listing = self.git(*self._diff_tree(change, "-r", "-z", "--name-status")).split("\0")
        return [
            FileDiff(None if how == "A" else path, None if how == "D" else path, unread=True)
            for how, path in zip(listing[::2], listing[1::2], strict=False)
        ]

    def paths(self, sha: str) -> list[str]:
        """Every file in a commit's tree."""
        listing = self.settled("ls-tree", "-r", "-z", "--name-only", sha)
        return listing.decode(errors="replace").split("\0")[:-1]

    def read(self, sha: str, path: str) -> str | None:
        """A file's text at a commit, or None if it is not there."""
        found = self._reader.read(f"{sha}:{path}")
        return found.content.decode(errors="replace") if found and found.kind == "blob" else None

    def blob_at(self, sha: str, path: str) -> str | None:
        """The hash of a file's content at a commit."""
        found = self._reader.read(f"{sha}:{path}", content=False)
        return found.sha if found else None

    def is_ancestor(self, older: str, newer: str) -> bool:
        return not self.settled("rev-list", "-1", older, f"^{newer}", "--")


@cache
def warn_of_missing(path: str) -> None:
    """Once for each path."""
    log.warning("The clone lacks the content of %s, so that file is left out.", path)


@contextmanager
def _explaining_missing_objects() -> Iterator[None]:
    try:
        yield
    except GitError as error:
        if re.search("unable to read|could not read|missing|bad (tree )?object", str(error)):
            raise MissingObjectError(str(error)) from None
        raise


def _commits(log: bytes) -> list[Commit]:
    commits = []
    for entry in log.decode(errors="replace").split("\0")[:-1]:
        sha, parents, time, author, message = entry.split("\n", 4)
        commits.append(Commit(sha, tuple(parents.split()), int(time or 0), author, message.strip()))
    return commits


def find_clone(project: Project, name: str | None = None) -> Clone:
    """The named repository, else the one in `workspace/`, else the one that the project sits in."""
    folder = project.clone or project.root
    remedy = "Run `backtest init URL`, or set `repository` in backtest/config.yaml to a clone."
    if name is not None:
        folder = project.named_clones[project.repository_named(name)]
        remedy = f"Clone '{name}' there, or correct `repositories` in backtest/config.yaml."
    try:
        clone = Clone.around(folder)
    except GitError as error:
        if not re.search("not a git repository|cannot change to", str(error)):
            raise
        raise GitError(f"no git repository at {folder}. {remedy}") from None
    # An empty workspace/ inside another repository must not pass for that repository.
    if clone.root != folder and not project.root.is_relative_to(folder):
        raise GitError(f"no git repository at {folder}. {remedy}")
    return clone
