"""What the names in an expression stand for, at one step of a replayed job."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from review_backtest.reviewers.stand_in.forge import StandInForge
from review_backtest.reviewers.workflows.event import NO_TOKEN, github_context, temp_folder
from review_backtest.reviewers.workflows.expressions import (
    Expression,
    ExpressionError,
    Lookup,
    Name,
    as_text,
    is_true,
    member,
    pieces,
)
from review_backtest.reviewers.workflows.jobs import Block, Step, mapping, texts, triggers
from review_backtest.support.markdown import one_line

_SHARED_TEMP = re.compile(r"(?<![\w.}/-])(/?)/tmp(?![\w.-])")


class UnknownError(Exception):
    """Only GitHub could say what a name stands for."""

    def __init__(self, name: Name, maker: Step | None = None, example: str = "") -> None:
        self.name = ".".join(name)
        self.maker = maker  # the step that would give it
        self.example = example
        super().__init__(f"${{{{ {self.name} }}}} cannot be filled in")

    @property
    def is_key(self) -> bool:
        return bool(re.match(r"secrets\.|.*token$", self.name))


@dataclass
class Result:
    """What a step that was run left for later ones."""

    outputs: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)


class Contexts:
    def __init__(
        self,
        forge: StandInForge | None,
        event: str,
        values: Mapping[str, str],
        variables: Mapping[str, str],
    ) -> None:
        """`values` and `variables` are the config's. Without `forge`, only constants are known."""
        self.forge, self._event = forge, event
        self._values = {_spelling(name): text for name, text in values.items()}
        self._variables = {name.lower(): text for name, text in variables.items()}
        self.results: dict[Step, Result] = {}
        self.always: Collection[Step] = ()  # the steps that run whatever their `if` says
        self.on_unknown: Callable[[UnknownError], str] | None = None  # gives a text to go on with

    def fill(self, step: Step, template: str, guard: Callable[[str], str] = str) -> str:
        """Each value goes through `guard`, and is never read for expressions itself."""
        parts = []
        for piece in self._pieces(step, template):
            if isinstance(piece, str):
                parts.append(self.with_own_temp(piece))
                continue
            try:
                parts.append(guard(as_text(self._value(step, piece))))
            except UnknownError as error:
                if not self.on_unknown:
                    raise
                parts.append(self.on_unknown(error))
        return "".join(parts)

    def with_own_temp(self, text: str) -> str:
        """A job has /tmp to itself. Reviews that run side by side would read each other's files."""
        if not (forge := self.forge):
            return text
        return _SHARED_TEMP.sub(lambda found: found[1] + temp_folder(forge), text)

    def with_authors_words(self, value: str, change: Callable[[str], str]) -> str:
        """The value, with the pull request's title and description changed wherever they stand."""
        for words in (self.forge.body, self.forge.title) if self.forge else ():
            value = value.replace(words, change(words)) if words else value
        return value

    def is_skipped(self, step: Step) -> bool:
        """Whether an `if` is known to rule it out."""
        for each in step.callers() if step not in self.always else ():
            job = each.block.keys if each.block.jobs else {}
            for condition in (as_text(keys.get("if")) for keys in (job, each.keys)):
                template = condition if "${{" in condition else f"${{{{ {condition or 1} }}}}"
                try:
                    if not is_true(self._typed(each, template.strip())):
                        return True
                except UnknownError:
                    continue
        return False

    def declared_env(self, step: Step) -> dict[str, tuple[Step, str]]:
        """Each variable's text, with the step at which it is filled in."""
        job = step.block.job
        inside = [each for each in step.callers() if each.block.job is job][::-1]
        declared: dict[str, tuple[Step, str]] = {}
        for level in (job.source.data, job.keys):
            declared |= {name: (inside[0], x) for name, x in texts(level.get("env")).items()}
        for each in inside:
            declared |= {name: (each, x) for name, x in texts(each.keys.get("env")).items()}
        return declared

    def exported(self, step: Step) -> dict[str, str]:
        """What the job's earlier steps wrote to $GITHUB_ENV."""
        earlier = (x for x in step.before() if x in self.results and x.block.job is step.block.job)
        return {name: text for each in earlier for name, text in self.results[each].env.items()}

    def exporter(self, step: Step, name: str) -> Step | None:
        """The earlier step that sets a variable."""
        sets = re.compile(rf"(?i)\b{re.escape(name)}(=|<<)|exportVariable\(.{re.escape(name)}\W")
        for each in reversed(step.before()):
            is_near = each.block.job is step.block.job
            exports = is_near and re.search("GITHUB_ENV|exportVariable", each.text)
            if exports and sets.search(each.text) and not self.is_skipped(each):
                return each
        return None

    def _pieces(self, step: Step, template: str) -> list[str | Expression]:
        try:
            return list(pieces(template))
        except ExpressionError as error:
            raise step.fault(f"{error}. Correct it.") from None

    def _typed(self, step: Step, template: str) -> Any:
        """A template that is one expression keeps the type of its value."""
        parts = [
            self.with_own_temp(piece) if isinstance(piece, str) else self._value(step, piece)
            for piece in self._pieces(step, template)
            if piece != ""
        ]
        return parts[0] if len(parts) == 1 else "".join(map(as_text, parts))

    def _value(self, step: Step, expression: Expression, lookup: Lookup | None = None) -> Any:
        if (given := self._values.get(_spelling(expression.text))) is not None and not lookup:
            return self._given(step, given)
        try:
            return expression.value(lookup or partial(self._lookup, step))
        except ExpressionError as error:
            shown = one_line(expression.text, 80)
            raise step.fault(f"${{{{ {shown} }}}}: {error}. Correct it.") from None

    def _given(self, step: Step, text: str) -> str:
        """A text of `values`. It may name the pull request, whatever the workflow's event."""
        lookup = partial(self._of_github, "pull_request")
        return "".join(
            piece if isinstance(piece, str) else as_text(self._value(step, piece, lookup))
            for piece in self._pieces(step, text)
        )

    def _lookup(self, step: Step, name: Name) -> Any:
        if (given := self._values.get(".".join(name))) is not None:
            return self._given(step, given)
        match name:
            case ("github", "event", "inputs", key):
                return self._input([*step.callers()][-1], key)
            case ("github", "action_path") if self.forge:
                return f"{self.forge.stage}/workspace/{step.block.source.path.parent}"
            case ("inputs", key):
                return self._input(step, key)
            case ("env", key):
                return self._variable(step, key)
            case ("vars", key) if key in self._variables:
                return self._variables[key]
            case ("matrix", key, *rest):
                return _member_at(self._matrix(step, name, key), tuple(rest))
            case ("steps", label, *rest):
                return self._of_step(step, name, label, rest)
            case ("needs" | "jobs", label, *rest):
                return self._of_job(step, name, label, rest)
        return self._of_github(self._event, name)

    def _of_github(self, event: str, name: Name) -> Any:
        if self.forge and name[0] in ("github", "runner", "job", "secrets"):
            known = {
                "github": github_context(self.forge, event),
                "runner": {"temp": temp_folder(self.forge), "os": "Linux", "debug": ""},
                "job": {"status": "success"},
                "secrets": {"github_token": NO_TOKEN},
            }
            # Another event's part of the payload is null, as on GitHub.
            is_absent = name[:2] == ("github", "event") and _member_at(known, name[:3]) is None
            if (value := _member_at(known, name)) is not None or is_absent:
                return value
        raise UnknownError(name)

    def _input(self, step: Step, key: str) -> Any:
        block, events = step.block, triggers(step.block.source)
        if not block.caller and key in self._variables:
            return self._variables[key]
        is_called = block.caller or not events.keys() & {self._event}
        event = mapping(events.get("workflow_call" if is_called else self._event))
        about = member((block.keys if block.jobs is None else event).get("inputs"), key)
        if block.caller and key in block.caller.inputs:
            value = self._typed(block.caller, block.caller.inputs[key])
        elif "default" in mapping(about):
            value = self._typed(block.caller or step, as_text(about["default"]))
        elif about and not block.caller and (about.get("required") or not is_called):
            raise UnknownError(("inputs", key))
        else:
            value = None
        is_flag = mapping(about).get("type") == "boolean"
        return as_text(value) == "true" if is_flag else as_text(value)

    def _variable(self, step: Step, key: str) -> Any:
        if key in self._variables:
            return self._variables[key]
        maker = self.exporter(step, key)
        if (exported := member(self.exported(step), key)) is not None:
            return exported
        if maker and maker not in self.results:
            raise UnknownError(("env", key), maker)
        job = step.block.job
        levels = [(x, x.keys) for x in step.callers() if x.block.job is job]
        levels += [(levels[-1][0], job.keys), (levels[-1][0], job.source.data)]
        for each, keys in levels:
            text = member(texts(keys.get("env")), key)
            # One that names `env` takes it from the level above.
            if text is not None and not re.search(rf"(?i)\benv\.{re.escape(key)}\b", text):
                return self._typed(each, text)
        if maker:
            return None
        # A script of the repository's can set it too.
        scripts = [x for x in step.before() if x.script and x not in self.results]
        raise UnknownError(("env", key), next((x for x in scripts if key in x.text.lower()), None))

    def _matrix(self, step: Step, name: Name, key: str) -> Any:
        matrix = mapping(mapping(step.block.job.keys.get("strategy")).get("matrix"))
        options = member(matrix, key) or [member(x, key) for x in matrix.get("include") or []]
        if not isinstance(options, list) or not options:
            raise UnknownError(name)
        if len(options) > 1:
            raise UnknownError(name, example=as_text(_member_at(options[0], name[2:])))
        return options[0]

    def _of_step(self, step: Step, name: Name, label: str, rest: list[str]) -> Any:
        maker = next((x for x in step.block.steps if x.label.lower() == label), None)
        if not maker:
            raise UnknownError(name)
        is_earlier = step.block.steps.index(maker) < step.block.steps.index(step)
        if is_earlier and maker not in self.results and self.is_skipped(maker):
            return None if rest[:1] == ["outputs"] else "skipped"
        match rest:
            case ["outputs", key] if maker in self.results:
                return member(self.results[maker].outputs, key)
            case ["outputs", key] if maker.inner:
                action = maker.inner[0]
                return self._output(
                    action, member(member(action.keys.get("outputs"), key), "value")
                )
            case ["outcome" | "conclusion"]:
                return "success"
        raise UnknownError(name, maker)

    def _of_job(self, step: Step, name: Name, label: str, rest: list[str]) -> Any:
        job = member(step.block.job.jobs, label)
        match rest:
            case ["result"]:
                return "success"
            case ["outputs", key] if job and "uses" not in job.keys:
                return self._output(job, member(job.keys.get("outputs"), key))
            case ["outputs", key] if job and (called := job.steps[0].inner):
                outputs = mapping(triggers(called[0].source).get("workflow_call")).get("outputs")
                return self._output(called[0], member(member(outputs, key), "value"))
        raise UnknownError(name)

    def _output(self, block: Block, template: object) -> str:
        return as_text(self._typed(block.steps[-1], as_text(template))) if block.steps else ""


def _member_at(value: Any, name: Name) -> Any:
    for key in name:
        value = member(value, key)
    return value


def _spelling(expression: str) -> str:
    """`${{ steps.a.outputs['B'] }}` is `steps.a.outputs.b`."""
    bare = expression.strip().removeprefix("${{").removesuffix("}}")
    return " ".join(re.sub(r"\['([\w-]+)'\]", r".\1", bare).lower().split())
