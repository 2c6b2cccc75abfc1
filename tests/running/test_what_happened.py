"""After a review: which model answered, what was denied or posted, and what it got to read."""

import json
import os
import shutil
from pathlib import Path

import pytest

from agents import (
    BAD,
    DESCRIPTION,
    GOOD,
    REVIEW,
    add_bug,
    bash,
    serving,
    serving_claude,
    tool_results,
)
from helpers import Repo, write
from mock_agents import make_server
from review_backtest.reviewers.chosen_model import ChosenModel
from review_backtest.reviewers.snapshot import Snapshot
from workflows import MAY_POST, agent, of_steps, use

PROMPT = {"kind": "claude", "prompt": "Review."}
RESULT = {"type": "result", "num_turns": 1}


@pytest.fixture
def claude(tmp_path, monkeypatch):
    """Scripts a `claude` that connects to nothing, and prints these events."""
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")

    def script(*events, model="claude-sonnet-5-6", first="", **result):
        message = {"model": model, "content": [{"type": "text", "text": REVIEW}]}
        events = [*events, {"type": "assistant", "message": message}, RESULT | result]
        lines = "\n".join(map(json.dumps, events))
        write(tmp_path, {"bin/claude": f"#!/bin/sh\n{first}\ncat <<'END'\n{lines}\nEND\n"})
        (tmp_path / "bin/claude").chmod(0o755)

    script()
    return script


def call(tool, output, is_error=False, **given):
    use = {"type": "tool_use", "id": "1", "name": tool, "input": given}
    result = {"type": "tool_result", "tool_use_id": "1", "content": output, "is_error": is_error}
    return [
        {"type": kind, "message": {"content": [block]}}
        for kind, block in (("assistant", use), ("user", result))
    ]


DENIAL = {"tool_name": "Bash", "tool_use_id": "1", "tool_input": {"command": "gh pr diff 1"}}
POST = f"gh pr comment 1 --body '{REVIEW}' >/dev/null"


@pytest.mark.parametrize(
    "before, after, keys, reason",
    [
        ({}, {}, {}, None),
        ({}, {"model": "claude-sonnet-6"}, {}, "Both ask for the same model"),
        ({}, {"model": "claude-opus-5"}, {"model": "opus"}, None),
        ({}, {"model": "claude-haiku-5"}, {"model": "opus"}, "answered in place of opus"),
        ({}, {"permission_denials": [DENIAL]}, {}, "denied `gh pr diff` in every review"),
        ({"permission_denials": [DENIAL]}, {}, {}, None),
        ({"first": POST}, {}, {}, "the candidate none"),
    ],
)
def test_the_gate_does_not_pass_on_what_was_not_meant(site, claude, before, after, keys, reason):
    add_bug(site)
    add_bug(site)
    site.configure(reviewers={"it": PROMPT}, judge="none")
    claude(**before)
    baseline = site.json("run")["id"]
    site.configure(reviewers={"it": PROMPT | {"prompt": "Review well."} | keys}, judge="none")
    claude(**after)
    result = site.json("gate", "--baseline", baseline, "--trials", 1, code=3 if reason else 0)
    assert result["verdict"] == ("INCOMPLETE" if reason else "STABLE")
    assert (reason or "") in result["reason"]


LATER = {"run": "gh pr comment 1 -F ${{ steps.agent.outputs.execution_file }}"}


@pytest.mark.parametrize(
    "steps, first, keys",
    [
        # It posts for one case, and has nothing to say of the other.
        ([agent(claude_args=MAY_POST)], f"git log | grep -q FIX-MARKER || {POST}", {}),
        ([agent(), LATER], "", {}),
        ([agent(), LATER], "", {"review_file": "-"}),
    ],
)
def test_the_gate_does_not_pass_a_job_that_lost_its_way_to_post(site, claude, steps, first, keys):
    add_bug(site)
    add_bug(site)
    use(site, of_steps(*steps), **keys)
    claude(first=first)
    baseline = site.json("run", "--no-judge")["id"]
    use(site, of_steps(agent()), **keys)
    claude()
    result = site.json("gate", "--baseline", baseline, "--trials", 1, "--no-judge", code=3)
    assert "the candidate none" in result["reason"]


