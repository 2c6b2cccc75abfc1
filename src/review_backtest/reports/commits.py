"""The later commits that may have addressed a finding, each with its hunks."""

from dataclasses import dataclass

from review_backtest.git.code.excerpt import excerpt
from review_backtest.git.repository import History
from review_backtest.model.records import ScoredFinding
from review_backtest.reports.diffs import ShownDiff, show_diff
from review_backtest.support.errors import GitError


@dataclass(frozen=True)
class ShownCommit:
    sha: str
    subject: str
    diff: ShownDiff | None  # None if the clone lacks it


def later_commit(history: History | None, sha: str, finding: ScoredFinding) -> ShownCommit:
    """The finding's file comes first, and its hunks are the last to be left out."""
    known = finding.forward_subject if sha == finding.forward_commit else None
    missing = ShownCommit(sha, known or "", None)
    if not history:
        return missing
    try:
        commit = history.commit(history.resolve(sha))
        files = history.diff(commit.sha)
    except GitError:
        return missing
    own = [file.path for file in files if finding.path in (file.old_path, file.new_path)]
    text = excerpt(files, [(path, finding.line) for path in own])
    return ShownCommit(sha, commit.subject, show_diff(text, first=own, near=finding.line))


def candidate_commits(
    history: History | None, finding: ScoredFinding, *, blind: bool
) -> list[ShownCommit]:
    """The commit that the verdict rests on is usually first, which an audit must not give away."""
    first = next(iter(finding.verdicts.forward), None)
    # A label moves its commit up in `forward_candidates`, but the keys that pick one must stay.
    shas = [*dict.fromkeys([*(first.candidates if first else ()), *finding.forward_candidates])]
    return [later_commit(history, sha, finding) for sha in (sorted(shas) if blind else shas)]
