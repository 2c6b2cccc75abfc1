"""Where a snapshot's files came from, and which of them leads the others."""

import re
from pathlib import Path, PurePosixPath

from review_backtest.reviewers.agent import Agent
from review_backtest.reviewers.naming import located, real_place, staged_name
from review_backtest.reviewers.snapshot import Snapshot

_PROSE = (".md", ".markdown", ".mdc", ".txt", ".rst", ".prompt", ".j2", "")
_NO_INSTRUCTIONS = re.compile(r"(?i)\.|readme|licen[cs]e|requirements")


def named_paths(root: Path, snapshot: Snapshot) -> dict[str, Path]:
    """The files and folders that the reviewer names, by their names in a stage."""
    reviewer = snapshot.reviewer
    typed = [*reviewer.backstage_files(root), *reviewer.options.files, *reviewer.files(root)]
    return {staged_name(name): located(root, name) for name in typed}


def origins(root: Path, snapshot: Snapshot) -> dict[str, Path]:
    """The real path of each of its files."""
    return {
        name: real_place(root, path / PurePosixPath(name).relative_to(staged))
        for staged, path in named_paths(root, snapshot).items()
        for name in snapshot.files
        if PurePosixPath(name).is_relative_to(staged)
    }


def entry_file(snapshot: Snapshot) -> str | None:
    """The file with the reviewer's main instructions: its skill, its prompt, or the likeliest."""
    reviewer, names = snapshot.reviewer, snapshot.instruction_files
    if isinstance(reviewer, Agent) and (entry := reviewer.entry(names)):
        return entry
    if (prompt := staged_name(str(snapshot.config.get("prompt") or ""))) in names:
        return prompt
    command = str(snapshot.config.get("run", ""))
    listed = [staged_name(name) for name in snapshot.reviewer.options.files]

    def fitness(path: PurePosixPath) -> tuple[object, ...]:
        is_skill = path.name.upper() == "SKILL.MD"
        return (
            str(path) in command,
            is_skill and path.parent.name.startswith("review"),
            is_skill,
            bool(path.suffix),
            -next((at for at, name in enumerate(listed) if path.is_relative_to(name)), len(listed)),
            -len(path.parts),
        )

    paths = [
        PurePosixPath(name)
        for name, content in snapshot.instruction_files.items()
        if b"\0" not in content and not content.startswith(b"#!")
    ]
    prose = [p for p in paths if p.suffix.lower() in _PROSE and not _NO_INSTRUCTIONS.match(p.name)]
    return str(max(prose, key=fitness)) if prose else None
