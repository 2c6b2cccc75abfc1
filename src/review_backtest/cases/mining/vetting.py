"""Whether a fix and its culprit, judged by their diffs, make a case worth a review."""

import ast
import re
import threading
import warnings

from review_backtest.git.code.carried import new_code_share, only_layout
from review_backtest.git.code.diffs import FileDiff
from review_backtest.git.code.edits import is_cosmetic
from review_backtest.git.code.roles import role
from review_backtest.git.fixed_places import source_files
from review_backtest.git.repository import History
from review_backtest.model.identity import Change

MAX_LINES_COMPARED = 3000  # to tell a move takes long in a larger change
MIN_NEW_CODE = 0.1  # the share of a commit's added lines that it did not just move

_PARSING = threading.Lock()  # in Python 3.11, two threads in `ast.parse` raise SystemError
_BUILD = re.compile(
    r"(?i:(^|/)(makefile[^/]*|cmakelists\.txt|configure\.ac|setup\.py|manifest\.in|dockerfile)$"
    r"|(^|/)(package\.json|go\.(mod|sum)|gemfile|pom\.xml|pnpm-workspace\.yaml|meson\.build)$"
    r"|(^|/)(scripts|examples?|\.[^/]+)(/|$)"
    r"|\.(cmake|m4|mk|gradle|gemspec|bazel|toml|cfg|ini|lock|txt)$|lock\.\w+$)"
)


def is_product(path: str) -> bool:
    """Whether it is source code, and does not only build or package that."""
    return role(path) == "source" and not _BUILD.search(path)


def product_files(history: History, change: Change | str) -> list[FileDiff]:
    return [file for file in history.diff(change, 0) if is_product(file.path)]


def changes_behaviour(history: History, change: Change | str) -> bool:
    """Whether it changes more than docs, tests, CI, comments and type hints."""
    whole = Change(change) if isinstance(change, str) else change
    for file in (x for x in history.diff(change, 0) if role(x.path) == "source"):
        if is_cosmetic([file]):
            continue
        if not file.path.endswith(".py") or not file.old_path or not file.new_path:
            return True
        before = _python_code(history.read(history.base_of(whole) or "", file.old_path))
        if before is None or before != _python_code(history.read(whole.head, file.new_path)):
            return True
    return False


def _python_code(text: str | None) -> str | None:
    """Python without its docstrings and annotations, which a line alone does not give away."""
    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text or "")
    except (SyntaxError, ValueError, RecursionError):
        return None
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = None
        elif isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            node.returns = None
    return ast.dump(tree)


def only_moves(history: History, change: Change | str) -> bool:
    """Whether it moved or reformatted code, and wrote next to none."""
    files = source_files(history.diff(change, 0))
    if not 4 < sum(file.size for file in files) <= MAX_LINES_COMPARED:
        return False
    return only_layout(files) or new_code_share(files) < MIN_NEW_CODE
