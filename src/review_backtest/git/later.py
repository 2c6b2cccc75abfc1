"""The commits that came after a commit, by ancestry, and what they did to a file."""

import re
import sys
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from review_backtest.git.code.diffs import FileDiff, parse_diff
from review_backtest.git.repository import History
from review_backtest.git.versions import SMALL_CACHE
from review_backtest.support.errors import MissingObjectError
from review_backtest.support.files import digest
from review_backtest.support.shelf import Shelf

T = TypeVar("T")

HORIZON = 20_000  # later commits that are read for one case
_KEPT_PATCHES = 8_000
_PATCH = (
    *("diff-tree", "--stdin", "--always", "-p", "-M", "-U0", "--no-ext-diff"),
    *("--diff-merges=first-parent", "--format=%x00%H"),
)
_RAW = re.compile(r":\d+ \d+ (\w+) (\w+) (?:R\d*\0([^\0]*)|\w+)\0([^\0]*)\0")


@dataclass(frozen=True, slots=True)
class Touch:
    """One file's change in one commit."""

    sha: str
    old_path: str
    new_path: str
    old_blob: str
    new_blob: str

    @property
    def deletes(self) -> bool:
        return not self.new_blob.strip("0")


@dataclass(frozen=True, slots=True)
class LaterCommit:
    sha: str
    message: str
    paths: tuple[str, ...]

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


class LaterHistory:
    """Reads each commit once, however many cases it comes after, and keeps it on the shelf."""

    def __init__(self, history: History, shelf: Shelf) -> None:
        self.history, self.shelf = history, shelf
        self.commits: dict[str, LaterCommit] = {}
        self.touches: dict[str, list[Touch]] = defaultdict(list)  # by the path before the change
        self._patches: OrderedDict[str, list[FileDiff]] = OrderedDict()

    def after(self, sha: str) -> list[str]:
        """Its descendants on the default branch, parents first, without merges.

        A commit that the branch does not hold, such as a squashed pull request's, has none. Its
        future is then all that the branch has and it lacks.
        """
        history = self.history
        walk = ["rev-list", "--topo-order", "--reverse", "--no-merges", history.tip, f"^{sha}"]
        found = history.git(*walk, "--ancestry-path", "--").split()
        if not found and not history.is_ancestor(sha, history.tip):
            return history.git(*walk, "--").split()
        return found

    def parts(self, sha: str) -> list[str]:
        """The commit itself or, for a merge, the commits that it brought in."""
        parents = self.history.commit(sha).parents
        if len(parents) < 2:
            return [sha]
        walk = ["--topo-order", "--reverse", "--no-merges", "-50", sha, f"^{parents[0]}", "--"]
        return self.history.git("rev-list", *walk).split()

    def load(self, shas: Iterable[str]) -> list[LaterCommit]:
        """Read into `commits` and `touches`, and return the new ones."""
        wanted = [sha for sha in shas if sha not in self.commits]
        logged = self.shelf.answers(wanted, self._log)
        return [self._add(sha, *entry) for sha, entry in zip(wanted, logged, strict=True)]

    def _log(self, shas: list[str]) -> dict[str, list[str]]:
        """Each commit's message, and its raw list of changes."""
        # To tell a rename that changed nothing, git reads no file.
        return _around_holes(shas, self._logged, lambda sha: self._logged([sha], "-M100%"))

    def _logged(self, shas: list[str], renames: str = "-M") -> dict[str, list[str]]:
        options = ["--no-walk=unsorted", "--stdin", "-z", "--raw", "--no-abbrev", renames, "-l200"]
        options += ["--diff-merges=first-parent", "--format=%x00%x00%H%x00%B"]
        output = self.history.git("log", *options, stdin="\n".join(shas))
        entries = (x.split("\0", 2) for x in re.split(r"\0\0(?=[0-9a-f]{40,64}\0)", output)[1:])
        return {sha: rest for sha, *rest in entries}

    def _add(self, sha: str, message: str, raw: str) -> LaterCommit:
        paths = []
        for old_blob, new_blob, renamed, name in _RAW.findall(raw):
            path = sys.intern(name)
            paths.append(path)
            touch = Touch(sha, renamed or path, path, old_blob, new_blob)
            self.touches[touch.old_path].append(touch)
        self.commits[sha] = LaterCommit(sha, message.strip(), tuple(paths))
        return self.commits[sha]

    def edits(self, touches: Sequence[Touch]) -> list[FileDiff]:
        """The diff, without context, of each of these changes to one path."""
        found = {}
        for path, renamed in {(touch.old_path, touch.new_path) for touch in touches}:
            shas = [touch.sha for touch in touches if touch.new_path == renamed]
            for sha, files in zip(shas, self.patches(shas, path, renamed), strict=True):
                found[sha] = next((x for x in files if x.old_path == path), FileDiff(path, path))
        return [found[touch.sha] for touch in touches]

    def patches(self, shas: Sequence[str], *paths: str) -> list[list[FileDiff]]:
        """The diff of each commit, without context: the whole of it, or that of these paths."""
        kept, scope = self._patches, f" {digest(paths)}"
        keys = [sha + scope for sha in shas]

        def read(missing: list[str]) -> dict[str, str]:
            return _around_holes(missing, read_together, read_alone)

        def read_alone(key: str) -> dict[str, str]:
            sha = key.removesuffix(scope)
            others = [x for x in self.history.changed_paths(sha) if paths and x not in paths]
            return {key: self.history.patch(sha, 0, without=others).decode(errors="replace")}

        def read_together(missing: list[str]) -> dict[str, str]:
            stdin = "".join(f"{key.removesuffix(scope)}\n" for key in missing)
            output = self.history.git(*SMALL_CACHE, *_PATCH, "--", *paths, stdin=stdin)
            entries = (entry.partition("\n") for entry in f"\n{output}".split("\n\0")[1:])
            return dict.fromkeys(missing, "") | {sha + scope: patch for sha, _, patch in entries}

        if wanted := [key for key in keys if key not in kept]:
            kept.update(zip(wanted, map(parse_diff, self.shelf.answers(wanted, read)), strict=True))
        found = [kept[key] for key in keys]
        for key in keys:
            kept.move_to_end(key)
        while len(kept) > _KEPT_PATCHES:
            kept.popitem(last=False)
        return found


def _around_holes(
    keys: list[str],
    together: Callable[[list[str]], dict[str, T]],
    alone: Callable[[str], dict[str, T]],
) -> dict[str, T]:
    """Read many commits at once. One that needs an object that the clone lacks is read `alone`."""
    try:
        return together(keys)
    except MissingObjectError:
        if len(keys) == 1:
            return alone(keys[0])
    halves = keys[: len(keys) // 2], keys[len(keys) // 2 :]
    return _around_holes(halves[0], together, alone) | _around_holes(halves[1], together, alone)
