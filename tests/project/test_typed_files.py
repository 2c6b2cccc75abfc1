"""Files that people type: unfinished merges, stray comments, and long, repetitive text."""

import random

import pytest

from review_backtest.cases.importing.bug_list import read_patterns
from review_backtest.cases.importing.register import read_register
from review_backtest.project.casefile import read_cases
from review_backtest.project.learningfile import read_learnings
from review_backtest.running.contamination.knowledge import mentions, without
from review_backtest.support import markdown
from review_backtest.support.errors import FileError
from review_backtest.support.outline import outline
from review_backtest.support.passages import Passages
from review_backtest.support.yamlfile import YamlFile

CASES = "".join(
    f"### Case {n}: Bug {n}\n- **Description**: {{{n - 1}}}\n- **Status**: active\n\n"
    for n in (1, 2, 3)
)


def read(tmp_path, reader, text, name="file.yaml"):
    (tmp_path / name).write_bytes(text.encode())
    return reader(tmp_path / name)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "reader", [read_cases, read_learnings, read_patterns, read_register, YamlFile.read]
)
def test_a_merge_conflict_is_refused_with_its_line(tmp_path, reader, newline):
    text = "### Case 1: a\n<<<<<<< HEAD\nStatus: draft\n=======\nSource: b\n>>>>>>> theirs\n"
    with pytest.raises(FileError, match=":2: a merge conflict"):
        read(tmp_path, reader, text.replace("\n", newline))


def test_a_quoted_conflict_and_an_underline_are_text(tmp_path):
    text = "Bugs\n=======\n" + CASES.format("It prints\n```\n<<<<<<< HEAD\n```", "b", "c")
    assert "<<<<<<<" in read(tmp_path, read_cases, text)[0].description


@pytest.mark.parametrize("opening", ["A lone <!-- is kept", "It keeps\n  <!-- alone"])
def test_a_comment_mark_in_one_case_hides_no_other(tmp_path, opening):
    cases = read(tmp_path, read_cases, CASES.format(opening, "b <!-- note -->", "So is --> here"))
    assert "<!--" in cases[0].description
    assert [case.description for case in cases[1:]] == ["b", "So is --> here"]


@pytest.mark.parametrize("closing", ["So is --> here", "So is -->"])
def test_a_comment_that_cuts_through_cases_is_refused(tmp_path, closing):
    with pytest.raises(FileError, match=":3: this <!-- hides all up to the --> on line 11"):
        read(tmp_path, read_cases, CASES.format("It keeps\n<!-- alone", "b", closing))


def test_whole_cases_can_be_commented_out(tmp_path):
    text = CASES.format("a", "b", "c").replace("### Case 2", "<!-- later\n### Case 2")
    text = text.replace("### Case 3", "-->\n### Case 3")
    assert [case.number for case in read(tmp_path, read_cases, text)] == [1, 3]


def test_yaml_that_is_nested_too_deeply_is_refused(tmp_path):
    with pytest.raises(FileError, match="nested too deeply"):
        read(tmp_path, YamlFile.read, "- " * 5000)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("```yaml\na: 1\n```", ":1: .* fence"), ("a: 1\nb:\xa02\nc: 3", ":2: .* no-break space")],
)
def test_yaml_that_was_pasted_from_a_page_names_the_cause(tmp_path, text, cause):
    with pytest.raises(FileError, match=cause):
        read(tmp_path, YamlFile.read, text)


def test_the_rows_of_a_broken_table_are_each_listed(tmp_path):
    text = "| Bug | Fix | x\n|-|\n| Fines | d80e4b6 |\n| Holds | 1f7c5a8 |\n"
    assert [x.cited for x in read(tmp_path, read_patterns, text)] == [("d80e4b6",), ("1f7c5a8",)]


def repetitive(units, size):
    """Each unit alone, then seeded pairs of them. Quadratic time would take minutes on these."""
    rng = random.Random(1)
    pairs = ("".join(rng.sample(units, 2)) for _ in range(3))
    return [unit * (size // len(unit)) for unit in [*units, *pairs]]


def test_the_outline_takes_linear_time():
    for text in repetitive(["> # a\nb\n", "> ```\nb\n", "[a\n"], 15_000):
        assert outline(f"{text}\n\n# End").children[-1].text == "End"


def test_entries_take_linear_time(tmp_path):
    for text in repetitive(["<!-- ", "`` ` ", "\\", " ", "a: "], 200_000):
        assert len(read(tmp_path, read_cases, CASES.format(text, "b", "c"))) == 3


def test_escaping_takes_linear_time():
    runs = " ".join("`" * size for size in range(1, 1500))
    for text in [runs, *repetitive(["`", "&a", "_", "\\`", "1"], 200_000)]:
        assert markdown.unescape(markdown.escape(text)) == markdown.one_line(text)
    assert markdown.unescape(runs) == runs


def test_a_bug_list_takes_linear_time(tmp_path):
    for text in repetitive(["abc1234 ", "http://a", "[a](", "( ", "-", "#1 "], 50_000):
        found = read(tmp_path, read_patterns, f"- fix {text}\n\n- Last: fixed in d80e4b6")
        assert found[-1].fix == "d80e4b6"


def test_a_register_takes_linear_time(tmp_path):
    shared = "shared: &all {" + ", ".join(f"k{n}: v" for n in range(3000)) + "}\n"
    text = shared + "entries:\n" + "- {analysis: *all}\n" * 3000
    assert len(read(tmp_path, read_register, text)) == 3000


@pytest.mark.parametrize(
    ("name", "units", "around"),
    [
        ("a.md", ["abc1234 ", "abc1234\n", "- fix: abc1234\n", " "], "## Bugs\nfix {} abc1234"),
        ("a.json", ['"abc1234",', '{"id": "abc1234"},'], '[{}"abc1234"]'),
    ],
)
def test_a_knowledge_base_takes_linear_time(name, units, around):
    for text in map(around.format, repetitive(units, 40_000)):
        spans = sorted({span for _, span in mentions(name, text)})
        assert spans and "abc1234" not in without(text, spans)


def test_passages_take_linear_time():
    wanted = "the retry delay never grows past one second"
    for text in repetitive(["\n", "retry ", " ", "あ\n"], 200_000):
        assert Passages({"file": f"あ{text}. {wanted}"}).find(wanted) == "file"
