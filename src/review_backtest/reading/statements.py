"""What a text says about itself: that it found nothing, found so many, or could not review."""

import re

from review_backtest.reading import severities

_FLAWS = (
    r"(?:issues?|problems?|bugs?|findings?|defects?|concerns?|regressions?|vulnerabilit\w+"
    r"|comments?|errors?|violations?|blockers?|suggestions|feedback)"
)
_CLEAN = re.compile(
    rf"\b(no|zero|0) ([\w,/-]+ ){{0,4}}?{_FLAWS}\b(?=\s*([^\w\s]|$)"
    r"| (\w+ ){0,2}(found|identified|detected|generated|noted|spotted|seen|raised)\b"
    r"| (to|in|with|here|from|that|worth|or|and|at|on|of|for|remain\w*|surviv\w+|stand\w*)\b)"
    r"|(\bnot|n[’']t) (identify|find|see|spot|notice|detect) any"
    r"|\b(found|see|saw|have) nothing\b"
    r"|\bnothing (\w+ ){0,2}(to (report|flag|raise|fix)|wrong|stands out|needs)"
    r"|\blgtm\b|\b(looks?|appears?|seems?) (good|fine|correct|clean|safe)\b|all checks passed"
    r"|patch is correct|\bgenerated no comments"
    r"|(問題|指摘|不具合|バグ|懸念)[点事項]*[はも]?(特に)?(あり|見つかり|見当たり|検出され)ません"
    r"|(問題|指摘|指摘事項)なし|没有发现",
    re.IGNORECASE | re.MULTILINE,
)
_RESERVATION = re.compile(
    r"(?i)\b(but|however|except|although|though|apart from|aside from|otherwise|else|the rest"
    r"|other|further|additional)\b|ただし|しかし|以外|他に"
)
_ONE_SIDE = re.compile(
    r"(?i)\b(security|performance|style|tests?|critical|blocking|blockers?|major|serious|naming"
    r"|docs|documentation|design|approach|structure|overall|mostly|generally)\b"
)
_SENTENCE_END = re.compile(r"[.!?]\s|。|\n")
_NOTHING = re.compile(
    r"(?i)[\W_]*(none( \w+){0,3}|n/?a|nil|nothing|(特に|該当)?(なし|ありません)|\d*件?)[\W_]*"
)
CRASHED = "it is an error message"
_FAILED = {
    "the reviewer said that it could not review": (
        r"\b(could ?n[o’']t|can ?n[o’']t|can[’']t|unable to|not able to|won[’']t|failed to)"
        r" (\w+ ){0,2}?(review|help|assist|comply|proceed|continue"
        r"|(carry out|complete|perform|finish|do|start|access|read|open|find|see|locate|fetch)"
        r" ([\w-]+ ){0,3}?(review|diff|changes?|commit|files?|repository|pull request|pr))\b"
        r"|\bI[’']m sorry|\bI apologi[sz]e|\b(was|were|permission) denied"
        r"|\bneed (your )?permission|(レビュー|取得)(を|が|は)?(でき|行え)ません|申し訳"
    ),
    "the reviewer found no change to review": (
        r"(\bno|n[o’']t (see|find) any) ([\w-]+ ){0,2}(changes?|diff|commits?|code|files?|pr"
        r"|pull request) (to review|((was|were) )?(found|provided|given|detected)|between|against"
        r"|on this branch)|\bnothing to review|\b(diff|change) (is|was) empty|\bempty diff"
        r"|working (tree|directory) is clean|(差分|変更)(が|は)(ありません|見つかりません)"
    ),
    "the reviewer stopped to ask a question": (
        r"\b(please|could you|can you) (\w+ )?(provide|share|paste|specify|tell|clarify|point)"
        r"|\b(which|what) (\w+ ){0,2}(should I|would you like|do you want)"
        r"|before I (start|begin|can)|(教えて|指定して|提供して|共有して)(ください|いただけ)"
    ),
    "the reviewer stopped before it had begun": r"\b(let me|I[’']ll|I will) (start|begin) by\b",
    CRASHED: (
        r"^Traceback \(most recent|^panic: |^[ \t]+at .{1,200}:\d+(:\d+)?\)?$|^Exception in thread"
        r"|^thread '.{1,80}' panicked|^(api error|error|fatal|usage): |command not found"
        r"|(usage|rate) limit (reached|exceeded)|not logged in|invalid api key"
    ),
}
_COUNT = re.compile(
    rf"(?i)(?<![\w.:#-])(\d{{1,3}}) (?:{severities.ANY}|{_FLAWS})\b"
    r"|\b(?:critical|important|major|minor|high|medium|low|suggestions?|クリティカル|重要|提案)"
    r"[*_]*[:：]?[ *_|]{0,4}(\d{1,3})(?=\s*(?:[,、;|/·件]|\.(?!\d)|$))",
    re.MULTILINE,
)
_TROUBLE = re.compile(
    r"(?i)\b(not|never|no longer|without|missing|wrong\w*|incorrect\w*|fail\w*|crash\w*|leak\w*"
    r"|race|overflow\w*|off.by.one|broken|breaks?|unsafe|unchecked|ignore[sd]|should|instead of"
    r"|rather than|bug|lost|loses?|twice|injection|deadlock\w*)\b|n[’']t\b|ない|漏れ|誤|べき"
)
_PRAISE = re.compile(r"(?i)[\s*_]*(✅|✔|👍|👏|praise\b|(nice|good|great) (work|job|use|catch)\b)")
_APPROVAL = re.compile(
    r"(?i)\b(looks? (good|fine|correct|right)|lgtm|well done|no (problem|issue|concern)s? here)\b"
)
_CONTRAST = re.compile(
    r"(?i)\b(but|however|except|although|though|yet|unfortunately)\b|ただし|しかし"
)
_COMPLAINT = re.compile(
    rf"{_CONTRAST.pattern}|\b(should|must|needs? to|consider|please|recommend|suggest"
    r"|[cw]ould be|missing|lacks?|omits?|forg[eo]ts?|wrong(ly)?|incorrect(ly)?|broken|breaks"
    r"|crashes|leaks|fails|unsafe|unchecked|untested|unused|duplicated?|typo"
    r"|off.by.one)\b|漏れ|誤|べき"
)
_HELPERS = (
    r"(agents?|helpers?|reviewers?|reviews?|tasks?|results?|others?|more|rest|remaining|them)"
)
_PENDING = re.compile(
    rf"(?i)\b{_HELPERS} (\w+ ){{0,2}}(yet to|still (running|working|pending|out|going|in progress)"
    r"|not (yet )?(answered|reported|finished|returned))"
    rf"|(^|[.!] |\bI(.m| am) |\bstill )(waiting (for|on)|awaiting) "
    rf"([\w-]+ ){{0,3}}{_HELPERS}\b|(^|[.!] )still waiting"
    r"|\bI(.ll| will) (now |next )?(wait|continue|report back|check|review|look)"
    r"|\breview in progress"
    r"|\b(now|next),? let me\b|\blet me (now )?(check|look|read|verify|examine|continue)"
)
_TRACE = re.compile(
    r"Traceback \(most recent|goroutine \d+ \[|Exception in thread|thread '.{1,80}' .{0,12}panicked"
    r"|\S{1,300}:\d+:in [`'].{0,999}\([A-Z][\w:]+\)$"
)
_THROWN = re.compile(r"(Uncaught |Unhandled exception\. )?[\w.$]{0,120}(Error|Exception)\b")
_FRAME = re.compile(r"[ \t]+at \S.{0,400}(:|:line )\d+\)?( \{)?$")
_WITHDRAWN = re.compile(
    r"(?i)\W*(dropped|dismissed|rejected|excluded|suppressed|withdrawn|retracted|refuted"
    r"|false[ _-]positive|invalid|除外|却下|誤検)"
)
_UPHELD = re.compile(r"(?i)\b(kept|confirmed|verified|downgraded|upgraded|retained|merged)\b|維持")


