"""Any program as a reviewer: split like a shell line, and run without a shell."""

import re
import shlex
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pydantic import Field, NonNegativeFloat

from review_backtest.llm.events import (
    claude_failure,
    claude_usage,
    json_lines,
    provider_error,
    without_cost_line,
)
from review_backtest.reviewers.exit_codes import ended_as_a_linter
from review_backtest.reviewers.paths import staged_name
from review_backtest.reviewers.protocol import Review, Reviewer, ReviewerOptions
from review_backtest.reviewers.scripts import StagedScripts, script_files, unstaged_notes
from review_backtest.staging.stage import Stage
from review_backtest.support.commandline import CommandLine
from review_backtest.support.errors import AllowanceError, ReviewError

_PLACEHOLDER = re.compile(r"\{(diff|commit|files|stage)\}")
_IN_EVERY_STAGE = ("workspace", "reviews", "change.diff")
_LONGEST_VARIABLE = 30_000  # characters. Linux takes 128 kB
_NO_FINDINGS = '{"findings": []}'


class CommandOptions(ReviewerOptions):
    run: CommandLine
    silent_when_clean: bool = False
    # No part of the version, so that adding them for --max-cost keeps the stored reviews.
    input_price: NonNegativeFloat | None = Field(None, exclude=True)
    output_price: NonNegativeFloat | None = Field(None, exclude=True)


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
        return script_files(self.options.run, root)

    def notes(self, root: Path) -> Iterable[str]:
        return unstaged_notes(self.options.run, root, [*self.options.files, *self.files(root)])

    def check(self) -> None:
        program = self._words[0]
        is_findable = "/" not in program or program.startswith("/")
        if is_findable and not shutil.which(program, path=self.options.env.get("PATH")):
            raise ReviewError(f"{program} is not on PATH. Install it, or correct `run`.")

    def review(self, stage: Stage) -> Review:
        scripts = StagedScripts(stage, self.options.run, self.options.files)
        argv = [part for word in self._words for part in _fill(scripts.place(word), stage)]
        program = stage.files.get(staged_name(self._words[0].removeprefix("{stage}/")))
        if program and re.match(rb"#![^\n]*\r\n", program.content):
            raise ReviewError(f"{self._words[0]} has Windows line endings. Save it with LF.")
        done = stage.run(argv, env=_variables(stage), stdin=stage.diff.read_bytes())
        result = next(reversed(json_lines(done.stdout)), {})
        usage = claude_usage(result)
        if result.get("type") == "result" and (cause := claude_failure(result)):
            raise provider_error(cause, usage, result.get("api_error_status"))
        warnings = self._range_warnings(stage)
        printed, done = done.stdout, replace(done, stdout=without_cost_line(done.stdout))
        if not done.code:
            if done.stdout.strip():
                return Review(printed, usage, warnings)
            is_clean = self.options.silent_when_clean and not done.stderr.strip()
            return Review(_NO_FINDINGS if is_clean else "", usage, warnings)
        failure = f"the command exited with {done.code}: {done.complaint or 'no output'}"
        if ended_as_a_linter(done):
            return Review(printed, usage, warnings, failure)
        if isinstance(error := provider_error(failure, usage), AllowanceError):
            raise error
        remedy = " (If a finished review ends like this, have the command exit with 0.)"
        raise ReviewError(failure + remedy * bool(done.stdout.strip()), usage)

    def _range_warnings(self, stage: Stage) -> list[str]:
        line = self.options.run
        if not stage.change.base or "{commit}" not in line or re.search("{diff}|_BASE", line):
            return []
        return [
            "{commit} is only the last commit of this change. The whole is on standard input, "
            "and starts after $BACKTEST_BASE"
        ]


def _variables(stage: Stage) -> dict[str, str]:
    """Not placeholders, since the author's words must never be read by a shell."""
    values = {
        "BACKTEST_BASE": stage.staged.base or "",
        "BACKTEST_TITLE": stage.change.title,
        "BACKTEST_DESCRIPTION": stage.change.body,
    }
    return {name: text.replace("\0", "")[:_LONGEST_VARIABLE] for name, text in values.items()}


def _fill(word: str, stage: Stage) -> list[str]:
    # A file named like an option must not become one.
    files = [f"./{name}" if name.startswith(("-", "@")) else name for name in stage.changed_files]
    if word == "{files}":
        return files
    values = {
        "diff": str(stage.diff),
        "commit": stage.commit,
        "files": shlex.join(files),  # inside a longer word, which only a shell could split
        "stage": str(stage.root),
    }
    return [_PLACEHOLDER.sub(lambda found: values[found[1]], word)]
