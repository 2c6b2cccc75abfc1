"""The job around a workflow's agent: what comes before it, and what is posted after it."""

import json

import pytest
import yaml

from agents import (
    BAD,
    CLEAN,
    FINDING,
    REVIEW,
    add_bug,
    bash,
    only_trial,
    tool_results,
)
from review_backtest.reviewers.snapshot import take_snapshot
from workflows import FILE, MAY_POST, NUMBER, agent, follow_the_message, of_jobs, of_steps, use

POST = bash(f"gh pr comment 1 --body '{REVIEW}'")
DIFF = {"id": "diff", "run": "git fetch origin main\ngit diff origin/main...HEAD > /tmp/pr.diff"}


def task_of(site):
    snapshot = take_snapshot(site.project, None)
    return snapshot.reviewer.staged_workflow(snapshot.instruction_files).task()


def outcome(site):
    return only_trial(site.json("run", "--no-judge"))["outcome"]


@pytest.mark.parametrize(
    "steps, lines",
    [
        (
            [{"id": "pr", "uses": "a/b@v1"}, agent(prompt="PR ${{ steps.pr.outputs.number }}")],
            {"values": {"steps.pr.outputs.number": NUMBER}},
        ),
        ([agent(claude_args="--model ${{ vars.M || 'a' }}")], {"values": {"vars.m": ""}}),
        ([agent(env={"ANTHROPIC_MODEL": "${{ vars.M }}"})], {"values": {"vars.m": ""}}),
        ([DIFF, agent(prompt="Read /tmp/pr.diff.")], {"steps": {"diff": "run"}}),
        (
            [
                {"run": "npm ci"},
                DIFF,
                {"name": "Count", "run": 'echo "SIZE=$(wc -l < /tmp/pr.diff)" >> $GITHUB_ENV'},
                agent(prompt="It has $SIZE lines."),
            ],
            {"steps": {"Count": "run", "diff": "run"}},
        ),
        (
            [{"id": "own", "run": "cp -r /tmp/shared/agents ~/.claude/"}, agent()],
            {"steps": {"own": "skip"}},
        ),
        (
            [agent(prompt="Write out.md."), {"uses": "a/upload@v1", "with": {"path": "out.md"}}],
            {"review_file": ["out.md"]},
        ),
    ],
)
def test_a_refusal_gives_the_lines_that_make_the_job_run(site, steps, lines):
    add_bug(site)
    use(site, of_steps(*steps))
    assert follow_the_message(site) == lines
    assert FILE in take_snapshot(site.project, None).files


@pytest.mark.programs
def test_a_dry_run_lists_what_is_not_reproduced(site):
    add_bug(site)
    step = agent(claude_args="--allowedTools mcp__jira__get # old\n--model a", base_branch="x")
    use(site, of_steps({"name": "Install", "run": "npm ci"}, step, {"run": "make tidy"}))
    said = " ".join(site.cli("run", "--dry-run").output.split())
    for part in ("Install", "make tidy", "mcp__jira__get", "base_branch", "`#`", "no way to post"):
        assert part in said


def test_inputs_pass_through_a_reusable_workflow_and_a_composite_action(site):
    step = agent(
        prompt="${{ inputs.focus }} ${{ inputs.depth }} ${{ env.LEVEL }}",
        track_progress="${{ github.event_name == 'pull_request' && fromJSON(env.TRACK) }}",
    )
    action = {"inputs": {"depth": {"default": "deep"}}, "runs": {"steps": [step]}}
    inner = {"uses": "./.github/actions/look", "with": {"focus": "${{ inputs.what }}"}}
    called = of_jobs("workflow_call", look={"env": {"LEVEL": 3, "TRACK": True}, "steps": [inner]})
    files = {
        ".github/actions/look/action.yml": yaml.safe_dump(action),
        ".github/workflows/in.yml": called,
    }
    site.write(files)
    given = {"what": "${{ needs.first.outputs.topic }}"}
    first = {"outputs": {"topic": "${{ format('{0}s', 'bug') }}"}, "steps": [{"run": "true"}]}
    call = {"needs": "first", "uses": "./.github/workflows/in.yml", "with": given}
    use(site, of_jobs(first=first, review=call))
    assert (task_of(site).prompt, task_of(site).tracks_progress) == ("bugs deep 3", True)
    assert set(take_snapshot(site.project, None).files) == {FILE, *files}


def test_another_repositorys_workflow_is_read_from_a_copy(site):
    add_bug(site)
    use(site, of_jobs(review={"uses": "acme/shared/.github/workflows/look.yml@v1"}))
    site.write(
        {"../shared/.github/workflows/look.yml": of_jobs("workflow_call", a={"steps": [agent()]})}
    )
    assert follow_the_message(site) == {"files": ["../shared/.github/workflows/look.yml"]}
    assert task_of(site).prompt == "Review."


