import pytest
from playwright.sync_api import expect

from benchmarks.speed.page import made_up_run
from review_backtest.deciding.compare import compare
from review_backtest.deciding.gate.gating import Gated
from review_backtest.deciding.gate.verdict import GateResult
from review_backtest.deciding.ranking import rank
from review_backtest.model.identity import Change
from review_backtest.model.verdicts import Verdict
from review_backtest.reports import evidence
from review_backtest.reports.pages import comparison_page, run_page
from review_backtest.reports.publish import publish_gate, publish_ranking
from review_backtest.scoring.label_file import read_labels
from review_backtest.scoring.labels import save_label
from review_backtest.scoring.trials import add_commits
from sample_runs import (
    MARKUP,
    make_case,
    make_run,
    run_full_of_markup,
    save_run,
    shop_with_a_later_fix,
)

pytestmark = pytest.mark.browser

RUN = make_run(["detected", "missed", make_case(3, "missed", unsure=True), "partial"])
PHONE = {"width": 390, "height": 740}


@pytest.fixture
def show(page, tmp_path):
    def show(html, fragment=""):
        path = tmp_path / "page.html"
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri() + fragment)

    return show


def shown_cases(page):
    return page.locator(".case:visible").evaluate_all("all => all.map(each => +each.id.slice(5))")


def labels(site):
    return [label.model_dump() for label in read_labels(site.project.labels_file)]


def assert_markup_is_text(page):
    for name in ("title", "path", "text", "bug_subject", "fix_subject", "forward_subject"):
        expect(page.locator("#case-1")).to_contain_text(f"{name}:{MARKUP}", use_inner_text=True)
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [
        None,
        1,
        0,
    ]


def test_the_page_asks_for_nothing_but_itself(page, show):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    show(run_page(RUN, []))
    for part in ("#headline", "#recall .figure", "#misses"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert asked == [page.url]


def test_cases_are_filtered_by_outcome_doubt_and_words(page, show):
    show(run_page(RUN, []))
    page.get_by_role("radio", name="missed").check()
    assert shown_cases(page) == [2, 3]
    page.get_by_label("unsure outcome").check()
    assert shown_cases(page) == [3]
    page.get_by_label("unsure outcome").uncheck()
    page.get_by_role("searchbox").fill("Number 2 retry.py")
    assert shown_cases(page) == [2]
    expect(page.locator("#shown")).to_have_text("1 of 4 shown")
    for words, found in {
        "case 3": [3],
        "close the socket ccccc case 2": [2],
        "case 30": [],
    }.items():
        page.get_by_role("searchbox").fill(words)
        assert shown_cases(page) == found
    page.locator(".grid a").first.click()
    expect(page.locator("#case-1 .pin")).to_be_visible()


def test_the_keyboard_filters_and_opens_a_case(page, show):
    show(run_page(RUN, []))
    page.get_by_role("radio", name="all").focus()
    for key in ["ArrowRight"] * 2 + ["Tab"] * 4 + ["Enter"]:
        page.keyboard.press(key)
    assert shown_cases(page) == [4]
    pin, line = page.locator("#case-4 .pin"), page.locator("#case-4 .cited")
    expect(line).to_have_text("+        sleep(1)")
    assert page.url.endswith("#case-4")
    assert 0 < pin.bounding_box()["y"] - line.bounding_box()["y"] < 40


@pytest.mark.parametrize("room", [evidence.INLINE_CHARACTERS, 0], ids=["inline", "packed"])
def test_markup_stays_text(page, show, monkeypatch, room):
    monkeypatch.setattr(evidence, "INLINE_CHARACTERS", room)
    base, new = run_full_of_markup(), run_full_of_markup("missed")
    for html in (run_page(new, [base]), comparison_page(compare(base, new), base, new)):
        show(html)
        page.locator("#case-1 > summary").click()
        assert_markup_is_text(page)


def test_the_theme_follows_the_system_and_the_button(page, show):
    page.emulate_media(color_scheme="dark")
    show(run_page(RUN, []))
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 19, 25)")
    page.get_by_role("button", name="Light theme").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")


