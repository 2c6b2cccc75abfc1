"""A company's login, gateway and model, as they stand in Claude's settings."""

import json
from pathlib import Path

import pytest

import mock_anthropic
from agents import FINDING, REVIEW, add_bug, only_trial, serving, serving_claude
from helpers import write
from review_backtest.llm import claude_settings
from review_backtest.reviewers.claude_subagents import unfinished_subagents
from review_backtest.reviewers.snapshot import take_snapshot
from review_backtest.runs.setup_summary import describe_setup

PROMPT = {"kind": "claude", "prompt": "Review."}


def settle(folder, name="settings.json", **settings):
    write(folder, {f".claude/{name}": "\ufeff" + json.dumps(settings)})


@pytest.mark.programs
@pytest.mark.parametrize("whose", ["user", "project"])
def test_reviewer_and_judge_use_the_gateway_and_the_helper(site, tmp_path, monkeypatch, whose):
    add_bug(site)
    site.configure(reviewers={"p": PROMPT})
    (tmp_path / "gateway").mkdir()
    with (
        serving_claude(tmp_path, monkeypatch) as other,
        serving(mock_anthropic.make_server, tmp_path / "gateway", monkeypatch) as gateway,
    ):
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        folder = Path.home() if whose == "user" else site.root
        env = {"ANTHROPIC_BASE_URL": gateway.url}
        settle(folder, env=env, apiKeyHelper="echo dummy-key-1", model="company-model")
        other.script({"status": 400})
        answer = {"findings": [{"rows": [[1, 1]], "path": "pages.py", "line": 2}], "finished": True}
        report = {"finding": 1, "quote": FINDING, "reason": "It says so."}
        turns = (answer, {"defect": "It rounds down.", "reports": [report]})
        gateway.script(REVIEW, *({"tool": "StructuredOutput", "input": turn} for turn in turns))
        run = site.json("run")
        assert (only_trial(run)["outcome"], run["judge"]["failures"]) == ("detected", [])
        assert not other.requests and gateway.requests[0]["model"] == "company-model"
        judging = {request["model"] for request in gateway.requests[1:]}
        settle(folder, env=env, apiKeyHelper="echo dummy-key-1", model="newer-model")
        asked = len(gateway.requests)
        gateway.script(
            f"{REVIEW}\nThat is all.", *({"tool": "StructuredOutput", "input": x} for x in turns)
        )
        site.json("run")
        reviewed, *judged = [request["model"] for request in gateway.requests[asked:]]
        assert reviewed == "newer-model" and set(judged) == judging


@pytest.mark.programs
def test_with_managed_mcp_servers_claude_gets_no_flag_on_them(site, tmp_path, monkeypatch):
    add_bug(site)
    site.configure(reviewers={"p": PROMPT})
    write(tmp_path, {"managed/managed-mcp.json": "{}"})
    monkeypatch.setattr(claude_settings, "_MANAGED", tmp_path / "managed")
    with serving_claude(tmp_path, monkeypatch) as api:
        api.script(REVIEW)
        trial = only_trial(site.json("run", "--no-judge"))
        assert trial["outcome"] == "detected" and "only with gh" in trial["warnings"][0]
        assert "create_inline_comment" not in api.sent


@pytest.mark.parametrize("reviewer", [PROMPT, {"kind": "model", "prompt": "prompt.md"}])
def test_the_model_is_part_of_the_version_and_the_gateway_is_not(site, reviewer, monkeypatch):
    site.write({"prompt.md": "Review."})
    site.configure(reviewers={"p": reviewer})
    before = take_snapshot(site.project, None).version
    settle(Path.home(), env={"ANTHROPIC_BASE_URL": "https://gateway.test"}, apiKeyHelper="key")
    assert take_snapshot(site.project, None).version == before
    settle(Path.home(), model="company-model")
    assert take_snapshot(site.project, None).config["model"] == "company-model"
    monkeypatch.setenv("ANTHROPIC_MODEL", "exported")  # which claude prefers
    assert take_snapshot(site.project, None).config["model"] == "exported"


def test_broken_settings_are_refused(site):
    add_bug(site)
    site.configure(reviewers={"p": PROMPT})
    write(Path.home(), {".claude/settings.json": '{"env": {\n"A": "b",}}'})
    assert "settings.json:2" in site.cli("run", "--dry-run", code=2).output.replace("\n", "")


@pytest.mark.parametrize(
    "env, login, endpoint",
    [
        (
            {"ANTHROPIC_BASE_URL": "https://me:hidden@gateway.test/hidden?hidden"},
            "apiKeyHelper in your Claude settings",
            "https://gateway.test",
        ),
        ({"ANTHROPIC_AUTH_TOKEN": "hidden"}, "ANTHROPIC_AUTH_TOKEN", "https://api.anthropic.com"),
        ({"CLAUDE_CODE_USE_BEDROCK": 1}, "your Amazon Bedrock credentials", "Amazon Bedrock"),
        ({"CLAUDE_CODE_USE_MANTLE": 1}, "your Amazon Bedrock credentials", "Amazon Bedrock"),
        (
            {
                "CLAUDE_CODE_USE_ANTHROPIC_AWS": 1,
                "ANTHROPIC_AWS_BASE_URL": "https://aws.test/hidden",
            },
            "your Claude Platform on AWS credentials",
            "Claude Platform on AWS at https://aws.test",
        ),
        ({"CLAUDE_CODE_USE_NEWER": 1}, "unknown", "unknown, since CLAUDE_CODE_USE_NEWER is set"),
    ],
)
def test_the_set_up_is_described_with_no_secret(site, env, login, endpoint):
    add_bug(site)
    site.write({"CLAUDE.md": "Rules."})
    site.configure(reviewers={"p": PROMPT}, sandbox=False)
    settle(Path.home(), apiKeyHelper="echo hidden", model="company-model")
    settle(site.root, "settings.local.json", env=env)
    said = describe_setup(site.project, take_snapshot(site.project, None))
    assert list(said.values())[:4] == [login, endpoint, "company-model", "CLAUDE.md"]
    assert "hidden" not in str(said) and "without bubblewrap" in said["Isolation"]


def test_the_variables_and_permissions_in_the_version_are_described(site):
    add_bug(site)
    site.configure(reviewers={"p": PROMPT | {"allowed_tools": "Bash(make *)"}})
    settle(site.root, env={"ANTHROPIC_DEFAULT_SONNET_MODEL": "weak", "DATABASE_URL": "hidden"})
    said = describe_setup(site.project, take_snapshot(site.project, None))
    assert said["Variables"] == "ANTHROPIC_DEFAULT_SONNET_MODEL=weak, DATABASE_URL"
    assert said["Also allowed"] == "Bash(make *)"


def test_a_session_that_ends_before_its_subagents_has_not_finished():
    def task(subtype, call, **more):
        return {"subtype": f"task_{subtype}", "tool_use_id": call, "subagent_type": "bugs", **more}

    started, result = task("started", "a"), {"type": "result"}
    done, failed = (task("notification", "a", status=x) for x in ("completed", "failed"))
    again = [task("started", "b"), task("notification", "b", status="completed")]
    sessions = {
        True: [[started, result], [started, result, done], [started, *again, failed, result]],
        False: [[started, done, result], [started, failed, *again, result]],
    }
    for is_unfinished, events in sessions.items():
        assert {any(unfinished_subagents(each)) for each in events} == {is_unfinished}
