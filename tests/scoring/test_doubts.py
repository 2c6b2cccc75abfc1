"""Commits that are near a finding, and alike in their words, and still did not address it."""

import pytest

from review_backtest.model.identity import Change
from scored import EMPTY, LEAK, PATH, Shop, close_handle, finding

CLOSING = "Fix a file handle leak in load_settings"
UNCLOSED = "load_settings never closes the settings file\n`open(path)` leaks a descriptor."


@pytest.fixture
def shop(site):
    return Shop(site).fixed()


@pytest.mark.parametrize(
    "message",
    [
        "Read the settings file as UTF-8",
        "Fix the encoding of the settings file in load_settings",
        "load_settings: open the path as UTF-8",
    ],
)
@pytest.mark.parametrize("text", [LEAK, UNCLOSED])
def test_an_edit_of_the_cited_line_for_another_reason(shop, message, text):
    shop.edit(message, lambda text: text.replace("open(path)", "open(path, encoding='utf-8')"))
    found = shop.verdict(text, 17)
    assert (found.forward, found.forward_unsure) == ("unvalidated", True)


def test_a_doubted_commit_does_not_hide_the_real_fix(shop):
    shop.edit(
        "Fix the encoding in load_settings", lambda t: t.replace("(path)\n", "(path, 'rb')\n")
    )
    fix = shop.edit(CLOSING, lambda text: close_handle(text.replace(", 'rb'", "")))
    found = shop.verdict(LEAK, 17)
    assert (found.forward_commit, found.forward_candidates[0]) == (fix, fix)


@pytest.mark.parametrize("message", ["Rename items to products", "Say products, not items"])
def test_a_rename_over_several_hunks(shop, message):
    shop.edit(message, lambda text: text.replace("items", "products"))
    assert shop.verdict(EMPTY, 24).forward == "unvalidated"


def test_the_cases_own_fix_does_not_validate_what_shares_only_the_bugs_words(site):
    shop = Shop(site).fixed()
    text = "Add jitter\nClients that retry with the same delay on each attempt stay in step."
    found = shop.verdict(text, 12)
    assert found.forward != "validated"


def test_a_fix_that_was_reverted_counts_only_once_it_is_back(shop):
    fix = shop.edit(CLOSING, close_handle)
    shop.repo.git("revert", "--no-edit", "HEAD")
    found = shop.verdict(LEAK, 17)
    assert found.forward == "unvalidated"
    assert "revert" in found.forward_reason
    shop.repo.git("revert", "--no-edit", "HEAD")
    assert shop.verdict(LEAK, 17).forward_commit == fix


def test_the_same_mistake_mended_in_unrelated_code(shop):
    other = "def load_prices(path):\n    handle = open(path)\n    return handle.read()\n"
    shop.repo.commit("Add prices", {"shop/prices.py": other})
    closed = (
        "def load_prices(path):\n    with open(path) as handle:\n        return handle.read()\n"
    )
    message = "Fix a file handle leak: the handle was never closed"
    shop.repo.commit(message, {"shop/prices.py": closed})
    assert shop.verdict(LEAK, 17).forward == "unvalidated"


@pytest.mark.parametrize("message", ["fix", "wip", "Fix load_settings"])
def test_a_rewrite_that_shares_no_word_of_the_concern_is_left_to_the_judge(shop, message):
    fix = shop.edit(message, close_handle)
    found = shop.verdict(LEAK, 17)
    assert (found.forward_unsure, found.forward_candidates[0]) == (True, fix)


@pytest.mark.parametrize("message", ["Fix average_price", "Handle an empty cart"])
def test_a_guard_with_a_bare_message_is_never_ruled_out(shop, message):
    guard = "    if not items:\n        return 0\n    total ="
    fix = shop.edit(message, lambda text: text.replace("    total =", guard))
    found = shop.verdict(EMPTY, 24)
    assert found.forward_candidates[0] == fix
    assert found.forward_commit == fix or found.forward_unsure


def test_a_rewrite_that_only_blames_the_bug_commit_is_left_to_the_judge(shop):
    """That commit may have had another fault on the same lines."""
    fix = shop.edit(f"load_settings: redo\n\nRegression from {shop.bug[:12]}", close_handle)
    found = shop.verdict(UNCLOSED, 17)
    assert (found.forward, found.forward_unsure) == ("unvalidated", True)
    assert found.forward_candidates[0] == fix


@pytest.mark.parametrize(
    ("reason", "forward"),
    [
        ("", "unvalidated"),
        ("It is too slow.", "unvalidated"),
        ("It leaks: never closed.", "validated"),
    ],
)
def test_a_revert_counts_only_for_the_concern_that_it_names(shop, reason, forward):
    leaky = shop.source()
    shop.edit("Tidy", close_handle)
    closed, shop.fix = shop.source(), None
    shop.bug = shop.repo.commit("Simplify the file handle in load_settings", {PATH: leaky})
    message = 'Revert "Simplify the file handle in load_settings"'
    revert = shop.repo.commit(
        f"{message}\n\n{reason}\nThis reverts commit {shop.bug}.", {PATH: closed}
    )
    found = shop.verdict(LEAK, 17)
    assert (found.forward, found.forward_candidates[0]) == (forward, revert)


@pytest.mark.parametrize(("cited", "names_it"), [("first", True), ("#41", True), ("#412", False)])
def test_a_later_commit_may_cite_any_commit_of_the_change_or_its_number(site, cited, names_it):
    shop = Shop(site)
    first, shop.bug = shop.bug, shop.repo.commit("Polish", {"shop/cart.py": "X = 2\n"})
    shop.edit(
        f"{CLOSING}\n\nIt came with {first[:10] if cited == 'first' else cited}.", close_handle
    )
    case = {"change": Change(shop.bug, shop.start, "Add the client", pull_request=41)}
    (found,) = shop.trial(finding(LEAK, 17), **case).findings
    assert ("names the change" in found.forward_reason) == names_it
