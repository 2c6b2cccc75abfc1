"""Reviews that were written earlier, each in a file named after its commit."""

import re
from collections.abc import Iterable
from pathlib import Path

from review_backtest.errors import ReviewError
from review_backtest.reviewers.protocol import Review, Reviewer, ReviewerOptions
from review_backtest.staging.stage import Stage


class RecordedOptions(ReviewerOptions):
    folder: str


class Recorded(Reviewer):
    Options = RecordedOptions
    options: RecordedOptions
    needs_workspace = False

    def backstage_files(self, root: Path) -> Iterable[str]:
        return [self.options.folder]

    def review(self, stage: Stage) -> Review:
        files = {name: file for name, file in stage.files.items() if file.backstage}
        depth = min((name.count("/") for name in files), default=0)
        found = False
        for name, file in files.items():
            base = name.rpartition("/")[2]
            digits = re.match(r"[0-9a-f]{7,}", base.lower())
            # Subfolders hold raw copies, as reviews/perspectives/ does.
            if digits and stage.commit.startswith(digits[0]) and name.count("/") == depth:
                (stage.root / "reviews" / base).write_bytes(file.content)
                found = True
        if not found:
            raise ReviewError(
                f"no saved review. Add a file whose name begins with {stage.commit[:7]} to the "
                "reviewer's folder."
            )
        return Review()