def test_nothing_is_wider_than_a_phone(page, show):
    page.set_viewport_size(PHONE)
    base, new = run_full_of_markup(), run_full_of_markup("missed")
    for html in (run_page(new, [base] * 19), comparison_page(compare(base, new), base, new)):
        show(html)
        page.locator("#case-1 > summary").click()
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_case_opens_without_scripts(browser, tmp_path):
    (tmp_path / "page.html").write_text(run_page(RUN, []), encoding="utf-8")
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((tmp_path / "page.html").as_uri())
        page.locator("#case-1 > summary").click()
        expect(page.locator("#case-1 .pin")).to_be_visible()


def test_a_link_leads_to_a_finding_far_down_a_long_page(page, show):
    show(run_page(made_up_run(120), []), "#case-119-1-4")
    assert page.locator("[data-packed]").count() > 60
    expect(page.locator("#case-119-1-4")).to_be_in_viewport()


def test_a_missed_case_opens_on_the_line_that_the_fix_rewrote(site, page, show):
    def source(last):
        others = (f"func step{n}() error {{\n\twork({n})\n\treturn nil\n}}\n" for n in range(900))
        return {"a.go": "".join(others) + f"func last() error {{\n\treturn {last}\n}}\n"}

    site.repo.commit("Start", {"README.md": "Shop\n"})
    bug, fix = site.repo.commit("Add", source("nil")), site.repo.commit("Fix", source("err"))
    case = make_case(1, "missed", path="a.go", bug_commit=bug, fix_commit=fix, change=Change(bug))
    add_commits(site.history, case)
    show(run_page(make_run([case]), []), "#case-1")
    expect(page.locator(".buggy")).to_have_attribute("data-n", "3602")
    expect(page.locator(".buggy")).to_be_in_viewport()
    expect(page.locator("#case-1 .cited").first).to_have_attribute("data-n", "12")


def test_a_label_moves_nothing_and_can_be_undone(site, page, address):
    save_run(site.project, RUN)
    page.goto(f"{address}runs/{RUN.id}")
    page.get_by_role("button", name="Dark theme").click()
    page.get_by_role("radio", name="missed").check()
    for number in (2, 3):
        page.locator(f"#case-{number} > summary").click()
    finding = page.locator("#case-3-1-1")
    button = finding.get_by_role("button", name="Same bug")
    button.evaluate("each => each.scrollIntoView({block: 'center'})")
    top = button.bounding_box()["y"]
    button.dblclick()
    expect(page.locator("#recall .figure")).to_contain_text("50%")
    expect(finding.get_by_role("button", name="Same bug", pressed=True)).to_be_focused()
    assert button.bounding_box()["y"] == pytest.approx(top, abs=2)
    expect(finding).to_contain_text("Before: not the known bug, unsure")
    expect(page.locator("#case-3 > summary")).to_contain_text("detected")
    expect(page.get_by_role("radio", name="missed 1")).to_be_checked()
    expect(page.locator("#case-2 .pin")).to_be_visible()
    expect(page.get_by_role("button", name="Light theme")).to_be_attached()
    (label,) = labels(site)
    assert (label["bug"], label["match"]) == (RUN.cases[2].bug_commit, "same")

    page.keyboard.press("u")
    expect(page.locator("#recall .figure")).to_contain_text("25%")
    assert button.bounding_box()["y"] == pytest.approx(top, abs=2)
    assert labels(site) == []


def test_a_doubt_is_confirmed_and_that_is_undone_after_a_reload(site, page, address):
    save_run(site.project, RUN)
    page.goto(f"{address}runs/{RUN.id}#case-3")
    expect(page.get_by_role("button", pressed=True)).to_have_count(0)
    page.locator("#case-3 .why").get_by_role("button", name="Confirm").click()
    expect(page.locator("#case-3 > summary")).not_to_contain_text("unsure")
    page.reload()
    page.get_by_role("button", name="Undo its last label").click()
    expect(page.locator("#case-3 > summary")).to_contain_text("unsure")
    assert labels(site) == []


def test_a_later_commit_is_read_and_picked(site, page, address):
    run, later = shop_with_a_later_fix(site)
    page.goto(f"{address}runs/{run['id']}#case-1-1-1")
    page.get_by_text("to inspect or pick").click()
    expect(page.locator(".commit", has_text=later[:10])).to_contain_text("with open(path) as")
    other = page.locator(".commit", has_not_text=later[:10]).first
    other.get_by_role("button").click()
    expect(other.get_by_role("button", pressed=True)).to_be_in_viewport()
    assert [x["commit"] for x in labels(site)] == [
        other.locator("button").get_attribute("data-commit")
    ]


