"""Whether a later commit addressed a finding."""

import random

import pytest

from review_backtest.git.clone import Clone
from review_backtest.git.later import LaterHistory
from review_backtest.git.repository import History
from review_backtest.runs.metrics import summarise
from review_backtest.scoring.forward.candidates import Search
from scored import EMPTY, FIX_MESSAGE, LEAK, NO_TIMEOUT, PATH, Shop, close_handle, finding, score

CLOSING = "Fix a file handle leak in load_settings"
SETTINGS = """\
def load_settings(path):
    handle = open(path)
    settings = json.load(handle)
    return settings
"""


@pytest.fixture
def shop(site):
    return Shop(site).fixed()


def test_a_later_fix_validates_with_its_evidence(shop):
    closing = shop.edit(CLOSING, close_handle)
    leak, empty = shop.trial(finding(LEAK, 17), finding(EMPTY, 24)).findings
    assert (leak.forward, leak.forward_commit) == ("validated", closing)
    assert (leak.forward_subject, leak.forward_candidates[0]) == (CLOSING, closing)
    assert "rewrites the cited lines" in leak.forward_reason
    assert (empty.forward, empty.forward_commit) == ("unvalidated", None)
    assert "still stand" in empty.forward_reason


def test_a_guard_added_beside_the_cited_line_validates(shop):
    guard = "    if not items:\n        return 0\n    total ="
    fix = shop.edit("Fix division by zero", lambda text: text.replace("    total =", guard))
    assert shop.verdict(EMPTY, 24).forward_commit == fix


def test_a_diff_like_the_suggestion_validates_whatever_its_message(shop):
    fix = shop.edit("wip", lambda text: text.replace("get(url)", "get(url, timeout=10)"))
    assert shop.verdict(NO_TIMEOUT, 8).forward_commit == fix


def test_a_japanese_finding_is_validated_by_a_japanese_commit(shop):
    fix = shop.edit("設定ファイルのクローズ漏れを修正", close_handle)
    assert shop.verdict("ファイルのクローズ漏れ\n開いたままです。", 17).forward_commit == fix


def test_a_finding_with_no_path_gets_a_shortlist_by_its_words(shop):
    fix = shop.edit(CLOSING, close_handle)
    assert shop.verdict(LEAK, path=None).forward_candidates[0] == fix


def test_a_finding_with_no_line_is_placed_by_its_words_and_stays_unsure(shop):
    fix = shop.edit(CLOSING, close_handle)
    guessed, cited = shop.verdict(LEAK, path=None), shop.verdict(LEAK, 17)
    assert (guessed.forward_commit, guessed.forward_unsure) == (fix, True)
    assert f"It cites no line, so {PATH}:1" in guessed.forward_reason
    assert (guessed.path, guessed.line) == (None, None)
    assert (cited.forward_commit, cited.forward_unsure) == (fix, False)


def test_a_wordless_fix_in_another_file_of_the_change_is_shortlisted(site):
    shop = Shop(site)
    caller = "def start():\n    return load_settings(SETTINGS_PATH)\n"
    shop.bug = shop.repo.commit("Read settings", {"shop/a.py": caller, "shop/b.py": SETTINGS})
    fix = shop.edit("wip", lambda text: text.replace("open(path)", "cached(path)"), "shop/b.py")
    found = shop.verdict("Slow start\nload_settings goes to the disk every time.", 2, "shop/a.py")
    assert fix in found.forward_candidates
    assert found.forward == "unvalidated"


def test_the_cases_own_fix_counts(site):
    shop = Shop(site)
    message = f"{FIX_MESSAGE}\n\nAlso pass a timeout."
    shop.fix = shop.edit(
        message, lambda t: t.replace("(url)\n", "(url, timeout=9)\n", 1).replace("* 1", "* 2")
    )
    found = shop.verdict(NO_TIMEOUT, 8)
    # The fix's message tells of both, so words cannot settle which is the known bug.
    assert found.unsure
    (forward,) = found.verdicts.forward
    assert forward.commit == shop.fix
    assert "own fix" in forward.reason


def test_through_renames_and_shifts(shop):
    shop.repo.commit("Move the client", {PATH: None, "net/a b.py": shop.source()})
    shop.edit("Add a header", lambda text: "# Header\n" * 60 + text, "net/a b.py")
    shop.repo.commit("Move it again", {"net/a b.py": None, "é.py": shop.source("net/a b.py")})
    fix = shop.edit(CLOSING, close_handle, "é.py")
    found = shop.verdict(LEAK, 17)
    assert found.forward_commit == fix
    assert "rewrites the cited lines" in found.forward_reason


