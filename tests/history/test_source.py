import random

import pytest

from review_backtest.cases.tracing.stated import references
from review_backtest.git.code.carried import Carried
from review_backtest.git.code.diffs import FileDiff, Hunk, parse_diff
from review_backtest.git.code.edits import edit_of, is_cosmetic
from review_backtest.git.code.excerpt import excerpt
from review_backtest.git.code.functions import function_at
from review_backtest.git.code.roles import role
from review_backtest.git.code.tokens import is_code, tokens, without_comments
from review_backtest.git.messages import is_repair, prose, says_fix, without_trailers


def hunk(path, old, new):
    old, new = old.splitlines(), new.splitlines()
    lines = [f"-{line}" for line in old] + [f"+{line}" for line in new]
    return Hunk(1, len(old), 1, len(new), "", lines, path)


@pytest.mark.parametrize(
    ("path", "old", "new", "kind"),
    [
        ("a.py", "    return total // 2", "    return total // len(items)", "code"),
        ("a.py", 'glob("logs/*.txt")', 'glob("logs/*.log")', "code"),
        ("a.js", 'glob("logs/*.txt")', 'glob("logs/*.log")', "code"),
        ("unknown", 'glob("logs/*.txt")', 'glob("logs/*.log")', "code"),
        ("a.sh", "rm logs/*.txt", "rm logs/*.log", "code"),
        ("a.py", "        return total", "    return total", "code"),
        ("a.py", "        return f(\n            a,\n        )", "    return f(a)", "code"),
        ("a.py", "        if a:\n            b()", "    if a:\n        b()", "code"),
        ("a.yml", "  retries: 2", "retries: 2", "code"),
        ("a.py", 'say("a # b")', 'say("a # c")', "code"),
        ("a.py", 'text.split(",")', 'text.split(";")', "code"),
        ("a.py", '" ".join(x)', '"".join(x)', "code"),
        ("a.py", 'x = "1"', "x = 1", "code"),
        ("a.py", '    "first"', '    "first",', "code"),
        ("a.c", "if (done);", "if (done)", "code"),
        ("a.c", "#define MOST 1", "#define MOST 2", "code"),
        ("a.c", "    * rate;", "    * days;", "code"),
        ("a.js", "  #count = 0", "  #count = 1", "code"),
        ("a.css", "#menu { color: red }", "#menu { color: blue }", "code"),
        ("a.c", "        return total;", "    return total;", "layout"),
        ("a.py", "    f(a, b)", "    f(\n        a,\n        b,\n    )", "layout"),
        ("a.py", "      a, b)", "        a, b)", "layout"),
        ("a.py", "  if a:\n    b()", "    if a:\n        b()", "layout"),
        ("a.py", "\treturn a\r", "    return a", "layout"),
        ("a.py", "x = 'a'", 'x = "a"', "layout"),
        ("a.ts", "let x = 'a';", 'let x = "a"', "layout"),
        ("a.py", "x = 1  # one", "x = 1  # two", "comment"),
        ("a.py", '    """Add them."""', '    """Add them up."""', "comment"),
        ("a.c", "x = 1; // one", "x = 1; // two", "comment"),
        ("a.c", " * Frees it.", " * Frees them.", "comment"),
        ("a.c", "/* Frees it,", "/* Frees them,", "comment"),
        ("a.rs", "/// Frees it.", "/// Frees them.", "comment"),
        ("a.php", "$x = 1; // one", "$x = 1; // two", "comment"),
        ("a.sql", "SELECT 1 -- one", "SELECT 1 -- two", "comment"),
        ("unknown", "x = 1 # one", "x = 1 # two", "comment"),
        ("a.py", "n = 1\nsay(n)", "count = 1\nsay(count)", "rename"),
        ("a.py", "def f():\n    pass", "", "removal"),
    ],
)
def test_the_kind_of_an_edit(path, old, new, kind):
    assert edit_of(hunk(path, old, new)).kind == kind


def test_a_parsed_hunk_knows_its_language():
    patch = "diff --git a/{0} b/{0}\n@@ -1 +1 @@\n-x = n // 2\n+x = n // 3\n"
    assert is_cosmetic(parse_diff(patch.format("a.go")))
    assert not is_cosmetic(parse_diff(patch.format("a.py")))


def test_an_edit_tells_what_came_and_went():
    edit = edit_of(hunk("a.py", "if a < b:  # old", "if a <= c:  # new"))
    assert (set(edit.taken()), set(edit.brought())) == ({"b"}, {"=", "c"})
    assert "new" in edit.brought(comments=True)


def test_comments_are_those_of_the_language():
    lines = ["a = '#' // 2  # half", "# all", "b"]
    assert without_comments(lines, "a.py") == ["a = '#' // 2  ", "", "b"]
    assert [token.line for token in tokens(lines, "a.py") if token.text == "b"] == [2]
    assert is_code("    // 2", "a.py")
    assert not is_code("    // 2", "a.c")
    assert not is_code("  });")


def test_trailers_are_not_prose():
    body = 'Bug: the cache was stale.\n\nFixes: 1234abcd ("Add a\n cache")\nCloses #12\nAcked-by: A'
    assert without_trailers(body).strip() == "Bug: the cache was stale."
    assert prose("Fixes #12\n\nSee https://example.org/a\nChange-Id: I12") == "Fixes #12"
    assert says_fix("hotfix for the cache")
    assert is_repair("Avoid a second read")
    assert not is_repair("Add a prefix")


@pytest.mark.parametrize("seed", range(3))
def test_long_repetitive_text_is_read_in_linear_time(seed):
    chance = random.Random(seed)
    units = ["a", " ", "-", "/* ", '"\\', "'", "(", "a<", "http://", "fixes #1 ", "a-by ", "\n "]
    for unit in units[seed::3]:
        text = unit * (60_000 // len(unit))
        path = chance.choice(["a.py", "a.c", "a.ts", "unknown"])
        assert len(without_comments([text, "b"], path)) == 2
        assert edit_of(hunk(path, f"x\n{text}", f"y + 1\n{text}")).kind == "code"
        assert without_trailers(f"kept\n\n{text}").startswith("kept")
        assert is_repair(f"{text} crash")
        assert is_code(f"x{text}", path)
        assert role(f"{text}.c") == "source"
        assert function_at([f"x{text}", "  y"], 2) is None
        assert not any(x.firmness and not x.sha for x in references(text))


def test_a_diff_of_very_many_like_lines_is_read_in_linear_time():
    count = 20_000
    hunks = [Hunk(3 * n, 1, 3 * n, 1, "", ["-a = 1", "+a = 2"]) for n in range(1, count)]
    places = [("a.c", 3 * n) for n in range(count // 2, count)]
    assert f"@@ -{3 * (count // 2)},1" in excerpt([FileDiff("a.c", "a.c", hunks)], places)
    file = FileDiff("a.c", "a.c", [hunk("a.c", "call( a );\n" * count, "call(a);\n" * count)])
    carried = Carried(file, [file], set())
    assert all(carried.sources(n) == [("a.c", n)] for n in range(1, count, 7))
    assert all(carried.forerunner(n) for n in range(1, count, 7))


@pytest.mark.parametrize("path", ["pnpm-lock.yaml", "a/Cargo.lock", "go.sum", "web/app.min.js"])
def test_lock_files_and_bundles_are_not_source(path):
    assert role(path) == "generated"
    assert role("src/lock.js") == role("src/spin-lock.c") == "source"
