"""The real `codex` program as a reviewer, against a mock of its API."""

import json
from pathlib import Path

import pytest

from agents import FINDING, REVIEW, add_bug, only_trial, serving, skill
from helpers import write
from mock_agents import make_server
from review_backtest.running import scheduler
from workflows import agent, of_jobs, use

pytestmark = pytest.mark.programs

SKILL = ".agents/skills/review-shop/SKILL.md"
CONFIG = """\
model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
web_search = "live"
analytics.enabled = false
features.plugins = false
[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
request_max_retries = 0
"""


@pytest.fixture
def api(tmp_path, monkeypatch):
    with serving(make_server, tmp_path, monkeypatch) as api:
        write(Path.home(), {".codex/config.toml": CONFIG.format(url=api.url)})
        monkeypatch.setenv("MOCK_KEY", "dummy-key-for-the-mock")
        yield api


def shell(command):
    return {"tool": "exec_command", "input": {"cmd": command, "yield_time_ms": 30_000}}


def outputs(api):
    return [item["output"] for item in api.requests[-1]["input"] if "output" in item]


def assert_offline_and_unprompted(api):
    assert not [mark for mark in ("OLD", "PERSONAL", "FIX") if f"{mark}-MARKER" in api.sent]
    assert "web_search" not in json.dumps([request.get("tools") for request in api.requests])


def add_old_bug(site):
    add_bug(site, {"AGENTS.md": "OLD-MARKER", SKILL: skill("review-shop", "OLD-MARKER")})


@pytest.mark.parametrize("pause", ["", "sleep 1; "])  # only a slow refusal leaves an event
@pytest.mark.parametrize("options", [{"prompt": "Review."}, {}])
def test_a_review_in_which_no_command_worked_is_an_error(site, api, options, pause):
    add_bug(site)
    site.configure(reviewers={"codex": options}, judge="none")
    refused = shell(f"{pause}echo 'bwrap: setting up uid map: Permission denied'; exit 1")
    api.script(refused, "I was not able to inspect it, so I have no findings.")
    assert "user namespaces" in only_trial(site.json("run", code=3))["error"]


def test_the_built_in_review_gets_a_ranges_title(site, api):
    bug, fix = add_bug(site)
    site.add_case("Both", fix, None, FINDING, base_commit=site.repo.git("rev-parse", f"{bug}^"))
    api.script(REVIEW)
    (case,) = site.json("run", "--reviewer", "codex", "--case", 2, "--no-judge")["cases"]
    assert case["change"]["title"] and case["change"]["title"] in api.sent


def test_a_transcript_that_shows_a_read_of_the_cases_marks_the_case(site, api):
    add_bug(site)
    site.configure(reviewers={"codex": {"prompt": "Review."}}, judge="none", sandbox=False)
    api.script(shell(f"cat {site.project.cases_file}"), REVIEW)
    (case,) = site.json("run")["cases"]
    assert "The last page is lost" in outputs(api)[0]
    assert "its transcript shows" in case["seen"]


def test_a_skill_writes_its_review(site, api):
    add_old_bug(site)
    write(Path.home(), {SKILL: skill("review-shop", "PERSONAL-MARKER")})
    site.write({SKILL: skill("review-shop", "SKILL-MARKER"), "AGENTS.md": "TEAM-MARKER"})
    prices = {"input_price": 1, "output_price": 10}
    site.configure(reviewers={"codex": {"skill": "review-shop", "max_turns": 9, **prices}})
    api.script(
        shell("cd workspace && git log --all --oneline && git checkout main"),
        shell(f"echo '{REVIEW}' > reviews/short-term.md"),
        "Saved.",
    )
    trial = only_trial(site.json("run", "--no-judge"))
    assert trial["outcome"] == "detected"
    assert trial["warnings"] == ["codex cannot enforce `max_turns`"]
    assert "SKILL-MARKER" in api.sent and "TEAM-MARKER" in api.sent
    assert "Simplify paging" in outputs(api)[0]
    assert str(Path.home() / ".agents") not in api.sent
    assert_offline_and_unprompted(api)
    usage = trial["usage"]
    assert (usage["input_tokens"], usage["output_tokens"], usage["cost"]) == (3000, 300, 0.006)
    assert "Saved." in site.read(f"{trial['review']}/transcript.txt")


