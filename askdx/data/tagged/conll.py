"""A tagged sentence, and the formats that hold one tag for each token: CoNLL and JSON Lines."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from askdx.data.formats.json_records import json_records
from askdx.data.formats.raw_tables import Row, list_rows
from askdx.data.formats.text import read_lines
from askdx.data.names import MAX_NAME_LENGTH
from askdx.errors import InputError, locate_errors, quoted
from askdx.models.tagger.spans import MARKS, OUTSIDE, Span, spans_of

MAX_TOKENS, MAX_LINE_LENGTH = 2000, 100_000
UNTYPED = "term"  # the type of a bare B or I
# Of two names in one record, the earlier here counts.
FIELDS = {
    **dict.fromkeys(["id", "idx"], "id"),
    **dict.fromkeys(["tokens", "words"], "tokens"),
    **dict.fromkeys(["tags", "ner_tags", "labels", "tag", "ner", "label"], "tags"),
}
_TAG = re.compile(rf"O|([{''.join(MARKS)}])(?:[-_](\S.{{0,{MAX_NAME_LENGTH}}}))?", re.IGNORECASE)


class Sentence(NamedTuple):
    id: Any
    tokens: list[str]
    spans: list[Span]


def _tag(text: Any) -> str:
    if not (isinstance(text, str) and (found := _TAG.fullmatch(text.strip()))):
        raise InputError(f"{quoted(text)} is not a tag such as O, B-symptom or I-symptom")
    return f"{found[1].upper()}-{found[2] or UNTYPED}" if found[1] else OUTSIDE


def _from_record(record: Any) -> Sentence:
    pairs = record if isinstance(record, tuple) else ()
    named = {key.strip().lower(): value for key, value in pairs}
    fields = {FIELDS[key]: named[key] for key in reversed(FIELDS) if key in named}
    tokens, tags = fields.get("tokens"), fields.get("tags")
    if not (isinstance(tokens, list) and isinstance(tags, list)):
        raise InputError('expected a sentence such as {"tokens": ["fever"], "tags": ["B-symptom"]}')
    if len(tokens) != len(tags):
        raise InputError(f"{len(tokens):,} tokens have {len(tags):,} tags")
    if len(tokens) > MAX_TOKENS:
        raise InputError(f"a sentence has over {MAX_TOKENS:,} tokens")
    for token in tokens:
        if not isinstance(token, str):
            raise InputError(f"a token must be text, not {quoted(token)}")
    if not isinstance(fields.get("id"), str | int | float | None):
        raise InputError('"id" must be text or a number')
    return Sentence(fields.get("id"), tokens, spans_of(map(_tag, tags)))


def read_json(path: Path, encoding: str | None) -> Iterator[Sentence]:
    for line, record in json_records(path, encoding):
        with locate_errors(f"{path}, line {line}"):
            yield _from_record(record)


def _cell(text: str) -> str:
    """Without the quotes that a spreadsheet adds."""
    text = text.strip(" ")
    return text[1:-1].replace('""', '"') if re.fullmatch('".+"', text) else text


def _cells(path: Path, encoding: str | None) -> Iterator[Row]:
    if (rows := list_rows(path, encoding)) is None:
        for number, line in enumerate(read_lines(path, encoding, MAX_LINE_LENGTH), start=1):
            line = line.strip(" \t\n") if line.strip() else ""
            yield number, [*filter(None, map(_cell, line.split("\t" if "\t" in line else " ")))]
    for number, cells in rows or ():
        if len(cells := [*filter(None, map(str.strip, cells))]) > 2:
            raise InputError(f"{path}, line {number}: expected two columns, a token and its tag")
        yield number, cells


def _rows(path: Path, encoding: str | None) -> Iterator[Row]:
    """Each line's number and cells, which are none between sentences."""
    started = False
    for number, cells in _cells(path, encoding):
        if not cells or cells[0].startswith("-DOCSTART-"):
            yield number, []
            continue
        comment = cells[0].startswith("#") and not _TAG.fullmatch(cells[-1])
        heading = not started and FIELDS.get(cells[-1].lower()) == "tags"
        if not (comment or heading):
            started = True
            yield number, cells


def read_conll(path: Path, encoding: str | None) -> Iterator[Sentence]:
    """The tag is the last column. The token is the first, unless that counts the tokens."""
    counted = True
    for filled, lines in groupby(_rows(path, encoding), lambda row: bool(row[1])):
        if not filled:
            continue
        rows: list[list[str]] = []
        tags = []
        for number, cells in lines:
            with locate_errors(f"{path}, line {number}"):
                if len(cells) < 2:
                    raise InputError("expected a token and its tag, with a tab or a space between")
                if len(rows) == MAX_TOKENS:
                    raise InputError(f"no blank line has ended a sentence in {MAX_TOKENS:,} tokens")
                tags.append(_tag(cells[-1]))
            rows.append(cells)
        counted &= all(len(cells) > 2 and cells[0] == str(n) for n, cells in enumerate(rows, 1))
        yield Sentence(None, [cells[counted] for cells in rows], spans_of(tags))
