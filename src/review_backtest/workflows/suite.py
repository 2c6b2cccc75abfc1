"""The suite as a whole: its cases with their faults, and the perspectives that they can expect."""

from review_backtest.cases.casefile import read_cases
from review_backtest.cases.checks import CheckedCase, check_cases
from review_backtest.history.repository import History
from review_backtest.project import Project


def check_suite(project: Project) -> list[CheckedCase]:
    cases = read_cases(project.cases_file)
    return check_cases(History.of(project), cases) if cases else []


def known_perspectives(project: Project) -> list[str]:
    """The sibling skills, or the sections of a one-file skill."""
    from review_backtest.learning.skill import perspectives_of

    files = {
        path.relative_to(project.root).as_posix(): path.read_bytes()
        for path in sorted(project.skills.glob("*/SKILL.md"))
    }
    return list(perspectives_of(files, None)) if files else []
