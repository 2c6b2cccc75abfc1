"""What GitHub tells a job about a pull request: the `github` context, and a runner's variables."""

from collections.abc import Collection
from typing import Any

from review_backtest.reviewers.stand_in import rest
from review_backtest.reviewers.stand_in.forge import Json, StandInForge

NO_TOKEN = "a-replay-has-no-token"
SAMPLE_NUMBER = 7654321
# The first of these that a workflow has is the one that is replayed.
_EVENTS = (
    *("pull_request", "pull_request_target", "workflow_call", "issue_comment", "workflow_run"),
    *("pull_request_review_comment", "pull_request_review", "workflow_dispatch"),
)
_IN_VARIABLES = (
    *("actor", "api_url", "base_ref", "event_name", "event_path", "graphql_url", "head_ref", "ref"),
    *("ref_name", "repository", "repository_owner", "run_attempt", "run_id", "run_number"),
    *("server_url", "sha", "workspace"),
)


def sample_pull_request() -> StandInForge:
    """One to read a workflow with, before there is a case."""
    about = ("/stage", "owner/name", SAMPLE_NUMBER, "Title", "Body", "main", "topic")
    forge = StandInForge(*about, base="0" * 40, head="f" * 40)
    forge.commits, forge.files = [{"name": "author", "date": ""}], []
    return forge


def replayed_event(triggers: Collection[str]) -> str:
    event = next((name for name in _EVENTS if name in triggers), _EVENTS[0])
    return _EVENTS[0] if event == "workflow_call" else event


def temp_folder(forge: StandInForge) -> str:
    return f"{forge.stage}/temp"


def github_context(forge: StandInForge, event: str) -> Json:
    is_direct = event in _EVENTS[:2]
    branch = f"{forge.number}/merge" if event == "pull_request" else forge.base_branch
    return {
        "actor": forge.author,
        "triggering_actor": forge.author,
        "api_url": "https://api.github.invalid",
        "graphql_url": "https://api.github.invalid/graphql",
        "base_ref": forge.base_branch if is_direct else "",
        "head_ref": forge.head_branch if is_direct else "",
        "event": _payload(forge, event),
        "event_name": event,
        "event_path": f"{temp_folder(forge)}/.event.json",
        "ref": f"refs/{'pull' if event == 'pull_request' else 'heads'}/{branch}",
        "ref_name": branch,
        "repository": forge.repository,
        "repository_owner": forge.repository.partition("/")[0],
        **dict.fromkeys(("run_attempt", "run_id", "run_number"), "1"),
        "server_url": "https://github.com",
        "sha": forge.head,
        "token": NO_TOKEN,
        "workflow": "Review",
        "workspace": f"{forge.stage}/workspace",
    }


def runner_variables(forge: StandInForge, event: str) -> dict[str, str]:
    github, temp = github_context(forge, event), temp_folder(forge)
    files = ("OUTPUT", "ENV", "PATH", "STEP_SUMMARY")
    return {
        **{f"GITHUB_{name.upper()}": github[name] for name in _IN_VARIABLES},
        **{f"GITHUB_{name}": f"{temp}/.{name.lower()}" for name in files},
        **dict.fromkeys(("GH_TOKEN", "GITHUB_TOKEN"), NO_TOKEN),
        **dict.fromkeys(("CI", "GITHUB_ACTIONS"), "true"),
        "RUNNER_OS": "Linux",
        "RUNNER_TEMP": temp,
    }


def _payload(forge: StandInForge, event: str) -> Json:
    pull = rest.pull_request(forge)
    payload: dict[str, Any] = {"repository": pull["base"]["repo"], "sender": pull["user"]}
    if event.startswith("pull_request"):
        payload |= {"action": "opened", "number": forge.number, "pull_request": pull}
    if event.endswith("comment"):
        # Its `body` is for the user to give.
        comment = {"id": 1, "user": pull["user"], "author_association": "MEMBER"}
        payload |= {"action": "created", "comment": comment}
    if event == "issue_comment":
        payload["issue"] = pull | {"pull_request": {key: pull[key] for key in ("url", "html_url")}}
    if event == "workflow_run":
        run = {"id": 1, "event": "pull_request", "conclusion": "success", "pull_requests": [pull]}
        head = {"head_sha": forge.head, "head_branch": forge.head_branch}
        payload["workflow_run"] = run | head | {"head_repository": payload["repository"]}
    return payload
