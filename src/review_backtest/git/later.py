"""The commits that came after a commit, by ancestry, and what they did to a file."""

import re
import sys
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from review_backtest.git.code.diffs import FileDiff, parse_diff
from review_backtest.git.repository import History

HORIZON = 20_000  # later commits that are read for one case
_BATCH = 1_000
_KEPT_PATCHES = 8_000
_PATCH = ("diff-tree", "--stdin", "--always", "-p", "-M", "-U0", "--no-ext-diff", "--format=%x00%H")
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
    """Reads each commit once, however many cases it comes after."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.commits: dict[str, LaterCommit] = {}
        self.touches: dict[str, list[Touch]] = defaultdict(list)  # by the path before the change
        self._patches: OrderedDict[tuple[str, str | None], list[FileDiff]] = OrderedDict()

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

    def load(self, shas: Iterable[str]) -> Iterator[LaterCommit]:
        """Read into `commits` and `touches`, and yield the new ones while git reads on."""
        wanted = [sha for sha in shas if sha not in self.commits]
        batches = ["\n".join(wanted[at : at + _BATCH]) for at in range(0, len(wanted), _BATCH)]
        options = ["--no-walk=unsorted", "--stdin", "-z", "--raw", "--no-abbrev", "-M", "-l200"]
        options += ["--diff-merges=first-parent", "--format=%x00%x00%H%x00%B"]
        with ThreadPoolExecutor(1) as pool:
            for output in pool.map(lambda x: self.history.git("log", *options, stdin=x), batches):
                for entry in re.split(r"\0\0(?=[0-9a-f]{40,64}\0)", output)[1:]:
                    yield self._add(*entry.split("\0", 2))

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
        if not touches:
            return []
        path = touches[0].old_path
        names = {path, *(touch.new_path for touch in touches)}
        patches = self._read([touch.sha for touch in touches], path, names)
        return [
            next((file for file in files if file.old_path == path), FileDiff(path, path))
            for files in patches
        ]

    def patches(self, shas: Sequence[str]) -> list[list[FileDiff]]:
        """The whole diff of each commit, without context."""
        return self._read(shas, None, ())

    def _read(
        self, shas: Sequence[str], key: str | None, paths: Iterable[str]
    ) -> list[list[FileDiff]]:
        kept = self._patches
        if wanted := [sha for sha in shas if (sha, key) not in kept]:
            stdin = "".join(f"{sha}\n" for sha in wanted)
            output = self.history.git(
                *_PATCH, "--diff-merges=first-parent", "--", *paths, stdin=stdin
            )
            for entry in f"\n{output}".split("\n\0")[1:]:
                sha, _, patch = entry.partition("\n")
                kept[sha, key] = parse_diff(patch)
        found = [kept.setdefault((sha, key), []) for sha in shas]
        for sha in shas:
            kept.move_to_end((sha, key))
        while len(kept) > _KEPT_PATCHES:
            kept.popitem(last=False)
        return found
