"""Which shell commands the hook allows, beyond claude's own permission rules."""

import pytest

from review_backtest.reviewers.claude_hook import is_git_in_stage


@pytest.mark.parametrize(
    "command, allowed",
    [
        ("cd workspace && git log --format='%h %s' -5 2>/dev/null | head", True),
        ("cd workspace\ngit diff $(git merge-base main HEAD) 2>&1 | sed -n 1,9p", True),
        ("cd workspace && git show HEAD > ../reviews/change.diff", True),
        ("mkdir -p reviews/perspectives", True),
        ("cd workspace && git status && make", False),
        ("cd .. && git log", False),
        ("cd && git log", False),
        ("cd workspace && git -C ../../other log", False),
        ("cd outside && git log", False),
        ("git log > ../log", False),
        ("git log; cat ~/notes", False),
        ("git show $(cat list)", False),
        ("git log & make", False),
        ("git log 'unclosed", False),
    ],
)
def test_only_git_and_filters_inside_the_stage(tmp_path, command, allowed):
    stage = tmp_path.resolve() / "stage"
    (stage / "workspace").mkdir(parents=True)
    (stage / "outside").symlink_to(tmp_path)
    assert is_git_in_stage(command, str(stage), str(stage)) == allowed
