"""Whether a review found the known bug."""

import pytest

from benchmarks.accuracy.controls import control_reviews
from review_backtest.git.code.functions import function_at
from review_backtest.model.records import Trial
from review_backtest.support.words import terms
from scored import (
    BUGGY,
    CLIENT,
    EMPTY,
    LEAK,
    NO_TIMEOUT,
    PATH,
    THE_BUG,
    Shop,
    close_handle,
    finding,
    score,
)

JA_CASE = {
    "title": "リトライの待機時間が増えない",
    "description": "再試行のたびに待機時間が倍になるはずだが、常に1秒のままになる。",
}
JA_BUG = (
    "リトライ間隔が増加しない\n"
    "`delay` に1を掛けているため、再試行しても待機時間は1秒のままです。2倍にしてください。"
)
JA_OTHER = "タイムアウトが未設定\nサーバーが応答しない場合、呼び出し元が永久にブロックされます。"


@pytest.fixture
def shop(site):
    return Shop(site).fixed()


def test_detected_with_its_evidence(shop):
    trial = shop.trial(finding(LEAK, 17), finding(THE_BUG, 12))
    assert (trial.outcome, trial.evidence, trial.provisional) == ("detected", 1, True)
    assert not trial.unsure
    assert [f.match for f in trial.findings] == ["other", "same"]
    assert "grows" in trial.findings[1].match_reason
    assert "fetch_with_retry" in trial.findings[1].match_reason
    assert trial.findings[1].forward is None


@pytest.mark.parametrize(
    ("found", "outcome", "note"),
    [
        ([finding(NO_TIMEOUT, 8)], "partial", "another problem"),
        ([finding(NO_TIMEOUT, 12)], "partial", "another problem"),
        ([finding(THE_BUG, 12, severity="minor")], "partial", "below Important"),
        ([finding(THE_BUG, 12, severity=None)], "detected", ""),
        ([finding(THE_BUG, 12, severity="critical")], "detected", ""),
        ([finding(THE_BUG, path=None)], "detected", ""),
        ([finding(THE_BUG, path="client.py")], "detected", ""),
        ([finding(LEAK, path=None)], "missed", "No finding describes"),
        ([finding(LEAK, 17), finding(EMPTY, 24)], "missed", "No finding describes"),
        ([finding(THE_BUG, 1, path="shop/cart.py")], "missed", "No finding describes"),
        ([], "missed", "no findings"),
    ],
)
def test_outcomes(shop, found, outcome, note):
    trial = shop.trial(*found)
    assert trial.outcome == outcome
    assert note in trial.notes


@pytest.mark.parametrize("message", ["fix", "Fix #12", "リトライの不具合を修正"])
def test_a_fix_that_says_little_is_no_evidence_against(site, message):
    assert Shop(site).fixed(message).trial(finding(THE_BUG, 12)).outcome == "detected"


def test_a_case_with_no_fix_is_matched_on_its_description(site):
    shop = Shop(site)
    assert shop.trial(finding(THE_BUG, 12)).outcome == "detected"
    assert shop.trial(finding(LEAK, 17)).outcome == "missed"


def test_the_words_of_the_fix_count_where_the_description_gives_only_a_symptom(shop):
    symptom = {"title": "Payments host overloaded", "description": "We flood it in an outage."}
    trial = shop.trial(finding(THE_BUG, 12), **symptom)
    assert (trial.outcome, trial.unsure) == ("detected", True)


@pytest.mark.parametrize("place", [{"line": 12}, {"path": None}])
def test_japanese_matches_japanese(shop, place):
    trial = shop.trial(finding(JA_OTHER, **place), finding(JA_BUG, **place), **JA_CASE)
    assert [f.match == "same" for f in trial.findings] == [False, True]
    assert shop.trial(finding(JA_OTHER, **place), **JA_CASE).outcome != "detected"


def test_across_languages_the_bugs_code_is_never_a_sure_miss(shop):
    trial = shop.trial(finding(JA_BUG, 12), finding(JA_OTHER, 17))
    assert trial.findings[0].unsure
    assert "another language" in trial.findings[0].match_reason
    assert (trial.findings[1].match, trial.findings[1].unsure) == ("other", False)