def test_through_a_move_to_another_file(shop):
    files = {PATH: shop.source().replace(SETTINGS, ""), "shop/cart.py": f"X = 1\n\n\n{SETTINGS}"}
    shop.repo.commit("Split the client", files)
    assert shop.verdict(LEAK, 17).forward == "unvalidated"
    fix = shop.edit(CLOSING, close_handle, "shop/cart.py")
    found = shop.verdict(LEAK, 17)
    assert found.forward_commit == fix
    assert "rewrites the cited lines" in found.forward_reason


def test_a_merged_branch_counts_and_an_unmerged_one_does_not(shop):
    shop.repo.git("checkout", "-qb", "topic")
    fix = shop.edit(CLOSING, close_handle)
    shop.repo.git("checkout", "-q", "main")
    shop.edit("Add a header", lambda text: "# Header\n" * 60 + text)
    assert shop.verdict(LEAK, 17).forward == "unvalidated"
    shop.repo.git("merge", "-q", "--no-ff", "-m", "Merge topic", "topic")
    assert shop.verdict(LEAK, 17).forward_commit == fix


def test_a_descendant_with_an_earlier_date_is_later(shop):
    fix = shop.edit(CLOSING, close_handle, days=-400)
    assert shop.verdict(LEAK, 17).forward_commit == fix


def test_an_ancestor_with_a_later_date_is_not(site):
    shop = Shop(site)
    earlier = shop.edit(CLOSING, close_handle, days=400)
    shop.bug = shop.repo.commit("Rework", {PATH: SETTINGS}, days=-399)
    shop.repo.commit("Release")
    found = shop.verdict(LEAK, 2)
    assert found.forward == "unvalidated"
    assert earlier not in found.forward_candidates


@pytest.mark.parametrize(
    ("message", "change"),
    [
        ("Reformat", lambda text: text.replace("open(path)", "open(\n        path,\n    )")),
        ("Fix style in load_settings", lambda text: text.replace("    ", "\t")),
        ("Rename the file handle", lambda text: text.replace("handle", "stream")),
        ("Fix the name of the handle in load_settings", lambda text: text.replace("handle", "fh")),
        ("Remove load_settings", lambda text: text.replace(SETTINGS, "")),
        ("Drop support for settings files", lambda text: text.replace(SETTINGS, "")),
        ("Explain the handle", lambda text: text.replace("open(path)", "open(path)  # the file")),
        ("Expand the home folder", lambda text: text.replace("(path)\n", "(expand(path))\n")),
        ("Fix the encoding", lambda text: text.replace("open(path)", "open(path, encoding='u8')")),
    ],
)
def test_that_the_code_changed_is_no_evidence(shop, message, change):
    shop.edit(message, change)
    assert shop.verdict(LEAK, 17).forward == "unvalidated"


def test_a_fix_counts_only_while_it_is_not_reverted(shop):
    fix = shop.edit(CLOSING, close_handle)
    for commit in (None, fix):
        shop.repo.git("revert", "--no-edit", "HEAD")
        assert shop.verdict(LEAK, 17).forward_commit == commit


def test_a_deleted_file_does_not_validate(shop):
    shop.repo.commit("Remove the client", {PATH: None})
    assert shop.verdict(LEAK, 17).forward == "unvalidated"


def test_a_reformat_does_not_hide_the_fix_after_it(shop):
    shop.edit("Reformat", lambda text: text.replace("handle = open", "handle  =  open"))
    fix = shop.edit(CLOSING, lambda text: close_handle(text.replace("  =  ", " = ")))
    assert shop.verdict(LEAK, 17).forward_commit == fix


def test_a_rename_addresses_a_finding_about_the_name(shop):
    fix = shop.edit("Rename handle to stream", lambda text: text.replace("handle", "stream"))
    assert shop.verdict("Rename `handle` to `stream`.", 17).forward_commit == fix


def test_a_fix_in_a_caller_ranks_first_but_for_the_cases_own(shop):
    shop.repo.commit("Show prices", {"shop/cart.py": "def show(items):\n    print(total(items))\n"})
    guarded = "def show(items):\n    if items:\n        print(average_price(items))\n"
    message = "Fix ZeroDivisionError in average_price for an empty cart"
    fix = shop.repo.commit(message, {"shop/cart.py": guarded})
    for count in range(8):  # more than the shortlist holds, in the cited file and beside it
        shop.edit(f"Fix import {count}", lambda text, n=count: f"import part_{n}\n{text}")
        shop.repo.commit(f"Fix the cart page {count}", {"shop/page.py": f"ROWS = {count}\n"})
    candidates = shop.verdict(EMPTY, 24).forward_candidates
    assert next(sha for sha in candidates if sha != shop.fix) == fix


def test_a_page_that_only_mentions_the_concern_does_not_validate(shop):
    page = "Known issue: average_price divides by zero for an empty list of items.\n"
    shop.repo.commit("Note that average_price divides by zero", {"README.md": page})
    assert shop.verdict(EMPTY, 24).forward == "unvalidated"


