"""Reads word vectors in the text format of word2vec, fastText and GloVe."""

from collections import Counter
from itertools import chain, islice, takewhile
from pathlib import Path

import numpy as np

from askdx.data.formats.text import read_lines
from askdx.data.names import key_of
from askdx.engine.types import Array
from askdx.errors import InputError

MAX_LINE_LENGTH = 1_000_000
SAMPLE_LINES = 50


def _loose(name: str) -> str:
    return key_of(name.replace("_", " "))


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _numbers_at_end(words: list[str]) -> int:
    return len(list(takewhile(_is_number, reversed(words[1:]))))


def _is_header(words: list[str]) -> bool:
    return len(words) == 2 and all(map(str.isdecimal, words))


def _is_broken(words: list[str], wanted: dict[str, int]) -> bool:
    """Whether a line that lacks a vector was meant to have one, and so is no title."""
    name = list(takewhile(lambda word: not _is_number(word), words))
    return len(name) < len(words) and _loose(" ".join(name)) in wanted


def _size(sample: list[list[str]]) -> int:
    """The header's, or else the commonest: a title or a name can end in a number too."""
    if header := next(filter(_is_header, sample), None):
        return int(header[1])
    counts = Counter(filter(None, map(_numbers_at_end, sample)))
    return min(counts, key=lambda size: (size == 1, -counts[size], size), default=0)


def read_vectors(path: Path, names: list[str], encoding: str | None) -> dict[int, Array]:
    """The vectors of those names that the file has, by their place in `names`.

    A name may have spaces, or underscores for them. Titles and `#` lines are skipped.
    """
    wanted = {_loose(name): place for place, name in enumerate(names)}
    lines = enumerate(map(str.split, read_lines(path, encoding, MAX_LINE_LENGTH)), start=1)
    rows = ((number, words) for number, words in lines if words and words[0][0] != "#")
    sample = list(islice(rows, SAMPLE_LINES))
    size, has_begun = _size([words for _, words in sample]), False
    expected = f"a name and {size or 'some'} finite numbers, as word2vec's text format has"
    found: dict[int, Array] = {}
    for number, words in chain(sample, rows):
        place = wanted.get(_loose(" ".join(words[:-size])))
        if size and not has_begun:
            is_title = _numbers_at_end(words) < size and not _is_broken(words, wanted)
            if is_title or _is_header(words):
                continue
        has_begun = True
        try:
            if not 0 < size <= len(words):
                raise ValueError
            if place is not None:
                found.setdefault(place, np.asarray_chkfinite(words[-size:], float))
        except ValueError:
            raise InputError(f"{path}, line {number}: expected {expected}") from None
    if not has_begun:
        raise InputError(f"{path}: expected lines with {expected}")
    if not found:
        raise InputError(f"{path} has no vector for any name or word of the data")
    return found