@pytest.mark.parametrize("ref, tools", [("beta", ["Bash"]), ("v1", []), ("a1b2c3d", [])])
def test_only_the_actions_first_release_reads_its_old_inputs(site, ref, tools):
    step = agent(allowed_tools="Bash") | {"uses": f"anthropics/claude-code-action@{ref}"}
    use(site, of_steps(step))
    assert task_of(site).flags["allowedTools"] == tools


@pytest.mark.programs
def test_a_prompt_that_a_step_takes_from_the_base_branch_is_todays(site, api):
    add_bug(site, {".github/review.md": "OLD-MARKER"})
    site.write({".github/review.md": "TODAY-MARKER"})
    copy = {"id": "copy", "run": "git show origin/main:.github/review.md > $RUNNER_TEMP/p.md"}
    step = agent(prompt="", prompt_file="${{ runner.temp }}/p.md", claude_args=MAY_POST)
    use(site, of_steps(copy, step))
    follow_the_message(site)
    api.script(POST, "Posted.")
    assert outcome(site) == "detected"
    assert "TODAY-MARKER" in api.sent and "OLD-MARKER" not in api.sent


@pytest.mark.parametrize("tools, is_staged", [("Read", False), ("Bash(python *)", True)])
def test_todays_script_is_staged_only_for_an_agent_that_can_run_it(site, tools, is_staged):
    site.write({"scripts/audit.py": "print()"})
    use(
        site,
        of_steps(agent(prompt="See scripts/audit.py.", claude_args=f"--allowedTools '{tools}'")),
    )
    assert ("scripts/audit.py" in take_snapshot(site.project, None).files) == is_staged


def test_only_a_job_that_was_scored_wrongly_has_a_new_revision(site):
    def revision(step):
        use(site, of_steps(step))
        return take_snapshot(site.project, None).config.keys() & {"revision", "review_file"}

    assert not revision(agent(claude_args=f"{MAY_POST} --model a", prompt=f"Review {NUMBER}."))
    assert not revision(agent())
    site.write({".claude/commands/look.md": "---\nallowed-tools: Bash(gh pr comment:*)\n---\nGo."})
    assert not revision(agent(prompt="/look"))
    assert revision(agent(prompt="Post it with gh pr comment."))
    assert revision(agent(claude_args=f"{MAY_POST} --model a", env={"ANTHROPIC_MODEL": "b"}))
    assert revision(agent(claude_args=f"{MAY_POST} mcp__github__get_pull_request"))


MAY_COMMENT = "---\nallowed-tools: Bash(gh pr comment:*)\n---\nReview."
ANSWER = "${{ steps.agent.outputs.execution_file }}"
PLUGIN = {"prompt": "/checks:look", "plugins": "checks@acme", "plugin_marketplaces": "./market"}
IN_PLUGIN = "market/checks/commands/look.md"
SETTINGS = ".claude/settings.json"


@pytest.mark.parametrize(
    "inputs, files, keys, only_prints",
    [
        ({}, {}, {}, True),
        ({"prompt": "Read gh pr view --comments."}, {}, {}, True),
        ({"prompt": "Post with gh pr comment."}, {}, {}, False),
        ({"claude_args": MAY_POST}, {}, {}, False),
        ({}, {}, {"allowed_tools": ["Bash(gh *)"]}, False),
        ({}, {SETTINGS: '{"permissions": {"allow": ["Bash(gh api:*)"]}}'}, {}, False),
        ({}, {SETTINGS: '{"permissions": {"deny": ["Bash"]}}'}, {}, True),
        ({"prompt": "/look"}, {".claude/commands/look.md": MAY_COMMENT}, {}, False),
        ({"prompt": "/look"}, {".claude/commands/look.md": "Mind the Bash."}, {}, True),
        (PLUGIN, {IN_PLUGIN: MAY_COMMENT}, {}, False),
        (PLUGIN, {IN_PLUGIN: "Review."}, {}, True),
    ],
)
def test_what_is_printed_counts_only_for_a_job_that_is_not_meant_to_post(
    site, inputs, files, keys, only_prints
):
    catalogue = {"name": "acme", "plugins": [{"name": "checks", "source": "./checks"}]}
    site.write({"market/.claude-plugin/marketplace.json": json.dumps(catalogue), **files})
    use(site, of_steps(agent(**inputs)), **keys)
    snapshot = take_snapshot(site.project, None)
    assert snapshot.reviewer.only_prints(snapshot.instruction_files) == only_prints
    assert any("prints is scored" in note for note in snapshot.notes) == only_prints


