"""What a text says about itself: that it found nothing, found so many, or could not review."""

import re

from review_backtest.findings import severities

_FLAWS = (
    r"(issues?|problems?|bugs?|findings?|defects?|concerns?|regressions?|vulnerabilit\w+|comments?"
    r"|errors?|violations?|blockers?|suggestions|feedback)"
)
_CLEAN = re.compile(
    rf"\b(no|zero|0) (?!other|further|more|additional)([\w,/-]+ ){{0,4}}?{_FLAWS}\b"
    r"(?=\s*([^\w\s]|$)| (\w+ ){0,2}(found|identified|detected|generated|noted|spotted|seen|raised)\b"
    r"| (to|in|with|here|from|that|worth|or|and|at|on|of|for|remain\w*|surviv\w+|stand\w*)\b)"
    r"|\b(not|n[’']t) (identify|find|see|spot|notice|detect) (any|a\b)"
    r"|\b(found|see|saw|have) nothing\b|\bnothing (\w+ )?(to (report|flag|raise|fix)|wrong|stands out)"
    r"|\blgtm\b|\b(looks?|appears?|seems?) (good|fine|correct|clean|safe)\b|all checks passed"
    r"|patch is correct|\bgenerated no comments"
    r"|(問題|指摘|不具合|バグ|懸念)[点事項]*[はも]?(特に)?(あり|見つかり|見当たり|検出され)ません"
    r"|(問題|指摘|指摘事項)なし|没有发现",
    re.IGNORECASE | re.MULTILINE,
)
_RESERVATION = re.compile(
    r"(?i)\b(but|however|except|although|though|apart from|aside from|other than|otherwise)\b"
    r"|ただし|しかし|以外"
)
_NOTHING = re.compile(
    r"(?i)[\W_]*(none( \w+){0,3}|n/?a|nil|nothing|(特に|該当)?なし|ありません|\d*件?)[\W_]*"
)
_FAILED = {
    "the reviewer said that it could not review": (
        r"\b(could ?n[o’']t|can ?n[o’']t|can[’']t|unable to|not able to|won[’']t|failed to)"
        r" (\w+ ){0,2}?(review|help|assist|comply|proceed|continue"
        r"|(carry out|complete|perform|finish|do|start|access|read|open|find|see|locate|fetch)"
        r" ([\w-]+ ){0,3}?(review|diff|changes?|commit|files?|repository|pull request|pr|workspace))\b"
        r"|\bI[’']m sorry|\bI apologi[sz]e|\b(was|were|permission) denied|\bneed (your )?permission"
        r"|(レビュー|実行|取得|確認)(を|が|は)?(でき|行え)ません|申し訳"
    ),
    "the reviewer found no change to review": (
        r"\b(no|n[o’']t (see|find) any) ([\w-]+ ){0,2}(changes?|diff|commits?|code|files?|pr"
        r"|pull request) (to review|(was|were) (found|provided|given)|found|provided|detected|between"
        r"|against|on this branch)|\bnothing to review|\b(diff|change) is empty|\bempty diff"
        r"|working (tree|directory) is clean|(差分|変更)(が|は)(ありません|見つかりません)"
    ),
    "the reviewer stopped to ask a question": (
        r"\b(please|could you|can you) (\w+ )?(provide|share|paste|specify|tell|confirm|clarify|point)"
        r"|\b(which|what) (\w+ ){0,2}(should I|would you like|do you want)|before I (start|begin|can)"
        r"|(教えて|指定して|提供して|共有して)(ください|いただけ)"
    ),
    "it is an error message": (
        r"^Traceback \(most recent|^panic: |^\s+at .{1,200}:\d+(:\d+)?\)?$|^Exception in thread"
        r"|^thread '.{1,80}' panicked|^(api error|error|fatal|usage): |command not found"
        r"|(usage|rate) limit (reached|exceeded)|not logged in|invalid api key"
    ),
}
_COUNT = re.compile(
    rf"(?i)(?<![\w.:#-])(\d{{1,3}}) (?:(?:{severities.ANY})\b|{_FLAWS}\b)"
    rf"|\b(?:critical|important|major|minor|high|medium|low|suggestions?|クリティカル|重要|提案)"
    r"[*_]*[:：]?[ *_|]{0,4}(\d{1,3})(?=\s*(?:[,、;|/·件]|\.(?!\d)|$))",
    re.MULTILINE,
)
_TROUBLE = re.compile(
    r"(?i)\b(not|never|no longer|without|missing|wrong\w*|incorrect\w*|fail\w*|crash\w*|leak\w*|race"
    r"|overflow\w*|off.by.one|broken|breaks?|unsafe|unchecked|ignore[sd]|should|instead of|bug"
    r"|lost|loses?|twice|injection|deadlock\w*)\b|n[’']t\b|ない|漏れ|誤|べき"
)
_PRAISE = re.compile(r"(?i)[\s*_]*(✅|✔|👍|👏|praise\b|(nice|good|great) (work|job|use|catch)\b)")
_WITHDRAWN = re.compile(
    r"(?i)\W*(dropped|dismissed|rejected|excluded|suppressed|withdrawn|retracted|refuted"
    r"|false[ _-]positive|invalid|除外|却下|誤検)"
)
_UPHELD = re.compile(r"(?i)\b(kept|confirmed|verified|downgraded|upgraded|retained|merged)\b|維持")


def says_clean(text: str) -> bool:
    """Whether a paragraph says, with no reservation, that nothing was found."""
    return bool(_CLEAN.search(text)) and not _RESERVATION.search(text)


def opens_clean(text: str) -> bool:
    """Whether its first sentence says so, and it has little more to say."""
    return says_clean(text) and bool(_CLEAN.search(re.split(r"\.\s", text, maxsplit=1)[0][:120]))


def is_nothing(text: str) -> bool:
    """ "None", a dash or a bare count, where findings would stand."""
    return len(text) < 40 and bool(_NOTHING.fullmatch(text))


def failure_in(text: str) -> str | None:
    flags = re.IGNORECASE | re.MULTILINE
    return next((why for why, signs in _FAILED.items() if re.search(signs, text, flags)), None)


def counts_in(text: str) -> list[int]:
    """The numbers of findings that it reports."""
    return [int(found[1] or found.groups()[-1]) for found in _COUNT.finditer(text)]


def names_trouble(text: str) -> bool:
    return bool(_TROUBLE.search(text))


def is_praise(text: str) -> bool:
    return bool(_PRAISE.match(text))


def is_withdrawn(status: str) -> bool:
    return bool(_WITHDRAWN.match(status))


def is_upheld(text: str) -> bool:
    """In a fact-check log: the finding stayed in the review."""
    return bool(_UPHELD.search(text)) and not _WITHDRAWN.search(text)
