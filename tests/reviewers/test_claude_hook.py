"""Which shell commands the hook allows, beyond claude's own permission rules."""

import pytest

from review_backtest.reviewers.claude_hook import is_git_in_stage, is_post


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


@pytest.mark.parametrize(
    "command, allowed",
    [
        ('gh api repos/a/b/pulls/7/reviews --input - <<\'EOF\'\n{"body": "`a` $b"}\nEOF', True),
        ("gh pr comment 7 --body '## Review\n\n# `a`; $(b)'", True),
        ("gh pr review 7 -c --body \"$(cat <<'EOF'\n## It's `wrong`\nEOF\n)\"", True),
        ("cat <<'EOF' | gh pr comment 7 --body-file -\n## Review\nEOF", True),
        ("gh api repos/a/b/pulls/7/comments \\\n -f body='a\n# b' -F line=2", True),
        ("gh pr comment 7 -F - <<EOF\n$(make)\nEOF", False),
        ("gh pr comment 7 -F - <<'EOF'\ntext\nEOF\nmake\nEOF", False),
        ("gh pr comment 7 -F - <<'EOF' && make\ntext\nEOF", False),
        ('gh pr comment 7 --body "`make`"', False),
        ("gh pr comment 7 --body 'a' > ../log", False),
        ("gh pr comment 7 --body-file /etc/notes", False),
        ("make 'gh pr comment 7'", False),
    ],
)
def test_a_post_may_hold_any_text_and_no_other_command(command, allowed):
    assert is_post(command) == allowed
