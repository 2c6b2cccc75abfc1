"""Lines are followed through random edits, checked against where their text really is."""

import random

import pytest

from review_backtest.git.fixed_places import fixed_lines
from review_backtest.git.later import LaterHistory
from review_backtest.git.line_history import line_history
from review_backtest.git.lines import follow, hunks_between
from review_backtest.model.identity import Change
from review_backtest.support.shelf import Shelf


def fresh(draw, count):
    """Lines that are like no other."""
    return [f"{draw.getrandbits(128):032x}" for _ in range(count)]


def edited(draw, lines, keep=None):
    """With some runs of lines added, removed, replaced or moved."""
    lines = list(lines)
    for _ in range(draw.randint(1, 3)):
        at = draw.randint(0, len(lines))
        span = slice(at, at + draw.randint(0, 3))
        taken = lines[span]
        if keep in taken or draw.random() < 0.3:
            del lines[span]
            at = draw.randint(0, len(lines))
            lines[at:at] = taken
        else:
            lines[span] = fresh(draw, draw.randint(0, 3))
    return [*lines, *fresh(draw, 1)] if draw.random() < 0.5 else [*fresh(draw, 1), *lines]


def text(lines):
    return "".join(f"{line}\n" for line in lines)


def test_every_line_is_followed_through_one_change(site):
    draw = random.Random(0)
    before = {f"{n}.txt": fresh(draw, draw.randint(1, 30)) for n in range(60)}
    after = {name: edited(draw, lines) for name, lines in before.items()}
    old, new = (
        site.repo.commit("Edit", {n: text(x) for n, x in v.items()}) for v in (before, after)
    )
    history = site.history
    for name, lines in before.items():
        hunks = hunks_between(history, f"{old}:{name}", f"{new}:{name}")
        for number, line in enumerate(lines, 1):
            now, alive = follow(number, hunks)
            assert alive == (line in after[name])
            assert after[name][now - 1] == line if alive else 1 <= now <= len(after[name])


def wander(site, draw, lines, cited):
    """Edits, renames and merged branches. Gives the file's last name and lines."""
    repo, path = site.repo, "0.txt"
    for step in range(1, 9):
        kind = draw.choice(["edit", "edit", "rename", "merge"])
        if kind == "edit":
            lines = edited(draw, lines, cited)
            repo.commit("Edit", {path: text(lines)}, days=draw.randint(-5, 5))
        elif kind == "rename":
            repo.commit("Rename", {path: None, f"é {step}.txt": text(lines)})
            path = f"é {step}.txt"
        else:
            top, bottom = fresh(draw, draw.randint(1, 4)), fresh(draw, 2)
            sides = draw.sample([top + lines, lines + bottom], 2)
            repo.git("checkout", "-qB", "topic")
            repo.commit("On the branch", {path: text(sides[0])})
            repo.git("checkout", "-q", "main")
            repo.commit("On main", {path: text(sides[1])})
            repo.git("merge", "-q", "-m", "Merge", "topic")
            lines = top + lines + bottom
    return path, lines


@pytest.mark.parametrize("seed", range(8))
def test_a_line_is_followed_forward_and_back_through_a_history(site, seed):
    draw = random.Random(seed)
    first = fresh(draw, 40)
    number = draw.randint(1, 40)
    cited = first[number - 1]
    start = site.repo.commit("Start", {"0.txt": text(first)})
    path, lines = wander(site, draw, first, cited)
    fix = site.repo.commit("Fix", {path: text(lines).replace(cited, "fixed")})

    history = site.history
    later = LaterHistory(history, Shelf(history.cache / "shelf"))
    order = {commit.sha: at for at, commit in enumerate(later.load(later.after(start)))}
    steps = line_history(later, order, start, "0.txt", [number]).steps
    assert [step.sha for step in steps] == list(order)
    for step in steps:
        source = history.read(f"{step.sha}^", step.diff.old_path).splitlines()
        assert [source[line - 1] for line in step.before.lines] == [cited]
    assert fixed_lines(history, Change(start), fix) == {"0.txt": {number}}
