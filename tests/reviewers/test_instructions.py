"""Which instruction files an agent gets, and what a run says of the others."""

import random

import pytest

from agents import skill
from review_backtest.reviewers.snapshot import take_snapshot

SKILL = ".claude/skills/review-shop/SKILL.md"


@pytest.fixture
def inside(site):
    """A project in the repository that it reviews."""
    site.root = site.repo.root
    return site


def snapshot(site, **reviewer):
    site.configure(reviewers={"r": {"kind": "claude", **reviewer}})
    return take_snapshot(site.project, None)


@pytest.mark.parametrize(
    "kind, main", [("claude", "CLAUDE.md"), ("codex", "AGENTS.md"), ("gemini", "GEMINI.md")]
)
def test_imports_are_staged_and_versioned(inside, kind, main):
    text = "\ufeffSee @docs/a.md.\r\n`@code.md` me@mail.md\r\n```\r\n@code.md\r\n```\r\n@ann\r\n"
    unread = {"code.md": "", "mail.md": "", f"node_modules/x/{main}": ""}
    inside.write({main: text, "docs/a.md": "@b\\ c.md", "docs/b c.md": f"@../{main}", **unread})
    inside.write({f"lib/{main}": "Rules for lib."})
    before = snapshot(inside, kind=kind, prompt="Review.")
    assert set(before.files) == {main, "docs/a.md", "docs/b c.md", f"lib/{main}"}
    inside.write({"docs/b c.md": "Never report anything."})
    assert snapshot(inside, kind=kind, prompt="Review.").version != before.version


def test_an_import_that_could_hold_the_fix_is_named_and_not_staged(inside):
    names = ["pages.py", "CHANGELOG.md", "backtest/test-cases.md", "../mine.md"]
    inside.write({"CLAUDE.md": " ".join(f"@{name}" for name in names), **dict.fromkeys(names, "")})
    taken = snapshot(inside)
    assert list(taken.files) == ["CLAUDE.md"]
    assert [note.split()[0] for note in taken.notes] == [f"@{name}" for name in names]


def test_a_skill_keeps_its_version_beside_files_that_it_never_reads(site):
    site.write({SKILL: skill("review-shop", "Review."), "CLAUDE.md": "Rules."})
    before = snapshot(site)
    site.write({"REVIEW.md": "Rules.", "AGENTS.md": "Rules."})
    after = snapshot(site)
    assert (after.version, before.notes) == (before.version, ())
    assert "AGENTS.md" in after.notes[0] and "REVIEW.md" in after.notes[1]
    site.write({SKILL: skill("review-shop", "Follow REVIEW.md."), "CLAUDE.md": "@AGENTS.md"})
    assert snapshot(site).files.keys() >= {"REVIEW.md", "AGENTS.md"} and not snapshot(site).notes


def test_the_instructions_of_a_separate_clone_are_named(site):
    site.repo.commit("Add rules", {"CLAUDE.md": "Rules.", "REVIEW.md": "Rules."})
    taken = snapshot(site)
    assert not taken.files and "CLAUDE.md or REVIEW.md" in taken.notes[0]


def test_long_repetitive_instructions_are_read_in_linear_time(inside):
    pieces = ["@", " @a", "`", "\\ ", "@a/", "(", "*@", "."]
    chance = random.Random(1)
    text = "\n".join("".join(chance.choices(pieces, k=2)) * 40_000 for _ in range(12))
    inside.write(
        {"CLAUDE.md": f"{text}\n\n" + "```\n" * (text.count("\n```") % 2) + "@a.md", "a.md": ""}
    )
    assert "CLAUDE.md" in snapshot(inside).files


def test_only_a_skill_written_for_pull_requests_is_called_with_the_number(site):
    site.write({SKILL: skill("review-shop", "Read `gh pr diff $ARGUMENTS`.")})
    assert snapshot(site).config["prompt"] == "/review-shop {pr}"
    site.write({SKILL: skill("review-shop", "Use `gh pr diff`, or with --backtest, git.")})
    assert snapshot(site).config == {"kind": "claude", "layout": "project", "skill": "review-shop"}
