"""Whether a commit fixes a bug, by the words of its message. It stands in for a missing judge."""

import re
from collections.abc import Sequence

from review_backtest.cases.mining.describing import title
from review_backtest.cases.tracing.ranking import Culprit
from review_backtest.cases.tracing.stated import MENTIONED, references
from review_backtest.git.messages import is_revert, names_symptom, reapplies, says_fix, says_guard
from review_backtest.git.repository import Commit
from review_backtest.support.words import terms

NO_FIX, MAYBE_FIX, PLAIN_FIX = range(3)
MAX_SUBJECT = 300  # characters that are read of it
UNJUDGED = "no judge has checked it"
UNCERTAIN = "the culprit is uncertain"

# What was only "introduced" or is "reverted" may just be unwanted now.
_NO_FAULT = re.compile(r"introduced|revert", re.I)
_REPORT = re.compile(
    r"\b(?:fix(?:e[sd])?|resolves):? +(?:#\d|gh-\d|http)|^(?:reported-by|bug):", re.I | re.M
)
_CHORE = re.compile(
    r"^\W*(?:docs?|tests?|testing|ci|gha|chore|style|refactor|release|examples?)\b[^:\]]{0,30}[:\]]"
    r"|^(?:merge|bump|(?:\w+\()?(?:build|deps)|fixup!|squash!|wip)\b|(?<!\w)(?-i:-W[a-z][a-z-]+)"
    r"|\b(?:typos?|spelling|grammar|wording|docs|docstrings?|documentation|readme|changelog"
    r"|(?:py|es)?lint\w*|flake8|flakes|pep ?8|mypy|pyright|ruff|pre-commit"
    r"|clang-tidy|tidy\w*|cosmetic|nits?"
    r"|typing|type[ -](?:hint|annotation|check|ignore)\w*|\w*untyped\w*|code style"
    r"|(?:compiler?|build|unused\b.*|-W\S+) warnings?|(?:review|pr) (?:comments|feedback)"
    r"|merge conflicts?|(?:bad|after) (?:merge|rebase))\b"
    r"|\bfix\w* (?:\w+ )?(?:tests?|ci|comments?|formatting|style|warnings?|coverage|types)\W*$",
    re.I,
)
_FEATURE = re.compile(
    r"(?:[\w./-]+: )?(?:feat|add|allow|support|implement|introduce|deprecate|refactor|improve"
    r"|rename|simplify|rewrite|rework)",
    re.I,
)


def fix_strength(commit: Commit) -> int:
    """How plainly a message says that the commit mends a fault in the product."""
    subject = commit.subject[:MAX_SUBJECT]
    if len(commit.parents) != 1 or _CHORE.search(subject):
        return NO_FIX
    stated = [x.quote for x in references(commit.message) if x.firmness > MENTIONED]
    blames = any(not _NO_FAULT.match(quote) for quote in stated)
    reported = _REPORT.search(commit.message)
    symptom = names_symptom(commit.message)
    is_called_fix = says_fix(subject) and says_fix(title(commit))
    # A revert's subject quotes the change that it takes back, and says nothing of what went wrong.
    if reapplies(subject):
        return NO_FIX
    if is_revert(subject):
        return MAYBE_FIX if stated or symptom or is_called_fix else NO_FIX
    if _FEATURE.match(subject) and not is_called_fix:
        return MAYBE_FIX if stated or symptom else NO_FIX
    guard = says_guard(subject)
    if is_called_fix or blames or names_symptom(subject):
        return PLAIN_FIX
    if (reported or stated) and (symptom or guard):
        return PLAIN_FIX
    return MAYBE_FIX if stated or reported or symptom or guard else NO_FIX


def calls_itself_a_fix(commit: Commit) -> bool:
    """Whether it says so at all, even under a prefix such as `testing:` that marks a chore."""
    return says_fix(commit.subject) or bool(_REPORT.search(commit.message))


def is_plainly_a_fix(commit: Commit) -> bool:
    if len(commit.parents) > 1:
        return says_fix(commit.message)
    if strength := fix_strength(commit):
        return strength == PLAIN_FIX
    blames = any(reference.firmness > MENTIONED for reference in references(commit.message))
    return blames and calls_itself_a_fix(commit)


def doubts_without_a_judge(
    fix: Commit, traced: Culprit | None, *, is_described: bool = False
) -> tuple[str, ...]:
    """Why a case is a draft. It has no `traced` culprit if a person named the change.

    With only the fix's words to describe it, it takes a named culprit to be active.
    """
    is_named = traced is None or traced.stated
    doubts = () if is_described or (is_named and is_plainly_a_fix(fix)) else (UNJUDGED,)
    return doubts if traced is None or traced.is_sure else (*doubts, UNCERTAIN)


def plain_perspectives(fix: Commit, known: Sequence[str]) -> tuple[str, ...]:
    """The perspective that the subject names outright, such as `security` for a CVE."""
    said = terms(fix.subject)
    if re.search(
        r"(?i)\bCVE-\d|vulnerab|\b(?:XSS|CSRF|SSRF)\b|(?:sql|shell) injection", fix.message
    ):
        said |= terms("security")
    named = [name for name in known if terms(name) and terms(name) <= said]
    return tuple(named) if len(named) == 1 else ()
