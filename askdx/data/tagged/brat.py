"""Reads brat's standoff format: NAME.txt, and its terms in NAME.ann."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from pathlib import Path

from askdx.data.formats.text import read_lines, read_pieces
from askdx.data.tagged.conll import MAX_LINE_LENGTH, MAX_TOKENS, Sentence
from askdx.data.tokenizer import sentences_in, tokenise
from askdx.errors import InputError, quoted
from askdx.models.tagger.spans import OUTSIDE, Span, spans_of, tags_of

_TERM = re.compile(r"T\S*\s+(\S+) +(\d{1,9} \d{1,9}(?:;\d{1,9} \d{1,9})*)\s+(.*)")
_OTHER = re.compile(r"[REAMN#*]\d*\s|\s*$")  # relations, events, attributes and notes


def _marked(path: Path, encoding: str | None) -> Iterator[tuple[int, list[Span], str]]:
    """Each term's line, its fragments in characters, and its text."""
    for number, line in enumerate(read_lines(path, encoding, MAX_LINE_LENGTH), start=1):
        if found := _TERM.match(line):
            pairs = (map(int, fragment.split()) for fragment in found[2].split(";"))
            yield number, [Span(start, end, found[1]) for start, end in pairs], found[3]
        elif not _OTHER.match(line):
            raise InputError(f"{path}, line {number}: expected such as T1<tab>Sign 0 5<tab>Fever")


def _as_counted(path: Path, text: str, terms: list[tuple[int, list[Span], str]]) -> str:
    """The text as the offsets count it: a line break may be two characters, and a BOM one."""

    def misfits(text: str) -> list[tuple[int, str, str]]:
        cut = ((n, " ".join(text[f.start : f.end] for f in some), said) for n, some, said in terms)
        return [(n, found, said) for n, found, said in cut if found.split() != said.split()]

    readings = [mark + text.replace("\n", end) for mark in ("", "\ufeff") for end in ("\n", "\r\n")]
    text = min(readings, key=lambda reading: len(misfits(reading)))
    for line, found, said in misfits(text):
        raise InputError(
            f"{path}, line {line}: the text has {quoted(found)} at those offsets, "
            f"not {quoted(said)}"
        )
    return text.replace("\ufeff", " ")


def _longest_fragment(text: str, fragments: list[Span]) -> Span:
    """Fragments with only spaces between them are one: brat breaks a term at a line's end."""
    joined: list[Span] = []
    for fragment in sorted(fragments):
        if joined and not text[joined[-1].end : fragment.start].strip():
            fragment = fragment._replace(start=joined.pop().start)
        joined.append(fragment)
    return max(joined, key=lambda span: span.end - span.start)


def read_brat(path: Path, encoding: str | None, keeps: Callable[[str], bool]) -> Iterator[Sentence]:
    """A term takes every token that it touches. Of kept terms that overlap, the longest wins."""
    if not (source := path.with_suffix(".txt")).is_file():
        raise InputError(f"{path} has no {source.name} beside it")
    marked = list(_marked(path, encoding))
    text = _as_counted(path, "".join(read_pieces(source, encoding)), marked)
    terms = [_longest_fragment(text, some) for _, some, _ in marked if keeps(some[0].type)]
    tokens = tokenise(text)
    starts, ends = [token.start for token in tokens], [token.end for token in tokens]
    tags = [OUTSIDE] * len(tokens)
    for term in sorted(terms, key=lambda term: (term.start - term.end, term)):
        first, end = bisect_right(ends, term.start), bisect_left(starts, term.end)
        if set(tags[first:end]) == {OUTSIDE}:
            tags[first:end] = tags_of([Span(0, end - first, term.type)], end - first)
            tokens[first + 1 : end] = [t._replace(opens=False) for t in tokens[first + 1 : end]]
    for number, places in enumerate(sentences_in(tokens), start=1):
        words = [text[start:end] for start, end, _ in tokens[places]]
        if len(words) > MAX_TOKENS:
            raise InputError(f"{path}: terms join over {MAX_TOKENS:,} tokens into one sentence")
        yield Sentence(f"{path.stem}:{number}", words, spans_of(tags[places]))
