"""Dictionaries of names and their synonyms: users' files, and the one that a model carries."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeAlias

from askdx.data.formats.json_records import JSON
from askdx.data.formats.raw_tables import Row, list_rows
from askdx.data.formats.tables import json_grid, require_readable
from askdx.data.formats.text import read_lines, suffix_of
from askdx.data.names import MAX_NAME_LENGTH, Names, key_of
from askdx.errors import InputError, locate_errors, quoted
from askdx.language.questions import readable
from askdx.language.separators import check_lone_names, check_synonym
from askdx.language.word_lists import sections

Dictionary: TypeAlias = dict[str, list[str]]

MAX_LINE_LENGTH = 100_000
MAX_SYNONYMS = 2_000_000
LANGUAGES = ("english", "chinese", "russian")

_SLASH = re.compile("[/／\n]")  # in a cell, synonyms may stand one under another
_COLUMN_TITLE = re.compile(r"(synonym|alias|phrasing|同义词|别名|синоним)(s|es|ы)?", re.IGNORECASE)
_NAME_TITLE = re.compile(
    r"((symptom|disease)[ _])?names?|terms?|symptoms?|diseases?|名称|症状|疾病"
    r"|название|наименование|термин|симптомы?|болезнь|заболевание",
    re.IGNORECASE,
)


class Entry(NamedTuple):
    phrases: list[str]  # its name first
    broader: list[str]  # what stands in for it in a model that lacks it, best first


def read_dictionaries(paths: Sequence[Path], encoding: str | None) -> Dictionary:
    """A line has a name, then optionally a tab and synonyms with `/` between them."""
    names, count = Names(), 0
    synonyms: dict[int, dict[str, str]] = {}
    for path in paths:
        for number, (name, *cells) in _rows(path, encoding):
            with locate_errors(f"{path}, line {number}"):
                if not name:
                    raise InputError("there are synonyms but no name")
                known = synonyms.setdefault(names.number(name), {})
                for phrase in _SLASH.split("/".join(cells)):
                    if len(phrase) > MAX_NAME_LENGTH:
                        raise InputError(
                            f"the synonym {quoted(phrase)} has over {MAX_NAME_LENGTH} characters."
                            " Put / between synonyms"
                        )
                    if (key := key_of(phrase)) not in ("", key_of(name)):
                        check_synonym(phrase)
                        known.setdefault(key, " ".join(phrase.split()))
                        count += 1
                if count > MAX_SYNONYMS:
                    raise InputError(f"there are over {MAX_SYNONYMS:,} synonyms")
    return {names.spellings[n]: list(known.values()) for n, known in synonyms.items()}


def _lines(path: Path, encoding: str | None) -> Iterator[tuple[int, list[str], bool]]:
    """Each line's number and cells, and whether it has a delimiter."""
    require_readable(path)
    if suffix_of(path) in JSON:
        rows: Iterable[Row] | None = (grid := json_grid(path, encoding)).sample
        if not any(map(_NAME_TITLE.fullmatch, grid.sample[0][1])):
            raise InputError(f'{path}: expected records such as {{"name": ..., "synonyms": [...]}}')
    else:
        rows = list_rows(path, encoding)
    if rows is not None:
        yield from ((number, cells, len(cells) > 1) for number, cells in rows)
        return
    for number, line in enumerate(read_lines(path, encoding, MAX_LINE_LENGTH), start=1):
        yield number, next(csv.reader([line.rstrip()], delimiter="\t"), []), "\t" in line


def _columns(header: list[str]) -> list[int]:
    """The name's column, then those of synonyms. Any that is called something else holds notes."""
    synonyms = [n for n, cell in enumerate(header) if _COLUMN_TITLE.fullmatch(cell)]
    others = [n for n in range(len(header)) if n not in synonyms]
    name = max(others, key=lambda n: (bool(_NAME_TITLE.fullmatch(header[n])), bool(header[n])))
    untitled = [n for n in others if n > name and not header[n]]
    return [name, *sorted(synonyms + untitled)] if synonyms else [name, *others[name + 1 :]]


