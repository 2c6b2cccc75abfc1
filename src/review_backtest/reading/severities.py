"""The many ways to write three severities."""

import re
from collections.abc import Mapping

from review_backtest.model.records import Severity

_WORDS: dict[Severity, str] = {
    "critical": "critical|blocker|blockers|blocking|fatal|severe|showstopper|p0|sev-?[01]"
    "|クリティカル|重大|致命的|緊急|严重",
    "important": "important|high|major|medium|moderate|significant|serious|normal|p[12]|sev-?2"
    "|errors?|warnings?|warn|must[ -]fix|should[ -]fix|重要|高|中|中程度|警告|必須|要修正",
    "minor": "minor|low|suggestions?|nits?|nitpicks?|trivial|p[345]|sev-?[34]|notes?|notice|hint"
    "|info|informational|optional|cosmetic|non-?blocking|nice[ -]to[ -]have|提案|軽微|低|任意|建议",
}
ANY = "|".join(_WORDS.values())
# Logs and asides use these too, so alone they do not make a finding.
_EVERYDAY = re.compile(r"(?i)errors?|warn(ings?)?|notes?|notice|hint|info|fatal|normal|optional")
_NOUN = r"(?:severity|priority|risk|issue|bug|finding|badge)"
_LABEL = re.compile(rf"(?i)\W*(?:{_NOUN}\W+)?({ANY})(?:[ -]{_NOUN}){{0,2}}(?: #?\d+)?\W*")
_FIRST = re.compile(rf"(?i)(?<![a-z-])({ANY})(?![a-z])")
_SHOUTED = re.compile(r"\W*(CRITICAL|BLOCKER|IMPORTANT|HIGH|MAJOR|MEDIUM|MINOR|LOW|NIT|P[0-3])\s")
_NOT_A_TAG = re.compile(
    r"(?i)(?<=\w)[(\[][^\s()\[\]]{0,40}[)\]]|(confidence|effort|likelihood|確信度)[*_]*[:=：][\s*_]*\w+"
)
_CODE = re.compile(r"`([^`]{1,300})`")
_BRACKETED = re.compile(r"[(\[（【]([^()\[\]（）【】]{1,80})[)\]）】]")
_DIVIDER = re.compile(r"[*|:：·•—–\t]|(?<!\w)_|_(?!\w)|\s-+\s|\s\s|[()\[\]（）【】]")
_EMOJI: dict[str, Severity] = {
    **dict.fromkeys("🔴🚨⛔🛑", "critical"),
    **dict.fromkeys("🟠🟡❗", "important"),
    **dict.fromkeys("🟢🔵💡⚪🧹", "minor"),
}
_EXPLAINED = re.compile(rf"(?i)([{''.join(_EMOJI)}⚠❌🟣])\ufe0f?[\s*=:–—-]{{0,5}}({ANY})(?![a-z])")


def severity_in(value: str) -> Severity | None:
    """The severity in a value that is known to hold one, such as a `Severity` cell."""
    found = _FIRST.search(value)
    return _meaning(found[1]) if found else by_emoji(value, _EMOJI)


def is_label(text: str) -> bool:
    return len(text) < 60 and bool(_LABEL.fullmatch(text))


def tag(line: str) -> str | None:
    """The word that rates a title: `[High]`, `nit:`, `**Major**`, but not "a critical path"."""
    line = _CODE.sub(lambda code: f"[{code[1]}]" if code[1].isupper() else "|", line[:400])
    line = _NOT_A_TAG.sub("|", line)
    cells = _DIVIDER.split(_BRACKETED.sub(lambda group: re.sub("[,;/]", "|", group[0]), line))
    labels = (_LABEL.fullmatch(cell) or _SHOUTED.match(cell) for cell in cells if len(cell) < 400)
    words = [label[1] for label in labels if label]
    return min(words, key=is_everyday, default=None)


def names_all(line: str) -> bool:
    """Whether it names each of the severities, as a legend does."""
    words = (word for word in _FIRST.findall(line[:400]) if not is_everyday(word))
    return set(map(_meaning, words)) == set(_WORDS)


def is_everyday(word: str) -> bool:
    return bool(_EVERYDAY.fullmatch(word))


def legend(text: str) -> dict[str, Severity]:
    """What each emoji means in this review: as it explains them, else as is usual."""
    usual = dict(_EMOJI)
    if "🟠" in text:
        usual["🟡"] = "minor"
    return usual | {emoji: _meaning(word) for emoji, word in reversed(_EXPLAINED.findall(text))}


def by_emoji(line: str, meanings: Mapping[str, Severity]) -> Severity | None:
    return next((meanings[letter] for letter in line[:12] if letter in meanings), None)


def _meaning(word: str) -> Severity:
    return next(name for name, words in _WORDS.items() if re.fullmatch(words, word, re.IGNORECASE))
