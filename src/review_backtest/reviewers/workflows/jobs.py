"""A workflow's jobs and steps, with the composite actions and reusable workflows that they use."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from review_backtest.reviewers.workflows.expressions import as_text
from review_backtest.support.errors import BacktestError
from review_backtest.support.yamlfile import Keys, YamlFile

Read = Callable[[str], str | None]  # a file of the reviewer's by its staged name, if there is one

_DEEPEST = 10  # as on GitHub


@dataclass(eq=False)
class Block:
    """Steps that share `inputs` and `steps`: a job, or one use of a composite action."""

    source: YamlFile
    name: str
    keys: dict[str, Any]
    caller: "Step | None"
    jobs: "dict[str, Block] | None"  # those of its workflow. None for a composite action
    steps: "list[Step]" = field(default_factory=list)

    @property
    def job(self) -> "Block":
        return self.caller.block.job if self.caller and self.jobs is None else self

    def needs(self) -> "list[Block]":
        """The jobs that must end before it starts, the earliest first."""
        found, jobs = [self], self.jobs or {}
        for job in found:  # it grows
            names = job.keys.get("needs") or []
            for name in names if isinstance(names, list) else [names]:
                found += [jobs[name]] if name in jobs and jobs[name] not in found else []
        return [job for job in jobs.values() if job in found[1:]]


@dataclass(eq=False)
class Step:
    """A job that calls a reusable workflow is a job of one such step."""

    block: Block
    at: Keys
    keys: dict[str, Any]
    inner: list[Block] = field(default_factory=list)  # what it uses, where that could be read

    @property
    def uses(self) -> str:
        return str(self.keys.get("uses") or "")

    @property
    def script(self) -> str:
        return as_text(self.keys.get("run"))

    @property
    def inputs(self) -> dict[str, str]:
        return {key.lower(): text for key, text in texts(self.keys.get("with")).items()}

    @property
    def label(self) -> str:
        """What the config calls it."""
        number = self.block.steps.index(self) + 1
        return str(self.keys.get("id") or self.keys.get("name") or f"{self.block.name}-{number}")

    @property
    def text(self) -> str:
        """All that it is given."""
        return "\n".join(
            [self.script, *self.inputs.values(), *texts(self.keys.get("env")).values()]
        )

    def callers(self) -> "Iterator[Step]":
        """Itself, and the steps through which it is reached."""
        yield self
        if self.block.caller:
            yield from self.block.caller.callers()

    def before(self) -> "list[Step]":
        block = self.block
        outer = block.caller.before() if block.caller else []
        needed = [step for job in block.needs() for step in job.steps]
        return outer + leaves(needed + block.steps[: block.steps.index(self)])

    def after(self) -> "list[Step]":
        block = self.block
        outer = block.caller.after() if block.caller else []
        waiting = [
            x for job in (block.jobs or {}).values() if block in job.needs() for x in job.steps
        ]
        return leaves(block.steps[block.steps.index(self) + 1 :] + waiting) + outer

    def fault(self, problem: str, *keys: str) -> BacktestError:
        return self.block.source.fault([*self.at, *keys], problem)


def read_steps(source: YamlFile, read: Read) -> list[Step]:
    """Every step of a workflow."""
    return leaves([step for job in _jobs(source, None, read) for step in job.steps])


def leaves(steps: list[Step]) -> list[Step]:
    """With each step that uses others replaced by those."""
    return [
        leaf
        for step in steps
        for leaf in leaves([x for block in step.inner for x in block.steps]) or [step]
    ]


def triggers(source: YamlFile) -> dict[str, Any]:
    """The events that start a workflow, with what it says of each."""
    data = mapping(source.data)
    events = data.get("on", data.get(True)) or {}  # YAML reads the key `on` as true
    if isinstance(events, dict):
        return events
    return dict.fromkeys(map(str, events if isinstance(events, list) else [events]))


def used_place(uses: str) -> str:
    """Where what a step `uses` is staged. Another repository's is there if `files` has a copy."""
    path = posixpath.normpath(uses.partition("@")[0])
    return path if uses.startswith("./") else f"outside/{posixpath.basename(path)}"


def mapping(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def texts(given: object) -> dict[str, str]:
    """A mapping's plain values, as the strings that GitHub makes of them."""
    plain = {k: x for k, x in mapping(given).items() if not isinstance(x, list | dict)}
    return {str(key): as_text(value) for key, value in plain.items()}


def _jobs(source: YamlFile, caller: Step | None, read: Read) -> list[Block]:
    jobs: dict[str, Block] = {}
    for name, keys in mapping(mapping(source.data).get("jobs")).items():
        job = jobs[str(name)] = Block(source, str(name), mapping(keys), caller, jobs)
        if "uses" in job.keys:
            job.steps = [_step(job, ("jobs", name), job.keys, read)]
        else:
            _add_steps(job, ("jobs", name, "steps"), job.keys.get("steps"), read)
    return list(jobs.values())


def _add_steps(block: Block, at: Keys, listed: object, read: Read) -> None:
    for number, keys in enumerate(listed if isinstance(listed, list) else []):
        block.steps.append(_step(block, (*at, number), mapping(keys), read))


def _step(block: Block, at: Keys, keys: dict[str, Any], read: Read) -> Step:
    step = Step(block, at, keys)
    if not step.uses:
        return step
    place = used_place(step.uses)
    if step.uses in [caller.uses for caller in step.callers()][1:]:
        raise step.fault(f"{step.uses} uses itself. Correct it.", "uses")
    if len(list(step.callers())) > _DEEPEST:
        raise step.fault(f"more than {_DEEPEST} levels of `uses`. Flatten them.", "uses")
    if re.search(r"\.ya?ml$", place):
        # A repository may call its own workflow by its full name.
        own = f".github/workflows/{posixpath.basename(place)}"
        is_own = own != block.source.path.as_posix() and "workflow_call" in (read(own) or "")
        name = own if read(place) is None and is_own else place
        step.inner = _jobs(YamlFile.parse(read(name) or "", Path(name)), step, read)
    for name in (posixpath.normpath(f"{place}/action.{suffix}") for suffix in ("yml", "yaml")):
        if (text := read(name)) is not None:
            source = YamlFile.parse(text, Path(name))
            action = Block(source, posixpath.basename(place), mapping(source.data), step, None)
            _add_steps(
                action, ("runs", "steps"), mapping(action.keys.get("runs")).get("steps"), read
            )
            step.inner = [action] if action.steps else []
    return step
