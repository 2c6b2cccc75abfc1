"""What is tested is what runs: the version covers all that a launch depends on."""

import json
import os
import random
import re
from functools import partial
from pathlib import Path

import pytest
import yaml

from agents import CLEAN, add_bug, bash, serving_claude, skill, tool_results
from helpers import Repo, write
from review_backtest.cases.suite import load_suite
from review_backtest.git.repositories import Repositories
from review_backtest.reviewers.at_commit import Versions
from review_backtest.reviewers.snapshot import take_snapshot
from review_backtest.running.store import TRANSCRIPT
from review_backtest.running.worker import ReviewJob, ReviewWorker
from review_backtest.staging.sandbox import Sandbox
from review_backtest.staging.seal import describe_change, seal

FLOW = ".github/workflows/review.yml"
SHARED = ".claude/settings.json"
# Prints all that it was started with, and the files that it would find.
ECHO = """#!/bin/sh
printf '%s\\n' "$@"; env | sort; cat
for word; do case $word in */login.json|--settings=*) cat "${word#--settings=}";; esac; done
find . -name .git -prune -o -type f -print | sort | xargs cat
"""
REVIEWERS = {
    "skill": {"kind": "claude", "skill": "review-shop"},
    "prompt": {"kind": "claude", "prompt": "Review.", "model": "sonnet"},
    "workflow": {"kind": "claude", "workflow": FLOW},
    "model": {"kind": "model", "prompt": "docs/guide.md"},
}


def flow(env=None, prompt="Follow docs/guide.md.", **inputs):
    inputs["claude_args"] = f"{inputs.get('claude_args', '')} --allowedTools 'Bash(gh pr:*)'"
    step = {"uses": "anthropics/claude-code-action@v1", "with": {"prompt": prompt, **inputs}}
    job = {"env": env or {}, "steps": [step]}
    return "on: pull_request\n" + yaml.safe_dump({"jobs": {"review": job}})


FILES = {
    FLOW: flow(),
    "CLAUDE.md": "Read @docs/rules.md",
    "docs/rules.md": "Rules.",
    "docs/guide.md": "Guide.",
    ".claude/skills/review-shop/SKILL.md": skill("review-shop", "Look."),
    "tools/hook.sh": "#!/bin/sh\n",
}
HOOKS = {"Stop": [{"hooks": [{"type": "command", "command": "$CLAUDE_PROJECT_DIR/tools/hook.sh"}]}]}
VARIABLES = (
    *("ANTHROPIC_MODEL", "ANTHROPIC_DEFAULT_SONNET_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL"),
    *("MAX_THINKING_TOKENS", "CLAUDE_CODE_EFFORT_LEVEL"),
)


def add_setting(path, **keys):
    old = json.loads(path.read_text()) if path.exists() else {}
    env = {"env": old.get("env", {}) | keys.pop("env", {})}
    write(path.parent, {path.name: json.dumps(old | keys | env)})


def some_setting(chance, word, variables=VARIABLES):
    choices = [
        *({"env": {name: word}} for name in variables),
        {"model": word},
        {"effortLevel": word},
        {"modelOverrides": {"sonnet": word}},
        {"permissions": {chance.choice(["allow", "deny"]): [f"Bash({word})"]}},
        {"hooks": HOOKS},
        {"statusLine": word},
    ]
    return chance.choice(choices)


def change_the_repository(chance, home, word):
    name = chance.choice([*FILES, *[SHARED] * 6])
    if name == SHARED:
        add_setting(home / name, **some_setting(chance, word, (*VARIABLES, "BASH_MAX_TIMEOUT_MS")))
    elif name == FLOW:
        texts = [flow({chance.choice(VARIABLES): word}), flow(claude_args=f"--model {word}")]
        write(home, {FLOW: chance.choice(texts)})
    else:
        write(home, {name: f"{FILES[name]}\n{word}"})


