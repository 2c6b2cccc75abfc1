"""`--forge`, with the real `gh` and `glab`. All that they send goes to a mock on loopback."""

import os
import shutil
from pathlib import Path

import pytest

from helpers import write
from mock_forge import Forge, serving
from review_backtest.cases.checks import resolve_case
from review_backtest.project.casefile import read_cases

TOOLS = Path(__file__).parents[2] / ".tools" / "conda" / "bin"
CODE = "def fits(count, limit):\n    return count {} limit\n"
ISSUE = "A cart with exactly the limit of items is wrongly refused at checkout"


@pytest.fixture(params=["gh", "glab"])
def forge(request, site, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{TOOLS}")
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    mock = Forge()
    with serving(mock) as port:
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{port}")
        # `gh` speaks plain HTTP to github.localhost alone.
        host = "github.localhost" if request.param == "gh" else "gitlab.localhost"
        monkeypatch.setenv("GH_HOST", "github.localhost")
        monkeypatch.setenv("GH_TOKEN", "dummy")
        config = f"hosts:\n  {host}:\n    token: dummy\n    api_protocol: http\n"
        config += f"    api_host: 127.0.0.1:{port}\n"
        write(Path.home(), {".config/glab-cli/config.yml": f"host: {host}\n{config}"})
        (Path.home() / ".config/glab-cli/config.yml").chmod(0o600)
        site.repo.git("remote", "add", "origin", f"https://{host}/acme/shop.git")
        # Both programs prefer this one, and the mock knows nothing of it.
        site.repo.git("remote", "add", "upstream", f"https://{host}/strangers/shop.git")
        yield mock


@pytest.fixture
def rebased(site, forge):
    """Pull request 5 was rebased and has the bug; 9 mends it, and says little."""
    start = site.repo.commit("Start", {"README.md": "Shop\n"})
    bug = site.repo.commit("Add limits", {"a.py": CODE.format("<")})
    head = site.repo.commit("Add rates", {"rates.py": "rate = 2\n"})
    fix = site.repo.commit("Fix it", {"a.py": CODE.format("<=")})
    commits = {bug: "Add limits", head: "Add rates"}
    forge.add(5, commits, "Limit carts", "<!-- Say why -->\r\nCarts get a limit.\r\n\r\n## Why")
    forge.add(9, {fix: "Fix it"}, "Limits", closes=[7])
    forge.issues[7] = ISSUE
    return start, head, fix, commits


def only_case(site):
    (case,) = read_cases(site.project.cases_file)
    return case, resolve_case(site.history, case).change


def test_mine_takes_the_rebased_pull_request_and_the_issue(site, forge, rebased):
    start, head, _, _ = rebased
    (offline,) = site.json("mine", "--dry-run")["added"]
    assert ISSUE not in offline["description"] and not forge.asked
    site.cli("mine", "--forge")
    forge.asked.clear()
    case, change = only_case(site)
    assert ISSUE in case.description
    assert (change.base, change.head, change.pull_request) == (start, head, 5)
    assert (change.title, change.body) == ("Limit carts", "Carts get a limit.\n\n## Why")
    assert not forge.asked


def test_import_finds_rebased_pull_requests_by_their_numbers(site, forge, rebased):
    start, head, fix, _ = rebased
    site.write({"bug-patterns.md": "- Full carts are refused: introduced in #5, fixed in #9\n"})
    site.cli("import", "--forge")
    case, change = only_case(site)
    assert (case.title, case.fix_commit) == ("Full carts are refused", fix[:12])
    assert (change.base, change.head, change.pull_request) == (start, head, 5)
    site.cli("import", "--forge")
    assert only_case(site)[0] == case


def test_words_that_were_edited_after_the_merge_are_not_kept(site, forge, rebased):
    forge.add(5, rebased[3], "Broke carts", "This refuses full carts!", edited=True, renamed=True)
    site.cli("add-case", "--bug", "#5", "--fix", "#9", "--forge")
    case, change = only_case(site)
    assert case.fix_commit == rebased[2][:12] and change.base == rebased[0]
    assert (change.title, change.body) == ("Add limits", "- Add rates")
    assert "carts" not in site.read("backtest/test-cases.md")


def test_a_squashed_pull_request_does_not_take_the_commits_before_it(site, forge, rebased):
    forge.add(5, {"a" * 40: "First try", rebased[1]: "Second try"}, "Rates")
    site.cli("add-case", "--bug", "#5", "--description", "The rate is doubled.", "--forge")
    change = only_case(site)[1]
    assert (change.base, change.head, change.title) == (None, rebased[1], "Rates")


def test_what_the_forge_cannot_answer_writes_nothing(site, forge, rebased):
    flags = ["add-case", "--description", "Full carts bounce.", "--bug"]
    assert "With --forge" in site.cli(*flags, "#5", code=2).stderr
    assert "#7 is no merged pull request" in site.cli(*flags, "#7", "--forge", code=2).stderr
    forge.refuses = True
    assert "auth status" in site.cli(*flags, "#5", "--forge", code=2).stderr
    assert "auth status" in site.cli("mine", "--forge", code=2).stderr
    assert not site.project.cases_file.exists()


def test_a_missing_program_is_named(site, tmp_path, monkeypatch):
    site.repo.commit("Start")
    site.repo.git("remote", "add", "origin", "git@gitlab.localhost:acme/shop.git")
    (tmp_path / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "--forge needs `glab`" in site.cli("mine", "--forge", code=2).stderr