def _is_header(cells: list[str], is_first: bool) -> bool:
    synonyms = sum(bool(_COLUMN_TITLE.fullmatch(cell)) for cell in cells)
    return 0 < synonyms < len(cells) or (is_first and any(map(_NAME_TITLE.fullmatch, cells)))


def _rows(path: Path, encoding: str | None) -> list[tuple[int, list[str]]]:
    """The cells of each line that is an entry, with the line's number."""
    rows: list[tuple[int, list[str]]] = []
    columns: list[int] = []
    width = 0  # of the header
    tabless: set[int] = set()
    try:
        for number, cells, parted in _lines(path, encoding):
            cells = [cell.strip() for cell in cells]
            if _is_header(cells, is_first=not (rows or columns)):
                columns, width = _columns(cells), len(cells)
                rows = [row for row in rows if any(row[1][1:])]  # a header: titles are above it
                continue
            cells = [cells[n] if n < len(cells) else "" for n in columns] + cells[width:]
            if any(cells) and not cells[0].startswith(("#", "```")):
                rows.append((number, cells))
            if not parted:
                tabless.add(number)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if not rows:
        raise InputError(f"{path} has no names")
    try:
        check_lone_names({number: cells[0] for number, cells in rows if number in tabless})
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    margin = min(cells.index(next(filter(None, cells))) for _, cells in rows)  # empty columns
    return [(number, cells[margin:]) for number, cells in rows]


@cache
def built_in() -> dict[str, Entry]:
    """The entries of every language, by name. A heading is `[name > broader > broader]`."""
    entries = {}
    for language in LANGUAGES:
        for heading, phrases in sections(language).items():
            name, *broader = heading.split(" > ")
            entries[name] = Entry([name, *phrases], broader)
    return entries


def for_symptoms(symptoms: list[str], supplied: Dictionary) -> Dictionary:
    """The synonym graph, cut down to a model's names. Each phrase goes to just one of them."""
    owners: dict[str, str] = {}
    for symptom in symptoms:
        owners.setdefault(key_of(symptom), symptom)
    taken = set(owners)
    dictionary: Dictionary = {symptom: [] for symptom in symptoms}
    plain = ((symptom, [readable(symptom)]) for symptom in symptoms)
    for symptom, phrases in chain(plain, _offers(symptoms, supplied, owners)):
        for phrase in phrases:
            if (key := key_of(phrase)) not in taken:
                taken.add(key)
                dictionary[symptom].append(phrase)
    return dictionary


def _offers(
    symptoms: list[str], supplied: Dictionary, owners: dict[str, str]
) -> Iterator[tuple[str, list[str]]]:
    """Each entry's phrases with the symptom that they serve, the surest links first.

    Links are one step long, so a synonym that two entries share does not join them.
    """
    order = {symptom: place for place, symptom in enumerate(symptoms)}
    by_words = {_words_of(readable(symptom)): symptom for symptom in reversed(symptoms)}

    def links(phrases: list[str], loosely: bool) -> list[str | None]:
        return [
            owners.get(key_of(phrase)) or (by_words.get(_words_of(phrase)) if loosely else None)
            for phrase in phrases
        ]

    entries = [Entry([name, *phrases], []) for name, phrases in supplied.items()]
    linked = [(entry, links(entry.phrases, loosely=False)) for entry in entries]
    linked += [(entry, links(entry.phrases, loosely=True)) for entry in built_in().values()]
    served: dict[str, str] = {}  # by the entry's name
    for (phrases, _), (by_name, *_) in linked:
        if by_name:
            served[phrases[0]] = by_name
            yield by_name, phrases
    for (phrases, _), (by_name, *by_synonyms) in linked:
        if not by_name and any(by_synonyms):
            first = min(filter(None, by_synonyms), key=order.__getitem__)
            yield served.setdefault(phrases[0], first), phrases
    for phrases, broader in built_in().values():
        yield from ((served[name], phrases) for name in broader if name in served)


def _words_of(phrase: str) -> tuple[str, ...]:
    """Less articles and plurals. With no stemmer, which an offline GPU host may lack."""
    words = re.findall(r"\w+", key_of(phrase).replace("ё", "е"))
    return tuple(word.removesuffix("s") for word in words if word not in ("a", "the", "my"))
