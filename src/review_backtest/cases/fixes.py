"""What a commit's message says about it: whether it fixes a bug, and what was wrong."""

import re
from collections.abc import Sequence

from review_backtest.cases.stated import MENTIONED, references
from review_backtest.history.diffs import FileDiff
from review_backtest.history.paths import role
from review_backtest.history.repository import Commit
from review_backtest.markdown import one_line
from review_backtest.words import terms

MAX_TITLE = 100
MAX_DESCRIPTION = 600
NO_FIX, MAYBE_FIX, PLAIN_FIX = range(3)

_FIX = re.compile(r"\b(?:bug|hot)?fix(?:e[sd]|ing)?\b|\b(?:bug|unbreak)\b|修正|不具合|バグ", re.I)
_SYMPTOM = re.compile(
    r"\b(?:regress(?:ion|ed)(?! tests?)|crash\w*|segfault|(?:mem)?leak\w*|overflow|underflow|hangs?"
    r"|deadlock|race|off.by.one|use.after.free|double.free|uninitiali[sz]ed|infinite|corrupt\w*"
    r"|incorrect\w*|wrong\w*|broken?|erroneous\w*|mistakenly|accidentally|out.of.bounds|CVE-\d+)\b",
    re.I,
)
_GUARD = re.compile(
    r"\b(?:avoid|prevent|correct\w*|handle|restore|properly|don't|do not|stop|missing|revert)\b",
    re.I,
)
_REPORT = re.compile(r"\b(?:fix(?:e[sd])?|resolves):? +(?:#\d|gh-\d|http)|^(?:reported-by|bug):", re.I | re.M)
_CHORE = re.compile(
    r"^\W*(?:docs?|tests?|testing|ci|gha|chore|style|refactor|release|examples?)\b[^:\]]{0,30}[:\]]"
    r"|^(?:merge|bump|fixup!|squash!|wip)\b"
    r"|\b(?:typos?|spelling|grammar|wording|docs|docstrings?|documentation|readme|changelog"
    r"|lint\w*|flake8|flakes|pep ?8|mypy|pyright|ruff|pre-commit|clang-tidy|tidy\w*|cosmetic|nits?"
    r"|typing|type (?:hint|annotation|check)\w*|code style|-W[a-z-]+"
    r"|(?:compiler?|build|unused\b.*|-W\S+) warnings?|(?:review|pr) (?:comments|feedback)"
    r"|merge conflicts?|(?:bad|after) (?:merge|rebase))\b"
    r"|\bfix\w* (?:\w+ )?(?:tests?|ci|comments?|formatting|style|warnings?|coverage|types)\W*$",
    re.I,
)
_FEATURE = re.compile(
    r"(?:[\w./-]+: )?(?:feat|add|allow|support|implement|introduce|deprecate|refactor|improve"
    r"|rename|simplify|rewrite|rework|revert)",
    re.I,
)
_TRAILER = re.compile(
    r"\s*(?:[\w -]+[ -](?:by|at|to|on|id|url)|cc|refs?|bug|link|see(?:.also)?|cr|credits?)\s*:"
    r"|\s*(?:[\w-]+-by|\(cherry.picked from|-{3,}|# )"
    r"|\W*(?:close|fixe?|resolve|ref|see|related|follow.?up|regression|(?:this )?revert|bug)\w*"
    r"(?:[\s:]+(?:to|from|in|of|on|also|commit|issue))*[\s:]*"
    r"(?:#\d+|gh-\d+|https?://\S+|[0-9a-f]{7,64}\b)(?:\W|\(.*|and|\d|[0-9a-f]{7,}|https?://\S+)*+$",
    re.I,
)
_CREDIT = re.compile(
    r"\b(?:thanks|thank you|kudos|credits? to|courtesy of)\b|\S@[\w-]+\.\w|(?<![\w`])@[\w-]+(?![\w.(`])"
    r"|\b(?:reported|found|spotted|noticed|pointed out|suggested|discovered|detected|patch"
    r"|contributed|reviewed) (?:\w+ ){0,3}by\b|(?-i:[A-Z]\w+ [A-Z]\w+) (?:reported|found|noticed|pointed)",
    re.I,
)
_LINK = re.compile(
    r"(?:\b(?:(?:this )?(?:fix(?:e[sd])?|clos(?:e[sd]?|ing)|refs?|see|for|in|by|from|since|of):? +)"
    r"|\b(?:issue|commit|pr) +)*"
    r"(?:(?<![\w&])#\d+|\bgh-\d+|https?://(?:www\.)?git(?:hub|lab)\.com/\S+"
    r"|\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,64}\b(?: \(\".*?\)(?=[\s.,]|$))?)",
    re.I,
)


