"""Small GitHub workflows, and a project whose reviewer is one."""

import yaml

FILE = ".github/workflows/review.yml"
NUMBER = "${{ github.event.pull_request.number }}"
INLINE = "mcp__github_inline_comment__create_inline_comment"
MAY_POST = '--allowedTools "Bash(gh pr comment:*)"'
ACTIONS = {
    "claude": "anthropics/claude-code-action@v1",
    "codex": "openai/codex-action@v1",
    "gemini": "google-github-actions/run-gemini-cli@v0",
}


def agent(kind="claude", env=None, **inputs):
    step = {"id": "agent", "uses": ACTIONS[kind], "with": {"prompt": "Review.", **inputs}}
    return step | ({"env": env} if env else {})


def of_jobs(on="pull_request", **jobs):
    return yaml.safe_dump({"on": on, "jobs": jobs}, sort_keys=False)


def of_steps(*steps, **job):
    return of_jobs(review={**job, "steps": [{"uses": "actions/checkout@v4"}, *steps]})


def use(site, text, kind="claude", **keys):
    site.write({FILE: text})
    site.configure(reviewers={"ci": {"kind": kind, "workflow": FILE, **keys}})


def follow_the_message(site, kind="claude"):
    """Add the lines that a dry run's refusal gives. Returns them."""
    said = site.cli("run", "--dry-run", code=2).output
    lines = [x for x in said.partition("config.yaml:\n")[2].split("\n") if x.startswith("    ")]
    keys = yaml.safe_load("\n".join(lines))
    use(site, site.read(FILE), kind, **keys)
    return keys
