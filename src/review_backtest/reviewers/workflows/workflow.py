"""The step of a workflow that starts an agent, read as its action reads it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from review_backtest.reviewers.stand_in.forge import StandInForge
from review_backtest.reviewers.workflows.actions import ACTIONS, Action, action_of
from review_backtest.reviewers.workflows.contexts import Contexts, UnknownError
from review_backtest.reviewers.workflows.event import replayed_event, sample_pull_request
from review_backtest.reviewers.workflows.inputs import Inputs, Task
from review_backtest.reviewers.workflows.jobs import (
    Read,
    Step,
    read_steps,
    triggers,
    used_place,
)
from review_backtest.support.errors import BacktestError
from review_backtest.support.yamlfile import YamlFile

MADE_UP = "1"  # what stands for an unknown value until there is a case
# The variables that say where an agent sends code.
ROUTING = re.compile(r"(?i)(ANTHROPIC|OPENAI|GOOGLE)_\w*BASE_URL|CLAUDE_CODE_USE_\w+|HTTPS?_PROXY")


@dataclass(frozen=True)
class Given:
    """What the config adds to a workflow."""

    values: Mapping[str, str] = field(default_factory=dict)
    steps: Mapping[str, str] = field(default_factory=dict)  # `run` or `skip`, by label
    env: Mapping[str, str] = field(default_factory=dict)


class Workflow:
    def __init__(self, name: str, job: str, read: Read, given: Given, kind: str) -> None:
        self.name, self.read, self.given = name, read, given
        self.source = YamlFile.parse(read(name) or "", Path(name))
        self.event = replayed_event(triggers(self.source))
        self.steps = read_steps(self.source, read)
        self._always: list[Step] = []
        self.step, self.action = self._chosen(job, kind)
        self._always = list(filter(self._shares_the_agents_condition, self.step.before()))

    def contexts(self, forge: StandInForge | None) -> Contexts:
        contexts = Contexts(forge, self.event, self.given.values, self.given.env)
        contexts.always = self._always
        return contexts

    def sample(self) -> Contexts:
        """For a made-up pull request, with a made-up text for whatever is not known."""
        contexts = self.contexts(sample_pull_request())
        contexts.on_unknown = lambda _: MADE_UP
        return contexts

    def task(self) -> Task:
        """For the sample, which is enough to tell the model and the files."""
        return self.task_from(Inputs(self.step, self.sample(), self.read))

    def task_from(self, inputs: Inputs) -> Task:
        task = self.action.read(inputs)
        if self.action.kind == "claude":  # the action lets this variable beat `--model`
            task.model = self.env(inputs.contexts).get("ANTHROPIC_MODEL") or task.model
        return task

    def is_switched_off(self, step: Step) -> bool:
        """Whether a condition rules it out for every pull request."""
        try:
            return self.contexts(None).is_skipped(step)
        except BacktestError:  # a condition that only GitHub can work out
            return False

    @property
    def starts_on_pull_requests(self) -> bool:
        has_trigger = {"pull_request", "pull_request_target"} & triggers(self.source).keys()
        return bool(has_trigger) and not self.is_switched_off(self.step)

    def wish_for(self, step: Step) -> str | None:
        """What the config's `steps` says of it."""
        names = {step.label.lower(), str(step.keys.get("name")).lower()}
        return next((x for name, x in self.given.steps.items() if name.lower() in names), None)

    def checks_out_here(self, step: Step) -> bool:
        """Whether it checks out the pull request's own repository, and not one that it names."""
        is_own = "${{" in step.inputs.get("repository", "${{")
        return step.uses.startswith("actions/checkout@") and is_own

    def declared_env(self, contexts: Contexts) -> dict[str, tuple[Step, str]]:
        """The agent's variables as they are written, with those that the action's inputs set."""
        inputs = self.step.inputs
        return contexts.declared_env(self.step) | {
            name: (self.step, inputs[key])
            for key, name in self.action.variables.items()
            if inputs.get(key, "false").lower() != "false"
        }

    def env(self, contexts: Contexts) -> dict[str, str]:
        """Those that can be filled in. A key cannot, and comes from the user's own variables."""
        env, exported = {}, contexts.exported(self.step)
        for name, (step, text) in self.declared_env(contexts).items():
            try:
                value = self.given.env.get(name) or contexts.fill(step, text)
            except UnknownError:
                continue
            if name not in self.action.variables.values() or value.lower() == "true":
                env[name] = value
        own = {name: env[name] for name in self.step.keys.get("env") or {} if name in env}
        return env | exported | own

    def fixed_env(self) -> dict[str, str]:
        """The variables that are the same for every pull request, such as a gateway's."""
        contexts = self.contexts(None)
        env = {k: x for k, x in self.env(contexts).items() if not contexts.exporter(self.step, k)}
        written = self.step.inputs.get("settings", "")
        # Those of the settings, unless an expression gave them.
        is_plain = "${{" not in written
        env |= {k: x for k, x in self.task().env.items() if is_plain or f'"{x}"' in written}
        declared = self.declared_env(contexts)
        return {
            name: text
            for name, text in env.items()
            if not re.search("/tmp|/stage/", text)
            if text or not declared.get(name, (None, ""))[1]
        }

    def _shares_the_agents_condition(self, step: Step) -> bool:
        """The agent reviews every case, so what prepares for it must run for every case too."""
        own = [None, *(each.keys.get("if") for each in self.step.callers())]
        jobs = [each.block.job for each in self.step.callers()]
        jobs += [needed for job in jobs for needed in job.needs()]
        return all(x.keys.get("if") in own and x.block.job in jobs for x in step.callers())

    def _chosen(self, job: str, kind: str) -> tuple[Step, Action]:
        found = agent_steps(self.steps)
        if not found:
            raise self._no_step()
        kinds = sorted({action.kind for _, action in found.values()})
        if not (found := {k: x for k, x in found.items() if x[1].kind == kind}):
            problem = f"its step starts {kinds[0]}. Give the reviewer `kind: {kinds[0]}`."
            raise self.source.fault(["jobs"], problem)
        if not job and len(found) > 1:  # the others may be for other events
            contexts = self.sample()
            found = {k: x for k, x in found.items() if not contexts.is_skipped(x[0])} or found
        if job in found or (not job and len(found) == 1):
            return found.get(job) or next(iter(found.values()))
        choices = ", ".join(f"{self.name}#{name}" for name in found)
        problem = f"say which job is the reviewer. Set `workflow` to one of: {choices}"
        raise self.source.fault(["jobs"], problem)

    def _no_step(self) -> BacktestError:
        for step in unread_calls(self.steps):
            place = step.uses.partition("@")[0].split("/")
            return step.fault(
                f"{step.uses} is in another repository. If it is the reviewer, clone that, and add "
                "its copy to the reviewer in backtest/config.yaml:\n"
                f"    files: [../{'/'.join(place[1:])}]",
                "uses",
            )
        return self.source.fault(
            ["jobs"],
            f"no step gives a prompt to {' or '.join(action.name for action in ACTIONS)}. Name the "
            "workflow that reviews pull requests. For another program, use a `command` reviewer.",
        )


def agent_steps(steps: list[Step]) -> dict[str, tuple[Step, Action]]:
    """Where an agent is given a prompt, by job. A job's later such steps go by their ids."""
    found: dict[str, tuple[Step, Action]] = {}
    for step in steps:
        if action := action_of(step):
            job = [*step.callers()][-1].block.name
            name = str(step.keys.get("id") or f"{job}-{step.block.steps.index(step) + 1}")
            labels = (job, name, f"{job}-{step.block.name}-{len(found) + 1}")
            found[next(label for label in labels if label not in found)] = step, action
    return found


def unread_calls(steps: list[Step]) -> list[Step]:
    """Those that use another repository's workflow or action, which may be what reviews."""
    about = re.compile(r"(?i)review|claude|codex|gemini")
    return [
        step
        for step in steps
        if "@" in step.uses and not any(re.match(x.uses, step.uses) for x in ACTIONS)
        if about.search(step.uses) or used_place(step.uses).endswith((".yml", ".yaml"))
    ]
