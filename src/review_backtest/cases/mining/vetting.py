"""Whether a fix and its culprit, judged by their diffs, make a case worth a review."""

import ast
import re
import threading
import warnings
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from review_backtest.git.code.carried import new_code_share, only_layout
from review_backtest.git.code.diffs import FileDiff
from review_backtest.git.code.edits import is_cosmetic
from review_backtest.git.code.roles import role
from review_backtest.git.pull_requests import count_paths
from review_backtest.git.repository import History
from review_backtest.model.identity import Change

MAX_REVIEW_LINES = 1500
MAX_REVIEW_FILES = 60
MAX_SENTENCE_LINE = 500
MIN_NEW_CODE = 0.1  # the share of a commit's added lines that it did not just move

_PARSING = threading.Lock()  # in Python 3.11, two threads in `ast.parse` raise SystemError
_SENTENCE = re.compile(r"""["]\w[^"%{ ]*(?: [^"%{ ]+){2,} ?"|'\w[^'%{ ]*(?: [^'%{ ]+){2,} ?'""")
_BUILD = re.compile(
    r"(?i:(^|/)(makefile[^/]*|cmakelists\.txt|configure\.ac|setup\.py|manifest\.in|dockerfile)$"
    r"|(^|/)(package\.json|go\.(mod|sum)|gemfile|pom\.xml|pnpm-workspace\.yaml|meson\.build)$"
    r"|(^|/)(scripts|examples?|\.[^/]+)(/|$)"
    r"|\.(cmake|m4|mk|gradle|gemspec|bazel|toml|cfg|ini|lock|txt)$|lock\.\w+$)"
)
_SUPPORT = re.compile(
    r"(?i:(?:^|[/_.-])(?:test(?:s|ing|ers?|suites?|utils?)?|bench(?:marks?)?|fixtures?|mocks?"
    r"|playground|demos?|samples?)[/_.-])|^(?:tools|contrib|hack)/"
)


def source_files(history: History, change: Change | str) -> list[FileDiff]:
    return [file for file in history.diff(change, 0) if role(file.path) == "source"]


def product_files(history: History, change: Change | str) -> list[FileDiff]:
    """The source files that a commit changes, without those that only build or package them."""
    return [file for file in source_files(history, change) if not _BUILD.search(file.path)]


def may_only_support(files: Sequence[FileDiff]) -> bool:
    """Whether their names hint at tests or the project's own tools. A product can have such too."""
    return all(_SUPPORT.search(file.path) for file in files)


def changes_behaviour(history: History, change: Change | str) -> bool:
    """Whether it changes more than docs, tests, CI, comments and type hints."""
    whole = Change(change) if isinstance(change, str) else change
    for file in source_files(history, change):
        if is_cosmetic([file]):
            continue
        if not file.path.endswith(".py") or not file.old_path or not file.new_path:
            return True
        before = _python_code(history.read(history.base_of(whole) or "", file.old_path))
        if before is None or before != _python_code(history.read(whole.head, file.new_path)):
            return True
    return False


def only_respells(files: Sequence[FileDiff]) -> bool:
    """Whether a diff only mends a letter or two of a word, in a sentence between quotes."""
    removed = [line for file in files for line in file.removed]
    added = [line for file in files for line in file.added]
    return len(removed) == len(added) > 0 and all(map(_respelled, removed, added))


def _respelled(old: str, new: str) -> bool:
    if len(old) > MAX_SENTENCE_LINE or abs(len(old) - len(new)) > 2:
        return False
    edits = Levenshtein.editops(old, new)
    letters = (old[x.src_pos : x.src_pos + 1] + new[x.dest_pos : x.dest_pos + 1] for x in edits)
    sentences = [range(*found.span()) for found in _SENTENCE.finditer(old)]
    return (
        0 < len(edits) <= 2
        and all(map(str.isalpha, letters))
        and all(any(x.src_pos in sentence for sentence in sentences) for x in edits)
    )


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


def too_large(history: History, change: Change | str) -> bool:
    # Counting paths reads no file, so a commit that vendors a library is refused at once.
    whole = Change(change) if isinstance(change, str) else change
    if count_paths(history, whole) > MAX_REVIEW_FILES:
        return True
    return sum(file.size for file in history.diff(change, 0)) > MAX_REVIEW_LINES


def unfit_for_review(history: History, change: Change | str) -> str | None:
    """Why no reviewer could be expected to find a bug in this change, if that is so."""
    if too_large(history, change):
        return "is too large to review"
    source = source_files(history, change) or history.diff(change, 0)
    if sum(file.size for file in source) > 4 and (
        only_layout(source) or new_code_share(source) < MIN_NEW_CODE
    ):
        return "only moved or reformatted code"
    return None
