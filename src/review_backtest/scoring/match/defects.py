"""The kinds of defect: the words that speak of each, and the rule that guards against it.

A kind's key is a case's pattern type.
"""

import re
from dataclasses import dataclass
from functools import cached_property

UNCLASSIFIED = "unclassified"


@dataclass(frozen=True)
class DefectKind:
    """`words` are regular expressions, parted by " | " or a new line."""

    name: str
    rule: str
    words: str  # each is matched from the start of a word
    perspective: str = "execution-flow"  # the one that usually looks for it

    @cached_property
    def said(self) -> re.Pattern[str]:
        # Japanese has no spaces, so there a word may start anywhere.
        return re.compile(rf"(?:(?<![a-z0-9_-])|(?=[^ -~]))(?:{_any_of(self.words)})", re.I)


KINDS = {
    "boundary-check": DefectKind(
        "Limits hold at their edges",
        "Try each changed limit, index or size at zero, at the limit and one past it.",
        words=r"""
        off[- ]by[- ]one | out[- ]of[- ](?:bounds?|range) | (?:over|under)(?:flow|run|-?read)
        bounds\b | boundar | index ?error | (?:past|beyond) the | truncat
        too (?:long|large|big|short|small|many|few) | divi\w+ by zero | zero ?division
        (?:larger|longer|smaller|shorter|less|greater)(?: \w+)? than | empty (?:list|array)
        (?:last|first) (?:item|element|byte|page|row|entry)
        境界 | 範囲外 | オーバーフロー | 上限 | 下限 | ゼロ除算""",
    ),
    "code-symmetry": DefectKind(
        "Parallel paths stay alike",
        "When one branch, loop or function gains a step or a test, those that handle the "
        "same data need it too.",
        words=r"""
        not the other | consistent(?:ly)? with | inconsisten | a?symmetr | counterpart | sibling
        same (?:way|check|logic) | (?:like|as) (?:the other|we do|it does|is done) | in sync
        other (?:branch|path|caller|loop|place) | forgot | missed (?:to update|one)
        as well\b | also (?:for|in|when|to)\b | elsewhere | (?:in|for) both | only one of
        対称 | 同様に | 片方 | 一方だけ | 不整合""",
    ),
    "state-transition": DefectKind(
        "State is current when it is read",
        "For each stored value that the change touches, confirm that every path sets it "
        "before it is read, and again when it goes out of date.",
        words=r"""
        state(?:s|ful)?\b | stale | reset | (?:un|re-?)initiali[sz] | refresh | invalidat
        not (?:\w+ )?(?:initiali[sz]ed|set yet|updated|cleared) | cached\b | out of date
        again after | twice | second (?:time|call|run) | too (?:early|late) | transition
        already (?:been )?\w+ed | flag (?:is|was|off|on)\b | not (?:yet )?been set | stuck
        left ?over | overwrit | wrong order | reorder | re-?us(?:e|ed|ing)\b | re-?entr
        状態 | 遷移 | 初期化 | リセット | キャッシュ | 二重""",
    ),
    "null-handling": DefectKind(
        "Absent values have a path",
        "Follow each value that can be null or absent through the changed code.",
        words=r"""
        null(?![- ](?:termin|byte)) | nil\b | (?-i:None)(?![a-z]) | nonetype | npe\b | key ?error
        undefined (?:value|propert) | missing key | dereferenc | segfault | unset\b
        (?:may|might|does) not (?:\w+ )?exist | (?:is|are) (?:missing|absent|not specified)
        ヌル | 未設定""",
    ),
    "error-handling": DefectKind(
        "Failures reach someone",
        "Follow each failure in the changed code to the place that handles or reports it.",
        words=r"""
        error[- ](?:check|handl|path|code|case) | un(?:handled|caught|checked) | swallow | catch
        (?:handle|ignor|propagat|check|report)\w* (?:\w+ ){0,2}(?:error|failure|exception)
        (?:error|failure|exception)s? (?:\w+ ){0,2}(?:ignored|lost|hidden) | bare except
        return (?:value|code) | on (?:error|failure) | exit (?:code|status)
        例外 | エラー処理 | エラーハンドリング | 握りつぶ | 戻り値""",
    ),
    "resource-lifetime": DefectKind(
        "What is taken is given back",
        "Whatever the change allocates, opens or overrides must be released or restored "
        "once on every path, and not used afterwards.",
        words=r"""
        (?:mem)?leak | after[- ]free | double[- ](?:free|close) | dangling | teardown
        free(?:d|s|ing)\b | free(?:\(| (?:the|an?|it|all|memory)\b| \w+_) | (?:to|not|missing) free
        clean-?up | (?:un|never |not )(?:closed|freed) | close (?:the|a|it)\b | left open
        ref(?:erence)? ?count | unref | lifetime
        リーク | 解放 | 閉じ | クローズ""",
        perspective="resource-management",
    ),
    "concurrency": DefectKind(
        "Shared data survives interleaving",
        "Run the changed code twice at once in your head, and see what each does to shared data.",
        words=r"""
        races?\b | racy | dead-?lock | thread | concurren | mutex | atomic | simultaneous
        (?:un)?lock(?:s|ing)?\b | at the same time | await
        競合 | 排他 | デッドロック | スレッド | 並行 | 同時""",
        perspective="concurrency",
    ),
    "input-validation": DefectKind(
        "Input rules match what is valid",
        "Compare the inputs that the code accepts before and after the change: valid ones "
        "must still pass, and invalid ones be stopped.",
        words=r"""
        validat | saniti[sz] | malformed | invalid\b | reject | refus | accept | allow | blank
        escap | quot(?:e|ing) | injection | path travers | pars(?:e|ing) | whitespace
        bad[- ](?:argument|input) | (?:as|is) valid | too (?:strict|lax) | requirement | relax
        検証 | バリデーション | 不正な | 入力 | エスケープ""",
    ),
    "api-contract": DefectKind(
        "Both sides of a call agree",
        "Compare the types and values that the change passes, stores or returns with what "
        "the other side expects.",
        words=r"""
        api\b | abi\b | signature | backwards?[- ]compat | documented | contract | deprecat
        (?:type|attribute) ?error | (?:wrong|missing|incorrect|keyword) (?:type|arg|param)
        (?:string|str|list|bytes|int|tuple|dict)\b(?: \S{1,40}){0,4} (?:instead of|rather than)
        argument order | return type | expects? an?\b | callers?\b
        引数 | 互換 | 仕様 | 型が""",
    ),
    "platform": DefectKind(
        "Every supported platform still works",
        "Check the change against each supported system, version and build option.",
        words=r"""
        windows | win(?:32|64) | mac ?os | osx | darwin | (?:free|net|open)bsd | solaris | cygwin
        mingw | msvc | android | musl | (?:32|64)[- ]bit | endian | platform | portab | locale
        python ?[23] | cpython | pypy | (?:builds?|compil\w+) (?:with(?:out)?|on|lacking)\b
        (?:old|new)(?:er)? (?:\w+ )?(?:version|kernel|compiler|gcc|clang|release)
        環境依存 | プラットフォーム | 文字コード""",
        perspective="platform-constraints",
    ),
}


def defects_in(text: str) -> set[str]:
    """The kinds that a text speaks of."""
    return {key for key, kind in KINDS.items() if kind.said.search(text)}


def _any_of(cues: str) -> str:
    return "|".join(re.split(r" \| |\s*\n\s*", cues.strip()))
