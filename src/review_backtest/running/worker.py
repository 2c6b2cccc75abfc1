"""Making reviews of one commit, here or on a worker. It knows nothing about the case."""

import os
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from review_backtest.reading.reader import EARLIER_MESSAGES, read_reviews
from review_backtest.reviewers import registry
from review_backtest.reviewers.protocol import Review
from review_backtest.reviewers.pull_request import review_as_pull_request
from review_backtest.running.store import ABOUT, TRANSCRIPT, review_text
from review_backtest.staging.checkout import Pristine, ReviewerFile, furnish, remove
from review_backtest.staging.sandbox import Sandbox
from review_backtest.staging.seal import StagedChange
from review_backtest.staging.stage import Stage
from review_backtest.support.errors import BacktestError, ReviewError
from review_backtest.support.processes import MAX_OUTPUT_BYTES
from review_backtest.support.usage import Usage


@dataclass(frozen=True)
class ReviewJob:
    """All that a review needs, besides the sealed repository."""

    staged: StagedChange
    config: Mapping[str, Any]
    files: Mapping[str, ReviewerFile]
    sandbox: Sandbox
    timeout: float | None
    project_root: Path | None = None


@dataclass
class Attempt:
    usage: Usage = field(default_factory=Usage)
    review: dict[str, bytes] = field(default_factory=dict)  # the files that are scored
    extras: dict[str, bytes] = field(default_factory=dict)  # kept, and not scored
    warnings: list[str] = field(default_factory=list)
    isolation: str | None = None
    error: ReviewError | None = None


class ReviewWorker:
    """One stage, built on first use and put back between trials."""

    def __init__(self, job: ReviewJob, area: Path, seal: Callable[[Path], None]) -> None:
        self._job, self._area, self._seal = job, area, seal
        self._reviewer = registry.build(job.config)
        self._root: Path | None = None
        self._pristine: Pristine | None = None

    def attempt(self, *, last: bool = True) -> Attempt:
        """One review. Unless it is the `last`, the stage is remembered for another."""
        stage = self.stage(last=last)
        before = set(_written(stage))
        attempt, started = Attempt(), time.monotonic()
        if self._reviewer.needs_workspace:
            attempt.isolation = "bubblewrap" if stage.sandbox.active else "sealed stage"
        try:
            review = self._review(stage)
            attempt.usage, attempt.warnings = review.usage.model_copy(), list(review.warnings)
            worked = self._reviewer.needs_workspace or self._reviewer.paid or stage.transcript
            if attempt.usage.seconds is None and worked:
                attempt.usage.seconds = time.monotonic() - started
            written = {path: name for path, name in _written(stage).items() if path not in before}
            _collect(attempt, review, written, self._job.config["kind"])
        except ReviewError as error:
            attempt.error, attempt.usage = error, error.usage or attempt.usage
            if attempt.isolation:
                error.args = (f"{error}{self._what_is_hidden(stage)}",)
        if stage.transcript:
            attempt.extras[TRANSCRIPT] = "\n".join(stage.transcript).encode(errors="replace")
        return attempt

    def stage(self, *, last: bool = True) -> Stage:
        job, layout = self._job, self._job.config["layout"]
        if not (self._root and self._pristine and self._pristine.restore()):
            self.close()
            self._root = Path(tempfile.mkdtemp(dir=self._area))
            if self._reviewer.needs_workspace:
                self._seal(self._root / "workspace" / ".git")
                furnish(self._root, job.staged, layout, job.files)
            (self._root / "reviews").mkdir(exist_ok=True)
            (self._root / "change.diff").write_bytes(job.staged.diff)
            if self._reviewer.needs_workspace and not last:
                self._pristine = Pristine(self._root)
        env = self._reviewer.options.env
        return Stage(
            self._root,
            job.staged,
            layout,
            job.files,
            env,
            job.sandbox,
            job.timeout,
            job.project_root,
        )

    def close(self) -> None:
        if self._root:
            remove(self._root)
        self._root = self._pristine = None

    def _what_is_hidden(self, stage: Stage) -> str:
        """A likely cause of any failure: CI's login steps leave a key file in the checkout."""
        names = stage.sandbox.hidden_settings({**os.environ, **self._reviewer.options.env})
        if not names:
            return ""
        return (
            f" The sandbox hides the clone, and with it the path in {' and '.join(names)}. If the "
            "reviewer needs that, move it out of the clone, or set `sandbox: false`."
        )

    def _review(self, stage: Stage) -> Review:
        try:
            review = review_as_pull_request(self._reviewer, stage)
        except ReviewError:
            raise
        except BacktestError as error:
            raise ReviewError(str(error)) from None
        except Exception as error:  # a plugin's bug, or output of a shape that we do not know
            raise ReviewError(f"the reviewer crashed: {type(error).__name__}: {error}") from None
        if not isinstance(review, Review):
            raise ReviewError(f"a plugin must return a Review, not {type(review).__name__}")
        return review


def _written(stage: Stage) -> dict[Path, str]:
    """The files in the stage's `reviews/` and in any where the reviewer starts, with names."""
    folders = dict.fromkeys(
        place / "reviews" for place in (stage.root, stage.start, stage.workspace)
    )
    return {
        path: path.relative_to(folder).as_posix()
        for folder in folders
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path.resolve() == path and not path.name.startswith(".")
    }


def _collect(attempt: Attempt, review: Review, written: Mapping[Path, str], kind: str) -> None:
    if sum(path.stat().st_size for path in written) > MAX_OUTPUT_BYTES:
        raise ReviewError(f"it wrote more than the limit of {MAX_OUTPUT_BYTES:,} bytes to reviews/")
    # Short-term findings come before long-term ones, which refer to them.
    for path, name in sorted(written.items(), key=lambda item: "long-term" in item[1]):
        while name in (ABOUT, TRANSCRIPT, EARLIER_MESSAGES, *attempt.review):
            name = f"review-{name}"
        (attempt.extras if "/" in name else attempt.review)[name] = path.read_bytes()
    if not attempt.review and review.text.strip():
        if review.earlier:
            attempt.review[EARLIER_MESSAGES] = "\n\n".join(review.earlier).encode(errors="replace")
        suffix = "json" if review.text.lstrip().startswith("{") else "md"
        attempt.review[f"review.{suffix}"] = review.text.encode(errors="replace")
    if review.failure:
        texts = {name: review_text(content) for name, content in attempt.review.items()}
        if not texts or not read_reviews(texts, ()).findings:
            raise ReviewError(review.failure)
    if not attempt.review:
        said = "".join(f" ({warning})" for warning in attempt.warnings)
        said += ". If that means no findings, set `silent_when_clean: true`." * (kind == "command")
        raise ReviewError(f"the reviewer printed nothing and wrote no file in reviews/{said}")
