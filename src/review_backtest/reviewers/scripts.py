"""Running a reviewer's command line from its snapshot, however the line names its files."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from review_backtest.reviewers.paths import staged_name
from review_backtest.staging.checkout import write_files
from review_backtest.staging.stage import Stage
from review_backtest.support.commandline import is_file, packages, scripts

_PATH_IN_LINE = re.compile(r"[^\s;|&<>()'\"=]+")
_NAME_IN_SCRIPT = re.compile(r"""["'/](\w[\w.-]{0,80})""")
_NO_PART_OF_A_REVIEWER = {"backtest", "reviews", "workspace", "node_modules"}
_MOST_NAMED = 5


def script_files(line: str, root: Path) -> list[str]:
    return [*scripts(line, root), *packages(line, root)] if line else []


def unstaged_notes(line: str, root: Path, listed: Sequence[str]) -> Iterator[str]:
    """What the line or its scripts name by a way that leads out of the stage."""
    own = script_files(line, root)
    staged = {_tidy(root / Path(name).expanduser()) for name in [*own, *listed]}
    words = _absolute_paths(line)
    named = {path for path in words if path.is_relative_to(root) and not _is_installed(path)}
    for script in (root / name for name in own if not _is_installed(root / name)):
        text = script.read_bytes().decode(errors="replace") if is_file(script) else ""
        if f"{root}/" in text.partition("\n")[2]:
            yield (
                f"{script.name} names the project's folder, so it reads today's files there, "
                "whatever the reviewer's version. Have it find them beside itself."
            )
        if script in words or str(script) in own:
            names = set(_NAME_IN_SCRIPT.findall(text)) - _NO_PART_OF_A_REVIEWER
            named |= {script.parent / name for name in names}
    left = [p for p in sorted(named) if is_file(p) or (_is_folder(p) and p != root)]
    if left := [path for path in left if staged.isdisjoint([path, *path.parents])]:
        shown = (p.relative_to(root) if p.is_relative_to(root) else p for p in left[:_MOST_NAMED])
        yield (
            f"The reviewer names {', '.join(map(str, shown))}, which its version does not include. "
            "List whatever it reads under `files` in backtest/config.yaml."
        )


class StagedScripts:
    """Gives each file that a line names its place in one stage."""

    def __init__(self, stage: Stage, line: str, listed: Sequence[str]) -> None:
        self._stage = stage
        self._root = root = stage.project_root or stage.root
        words = _absolute_paths(line)
        self._origins = _origins(stage, root, words, listed) if words else {}
        held = {folder for path in self._origins for folder in path.parents}
        self._known = self._origins.keys() | (held & {_tidy(root / name) for name in listed})
        # Only a script from elsewhere may run there, where it finds what it was installed with.
        is_today = all(
            is_file(path)
            and os.access(path, os.R_OK)
            and path.read_bytes() == stage.files[name].content
            for path, name in self._origins.items()
        )
        self._moved = {
            path: self._copy(path)
            for path in words
            if path in self._known
            if not self._stays(path, is_today)
        }
        if self._moved:
            self._lay_out()

    def place(self, word: str) -> str:
        """The word, with each file of the reviewer's that it names replaced by the stage's copy."""
        if (whole := self._place(word)) != word:
            return whole
        if " " in word:  # a line for `sh -c`
            return _PATH_IN_LINE.sub(lambda found: self._place(found[0]), word)
        option, equals, value = word.partition("=")
        return option + equals + self._place(value) if value.startswith("/") else word

    def _place(self, word: str) -> str:
        if word.startswith("/"):
            return str(self._moved.get(_tidy(Path(word)), word))
        file = self._stage.files.get(name := staged_name(word))
        return str(self._stage.root / name) if file and file.backstage else word

    def _stays(self, path: Path, is_today: bool) -> bool:
        if _is_installed(path) and is_file(path):
            return True  # the sandbox leaves the folders of installed programs in view
        is_elsewhere = not path.resolve().is_relative_to(self._root.resolve())
        return is_elsewhere and is_today and not self._stage.sandbox.hides(path)

    def _copy(self, path: Path) -> Path:
        return self._stage.root.joinpath(".scripts", *path.parts[1:])

    def _lay_out(self) -> None:
        """Copy the files as they lie on the disk, so that a script finds those beside it."""
        stage = self._stage
        copies = {self._copy(path): stage.files[name] for path, name in self._origins.items()}
        write_files(stage.root, {str(p.relative_to(stage.root)): x for p, x in copies.items()})
        for folder in {folder for path in self._moved for folder in path.parents}:
            link = self._copy(installed := folder / "node_modules")
            if installed.is_dir() and not os.path.lexists(link):
                link.symlink_to(installed)


def _origins(
    stage: Stage, root: Path, words: Sequence[Path], listed: Sequence[str]
) -> dict[Path, str]:
    """Where each staged file came from. Under `outside/`, its name alone does not tell."""
    outside = {
        staged_name(x): _tidy(root / Path(x).expanduser()) for x in [*map(str, words), *listed]
    }
    run = [outside[name] for name, x in stage.files.items() if x.backstage and name in outside]
    origins = {}
    for name in stage.files:
        first, *rest = Path(name).parts
        if first != "outside" or not rest:
            origins[root / name] = name
        elif top := outside.get(f"outside/{rest[0]}"):
            origins[top.joinpath(*rest[1:])] = name
        else:  # a module that was found beside a script
            origins |= {
                script.parent.joinpath(*rest): name for script in run if not _is_installed(script)
            }
    return origins


def _absolute_paths(line: str) -> list[Path]:
    words = shlex.split(line)
    parts = [*words, *(part for word in words for part in _PATH_IN_LINE.findall(word))]
    return [_tidy(Path(part)) for part in dict.fromkeys(parts) if part.startswith("/")]


def _is_installed(path: Path) -> bool:
    """A package's program, which is as little part of a version as one on PATH."""
    return "node_modules" in path.parts or is_file(path.parent.parent / "pyvenv.cfg")


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112  (Path.is_dir raises on a name that is too long)


def _tidy(path: Path) -> Path:
    return Path(os.path.normpath(path))
