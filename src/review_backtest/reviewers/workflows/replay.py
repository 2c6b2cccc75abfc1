"""One job in one stage: what a runner provides, the steps that are run, and what is then seen."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from stat import S_ISREG
from typing import Any

from review_backtest.git.program import git
from review_backtest.llm.transcripts import read_transcript
from review_backtest.reviewers.protocol import Review
from review_backtest.reviewers.pull_request import forge_of, refuse_posts, seen_comments
from review_backtest.reviewers.workflows.contexts import Result, UnknownError
from review_backtest.reviewers.workflows.delivery import PRINTED, may_post, names_a_post
from review_backtest.reviewers.workflows.event import (
    NO_TOKEN,
    github_context,
    runner_variables,
    temp_folder,
)
from review_backtest.reviewers.workflows.inputs import Inputs, Task
from review_backtest.reviewers.workflows.jobs import Step, mapping
from review_backtest.reviewers.workflows.workflow import ROUTING, Workflow
from review_backtest.staging.checkout import ReviewerFile, write_files
from review_backtest.staging.stage import Stage
from review_backtest.support.errors import ReviewError

_NOT_POSTED = f'it posted nothing. What it printed is scored only with `review_file: "{PRINTED}"`'
_SHELLS = {
    None: ["bash", "-e"],
    "bash": ["bash", "--noprofile", "--norc", "-eo", "pipefail"],
    "sh": ["sh", "-e"],
    "python": [sys.executable],
}
# The author's words become look-alikes in a script, where they would otherwise be run.
_HARMLESS = {ord(sign): ord(sign) + 0xFEE0 for sign in "\"'`$\\;&|<>()"} | {ord("\n"): ord(" ")}
# `git fetch origin` finds the stage's own branches.
_OWN_ORIGIN = {
    "GIT_ALLOW_PROTOCOL": "file",
    "GIT_CONFIG_COUNT": "2",
    "GIT_CONFIG_KEY_0": "remote.origin.url",
    "GIT_CONFIG_KEY_1": "remote.origin.fetch",
    "GIT_CONFIG_VALUE_1": "+refs/heads/*:refs/remotes/origin/*",
}
# A job often takes its own files from the base branch, which here is too old to have today's.
_GIT = """#!/bin/sh
for last; do :; done
case "$1 $last" in
  "show "*:* | "cat-file "*:*) [ -f {today}/"${{last#*:}}" ] && exec cat {today}/"${{last#*:}}" ;;
  "checkout "* | "restore "*) [ "$last" != . ] && [ -e {today}/"$last" ] && exit ;;
