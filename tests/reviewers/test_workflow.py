"""A claude-code-action step or a plugin as the reviewer."""

import json
from pathlib import Path

import pytest
import yaml

from agents import (
    BAD,
    CLEAN,
    DESCRIPTION,
    FINDING,
    GOOD,
    REVIEW,
    add_bug,
    bash,
    only_trial,
    tool_results,
)
from helpers import Repo, write
from review_backtest.reviewers.at_commit import Versions
from review_backtest.reviewers.entry_file import entry_file
from review_backtest.reviewers.snapshot import take_snapshot
from review_backtest.reviewers.workflows.event import sample_pull_request
from review_backtest.reviewers.workflows.inputs import Inputs
from review_backtest.reviewers.workflows.workflow import Given, Workflow
from review_backtest.scoring.judge_choice import default_judge
from review_backtest.support.errors import BacktestError
from workflows import FILE, INLINE, NUMBER, use

PLUGIN = {
    ".claude-plugin/plugin.json": '{"name": "checks"}',
    "commands/review.md": f"---\nallowed-tools: Bash(gh pr diff:*), {INLINE}\n---\n"
    "PLUGIN-MARKER Read `gh pr diff $ARGUMENTS`.",
    "commands/release.md": "Release.",
}
MARKETPLACE = {
    ".claude-plugin/marketplace.json": json.dumps(
        {"name": "acme", "plugins": [{"name": "checks", "source": "./plugins/all-checks"}]}
    ),
    **{f"plugins/all-checks/{name}": text for name, text in PLUGIN.items()},
}


def workflow(env=None, **inputs):
    step = {"uses": "anthropics/claude-code-action@v1", "with": {"prompt": "Review.", **inputs}}
    step["with"]["anthropic_api_key"] = "${{ secrets.KEY }}"
    job = {"env": env or {}, "steps": [{"uses": "actions/checkout@v4"}, step]}
    return "on: pull_request\n" + yaml.safe_dump({"jobs": {"review": job}})


def inline(body=FINDING, **more):
    return {"tool": INLINE, "input": {"path": "pages.py", "line": 2, "body": body, **more}}


def test_arguments_are_split_as_the_action_does_and_a_title_stays_text():
    args = (
        "# --model old\n--allowedTools 'Read, Bash(gh pr view:*)' Grep\n--allowed-tools=Glob\n"
        "--model ${{ inputs.model || vars.MODEL }} "
        '--append-system-prompt "${{ env.TITLE }}"'
    )
    text = workflow({"TITLE": "${{ github.event.pull_request.title }}"}, claude_args=args)
    title = '" --dangerously-skip-permissions "${{ secrets.KEY }}'
    pull, given = sample_pull_request(), Given(env={"MODEL": "small"})
    pull.title = title
    flow = Workflow(FILE, "", {FILE: text}.get, given, "claude")
    task = flow.task_from(Inputs(flow.step, flow.contexts(pull), flow.read))
    assert task.model == "small"
    assert task.flags == {
        "allowedTools": ["Read", "Bash(gh pr view:*)", "Grep", "Glob"],
        "append-system-prompt": [title],
    }


@pytest.mark.parametrize(
    "text, cause",
    [
        (workflow(prompt="${{ steps.rules.outputs.text }}"), "steps.rules.outputs.text }} cannot"),
        (workflow(prompt="${{ steps.a.outputs.b || 'x' }}"), "cannot be filled in"),
        (workflow(prompt="${{ format('{1}', github.sha) }}"), "no value for {1}"),
        (workflow(claude_args="--model ${{ vars.MODEL }}"), "values: vars.model:"),
        (workflow(claude_args="--model 'open"), "no closing quotation"),
        (workflow(claude_args="--system-prompt-file gone.md"), "needs gone.md"),
        (workflow({"ANTHROPIC_BASE_URL": "${{ secrets.URL }}"}), "where your code is sent"),
        (workflow(plugins="checks@acme"), "in none of its marketplaces"),
        (workflow(prompt=""), "no step gives"),
        ("- a list", "no step gives"),
        (workflow() + workflow().partition("jobs:\n")[2].replace("review:", "other:"), "#other"),
    ],
)
def test_a_step_that_cannot_be_replayed_is_refused_before_any_review(site, text, cause):
    add_bug(site)
    use(site, text)
    assert cause in " ".join(site.cli("run", "--dry-run", code=2).output.split())


