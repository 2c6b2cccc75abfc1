"""The part of a diff that a report or a prompt shows."""

import random

import pytest

from review_backtest.git.code.diffs import FileDiff, Hunk, parse_diff
from review_backtest.git.code.excerpt import excerpt


def random_file(draw, path):
    hunks, old, new = [], 1, 1
    for _ in range(draw.randint(1, 4)):
        signs = draw.choices(" +-", k=draw.choice([3, 20, 400]))
        lines = [f"{x}{' ' * draw.randint(0, 8)}step_{draw.randrange(999)}()" for x in signs]
        counts = [sum(x != sign for x in signs) for sign in "+-"]
        hunks.append(Hunk(old, counts[0], new, counts[1], "", lines))
        old, new = old + counts[0] + 9, new + counts[1] + 9
    return FileDiff(path, path, hunks)


def numbered(files):
    return {(file.path, *line) for file in files for hunk in file.hunks for line in hunk.numbered()}


@pytest.mark.parametrize("seed", range(30))
def test_it_keeps_to_its_room_and_shows_the_place_with_true_numbers_and_indentation(seed):
    draw = random.Random(seed)
    files = [random_file(draw, path) for path in ("a.py", "b.py", "c.py")]
    whole = numbered(files)
    place = draw.choice(sorted((path, new) for path, _, new, _ in whole if new))
    room = draw.choice([600, 3000, 12_000])
    text = excerpt(files, [place], room=room)
    shown = numbered(parse_diff(text))
    assert shown <= whole
    assert place in {(path, new) for path, _, new, _ in shown}
    assert len(text) <= room + 200
    assert text.endswith(f"[{len(whole - shown):,} more lines are not shown]") == (shown != whole)
