"""The commits that a line of someone's bug list names, and which is the bug and which the fix."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

Side = Literal["bug", "fix"]

_HEX = r"(?:[0-9a-f]{40,64}|[0-9a-f]{7,31})"
HASH = re.compile(
    rf"(?<![0-9a-z#!/@-]){_HEX}(?:(?:\^|~\d{{1,3}})?\.{{2,3}}{_HEX})?(?![0-9a-z-])", re.I
)
PULL_REQUEST_URL = re.compile(r"https?://\S{1,300}?/(?:pull|merge_requests)/\d{1,9}\b", re.I)
_MENTION = re.compile(
    rf"{PULL_REQUEST_URL.pattern}|(?<![0-9a-z&/])[#!]\d{{1,9}}(?![0-9a-z])|(?P<hash>{HASH.pattern})",
    re.I,
)
FIX = r"(?:(?:bug|hot)[ -]?)?fix(?:e[sd]|ing)?|resol(?:ved|ution)|patched|reverted|repaired"
BUG = r"bug(?:gy)?|introduc\w+|induc\w+|caus\w+|culprit|regress\w+|broken?|origin|offending|bad"
CUE = re.compile(rf"\b(?P<fix>{FIX})\b|\b(?:{BUG})\b|(?P<ja>修正)|原因|混入|導入", re.I)
_LINKING = (
    r"(?:\W|\b(?:in|by|from|with|since|at|via|it|this|was|is|c[ao]mes?|commits?|range|sha|hash"
    r"|[pm]r|pull|merge|request|\d+)\b)*?"
)
_CUE_BEFORE = re.compile(
    rf"(?:\b(?:the|and|it|was|root|first)\s+)*(?:(?:{CUE.pattern})(?:コミット)?{_LINKING})+$", re.I
)
# In Japanese the verb follows, so a particle ties a commit to the words after it.
_VERB_AFTER = re.compile(r"\s*(?:で|にて|によ(?:り|って))\s*(?:(?P<fix>修正)|混入|導入)")
_CUE_AFTER = re.compile(r"\s*\(?(?:introduced|caused|broke|bug\)|混入|導入)", re.I)
# "Fixes #12" names an issue, and "fixed in #12" a pull request.
_BEFORE_A_NUMBER = re.compile(r"(?i)(?:\b(?:in|by|from|with|since|via|[pm]r|request)|[:：])\s*$")
_ARROW = re.compile(r"→|⇒|->|=>")
_DATE = re.compile(r" ?\(\d{4}[-/]\d\d[-/]\d\d[^()]*\)")
_REACH = 60  # characters from a commit to the word that gives its side


@dataclass(frozen=True)
class Mentions:
    sides: dict[Side, str]  # a hash, a range, `#12` or a pull request's URL
    words: str  # the text without them
    loose: tuple[str, ...] = ()  # hashes whose part the words leave open
    is_guess: bool = False  # only their order gave the sides, and there are more commits
    is_labelled: bool = False  # it opens with a field's name, such as `Fix commit:`
    has_lead: bool = False  # words come before the first commit


def mentions(text: str, usual: Side | None) -> Mentions:
    """A hash that stands alone is on the `usual` side."""
    text = " ".join(text.split())
    found = [x for x in _MENTION.finditer(text) if x["hash"] or not _glosses_a_hash(text, x)]
    chosen: dict[Side, re.Match[str]] = {}
    cut_at: dict[re.Match[str], int] = {}
    for mention, earlier in zip(found, [None, *found], strict=False):
        start = max(mention.start() - _REACH, earlier.end() if earlier in cut_at else 0)
        side, cue = _side_by_words(text[start : mention.start()], mention, text)
        if side and (side not in chosen or (mention["hash"] and not chosen[side]["hash"])):
            chosen[side], cut_at[mention] = mention, mention.start() - len(cue)
    is_guess = _follow_arrows(text, found, chosen)
    alone = (x for x in found if not x[0].startswith(("#", "!")) and _stands_alone(text, x))
    first = next(alone, None)
    if first and all(first.start() < x.start() for x in chosen.values()):
        side = usual or (None if first.start() else "fix")
        is_guess |= side is not usual and len(found) > 1
        chosen |= {side: first} if side and side not in chosen else {}
    ordered = sorted(chosen.values(), key=re.Match.start)
    loose = (x[0].lower() for x in found if x["hash"] and x not in ordered and _is_likely(x[0]))
    lead = text[: found[0].start()] if found else ""
    return Mentions(
        {side: x[0].lower() if x["hash"] else x[0] for side, x in chosen.items()},
        _words(text, [(cut_at.get(x, x.start()), x.end()) for x in ordered]),
        tuple(dict.fromkeys(loose)),
        is_guess,
        is_labelled=len(lead) <= _REACH
        and bool(_CUE_BEFORE.fullmatch(lead) or re.fullmatch(r"(?i)(commit|sha|hash)\W*", lead)),
        has_lead=bool(lead),
    )


def _glosses_a_hash(text: str, mention: re.Match[str]) -> bool:
    """In `#171 (a3f19c2)` the hash says more."""
    after = re.compile(r"\W{1,3}(?:commit )?").match(text, mention.end())
    return bool(after and not _ARROW.search(after[0]) and HASH.match(text, after.end()))


def _side_by_words(before: str, mention: re.Match[str], text: str) -> tuple[Side | None, str]:
    """The side, and the words before the mention that gave it."""
    if verb := _VERB_AFTER.match(text, mention.end()):
        return "fix" if verb["fix"] else "bug", ""
    is_number = mention[0].startswith(("#", "!"))
    if (not is_number or _BEFORE_A_NUMBER.search(before)) and (cue := _CUE_BEFORE.search(before)):
        last = list(CUE.finditer(cue[0]))[-1]
        return "fix" if last["fix"] or last["ja"] else "bug", cue[0]
    return "bug" if not is_number and _CUE_AFTER.match(text, mention.end()) else None, ""


def _follow_arrows(
    text: str, found: list[re.Match[str]], chosen: dict[Side, re.Match[str]]
) -> bool:
    """Arrows tell a story that ends in the fix, with the bug just before. Whether it is long."""
    links = [(a, b) for a, b in pairwise(found) if _ARROW.search(text, a.end(), b.start())]
    if not links or len(chosen) == 2:
        return False
    bug, fix = next((x for x in links if x[1] is chosen.get("fix")), links[-1])
    if chosen.get("bug") is not fix and chosen.get("fix", fix) is fix:
        chosen.setdefault("bug", bug)
        chosen["fix"] = fix
    return len(links) > 1


def _stands_alone(text: str, mention: re.Match[str]) -> bool:
    """Whether it opens the text or is set off from it, and is no date."""
    before, typed = text[max(0, mention.start() - _REACH) : mention.start()], mention[0]
    is_last = mention.end() == len(text) and not typed.isdigit()
    placed = re.search(r"(?i)^(?:commit|sha|hash)?\W*$|\((?:commit )?$", before) or (
        is_last and re.search(r"[:–—-]\s*$", before)
    )
    return bool(placed) and not _is_date(typed)


def _is_date(typed: str) -> bool:
    return bool(re.fullmatch(r"20\d\d[01]\d[0-3]\d", typed))


def _is_likely(typed: str) -> bool:
    """With no word to say so, "defaced" is no hash."""
    return not typed.isalpha() and not _is_date(typed)


def _words(text: str, cuts: list[tuple[int, int]]) -> str:
    """Words after the first of two commits are an aside, unless there are none before it."""
    first = text[: cuts[0][0]] if cuts else text
    kept = first if not cuts or (len(cuts) > 1 and first.strip()) else first + text[cuts[-1][1] :]
    rest = re.sub(r"\([^\w(]*\)|\( ?$|^ ?\)", "", _DATE.sub("", kept))
    return " ".join(rest.split()).strip(" .,:;–—-→")
