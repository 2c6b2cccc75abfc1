import json
import random
import sys

import pytest
from click.testing import CliRunner

from review_backtest.cases.tracing.stated import MENTIONED, references
from review_backtest.cli.app import main
from review_backtest.git.blame import authorship

START = """\
def total(prices, discount):
    subtotal = sum(prices)
    return subtotal


def label(name):
    return 'Item: ' + name
"""
BUGGY = START.replace("return subtotal", "return round_to_cents(subtotal + discount, 'half-up')")
FIXED = BUGGY.replace("+ discount", "- discount")


@pytest.fixture
def bug(site):
    site.repo.commit("Start", {"cart.py": START, "notes.py": "A = 1\n"})
    return site.repo.commit("Apply discounts", {"cart.py": BUGGY})


def top(site, *args):
    return site.json("trace", *args)["fixes"][0]["candidates"][0]


def test_a_changed_line_leads_to_its_author(site, bug):
    site.repo.commit("Reword", {"cart.py": BUGGY.replace("Item", "Article")})
    fix = site.repo.commit("Subtract", {"cart.py": FIXED.replace("Item", "Article")})
    (result,) = site.json("trace", "HEAD")["fixes"]
    best = result["candidates"][0]
    assert (result["fix"], best["commit"]) == (fix, bug)
    assert best["confidence"] >= 0.8 and "wrote 1 of the 1" in best["reasons"][0]
    assert sum(x["confidence"] for x in result["candidates"]) <= 1.002
    assert bug[:12] in site.cli("trace", fix[:8]).stdout


def reformat(text):
    wrapped = text.replace("cents(", "cents(\n        ").replace("-up')", "-up',\n    )")
    return wrapped.replace("'", '"').replace("    ", "\t")


def rename(text):
    return text.replace("subtotal", "before_tax")


@pytest.mark.parametrize(
    "steps",
    [
        [("cart.py", reformat), ("shop/basket.py", str)],
        [("cart.py", reformat), ("cart.py", rename), ("bäsket.py", str)],
        [("shop/basket.py", reformat)],
        [("cart.py", lambda text: rename(reformat(text)))],
    ],
)
def test_a_reformat_and_a_rename_are_seen_through(site, bug, steps):
    path, text = "cart.py", BUGGY
    for new_path, change in steps:
        text = change(text)
        site.repo.commit("Next", {path: None} | {new_path: text}, days=40)
        path = new_path
    site.repo.commit("Subtract", {path: text.replace("+ discount", "- discount")})
    assert top(site, "HEAD")["commit"] == bug


def test_any_rewrapping_keeps_each_lines_author(site):
    rng = random.Random(1)
    statements = [[f"call_{n}(", f"first_{n},", f"second_{n}", ");"] for n in range(8)]
    authors = {}
    for count in range(1, 9):
        text = "".join("".join(words) + "\n" for words in statements[:count])
        authors[str(count - 1)] = site.repo.commit("Add", {"a.c": text})
    for _ in range(4):
        lines = ["".join(x + rng.choice(["", " ", "\n  "]) for x in words) for words in statements]
        text = "\n".join(line.rstrip() for line in lines) + "\n"
        tip = site.repo.commit("Wrap", {"a.c": text})
    owners = {n: x[x.index("_") + 1] for n, x in enumerate(text.split("\n"), 1) if "_" in x}
    found = authorship(site.history, tip, "a.c", owners.keys(), owners.keys(), ())
    wrote = {line: change.sha for change, lines in found.wrote.items() for line in lines}
    assert wrote == {line: authors[owner] for line, owner in owners.items()}


def test_a_fix_that_only_adds_blames_the_lines_around(site, bug):
    feature = (
        BUGGY + "\n\ndef mean(values):\n    count = len(values)\n    return sum(values) / count\n"
    )
    culprit = site.repo.commit("Add mean", {"cart.py": feature})
    site.repo.commit("Reword", {"cart.py": (feature := feature.replace("Item", "Article"))})
    guarded = feature.replace(
        "    return sum(v", "    if not count:\n        return 0\n    return sum(v"
    )
    site.repo.commit("Guard", {"cart.py": guarded})
    assert top(site, "HEAD")["commit"] == culprit


