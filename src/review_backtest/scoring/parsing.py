"""`backtest parse`: read one file as a run would read a review."""

from collections.abc import Sequence
from pathlib import Path

from review_backtest.git.repository import History
from review_backtest.llm.ledger import Ledger
from review_backtest.llm.model import Model
from review_backtest.project.folders import Project
from review_backtest.reading.reader import read_review
from review_backtest.reading.result import Reading
from review_backtest.scoring.judge_choice import default_judge, open_judge
from review_backtest.support.errors import BacktestError
from review_backtest.support.files import read_text


def parse_file(
    project: Project, file: Path, listing: Path | None, ledger: Ledger | None
) -> Reading:
    """Without a ledger, no judge reads it."""
    text = read_text(file, project.config.limits.review_bytes)
    listed = read_text(listing).split("\n") if listing else _paths(project)
    paths = [path for line in listed if (path := line.strip())]
    judge = _judge(project, ledger) if ledger else None
    reading = read_review(text, paths, judge)
    if judge and reading.readable:
        reading.warnings += [f"the judge could not read it: {why}" for why in judge.use().failures]
    return reading


def _judge(project: Project, ledger: Ledger) -> Model | None:
    choice = default_judge(project)
    try:
        return open_judge(project, choice, ledger)
    except BacktestError:
        if choice and choice.automatic:  # a review can be read without its reviewer's program
            return None
        raise


def _paths(project: Project) -> Sequence[str]:
    if not project.cases_file.exists():
        return ()
    try:
        history = History.of(project)
        return history.paths(history.tip)
    except BacktestError:  # a review can be read without its repository
        return ()
