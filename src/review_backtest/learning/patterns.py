"""The pattern type of a bug, from the words about its fix and the code that the fix changed."""

import re
from collections.abc import Sequence

from review_backtest.learning.edits import Edit

UNCLASSIFIED = "unclassified"
_ENOUGH = 2  # a cue in the subject, a fix that is mostly of one kind, or two lesser cues
_MAX_TEXT = 3000
_TRAILER = re.compile(r"(?im)^(?:[\w-]+-(?:by|at)|fixes|closes|cc|ref|bug):.*|https?://\S+")

# Regular expressions, parted by " | " or a new line. Each is matched from the start of a word.
_WORDS = {
    "boundary-check": r"""
        off[- ]by[- ]one | out[- ]of[- ](?:bounds?|range) | (?:over|under)(?:flow|run|-?read)
        bounds\b | boundar | index ?error | (?:past|beyond) the | truncat
        too (?:long|large|big|short|small|many|few) | divi\w+ by zero | zero ?division
        (?:larger|longer|smaller|shorter|less|greater)(?: \w+)? than | empty (?:list|array)
        (?:last|first) (?:item|element|byte|page|row|entry)
        境界 | 範囲外 | オーバーフロー | 上限 | 下限 | ゼロ除算""",
    "code-symmetry": r"""
        not the other | consistent(?:ly)? with | inconsisten | a?symmetr | counterpart | sibling
        same (?:way|check|logic) | (?:like|as) (?:the other|we do|it does|is done) | in sync
        other (?:branch|path|caller|loop|place) | forgot | missed (?:to update|one)
        as well\b | also (?:for|in|when|to)\b | elsewhere | (?:in|for) both | only one of
        対称 | 同様に | 片方 | 一方だけ | 不整合""",
    "state-transition": r"""
        state(?:s|ful)?\b | stale | reset | (?:un|re-?)initiali[sz] | refresh | invalidat
        not (?:\w+ )?(?:initiali[sz]ed|set yet|updated|cleared) | cached\b | out of date
        again after | twice | second (?:time|call|run) | too (?:early|late) | transition
        already (?:been )?\w+ed | flag (?:is|was|off|on)\b | not (?:yet )?been set | stuck
        left ?over | overwrit | wrong order | reorder | re-?us(?:e|ed|ing)\b | re-?entr
        状態 | 遷移 | 初期化 | リセット | キャッシュ | 二重""",
    "null-handling": r"""
        null(?![- ](?:termin|byte)) | nil\b | (?-i:None)(?![a-z]) | nonetype | npe\b | key ?error
        undefined (?:value|propert) | missing key | dereferenc | segfault | unset\b
        (?:may|might|does) not (?:\w+ )?exist | (?:is|are) (?:missing|absent|not specified)
        ヌル | 未設定""",
    "error-handling": r"""
        error[- ](?:check|handl|path|code|case) | un(?:handled|caught|checked) | swallow | catch
        (?:handle|ignor|propagat|check|report)\w* (?:\w+ ){0,2}(?:error|failure|exception)
        (?:error|failure|exception)s? (?:\w+ ){0,2}(?:ignored|lost|hidden) | bare except
        return (?:value|code) | on (?:error|failure) | exit (?:code|status)
        例外 | エラー処理 | エラーハンドリング | 握りつぶ | 戻り値""",
    "resource-lifetime": r"""
        (?:mem)?leak | after[- ]free | double[- ](?:free|close) | dangling | teardown
        free(?:d|s|ing)\b | free(?:\(| (?:the|an?|it|all|memory)\b| \w+_) | (?:to|not|missing) free
        clean-?up | (?:un|never |not )(?:closed|freed) | close (?:the|a|it)\b | left open
        ref(?:erence)? ?count | unref | lifetime
        リーク | 解放 | 閉じ | クローズ""",
    "concurrency": r"""
        races?\b | racy | dead-?lock | thread | concurren | mutex | atomic | simultaneous
        (?:un)?lock(?:s|ing)?\b | at the same time | await
        競合 | 排他 | デッドロック | スレッド | 並行 | 同時""",
    "input-validation": r"""
        validat | saniti[sz] | malformed | invalid\b | reject | refus | accept | allow | blank
        escap | quot(?:e|ing) | injection | path travers | pars(?:e|ing) | whitespace
        bad[- ](?:argument|input) | (?:as|is) valid | too (?:strict|lax) | requirement | relax
        検証 | バリデーション | 不正な | 入力 | エスケープ""",
    "api-contract": r"""
        api\b | abi\b | signature | backwards?[- ]compat | documented | contract | deprecat
        (?:type|attribute) ?error | (?:wrong|missing|incorrect|keyword) (?:type|arg|param)
        (?:string|str|list|bytes|int|tuple|dict)\b(?: \S+){0,4} (?:instead of|rather than)
        argument order | return type | expects? an?\b | callers?\b
        引数 | 互換 | 仕様 | 型が""",
    "platform": r"""
        windows | win(?:32|64) | mac ?os | osx | darwin | (?:free|net|open)bsd | solaris | cygwin
        mingw | msvc | android | musl | (?:32|64)[- ]bit | endian | platform | portab | locale
        python ?[23] | cpython | pypy | (?:builds?|compil\w+) (?:with(?:out)?|on|lacking)\b
        (?:old|new)(?:er)? (?:\w+ )?(?:version|kernel|compiler|gcc|clang|release)
        環境依存 | プラットフォーム | 文字コード""",
}
# Code that a fix of each type brings in.
_CODE = {
    "boundary-check": r"""
        (?:len|length|size|count|sizeof)\b.* [<>]=?\s | \b(?i:min|max|clamp)\(
        \s[<>]=? .*(?:len|length|size|count|sizeof|(?i:max|min|limit))""",
    "state-transition": r"""
        ^(?:\w+(?:\.|->))+\w+ = (?i:true|false)\b | \b(?:state|status) =\s
        (?:\b|_)(?:reset|clear)\w*\(""",
    "null-handling": r"""
        \bis (?:not )?None\b | [!=]==? ?(?:NULL|null|nullptr|undefined)\b | (?<!err) [!=]= nil\b
        \w\?\.\w | \s\?\?\s""",
    "error-handling": r"""
        ^(?:\} )?(?:except|catch|rescue)\b | ^if ?\(?!?(?:err|error|ret|rc|retval)\b
        raise_for_status | check=True""",
    "resource-lifetime": r"""
        (?i:free|(?:\b|_)(?:close|release|destroy|unref|dispose|cleanup|uninit))\(
        ^with .*open\(""",
    "concurrency": r"(?i:(?:\b|_)(?:r|rd|wr|un)?lock\b|mutex|atomic|synchronized|semaphore)",
    "input-validation": r"""
        raise ValueError | (?i:(?:\b|_)(?:validate|escape|quote|saniti[sz]e))\w*\(""",
    "platform": r"""
        # ?(?:if|ifn?def|elif)\b | sys\.(?:platform|version_info) | os\.name | runtime\.GOOS
        is_(?:windows|osx|linux) | process\.platform""",
}
_STORES = re.compile(r"(?:\w+(?:\.|->))+\w+ [-+|&]?= ")
_IS_ABSENT = re.compile(r"(?:!|not )?\*?\w+(?:(?:\.|->)\w+)*")
PATTERNS = (*_WORDS, UNCLASSIFIED)


