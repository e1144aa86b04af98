"""Text search that ignores case and accents. It needs nothing of a bundle but its strings."""

import re
from collections.abc import Iterable
from typing import Self
from unicodedata import normalize

import numpy as np

from nextpick.arrays import Arrays, Ints
from nextpick.data.items import word_facet
from nextpick.data.strings import Strings

EDGE = b"\xff"
"""Stands between strings. No UTF-8 text has this byte."""

_ACCENT = re.compile("[\u0300-\u036f]")
_LETTERS = {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i"}
_UNSPACED = re.compile("[\u0e00-\u0eff\u1100-\u11ff\u3040-\u9fff]")
"""Thai, Lao, Korean, Japanese and Chinese, where a word may start anywhere."""
_PLURALS = {"s": "", "es": "", "ies": "y", "ves": "f", "x": ""}


class Finder:
    """Finds the strings that hold a pattern, by a scan of their folded text."""

    def __init__(self, strings: Arrays, first: int = 0, end: int | None = None) -> None:
        starts = strings["starts"][first : None if end is None else end + 1].astype(np.int64)
        text = np.insert(strings["text"][starts[0] : starts[-1]], starts - starts[0], EDGE[0])
        self._text = _folded(text.tobytes().decode(errors="surrogateescape"))
        self._edges = np.flatnonzero(np.frombuffer(self._text, np.uint8) == EDGE[0])
        self._first = first

    @classmethod
    def of(cls, strings: Iterable[str]) -> Self:
        return cls(Strings.pack(strings))

    def find(self, patterns: Iterable[bytes]) -> Ints:
        """The numbers of the strings, perhaps with repeats."""
        found = (re.finditer(re.escape(pattern), self._text) for pattern in patterns)
        places = np.array([match.start() for matches in found for match in matches], np.int64)
        return self._first + self._edges.searchsorted(places, "right") - 1


def id_patterns(text: str) -> list[bytes]:
    """What finds the ids that start with `text`."""
    return [EDGE + start] if (start := _folded(text)) else []


def word_patterns(word: str) -> list[bytes]:
    """What finds the facets of the words that start with `word`, or that are its singular."""
    folded = _folded(word)
    if _UNSPACED.search(folded.decode()):
        return [folded]
    singulars = [
        word.removesuffix(end) + own for end, own in _PLURALS.items() if word.endswith(end)
    ]
    whole = [_folded(word_facet(singular)) + EDGE for singular in singulars if singular[2:]]
    return [EDGE + pattern for pattern in (_folded(word_facet(word)), *whole)]


def _folded(text: str) -> bytes:
    text = _ACCENT.sub("", normalize("NFKD", text)).casefold()
    for letter, plain in _LETTERS.items():
        text = text.replace(letter, plain)
    return text.encode(errors="surrogateescape")
