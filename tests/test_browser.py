import shutil
import subprocess

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from helpers import BACKTEST
from page import made_up_run
from review_backtest.analysis.comparison import compare
from review_backtest.analysis.gate import GateResult
from review_backtest.reports import caselist
from review_backtest.reports.pages import comparison_page, run_page
from review_backtest.workflows.publish import publish_gate
from sample_runs import MARKUP, make_case, make_run, run_full_of_markup, save_run

pytestmark = pytest.mark.browser
expect.set_options(timeout=20_000)

RUN = make_run(["detected", "missed", make_case(3, "missed", unsure=True), "partial"])
PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need chromium on the PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, or the page's own policy stops something."""
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        yield page
        assert not faults


@pytest.fixture
def show(page, tmp_path):
    def show(html, fragment=""):
        path = tmp_path / "page.html"
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri() + fragment)

    return show


@pytest.fixture
def address(site):
    command = [BACKTEST, "-C", site.root, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.kill()


def shown_cases(page):
    return page.locator(".case:visible").evaluate_all("all => all.map(each => +each.id.slice(5))")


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
    for card in ("recall", "validation", "noise", "cost", "errors", "change"):
        expect(page.locator(f"#{card} .figure")).to_be_in_viewport(ratio=1)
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
    assert 0 < pin.bounding_box()["y"] - line.bounding_box()["y"] < 40


@pytest.mark.parametrize("room", [caselist.INLINE_CHARACTERS, 0], ids=["inline", "packed"])
def test_markup_stays_text(page, show, monkeypatch, room):
    monkeypatch.setattr(caselist, "INLINE_CHARACTERS", room)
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


def test_a_click_saves_a_label(site, page, address):
    save_run(site.project, RUN)
    page.goto(address)
    page.get_by_role("link", name=RUN.id).click()
    expect(page.locator("#recall .figure")).to_contain_text("25%")
    page.get_by_role("radio", name="missed").check()
    page.locator("#case-3 > summary").click()
    finding = page.locator("#case-3 .finding").first
    finding.get_by_role("button", name="Same bug").click()
    expect(finding).to_contain_text("Saved in labels.yaml.")
    expect(finding.get_by_role("button", name="Same bug", pressed=True)).to_be_focused()
    expect(finding).to_be_in_viewport()
    expect(page.get_by_role("radio", name="missed")).to_be_checked()
    (label,) = yaml.safe_load(site.read("backtest/labels.yaml"))
    assert (label["bug"], label["match"]) == (RUN.cases[2].bug_commit, "same")
    page.reload()
    expect(page.locator("#recall .figure")).to_contain_text("50%")
    expect(page.locator("#case-3 > summary")).to_contain_text("detected")


def test_a_label_that_was_not_saved_says_why(site, page, address):
    save_run(site.project, RUN)
    page.goto(f"{address}runs/{RUN.id}#case-1")
    site.write({"backtest/labels.yaml": "oops"})
    page.locator("#case-1").get_by_role("button", name="Unvalidated").click()
    expect(page.locator("#case-1")).to_contain_text("Not saved. backtest/labels.yaml: should be")


def test_markup_stays_text_on_the_server(site, page, address):
    run = save_run(site.project, run_full_of_markup())
    page.goto(address)
    expect(page.locator("table")).to_contain_text(MARKUP)
    page.get_by_role("link", name=run.id).click()
    page.locator("#case-1 > summary").click()
    assert_markup_is_text(page)


def test_the_history_checks_drift_compares_and_opens_a_gate(site, page, address):
    save_run(site.project, RUN)
    save_run(site.project, make_run(["missed"] * 4, "2026-01-03-shop"))
    stem = publish_gate(site.project, GateResult(verdict="STABLE", reason="Fine."), None)
    page.goto(address)
    page.get_by_role("button", name="Check now").click()
    expect(page.locator("#drift")).to_contain_text("No drift was found.")
    page.get_by_role("button", name="Compare").click()
    page.get_by_role("radio", name="regression").check()
    assert shown_cases(page) == [1]
    page.goto(address)
    page.get_by_role("link", name=stem.name).click()
    page.get_by_role("button", name="Dark theme").click()
    expect(page.locator(".verdict")).to_contain_text("STABLE")