def test_a_job_whose_later_step_may_not_post_is_not_taken_for_one_that_prints(site):
    add_bug(site)
    post = {"run": f"gh pr comment 1 -F {ANSWER}"}
    use(site, of_steps(agent(), post, permissions={"pull-requests": "read"}))
    assert "none is seen to post it" in site.cli("run", "--dry-run", code=2).output


@pytest.mark.parametrize(
    "condition, posts",
    [
        ("inputs.post", False),
        (False, False),
        ("always() && !inputs.post", True),
        ("hashFiles('out.md') != ''", True),
        ("github.event.pull_request.draft == false", True),
    ],
)
def test_a_later_step_that_is_switched_off_posts_nothing(site, condition, posts):
    post = {"if": condition, "run": "gh pr comment 1 -F out.md"}
    on = {"workflow_call": {"inputs": {"post": {"type": "boolean", "default": True}}}}
    called = of_jobs(on, look={"steps": [agent(prompt="Write out.md."), post]})
    site.write({".github/workflows/in.yml": called})
    use(site, of_jobs(review={"uses": "./.github/workflows/in.yml", "with": {"post": False}}))
    assert take_snapshot(site.project, None).config.get("review_file", []) == ["out.md"] * posts


def test_init_finds_each_agents_workflow_and_names_one_that_it_cannot_run(site):
    flows = {
        "a-review.yml": of_steps(agent("codex")),
        "b-review.yml": of_steps(agent("gemini")),
        "c-review.yml": of_steps(agent(prompt="", prompt_file="p.md")),
        "d-review.yml": of_steps({"uses": "acme/ai-review@v1"}),
    }
    site.repo.commit("Add reviews", {f".github/workflows/{k}": x for k, x in flows.items()})
    site.root = site.repo.root
    said = " ".join(site.cli("init").output.split())
    kinds = [keys["kind"] for keys in site.project.config.reviewers.values()]
    assert kinds == ["codex", "gemini", "claude"] and "It uses acme/ai-review@v1" in said


@pytest.mark.programs
@pytest.mark.parametrize(
    "step, job",
    [
        (agent(), {}),
        (
            agent(claude_args=MAY_POST, github_token="${{ github.token }}"),
            {"permissions": {"pull-requests": "read"}},
        ),
    ],
)
def test_a_workflow_that_can_no_longer_post_catches_nothing(site, api, step, job):
    add_bug(site)
    use(site, of_steps(agent(claude_args=MAY_POST)))
    api.script(POST, "Posted.")
    assert outcome(site) == "detected"
    use(site, of_steps(step, **job))
    api.script(POST, REVIEW)
    trial = only_trial(site.json("run", "--no-judge"))
    assert (trial["outcome"], trial["findings"]) == ("missed", [])
    assert FINDING in site.read(f"{trial['review']}/not-posted/answer.md")


@pytest.mark.programs
def test_a_job_that_is_read_in_its_summary_is_scored_on_what_it_prints(site, api):
    add_bug(site)
    show = {"run": "cat ${{ steps.agent.outputs.execution_file }} >> $GITHUB_STEP_SUMMARY"}
    use(site, of_steps(agent(), show))
    api.script(REVIEW)
    run = site.json("run", "--no-judge")
    assert only_trial(run)["outcome"] == "detected"
    assert any("what its agent prints is scored" in warning for warning in run["warnings"])


@pytest.mark.programs
def test_a_file_that_a_later_step_posts_is_the_review(site, api):
    add_bug(site)
    step = agent(prompt="Write the result to verdict.md.", claude_args="--allowedTools Bash,Write")
    use(site, of_steps(step, {"run": f"gh pr comment {NUMBER} --body-file verdict.md"}))
    api.script(bash(f"echo '{REVIEW}' > verdict.md"), CLEAN)
    assert outcome(site) == "detected"


@pytest.mark.programs
def test_a_file_that_no_step_posts_is_no_review(site, api):
    add_bug(site)
    use(site, of_steps(agent(claude_args="--allowedTools Bash,Write")))
    api.script(bash(f"mkdir -p reviews; echo '{REVIEW}' > reviews/all.md"), "Written.")
    trial = only_trial(site.json("run", "--no-judge"))
    assert trial["outcome"] == "missed"
    assert FINDING in site.read(f"{trial['review']}/not-posted/all.md")


