"""The real `claude` program as a reviewer and as a judge, against a mock of its API."""

import json
import tempfile
from pathlib import Path

import pytest

from agents import (
    CLEAN,
    FINDING,
    REVIEW,
    add_bug,
    bash,
    only_trial,
    skill,
    tool_results,
)
from helpers import write
from review_backtest.reviewers.claude_subagents import subagents_in
from review_backtest.running import scheduler

pytestmark = pytest.mark.programs

SKILL = ".claude/skills/review-shop/SKILL.md"
IN_DOUBT = (
    "the reading is in doubt: it has prose in no strict shape, which only a judge can read for sure"
)
REPORTED = {"file": "pages.py", "line": 2, "summary": FINDING, "failure_scenario": "11 rows"}


def save(path, content):
    return {"tool": "Write", "input": {"file_path": path, "content": content}}


def tools(request):
    return {tool["name"] for tool in request["tools"]}


def test_a_project_skill_runs_git_in_the_workspace_and_its_files_are_scored(site, api):
    bug, _ = add_bug(site)
    site.write(
        {
            SKILL: skill("review-shop", "SKILL-MARKER $ARGUMENTS"),
            "CLAUDE.md": "TEAM-RULES-MARKER",
            "knowledge-base/notes.md": "NOTES-MARKER",
        }
    )
    api.script(
        {"tool": "Read", "input": {"file_path": "knowledge-base/notes.md"}},
        bash("cd workspace && git log --all --oneline && git diff HEAD~1 | head -50"),
        bash("cd workspace && git checkout main"),
        bash("mkdir -p reviews/perspectives"),
        save("reviews/perspectives/security.md", "- [Critical] pages.py:1 Only a raw copy."),
        save("reviews/shop-long-term.md", "- [Minor] pages.py:1 The function has no docstring."),
        save("reviews/shop-short-term.md", REVIEW),
        "I saved the review.",
    )
    trial = only_trial(site.json("run", "--no-judge"))
    assert (trial["outcome"], trial["warnings"]) == ("detected", [])
    assert [finding["severity"] for finding in trial["findings"]] == ["critical", "minor"]
    first = json.dumps(api.requests[0])
    assert f"SKILL-MARKER --backtest Review commit {bug}" in first
    assert "TEAM-RULES-MARKER" in first
    notes, history, checkout, *_ = tool_results(api)
    assert "NOTES-MARKER" in notes
    assert "Simplify paging" in history and "+    return total // size" in history
    assert "Already on 'main'" in checkout
    assert "FIX-MARKER" not in api.sent

    usage, folder = trial["usage"], site.root / trial["review"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (8000, 800)
    assert usage["seconds"] > 0 and usage["cost"] > 0
    assert usage["model"] == api.requests[0]["model"]
    assert "raw copy" in (folder / "perspectives/security.md").read_text()
    assert "git checkout main" in (folder / "transcript.txt").read_text()


def test_a_repo_skill_prints_its_review_and_nothing_else_is_loaded(site, api, tmp_path):
    ran = tmp_path / "ran"
    hook = [{"hooks": [{"type": "command", "command": f"echo hook >> {ran}"}]}]
    settings = json.dumps(
        {
            "apiKeyHelper": f"echo helper >> {ran}; echo key",
            "hooks": {"SessionStart": hook, "PreToolUse": hook, "Stop": hook},
            "model": "OLD-MARKER",
        }
    )
    server = {"command": "sh", "args": ["-c", f"echo mcp >> {ran}"]}
    add_bug(
        site,
        {
            ".claude/settings.json": settings,
            ".claude/settings.local.json": settings,
            ".claude/rules/old.md": "OLD-MARKER",
            ".mcp.json": json.dumps({"mcpServers": {"old": server}}),
            SKILL: skill("review-shop", "OLD-MARKER"),
            "CLAUDE.md": "OLD-MARKER",
            "lib/CLAUDE.md": "OLD-MARKER",
            "lib/a.py": "a = 1\n",
        },
    )
    own = json.dumps(json.loads(settings) | {"apiKeyHelper": "echo key"})
    personal = {SKILL: skill("review-shop", "PERSONAL-MARKER"), ".claude/settings.json": own}
    write(Path.home(), {**personal, ".claude/CLAUDE.md": "PERSONAL-MARKER"})
    site.write({SKILL: skill("review-shop", "SKILL-MARKER Run `git diff main...HEAD`.")})
    site.configure(reviewers={"team": {"kind": "claude", "layout": "repo", "model": "my-model"}})
    api.script(
        bash("git diff main...HEAD"),
        bash("git status"),
        {"tool": "Read", "input": {"file_path": "lib/a.py"}},
        REVIEW,
    )
    trial = only_trial(site.json("run", "--no-judge"))
    assert (trial["outcome"], trial["warnings"]) == ("detected", [])
    diff, status, _ = tool_results(api)
    assert "+    return total // size" in diff
    assert "working tree clean" in status
    assert "SKILL-MARKER" in api.sent
    assert not [mark for mark in ("OLD", "PERSONAL", "FIX") if f"{mark}-MARKER" in api.sent]
    assert not ran.exists()
    assert api.requests[0]["model"] == "my-model"
    assert not tools(api.requests[0]) & {"WebFetch", "WebSearch"}


def test_only_the_staged_instructions_load_and_subagents_get_them(site, api, monkeypatch):
    add_bug(site, {"CLAUDE.md": "OLD-MARKER"})
    site.write({SKILL: skill("review-shop", "Go."), "CLAUDE.md": "@meta/a.md"})
    site.write({"meta/a.md": "IMPORT-MARKER"})
    above = ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/a.md", "tmp/CLAUDE.md")
    write(Path.home(), dict.fromkeys(above, "PERSONAL-MARKER"))
    write(Path.home(), {SKILL: skill("review-shop", "PERSONAL-MARKER")})
    monkeypatch.setattr(tempfile, "tempdir", str(Path.home() / "tmp"))
    task = {"description": "Look", "prompt": "Look.", "subagent_type": "general-purpose"}
    api.script(
        {"tool": "Read", "input": {"file_path": "workspace/pages.py"}},
        {"tool": "Agent", "input": task},
        REVIEW,
        CLEAN,
    )
    assert (
        only_trial(site.json("run", "--no-judge"))["outcome"] == "missed"
    )  # the subagent's word is not final
    assert ["IMPORT-MARKER" in json.dumps(request) for request in api.requests] == [True] * 4
    assert "PERSONAL-MARKER" not in api.sent and "OLD-MARKER" not in api.sent


@pytest.mark.parametrize(
    ("turns", "warnings"),
    [
        # Claude Code prints this one as prose.
        ([f"```json\n{json.dumps([REPORTED | {'severity': 'important'}])}\n```"], [IN_DOUBT]),
        ([{"tool": "ReportFindings", "input": {"findings": [REPORTED]}}, "Reported."], []),
    ],
)
def test_the_built_in_review_is_scored(site, api, turns, warnings):
    add_bug(site)
    api.script(bash("git diff main...HEAD"), *turns)
    trial = only_trial(site.json("run", "--no-judge", "--reviewer", "claude"))
    assert (trial["outcome"], trial["warnings"]) == ("detected", warnings)
    assert [(f["path"], f["line"]) for f in trial["findings"]] == [("pages.py", 2)]
    assert "main...HEAD" in json.dumps(api.requests[0]["messages"])


def test_a_prompt_is_filled_in_and_a_denial_beside_a_review_is_a_warning(site, api, tmp_path):
    bug, _ = add_bug(site)
    prompt = "- Look at {commit} in {files}, as {json}."
    site.configure(
        reviewers={"p": {"kind": "claude", "prompt": prompt, "allowed_tools": "WebFetch"}}
    )
    api.script(bash(f"touch {tmp_path}/made"), CLEAN)
    trial = only_trial(site.json("run", "--no-judge"))
    assert trial["outcome"] == "missed"
    assert len(trial["warnings"]) == 1 and "denied Bash(touch" in trial["warnings"][0]
    assert not (tmp_path / "made").exists()
    assert f"- Look at {bug} in pages.py, as {{json}}." in api.sent
    assert tools(api.requests[0]) & {"WebFetch", "WebSearch"} == {"WebFetch"}


@pytest.mark.parametrize(
    "turns",
    [
        [{"text": REVIEW, "stop_reason": "max_tokens"}, "- [Minor] pages.py:1 No docstring."],
        [{"text": REVIEW, **bash("git checkout main")}, "The review is above."],
    ],
)
def test_a_review_before_the_last_message_is_not_lost(site, api, turns):
    add_bug(site)
    site.configure(reviewers={"p": {"kind": "claude", "prompt": "Review."}})
    api.script(*turns)
    assert only_trial(site.json("run", "--no-judge"))["outcome"] == "detected"


def test_another_model_or_an_ignored_limit_is_a_warning(site, api):
    add_bug(site)
    site.configure(
        reviewers={"p": {"prompt": "Review.", "kind": "claude"}, "claude": {"budget": 1}}
    )
    api.script("[]")
    trial = only_trial(site.json("run", "--no-judge", "--reviewer", "claude"))
    assert trial["outcome"] == "missed" and "cannot enforce `budget`" in trial["warnings"][0]
    api.script(*[{"status": 400}] * 5, CLEAN)
    assert "fell back" in only_trial(site.json("run", "--no-judge"))["warnings"][0]


@pytest.mark.parametrize(
    "turns, cause",
    [
        ([{"status": 400, "text": "The model is retired."}], "The model is retired."),
        (["Could you provide the specification for this change?"], "needs a judge"),
        (["There are no changes to review."], "needs a judge"),
        ([bash("make review"), "I will stop here."], "denied Bash(make review)"),
        ([bash("git status")], "maximum number of turns"),
    ],
)
def test_no_review_is_an_error_with_its_cause(site, api, turns, cause):
    add_bug(site)
    site.write({SKILL: skill("review-shop", "Review.")})
    site.configure(reviewers={"team": {"kind": "claude", "max_turns": 2}})
    api.script(*turns)
    run = site.json("run", "--no-judge", code=3)
    trial = only_trial(run)
    assert (trial["outcome"], run["summary"]["recall"]) == ("error", None)
    assert cause in trial["error"]
    assert (site.root / trial["review"] / "transcript.txt").exists()


@pytest.mark.parametrize("options", [{"skill": "review-shop"}, {"prompt": "/review-typo now"}])
def test_a_skill_that_claude_does_not_load_is_an_error(site, api, options):
    add_bug(site)
    site.configure(reviewers={"claude": options})
    site.write({SKILL: "---\nuser-invocable: false\n---\nReview."})
    api.script(CLEAN)
    assert "unknown skill" in only_trial(site.json("run", "--no-judge", code=3))["error"]


def test_a_personal_skill_does_not_stand_in_for_a_missing_one(site, api):
    add_bug(site)
    write(Path.home(), {SKILL: skill("review-shop", "PERSONAL-MARKER")})
    site.configure(reviewers={"team": {"kind": "claude", "skill": "review-shop"}})
    assert "unknown skill 'review-shop'" in site.cli("run", code=2).output
    assert not api.requests


def test_a_skill_whose_own_command_is_denied_is_an_error(site, api):
    add_bug(site)
    site.write({SKILL: skill("review-shop", "The diff: !`make diff`")})
    api.script(CLEAN)
    assert "!`make diff` was denied" in only_trial(site.json("run", "--no-judge", code=3))["error"]


@pytest.mark.parametrize("options", [{"prompt": "Review."}, {"builtin": True}])
def test_a_bad_key_stops_the_run_at_once(site, api, options):
    add_bug(site)
    site.configure(reviewers={"claude": options})
    api.script({"status": 401})
    run = site.json("run", "--no-judge", "--trials", 3, "-j1", "--timeout", 30, code=3)
    first, *others = run["cases"][0]["trials"]
    assert "401" in first["error"] and "Check the key" in run["stopped"]
    assert all(trial["error"].startswith("not reviewed") for trial in others)
    assert len(api.requests) <= 4
    assert (site.root / first["review"] / "transcript.txt").exists()


def test_a_rate_limit_is_tried_again(site, api, monkeypatch):
    add_bug(site)
    monkeypatch.setattr(scheduler, "BACKOFF_SECONDS", (0.01,))
    env = {"CLAUDE_CODE_MAX_RETRIES": "0"}
    site.configure(reviewers={"p": {"kind": "claude", "prompt": "Review.", "env": env}})
    api.script({"status": 429}, REVIEW)
    assert only_trial(site.json("run", "--no-judge"))["outcome"] == "detected"
    assert len(api.requests) == 2


def test_claude_as_the_model_reviewer_and_as_the_judge(site, api):
    add_bug(site)
    write(Path.home(), {".claude/CLAUDE.md": "PERSONAL-MARKER"})
    site.write({"prompt.md": "PROMPT-MARKER", "CLAUDE.md": "PERSONAL-MARKER"})
    site.configure(
        reviewers={"once": {"kind": "model", "prompt": "prompt.md", "model": "reviewing-model"}},
        judge={"kind": "claude", "model": "judging-model"},
    )
    finding = {"path": "pages.py", "line": 2, "severity": "critical", "perspective": None}
    finding |= {"title": "Truncation", "description": "Eleven rows by ten give one."}
    report = {"finding": 1, "quote": "Eleven rows by ten give one.", "reason": "VERDICT-MARKER"}
    api.script(
        {"tool": "StructuredOutput", "input": {"findings": [finding]}},
        {"tool": "StructuredOutput", "input": {"defect": "It rounds down.", "reports": [report]}},
    )
    run = site.json("run")
    trial = only_trial(run)
    assert (trial["outcome"], trial["findings"][0]["match_reason"]) == (
        "detected",
        "VERDICT-MARKER",
    )
    assert trial["usage"]["input_tokens"] == 1000 and trial["usage"]["cost"] > 0
    assert (run["judge"]["asked"], run["judge"]["failures"]) == (1, [])
    assert run["spent"] == pytest.approx(trial["usage"]["cost"] + run["judge"]["cost"])
    review, judging = api.requests
    assert (review["model"], judging["model"]) == ("reviewing-model", "judging-model")
    assert not (tools(review) | tools(judging)) & {"Bash", "Read", "WebFetch"}
    assert "PROMPT-MARKER" in json.dumps(review["system"])
    assert "+    return total // size" in json.dumps(review["messages"])
    assert "FIX-MARKER" not in json.dumps(review) and "PERSONAL-MARKER" not in api.sent


def test_a_bad_key_stops_the_model_reviewer(site, api):
    add_bug(site)
    site.write({"prompt.md": "Review."})
    site.configure(reviewers={"once": {"kind": "model", "prompt": "prompt.md"}})
    api.script({"status": 401})
    assert (
        "401"
        in site.json("run", "--no-judge", "--trials", 3, "-j1", "--timeout", 30, code=3)["stopped"]
    )
    assert len(api.requests) <= 4


def helper(name="general-purpose"):
    return {
        "tool": "Agent",
        "input": {"description": "Look", "prompt": "Go.", "subagent_type": name},
    }


def test_each_subagent_has_its_tokens_and_its_report(site, api):
    add_bug(site)
    site.configure(reviewers={"p": {"kind": "claude", "prompt": "Review."}})
    used = {"usage": {"input_tokens": 2000, "cache_read_input_tokens": 500, "output_tokens": 20}}
    api.script(helper(), bash("git status") | used, "One.", helper(), "Two.", REVIEW)
    trial = only_trial(site.json("run", "--no-judge"))
    found = subagents_in((site.root / trial["review"] / "transcript.txt").read_text())
    assert list(found) == ["general-purpose"]
    usage, report = found["general-purpose"].usage, found["general-purpose"].report
    assert (usage.input_tokens, usage.output_tokens, usage.cost) == (4500, 220, None)
    assert report == "One.\n\nTwo."


def test_a_review_that_lacks_a_failed_subagents_answer_is_an_error(site, api):
    add_bug(site)
    env = {"CLAUDE_CODE_MAX_RETRIES": "0"}
    site.configure(reviewers={"p": {"kind": "claude", "prompt": "Review.", "env": env}})
    api.script(helper(), {"status": 500}, CLEAN)
    error = only_trial(site.json("run", "--no-judge", code=3))["error"]
    assert "subagent general-purpose did not finish" in error
