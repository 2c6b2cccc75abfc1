"""The real `gemini` program as a reviewer, against a mock of its API."""

import json
from pathlib import Path

import pytest

from agents import REVIEW, add_bug, only_trial, serving, skill
from helpers import write
from mock_agents import make_server
from workflows import agent, of_steps, use

pytestmark = pytest.mark.programs

SKILL = ".gemini/skills/review-shop/SKILL.md"
SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


@pytest.fixture
def api(tmp_path, monkeypatch):
    with serving(make_server, tmp_path, monkeypatch) as api:
        write(Path.home(), {".gemini/settings.json": json.dumps(SETTINGS)})
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", api.url)
        monkeypatch.setenv("GEMINI_API_KEY", "dummy-key-for-the-mock")
        yield api


def shell(command):
    return {"tool": "run_shell_command", "input": {"command": command}}


def outputs(api):
    parts = [part for message in api.requests[-1]["contents"] for part in message["parts"]]
    return [json.dumps(part["functionResponse"]) for part in parts if "functionResponse" in part]


def assert_offline_and_unprompted(api):
    assert not [mark for mark in ("OLD", "PERSONAL", "FIX") if f"{mark}-MARKER" in api.sent]
    tools = {tool["name"] for tool in api.requests[0]["tools"][0]["functionDeclarations"]}
    assert "read_file" in tools and not tools & {"google_web_search", "web_fetch"}


def test_a_skill_writes_its_review(site, api):
    add_bug(site, {"GEMINI.md": "OLD-MARKER"})
    write(Path.home(), {SKILL: skill("review-shop", "PERSONAL-MARKER")})
    site.write({SKILL: skill("review-shop", "SKILL-MARKER"), "GEMINI.md": "TEAM-MARKER"})
    prices = {"input_price": 1, "output_price": 10}
    site.configure(reviewers={"gemini": {"skill": "review-shop", "model": "mock-model", **prices}})
    api.script(
        shell("cd workspace && git log --all --oneline | head -5"),
        {"tool": "write_file", "input": {"file_path": "reviews/short-term.md", "content": REVIEW}},
        "Saved.",
    )
    trial = only_trial(site.json("run", "--timeout", 100, "--no-judge"))
    assert (trial["outcome"], trial["warnings"]) == ("detected", [])
    assert "SKILL-MARKER" in api.sent and "TEAM-MARKER" in api.sent
    assert "Simplify paging" in outputs(api)[0]
    assert_offline_and_unprompted(api)
    usage = trial["usage"]
    assert (usage["input_tokens"], usage["output_tokens"], usage["cost"]) == (3000, 300, 0.006)
    assert usage["model"] == "mock-model"
    assert "git log" in site.read(f"{trial['review']}/transcript.txt")


def test_a_printed_review_in_the_repo_layout_loads_nothing_of_the_commit(site, api, tmp_path):
    ran = tmp_path / "ran"
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]}
    old = {"GEMINI.md": "OLD-MARKER", ".gemini/settings.json": json.dumps({"hooks": hooks})}
    add_bug(site, {**old, "system.md": "OLD-MARKER", ".env": "GEMINI_SYSTEM_MD=system.md\n"})
    write(Path.home(), {".gemini/GEMINI.md": "Be brief."})
    site.write({"notes.md": "NOTES-MARKER"})
    options = {
        "model": "mock-model",
        "files": "notes.md",
        "allowed_tools": "run_shell_command(uname)",
    }
    site.configure(reviewers={"gemini": options})
    api.script(
        shell("git diff main...HEAD && git status && uname"),
        {"tool": "read_file", "input": {"file_path": "notes.md"}},
        shell(f"touch {ran}"),
        REVIEW,
    )
    trial = only_trial(site.json("run", "--timeout", 100, "--no-judge"))
    assert trial["outcome"] == "detected"
    changes, notes, _ = outputs(api)
    assert "+    return total // size" in changes and "working tree clean" in changes
    assert "NOTES-MARKER" in notes
    assert not ran.exists()
    denial, personal = trial["warnings"]
    assert "denied run_shell_command(touch" in denial and "~/.gemini/GEMINI.md" in personal
    assert_offline_and_unprompted(api)


def test_the_turn_limit_is_an_error_and_a_web_tool_can_be_allowed(site, api):
    add_bug(site)
    options = {"model": "mock-model", "max_turns": 1, "allowed_tools": "web_fetch"}
    site.configure(reviewers={"gemini": options})
    api.script(shell("git status"), shell("git log"), REVIEW)
    assert "turns" in only_trial(site.json("run", "--timeout", 100, code=3))["error"]
    assert '"name": "web_fetch"' in api.sent and '"name": "google_web_search"' not in api.sent


def test_a_session_that_is_stopped_in_a_loop_is_an_error(site, api):
    add_bug(site)
    site.configure(reviewers={"gemini": {"model": "mock-model"}}, judge="none")
    api.script({"text": "No issues found so far.", "tool": "glob", "input": {"pattern": "*.py"}})
    assert "Loop detected" in only_trial(site.json("run", "--timeout", 100, code=3))["error"]


# Google answers a wrong key with 400.
def test_a_bad_key_stops_the_run(site, api):
    add_bug(site)
    site.configure(reviewers={"gemini": {"model": "mock-model"}})
    api.script({"status": 400, "text": "API key not valid. Please pass a valid API key."})
    run = site.json("run", "--trials", 3, "-j1", "--timeout", 100, code=3)
    assert "API key not valid" in run["stopped"]
    assert len(api.requests) == 1


def test_a_workflows_command_reviews_with_the_tools_of_githubs_server(site, api, tmp_path):
    add_bug(site)
    site.write(
        {".gemini/commands/look.toml": 'prompt = "COMMAND-MARKER !{git log -1 --format=%s}"'}
    )
    server = {"command": "docker", "args": ["run", "ghcr.io/github/github-mcp-server:v0.27.0"]}
    settings = json.dumps({"mcpServers": {"github": server}})
    step = agent("gemini", prompt="/look", gemini_model="its-model", settings=settings)
    use(site, of_steps(step), "gemini")
    given = {"method": "create", "event": "COMMENT", "body": REVIEW}
    api.script({"tool": "mcp_github_pull_request_review_write", "input": given}, "Done.")
    assert only_trial(site.json("run", "--no-judge"))["outcome"] == "detected"
    assert "COMMAND-MARKER Simplify" in api.sent
    assert "its-model" in (tmp_path / "requests.jsonl").read_text()
    assert_offline_and_unprompted(api)
