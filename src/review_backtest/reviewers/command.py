"""Any program as a reviewer: split like a shell line, and run without a shell."""

import re
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

from review_backtest.commandline import CommandLine, is_file, scripts
from review_backtest.errors import ReviewError
from review_backtest.llm.events import claude_usage, json_lines
from review_backtest.reviewers.naming import staged_name
from review_backtest.reviewers.protocol import Review, Reviewer, ReviewerOptions
from review_backtest.staging.stage import Stage

_PLACEHOLDER = re.compile(r"\{(diff|commit|files|stage)\}")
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

    def backstage_files(self, root: Path) -> Iterable[str]:
        return scripts(self.options.run, root)

    def check(self) -> None:
        program = self._words[0]
        if "/" not in program and not shutil.which(program, path=self.options.env.get("PATH")):
            raise ReviewError(f"{program} is not on PATH. Install it, or correct `run`.")

    def review(self, stage: Stage) -> Review:
        argv = [part for word in self._words for part in _fill(word, stage)]
        done = stage.run(argv, stdin=stage.diff.read_bytes())
        usage = claude_usage(next(reversed(json_lines(done.stdout)), {}))
        if not done.code:
            return Review(done.stdout if done.stdout.strip() else self._silence(done.stderr), usage)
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
        in_place = (
            original.is_absolute() and is_file(original) and not stage.sandbox.hides(original)
        )
        if not in_place or original.read_bytes() != script.content:
            return [str(stage.root / staged_name(word))]
    values = {
        "diff": str(stage.diff),
        "commit": stage.commit,
        "files": shlex.join(files),  # inside a longer word, which only a shell could split
        "stage": str(stage.root),
    }
    return [_PLACEHOLDER.sub(lambda found: values[found[1]], word)]
