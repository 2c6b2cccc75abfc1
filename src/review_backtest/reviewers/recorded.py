"""Reviews that were written earlier, each in a file named after its commit or pull request."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated

from review_backtest.project.config import OneOrMany
from review_backtest.reading.exports import account, authors_of, only_from
from review_backtest.reviewers.protocol import Review, Reviewer, ReviewerOptions
from review_backtest.staging.stage import Stage
from review_backtest.support.errors import ReviewError
from review_backtest.support.markdown import one_line

_HASH = re.compile(r"[0-9a-f]{7,}")
# `12.json`, `pr-12-comments.json`, and not a name that begins with a date.
_NUMBER = re.compile(r"(?!\d{4}-\d\d-\d\d)(?:pr|pull|mr)?[-_ ]?[#!]?0{0,8}(\d{1,9})(?![0-9a-z])")


class AuthorOptions(ReviewerOptions):
    authors: Annotated[tuple[str, ...], OneOrMany] = ()  # whose comments count; none means all


class RecordedOptions(AuthorOptions):
    folder: str


class Recorded(Reviewer):
    Options = RecordedOptions
    options: RecordedOptions
    needs_workspace = False
    repeats = False

    def backstage_files(self, root: Path) -> Iterable[str]:
        return [self.options.folder]

    def review(self, stage: Stage) -> Review:
        files = {name: file for name, file in stage.files.items() if file.backstage}
        # Subfolders hold raw copies, as reviews/perspectives/ does.
        depth = min((name.count("/") for name in files), default=0)
        saved = {n.rpartition("/")[2]: x.content for n, x in files.items() if n.count("/") == depth}
        number = stage.staged.pull_request
        names = [n for n in saved if stage.commit.startswith(_start(_HASH, n, 0) or "-")]
        names = names or [n for n in saved if _start(_NUMBER, n, 1) == str(number)]
        if not names:
            starts = stage.commit[:7] + (f" or pr-{number}" if number else "")
            raise ReviewError(
                f"no saved review. Add a file whose name begins with {starts} to the "
                "reviewer's folder."
            )
        chosen = {name: saved[name] for name in names}
        return Review(warnings=hand_in(stage, chosen, self.options.authors))


def hand_in(stage: Stage, files: Mapping[str, bytes], authors: Sequence[str]) -> list[str]:
    """Put files in `reviews/`, an export with only these authors' comments. Returns warnings."""
    texts = {name: content.decode("utf-8-sig", errors="replace") for name, content in files.items()}
    found = {name: authors_of(text) for name, text in texts.items()}
    for name, content in files.items():
        if authors and found[name]:
            content = only_from(texts[name], authors).encode(errors="replace")
        (stage.root / "reviews" / name).write_bytes(content)
    everyone = {account(author): author for each in found.values() for author in each}
    listed = one_line(", ".join(sorted(everyone.values())), 300)
    if authors and everyone and not everyone.keys() & set(map(account, authors)):
        return [
            f"no comment is by {' or '.join(authors)}, so it found nothing. They are by {listed}"
        ]
    # Within one file, the reader gives this warning.
    if not authors and len(everyone) > 1 and all(len(each) < 2 for each in found.values()):
        return [f"the comments are by several authors ({listed}). Set `authors` to choose."]
    return []


def _start(pattern: re.Pattern[str], name: str, group: int) -> str | None:
    found = pattern.match(name.lower())
    return found[group] if found else None
