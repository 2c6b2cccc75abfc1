"""What was wrong, in a fix's own words, and whether those words are enough for a case."""

import re
from collections.abc import Sequence
from dataclasses import replace

from review_backtest.cases.mining.prose import MAX_TEXT, headline, sentences_of, telling_terms
from review_backtest.git.code.diffs import FileDiff
from review_backtest.git.code.roles import role
from review_backtest.git.pull_requests import pull_request_of, stated_words
from review_backtest.git.repository import Commit, History
from review_backtest.support.markdown import one_line
from review_backtest.support.words import is_cjk

MAX_TITLE = 100
MAX_DESCRIPTION = 600
MAX_NOTE_LINES = 12  # more is a release, not one entry
MAX_FIX_COMMITS = 4  # a longer pull request is about more than the one fix
MIN_TERMS = 3
NO_REASON = "the revert gives no reason"
REPEATS = "the description only repeats the culprit's subject"
NO_FAULT = "the description names no fault"

_SCOPE = re.compile(r'^(?:(?:\[[^\]]{1,40}\]:?|[^\s:"]{1,40}(?<!,)(?: \w{1,20})?:) +){1,3}')
_REVERT = re.compile(r"(?:\w+, |part\w+ )?(?:revert|back out)", re.I)
REMEDY = re.compile(
    r"(?:also,? )?(?:fix|add|use|avoid|make|remove|update|handle|allow|ensure|restore|revert"
    r"|improve|support|prevent|correct|change|move|keep|show|set|check|don't|do not)(?:e?[sd])?\b",
    re.I,
)
# What a program does when it goes wrong.
FAULT = re.compile(
    r"\b(?:crash|panic|segfault|(?:mem)?leak|overflow|underflow|deadlock|corrupt|incorrect|wrong"
    r"|erroneous|mistake|accidental|inadvertent|unintend|unexpected|spurious|uninitiali[sz]ed"
    r"|infinite|duplicat|truncat|overwr[io]t|clobber|mutat|bypass|refus|swallow|improper|fail"
    r"|inconsisten|mismatch|garbl|dereferenc|vulnerab)\w*"
    r"|\b(?:hangs?|hanging|hung|stuck|races?|racy|stale|lost|los(?:es|ing)|missing|missed|broke"
    r"|breaks|breaking|ignored|ignoring|ignores|dropped|dropping|skipped|skipping|rejected"
    r"|rejecting|raising|throwing|threw|twice|forever|forgot|off.by.one|use.after.free"
    r"|double.\w+|out.of.(?:bounds|range)|false.(?:positive|negative)s?|too \w+|by zero|CVE-\d+"
    r"|(?<!to )not (?!\w*using)\w+ing)\b|(?-i:\b[A-Z]\w{1,40}(?:Error|Exception)\b)",
    re.I,
)
# These tell how things were only in a sentence that is no order, such as "Use x instead of y".
_CONTRAST = re.compile(
    r"\b(?:instead of|rather than|no longer|never|cannot|unable|even (?:if|when|though)|errors?"
    r"|(?:was|were) (?:\w+ )?\w+(?:ed|ing|[ewo]n|t)|had|would|did|previously|used to"
    r"|caus(?:e[sd]|ing)|le(?:d|ads?) to|result\w* in|(?:is|are|was|were|does|could|will) not"
    r"|\w+n't|should have|returned|raised|made|left|gave|got)\b",
    re.I,
)
_BEHAVIOUR = re.compile(r"(?i)\b(?:when|if|so|but|because|only|still|always|(?:is|are) \w+ed)\b")
_OF_THE_REMEDY = re.compile(r"(?i)^(?:this|we|i|let's)\b|\bnow\b")
_FIX_OF_A_CASE = re.compile(r"fix\w* (?=.*\b(?:when|if|after|while|where|not|errors?)\b)", re.I)


def title(commit: Commit) -> str:
    subject = stated_words(commit)[0] if len(commit.parents) > 1 else ""
    return one_line(headline(subject or commit.subject), MAX_TITLE)


def describe(fix: Commit, diff: Sequence[FileDiff], reports: Sequence[str] = ()) -> str:
    """The fix's message. Where that names no fault, its change log entry or one of `reports`."""
    own = stated_words(fix)[1] if len(fix.parents) > 1 else fix.message.partition("\n")[2]
    # The entry that a revert brings back to the change log is about something else.
    note = "" if is_revert(fix.subject) else _release_note(diff)
    bodies = [sentences_of(text) for text in (own, note, *reports)]
    telling = [x for x in bodies if len(telling_terms(" ".join(x))) >= 5]
    faults = (x for x in (*telling, *bodies) if any(map(_tells_a_fault, x)))
    body = next(faults, None) or next(iter(telling), None) or bodies[1] or bodies[0]
    heading = telling_terms(title(fix))
    sentences = [f"{title(fix)}."] if heading else []
    if heading and body and len(telling_terms(body[0]) - heading) < 2:
        del body[0]  # it repeats the subject
    # A long message often starts with background, which would crowd the fault out.
    first = next((at for at, x in enumerate(body) if _tells_a_fault(x)), 0)
    if len(" ".join([*sentences, *body[: first + 1]])) > MAX_DESCRIPTION:
        del body[:first]
    for sentence in body:
        if len(" ".join([*sentences, sentence])) > MAX_DESCRIPTION and len(sentences) > 1:
            break
        sentences.append(sentence)
    return one_line(" ".join(sentences), MAX_DESCRIPTION)