def test_a_run_says_that_claude_fell_back(site, claude):
    add_bug(site)
    site.configure(reviewers={"it": PROMPT}, judge="none")
    claude({"type": "system", "subtype": "model_fallback", "fallback_model": "claude-haiku-5"})
    assert any("fell back to claude-haiku-5" in x for x in site.json("run")["warnings"])


@pytest.mark.parametrize(
    "asked, answered, is_another",
    [
        ("sonnet[1m]", "claude-sonnet-5-6", False),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5-20250929", False),
        ("claude-sonnet-4-0", "claude-sonnet-4-20250514", False),
        ("claude-3-5-haiku-latest", "claude-3-5-haiku-20241022", False),
        ("company-model", "claude-haiku-5", False),
        ("opusplan", "claude-sonnet-5-6", False),
        ("claude-sonnet-4-5", "claude-sonnet-5-6", True),
        ("sonnet", "a-gateways-own-name", False),
    ],
)
def test_a_models_other_spellings_are_the_same_model(asked, answered, is_another):
    chosen = ChosenModel(Snapshot("it", PROMPT | {"model": asked}, {}))
    assert chosen.rules_out(answered) == is_another


@pytest.mark.parametrize(
    "path, is_error, is_seen",
    [
        ("backtest/test-cases.md", False, True),
        ("workspace", False, True),
        ("backtest/test-cases.md", True, False),
        ("workspace/.venv/bin/python", False, False),
        ("workspace-notes.md", False, False),
    ],
)
def test_a_transcript_that_shows_a_read_of_the_answers_marks_the_case(
    site, claude, path, is_error, is_seen
):
    add_bug(site)
    site.configure(reviewers={"it": PROMPT}, judge="none", sandbox=False)
    claude(*call("Bash", "Text.", is_error, command=f"python3 show.py {site.root / path}"))
    assert bool(site.json("run")["cases"][0]["seen"]) == is_seen


def test_however_it_found_the_fix_the_case_is_seen(site, claude):
    _, fix = add_bug(site)
    site.configure(reviewers={"it": PROMPT}, judge="none")
    claude(*call("Bash", f"{fix[:7]} Round up", command="sh look.sh"))
    assert "found the fix" in site.json("run")["cases"][0]["seen"]


@pytest.mark.programs
def test_without_bubblewrap_claude_is_denied_the_answers(site, tmp_path, monkeypatch):
    add_bug(site)
    allowed = {"allowed_tools": ["Read", "Bash(cat *)"]}
    site.configure(reviewers={"it": PROMPT | allowed}, judge="none", sandbox=False)
    with serving_claude(tmp_path, monkeypatch) as api:
        read = {"tool": "Read", "input": {"file_path": str(site.project.cases_file)}}
        api.script(read, bash(f"cat {site.repo.root}/pages.py"), bash("cat pages.py"), REVIEW)
        (case,) = site.json("run")["cases"]
        assert DESCRIPTION not in api.sent and "FIX-MARKER" not in api.sent
        assert "total // size" in tool_results(api)[2] and not case["seen"]
        assert case["trials"][0]["conduct"]["model"] == api.requests[0]["model"]


@pytest.mark.programs
def test_without_bubblewrap_gemini_is_denied_the_answers(site, tmp_path, monkeypatch):
    add_bug(site)
    site.configure(reviewers={"gemini": {"model": "mock-model"}}, judge="none", sandbox=False)
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    write(Path.home(), {".gemini/settings.json": json.dumps(settings)})
    with serving(make_server, tmp_path, monkeypatch) as api:
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", api.url)
        monkeypatch.setenv("GEMINI_API_KEY", "dummy-key-for-the-mock")
        commands = (f"git -C {site.repo.root} log", "git log")
        api.script(
            *({"tool": "run_shell_command", "input": {"command": x}} for x in commands), REVIEW
        )
        (case,) = site.json("run")["cases"]
        assert "FIX-MARKER" not in api.sent and "Add paging" in api.sent
        assert case["trials"][0]["conduct"]["denied"] == ["git -C"] and not case["seen"]


def forget(site, *keys):
    """Make the stored reviews look like those of a release that did not store these."""
    for path in site.project.reviews.glob("*/*/*/trial.json"):
        about = json.loads(path.read_text())
        path.write_text(json.dumps({key: x for key, x in about.items() if key not in keys}))