esac
exec {git} "$@"
"""


class Replay:
    def __init__(self, workflow: Workflow, stage: Stage) -> None:
        self._workflow, self._stage = workflow, stage
        self._forge = forge = forge_of(stage)
        self._contexts = workflow.contexts(forge)
        self._runner = runner_variables(forge, workflow.event)
        self._temp = Path(temp_folder(forge))
        self._programs = [str(self._temp / ".bin")]  # with the folders that steps add to PATH

    def prepare(self) -> Task:
        """Bring the stage to where the job is when its agent starts."""
        workflow, contexts = self._workflow, self._contexts
        self._furnish()
        try:
            for step in workflow.step.before():
                if workflow.checks_out_here(step):
                    self._check_out(step)
                elif workflow.wish_for(step) == "run":
                    is_skipped = contexts.is_skipped(step)
                    contexts.results[step] = Result() if is_skipped else self._run(step)
            task = workflow.task_from(Inputs(workflow.step, contexts, self._read))
        except UnknownError as error:
            raise ReviewError(
                f"{error}. Give {error.name} under the reviewer's `values`."
            ) from None
        # Where code is sent was settled before, for the judge too.
        env = {k: x for k, x in (workflow.env(contexts) | task.env).items() if not _is_login(k, x)}
        task.env = self._runner | env
        if not task.prompt.strip():
            raise ReviewError(f"the prompt of {workflow.name} came out empty.")
        if not may_post(workflow) or (
            workflow.action.kind == "codex" and not task.has_tools_to_post
        ):
            refuse_posts(self._stage)
        (self._temp / ".started").touch()
        return task

    def tried_to_post(self) -> bool:
        """Whether the agent made such a call, even one that was denied."""
        calls = read_transcript("\n".join(self._stage.transcript)).calls.values()
        is_called = any(names_a_post(f"{x.tool} {x.given.get('command', '')}") for x in calls)
        return is_called or bool(seen_comments(self._forge))

    def seen(self, review: Review, review_files: Sequence[str]) -> Review:
        """Keep as the review only what the job would put on the pull request."""
        files = {
            f"reviews/{x.name.lstrip('.')}": x.read_bytes() for x in self._written(review_files)
        }
        self._set_aside_reviews()
        printed = review.text.encode(errors="replace")
        suffix = "json" if review.text.lstrip().startswith("{") else "md"
        if PRINTED in review_files and printed.strip():
            files[f"reviews/answer.{suffix}"] = printed
        warnings = list(review.warnings)
        if not files and not seen_comments(self._forge):
            self._check_that_it_could_post(review)
            files = {"reviews/nothing-posted.json": b'{"findings": []}'}
            files[f"reviews/not-posted/answer.{suffix}"] = printed
            warnings.append(_NOT_POSTED)
        write_files(self._stage.root, {name: ReviewerFile(x) for name, x in files.items()})
        return replace(review, warnings=warnings)

    def _set_aside_reviews(self) -> None:
        """Any other reviewer's files in `reviews/` are its review. Nobody sees a job's."""
        stage = self._stage
        for folder in (stage.root / "reviews", stage.workspace / "reviews"):
            for path in filter(self._is_new, sorted(folder.glob("[!.]*"))):
                copy = ReviewerFile(path.read_bytes())
                write_files(stage.root, {f"reviews/not-posted/{path.name}": copy})
                path.unlink()

    def _is_new(self, path: Path) -> bool:
        """Whether it is a file that the agent wrote."""
        about, started = path.lstat(), (self._temp / ".started").stat().st_mtime_ns
        return S_ISREG(about.st_mode) and about.st_size > 0 and about.st_mtime_ns > started

    def _check_that_it_could_post(self, review: Review) -> None:
        for call in (entry.get("unanswered", "") for entry in self._forge.log()):
            if re.search(r"add\w*(Comment|Review)|\bbody=", call):
                problem = f"the stand-in for GitHub could not take its review: {call[:100]}"
                raise ReviewError(problem, review.usage)

    def _furnish(self) -> None:
        stage, forge = self._stage, self._forge
        event = github_context(forge, self._workflow.event)["event"]
        files = {"temp/.event.json": ReviewerFile(json.dumps(event).encode())}
        for name, file in stage.files.items():
            text = file.content.decode(errors="surrogateescape")
            if (moved := self._contexts.with_own_temp(text)) != text:
                copy = replace(file, content=moved.encode(errors="surrogateescape"))
                is_overlaid = name not in stage.staged.files and not file.backstage
                files |= {name: copy} | {f"workspace/{name}": copy for _ in range(is_overlaid)}
        if "run" in self._workflow.given.steps.values():
            own = {k: x for k, x in stage.files.items() if k not in stage.staged.files}
            files |= {f"temp/.today/{name}": files.get(name, file) for name, file in own.items()}
            places = {"today": self._temp / ".today", "git": shutil.which("git")}
            script = _GIT.format(**{name: shlex.quote(str(x)) for name, x in places.items()})
            files["temp/.bin/git"] = ReviewerFile(script.encode(), executable=True)
        head = ReviewerFile(f"{forge.head}\n".encode())
        for ref in (f"pull/{forge.number}/head", f"pull/{forge.number}/merge"):
            files[f"workspace/.git/refs/{ref}"] = head
        files[f"workspace/.git/refs/remotes/origin/{forge.head_branch}"] = head
        write_files(stage.root, files)

    def _check_out(self, step: Step) -> None:
        """Another folder for the repository is a link to the one checkout."""
        self._contexts.on_unknown = lambda _: ""
        path, ref = (self._contexts.fill(step, step.inputs.get(x, "")) for x in ("path", "ref"))
        self._contexts.on_unknown = None
        workspace = self._stage.workspace
        link = Path(os.path.normpath(workspace / path))
        if link.is_relative_to(workspace) and not os.path.lexists(link):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(workspace)
        is_merge = ref.endswith("/merge") or (
            "ref" not in step.inputs and self._workflow.event == "pull_request"
        )
        texts = (file.content for file in self._stage.files.values())
        if is_merge and not path and any(re.search(rb"HEAD[~^]", text) for text in texts):
            self._merge()

    def _merge(self) -> None:
        """GitHub checks out a merge into the base, so that `HEAD^` is before the whole change."""
        stage, head = self._stage, self._forge.head
        tree, base = git(
            stage.workspace, "rev-parse", f"{head}^{{tree}}", stage.base_branch
        ).split()
        who = "GitHub <> 0 +0000"
        body = (
            f"tree {tree}\nparent {base}\nparent {head}\nauthor {who}\ncommitter {who}\n\nMerge\n"
        )
        merge = git(stage.workspace, "hash-object", "-t", "commit", "-w", "--stdin", stdin=body)
        (stage.workspace / ".git" / "HEAD").write_text(merge)

    def _run(self, step: Step) -> Result:
        """With none of the user's variables, and with no network where the sandbox works."""
        contexts, stage = self._contexts, self._stage
        keys = _defaults(step) | step.keys
        if keys.get("shell") not in _SHELLS:
            raise ReviewError(
                f"the step '{step.label}' needs {keys['shell']}. Use `values` instead."
            )
        script = self._temp / ".step"
        script.write_text(contexts.fill(step, step.script, self._harmless), errors="replace")
        path = os.pathsep.join([str(stage.programs), *self._programs, *os.get_exec_path()])
        env = {"PATH": path, "HOME": str(self._temp), "TMPDIR": str(self._temp), "LANG": "C.UTF-8"}
        env |= _OWN_ORIGIN | {"GIT_CONFIG_VALUE_0": str(stage.workspace)} | self._runner
        env["GITHUB_ACTION_PATH"] = str(stage.workspace / step.block.source.path.parent)
        contexts.on_unknown = lambda error: NO_TOKEN if error.is_key else ""
        declared = {k: contexts.fill(*x) for k, x in contexts.declared_env(step).items()}
        own = {k: x for k, x in declared.items() if k in mapping(step.keys.get("env"))}
        env |= declared | contexts.exported(step) | own | stage.variables
        folder = stage.workspace / contexts.fill(step, str(keys.get("working-directory", "")))
        contexts.on_unknown = None
        files = [Path(self._runner[f"GITHUB_{name}"]) for name in ("OUTPUT", "ENV", "PATH")]
        for file in files:
            file.write_text("")
        argv = ["env", "-i", *(f"{k}={x}" for k, x in env.items()), *_SHELLS[keys.get("shell")]]
        done = stage.run([*argv, str(script)], cwd=folder, offline=True)
        if done.code and not step.keys.get("continue-on-error"):
            raise ReviewError(
                f"the step '{step.label}' exited with {done.code}: {done.complaint or 'no output'}"
            )
        outputs, exported, programs = (x.read_text(errors="replace") for x in files)
        self._programs[:0] = programs.split()
        return Result(dict(_assignments(outputs)), dict(_assignments(exported)))

    def _harmless(self, value: str) -> str:
        return self._contexts.with_authors_words(value, lambda words: words.translate(_HARMLESS))

    def _read(self, name: str) -> str | None:
        """A file that a step may have written, or else the reviewer's copy."""
        path = self._stage.workspace / name
        if self._contexts.results and name not in self._stage.staged.files and path.is_file():
            return path.read_text("utf-8-sig", errors="replace")
        return self._workflow.read(name)

    def _written(self, review_files: Sequence[str]) -> Iterator[Path]:
        """Those that the agent wrote. A name without a folder may be in any."""
        named = (self._contexts.with_own_temp(x) for x in review_files if x != PRINTED)
        patterns = [os.path.join("*", os.path.normpath(name)) for name in named]  # noqa: PTH118
        for top in (self._stage.workspace, self._temp) if patterns else ():
            for path in sorted(top.rglob("*")):
                if any(fnmatchcase(str(path), x) for x in patterns) and self._is_new(path):
                    yield path


def _is_login(name: str, value: str) -> bool:
    return bool(ROUTING.fullmatch(name)) or value == NO_TOKEN


def _defaults(step: Step) -> dict[str, Any]:
    levels = (step.block.source.data, step.block.keys)
    return {
        k: x
        for level in levels
        for k, x in mapping(mapping(level.get("defaults")).get("run")).items()
    }


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    """The lines `NAME=value`, and `NAME<<END` with the lines up to `END`."""
    lines = iter(text.split("\n"))
    for line in lines:
        if found := re.match(r"([^=]*?)(=|<<)(.*)", line):
            name, sign, rest = found.groups()
            yield name, rest if sign == "=" else "\n".join(takewhile(rest.__ne__, lines))