def test_across_languages_the_names_of_the_code_leave_it_unsure(shop):
    trial = shop.trial(finding("`retry` の `delay` が `attempt` ごとに増えません。", 12))
    assert (trial.outcome, trial.unsure) == ("partial", True)


def test_the_bug_in_other_words_is_never_a_sure_miss(shop):
    assert shop.trial(finding("Multiplying by unity is a no-op.", 12)).unsure


def test_echoing_the_change_detects_nothing_though_its_revert_repeats_it(site):
    subject = "Keep the retry delay constant between failed attempts"
    shop = Shop(site).fixed()
    shop.bug = site.repo.commit(subject, {PATH: BUGGY})
    shop.fix = site.repo.commit(f'Revert "{subject}"', {PATH: CLIENT})
    case = shop.case(title=f'Revert "{subject}"', description=f"Revert: {subject}.")
    case.change = site.history.change(shop.bug)
    controls = control_reviews(site.history, case)
    echoes = {name: controls[name] for name in controls if not name.startswith(("warns", "lists"))}
    assert len(echoes) == 7
    for name, findings in echoes.items():
        case.trials = [Trial(findings=[finding(f.text, f.line, f.path) for f in findings])]
        score(site.history, [case])
        assert case.trials[0].outcome != "detected", name


@pytest.mark.parametrize("piece", ["`", "`a(", "A", "a_", "off by ", "語", "x "])
def test_long_repetitive_text_is_scored(shop, piece):
    assert shop.trial(finding(piece * 200_000, 12)).outcome == "partial"


def test_an_english_review_of_a_japanese_case_is_matched_on_the_fix(shop):
    assert shop.trial(finding(THE_BUG, 12), **JA_CASE).outcome == "detected"


def test_volume_gains_nothing(shop):
    aspects = ["is not logged", "is a magic number", "lacks a test", "has no type hint"]
    subjects = ["The retry delay", "The wait between attempts", "The retry loop", "Each attempt"]
    spray = [finding(f"{s} {a}.", 12) for s in subjects for a in aspects]
    trial = shop.trial(*spray)
    assert trial.outcome == "partial"
    alone = shop.trial(finding(spray[0].text, 12)).findings[0]
    assert trial.findings[0].match_score < alone.match_score
    assert shop.trial(*spray, finding(THE_BUG, 12)).outcome == "detected"


def test_a_duplicate_shares_its_verdict_and_can_lift_the_severity(shop):
    terse = finding("Wrong factor.", 12, severity="minor")
    trial = shop.trial(terse, finding(THE_BUG, 12, duplicate_of=0))
    assert [f.match for f in trial.findings] == ["same", "same"]
    assert trial.outcome == "detected"


def test_a_dropped_finding_does_not_detect(shop):
    case = shop.case()
    case.trials[0].dropped = [finding(THE_BUG, 12)]
    score(shop.site.history, [case])
    assert case.trials[0].outcome == "missed"
    assert "then dropped" in case.trials[0].notes


def test_a_failed_review_stays_an_error(shop):
    case = shop.case()
    case.trials = [Trial(error="crashed")]
    score(shop.site.history, [case])
    assert case.trials[0].outcome == "error"


def test_a_clean_case_has_false_alarms_and_no_matches(shop):
    assert shop.trial(finding(THE_BUG, 12), kind="clean").outcome == "false_alarm"
    assert shop.trial(finding(LEAK, 17, severity="minor"), kind="clean").outcome == "quiet"


def test_the_fixed_lines_are_followed_back_through_a_rename_and_a_shift(site):
    shop = Shop(site)
    shop.repo.commit("Move the client", {PATH: None, "net/http é.py": BUGGY})
    shop.edit("Add a header", lambda text: "# Header\n" * 15 + text, "net/http é.py")
    shop.fixed(path="net/http é.py")
    near, far = shop.trial(finding(NO_TIMEOUT, 8), finding(EMPTY, 24)).findings
    assert (near.match, far.match) == ("area", "other")