def describe_fix(history: History, sha: str, reports: Sequence[str] = ()) -> str:
    """Like `describe`, and the rest of the fix's pull request may speak too, if that is short."""
    fix, diff = history.commit(sha), history.diff(sha, 0)
    landed = pull_request_of(history, sha)
    if landed and landed.landed != sha and len(landed.commits) <= MAX_FIX_COMMITS:
        note = "" if is_revert(fix.subject) else _release_note(history.diff(landed.change, 0))
        reports = [note, "\n\n".join(stated_words(history.commit(landed.landed))), *reports]
    elif landed and not stated_words(fix)[0]:
        fix = replace(fix, message=landed.change.title, parents=fix.parents[:1])
    return describe(fix, diff, reports) or title(fix) or fix.subject


def weakness(description: str, culprit_title: str, *, own_words: bool = False) -> str | None:
    """Why findings could not be matched with this description, if that is so.

    A commit's message tells the remedy, so it must show that it names a fault too. A person's
    `own_words` for the bug are taken to do so.
    """
    text = _SCOPE.sub("", one_line(description[:MAX_TEXT]))
    said, culprits = telling_terms(text), telling_terms(culprit_title[:MAX_TEXT])
    if is_revert(description):
        text = reason_of_revert(description)
        return None if _names_a_fault(text) and telling_terms(text) - culprits else NO_REASON
    if said and said <= culprits and (own_words or not _names_a_fault(text)):
        return REPEATS
    if own_words or is_cjk(text):
        return NO_FAULT if len(said) < MIN_TERMS - 1 else None
    return None if _names_a_fault(text) or _body_tells_behaviour(text) else NO_FAULT


def reason_of_revert(description: str) -> str:
    """Its first sentence is about the change that it takes back, and is left out."""
    text = _SCOPE.sub("", one_line(description[:MAX_TEXT]))
    text = re.sub(r'"[^"]*"|“[^“”]*”', "", text)
    return re.split(r"\. | because | since | as it | which | due to |$", text, maxsplit=1)[1]


def is_revert(text: str) -> bool:
    start = text[:MAX_TITLE]
    return bool(_REVERT.match(start) or _REVERT.match(_SCOPE.sub("", start)))


def reads_as_a_commit(description: str, fix: Commit | None) -> bool:
    """Whether a case's description is a commit's message, and not a person's own words."""
    text = one_line(description[:MAX_DESCRIPTION])
    copied = fix is not None and bool(title(fix)) and text.startswith(title(fix).rstrip("…"))
    return copied or any(REMEDY.match(x) for x in (text, _SCOPE.sub("", text).lstrip("(")))


def _names_a_fault(text: str) -> bool:
    sentences = re.split(r"(?<=[.!?]) ", text)
    return any(map(_tells_a_fault, sentences)) and len(telling_terms(text)) >= MIN_TERMS


def _body_tells_behaviour(text: str) -> bool:
    """Below a fix's subject, a plain statement of what the code does is of the fault."""
    return any(
        _BEHAVIOUR.search(sentence) and len(telling_terms(sentence)) > MIN_TERMS
        for sentence in re.split(r"(?<=[.!?]) ", text)[1:]
        if not REMEDY.match(sentence) and not _OF_THE_REMEDY.search(sentence)
    )


def _tells_a_fault(sentence: str) -> bool:
    if FAULT.search(sentence) or _FIX_OF_A_CASE.match(sentence):
        return True
    return not REMEDY.match(sentence) and bool(_CONTRAST.search(sentence))


def is_change_log(path: str) -> bool:
    return role(path) == "docs" and bool(re.search(r"(?i)change|news|release", path))


def _release_note(diff: Sequence[FileDiff]) -> str:
    notes = [file for file in diff if is_change_log(file.path)]
    lines = [line.strip() for file in notes for line in file.added]
    if len(lines) > MAX_NOTE_LINES:
        return ""
    layout = re.compile(r"[-=~^]{3}|#+ |Version |Unreleased|Released|\.\. ")
    text = "\n".join(line for line in lines if not layout.match(line))[:MAX_TEXT]
    text = re.sub(r"[:{]user[:}]`[^`]*`", "@user", text)
    text = re.sub(r"[:{](?:issue|pr)[:}]`[^`]*`|`#\d+(?: <[^>]*>)?`_+", "#0", text)
    text = re.sub(r"(?<=\.)(?:[\s,]*\(?#0\)?)+", "", text).replace("#0", "a report")
    return re.sub(r"(?::\w+)+:(?=`)|\{\w+\}(?=`)", "", text).replace("``", "`")