def says_clean(text: str) -> bool:
    """Whether a paragraph says that nothing was found, and does not go on to take it back."""
    return _clean_sentence(text) is not None


def gives_all_clear(text: str) -> bool:
    """Whether it says so of the whole change, and not of one side of it."""
    sentence = _clean_sentence(text)
    return sentence is not None and not _ONE_SIDE.search(sentence)


def is_nothing(text: str) -> bool:
    """A dash, a bare count or "None found", where a finding would stand."""
    first = _SENTENCE_END.split(text, maxsplit=1)[0]
    is_denial = len(first) < 120 and says_clean(first) and says_clean(text)
    return is_denial or (len(text) < 40 and bool(_NOTHING.fullmatch(text)))


def failure_in(text: str) -> str | None:
    flags = re.IGNORECASE | re.MULTILINE
    return next((why for why, signs in _FAILED.items() if re.search(signs, text, flags)), None)


def counts_in(text: str) -> list[int]:
    """The numbers of findings that it reports."""
    return [int(found[1] or found[2]) for found in _COUNT.finditer(text)]


def names_trouble(text: str) -> bool:
    return bool(_TROUBLE.search(text))


def is_praise(text: str) -> bool:
    return bool(_PRAISE.match(text)) and not _CONTRAST.search(text)


def is_backhanded(text: str) -> bool:
    """Praise that only leads up to a complaint."""
    return bool(_PRAISE.match(text) and _CONTRAST.search(text))


def complains(text: str) -> bool:
    """Whether a sentence objects to something, or asks for a change. Stricter than trouble."""
    sentences = _SENTENCE_END.split(text.replace("; ", "\n"))
    return any(_COMPLAINT.search(each) and not says_clean(each) for each in sentences)


def is_pending(text: str) -> bool:
    """Whether it ends by saying that part of the review is still to come."""
    return bool(_PENDING.search(text.rstrip().rpartition("\n\n")[2][-300:]))


def trace_in(text: str) -> int | None:
    """Where the last stack trace starts that is not quoted in a fence or by indenting."""
    start, in_fence, at, was_thrown = None, False, 0, False
    for line in text.split("\n"):
        in_fence ^= line.lstrip().startswith(("```", "~~~"))
        is_frame = was_thrown and _FRAME.match(line)
        if not in_fence and (is_frame or _TRACE.match(line)):
            start = at
        was_thrown |= not in_fence and bool(_THROWN.match(line))
        at += len(line) + 1
    return start


def approves(text: str) -> bool:
    """Whether a remark that no severity marks as a complaint only says that all is well."""
    return bool(_APPROVAL.search(text)) and not (_RESERVATION.search(text) or names_trouble(text))


def is_withdrawn(status: str) -> bool:
    return bool(_WITHDRAWN.match(status))


def is_upheld(text: str) -> bool:
    """In a fact-check log: the finding stayed in the review."""
    words = re.findall(r"\w+", text)
    return bool(_UPHELD.search(text)) and not any(map(is_withdrawn, words))


def _clean_sentence(text: str) -> str | None:
    sentences = _SENTENCE_END.split(text)
    for index, sentence in enumerate(sentences):
        if found := _CLEAN.search(sentence):
            # "I looked hard, but found nothing" takes nothing back.
            lead = re.sub(r"(?i).*\bbut\b", "", sentence[: found.start()][-300:])
            rest = " ".join([lead, sentence[found.start() :], *sentences[index + 1 :]])
            return None if _RESERVATION.search(rest) else sentence
    return None