def test_at_most_five_commits_are_shortlisted(shop):
    for number in range(8):
        shop.edit(
            f"Add setting {number}",
            lambda t: t.replace("return settings", "go()\n    return settings"),
        )
    fix = shop.edit(CLOSING, close_handle)
    found = shop.verdict(LEAK, 17)
    assert (len(found.forward_candidates), found.forward_candidates[0]) == (5, fix)


def test_a_case_is_too_recent_until_time_has_passed(shop):
    def scored():
        case = shop.case(finding(LEAK, 17))
        score(shop.site.history, [case])
        return case.later_commits, case.too_recent

    assert scored() == (1, True)
    shop.repo.commit("Release")
    assert scored() == (2, True)
    shop.repo.commit("Release again", days=60)
    assert scored() == (3, False)


def test_the_chance_level_swaps_in_other_cases_texts(shop):
    shop.edit(CLOSING, close_handle)
    other = shop.repo.commit("Add tax", {"shop/tax.py": "RATE = 0.2\n"})
    rate = finding("The tax rate is hard-coded.", 1, "shop/tax.py")
    cases = [
        shop.case(finding(LEAK, 17)),
        shop.case(rate, number=2, bug_commit=other, fix_commit=None),
    ]
    score(shop.site.history, cases)
    summary = summarise(cases)
    assert (summary.validation_rate, summary.validation_chance) == (0.5, 0)
    cases[1].trials[0].findings[0].text = LEAK
    score(shop.site.history, cases)
    assert cases[0].trials[0].findings[0].forward_chance == 1
    assert shop.verdict(LEAK, 17).forward_chance is None


def test_verdicts_are_cached_and_a_damaged_cache_is_rebuilt(shop, monkeypatch):
    shop.edit(CLOSING, close_handle)
    first = shop.verdict(LEAK, 17)
    with monkeypatch.context() as patch:
        patch.delattr(LaterHistory, "load")
        assert shop.verdict(LEAK, 17) == first
    (saved,) = (shop.site.project.cache / "forward").iterdir()
    (shelf,) = shop.site.project.cache.glob("*.sqlite")
    for _ in range(2):
        saved.write_text("{")
        assert shop.verdict(LEAK, 17) == first
        shelf.write_text("damaged" * 100)


def fill(shop, count):
    for number in range(count):
        shop.repo.commit(f"Add page {number}", {f"pages/{number}.py": f"PAGE = {number}\n"})


def test_an_unrelated_commit_leaves_the_verdicts_in_the_cache(shop, monkeypatch):
    shop.edit(CLOSING, close_handle)
    fill(shop, 14)
    first = shop.verdict(LEAK, 17)
    shop.repo.commit("Add a logo", {"logo.txt": "A logo.\n"})
    monkeypatch.delattr(Search, "candidates")
    assert shop.verdict(LEAK, 17) == first


@pytest.mark.parametrize("seed", range(2))
def test_verdicts_on_a_growing_history_equal_a_cold_runs(shop, tmp_path, seed):
    repo, findings = shop.repo, [finding(LEAK, 17), finding(EMPTY, 24), finding(NO_TIMEOUT)]

    def merge(start, path):
        repo.git("checkout", "-qb", f"topic-{repo.day}", start)
        repo.commit("Close the file handle", {path: "def close(handle):\n    handle.close()\n"})
        repo.git("checkout", "-q", "main")
        repo.git("merge", "-q", "--no-ff", "-m", "Merge", "-")

    def verdicts(cache):
        case = shop.case(*(each.model_copy(deep=True) for each in findings))
        score(History(Clone.around(repo.root), cache), [case])
        return case.later_commits, [each.verdicts.forward for each in case.trials[0].findings]

    steps = [
        lambda: shop.edit("wip", close_handle),
        lambda: shop.edit("wip", lambda text: text.replace("get(url)", "get(url, timeout=10)")),
        lambda: repo.commit("Fix ZeroDivisionError for an empty list", {"shop/cart.py": "X = 1\n"}),
        lambda: repo.commit(f"Follow-up to {shop.bug[:9]}", {"shop/tax.py": "RATE = 2\n"}),
        lambda: repo.commit("Add a logo", {"logo.txt": "A logo.\n"}),
        lambda: repo.git("reset", "-q", "--hard", "HEAD~1"),
        lambda: merge(shop.fix, "shop/files.py"),
    ]
    fill(shop, 31)
    verdicts(tmp_path / "kept")
    for at, step in enumerate(random.Random(seed).sample(steps, len(steps))):
        step()
        assert verdicts(tmp_path / "kept") == verdicts(tmp_path / f"cold-{at}")


@pytest.mark.parametrize(
    "place", [{"line": 9999}, {"path": "gone.py", "line": 3}, {"path": "--all"}, {"path": "shop"}]
)
def test_a_place_that_does_not_exist_is_unvalidated(shop, place):
    assert shop.verdict(EMPTY, **place).forward == "unvalidated"