def test_the_queue_takes_keys_and_goes_back_on_undo(site, page, address):
    cases = [make_case(number, "missed", unsure=True) for number in (1, 2)]
    cases[0].trials[0].findings[0].verdicts.forward.append(
        Verdict(value="unvalidated", unsure=True)
    )
    save_run(site.project, make_run(cases))
    page.goto(f"{address}runs/{RUN.id}")
    page.get_by_role("link", name="Settle 3 unsure verdicts").click()
    for shown, key in [
        ("never grows (1)", "3"),
        ("never grows (2)", "u"),
        ("never grows (1)", "1"),
        ("never grows (2)", "c"),
    ]:
        expect(page.locator(".question:visible")).to_contain_text(shown)
        page.keyboard.press(key)
    # The third question fell away, as its finding is now the known bug.
    expect(page.locator("#finished")).to_contain_text("Detected: 1/2")
    expect(page.locator("#finished")).to_be_visible()
    assert [label["match"] for label in labels(site)] == ["same", "other"]


def test_an_audit_ends_with_the_agreement(site, page, address):
    run, later = shop_with_a_later_fix(site)
    page.goto(f"{address}runs/{run['id']}/queue?audit=2")
    expect(page.locator(".question:visible")).to_contain_text("report the known bug?")
    page.keyboard.press("3")
    page.keyboard.press(page.locator(f'[data-commit="{later}"]').get_attribute("data-key"))
    expect(page.locator("#finished")).to_contain_text("of 1 forward labels on a random sample")
    assert [(x["audit"], x.get("commit")) for x in labels(site)] == [(True, None), (True, later)]


def test_a_label_that_was_not_saved_says_why(site, page, address):
    save_run(site.project, RUN)
    page.goto(f"{address}runs/{RUN.id}#case-1")
    site.write({"backtest/labels.yaml": "oops"})
    page.locator("#case-1").get_by_role("button", name="Unvalidated", exact=True).click()
    expect(page.locator("#status")).to_contain_text("Not saved. backtest/labels.yaml: should be")


def test_markup_stays_text_on_the_server(site, page, address):
    run = save_run(site.project, run_full_of_markup())
    page.goto(address)
    expect(page.locator(".reviewer")).to_contain_text(MARKUP)
    page.get_by_role("link", name=run.id).click()
    page.locator("#case-1 > summary").click()
    assert_markup_is_text(page)


def test_drift_is_checked_for_one_reviewer_at_a_time(site, page, address):
    save_run(site.project, RUN)
    save_run(site.project, make_run(["missed"] * 4, "2026-01-03-shop", "quick"))
    page.goto(address)
    team, quick = (page.locator(".reviewer", has_text=name) for name in ("team", "quick"))
    team.get_by_role("button", name="Check now").click()
    expect(team).to_contain_text("Nothing was compared.")
    expect(quick).to_contain_text("have not been checked")


def test_the_pages_lead_to_each_other_on_a_phone_and_keep_the_theme(site, page, address):
    later = save_run(site.project, make_run(["missed"] * 4, "2026-01-03-shop"))
    runs = [save_run(site.project, x) for x in (RUN, make_run(["missed"] * 4, "2026-01-01-q", "q"))]
    publish_ranking(site.project, rank(runs), runs)
    result = GateResult(verdict="UNSTABLE", reason="Blocked by recall, cost.", run=later.id)
    gate = publish_gate(site.project, Gated(result)).name
    page.set_viewport_size(PHONE)
    page.goto(address)
    page.get_by_role("button", name="Dark theme").click()
    for link, heading in [
        ("team", "Reviewer team"),
        (gate, f"Gate {gate}"),
        (later.id, "team on shop"),
        ("Compare the two", f"{later.id} against {RUN.id}"),
        (RUN.id, "team on shop"),
        ("Ranking", "2 reviewers on shop"),
        (RUN.id, "team on shop"),
        ("Settle 1 unsure verdict", "Unsure verdicts"),
        ("All runs", "Runs of shop"),
    ]:
        page.get_by_role("link", name=link, exact=True).first.click()
        expect(page.locator("h1")).to_have_text(heading)
        expect(page.get_by_role("button", name="Light theme")).to_be_visible()
        assert page.locator("html, .scroll").evaluate_all(
            "all => all.every(each => each.scrollWidth <= each.clientWidth)"
        ), heading