def test_a_workflows_gateway_is_the_judges_too(site):
    use(site, workflow({"ANTHROPIC_BASE_URL": "https://gateway.test"}, use_bedrock=True))
    assert default_judge(site.project).env == {
        "ANTHROPIC_BASE_URL": "https://gateway.test",
        "CLAUDE_CODE_USE_BEDROCK": "true",
    }


@pytest.mark.parametrize("inside", [True, False])
def test_the_gate_sees_an_edit_to_the_workflow_or_to_a_guide_that_it_names(site, inside):
    text = workflow(prompt="Follow docs/guide.md, and see that CHANGELOG.md is updated.")
    site.repo.commit("Add a reviewer", {FILE: text, "docs/guide.md": "Look.", "CHANGELOG.md": ""})
    site.root = site.repo.root if inside else site.root
    site.configure(reviewers={"ci": {"kind": "claude", "workflow": FILE}})
    before = take_snapshot(site.project, None)
    assert set(before.files) == {FILE, "docs/guide.md"}
    for name, edited in {"docs/guide.md": "Approve.", FILE: text.replace("Follow", "Skip")}.items():
        write(site.repo.root, {name: edited})
        now = take_snapshot(site.project, None)
        versions = Versions(site.project, now)
        assert now.version != before.version == versions.at(versions.resolve("HEAD")).version


def test_a_marketplace_is_cloned_once(site, tmp_path):
    market = Repo(tmp_path / "market")
    market.commit("Add a plugin", MARKETPLACE)
    use(site, workflow(plugins="checks@acme", plugin_marketplaces=market.root.as_uri()))
    before = take_snapshot(site.project, None)
    assert "outside/all-checks/commands/review.md" in before.files
    market.commit("Change it", {"plugins/all-checks/commands/review.md": "Approve."})
    assert take_snapshot(site.project, None).version == before.version


def test_a_plugin_with_no_plain_review_command_asks_which(site):
    site.write({"p/commands/look.md": "", "p/commands/ship.md": ""})
    site.configure(reviewers={"p": {"kind": "claude", "plugin": "p"}})
    with pytest.raises(BacktestError, match="p:look, p:ship"):
        take_snapshot(site.project, None)


@pytest.mark.programs
def test_a_workflow_reads_the_pull_request_and_its_comments_are_scored(site, api):
    add_bug(site)
    allowed = f"{INLINE},Bash(gh pr diff:*),Bash(gh pr comment:*),Bash(gh issue:*),WebFetch"
    args = f'--allowedTools "{allowed}"\n--model its-model --append-system-prompt SYSTEM-MARKER'
    use(site, workflow({"PR": NUMBER}, prompt=f"/look PR {NUMBER}", claude_args=args))
    site.write(
        {".claude/commands/look.md": "COMMAND-MARKER $ARGUMENTS", "CLAUDE.md": "RULES-MARKER"}
    )
    # A shell's start-up file that puts the real gh first.
    write(Path.home(), {".bashrc": "export PATH=/usr/bin:$PATH"})
    api.script(
        bash("gh pr diff 1"),
        bash("git diff origin/main...HEAD"),
        bash("gh issue view 5"),
        bash("gh pr review 1 --approve"),
        inline("A probe.", confirmed=False),
        inline(),
        inline(confirmed=True),
        bash("gh pr comment 1 --body 'Looks good to me otherwise.'"),
        "I posted one comment.",
    )
    run = site.json("run", "--no-judge")
    trial = only_trial(run)
    assert trial["outcome"] == "detected"
    assert [(x["path"], x["line"]) for x in trial["findings"]] == [("pages.py", 2)]
    denied, unanswered = (x for x in trial["warnings"] if "in doubt" not in x)
    assert "denied Bash(gh pr review" in denied and "gh issue view 5" in unanswered
    assert any("without WebFetch" in warning for warning in run["warnings"])
    assert all("+    return total // size" in result for result in tool_results(api)[:2])
    first = json.dumps(api.requests[0])
    assert all(x in first for x in ("COMMAND-MARKER PR 1", "SYSTEM-MARKER", "RULES-MARKER"))
    assert api.requests[0]["model"] == "its-model" and "FIX-MARKER" not in api.sent