def _any_of(cues: str) -> str:
    return "|".join(re.split(r" \| |\s*\n\s*", cues.strip()))


# Japanese has no spaces, so there a word may start anywhere.
_SAID = {
    name: re.compile(rf"(?:(?<![a-z0-9_-])|(?=[^ -~]))(?:{_any_of(cues)})", re.IGNORECASE)
    for name, cues in _WORDS.items()
}
_WRITTEN = {name: re.compile(_any_of(cues)) for name, cues in _CODE.items()}


def classify(subject: str, prose: str, edits: Sequence[Edit]) -> str:
    """The type with enough evidence and more than any other, else `UNCLASSIFIED`."""
    prose = " ".join(_TRAILER.sub("", prose)[:_MAX_TEXT].split())
    scores = {pattern: _score(pattern, subject, prose, edits) for pattern in _WORDS}
    best, second = sorted(scores, key=scores.__getitem__, reverse=True)[:2]
    return best if scores[best] >= _ENOUGH and scores[best] > scores[second] else UNCLASSIFIED


def shows(edit: Edit, pattern: str) -> bool:
    """Whether the edit brought in code that is typical of the pattern."""
    if pattern not in _WRITTEN or edit.kind == "move" or not edit.new:
        return False
    if pattern == "boundary-check" and _shifts_a_bound(edit):
        return True
    code = f"if {edit.new}" if edit.kind in ("guard", "clause") else edit.new
    return bool(_WRITTEN[pattern].search(code)) and not _WRITTEN[pattern].search(edit.old)


def _shifts_a_bound(edit: Edit) -> bool:
    """`<` became `<=`, or a 1 came or went."""
    old, new = (re.sub(r" ?[-+] ?1\b|(?<=[<>])=", "", code) for code in (edit.old, edit.new))
    return old == new


def _score(pattern: str, subject: str, prose: str, edits: Sequence[Edit]) -> float:
    in_subject = bool(_SAID[pattern].search(subject))
    in_prose = len({found[0].lower()[:5] for found in _SAID[pattern].finditer(prose)})
    typical = sum(shows(edit, pattern) for edit in edits)
    in_code = 0 if not typical else 2 if typical * 2 >= len(edits) else 1
    hinted = 2 * sum(_hints(edit) == pattern for edit in edits) >= len(edits) > 0
    said, done = 2 * in_subject + min(in_prose, 2), max(in_code, hinted)
    return said + done + (0.5 if said and done else 0)  # agreement breaks a tie


def _hints(edit: Edit) -> str | None:
    """The type that an edit's shape suggests, which is too little to go by alone."""
    if edit.has_twin:
        return "code-symmetry"
    if edit.kind == "move" or _STORES.match(edit.new or edit.old):
        return "state-transition"
    if edit.kind in ("guard", "clause") and _IS_ABSENT.fullmatch(edit.new):
        return "null-handling"
    if edit.kind == "unguard":
        return "input-validation"
    if edit.kind in ("insert", "trim", "swap") and "(" in edit.old and "(" in edit.new:
        return "api-contract"
    return None