def test_a_commit_that_only_removed_a_line_is_found(site):
    text = "def save(file):\n    file.write(data)\n    file.flush_to_disk()\n    file.close()\n"
    site.repo.commit("Start", {"a.py": text})
    culprit = site.repo.commit(
        "Go faster", {"a.py": text.replace("    file.flush_to_disk()\n", "")}, days=300
    )
    site.repo.commit("Flush again", {"a.py": text})
    assert top(site, "HEAD")["commit"] == culprit


def test_a_guard_that_comes_back_in_other_words_leads_to_its_removal(site):
    text = "def page(items, size):\n{}    start = offset(size)\n    return items[start:]\n"
    guard = "    if size {}:\n        raise ValueError('size')\n"
    site.repo.commit("Start", {"a.py": text.format(guard.format("<= 0"))})
    culprit = site.repo.commit("Simplify", {"a.py": text.format("")})
    site.repo.commit("Check again", {"a.py": text.format(guard.format("< 1"))})
    assert top(site, "HEAD")["commit"] == culprit


def test_where_the_indent_is_the_bug_it_is_not_seen_through(site):
    text = "def f(xs):\n    for x in xs:\n        use(x)\n    return xs\n"
    site.repo.commit("Start", {"a.py": text})
    culprit = site.repo.commit("Change", {"a.py": text.replace("    return", "        return")})
    site.repo.commit("Dedent", {"a.py": text})
    assert top(site, "HEAD")["commit"] == culprit


@pytest.mark.parametrize(
    "words",
    [
        'Fixes: {sha} ("Change a note")',
        "Regression from {sha}.",
        "This reverts commit {sha}.",
        "This was broken by\ncommit {sha}",
        "Commit {sha} broke it.",
        "Caused by https://example.org/a/b/commit/{sha}",
        "Regression in #12.\n\nFixes #11",
        "Introduced by https://example.org/a/b/pull/12",
    ],
)
def test_a_stated_culprit_is_trusted_unless_the_message_is_ignored(site, bug, words):
    site.repo.commit("Other (#11)", {"other.py": "B = 1\n"})
    stated = site.repo.commit("Change a note (#12)", {"notes.py": "A = 2\n"})
    site.repo.commit("Subtract\n\n" + words.format(sha=stated[:10]), {"cart.py": FIXED})
    best = top(site, "HEAD")
    assert best["commit"] == stated and "the message says" in best["reasons"][0]
    assert stated not in site.cli("trace", "HEAD", "--ignore-message", "--json").stdout


@pytest.mark.parametrize(
    "words",
    ["Fixes #12", "Closes #12", "Not caused by abc1234", "Like abc1234", "Fixed in abc1234"],
)
def test_other_references_blame_nothing(words):
    assert all(x.firmness == MENTIONED for x in references(words))


def test_a_merged_pull_request_leads_to_the_commit_in_it(site):
    site.repo.commit("Start", {"cart.py": START})
    site.repo.git("checkout", "-qb", "side")
    bug = site.repo.commit("Apply discounts", {"cart.py": BUGGY})
    site.repo.commit("Note", {"notes.py": "A = 1\n"})
    site.repo.git("checkout", "-q", "main")
    site.repo.git("merge", "--no-ff", "-m", "Merge pull request #7 from a/side", "side")
    site.repo.commit("Subtract\n\nRegressed in #7.", {"cart.py": FIXED})
    assert [top(site, "HEAD")[key] for key in ("commit", "stated")] == [bug, True]


def test_a_stated_commit_that_is_no_ancestor_is_not_trusted(site, bug):
    site.repo.git("checkout", "-qb", "side")
    stray = site.repo.commit("Elsewhere", {"notes.py": "A = 3\n"})
    site.repo.git("checkout", "-q", "main")
    site.repo.commit(f"Subtract\n\nFixes: {stray}\nFixes: 0123abcd", {"cart.py": FIXED})
    assert top(site, "HEAD")["commit"] == bug


def test_odd_commits_and_bad_input(site):
    root = site.repo.commit("Start", {"logo.png": b"\0\1", "empty": ""})
    binary = site.repo.commit("Fix logo", {"logo.png": b"\0\2", "empty": "x"})
    added = site.repo.commit("Add", {"new.py": "x = 1\n"})
    found = [x["candidates"] for x in site.json("trace", root, added, binary)["fixes"]]
    assert found[:2] == [[], []] and found[2][0]["commit"] == root
    assert "not in the clone" in site.cli("trace", "0123abc", code=2).stderr
    assert "looks like an option" in site.cli("trace", "--", "--all", code=2).stderr