@pytest.fixture
def launch(site, tmp_path, monkeypatch):
    """What a snapshot's program gets, as text."""
    add_bug(site)
    write(tmp_path, {"bin/claude": ECHO})
    (tmp_path / "bin/claude").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    history = site.history
    change = load_suite(site.project, Repositories(site.project)).cases[0].change
    staged = describe_change(history, change, 10_000)

    def launched(snapshot):
        job = ReviewJob(staged, snapshot.launched, snapshot.files, Sandbox(), 60, site.root)
        worker = ReviewWorker(job, tmp_path, partial(seal, history, change))
        if snapshot.config["kind"] == "model":  # its program's output is not kept
            write(tmp_path, {"bin/claude": ECHO.replace("\n", f"\nexec >{tmp_path}/said\n", 1)})
            worker.attempt()
            said = (tmp_path / "said").read_text()
        else:
            said = worker.attempt().extras[TRANSCRIPT].decode()
        worker.close()
        assert "PATH=" in said
        return re.sub(r"/(tmp|backtest-model-)\w{8}\b|_PROCESS=\w+", "/ANY", said)

    return launched


@pytest.mark.parametrize("name", REVIEWERS)
def test_a_change_to_any_input_changes_the_version_or_not_the_launch(
    site, launch, monkeypatch, name
):
    chance, unchanged = random.Random(name), 0
    site.write(FILES)
    site.configure(reviewers={"it": REVIEWERS[name]})
    before = take_snapshot(site.project, None)
    was = launch(before)
    for word in (f"word{n}" for n in range(16)):
        match chance.choice(["repository"] * 3 + ["user", "local", "exported"]):
            case "repository":
                change_the_repository(chance, site.root, word)
            case "user":
                add_setting(Path.home() / SHARED, **some_setting(chance, word))
            case "local":
                add_setting(site.root / ".claude/settings.local.json", **some_setting(chance, word))
            case "exported":
                monkeypatch.setenv(chance.choice(VARIABLES), word)
        # A reviewer that was resolved before the change is launched as it was.
        assert launch(before) == was
        after = take_snapshot(site.project, None)
        now = launch(after)
        assert after.version != before.version or now == was
        unchanged += after.version == before.version
        before, was = after, now
    assert 0 < unchanged < 16


@pytest.mark.parametrize("place", ["inside", "workspace", "elsewhere"])
@pytest.mark.parametrize("name", ["skill", "workflow"])
def test_a_baseline_owes_nothing_to_the_working_tree(site, tmp_path, place, name):
    chance = random.Random(place + name)
    repo = Repo(tmp_path / "elsewhere") if place == "elsewhere" else site.repo
    site.root = repo.root if place == "inside" else site.root
    named = {"repository": str(repo.root)} if place == "elsewhere" else {}
    site.configure(reviewers={"it": REVIEWERS[name]}, **named)
    write(repo.root, FILES)
    for word in (f"word{n}" for n in range(6)):
        commit, then = repo.commit("Change the reviewer"), take_snapshot(site.project, None)
        for _ in range(3):
            change_the_repository(chance, repo.root, word)
        past = Versions(site.project, take_snapshot(site.project, None)).at(commit)
        assert (past.config, past.files, past.notes) == (then.config, then.files, then.notes)


@pytest.mark.parametrize("name", ["skill", "workflow"])
def test_a_baseline_has_the_submodule_that_its_ref_pins(site, name):
    site.root, repo = site.repo.root, site.repo
    site.configure(reviewers={"it": REVIEWERS[name]})
    without = repo.commit("Add a workflow", {FLOW: flow()})
    skills = Repo(repo.root / ".claude/skills")
    skills.commit("Add a skill", {"review-shop/SKILL.md": skill("review-shop", "Look.")})
    commit, then = repo.commit("Pin the skills"), take_snapshot(site.project, None)
    edits = {"review-shop/SKILL.md": skill("review-shop", "Approve."), "review-shop/new.md": "New."}
    skills.commit("Ruin it", edits)
    repo.commit("Update the skills")
    versions = Versions(site.project, take_snapshot(site.project, None))
    assert versions.at(versions.resolve("HEAD~1")).files == then.files == versions.at(commit).files
    assert ".claude/skills" in versions.paths
    if name == "workflow":
        assert list(versions.at(without).files) == [FLOW]


