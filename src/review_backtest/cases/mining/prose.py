"""The sentences of a message, without its trailers, links and names."""

import re

from review_backtest.git.messages import without_trailers
from review_backtest.support.markdown import one_line
from review_backtest.support.words import terms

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