def test_a_plain_clone_is_left_untouched(site, bug):
    site.repo.commit("Subtract", {"cart.py": FIXED})
    before = sorted(site.repo.root.rglob("*"))
    result = CliRunner().invoke(main, ["-C", str(site.repo.root), "trace", "HEAD", "--json"])
    assert json.loads(result.stdout)["fixes"][0]["candidates"][0]["commit"] == bug
    assert sorted(site.repo.root.rglob("*")) == before


ACCOUNT = {"reason": "It is older.", "title": "Sums", "symptom": "Sums rose", "cause": ""}
ACCOUNT |= {"is_bug": True, "foreseeable": True, "severity": "minor", "pattern_type": ""}


def judge(site, answer):
    """Configure a judge that keeps its prompt and gives `answer`."""
    prompt = site.root / "prompt.txt"
    script = f"import sys\nopen({str(prompt)!r}, 'w').write(sys.stdin.read())\n"
    script += f"print({json.dumps(answer)!r})"
    site.write({"judge.py": script})
    site.configure(judge={"kind": "command", "run": f"{sys.executable} {site.root / 'judge.py'}"})
    return prompt


def test_the_judge_picks_and_describes_only_on_request(site, bug):
    site.repo.commit("Fix the sign of discounts on totals", {"cart.py": FIXED})
    assert "--judge needs a model" in site.cli("trace", "HEAD", "--judge", code=2).stderr
    older = site.json("trace", "HEAD")["fixes"][0]["candidates"][1]["commit"]
    prompt = judge(site, ACCOUNT | {"culprit": older[:12]})
    assert top(site, "HEAD")["commit"] == bug and not prompt.exists()
    (result,) = site.json("trace", "HEAD", "--judge", "--ignore-message")["fixes"]
    assert result["candidates"][1]["commit"] == bug and result["description"] == "Sums rose."
    assert "- discount" in prompt.read_text() and "the sign of" not in prompt.read_text()


@pytest.mark.parametrize("answer", ["nonsense", ACCOUNT | {"culprit": "0123abc"}])
def test_a_failed_judge_leaves_the_offline_answer(site, bug, answer):
    site.repo.commit("Subtract", {"cart.py": FIXED})
    judge(site, answer)
    result = site.cli("trace", "HEAD", "--judge")
    assert "offline one stands" in result.stderr and f"1. {bug[:12]}" in result.stdout


def test_the_judge_is_not_asked_about_a_stated_culprit(site, bug):
    site.repo.commit(f"Fix the sign of discounts\n\nFixes: {bug}", {"cart.py": FIXED})
    prompt = judge(site, ACCOUNT | {"culprit": ""})
    assert top(site, "HEAD", "--judge")["commit"] == bug
    assert not prompt.exists()


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("    if attempt > limit:\n", "    if attempt >= limit:\n"),
        ("    if attempt > limit:\n", "    if attempt == limit:\n"),
        ("    delay = 0\n    if attempt >= limit:\n", "    delay = 2\n    if attempt >= limit:\n"),
    ],
)
def test_a_small_slip_outranks_the_author_of_the_function(site, wrong, right):
    head = "def retry(job, attempt, limit):\n"
    tail = "        raise GaveUp(job)\n" + "".join(f"    step_{n}(job)\n" for n in range(12))
    site.repo.commit("Start", {"a.py": "import time\n"})
    before = "import time\n" + head
    site.repo.commit("Add retry", {"a.py": before + "    if attempt >= limit:\n" + tail})
    culprit = site.repo.commit("Tune", {"a.py": before + wrong + tail}, days=0)
    site.repo.commit("Mend", {"a.py": before + right + tail}, days=0)
    assert top(site, "HEAD")["commit"] == culprit


def test_a_short_line_is_followed_when_its_neighbours_move_with_it(site):
    code = "def fetch(url):\n    for attempt in range(5):\n        wait {} 2\n        sleep(wait)\n"
    site.repo.commit("Start", {"all.py": "import time\n" * 9})
    bug = site.repo.commit("Retry", {"all.py": "import time\n" * 9 + code.format("=")})
    site.repo.commit("Split", {"all.py": "import time\n" * 9, "net.py": code.format("=")})
    fix = site.repo.commit("Grow the wait", {"net.py": code.format("*=")})
    assert site.json("trace", fix)["fixes"][0]["candidates"][0]["commit"] == bug