def fix_strength(commit: Commit) -> int:
    """How plainly a message says that the commit mends a fault in the product."""
    subject = commit.subject
    if len(commit.parents) != 1 or _CHORE.search(subject):
        return NO_FIX
    blames = any(x.firmness > MENTIONED for x in references(commit.message))
    reported = _REPORT.search(commit.message)
    symptom = _SYMPTOM.search(commit.message)
    says_fix = _FIX.search(title(commit))
    if _FEATURE.match(subject) and not says_fix:
        return MAYBE_FIX if blames or symptom else NO_FIX
    guard = _GUARD.search(subject)
    if says_fix or blames or _SYMPTOM.search(subject) or (reported and (symptom or guard)):
        return PLAIN_FIX
    return MAYBE_FIX if reported or symptom or guard else NO_FIX


def title(commit: Commit) -> str:
    return one_line(_without_links(" ".join(_sentences(commit.subject))).rstrip("."), MAX_TITLE)


def describe(fix: Commit, diff: Sequence[FileDiff]) -> str:
    """What was wrong, in the fix's own words: its message, else its entry in the change log."""
    body = _prose(fix.message.partition("\n")[2])
    if len(terms(" ".join(body))) < 5:
        body = _prose(_release_note(diff)) or body
    sentences = [f"{title(fix)}."] if terms(_FIX.sub("", title(fix))) else []
    for sentence in body:
        if len(" ".join([*sentences, sentence])) > MAX_DESCRIPTION and len(sentences) > 1:
            break
        sentences.append(sentence)
    return one_line(" ".join(sentences), MAX_DESCRIPTION)


def _prose(text: str) -> list[str]:
    """The sentences of a text, without trailers, credits, links and quoted output."""
    text = re.sub(r"(?ms)^\s*(```|~~~).*?(?:^\s*\1|\Z)", "", text[:10_000])
    kept = []
    for line in text.split("\n"):
        # The wrapped end of a trailer is no sentence either.
        if _TRAILER.match(line) or (kept and kept[-1] is None and re.match(r"\s+\S|.*\"\)$", line)):
            kept.append(None)
        else:
            kept.append(line)
    paragraphs = re.split(r"\n\s*\n|(?:\n|^)\s*[-*] +", "\n".join(line or "" for line in kept))
    prose = (x for x in paragraphs if not re.match(r"\n*(?: {4}|\t|>|Traceback)", x))
    sentences = (_without_links(x) for paragraph in prose for x in _sentences(paragraph))
    return [x if x[-1] in ".:!?。" else f"{x}." for x in sentences if len(terms(x)) > 1]


def _sentences(text: str) -> list[str]:
    text = re.sub(r"\s*\([^()]*\)", lambda x: "" if _CREDIT.search(x[0]) else x[0], one_line(text))
    kept = []
    for sentence in re.split(r"(?<=[.!?])(?<!\b\w\.)\s+", text):
        if not (credit := _CREDIT.search(sentence)):
            kept.append(sentence)
        elif len((start := sentence[: credit.start()].rpartition(" ")[0]).split()) > 2:
            kept.append(re.sub(r"(?:[\s,;-]+(?:as|and|was|by|from|to)?)+$", "", start))
    return kept


def _without_links(text: str) -> str:
    text = re.sub(r"\s*[(\[][\s,]*(?:and|(?:skip ci|ci skip))?[\s,]*[)\]]", "", _LINK.sub("", text))
    return re.sub(r"\s+(?=[.,;](?:\s|$))", "", one_line(text)).lstrip(".,:;- ").rstrip(",;- ")


def _release_note(diff: Sequence[FileDiff]) -> str:
    notes = [
        file
        for file in diff
        if role(file.path) == "docs" and re.search(r"(?i)change|news|release", file.path)
    ]
    lines = [line.strip() for file in notes for line in file.added]
    if len(lines) > 12:  # a release, not one entry
        return ""
    text = "\n".join(x for x in lines if not re.match(r"[-=~^]{3}|#+ |Version |Unreleased|\.\. ", x))
    text = re.sub(r"[:{](?:issue|pr|user)[:}]`[^`]*`|`#\d+`_", "", text)
    return re.sub(r"(?::\w+)+:(?=`)|\{\w+\}(?=`)", "", text).replace("``", "`")


def plain_perspectives(fix: Commit, known: Sequence[str]) -> tuple[str, ...]:
    """The perspective that the subject names outright, such as `security` for a CVE."""
    said = terms(fix.subject)
    if re.search(r"(?i)\bCVE-\d|vulnerab|\b(?:XSS|CSRF|SSRF)\b|(?:sql|shell) injection", fix.message):
        said |= terms("security")
    named = [name for name in known if terms(name) and terms(name) <= said]
    return tuple(named) if len(named) == 1 else ()