def answer(page, progress, key):
    expect(page.locator("#progress")).to_contain_text(progress)
    expect(page.locator(".question:visible .ask")).to_be_visible()
    page.keyboard.press(key)


def test_an_audit_hides_earlier_labels_counts_every_answer_and_goes_on_after_a_reload(
    site, page, address
):
    run = make_run(["missed"] * 4)
    for case in run.cases:
        del case.trials[0].findings[1:]
        save_label(site.project.labels_file, case, case.trials[0].findings[0], match="same")
    save_run(site.project, run)
    page.goto(f"{address}runs/{RUN.id}/queue?audit=3")
    for number, key in enumerate("113", 1):
        expect(page.locator(".question:visible .ask")).to_be_visible()
        expect(page.get_by_role("button", pressed=True)).to_have_count(0)
        answer(page, f"Question {number} of 3", key)
        expect(page.locator("#progress")).to_contain_text(f"{number} answered")
        if number == 1:
            page.reload()
    expect(page.locator("#finished")).to_contain_text("The audit is complete")
    expect(page.locator("#finished")).to_contain_text("agreed with 1 of 3")


def test_the_end_of_the_queue_says_what_is_left_and_leads_there(site, page, address):
    save_run(site.project, make_run([make_case(1, "missed", unsure=True), "detected"]))
    page.goto(f"{address}runs/{RUN.id}/queue")
    answer(page, "Question 1 of 1", "ArrowRight")
    expect(page.locator("#finished")).to_contain_text("1 question is still open")
    page.get_by_role("link", name="Settle 1 unsure verdict").click()
    answer(page, "Question 1 of 1", "3")
    page.get_by_role("link", name="Check 2 estimates").click()
    for number in (1, 2):
        answer(page, f"Question {number} of 2", "c")
    expect(page.locator("#finished")).to_contain_text("Detected: 1/2 (50%).")


def test_undo_takes_back_only_its_own_tabs_label(site, page, address):
    save_run(site.project, RUN)
    tabs = {"Same bug": page, "Same area": page.context.new_page()}
    for name, tab in tabs.items():
        tab.goto(f"{address}runs/{RUN.id}#case-2")
        tab.locator("#case-2-1-1").get_by_role("button", name=name, exact=True).click()
        expect(tab.locator("#status")).to_contain_text("Saved")
    page.locator("#undo").click()
    expect(page.locator("#status")).to_contain_text("taken back")
    assert [label["match"] for label in labels(site)] == ["area"]
    site.cli("label", 2, 1, "--remove")
    site.cli("label", 2, 1, "--match", "other")
    tabs["Same area"].locator("#undo").click()
    expect(tabs["Same area"].locator("#status")).to_contain_text("Nothing was removed")
    assert [label["match"] for label in labels(site)] == ["other"]


def test_undo_brings_a_draft_learning_back(site, page, address):
    run, _ = shop_with_a_later_fix(site)
    before = site.read("backtest/learnings.md")
    page.goto(f"{address}runs/{run['id']}#case-1")
    page.get_by_role("button", name="Same bug").click()
    expect(page.locator("#recall .figure")).to_contain_text("100%")
    assert site.read("backtest/learnings.md") != before
    page.locator("#undo").click()
    expect(page.locator("#status")).to_contain_text("taken back")
    assert site.read("backtest/learnings.md") == before


def test_a_label_keeps_the_trend_and_says_that_it_is_not_counted_there(site, page, address):
    for run in (make_run(["missed"] * 4, "2026-01-01-shop"), RUN):
        save_run(site.project, run)
    page.goto(f"{address}runs/{RUN.id}#case-2")
    page.locator("#case-2-1-1").get_by_role("button", name="Same bug").click()
    expect(page.locator("#headline")).to_contain_text("caught 2 of 4")
    expect(page.locator("#trend.outdated circle")).to_have_count(2)
    expect(page.locator("#change.outdated")).to_be_visible()
