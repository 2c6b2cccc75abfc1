import json
import random

import pytest
from markdown_it import MarkdownIt

from helpers import SAMPLES
from review_backtest.project.casefile import read_cases, typed_commit
from review_backtest.project.entries import format_entry
from review_backtest.support.errors import FileError

FILES = sorted((SAMPLES / "test-cases").glob("*.md"))
SAVED_AS = {
    "as is": lambda text: text,
    "crlf and bom": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "title above": lambda text: "Our bugs\n========\n\n" + text,
    "blank lines": lambda text: text.replace("\n- **", "\n\n- **"),
    "upper-case names": lambda text: text.replace("Case", "CASE").replace("commit*", "COMMIT*"),
    "no bold": lambda text: text.replace("**", ""),
}


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("sample", FILES, ids=lambda path: path.name)
def test_samples_read_as_expected(sample, saved, tmp_path):
    path = tmp_path / "cases.md"
    path.write_bytes(SAVED_AS[saved](sample.read_text(encoding="utf-8-sig")).encode())
    expected = json.loads(sample.with_suffix(".expected.json").read_text())
    cases = read_cases(path)
    wanted = sorted(expected["cases"] + expected["incomplete"], key=lambda case: case["number"])
    assert len(cases) == len(wanted)
    for case, want in zip(cases, wanted, strict=True):
        assert all(phrase in case.description for phrase in want.pop("description_contains"))
        want["expected_perspectives"] = tuple(want["expected_perspectives"])
        assert {key: getattr(case, key) for key in want} == want


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"### Case 1: a\n\n### Case 1: b\n", r":3: Case 1 is also on line 1"),
        (b"### Case 1: a\n- **Source**: caf\xe9\n", r":2: not UTF-8"),
        (b"### Case 1: a\n- **Status**: drfat\n", r":2: Status is 'drfat'"),
        (b"### Case 1: a\n- **Source**: x\n\nCse 2\n- **Source**: y\n", r":5: .* second 'source'"),
        (b"```\n### Case 1: a\n", r":1: this code block hides"),
        (b"<!--\n### Case 1: a\n", r":1: this comment never ends"),
    ],
)
def test_faults_name_their_line(tmp_path, content, message):
    (tmp_path / "cases.md").write_bytes(content)
    with pytest.raises(FileError, match=message):
        read_cases(tmp_path / "cases.md")


@pytest.mark.parametrize(
    ("typed", "commit"),
    [
        ("a3f19cz", "a3f19cz"),
        ("--output=x", "--output=x"),
        ("-", None),
        ("PR #1234567", None),
        ("not fixed yet (see a3f19c2)", None),
        ("commit A3F19C2.", "a3f19c2"),
    ],
)
def test_a_typo_is_not_taken_for_no_commit(typed, commit):
    assert typed_commit(typed) == commit


def test_any_text_survives_writing_and_forges_nothing(tmp_path):
    pieces = [
        *("\n", "\n\n", " ", "word", "a_b", "__init__", "`", "``", "```", "~~~", "\\", "*", "**"),
        *("### Case 9: x", "- **Status**: retired", "Bug commit: abcdef1", "<!--", "-->", "---"),
        *("<script>", "![a](b)", "1. ", "&amp;", "予約", "|", "> ", "===", "**Case 8: y**"),
    ]
    rng = random.Random(1)
    path = tmp_path / "cases.md"
    for _ in range(1000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 12)))
        entry = format_entry("Case", 1, text, {"Description": text, "Bug commit": "1234567"})
        path.write_text(entry + "\n" + format_entry("Case", 2, "next", {"Source": "-->"}))
        case, following = read_cases(path)
        assert case.description.split() == case.title.split() == text.split(), entry
        assert (case.bug_commit, case.status, following.source) == ("1234567", "active", "-->")
        page = MarkdownIt().render(entry)
        assert page.count("<h") == 1 and "<script" not in page and "<img" not in page, entry