@pytest.mark.programs
def test_earlier_steps_and_the_runner_give_the_agent_what_they_would(site, api):
    site.repo.commit("Start", {"pages.py": BAD.replace("//", "/")})
    bug = site.repo.commit('Use "$(touch ran)"', {"pages.py": BAD})
    site.add_case("Lost page", bug, site.repo.commit("Fix", {"pages.py": ""}), FINDING)
    script = ".github/scripts/context.sh"
    site.write({script: 'echo "SCRIPT-RAN $GITHUB_BASE_REF $COUNT"; ls; cat "$GITHUB_EVENT_PATH"'})
    names = (
        'echo "title=${{ github.event.pull_request.title }}" >> $GITHUB_OUTPUT\n'
        "{ echo 'files<<END'; gh pr diff --name-only; echo END; } >> $GITHUB_OUTPUT\n"
        'echo "COUNT=two${ANTHROPIC_API_KEY}" >> $GITHUB_ENV'
    )
    prompt = f"FILES ${{{{ steps.names.outputs.files }}}}. Read /tmp/pr.diff, and run {script}."
    step = agent(prompt=prompt, claude_args="--allowedTools Bash")
    use(site, of_steps(DIFF, {"id": "names", "run": names}, step))
    follow_the_message(site)
    api.script(bash("cat $RUNNER_TEMP/pr.diff"), bash(f"sh {script}"), POST, "Posted.")
    assert outcome(site) == "detected"
    diff, context, _ = tool_results(api)
    assert "+    return total // size" in diff and "FILES pages.py." in api.sent
    assert "SCRIPT-RAN main two\\n" in context and "\\nran\\n" not in context
    assert "pull_request" in context


@pytest.mark.programs
def test_the_tools_of_githubs_server_read_and_review_the_pull_request(site, api):
    add_bug(site)
    calls = {
        "get_pull_request_diff": {},
        "create_pending_pull_request_review": {},
        "add_comment_to_pending_review": {"path": "pages.py", "line": 2, "body": FINDING},
        "submit_pending_pull_request_review": {"event": "COMMENT"},
    }
    tools = [f"mcp__github__{name}" for name in calls]
    use(site, of_steps(agent(claude_args=f"--allowedTools {','.join(tools)}")))
    turns = ({"tool": k, "input": x} for k, x in zip(tools, calls.values(), strict=True))
    api.script(*turns, "Done.")
    trial = only_trial(site.json("run", "--no-judge"))
    assert (trial["outcome"], trial["warnings"]) == ("detected", [])
    assert "+    return total // size" in tool_results(api)[0]


@pytest.mark.programs
def test_the_model_the_mode_and_a_long_prompt_are_the_steps(site, api):
    add_bug(site)
    site.write({"prompt.md": "Check every limit. " * 8000 + "END-MARKER"})
    args = f"--model flag-model {MAY_POST} --permission-mode auto # that's all"
    step = agent(prompt="", prompt_file="prompt.md", claude_args=args)
    use(site, of_steps(step, env={"ANTHROPIC_MODEL": "claude-opus-4-8"}))
    api.script(POST, "Posted.")
    trial = only_trial(site.json("run", "--no-judge"))
    assert trial["outcome"] == "detected" and "END-MARKER" in api.sent
    assert api.requests[0]["model"] == "claude-opus-4-8"
    (transcript,) = (site.root / trial["review"]).glob("transcript*")
    assert '"permissionMode":"auto"' in transcript.read_text()


@pytest.mark.programs
@pytest.mark.parametrize(
    "catalogue",
    [
        {"plugins": [{"name": "checks", "source": "./all/one", "strict": False}]},
        {"metadata": {"pluginRoot": "./all"}, "plugins": [{"name": "checks", "source": "one"}]},
    ],
)
def test_a_marketplaces_entry_may_define_the_plugin(site, api, catalogue):
    add_bug(site)
    site.write(
        {"market/.claude-plugin/marketplace.json": json.dumps({"name": "acme", **catalogue})}
    )
    site.write({"market/all/one/commands/review.md": "PLUGIN-MARKER $ARGUMENTS"})
    keys = {"plugins": "checks@acme", "plugin_marketplaces": "./market", "claude_args": MAY_POST}
    use(site, of_steps(agent(prompt="/checks:review 1", **keys)))
    api.script(POST, "Posted.")
    assert outcome(site) == "detected" and "PLUGIN-MARKER 1" in api.sent


@pytest.mark.programs
@pytest.mark.parametrize(
    "command",
    [
        f"gh pr comment 1 --body-file - <<'EOF'\n{{\"note\": 1}}\n\n{REVIEW}EOF",
        f"gh pr comment 1 --body '## Review\n\n### Critical\n{REVIEW}'",
    ],
)
def test_a_skill_may_post_a_long_text(site, api, command):
    add_bug(site)
    site.configure(reviewers={"claude": {"prompt": "Review {pr}, and post with gh pr comment."}})
    api.script(bash(command), "Posted.")
    assert outcome(site) == "detected"