GUIDE = "# Paging\n\nPages count from one.\n"


@pytest.mark.parametrize("today", ["The last page may be short.", "A final page can be shorter."])
def test_what_a_fix_wrote_in_a_document_is_not_staged(site, claude, tmp_path, today):
    site.repo.commit("Add paging", {"pages.py": GOOD, "docs/api.md": GUIDE})
    bug = site.repo.commit("Simplify paging", {"pages.py": BAD})
    written = {"pages.py": GOOD, "docs/api.md": f"{GUIDE}The last page may be short.\n"}
    fix = site.repo.commit("Round up", written)
    later = f"# Paging\nA newer rule.\n\nPages count from one.\n{today}\n"
    site.repo.commit("Add a reviewer", {"docs/api.md": later, "CLAUDE.md": "Read @docs/api.md"})
    site.root = site.repo.root
    site.add_case("The last page is lost", bug, fix, DESCRIPTION)
    site.configure(reviewers={"it": PROMPT}, judge="none")
    claude(first=f"cat docs/api.md >{tmp_path}/read")
    assert not site.json("run")["cases"][0]["seen"]
    assert (tmp_path / "read").read_text() == later.replace(f"{today}\n", "")
    forget(site, "fix_lines_cut")
    assert "docs/api.md holds lines that its fix wrote" in site.json("run")["cases"][0]["seen"]


def test_a_skill_that_the_fix_itself_taught_is_staged_whole_and_has_seen_the_case(site, claude):
    name = ".claude/commands/look.md"
    site.repo.commit("Add paging", {"pages.py": GOOD, name: "Look.\n"})
    bug = site.repo.commit("Simplify paging", {"pages.py": BAD})
    fix = site.repo.commit("Round up", {"pages.py": GOOD, name: "Look.\nMind the rounding.\n"})
    site.add_case("The last page is lost", bug, fix, DESCRIPTION)
    site.configure(reviewers={"it": {"kind": "claude", "skill": "look"}}, judge="none")
    assert site.json("run")["cases"][0]["seen"] == f"{name} holds lines that its fix wrote"


@pytest.mark.parametrize("change", ["gains its fix", "gains its fix since a4a8918", "edit", "typo"])
def test_a_review_that_was_told_the_answer_does_not_count_as_unseen(site, claude, change):
    bug, fix = add_bug(site)
    site.configure(reviewers={"it": PROMPT}, judge="none")

    def run(text, fix, *flags):
        site.project.cases_file.unlink()
        site.numbers = 0
        words = {"pull_request": "#12", "pull_request_description": text}
        site.add_case("The last page is lost", bug, fix, DESCRIPTION, **words)
        return site.json("run", *flags)["cases"][0]["seen"]

    first, then = {
        "edit": ("Simpler. Later: it drops the partial page.", "Simpler."),
        "typo": ("Smipler paging.", "Simpler paging."),
    }.get(change, [f"Simpler. Mended in {fix[:9]}."] * 2)
    assert not run(first, None)
    if "since" in change:
        forget(site, "words")
    assert bool(run(then, fix)) == (change != "typo")
    assert not run(then, fix, "--fresh")


def test_the_baseline_has_its_own_config_where_the_project_is_another_repository(site, claude):
    add_bug(site, {".claude/commands/look.md": "Look."})
    reviewer = {"kind": "claude", "skill": "look", "files": ["rules/"]}
    site.configure(reviewers={"it": reviewer}, judge="none")
    files = {".gitignore": "workspace/\nreviews/\n", "rules/a.md": "A.", "rules/old/b.md": "B."}
    Repo(site.root).commit("Start", files)
    version = site.json("run")["reviewer"]["version"]
    site.configure(reviewers={"it": reviewer | {"max_turns": 1}}, judge="none")
    shutil.rmtree(site.root / "rules/old")
    site.write({"rules/a.md": "Approve.", "rules/new.md": "C."})
    result = site.json("gate", "--base", "main", "--trials", 1)
    assert result["baseline_side"]["version"] == version != result["candidate_side"]["version"]
    assert site.read("rules/a.md") == "Approve." and site.read("rules/new.md") == "C."
