"""What a commit's message says about it: whether it fixes a bug, and of what kind."""

import re
from collections.abc import Sequence

from review_backtest.cases.mining.describing import is_revert, title
from review_backtest.cases.tracing.stated import MENTIONED, references
from review_backtest.git.messages import names_symptom, says_fix, says_guard
from review_backtest.git.repository import Commit
from review_backtest.support.words import terms

NO_FIX, MAYBE_FIX, PLAIN_FIX = range(3)
MAX_SUBJECT = 300  # characters that are read of it

# What was only "introduced" or is "reverted" may just be unwanted now.
_NO_FAULT = re.compile(r"introduced|revert", re.I)
_BUILD = re.compile(
    r"^(?:build|cmake|configure|autotools)\b|\bbuild(?:s|ing (?:for|with|on))\b"
    r"|\bfix\w* (?:[\w-]+ ){0,2}build\b"
    r"|\b(?:compil(?:e|ation)|build) (?:error|fail|issue|break)|\bMSRV\b"
    r"|^\w+\(deps[\w-]*\)|^deps\b|\b(?:bump|(?:update|upgrade|pin) \S+ to v?\d)",
    re.I,
)
_REPORT = re.compile(
    r"\b(?:fix(?:e[sd])?|resolves):? +(?:#\d|gh-\d|http)|^(?:reported-by|bug):", re.I | re.M
)
_CHORE = re.compile(
    r"^\W*(?:docs?|tests?|testing|ci|gha|chore|style|refactor|release|examples?)\b[^:\]]{0,30}[:\]]"
    r"|^(?:merge|bump|fixup!|squash!|wip)\b|(?<!\w)(?-i:-W[a-z][a-z-]+)"
    r"|\b(?:typos?|spelling|grammar|wording|docs|docstrings?|documentation|readme|changelog"
    r"|(?:py|es)?lint\w*|flake8|flakes|pep ?8|mypy|pyright|ruff|pre-commit"
    r"|clang-tidy|tidy\w*|cosmetic|nits?"
    r"|typing|type[ -](?:hint|annotation|check|ignore)\w*|\w*untyped\w*|code style"
    r"|(?:compiler?|build|unused\b.*|-W\S+) warnings?|(?:review|pr) (?:comments|feedback)"
    r"|merge conflicts?|(?:bad|after) (?:merge|rebase))\b"
    r"|\bfix\w* (?:\w+ )?(?:tests?|ci|comments?|formatting|style|warnings?|coverage|types)\W*$",
    re.I,
)
_HINDSIGHT = re.compile(
    r"\b(?:(?:in)?compat\w* with|(?:new|old)(?:er)? versions? of|nightly|upstream|flak[ey]\w*"
    r"|work.?around|perf(?:ormance)? regression"
    r"|(?:on|with|in|under|for|since) (?!rfc|http|tls|line|test)"
    r"[a-z.]{2,20} ?[<>=]{0,2} ?v?\d+\.\d)",
    re.I,
)
_OF_THE_BUILD = re.compile(
    r"(?i)\b(?:(?:br[eo]\w+|fail\w*) (?:\S+ ){0,3}builds?|builds? (?:\w+ )?(?:br[eo]|fail)\w*"
    r"|cmake|autotools|(?:to|not) compile|compil\w+ (?:error|warning|fail)\w*)\b"
)
_PLATFORM = re.compile(r"(?i)\b(?:windows|win32|mingw|mac ?os|darwin|\w*bsd|linux|safari|pypy)\b")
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
    if re.match('(?i)reappl|revert "revert', subject):
        return NO_FIX  # it brings a change back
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


def mends_the_build(commit: Commit) -> bool:
    """A compiler finds such a fault, or it lies in a dependency: no test of a reviewer."""
    return bool(_BUILD.search(commit.subject[:MAX_SUBJECT]))


def needs_hindsight(description: str) -> bool:
    """Whether the fault seems to come from a release of something else, or from a measurement."""
    return bool(_HINDSIGHT.search(description))


def tells_of_the_build(description: str) -> bool:
    return bool(_OF_THE_BUILD.search(description))


def names_a_platform(description: str) -> bool:
    return bool(_PLATFORM.search(description))


def plain_perspectives(fix: Commit, known: Sequence[str]) -> tuple[str, ...]:
    """The perspective that the subject names outright, such as `security` for a CVE."""
    said = terms(fix.subject)
    if re.search(
        r"(?i)\bCVE-\d|vulnerab|\b(?:XSS|CSRF|SSRF)\b|(?:sql|shell) injection", fix.message
    ):
        said |= terms("security")
    named = [name for name in known if terms(name) and terms(name) <= said]
    return tuple(named) if len(named) == 1 else ()