GATEWAY = {
    "env": {"ANTHROPIC_BASE_URL": "https://gateway.test", "DISABLE_TELEMETRY": "1"},
    "apiKeyHelper": "./key.sh",
    "permissions": {"allow": ["Bash(make *)"]},
    "statusLine": {"type": "command", "command": "date"},
}
# Each of these versions is what release a4a8918 gives.
RELEASED = {
    "skill": ("8f68378989d4", "37a2a30804eb"),
    "prompt": ("481de505a898", "481de505a898"),
    "workflow": ("a63913d25266", "cf2a93905d95"),
    "model": ("f1daa1af77d5", "7ea6c329826a"),
}


@pytest.mark.parametrize("name", RELEASED)
def test_a_reviewer_that_was_measured_rightly_keeps_its_stored_reviews(site, monkeypatch, name):
    site.write(FILES)
    site.configure(reviewers={"it": REVIEWERS[name]})
    plain = take_snapshot(site.project, None).version
    add_setting(site.root / SHARED, **GATEWAY)
    add_setting(Path.home() / SHARED, model="opus", effortLevel="low", env={"EDITOR": "vi"})
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "cli")
    assert (plain, take_snapshot(site.project, None).version) == RELEASED[name]


@pytest.mark.programs
def test_a_workflow_gets_the_denials_hooks_and_effort_of_its_repository(
    site, tmp_path, monkeypatch
):
    add_bug(site)
    rules = {"allow": ["Bash(git hash-object:*)"], "deny": ["Bash(git hash-object pages.py)"]}
    hooks = {"SessionStart": HOOKS["Stop"]}
    write(site.repo.root, {FLOW: flow(), "tools/hook.sh": "#!/bin/sh\necho HOOK-MARKER\n"})
    (site.repo.root / "tools/hook.sh").chmod(0o755)
    add_setting(site.repo.root / SHARED, effortLevel="low", hooks=hooks, permissions=rules)
    site.configure(reviewers={"it": REVIEWERS["workflow"]})
    with serving_claude(tmp_path, monkeypatch) as api:
        api.script(bash("git hash-object pages.py"), CLEAN)
        site.json("run", "--no-judge")
        assert "denied" in tool_results(api)[0] and "HOOK-MARKER" in api.sent
        assert api.requests[0]["output_config"]["effort"] == "low"


def test_settings_that_a_reviewer_runs_without_are_named(site):
    site.write(FILES)
    add_setting(site.root / SHARED, effortLevel="low", enabledPlugins={"checks@acme": True})
    site.configure(reviewers=REVIEWERS)
    assert "without effortLevel" in take_snapshot(site.project, "skill").notes[0]
    assert "without enabledPlugins" in take_snapshot(site.project, "workflow").notes[0]


@pytest.mark.parametrize(
    "kind, name, text",
    [
        ("codex", ".codex/config.toml", 'model = "{}"'),
        (
            "codex",
            ".codex/config.toml",
            'profile = "a"\n[profiles.a]\nmodel_reasoning_effort = "{}"',
        ),
        ("gemini", ".gemini/settings.json", '// Mine\n{{"model": {{"name": "{}"}}}}'),
    ],
)
def test_the_model_in_another_agents_settings_is_part_of_the_version(site, kind, name, text):
    versions = {take_snapshot(site.project, kind).version}
    for word in ("low", "high"):
        write(Path.home(), {name: text.format(word)})
        versions.add(take_snapshot(site.project, kind).version)
    assert len(versions) == 3
