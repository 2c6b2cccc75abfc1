"""Which of a reviewer's files holds its main instructions."""

import re
from pathlib import PurePosixPath

from review_backtest.reviewers.agent import Agent
from review_backtest.reviewers.paths import staged_name
from review_backtest.reviewers.snapshot import Snapshot

_PROSE = (".md", ".markdown", ".mdc", ".txt", ".rst", ".prompt", ".j2", "")
_NO_INSTRUCTIONS = re.compile(r"(?i)\.|readme|licen[cs]e|requirements")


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
