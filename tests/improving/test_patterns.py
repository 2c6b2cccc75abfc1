import json
import random

import pytest

from helpers import SAMPLES
from review_backtest.cases.importing.bug_list import read_patterns
from review_backtest.support.errors import FileError

FILES = sorted((SAMPLES / "bug-patterns").glob("*.md"))
SAVED_AS = {
    "as is": lambda text: text,
    "crlf and bom": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "title above": lambda text: "Our bugs\n========\n\n" + text,
    "blank lines": lambda text: text.replace("\n- ", "\n\n- "),
    "upper case": str.upper,
    "no markup": lambda text: text.replace("**", ""),
}
BUG, FIX, OTHER = "a3f19c2", "d80e4b6", "1f7c5a8"


def read(tmp_path, text):
    (tmp_path / "bugs.md").write_bytes(text.encode())
    return read_patterns(tmp_path / "bugs.md")


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("sample", FILES, ids=lambda path: path.name)
def test_samples_read_as_expected(sample, saved, tmp_path):
    found = read(tmp_path, SAVED_AS[saved](sample.read_text(encoding="utf-8-sig")))
    expected = json.loads(sample.with_suffix(".expected.json").read_text())
    titles = {(entry.bug, entry.fix): entry.title.lower() for entry in found}
    wanted = expected["entries"] + expected["incomplete"]
    assert len(found) == len(wanted)
    for want in wanted:
        assert want["title_contains"].lower() in titles[want["bug_commit"], want["fix_commit"]]


@pytest.mark.parametrize(
    "text",
    [
        f"## Fines posted twice\nBug commit: {BUG}\nFix commit: {FIX}",
        f"## Fines posted twice\nIt was introduced in {BUG} and\nwas fixed in {FIX}.",
        f"## Fines posted twice\nThe loop was broken by {BUG}.\n\nWe fixed it in {FIX}.",
        f"## Fines posted twice\n| Field | Value |\n|-|-|\n| Bug | {BUG} |\n| Fix | {FIX} |",
        f"## Fines posted twice\n- 原因コミット: {BUG}\n- 修正コミット： {FIX}",
        f"## Fines posted twice ({BUG} -> {FIX})",
        f"**Fines posted twice**\n- Root cause: {BUG}\n- Resolved by: {FIX}",
        f"**Fines posted twice**\nIntroduced: {BUG}\nFixed: {FIX}",
        f"1. Fines posted twice\n   - Caused by {BUG}\n   - Fix: [here](https://x.org/commit/{FIX})",
        f"- Fines posted twice\n  Bug: {BUG}\n  Fix: {FIX}",
        f"- {BUG} → {FIX}: Fines posted twice",
        f"- bug: {BUG}, fix: {FIX} - Fines posted twice",
        f"- [x] Fines posted twice, introduced in PR #171 ({BUG}), fixed in #177 ({FIX})",
        f"> Fines posted twice: regression from {BUG}, fixed by {FIX}",
        f"| Culprit | Commit | Summary |\n|-|-|-|\n| {BUG} | {FIX} | Fines posted twice |",
        f"| Area | Introduced | Fixed |\n|-|-|-|\n| Fines posted twice | {BUG} | {FIX} |",
        f"## Fines\n- Title: Fines posted twice\n- Bug: {BUG}\n- Fix: {FIX}\n- Seen in: {OTHER}",
    ],
)
def test_other_ways_to_write_one_entry(tmp_path, text):
    (entry,) = read(tmp_path, text)
    assert (entry.bug, entry.fix) == (BUG, FIX)
    assert "Fines posted twice" in entry.title


def test_a_list_of_fixes_under_one_heading_stays_a_list(tmp_path):
    text = (
        f"## Fixes\n- Fix crash on save ({FIX})\n- {OTHER} Regression in the parser\n- Fix: {BUG}"
    )
    found = {entry.fix: (entry.bug, entry.title) for entry in read(tmp_path, text)}
    assert found[FIX] == (None, "Fix crash on save")
    assert found[OTHER] == (None, "Regression in the parser")
    assert len(found) == 3


def test_details_become_the_description_and_source(tmp_path):
    text = f"## Fines\n- Ticket: LIB-4\n- Root cause: the job is not idempotent\n- Fix: {FIX}"
    (entry,) = read(tmp_path, text)
    assert (entry.source, entry.description) == ("LIB-4", "the job is not idempotent")


def test_any_text_is_read_without_inventing_a_hash(tmp_path):
    pieces = ["\n", "\n\n", "- ", "  ", "# ", "|", "|-|-|", "fix", "bug", ":", "(", ")", "→", "```"]
    rng = random.Random(1)
    for _ in range(500):
        text = "".join(rng.choices([*pieces, f" {BUG} ", f" {FIX} "], k=rng.randint(1, 25)))
        for entry in read(tmp_path, text):
            assert {entry.bug, entry.fix} - {None} <= {BUG, FIX}
            assert set(entry.cited) <= {BUG, FIX} and (entry.bug or entry.fix or entry.cited)


def test_a_huge_file_is_refused(tmp_path):
    with pytest.raises(FileError, match="larger than the limit"):
        read(tmp_path, "x" * 2_000_001)
