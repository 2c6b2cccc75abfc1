"""One browser for all the tests that need one."""

import shutil
import threading

import pytest
from werkzeug.serving import make_server

from review_backtest.server.app import HOST, create_app


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "These tests need chromium on the PATH."
    expect.set_options(timeout=20_000)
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
def address(site):
    """Of the site's server."""
    server = make_server(HOST, 0, create_app(site.project), threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.02]).start()
    yield f"http://{HOST}:{server.port}/"
    server.shutdown()
