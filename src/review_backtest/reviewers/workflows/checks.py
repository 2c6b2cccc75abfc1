"""Refusing a job whose replay would be scored wrongly, with the config lines that mend it."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping

from review_backtest.reviewers.workflows.actions import action_of
from review_backtest.reviewers.workflows.contexts import Contexts, UnknownError
from review_backtest.reviewers.workflows.event import sample_pull_request
from review_backtest.reviewers.workflows.inputs import Inputs
from review_backtest.reviewers.workflows.jobs import Step
from review_backtest.reviewers.workflows.mentions import done_by, files_in, paths_in, with_variables
from review_backtest.reviewers.workflows.plan import Plan
from review_backtest.reviewers.workflows.workflow import MADE_UP, ROUTING

# What an output of such a name holds, as a rule. The message offers it, and the user decides.
_LIKELY = {
    r"((pr|pull|pull_request)_?)?num(ber)?|pr": "number",
    r"(pr_)?base_?(sha|oid)": "base.sha",
    r"(pr_)?(head_?)?(sha|oid)": "head.sha",
    r"(pr_)?base_?(ref|branch)": "base.ref",
    r"(pr_)?head_?(ref|branch)": "head.ref",
    r"(pr_)?title": "title",
    r"(pr_)?body": "body",
    r"(pr_)?author": "user.login",
}
_CHOOSES_MODEL = re.compile(r"(ANTHROPIC|CLAUDE_CODE)_\w*MODEL")
# A step that gives the agent skills, commands or instructions, which no prompt need name.
_OWN_FOLDER = r"\.(claude|codex|gemini|agents)"
_INSTALLS = re.compile(
    rf"(\b(cp|mv|ln|rsync|clone)\b.*|>\s*\S*)(~|HOME\}}?)/{_OWN_FOLDER}(?!.*(auth|credential))"
    r"|\b(skills add|plugin install|extensions install)\b"
)
_COPIES = re.compile(
    rf"(?m)\b(cp|mv|ln|rsync)\b.* \"?{_OWN_FOLDER}(/(skills|agents|commands)\S*|/?)\"?$"
)
_WRITES = re.compile(r"(?i)>|\b(cp|mv|tee|curl|unzip)\b|write|--out")


def check_plan(plan: Plan, available: Mapping[str, str], hosts: str) -> None:
    """`available` has the user's variables, and `hosts` names those in the program's settings."""
    _check_wishes(plan)
    gaps, agent = _Gaps(plan), plan.workflow.step
    gaps.find()
    gaps.find_routing(available)
    delivery = plan.delivery
    if delivery.handed_on and not (plan.posts_itself or plan.review_files or plan.only_prints):
        gaps.problems["a later step takes the review, and none is seen to post it"] = None
        gaps.others.append(f"review_file: {json.dumps(delivery.handed_on)}  # if it is posted")
    if gaps.problems:
        raise agent.fault(gaps.message())
    for name in plan.inputs.files:
        is_there = plan.workflow.read(name) is not None or name in plan.task.flags.get(
            "plugin-dir", []
        )
        if not is_there and name != MADE_UP and not gaps.is_made(name):
            raise agent.fault(f"the step needs {name}, which does not exist.")
    host = re.sub(r"^\w+://|/.*", "", plan.task.endpoint)
    if host not in f"api.openai.com {hosts}":
        raise agent.fault(
            f"the job sends your code to {host}. Make that the provider in codex's config.toml, so "
            "that the reviewer and its judge go there too."
        )


def _check_wishes(plan: Plan) -> None:
    workflow, steps = plan.workflow, plan.workflow.step.before()
    known = {str(x).lower() for step in steps for x in (step.label, step.keys.get("name"))}
    for label in workflow.given.steps:
        if label.lower() not in known:
            raise workflow.step.fault(
                f"`steps` in backtest/config.yaml names '{label}', which is no step before this "
                f"one. Use: {', '.join(step.label for step in steps) or 'none'}."
            )
    for step in plan.run:
        if not step.script:
            raise step.fault("only a `run` step can be run. Give its outputs under `values`.")


class _Gaps:
    """What the agent, and the steps that are run for it, take from the rest of the job."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._workflow = plan, plan.workflow
        self._run = list(plan.run)  # with those that the message will offer to run
        self.problems: dict[str, None] = {}
        self.others: list[str] = []
        self._steps: dict[str, str] = {}
        self._values: dict[str, tuple[str, Step | None]] = {}
        self._env: dict[str, str] = {}

    def find(self) -> None:
        plan, workflow = self._plan, self._workflow
        strict = self._contexts(excuses_keys=False)
        workflow.action.read(Inputs(workflow.step, strict, workflow.read))
        for name, (step, text) in workflow.declared_env(strict).items():
            if _CHOOSES_MODEL.fullmatch(name) and name not in workflow.given.env:
                strict.fill(step, text)
        self._find_for(workflow.step, "\n".join([plan.instructions, *plan.inputs.files]))
        for step in plan.earlier:
            if (installs := _INSTALLS.search(step.script)) or _COPIES.search(step.script):
                self._want(step, "a part of the agent's set-up", can_run=not installs)
        for step in self._run:  # it grows
            self._contexts(excuses_keys=True).fill(step, step.script)
            self._find_for(
                step, step.script + done_by(step, plan.contexts, workflow.read, raw=True)
            )

    def find_routing(self, available: Mapping[str, str]) -> None:
        plan, workflow = self._plan, self._workflow
        declared, constants = workflow.declared_env(plan.contexts), workflow.contexts(None)
        written = (name for step in plan.earlier for name in re.findall(r"\b\w+(?==)", step.script))
        names = {*declared, *plan.task.env, *written}
        for name in sorted(filter(ROUTING.fullmatch, names)):
            is_exported = plan.contexts.exporter(workflow.step, name)
            if name in workflow.fixed_env() or name in available:
                continue
            try:
                if not is_exported and name not in plan.task.env:
                    constants.fill(*declared.get(name, (workflow.step, "")))
                    continue
            except UnknownError:
                pass
            self.problems[f"{name} cannot be filled in, and says where your code is sent"] = None
            self._env[name] = '""  # its value. Or export it'

    def is_made(self, name: str) -> bool:
        named = {posixpath.basename(name): name}
        return any(any(self._written(step, named, name)) for step in self._plan.earlier)

    def message(self) -> str:
        values = {k: line for k, (line, maker) in self._values.items() if maker not in self._run}
        lines = []
        for key, entries in (("steps", self._steps), ("values", values), ("env", self._env)):
            lines += [f"{key}:"] * bool(entries)
            lines += [f"  {_as_key(name)}: {text}" for name, text in entries.items()]
        advice = "\nRead a step before you run it. Fixed outputs can go under `values` instead."
        return (
            "a replay of this step would be scored wrongly:\n"
            + "".join(f"- {problem}\n" for problem in self.problems)
            + "Add this to the reviewer in backtest/config.yaml:\n"
            + "\n".join(f"    {line}" for line in [*lines, *self.others])
            + advice * ("run" in self._steps.values())
        )

    def _contexts(self, *, excuses_keys: bool) -> Contexts:
        contexts = self._workflow.contexts(sample_pull_request())
        contexts.on_unknown = lambda x: MADE_UP if excuses_keys and x.is_key else self._lack(x)
        return contexts

    def _find_for(self, reader: Step, text: str) -> None:
        """The variables and files that it names."""
        contexts = self._contexts(excuses_keys=True)
        declared = contexts.declared_env(reader)
        for name in dict.fromkeys(re.findall(r"\b[A-Z][A-Z\d_]+\b", text)):
            if name in self._workflow.given.env and reader is self._workflow.step:
                continue
            if maker := contexts.exporter(reader, name):
                self._want(maker, f"${name}")
            elif name in declared:
                contexts.fill(*declared[name])
        named = files_in(with_variables(text, reader, self._plan.contexts))
        for step in (x for x in reader.before() if x in self._plan.earlier):
            for path in self._written(step, named, text):
                self._want(step, path.replace("/stage/temp/", ""))

    def _written(self, step: Step, named: Mapping[str, str], text: str) -> Iterator[str]:
        """Those of the named paths that this step may write."""
        read, contexts = self._workflow.read, self._plan.contexts
        if re.match("actions/(checkout|download-artifact)@", step.uses):
            folder = posixpath.normpath(contexts.fill(step, step.inputs.get("path", ".")))
            inside = [path for path in paths_in(text) if path.startswith(f"{folder}/")]
            is_handed = "artifact" in step.uses and step.block.job.needs()  # its maker is asked for
            if not self._workflow.checks_out_here(step) and not is_handed:
                yield from [path for path in inside if read(path) is None][:1]
            return
        done = done_by(step, contexts, read)
        writes = _WRITES.search(done) if step.script else re.search("(write|append)File", done)
        if not writes and not action_of(step):
            return
        for name in sorted(files_in(done).keys() & named.keys()):
            is_new = all(read(path) is None for path in (named[name], files_in(done)[name]))
            if is_new or re.search(rf"(>|\btee( -a)?)\s*\S*{re.escape(name)}", done):
                yield named[name]

    def _lack(self, error: UnknownError) -> str:
        """Note an expression that cannot be filled in. Returns a text to go on with."""
        maker, last = error.maker, error.name.rpartition(".")[2].replace("-", "_")
        likely = next((x for name, x in _LIKELY.items() if re.fullmatch(name, last)), None)
        what = f"${{{{ {error.name} }}}}"
        if maker in self._run:
            return MADE_UP
        if maker and maker.script and not likely and not self._workflow.wish_for(maker):
            self._want(maker, what)
            return MADE_UP
        self.problems[f"{what} cannot be filled in"] = None
        if likely and not error.name.startswith("github."):
            line = json.dumps(f"${{{{ github.event.pull_request.{likely} }}}}")
        elif error.name.startswith(("vars.", "secrets.")):
            line = '""  # its value, if the repository sets one'
        else:
            line = f"{json.dumps(error.example)}  # its text"
        self._values[error.name] = line, maker
        return MADE_UP

    def _want(self, step: Step, what: str, *, can_run: bool = True) -> None:
        if self._workflow.wish_for(step):
            return
        self.problems[f"{what} comes from the step '{step.label}'"] = None
        if step.script and can_run:
            self._run += [step] * (step not in self._run)
            self._steps[step.label] = "run"
        else:
            self._steps[step.label] = (
                "skip  # it cannot be run: first put what it gives under `files` or `env`"
            )


def _as_key(name: str) -> str:
    return (
        name if re.fullmatch(r"[A-Za-z_][\w. -]*", name) else json.dumps(name, ensure_ascii=False)
    )
