"""How a review reaches the pull request: the agent posts it, or a later step does."""

import re
from dataclasses import dataclass

from review_backtest.reviewers.workflows.event import SAMPLE_NUMBER
from review_backtest.reviewers.workflows.inputs import Task
from review_backtest.reviewers.workflows.jobs import Step, mapping
from review_backtest.reviewers.workflows.mentions import done_by, files_in
from review_backtest.reviewers.workflows.workflow import Workflow

PRINTED = "-"  # as a `review_file`: the agent's last message

_POSTS = re.compile(
    r"gh (pr (comment|review)|issue comment)|(create|update)(Review)?Comment|createReview"
    r"""|/(comments|reviews)\b|reviewdog|["']pr["'],\s*["'](comment|review)|create_\w*(comment|review)"""
)
# A command, tool or flag whose only use is to post.
_POSTING_CALL = re.compile(
    r"gh (pr (comment|review)|issue comment)\b|--comment\b|_inline_comment|update_claude_comment"
    r"|mcp__github__(add|create|submit|pull_request_review)"
    r"|gh api\b.*/(comments|reviews)\b.*(POST|body=|--input)|gh api\b.*POST"
)
_POSTING_ACTION = re.compile(r"(?i)^(?!.*(find|delete|hide|minimize)).*(comment|reviewdog)")
_OTHER_TOKEN = re.compile(r"(?i)secrets\.(?!github_token)\w*(token|pat)\b|outputs\.\w*token")
_JOBS_TOKEN = re.compile(r"(?i)secrets\.github_token|github\.token")


@dataclass(frozen=True)
class Delivery:
    handed_on: list[str]  # what the agent leaves and a later step takes: files, or PRINTED
    posted: list[str]  # those of them that are posted
    is_refused: bool  # whether a later step would post, if its token could write


def find_delivery(
    workflow: Workflow, task: Task, instructions: str, posts_itself: bool
) -> Delivery:
    agent, contexts = workflow.step, workflow.sample()
    later = [step for step in agent.after() if _follows_a_review(workflow, step)]
    done = {step: done_by(step, contexts, workflow.read) for step in later}
    trying = [x for x in later if _POSTS.search(done[x]) or _POSTING_ACTION.match(x.uses)]
    posting = list(filter(_may_write, trying))
    # What the agent was given is not its work.
    given = {
        x
        for step in agent.before()
        for x in files_in(_writes(done_by(step, contexts, workflow.read)))
    }
    named = {
        name
        for name, path in files_in(instructions).items()
        if name not in given and workflow.read(path) is None
    }
    answers = [*workflow.action.answers, *["execution_file"] * (not posts_itself)]
    answer_names = {
        *files_in(task.answer_file),
        *["claude-execution-output.json"] * (not posts_itself),
    }
    takers: dict[str, int] = {}  # the first later step that takes each
    for at, step in enumerate(later):
        files = files_in(done[step]).keys()
        if files & answer_names or _takes_output(step, agent, answers):
            takers.setdefault(PRINTED, at)
        for name in sorted(files & named - answer_names):
            takers.setdefault(name.replace(str(SAMPLE_NUMBER), "*"), at)
    last = later.index(posting[-1]) if posting else -1
    posted = [name for name, at in takers.items() if at <= last]
    return Delivery(list(takers), posted, is_refused=trying != posting)


def names_a_post(text: str) -> bool:
    return bool(_POSTING_CALL.search(text))


def may_post(workflow: Workflow) -> bool:
    """Whether the token that the agent gets can write to the pull request."""
    step = workflow.step
    if workflow.action.kind == "claude" and "base-action" not in step.uses:
        # With no token of the job's, the action gets one from its app.
        token = step.inputs.get("github_token", "")
        if not _JOBS_TOKEN.search(token):
            return True
    return _may_write(step)


def _may_write(step: Step) -> bool:
    jobs = [each.block.job for each in step.callers()]
    if any(
        _OTHER_TOKEN.search(x)
        for x in [*_tokens(step), *(str(job.keys.get("env")) for job in jobs)]
    ):
        return True
    for job in jobs:
        granted = job.keys.get("permissions", mapping(job.source.data).get("permissions"))
        rights = [mapping(granted).get(name) for name in ("pull-requests", "issues")]
        if granted not in (None, "write-all") and "write" not in rights:
            return False
    return True


def _tokens(step: Step) -> list[str]:
    given = step.inputs | mapping(step.keys.get("env"))
    return [str(x) for name, x in given.items() if re.match(r"(?i)(gh.|github.|repo.)?token", name)]


def _follows_a_review(workflow: Workflow, step: Step) -> bool:
    """Not if it is for failures, or is switched off for every pull request while the agent runs."""
    condition = str(step.keys.get("if"))
    if re.search(r"(?<!!)failure\(\)|== *'failure'", condition) and "||" not in condition:
        return False
    return not workflow.is_switched_off(step) or workflow.is_switched_off(workflow.step)


def _writes(script: str) -> str:
    """The words after its redirections."""
    return " ".join(re.findall(r">\s*(\S+)", script))


def _takes_output(step: Step, agent: Step, names: list[str]) -> bool:
    """Directly, or through the outputs of the actions and jobs around the agent."""
    for each in agent.callers():
        for name, about in mapping(each.block.keys.get("outputs")).items():
            # Or it is what one of their own steps made of the answer.
            makers = [x for x in each.block.steps if f"steps.{x.label}." in str(about)]
            if any(_names_output(x, names) for x in [str(about), *(x.text for x in makers)]):
                names = [*names, str(name)]
    return _names_output(f"{step.text} {step.block.job.keys.get('env')}", names)


def _names_output(text: str, names: list[str]) -> bool:
    return bool(
        re.search(rf"(?i)outputs(\.|\[')({'|'.join(map(re.escape, names))})(?![\w-])", text)
    )
