"""Any program as a reviewer: split like a shell line, and run without a shell."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

from pydantic import field_validator

from review_backtest.errors import ReviewError
from review_backtest.reviewers.events import claude_usage, json_lines
from review_backtest.reviewers.naming import staged_name
from review_backtest.reviewers.protocol import Review, Reviewer, ReviewerOptions
from review_backtest.staging.stage import Stage

_INTERPRETER = re.compile(r"python[\d.]*|(ba|z|da)?sh|node|deno|bun|tsx|npx|ruby|perl|php|uv|go|env")
_PLACEHOLDER = re.compile(r"\{(diff|commit|files|stage)\}")
_NO_FINDINGS = '{"findings": []}'


class CommandOptions(ReviewerOptions):
    run: str
    silent_when_clean: bool = False

    @field_validator("run")
    @classmethod
    def _splits(cls, run: str) -> str:
        words = shlex.split(run)
        if not words:
            raise ValueError("the command is empty")
        if operator := {"|", "&&", "||", ">"}.intersection(shlex.split(run, posix=False)):
            raise ValueError(f"there is no shell to read {min(operator)}: use a script, or sh -c")
        return run


class Command(Reviewer):
    Options = CommandOptions
    options: CommandOptions

    @property
    def _words(self) -> list[str]:
        return shlex.split(self.options.run)

    def backstage_files(self, root: Path) -> Iterable[str]:
        """The program if it is a script, and the first file that an interpreter is given.

        Other arguments may be the reviewed project's files, or logs that change with each call.
        """
        for index, word in enumerate(self._words):
            name = word.removeprefix("{stage}/")
            if _is_file(root / name) and (index or "/" in word) and _is_script(root / name):
                yield name
                if not _INTERPRETER.fullmatch(Path(word).name):
                    return
            elif (not index and not _INTERPRETER.fullmatch(Path(word).name)) or word in ("-c", "-m"):
                return

    def check(self) -> None:
        program = self._words[0]
        if "/" not in program and not shutil.which(program, path=self.options.env.get("PATH")):
            raise ReviewError(f"{program} is not on PATH. Install it, or correct `run`.")

    def review(self, stage: Stage) -> Review:
        argv = [part for word in self._words for part in _fill(word, stage)]
        done = stage.run(argv, stdin=stage.diff.read_bytes())
        usage = claude_usage(next(reversed(json_lines(done.stdout)), {}))
        if not done.code:
            return Review(done.stdout.strip() and done.stdout or self._silence(done.stderr), usage)
        failure = f"the command exited with {done.code}: {done.complaint or 'no output'}"
        if 128 < done.code < 160:  # a signal, so what it printed is not all that it had to say
            raise ReviewError(failure, usage)
        return Review(done.stdout, usage, failure=failure)

    def _silence(self, stderr: str) -> str:
        return _NO_FINDINGS if self.options.silent_when_clean and not stderr.strip() else ""


def _fill(word: str, stage: Stage) -> list[str]:
    # A file named like an option must not become one.
    files = [f"./{name}" if name.startswith(("-", "@")) else name for name in stage.changed_files]
    if word == "{files}":
        return files
    if (script := stage.files.get(staged_name(word))) and script.backstage:
        original = Path(word)
        # In its own place a script finds its neighbours. A baseline needs the older copy.
        in_place = original.is_absolute() and _is_file(original) and not stage.sandbox.hides(original)
        if not in_place or original.read_bytes() != script.content:
            return [str(stage.root / staged_name(word))]
    values = {
        "diff": str(stage.diff),
        "commit": stage.commit,
        "files": shlex.join(files),  # inside a longer word, which only a shell could split
        "stage": str(stage.root),
    }
    return [_PLACEHOLDER.sub(lambda found: values[found[1]], word)]


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  (Path.is_file raises on a long inline program)


def _is_script(path: Path) -> bool:
    with path.open("rb") as file:
        return b"\0" not in file.read(4096)
