"""Presenting a stage's change as a pull request, and collecting what is posted to it."""

import json
import shlex
import sys
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

from review_backtest.reviewers.protocol import Review, Reviewer
from review_backtest.reviewers.stand_in.forge import Json, StandInForge
from review_backtest.staging.checkout import FEATURE_BRANCH, ReviewerFile, write_files
from review_backtest.staging.stage import Stage
from review_backtest.support.markdown import one_line

_USE_GH = ("claude", "codex", "gemini", "command")
_MOST_WARNINGS = 10


def forge_of(stage: Stage) -> StandInForge:
    staged = stage.staged
    return StandInForge(
        stage=str(stage.root),
        repository="/".join(["local", *staged.repository.split("/")][-2:]),
        number=staged.pull_request or 1,
        title=stage.change.title,
        body=stage.change.body,
        base_branch=stage.base_branch,
        head_branch=FEATURE_BRANCH,
        base=staged.base,
        head=stage.commit,
    )


def review_as_pull_request(reviewer: Reviewer, stage: Stage) -> Review:
    """A review with the stand-in `gh` on PATH. What it posts becomes a file in `reviews/`."""
    if reviewer.options.kind not in _USE_GH:
        return reviewer.review(stage)
    forge = forge_of(stage)
    _install(stage, forge)
    review = reviewer.review(stage)
    if shown := seen_comments(forge):
        text = json.dumps(shown, ensure_ascii=False, indent=1)
        write_files(
            stage.root, {"reviews/comments.json": ReviewerFile(text.encode(errors="replace"))}
        )
    warnings = list(dict.fromkeys(filter(None, map(_warning, forge.log()))))[:_MOST_WARNINGS]
    warnings += ["it left a review pending, which nobody would see"] * bool(_pending(forge))
    return replace(review, warnings=[*review.warnings, *warnings])


def seen_comments(forge: StandInForge) -> list[Json]:
    posted, pending = forge.posted("inline", "comment", "review"), _pending(forge)
    return [x for x in posted if not pending & {x["id"], x.get("pull_request_review_id")}]


def refuse_posts(stage: Stage) -> None:
    """From now on the stand-in answers as GitHub answers a token that can only read."""
    forge = replace(forge_of(stage), may_post=False)
    (stage.programs.parent / "forge.json").write_text(json.dumps(asdict(forge)))


def _pending(forge: StandInForge) -> set[int]:
    return {review["id"] for review in forge.posted("review") if review["state"] == "PENDING"}


def stand_in_command(stage: Stage, module: str) -> list[str]:
    """What starts one of the stand-in's programs, whatever the reviewer's Python settings."""
    start = f"import sys; sys.path.append(sys.argv.pop(1)); import stand_in.{module} as m; m.main()"
    return [sys.executable, "-I", "-S", "-B", "-c", start, str(stage.programs.parent)]


def _install(stage: Stage, forge: StandInForge) -> None:
    folder = stage.programs.parent
    script = f'#!/bin/sh\nexec {shlex.join(stand_in_command(stage, "gh"))} "$@"\n'
    files = {
        "bin/gh": ReviewerFile(script.encode(), executable=True),
        "forge.json": ReviewerFile(json.dumps(asdict(forge)).encode()),
    }
    if stage.layout == "repo":  # a job's checkout knows its base branch by this name
        base = f".git/refs/heads/{stage.base_branch}"
        ref = ReviewerFile((stage.workspace / base).read_bytes())
        write_files(stage.workspace, {base.replace("/heads/", "/remotes/origin/", 1): ref})
    # A login shell can put the real `gh` first again. With this it can reach nothing.
    files["gh/config.yml"] = ReviewerFile(f"http_unix_socket: {folder}/nowhere\n".encode())
    stage.variables["GH_CONFIG_DIR"] = str(folder / "gh")
    write_files(folder.parent, {f"{folder.name}/{n}": x for n, x in (_sources() | files).items()})


@cache
def _sources() -> dict[str, ReviewerFile]:
    paths = Path(__file__).with_name("stand_in").glob("*.py")
    return {f"stand_in/{path.name}": ReviewerFile(path.read_bytes()) for path in paths}


def _warning(entry: dict[str, str]) -> str | None:
    for key, what in (("unanswered", "could not answer"), ("refused", "refused")):
        if key in entry:
            call, cause = one_line(entry[key][:200], 100), one_line(entry["cause"][:400], 200)
            return f"the stand-in for GitHub {what} `{call}`: {cause}"
    return None
