"""Frequent phrases that the dictionaries lack."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from askdx.data.names import key_of
from askdx.data.tokenizer import HAN
from askdx.language.tokenizer import PART, QUALITY, lexicon, split
from askdx.language.word_lists import pattern_of, sections
from askdx.prepare.entities import Entities

MOST_WORDS, MOST_CHINESE = 4, 6
SHOWN = 20

_HAN = re.compile(f"[{HAN}]")


class Lacking(NamedTuple):
    """Phrases, each with the number of texts that have it."""

    bodily: list[tuple[str, int]]
    others: list[tuple[str, int]]


@cache
def _stems_of(section: str) -> frozenset[str]:
    """Of the items that are one word."""
    stems = (split(item).stems for item in sections("forum")[section])
    return frozenset(stem[0] for stem in stems if len(stem) == 1)


def _runs(text: str, entities: Entities) -> Iterator[list[tuple[int, int]]]:
    """The spans of the words between known phrases, grammar words, numbers and small talk."""
    covered = {n for found in entities.find(text) for n in range(found.start, found.end)}
    chatter = pattern_of("forum", "chatter").finditer(text)
    covered.update(n for word in chatter for n in range(*word.span()))
    run: list[tuple[int, int]] = []
    for span, stem, term in zip(*split(text), strict=True):
        is_grammar = term.startswith("<") or stem in _stems_of("chatter")
        is_free = span[0] not in covered and not is_grammar and stem[:1].isalpha()
        if run and not (is_free and text[run[-1][1] : span[0]] in ("", " ", "-")):
            yield run
            run = []
        if is_free:
            run.append(span)
    if run:
        yield run


def _phrases(text: str, entities: Entities) -> Iterator[str]:
    for run in _runs(text, entities):
        phrase = text[run[0][0] : run[-1][1]]
        if len(phrase) > 1 and len(run) <= (MOST_CHINESE if _HAN.match(phrase) else MOST_WORDS):
            yield phrase


def _is_bodily(phrase: str) -> bool:
    kinds = [*map(lexicon().kinds.get, split(phrase).terms)]
    is_of_a_part = PART in kinds and len(kinds) > 1
    return is_of_a_part or QUALITY in kinds or bool(pattern_of("forum", "bodily").search(phrase))


def lacking(texts: list[str], entities: Entities) -> Lacking:
    counts = Counter(p for text in texts for p in dict.fromkeys(_phrases(key_of(text), entities)))
    found = Lacking([], [])
    for phrase, count in counts.most_common():
        if count > 1 and len(kind := found.bodily if _is_bodily(phrase) else found.others) < SHOWN:
            kind.append((phrase, count))
    return found
