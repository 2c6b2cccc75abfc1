"""GitHub's expression language, and the action's way of splitting `claude_args`."""

import json
import random

import pytest

from review_backtest.reviewers.workflows.claude_action import split_arguments
from review_backtest.reviewers.workflows.expressions import (
    Expression,
    ExpressionError,
    as_text,
    member,
    pieces,
)

KNOWN = {"pull": {"Draft": False, "number": 7, "labels": [{"name": "bug"}, {"name": "ui"}]}}


def lookup(name):
    value = KNOWN[name[0]]  # so that looking up anything else fails
    for key in name[1:]:
        value = member(value, key)
    return value


@pytest.mark.parametrize(
    "text, result",
    [
        ("pull.number == '7' && 'yes' || 'no'", "yes"),
        ("'ABC' == 'abc'", "true"),
        ("'' == 0 && null == false && 'a' != 0", "true"),
        ("!pull.draft && pull['NUMBER'] >= 7.0", "true"),
        ("pull.missing.deeper || 0x10", "16"),
        ("pull.draft && unknown.name", "false"),
        ("join(pull.labels.*.name, ', ')", "bug, ui"),
        ("contains(pull.labels.*.name, 'UI') && !contains('abc', 'd')", "true"),
        ("pull.labels[1].name", "ui"),
        ("format('{{{0}}} it''s {1}', 1.50, null)", "{1.5} it's "),
        ("fromJSON('{\"a\": [true]}').a[0]", "true"),
        ("toJSON(pull.number)", "7"),
        ("case(pull.draft, unknown.name, startsWith('ab', 'A'), 'second', 'last')", "second"),
    ],
)
def test_an_expression_has_the_value_that_github_gives_it(text, result):
    assert as_text(Expression(text).value(lookup)) == result


def test_braces_in_a_string_do_not_end_an_expression():
    assert list(pieces("a ${{ '}}' }} b")) == ["a ", Expression("'}}'"), " b"]


def test_any_text_survives_quoting():
    chance = random.Random(1)
    for _ in range(200):
        text = "".join(chance.choices("'\"{}$ \\\n|é", k=8))
        quoted = json.dumps(text).replace("'", "''")
        _, expression, _ = pieces(f"${{{{ fromJSON('{quoted}') }}}}")
        assert expression.value(lookup) == text


@pytest.mark.timeout(60)
@pytest.mark.parametrize("times", [1, 2, 1_000, 50_000])
def test_whatever_is_typed_gives_a_value_or_a_clear_error(times):
    chance = random.Random(times)
    parts = [
        "${{",
        "}",
        " ",
        "'",
        "pull",
        "||",
        "(",
        ")",
        "!",
        "[",
        "]",
        ".",
        "*",
        "1",
        "join(",
        ",",
    ]
    for _ in range(2_000 // times + 30):
        text = "${{" + "".join(chance.choices(parts, k=3)) * times + "}}"
        try:
            values = [x.value(lambda _: KNOWN) for x in pieces(text) if isinstance(x, Expression)]
        except ExpressionError as error:
            assert str(error)
        else:
            assert values


@pytest.mark.parametrize(
    "line, words",
    [
        ("--max-turns 9 # that's plenty", ["--max-turns", "9"]),
        ("# it's old\n--a '#1' \"#2\" # and\n--b", ["--a", "#1", "#2"]),
        ("--a \"x $HOME \\$y\" '$schema'", ["--a", "x  $y", "$schema"]),
    ],
)
def test_claude_args_are_split_as_the_action_splits_them(line, words):
    assert split_arguments(line)[0] == words
