"""A finding and its duplicates are one concern, so they share their verdicts."""

from collections.abc import Sequence

from review_backtest.records import ScoredFinding

_FORWARD = [name for name in ScoredFinding.model_fields if name.startswith("forward")]
_MATCH = [name for name in ScoredFinding.model_fields if name.startswith("match")]


def groups(findings: Sequence[ScoredFinding]) -> list[list[ScoredFinding]]:
    """Each original finding, followed by its duplicates."""
    group_at: dict[int | None, list[ScoredFinding]] = {}
    found = []
    for index, finding in enumerate(findings):
        group = group_at[index] = group_at.get(finding.duplicate_of, [])
        if not group:
            found.append(group)
        group.append(finding)
    return found


def share_match(source: ScoredFinding, group: Sequence[ScoredFinding]) -> None:
    for finding in group:
        for name in (*_MATCH, "unsure", "other_case"):
            setattr(finding, name, getattr(source, name))


def share_forward(group: Sequence[ScoredFinding]) -> None:
    for duplicate in group[1:]:
        copy_forward(group[0], duplicate)


def copy_forward(source: ScoredFinding, target: ScoredFinding) -> None:
    for name in _FORWARD:
        setattr(target, name, getattr(source, name))