def test_a_prompt_prints_its_review(site, api):
    add_old_bug(site)
    write(Path.home(), {".codex/AGENTS.md": "Be brief."})
    site.configure(reviewers={"codex": {"prompt": "PROMPT-MARKER", "model": "mock-other"}})
    api.script(shell("git diff main...HEAD"), REVIEW)
    trial = only_trial(site.json("run", "--no-judge"))
    assert (trial["outcome"], trial["usage"]["cost"]) == ("detected", None)
    assert "also read ~/.codex/AGENTS.md" in trial["warnings"][0]
    assert "PROMPT-MARKER" in api.sent and api.requests[0]["model"] == "mock-other"
    assert "+    return total // size" in outputs(api)[0]
    assert_offline_and_unprompted(api)


@pytest.mark.parametrize("found", [True, False])
def test_the_built_in_review_is_scored(site, api, found):
    add_old_bug(site)
    place = {"absolute_file_path": "pages.py", "line_range": {"start": 2, "end": 2}}
    finding = {"title": "[P1] Round up", "body": FINDING, "priority": 1, "confidence_score": 0.9}
    answer = {
        "findings": [finding | {"code_location": place}] * found,
        "overall_correctness": "patch is incorrect" if found else "patch is correct",
        "overall_explanation": "The arithmetic is simpler.",
        "overall_confidence_score": 0.9,
    }
    api.script(shell("git diff main...HEAD"), json.dumps(answer))
    trial = only_trial(
        site.json("run", "--reviewer", "codex", "--no-judge", code=0 if found else 3)
    )
    # With no finding, the program prints only its explanation, which needs a judge.
    assert trial["outcome"] == ("detected" if found else "error")
    assert found or site.read(f"{trial['review']}/review.md") == "The arithmetic is simpler."
    assert [(f["path"], f["line"]) for f in trial["findings"]] == [("pages.py", 2)] * found
    assert "+    return total // size" in outputs(api)[0]
    assert_offline_and_unprompted(api)


@pytest.mark.parametrize("answer", ["", '{"findings": [{"title": "Rou', "I cannot review this."])
def test_a_built_in_review_that_broke_off_is_no_miss(site, api, answer):
    add_bug(site)
    api.script(shell("git diff main...HEAD"), answer)
    assert (
        only_trial(site.json("run", "--reviewer", "codex", "--no-judge", code=3))["outcome"]
        == "error"
    )


@pytest.mark.parametrize("options", [{"prompt": "Review."}, {}])
def test_a_bad_key_stops_the_run(site, api, options):
    add_bug(site)
    site.configure(reviewers={"codex": options})
    api.script({"status": 401})
    run = site.json("run", "--trials", 3, "-j1", "--timeout", 30, code=3)
    assert "401" in run["stopped"]
    assert all(t["error"].startswith("not reviewed") for t in run["cases"][0]["trials"][1:])


def test_a_rate_limit_is_tried_again_and_another_error_is_not(site, api, monkeypatch):
    add_bug(site)
    monkeypatch.setattr(scheduler, "BACKOFF_SECONDS", (0.01, 0.01))
    api.script({"status": 429}, {"status": 400, "text": "The model is retired."}, REVIEW)
    run = site.json("run", "--reviewer", "codex", "--timeout", 30, code=3)
    assert "The model is retired." in only_trial(run)["error"]
    assert len(api.requests) == 2


def test_a_workflows_step_gives_the_prompt_and_model_and_a_later_job_posts_the_answer(site, api):
    add_bug(site)
    site.write({".github/codex/review.md": "PROMPT-MARKER"})
    inputs = {"prompt-file": ".github/codex/review.md", "model": "its-model", "effort": "high"}
    review = {"steps": [agent("codex", prompt="", **inputs)]}
    review["outputs"] = {"said": "${{ steps.agent.outputs.final-message }}"}
    post = {
        "run": 'gh pr comment 1 -b "$TEXT"',
        "env": {"TEXT": "${{ needs.review.outputs.said }}"},
    }
    use(site, of_jobs(review=review, post={"needs": "review", "steps": [post]}), "codex")
    api.script(shell("gh pr diff"), REVIEW)
    assert only_trial(site.json("run", "--no-judge"))["outcome"] == "detected"
    assert "PROMPT-MARKER" in api.sent and "+    return total // size" in outputs(api)[0]
    assert (api.requests[0]["model"], api.requests[0]["reasoning"]["effort"]) == (
        "its-model",
        "high",
    )
