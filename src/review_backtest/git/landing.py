"""Which merge brought each commit in."""

from review_backtest.git.repository import History


def landings(history: History) -> dict[str, str]:
    """The nearest merge that took in each commit from a side branch. The main line has none."""
    lines = history.git("rev-list", "--parents", history.tip, "--").splitlines()
    parents = {sha: rest for sha, *rest in map(str.split, lines)}
    landed: dict[str, str] = {}
    seen: set[str] = set()
    branches = [(history.tip, "")]
    while branches:
        sha, merge = branches.pop()
        while sha and sha not in seen:
            seen.add(sha)
            if merge:
                landed[sha] = merge
            # The oldest merge ends on top of the stack, so a commit goes to the first to take it.
            branches += [(side, sha) for side in parents[sha][1:]]
            sha = parents[sha][0] if parents[sha] else ""
    return landed
