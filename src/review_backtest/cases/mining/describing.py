"""What was wrong, in a fix's own words."""

import re
from collections.abc import Sequence
from dataclasses import replace

from review_backtest.git.code.diffs import FileDiff
from review_backtest.git.code.roles import role
from review_backtest.git.messages import is_revert, without_trailers
from review_backtest.git.pull_requests import pull_request_of, stated_words
from review_backtest.git.repository import Commit, History
from review_backtest.support.markdown import one_line
from review_backtest.support.words import terms

MAX_TITLE = 100
MAX_DESCRIPTION = 600
MAX_NOTE_LINES = 12  # more is a release, not one entry
MAX_FIX_COMMITS = 4  # a longer pull request is about more than the one fix
TELLING_TERMS = 5  # a text with fewer says too little to stand for the rest


def title(commit: Commit) -> str:
    subject = stated_words(commit)[0] if len(commit.parents) > 1 else ""
    return one_line(headline(subject or commit.subject), MAX_TITLE)


def describe(fix: Commit, diff: Sequence[FileDiff], reports: Sequence[str] = ()) -> str:
    """The fix's message. Where that says little, its change log entry or one of `reports`."""
    own = stated_words(fix)[1] if len(fix.parents) > 1 else fix.message.partition("\n")[2]
    # The entry that a revert brings back to the change log is about something else.
    note = "" if is_revert(fix.subject) else _release_note(diff)
    bodies = [sentences_of(text) for text in (own, note, *reports)]
    telling = (x for x in bodies if len(telling_terms(" ".join(x))) >= TELLING_TERMS)
    body = next(telling, None) or bodies[1] or bodies[0]
    heading = telling_terms(title(fix))
    sentences = [f"{title(fix)}."] if heading else []
    if heading and body and len(telling_terms(body[0]) - heading) < 2:
        del body[0]  # it repeats the subject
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


def is_copied_from(history: History, fix: str, text: str, reports: Sequence[str] = ()) -> bool:
    """Whether a description has only the fix's words, so that nobody wrote it for the bug."""
    commit = history.commit(fix)
    if not text.startswith((title(commit) or commit.subject).rstrip("…")):
        return False
    own = (commit.message, describe_fix(history, fix), *reports, "an earlier commit, a report")
    return terms(re.sub(r"\S*…$", "", text)) <= terms("\n".join(own))


def _is_change_log(path: str) -> bool:
    return role(path) == "docs" and bool(re.search(r"(?i)change|news|release", path))


def _release_note(diff: Sequence[FileDiff]) -> str:
    notes = [file for file in diff if _is_change_log(file.path)]
    lines = [line.strip() for file in notes for line in file.added]
    if len(lines) > MAX_NOTE_LINES:
        return ""
    layout = re.compile(r"[-=~^]{3}|#+ |Version |Unreleased|Released|\.\. ")
    text = "\n".join(line for line in lines if not layout.match(line))[:MAX_TEXT]
    text = re.sub(r"[:{]user[:}]`[^`]*`", "@user", text)
    text = re.sub(r"[:{](?:issue|pr)[:}]`[^`]*`|`#\d+(?: <[^>]*>)?`_+", "#0", text)
    text = re.sub(r"(?<=\.)(?:[\s,]*\(?#0\)?)+", "", text).replace("#0", "a report")
    return re.sub(r"(?::\w+)+:(?=`)|\{\w+\}(?=`)", "", text).replace("``", "`")


MAX_TEXT = 5000  # characters that are read of a message


MAX_SENTENCE = 1000


MIN_TERMS_BESIDE_A_LINK = 4  # with fewer, a sentence only points elsewhere


_VAGUE = terms(
    "fix bugfix hotfix bug issue problem error regression small minor few various thing stuff "
    "properly correctly broken cause introduce change commit patch version wrong case work"
)


# A pull request's headings and boxes.
_TEMPLATE = re.compile(r"^(?:#+ |[-*] \[[ x]\]|\*\*[\w :]{1,40}\*\*:?$|[A-Z]+ [A-Z]+:).*", re.M)


_CREDIT = re.compile(
    r"\b(?:thanks|thank you|kudos|credits? to|courtesy of)\b|\w@[\w-]+\.\w"
    r"|(?<![\w`])@[\w-]+(?![\w(`-]|\.\w)"
    r"|\b(?:reported|found|spotted|noticed|pointed out|suggested|discovered|detected|caught|patch"
    r"|contributed|reviewed) (?:\w+ ){0,3}by\b"
    r"|(?-i:[A-Z]\w+ [A-Z]\w+) (?:reported|found|noticed|pointed)"
    r"|\b(?:tests?|test ?case|patch|report|idea|fix) (?:from|by) (?-i:[A-Z][a-z]+ [A-Z][a-z]+)",
    re.I,
)


