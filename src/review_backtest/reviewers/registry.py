"""Finding a reviewer: its kind through entry points, and its settings in the project."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import Any

from review_backtest.llm.claude_settings import default_model
from review_backtest.project.folders import Project
from review_backtest.reviewers.agent import Agent
from review_backtest.reviewers.protocol import Reviewer
from review_backtest.staging.checkout import Layout
from review_backtest.support.errors import BacktestError

GROUP = "review_backtest.reviewers"
_TASKS = ("skill", "prompt", "builtin", "plugin", "workflow")


@cache
def _installed() -> EntryPoints:
    return entry_points(group=GROUP)


def kind_named(kind: str) -> type[Reviewer]:
    if kind not in _installed().names:
        known = ", ".join(sorted(_installed().names))
        raise BacktestError(f"unknown kind of reviewer '{kind}'. Use one of: {known}.")
    try:
        loaded: type[Reviewer] = _installed()[kind].load()
    except Exception as error:  # whatever its module raises
        raise BacktestError(
            f"the plugin for '{kind}' does not load: {type(error).__name__}: {error}. Reinstall it."
        ) from None
    if Reviewer not in getattr(loaded, "__mro__", ()):
        raise BacktestError(f"the plugin for '{kind}' is not a subclass of Reviewer. Make it one.")
    return loaded


def build(config: Mapping[str, Any]) -> Reviewer:
    """The reviewer for settings that have been checked before, such as a snapshot's."""
    kind = kind_named(config["kind"])
    return kind(kind.Options.model_validate(config))


def find(project: Project, name: str | None) -> tuple[str, Reviewer]:
    """The named reviewer, else the project's default, with all of its defaults decided."""
    name = name or next(iter(project.config.reviewers), None) or _only_skill(project)
    if not name:
        raise BacktestError(
            "no reviewer. Pass --reviewer claude, codex, gemini or ruff (which is free), add a "
            "skill as .claude/skills/review-NAME/SKILL.md, or list one in backtest/config.yaml."
        )
    source, at = project.config_source, ("reviewers", name)
    config = _settings(project, name)
    try:
        kind = kind_named(config["kind"])
    except BacktestError as error:
        raise source.fault([*at, "kind"], str(error)) from None
    if config["kind"] == "claude" and not any(map(config.get, _TASKS)):
        config["skill"] = _only_skill(project)
    reviewer = kind(source.check(kind.Options, config, at))
    config |= _implied(project, reviewer)
    config["layout"] = config.get("layout") or _layout(project, reviewer)
    return name, kind(source.check(kind.Options, config, at))


def _implied(project: Project, reviewer: Reviewer) -> dict[str, Any]:
    if isinstance(reviewer, Agent):
        return reviewer.implied(project.root)
    options = reviewer.options
    if options.kind == "model" and options.backend == "claude" and not options.model:
        return {"model": default_model(project.root, options.env)}
    return {}


def _layout(project: Project, reviewer: Reviewer) -> Layout:
    """A skill of the project's own, beside a `workspace/`, expects to find it there."""
    options = reviewer.options
    if not getattr(options, "skill", None) or getattr(options, "plugin", None):
        return "repo"
    is_elsewhere = isinstance(reviewer, Agent) and reviewer.home(project.root)
    return "project" if (project.root / "workspace").exists() and not is_elsewhere else "repo"


def _settings(project: Project, name: str) -> dict[str, Any]:
    configured = project.config.reviewers
    if name in configured:
        if kind := configured[name].get("kind", name if name in _installed().names else None):
            return {**configured[name], "kind": str(kind).strip().lower()}
        problem = f"reviewer '{name}' has no kind. Add one, such as `kind: claude`."
        raise project.config_source.fault(["reviewers", name], problem)
    if name in project.skill_names():
        return {"kind": "claude", "skill": name}
    if name in _installed().names:
        if any(
            f.is_required() for k, f in kind_named(name).Options.model_fields.items() if k != "kind"
        ):
            raise BacktestError(
                f"the kind '{name}' needs settings. Add a reviewer of that kind under `reviewers` "
                "in backtest/config.yaml, and pass its name."
            )
        return {"kind": name}
    known = [*configured, *_review_skills(project), "claude", "codex", "gemini", "ruff"]
    raise BacktestError(
        f"no reviewer is named '{name}'. Use one of: {', '.join(dict.fromkeys(known))}; "
        "or add it under `reviewers` in backtest/config.yaml."
    )


def _review_skills(project: Project) -> list[str]:
    return [name for name in project.skill_names() if name.startswith("review-")]


def _only_skill(project: Project) -> str | None:
    skills = _review_skills(project)
    if len(skills) > 1:
        raise BacktestError(
            f"there are several review skills: {', '.join(skills)}. Choose one with --reviewer, "
            "or with `skill` in backtest/config.yaml."
        )
    return skills[0] if skills else None
