import os

import pytest

from agents import serving_claude
from helpers import CODE, Site


def pytest_collection_modifyitems(items):
    """Such a test takes seconds, and would take many minutes in quadratic time."""
    for item in items:
        if "linear_time" in item.name:
            item.add_marker(pytest.mark.timeout(120))


@pytest.fixture(autouse=True)
def own_environment(tmp_path_factory, monkeypatch):
    """No test sees the machine's keys, model settings, proxies or home folder."""
    for name in os.environ.keys() - {"PATH", "LANG", "TMPDIR", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def api(tmp_path, monkeypatch):
    """A scripted model for the real `claude`."""
    with serving_claude(tmp_path, monkeypatch) as api:
        yield api


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "shop")


@pytest.fixture(scope="session")
def machine_environment():
    """The variables from before they were wiped, which pip needs to find its index."""
    return dict(os.environ)


@pytest.fixture
def pair(site):
    """A bug commit and its fix."""
    site.repo.commit("Start", {"README.md": "Helo\n"})
    bug = site.repo.commit("Add limits", {"a.py": CODE.format("<")})
    message = "Fix refusing a full cart\n\nReported-by: Some Name"
    return bug, site.repo.commit(message, {"a.py": CODE.format("<=")})
