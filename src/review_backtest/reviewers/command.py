"""Any program as a reviewer: split like a shell line, and run without a shell."""

import re
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

from review_backtest.commandline import CommandLine, is_file, scripts
from review_backtest.errors import ReviewError
from review_backtest.llm.events import claude_failure, claude_usage, json_lines, provider_error
from review_backtest.reviewers.naming import staged_name
from review_backtest.reviewers.protocol import Review, Reviewer, ReviewerOptions
from review_backtest.staging.stage import Stage

_PLACEHOLDER = re.compile(r"\{(diff|commit|files|stage)\}")
_PATH_IN_LINE = re.compile(r"[^\s;|&<>()'\"]+")
_IN_EVERY_STAGE = ("workspace", "reviews", "change.diff")
_NO_FINDINGS = '{"findings": []}'


class CommandOptions(ReviewerOptions):
    run: CommandLine
    silent_when_clean: bool = False


class Command(Reviewer):
    Options = CommandOptions
    options: CommandOptions

    @property
    def _words(self) -> list[str]:
        return shlex.split(self.options.run)

    def files(self, root: Path) -> Iterable[str]:
        """What the line looks for in the stage, and the project has."""
        named = re.findall(r"\{stage\}/([^\s;|&<>()'\"]+)", self.options.run)
        taken = [*self.options.files, *self.backstage_files(root), *_IN_EVERY_STAGE]
        new = (name for name in named if not any(map(Path(name).is_relative_to, taken)))
        return [name for name in new if (root / name).exists()]

    def backstage_files(self, root: Path) -> Iterable[str]:
        return scripts(self.options.run, root)

    def check(self) -> None:
        program = self._words[0]
        is_findable = "/" not in program or program.startswith("/")
        if is_findable and not shutil.which(program, path=self.options.env.get("PATH")):
            raise ReviewError(f"{program} is not on PATH. Install it, or correct `run`.")

    def review(self, stage: Stage) -> Review:
        argv = [part for word in self._words for part in _fill(word, stage)]
        program = stage.files.get(staged_name(self._words[0].removeprefix("{stage}/")))
        if program and re.match(rb"#![^\n]*\r\n", program.content):
            raise ReviewError(f"{self._words[0]} has Windows line endings. Save it with LF.")
        done = stage.run(argv, stdin=stage.diff.read_bytes())
        result = next(reversed(json_lines(done.stdout)), {})
        usage = claude_usage(result)
        if result.get("type") == "result" and (cause := claude_failure(result)):
            raise provider_error(cause, usage, result.get("api_error_status"))
        if not done.code:
            if done.stdout.strip():
                return Review(done.stdout, usage)
            if self.options.silent_when_clean and not done.stderr.strip():
                return Review(_NO_FINDINGS, usage)
            return Review(usage=usage)
        failure = f"the command exited with {done.code}: {done.complaint or 'no output'}"
        if 128 < done.code < 160:  # a signal, so what it printed is not all that it had to say
            raise ReviewError(failure, usage)
        is_linter = done.code == 1 and "Traceback (most recent" not in done.stderr
        warnings = [] if is_linter else [f"the review may be incomplete: {failure}"]
        return Review(done.stdout, usage, warnings, failure)


def _fill(word: str, stage: Stage) -> list[str]:
    # A file named like an option must not become one.
    files = [f"./{name}" if name.startswith(("-", "@")) else name for name in stage.changed_files]
    if word == "{files}":
        return files
    if (script := _script_path(word, stage)) != word:
        return [script]
    if " " in word:  # a line for `sh -c`
        word = _PATH_IN_LINE.sub(lambda found: _script_path(found[0], stage), word)
    values = {
        "diff": str(stage.diff),
        "commit": stage.commit,
        "files": shlex.join(files),  # inside a longer word, which only a shell could split
        "stage": str(stage.root),
    }
    return [_PLACEHOLDER.sub(lambda found: values[found[1]], word)]


def _script_path(word: str, stage: Stage) -> str:
    """Where to run the script that a word names, if it names one."""
    name = staged_name(word)
    if name not in stage.files or not stage.files[name].backstage:
        return word
    # In its own place a script finds its neighbours. A baseline needs the older copy.
    beside = {
        Path(word).with_name(Path(other).name): file
        for other, file in stage.files.items()
        if file.backstage and Path(other).parent == Path(name).parent
    }
    changed = any(is_file(path) and path.read_bytes() != x.content for path, x in beside.items())
    in_place = word.startswith("/") and is_file(Path(word)) and not stage.sandbox.hides(Path(word))
    return word if in_place and not changed else str(stage.root / name)
