"""Gathering the files that instruct an agent: those that it loads, and those that they name."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from review_backtest.project.folders import Project
from review_backtest.reviewers.paths import real_place, staged_name
from review_backtest.support.commandline import is_file
from review_backtest.support.files import shown

REVIEW_RULES = "REVIEW.md"
INSTRUCTION_FILES = ("CLAUDE.md", "AGENTS.md", "GEMINI.md", REVIEW_RULES)

_ALSO_LOADED = {
    "CLAUDE.md": (".claude/CLAUDE.md", ".claude/rules"),
    "AGENTS.md": ("AGENTS.override.md",),
}
PROSE = (".md", ".markdown", ".mdc", ".txt", ".rst", ".adoc", ".prompt")
_NOT_SEARCHED = ("node_modules", "backtest", "reviews", "workspace")
# Today's copy of these may describe the fix.
_RELEASE_NOTES = re.compile(r"(?i)(change_?log|changes|history|news|releases?(.?notes)?)(\.\w+)?")
_IMPORT = re.compile(r"(?<![^\s*_(])@((?:\\ |[^\s#*)])+)")
_PATH = re.compile(r"[\w./-]+")


def reviewed_root(root: Path) -> Path:
    """The top of the repository that the project in `root` reviews."""
    around = (folder for folder in (root, *root.parents) if (folder / ".git").exists())
    project = Project(root)
    return real_place(root, project.config.repository or project.clone or next(around, root))


class Gathering:
    """The files of a reviewer that lives in `home`: the project, or the reviewed repository."""

    def __init__(self, root: Path, home: str, listed: Iterable[str]) -> None:
        self._root, self._prefix = root, f"{home}/./" if home else ""
        self.home = real_place(root, home)
        self.typed: list[str] = []  # as the config would name them
        self._staged = set(map(staged_name, listed))
        self._texts: dict[str, str] = {}
        self._left_out: dict[str, str] = {}
        self._reviewed = reviewed_root(root)

    def add(self, *names: str) -> None:
        """Stage those of these files and folders that exist."""
        for name in names:
            if os.path.exists(self.home / name) and name not in self._staged:  # noqa: PTH110
                self._staged.add(name)
                self.typed.append(self._prefix + name)

    def has(self, name: str) -> bool:
        path = PurePosixPath(name)
        return any(str(each) in self._staged for each in (path, *path.parents))

    def add_instructions(self, main: str) -> None:
        """Stage what the agent whose main file is `main` loads by itself, with all it imports."""
        names = [main, *_ALSO_LOADED.get(main, ())]
        if main == "CLAUDE.md" and not any((self.home / name).exists() for name in names[:2]):
            names.append("AGENTS.md")
        if self.home == self._reviewed:
            names += self._in_subfolders(main)
        self.add(*names)
        for name in names:
            self.follow(name)

    def follow(self, name: str) -> None:
        """Stage what a file, or each Markdown file in a folder, imports with `@`."""
        path = self.home / name
        paths = [path] if is_file(path) else sorted(path.glob("**/*.md"))
        waiting = [each.relative_to(self.home).as_posix() for each in paths if is_file(each)]
        for each in waiting:  # it grows as imports are found
            if each not in self._texts:
                text = (self.home / each).read_bytes().decode("utf-8-sig", errors="replace")
                waiting += self._add_imports(each, text)

    def follow_text(self, label: str, text: str) -> None:
        """The same for a prompt, whose imports start from the top."""
        for name in self._add_imports(label, text):
            self.follow(name)

    def mentions(self, name: str) -> bool:
        return any(name in text for text in self._texts.values())

    def add_mentioned(self, text: str) -> None:
        """Stage the documents that a prompt names, which an old commit lacks or has older."""
        for word in dict.fromkeys(_PATH.findall(text)):
            name = posixpath.normpath(word.rstrip(".") or ".")
            is_guide = name.endswith(PROSE) and not name.upper().startswith("README")
            if is_guide and is_file(self.home / name) and not self._objection(name):
                self.add(name)
                self.follow(name)

    def notes(self, program: str, main: str) -> Iterator[str]:
        """What a user could expect the agent to read, and it does not."""
        for name, cause in self._left_out.items():
            if not self.has(name):
                yield f"@{name} is not staged, and no part of the reviewer's version: {cause}"
        elsewhere = []
        for name in dict.fromkeys([main, "AGENTS.md", REVIEW_RULES]):
            if not is_file(self.home / name):
                elsewhere += [name] * is_file(self._reviewed / name)
            elif not self._is_read(name):
                yield (
                    f"{program} does not load {name} by itself. To have it read, name it in the "
                    "reviewer's prompt or skill."
                )
        if elsewhere:
            yield (
                f"the reviewer does not get {' or '.join(elsewhere)} of {shown(self._reviewed)}/. "
                "To use today's, copy it beside backtest/, or keep backtest/ in that repository."
            )

    def _is_read(self, name: str) -> bool:
        real = (self.home / name).resolve()
        is_followed = any((self.home / each).resolve() == real for each in self._texts)
        return is_followed or (self.has(name) and self.mentions(name))

    def _add_imports(self, source: str, text: str) -> list[str]:
        self._texts[source] = text
        added = []
        for word in dict.fromkeys(_IMPORT.findall(_without_code(text))):
            target = word.replace("\\ ", " ")
            # A command's `@path` starts from the top, and an instruction file's from its folder.
            starts = (posixpath.dirname(source), "")
            tried = (
                posixpath.normpath(each if each.startswith("~") else posixpath.join(start, each))
                for each in (target, target.rstrip(".,;:!?"))
                for start in starts
            )
            name = next((x for x in tried if is_file(self.home / os.path.expanduser(x))), None)  # noqa: PTH111
            if name and (objection := self._objection(name)):
                self._left_out[name] = objection
            elif name:
                added.append(name)
                if not self.has(name):
                    self.add(name)
        return added

    def _objection(self, name: str) -> str | None:
        """Why today's copy of a file must not be staged."""
        path, project = PurePosixPath(name), Project(self._root)
        if name.startswith(("/", "../", "~")):
            return "it is outside the project."
        real = (self.home / name).resolve()
        answers = (project.cases_file, project.results, project.reviews, self._root / "workspace")
        if any(real.is_relative_to(x) for x in answers if not self.home.is_relative_to(x)):
            return "it could hold the answers."
        is_code = path.suffix not in PROSE and not name.startswith(".")
        if self.home == self._reviewed and (is_code or _RELEASE_NOTES.fullmatch(path.name)):
            return "today's copy could hold a fix, so the commit's own is read."
        return None

    def _in_subfolders(self, name: str) -> list[str]:
        found = []
        for folder, inner, files in os.walk(self.home):
            is_top = folder == str(self.home)
            if not is_top and {".git", "pyvenv.cfg"}.intersection([*inner, *files]):
                inner.clear()
                continue
            skipped = _NOT_SEARCHED if is_top else _NOT_SEARCHED[:1]
            inner[:] = sorted(x for x in inner if not x.startswith(".") and x not in skipped)
            if not is_top and name in files:
                found.append(Path(folder, name).relative_to(self.home).as_posix())
        return found


def _without_code(text: str) -> str:
    """An `@` in a code block or a code span imports nothing."""
    kept, is_fenced = [], False
    for line in text.splitlines():
        if line.lstrip().startswith(("```", "~~~")):
            is_fenced = not is_fenced
        elif not is_fenced:
            kept.append(re.sub(r"`[^`]*`", " ", line))
    return "\n".join(kept)
