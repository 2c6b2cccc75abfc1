"""The text that `improve` may edit, wherever it lives: in files, a workflow or the config."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from review_backtest.improving.edits import Edit, count_words, edited
from review_backtest.project.folders import Project
from review_backtest.reviewers.agent import Agent
from review_backtest.reviewers.entry_file import entry_file
from review_backtest.reviewers.perspectives import skill_files
from review_backtest.reviewers.snapshot import Snapshot, origins
from review_backtest.reviewers.workflows.agent import WorkflowAgent
from review_backtest.staging.checkout import ReviewerFile
from review_backtest.support.errors import BacktestError
from review_backtest.support.files import as_text, shown
from review_backtest.support.yamlfile import Keys
from review_backtest.support.yamltext import YamlText

Changes = dict[Path, tuple[bytes | None, bytes]]  # each real file, before (if it was) and after
Texts = Mapping[str, str]

_MOST_CHARACTERS = 60_000  # that the proposer is shown, where there are sibling skills


class Skill:
    """The files of a skill or a prompt. The first of `texts` is the main one."""

    def __init__(self, project: Project, original: Snapshot, texts: Texts) -> None:
        self.project, self.original, self.texts = project, original, dict(texts)

    def words(self, edits: Sequence[Edit] = ()) -> int:
        return sum(map(count_words, self._edited(edits).values()))

    def snapshot(self, edits: Sequence[Edit]) -> Snapshot:
        """The reviewer with these edits. A file that is linked in twice changes in both places."""
        changes, paths = self.changes(edits), origins(self.project.root, self.original)
        return self.original.edited({x: changes[paths[x]][1] for x in paths if paths[x] in changes})

    def changes(self, edits: Sequence[Edit]) -> Changes:
        paths = origins(self.project.root, self.original)
        return {
            paths[name]: (self.original.files[name].content, self._content(text))
            for name, text in self._edited(edits).items()
            if text != self.texts[name]
        }

    def _content(self, text: str) -> bytes:
        return text.encode(errors="surrogateescape")

    def _edited(self, edits: Sequence[Edit]) -> Texts:
        return {
            name: edited(text, (edit for edit in edits if edit.file == name))
            for name, text in self.texts.items()
        }


class WorkflowPrompt(Skill):
    def __init__(self, project: Project, original: Snapshot, name: str, at: Keys) -> None:
        self._prompt = YamlText(original.files[name].content, Path(name), at)
        super().__init__(project, original, {name: self._prompt.text})

    def _content(self, text: str) -> bytes:
        return self._prompt.file_with(text)


class ConfigPrompt(Skill):
    def __init__(self, project: Project, original: Snapshot) -> None:
        at = ("reviewers", original.name, "prompt")
        self._before = project.config_file.read_bytes()
        self._prompt = YamlText(self._before, project.config_file, at)
        super().__init__(project, original, {"prompt": self._prompt.text})

    def snapshot(self, edits: Sequence[Edit]) -> Snapshot:
        return replace(self.original, config={**self.original.config, **self._edited(edits)})

    def changes(self, edits: Sequence[Edit]) -> Changes:
        after = self._prompt.file_with(self._edited(edits)["prompt"])
        return {self.project.config_file.resolve(): (self._before, after)} if edits else {}


class FirstSkill(Skill):
    """For an agent that has only its built-in review. It is empty until it has a draft."""

    name = "review-changes"

    def __init__(self, project: Project, original: Snapshot, agent: Agent) -> None:
        self.file = agent.skill_files(self.name)[0]
        if (path := project.root / self.file).exists():
            raise BacktestError(
                f"'{original.name}' has no skill, and {shown(path)} exists already. To improve "
                f"that, give the reviewer `skill: {self.name}` in backtest/config.yaml."
            )
        super().__init__(project, original, {self.file: ""})

    @property
    def how_to_use(self) -> str:
        return (
            f"To review with the new skill, give '{self.original.name}' `skill: {self.name}` and "
            "`layout: repo`, and no `builtin`, in backtest/config.yaml."
        )

    def snapshot(self, edits: Sequence[Edit]) -> Snapshot:
        config = {key: value for key, value in self.original.config.items() if key != "builtin"}
        file = ReviewerFile(self._content(self._edited(edits)[self.file]))
        files = dict(sorted({**self.original.files, self.file: file}.items()))
        return replace(self.original, config=config | {"skill": self.name}, files=files)

    def changes(self, edits: Sequence[Edit]) -> Changes:
        text = self._edited(edits)[self.file]
        return {self.project.root / self.file: (None, self._content(text))} if text else {}


def skill_of(project: Project, snapshot: Snapshot) -> Skill:
    reviewer, files = snapshot.reviewer, snapshot.instruction_files
    if isinstance(reviewer, Agent) and not reviewer.entry(files):
        if reviewer.options.prompt:
            return ConfigPrompt(project, snapshot)
        return FirstSkill(project, snapshot, reviewer)
    if not (entry := entry_file(snapshot)):
        raise BacktestError(
            f"reviewer '{snapshot.name}' has no skill or prompt file to improve. Give it a "
            "`skill`, or list its Markdown instructions under `files` in backtest/config.yaml."
        )
    if entry.endswith((".yml", ".yaml")) and isinstance(reviewer, WorkflowAgent):
        return WorkflowPrompt(project, snapshot, entry, _prompt_in_workflow(reviewer, files))
    if entry.endswith(".toml"):
        raise BacktestError(
            f"the prompt of '{snapshot.name}' is inside {entry}, which cannot be edited safely. "
            "Move it into the workflow step's `prompt`."
        )
    paths, texts = origins(project.root, snapshot), {entry: as_text(files[entry])}
    for name in skill_files(files, entry).values():
        is_new = paths[name] not in (paths[other] for other in texts)
        if is_new and sum(map(len, texts.values())) + len(files[name]) <= _MOST_CHARACTERS:
            texts[name] = as_text(files[name])
    return Skill(project, snapshot, texts)


def _prompt_in_workflow(agent: WorkflowAgent, files: Mapping[str, bytes]) -> Keys:
    workflow = agent.staged_workflow(files)
    key = next(key for key in workflow.action.prompts if workflow.step.inputs.get(key))
    return [*workflow.step.at, "with", key]
