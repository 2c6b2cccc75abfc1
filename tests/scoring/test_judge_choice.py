"""The judge goes where the reviewer goes, in every command."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from pydantic import BaseModel

from agents import REVIEW, add_bug
from helpers import write
from review_backtest.llm.port import Prompt
from review_backtest.scoring.judge_choice import choose_judge, default_judge, open_judge

GATEWAY = "https://gateway.test"
TEAM = {"kind": "claude", "prompt": "Review.", "env": {"ANTHROPIC_BASE_URL": GATEWAY}}
# It connects to nothing. As a judge it notes where it was to go, and gives no answer.
CLAUDE = """#!/bin/sh
case "$*" in *--json-schema*) echo "${{ANTHROPIC_BASE_URL:-default}}" >>{log}; exit 1;; esac
cat <<'END'
{events}
END
"""


@pytest.fixture
def judged_at(site, tmp_path, monkeypatch):
    """Gives the endpoints of the judge's calls since it was last asked."""
    add_bug(site)
    log = tmp_path / "judged"
    said = {"type": "assistant", "message": {"content": [{"type": "text", "text": REVIEW}]}}
    events = "\n".join(map(json.dumps, [said, {"type": "result", "num_turns": 1}]))
    write(tmp_path, {"bin/claude": CLAUDE.format(log=log, events=events), "judged": ""})
    (tmp_path / "bin/claude").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")

    def endpoints():
        found = set(log.read_text().split())
        log.write_text("")
        return found

    return endpoints


def test_without_stored_reviews_compare_takes_todays_gateway_or_asks_nothing(site, judged_at):
    site.configure(reviewers={"team": TEAM})
    runs = [site.json("run")["id"] for _ in range(2)]
    assert judged_at() == {GATEWAY}
    shutil.rmtree(site.root / "reviews")
    site.cli("compare", *runs)
    assert judged_at() == {GATEWAY}
    site.configure(reviewers={"lint": {"kind": "ruff"}})
    said = " ".join(site.cli("compare", *runs).output.split())
    assert not judged_at() and "not known where its code may be sent" in said


@pytest.mark.parametrize("judge", ["auto", {"kind": "claude", "model": "sonnet"}])
@pytest.mark.parametrize("exported", [GATEWAY, "https://exported.test"])
def test_the_reviewers_gateway_beats_all_other_settings(
    site, judged_at, monkeypatch, judge, exported
):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", exported)
    personal = {"env": {"ANTHROPIC_BASE_URL": "https://personal.test"}}
    write(Path.home(), {".claude/settings.json": json.dumps(personal)})
    site.configure(reviewers={"team": TEAM}, judge=judge)
    site.cli("run")
    assert judged_at() == {GATEWAY}


def test_a_named_judge_keeps_a_server_of_its_own(site, judged_at):
    site.configure(
        reviewers={"team": TEAM}, judge={"kind": "claude", "base_url": "http://own.test"}
    )
    site.cli("run")
    assert judged_at() == {"http://own.test"}


@pytest.mark.parametrize(
    "backend, kind", [("claude", "claude"), ("anthropic", "claude"), ("openai", "openai")]
)
def test_a_named_judge_goes_to_a_model_reviewers_server(site, backend, kind):
    site.write({"prompt.md": "Review."})
    once = {"kind": "model", "prompt": "prompt.md", "backend": backend}
    once |= {"base_url": GATEWAY, "api_key_env": "TEAM_KEY"}
    site.configure(reviewers={"once": once}, judge={"kind": kind, "model": "big"})
    config = default_judge(site.project).config
    assert (config.base_url, config.api_key_env, config.model) == (GATEWAY, "TEAM_KEY", "big")
    site.configure(reviewers={"once": once}, judge={"kind": kind, "api_key_env": "OTHER_KEY"})
    choice = default_judge(site.project)
    assert "`base_url`" in choice.doubt and not choice.config.base_url


def test_a_named_judge_goes_through_a_commands_gateway(site, judged_at):
    env = TEAM["env"] | {"OWN": "1"}
    script = {"kind": "command", "run": f"echo '{REVIEW.strip()}'", "env": env}
    site.configure(reviewers={"script": script}, judge="claude")
    site.cli("run")
    assert judged_at() == {GATEWAY} and "OWN" not in default_judge(site.project).env


def test_a_named_judge_is_not_asked_while_the_reviewer_cannot_be_read(site):
    site.configure(reviewers={"ci": {"kind": "claude", "workflow": "gone.yml"}}, judge="claude")
    assert "gone.yml" in default_judge(site.project).doubt


def test_a_gateway_that_changed_makes_two_versions_and_none_is_passed_by(site, judged_at):
    site.repo.commit("Add settings", {".claude/settings.json": "{}", ".gitignore": "reviews/\n"})
    shutil.move(site.root / "backtest", site.repo.root)
    site.root = site.repo.root
    site.configure(reviewers={"team": {"kind": "claude", "prompt": "Review."}}, judge="none")

    def gate_with(url, code=0):
        site.write({".claude/settings.json": json.dumps({"env": {"ANTHROPIC_BASE_URL": url}})})
        return site.json("gate", "--base", "HEAD", "--trials", 1, code=code)

    assert "past today's gateway" in gate_with(GATEWAY, code=3)["reason"]
    site.repo.commit("Use a gateway")
    result = gate_with("https://cheaper.test")
    assert result["baseline_side"]["version"] != result["candidate_side"]["version"]


class Nothing(BaseModel):
    pass


def test_on_a_server_of_ones_own_the_first_model_that_answers_stays_the_judge(site):
    local = {"kind": "model", "backend": "command", "base_url": "http://127.0.0.1:9/v1"}
    local["run"] = f"{sys.executable} -c 'print(dict())'"
    typo, big = (choose_judge(site.project, [local | {"model": x}]) for x in ("bgi", "big"))
    assert (typo.name, big.name) == ("command bgi", "command big")
    assert not site.project.reviews.exists()
    open_judge(site.project, big).ask(Prompt("Answer.", ""), Nothing)
    assert choose_judge(site.project, [local | {"model": "tiny"}]).name == "command big"


def test_the_judge_is_not_asked_while_claudes_settings_cannot_be_read(site):
    write(Path.home(), {".claude/settings.json": "{"})
    site.configure(reviewers={"lint": {"kind": "ruff"}}, judge="claude")
    assert "settings.json" in default_judge(site.project).doubt
