"""Splits text into words, and gives each its stem and its term.

A stem ignores case, width and inflection. A term goes further: all the words of a class in
lexicon.txt share one ("sore", "hurts", "killing me"), and grammar words have their role for one.
"""

import re
import unicodedata
from functools import cache
from itertools import accumulate, compress, count, pairwise
from typing import NamedTuple

from askdx.data.tokenizer import HAN
from askdx.language.word_lists import sections

# The roles, explained in lexicon.txt.
DEGREE, FILLER, LINK, STOP = "<degree>", "<filler>", "<link>", "<stop>"
AND, OR, COMMA = "<and>", "<or>", "<comma>"
NO, NOT, WITHOUT, DENIES, CANNOT = "<no>", "<not>", "<without>", "<denies>", "<cannot>"
GONE, UNTIL_NOW = "<gone>", "<until now>"
NEGATORS = frozenset((NO, NOT, WITHOUT, DENIES))
JOINERS = frozenset((AND, OR, COMMA))
EMPTY = frozenset((DEGREE, FILLER))
PART, QUALITY, MODIFIER, PLACE = "part", "quality", "modifier", "place"
ADJECTIVES = (MODIFIER, PLACE)

CYRILLIC = "\u0400-\u04ff"


def _word_pattern(letter: str) -> re.Pattern[str]:
    """Chinese has no spaces, so each character is a word. A number's decimals are one too."""
    return re.compile(
        rf"([{HAN}]|{letter}++(?:['’‘ʼ`´＇\u00ad\u0300-\u036f]+{letter}+|[\u0300-\u036f]+)*"
        r"|(?<=\d)[.,．]\d+|\d+|[.,;!?&/\n…。，、；！？．])"
    )


_WORD, _ASCII_WORD = _word_pattern(rf"[^\W\d_{HAN}]"), _word_pattern("[a-zA-Z]")  # the quicker
_SPELLING = str.maketrans("ё’‘ʼ`", "е''''", "\u00ad\u0301")
_CLITIC = re.compile(r"'(s|m|d|ve|ll|re)$|'")
_LONGEST_WORD = 60
_STEMS_KEPT = 100_000
_COMPOUND = ""
_ONE_WORD = frozenset((_COMPOUND, NO, CANNOT))  # so "don't" matches "no longer", and 无 没有


class Words(NamedTuple):
    spans: list[tuple[int, int]]
    stems: list[str]
    terms: list[str]


class Lexicon(NamedTuple):
    terms: dict[str, str]  # by stem
    groups: dict[tuple[str, str], list[tuple[list[str], str]]]  # stems with one term, by first two
    kinds: dict[str, str]  # by term


@cache
def _forms() -> dict[str, str]:
    """Words that the stemmer would get wrong, each with the word to stem in its place."""
    lines = (line.split() for line in sections("lexicon")["forms"])
    return {form: line[0] for line in lines for form in line[1:]}


@cache
def _unstemmed() -> frozenset[str]:
    return frozenset(sections("lexicon")["unstemmed"])


def _stem(word: str) -> str:
    import Stemmer

    word = _CLITIC.sub("", unicodedata.normalize("NFKC", word).casefold().translate(_SPELLING))
    word = _forms().get(word, word)
    if word in _unstemmed() or word.endswith("itis"):  # thyroiditis is not the thyroid
        return word.upper()  # so that no other word's stem equals it
    # A stemmer cannot be shared between threads, and costs a microsecond to make.
    return Stemmer.Stemmer("english" if word.isascii() else "russian", 0).stemWord(word)


class _Stems(dict[str, str]):
    """A bounded cache that costs one look-up."""

    def __missing__(self, word: str) -> str:
        if len(word) > _LONGEST_WORD:
            return self[word[:_LONGEST_WORD]]
        if len(self) >= _STEMS_KEPT:
            self.clear()
        self[word] = stem = _stem(word)
        return stem


_STEMS = _Stems()


def _pieces(text: str) -> list[str]:
    """What comes before the first word, then each word and what follows it."""
    return (_ASCII_WORD if text.isascii() else _WORD).split(text)


def _stems(text: str) -> list[str]:
    return [_STEMS[word] for word in _pieces(text)[1::2]]


@cache
def lexicon() -> Lexicon:
    terms = {"\n": STOP, "/": OR} | {f"{mark}{n}": DEGREE for mark in ".," for n in range(10)}
    found = Lexicon(terms, {}, {})
    for heading, members in sections("lexicon").items():
        if heading in ("forms", "unstemmed"):
            continue
        for member in members:
            spellings = [_stems(spelling) for spelling in member.split("=")]
            term = heading if heading.startswith("<") else " ".join(spellings[0])
            if heading in (PART, QUALITY, *ADJECTIVES):
                found.kinds[term] = heading
            for stems in spellings:
                if len(stems) == 1:
                    terms[stems[0]] = term
                else:
                    group = stems, _COMPOUND if heading == "compound" else term
                    found.groups.setdefault((stems[0], stems[1]), []).append(group)
    for groups in found.groups.values():
        groups.sort(key=lambda group: -len(group[0]))
    return found


def split(text: str) -> Words:
    """Millions of texts come through here, so only the words that begin a group meet a loop."""
    single, groups, kinds = lexicon()
    pieces = _pieces(text)
    edges = [*accumulate(map(len, pieces))]
    spans = [*zip(edges[::2], edges[1::2], strict=False)]
    stems = [*map(_STEMS.__getitem__, pieces[1::2])]
    terms = [*map(single.get, stems, stems)]
    merged, end = [], 0
    for start in compress(count(), map(groups.__contains__, pairwise(stems))):
        for group, term in groups[stems[start], stems[start + 1]] if start >= end else ():
            if stems[start : start + len(group)] == group:
                end = start + len(group)
                if term in _ONE_WORD or term in kinds or term == stems[start]:
                    merged.append((start, end, term or " ".join(group)))
                else:  # the words stay apart, since a phrase may end among them
                    rest = DEGREE if term == DEGREE else FILLER
                    terms[start:end] = [term] + [rest] * (len(group) - 1)
                break
    for start, end, term in reversed(merged):
        spans[start:end] = [(spans[start][0], spans[end - 1][1])]
        stems[start:end] = terms[start:end] = [term]
    if NO in terms or CANNOT in terms:
        for place in compress(count(), map(_ONE_WORD.__contains__, terms)):
            stems[place] = terms[place]
    return Words(spans, stems, terms)
