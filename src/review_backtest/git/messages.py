"""Commit messages: which lines are trailers, and which words say that something was mended."""

import re

MAX_PROSE = 4000  # characters of a message that are read
_MAX_TRAILER = 400
_MAX_SUBJECT = 100
_POINTER = r"(?:[\w/-]{0,80}+#\d++|(?-i:[A-Z]{2,10}|gh)-\d++|<?https?://\S++|[0-9a-f]{7,64}+\b)"
_TRAILER = re.compile(
    r"(?:\w++[ -]){1,3}(?:by|at|to|on|id|url) ?:|(?:\w++-){1,3}by\b"
    r"|(?:cc|cr|credits?|author|reporter|reviewers?|conflicts) ?:"
    rf"|(?:refs?|bug|link|see(?:.also)?|fixes|closes) ?: *+(?:{_POINTER}|\S*+$)"
    r"|\(cherry.picked from|-{3,}|# |[\w -]{1,30}: *+<?https?://\S++$"
    r"|\W*+(?:generated (?:with|by) \[|for more information, see)|\W{0,9}\[[\w.-]++\] auto fix"
    r"|\W*+(?:close|fixe?|resolve|ref|see|related|follow.?up|regression|(?:this )?revert|bug)\w*+"
    rf"(?:[\s:]++(?:to|from|in|of|on|also|commit|issue)\b)*+[\s:]*+{_POINTER}"
    rf"(?:\(.*+|{_POINTER}|\W|and|\d)*+$",
    re.I,
)
_WRAPPED = re.compile(r"\s++\S|.*\"\)$")
_LINK_OR_HASH = re.compile(r"https?://\S+|\b[0-9a-f]{7,64}\b", re.I)
_FIX = re.compile(
    r"(?<!able to )\b(?:bug|hot)?fix(?:e[sd]|ing)?\b|\b(?:bug|unbreak)\b|修正|不具合|バグ", re.I
)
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
_SCOPE = re.compile(r'^(?:(?:\[[^\]]{1,40}\]:?|[^\s:"]{1,40}(?<!,)(?: \w{1,20})?:) +){1,3}')
_REVERT = re.compile(r"(?:\w+, |part\w+ )?(?:revert|back out)", re.I)
_REVERTED_HASH = re.compile(r"This reverts commit ([0-9a-f]{7,64})")
_REVERTED_SUBJECT = re.compile(r'Revert "(.+)"')
_REAPPLIES = re.compile(r'reappl|revert "revert', re.I)
_FAILURE = re.compile(r"\b(?:fail|error|guard|reported-by)", re.I)


def without_trailers(text: str) -> str:
    """Text with a blank line for each trailer, such as `Signed-off-by:` or `Closes #12`."""
    kept = []
    in_trailer = False
    for line in text.split("\n"):
        wrapped: bool = in_trailer and bool(_WRAPPED.match(line))
        in_trailer = wrapped or bool(_TRAILER.match(line.strip()[:_MAX_TRAILER]))
        kept.append("" if in_trailer else line)
    return "\n".join(kept)


def prose(message: str) -> str:
    """A message without its trailers, links and hashes. The subject is never a trailer."""
    subject, _, body = message[:MAX_PROSE].partition("\n")
    return _LINK_OR_HASH.sub("", f"{subject}\n{without_trailers(body)}").strip()


def is_revert(subject: str) -> bool:
    """It takes a change back, also after a scope such as `net:`."""
    start = subject[:_MAX_SUBJECT]
    return bool(_REVERT.match(start) or _REVERT.match(_SCOPE.sub("", start)))


def reverted_by(message: str) -> list[str]:
    """What a revert takes back, as git writes it: each hash's first 7 digits, or the subject."""
    subject = _REVERTED_SUBJECT.match(message)
    return [sha[:7] for sha in _REVERTED_HASH.findall(message)] or ([subject[1]] if subject else [])


def reapplies(subject: str) -> bool:
    """It brings back a change that was reverted."""
    return bool(_REAPPLIES.match(subject))


def says_fix(text: str) -> bool:
    """It has the very word: "fix", "bug" or the like."""
    return bool(_FIX.search(text))


def names_symptom(text: str) -> bool:
    """It names something going wrong, such as a crash or a leak."""
    return bool(_SYMPTOM.search(text))


def says_guard(text: str) -> bool:
    """It has a verb that fixes often use, such as "avoid". Other commits use them too."""
    return bool(_GUARD.search(text))


def is_repair(text: str) -> bool:
    """It gives any sign of being a fix, however weak."""
    return any(cue.search(text) for cue in (_FIX, _SYMPTOM, _GUARD, _FAILURE))