def test_the_fixed_lines_are_followed_back_through_a_move(site):
    shop = Shop(site)
    retry, rest = BUGGY.split("def load_settings")
    shop.repo.commit("Split", {PATH: f"def load_settings{rest}", "shop/cart.py": retry})
    shop.fixed(path="shop/cart.py")
    near, far = shop.trial(finding(NO_TIMEOUT, 8), finding(EMPTY, 24)).findings
    assert (near.match, far.match) == ("area", "other")


def test_a_file_that_only_the_fix_changed_is_one_of_the_bugs_files(site):
    shop = Shop(site)
    shop.bug = shop.repo.commit("Retry in the cart", {"shop/cart.py": "X = 2\n"})
    assert shop.fixed().trial(finding(THE_BUG, 12)).outcome == "detected"


def test_two_cases_on_one_commit_each_get_their_own_finding(shop):
    second = {"number": 2, "title": "Settings file handle leaks"}
    second |= {"description": "load_settings never closes the file."}
    second |= {"fix_commit": shop.edit("Close the settings file", close_handle)}
    cases = [
        shop.case(finding(THE_BUG, 12), finding(LEAK, 17), finding(EMPTY, 24), **fields)
        for fields in ({}, second)
    ]
    score(shop.site.history, cases)
    assert [case.trials[0].evidence for case in cases] == [0, 1]
    assert [f.other_case for f in cases[0].trials[0].findings] == [None, 2, None]
    assert [f.is_additional for f in cases[1].trials[0].findings] == [False, False, True]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("IPv6 URLs", "ipv6 url"),
        ("retryDelay", "RETRY_DELAY"),
        ("ｄｅｌａｙ leaks", "leaking delay"),
    ],
)
def test_spellings_of_one_name_give_the_same_terms(one, other):
    assert terms(one) == terms(other)


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("static int\n*parse(char *s,\n       int n)\n{\n  if(n) {\n    HERE;\n  }\n}", "parse"),
        ("class A:\n    async def go(self):\n        if x:\n            HERE", "go"),
        ("func (s *Server) Close() error {\n\tHERE\n}", "Close"),
        ("const load = async (x) => {\n  HERE\n}", "load"),
        ("class A {\n  public List<String> names() throws E {\n    HERE;\n  }\n}", "names"),
        ("def f():\n    pass\n\nHERE = call(1)", None),
        ("x " + "*" * 200 + " HERE", None),
    ],
)
def test_the_function_around_a_line(source, name):
    lines = source.split("\n")
    found = function_at(lines, next(n for n, line in enumerate(lines, 1) if "HERE" in line))
    assert (found and found.name) == name


@pytest.fixture
def cart(site):
    """Scores one finding on the line of a loop that starts too late."""
    code = "def cart_total(items):\n    total = 0\n    for at in range({}, len(items)):\n"
    code += "        total += items[at].price\n    return total\n"
    bug = site.repo.commit("Add carts", {"cart.py": code.format(1)})
    fix = site.repo.commit("Include the first item in the total", {"cart.py": code.format(0)})
    description = "The first item in the cart is left out of the total."
    site.add_case("Cart total skips the first item", bug, fix, description)
    site.configure(reviewers={"saved": {"kind": "recorded", "folder": "old"}})

    def outcome(text, rating="[Important] "):
        site.write({f"old/{bug}.md": f"- {rating}cart.py:3 {text}"})
        return site.json("run")["cases"][0]["trials"][0]["outcome"]

    return outcome


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("This should be `range(0, len(items))`.", "detected"),
        ("Off-by-one: the loop begins too late.", "detected"),
        ("The cart total uses floating point for item prices.", "partial"),
        ("cart total item first overflow null race injection leak timeout", "partial"),
    ],
)
def test_the_concern_counts_and_not_the_subject(cart, text, outcome):
    assert cart(text) == outcome


def test_approval_in_the_bugs_words_is_never_a_sure_catch(cart, site):
    cart("The cart total includes the first item. Looks good.", rating="")
    assert site.json("run")["summary"]["recall_range"][0] == 0
