"""Text as comparable terms: stemmed words, the parts of identifiers, and pairs of CJK letters."""

import re
import threading
import unicodedata
from functools import lru_cache

import snowballstemmer

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-zß-öø-ÿ]+|\d+")
_CJK = re.compile(r"[\u30a0-\u30ff]+|[\u3400-\u9fff]+|[\uac00-\ud7af]+")
_STOP_WORDS = frozenset(
    """a about after all also an and any are as at be because been before being both but by can
    could do does each for from had has have here how if in into is it its may might more no not
    now of on once one only or other should since so some such than that the their them then there
    these they this those though to too up was we were what when where which while who will with
    would you""".split()  # noqa: SIM905
)
_stemmer = snowballstemmer.stemmer("english")
_stemmer_lock = threading.Lock()  # a stemmer keeps the word that it is working on


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))


def terms(text: str) -> set[str]:
    text = unicodedata.normalize("NFKC", text)
    words = {word.lower() for word in _WORD.findall(text)} - _STOP_WORDS
    found = {stem(word) for word in words if len(word) > 1}
    for run in _CJK.findall(text):
        found.update(run[start : start + 2] for start in range(max(1, len(run) - 1)))
    return found