_ABOUT_TESTS = re.compile(
    r"(?:also,? )?(?:add|extend|adjust|update|verifi|reproduc)\w* (?:\w+ ){0,3}(?:sub)?test"
    r"|added .{0,40} to test|tests? (?:\w+ ){0,2}(?:added|updated|verif)",
    re.I,
)


_HASH = r"\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,64}\b(?: \(\".*?\)(?=[\s.,]|$))?"


_TICKET = r"(?<![\w&])(?:[\w/-]{1,60})?#\d+|\bgh-\d+"


_FORGE = r"https?://(?:www\.)?git(?:hub|lab)\.com/\S*[\w/]"


_REFERENCE = re.compile(f"{_TICKET}|{_FORGE}|{_HASH}", re.I)


_POINTER = (
    r"(?:\b(?:(?:this )?(?:fix(?:e[sd])?|clos(?:e[sd]?|ing)|refs?|see"
    r"|reverts?|introduced|caused|and|for|in|by|from|since|after|of|to):?"
    rf"|issue|commit|pr|follow.?up) +){{0,4}}(?:{_REFERENCE.pattern})"
)


_ASIDE = re.compile(
    rf"\s*[(\[](?:{_POINTER}|[\s,]|and|skip ci|ci skip)++[)\]](?<!\w\(\))(?<!\w\[\])"
    rf"|[,;.]? +(?:this )?(?=fix|clos|ref|see|resolv)\w+:? (?:{_POINTER}|[\s,]|and)++(?=\.?$)"
    r"|(?<!\bin)(?<!\bby)(?<!\bof)(?<!\bat)(?<!\bfrom)(?<!\bto) https?://\S+$",
    re.I,
)


def headline(subject: str) -> str:
    text = _ASIDE.sub("", " ".join(_sentences(subject[:MAX_SENTENCE])))
    text = re.sub(rf"(?i)(?<=\brevert )(?:{_REFERENCE.pattern})", "an earlier change", text)
    text = one_line(re.sub(_POINTER, "", text, flags=re.I)).replace(" ,", ",").strip(" .,:;-")
    return re.sub(r"(^|: )\(([^()]*)\)$", r"\1\2", text)


def telling_terms(text: str) -> set[str]:
    """The terms that could tell one bug from another."""
    return terms(text) - _VAGUE


def sentences_of(text: str) -> list[str]:
    """The sentences of a text, without trailers, credits, links and quoted output."""
    text = re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", text[:MAX_TEXT].replace("\r", ""))
    text = re.sub(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", "", text)
    text = re.sub(r"\n\s*\n", "\n\n", text)
    text = without_trailers(_TEMPLATE.sub("", text))
    paragraphs = re.split(r"(?m)^[ \t]*[-*] +|\n{2,}", text)
    prose = (x for x in paragraphs if not re.match(r"\n*(?: {4}|\t|>|Traceback)", x))
    sentences = (_without_links(x) for paragraph in prose for x in _sentences(paragraph))
    sentences = (x for x in sentences if not _ABOUT_TESTS.match(x))
    # What a colon led up to was left out, so a few words before one say nothing.
    whole = (x for x in sentences if len(terms(x)) > (4 if x.endswith(":") else 1))
    return [x if x[-1] in ".!?。" else f"{x.rstrip(':')}." for x in whole]


def _sentences(text: str) -> list[str]:
    text = re.sub(r"\s*\([^()]*\)", lambda x: "" if _CREDIT.search(x[0]) else x[0], one_line(text))
    kept = []
    for sentence in re.split(r"(?<=[.!?])(?<!\b\w\.)\s+", text):
        if not (credit := _CREDIT.search(sentence)):
            kept.append(sentence)
        elif len((start := sentence[: credit.start()].rpartition(" ")[0]).split()) > 2:
            kept.append(re.sub(r"(?:[\s,;-]+(?:as|and|was|by|from|to)?)++$", "", start))
    return kept


def _without_links(sentence: str) -> str:
    """A link inside a sentence is put in words, as cutting it out would break the sentence."""
    sentence = _ASIDE.sub("", sentence[:MAX_SENTENCE]).strip(" ,;-")
    if not _REFERENCE.search(sentence):
        return sentence
    if len(telling_terms(_REFERENCE.sub("", sentence))) < MIN_TERMS_BESIDE_A_LINK:
        return ""
    sentence = re.sub(
        rf"(?i)(?:\bcommit )?{_HASH}", "an earlier commit", re.sub(_FORGE, "a report", sentence)
    )
    return sentence.replace("an earlier", "An earlier", sentence.startswith("an earlier"))