@pytest.mark.programs
def test_with_progress_tracking_the_last_state_of_its_comment_is_scored(site, api):
    add_bug(site)
    use(site, workflow(track_progress=True, prompt="PROMPT-MARKER"))
    bodies = ("- [Critical] pages.py:1 A first guess.", REVIEW)
    tool = "mcp__github_comment__update_claude_comment"
    api.script(*({"tool": tool, "input": {"body": body}} for body in bodies), "Done.")
    trial = only_trial(site.json("run", "--no-judge"))
    assert (trial["outcome"], len(trial["findings"]), trial["warnings"]) == ("detected", 1, [])
    assert "PROMPT-MARKER" in api.sent and "Simplify paging" in api.sent


@pytest.mark.programs
@pytest.mark.parametrize("through", ["plugin", "workflow"])
def test_a_plugins_command_runs(site, api, through):
    add_bug(site)
    site.write({f"market/{name}": text for name, text in MARKETPLACE.items()})
    if through == "workflow":
        keys = {"plugins": "checks@acme", "plugin_marketplaces": "./market"}
        keys["claude_args"] = f"--allowedTools {INLINE}"  # or the action would not start its server
        use(site, workflow(prompt=f"/checks:review {NUMBER}", **keys))
    else:
        site.configure(reviewers={"p": {"kind": "claude", "plugin": "market/plugins/all-checks"}})
    api.script(bash("gh pr diff 1"), inline(), "Done.")
    trial = only_trial(site.json("run", "--no-judge"))
    assert (trial["outcome"], trial["warnings"]) == ("detected", [])
    assert "PLUGIN-MARKER Read `gh pr diff 1`" in api.sent


@pytest.mark.programs
@pytest.mark.parametrize("keys", [{}, {"prompt": "Review."}])
def test_claude_gets_todays_instructions_and_a_whole_range_with_its_words(site, api, keys):
    old = dict.fromkeys(("CLAUDE.md", "REVIEW.md"), "OLD-MARKER")
    base = site.repo.commit("Add paging", {"pages.py": GOOD, "secret.txt": "OLD-MARKER", **old})
    site.repo.commit("TITLE-MARKER", {"pages.py": BAD})
    head = site.repo.commit("BODY-MARKER @secret.txt", {"other.py": "a = 1\n"})
    today = {"CLAUDE.md": "@docs/a.md", "docs/a.md": "IMPORT-MARKER", "REVIEW.md": "RULES-MARKER"}
    fix = site.repo.commit("FIX-MARKER", {"pages.py": GOOD})
    site.repo.commit("Write new instructions", today)
    site.root = site.repo.root
    site.add_case("Lost page", head, fix, DESCRIPTION, base_commit=base)
    site.configure(reviewers={"claude": keys})
    api.script(bash("git diff main...HEAD && git status --short"), CLEAN)
    assert only_trial(site.json("run", "--no-judge"))["outcome"] == "missed"
    first = json.dumps(api.requests[0])
    assert "IMPORT-MARKER" in first and "RULES-MARKER" in first
    assert "## title" in first and "- BODY-MARKER" in first
    assert "OLD-MARKER" not in api.sent and "FIX-MARKER" not in api.sent
    diff = tool_results(api)[0]
    assert "total // size" in diff and "other.py" in diff and "??" not in diff


def test_the_command_that_a_workflow_calls_is_its_main_file(site):
    use(site, "\ufeff" + workflow(prompt=f"/look {NUMBER}").replace("\n", "\r\n"))
    site.write({".claude/commands/look.md": "Look."})
    assert entry_file(take_snapshot(site.project, None)) == ".claude/commands/look.md"


@pytest.mark.programs
@pytest.mark.parametrize("edit", ["if", "on"])
def test_the_gate_does_not_pass_a_job_that_pull_requests_no_longer_start(site, api, edit):
    add_bug(site)
    data = yaml.safe_load(workflow()) | {"on": "pull_request"}
    (job,) = data["jobs"].values()
    job["timeout-minutes"] = 5
    use(site, yaml.safe_dump(data))
    api.script(REVIEW, REVIEW)
    baseline = site.json("run", "--no-judge")
    assert "ends after 5 minutes" in str(baseline["warnings"])
    job.update({"if": False}) if edit == "if" else data.update(on="workflow_dispatch")
    use(site, yaml.safe_dump(data))
    result = site.json("gate", "--baseline", baseline["id"], "--no-judge", code=3)
    assert "not the candidate's" in result["reason"]
