"""Reads tables of ICD-10 codes with their names, and lists of candidate diagnoses."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from askdx.data.column_aliases import CASE_FIELDS
from askdx.data.formats import raw_tables
from askdx.data.formats.headers import header_key
from askdx.data.formats.json_records import JSON
from askdx.data.formats.tables import json_grid, require_readable
from askdx.data.formats.text import read_lines, suffix_of
from askdx.data.names import Names, key_of
from askdx.errors import InputError, locate_errors, quoted
from askdx.log import logger

MAX_LINE_LENGTH, MAX_ROWS, MAX_CANDIDATES = 10_000, 500_000, 20_000
TITLES_SEEN = 3  # the rows in which a list of candidates may have its header

_CODE = re.compile(r"([A-Z]\d[\dAB](?:\.?[\dA-Z]{1,4}|\.[\dX]{5,7})?)(?:\.?-)?[†*+]?", re.ASCII)
_GROUP = re.compile(r"[IVX]+|\w\d\w ?[-–] ?\w\d\w", re.IGNORECASE)  # a chapter, or a block of codes
_LOOKALIKES = str.maketrans("АВСЕНКМОРТХ", "ABCEHKMOPTX")  # as typed on a Russian keyboard
_LIST_HEADINGS = {*map(header_key, CASE_FIELDS["disease"]), "name", "candidate", "candidates"}
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_WORDS = re.compile(r"[^\W\d_]{2}")
_NAME_HEADING = re.compile("name|term|title|desc|diagnos|disease|назв|наимен|диагноз|名称", re.I)


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def code_of(text: str) -> str | None:
    """The ICD-10 code that a text is, in upper case and without a dagger or an asterisk."""
    found = _CODE.fullmatch(text.strip().upper().translate(_LOOKALIKES))
    return found[1] if found else None


def _tidied(rows: Iterable[raw_tables.Row]) -> Iterator[Row]:
    return (Row(line, [" ".join(cell.split()) for cell in cells]) for line, cells in rows)


def _none_swallowed(path: Path, rows: Iterable[raw_tables.Row]) -> Iterator[raw_tables.Row]:
    """Two stray quotation marks are valid CSV, and would make one name of the rows between them."""
    for line, cells in rows:
        further = (text for cell in cells for text in cell.split("\n")[1:])
        if any(
            code_of(p) for text in further for p in re.split(f'["{raw_tables.DELIMITERS}]', text)
        ):
            raise InputError(f"{path}, line {line}: a quotation mark is not closed")
        yield line, cells


def _code_columns(rows: Iterator[Row]) -> Counter[int]:
    """How many codes each column has, in rows that hold something else too."""
    filled, codes = Counter[int](), Counter[int]()
    for row in rows:
        if len(columns := [n for n, cell in enumerate(row.cells) if cell]) > 1:
            filled.update(columns)
            codes.update(n for n in columns if code_of(row.cells[n]))
    # A column of terms has a few such as "B12".
    return Counter({n: count for n, count in codes.items() if 4 * count >= filled[n]})


def _table(path: Path, encoding: str | None) -> tuple[list[Row], int]:
    """Its rows, and the column of codes. The delimiter is the one that sets most codes apart."""
    require_readable(path)
    in_json = suffix_of(path) in JSON
    ways = [json_grid(path, encoding)] if in_json else raw_tables.grids(path, encoding, MAX_ROWS)
    found = [(grid, _code_columns(_tidied(grid.sample))) for grid in ways]
    if not (found := [(grid, counts) for grid, counts in found if counts]):
        raise InputError(
            f"{path}: no row has an ICD-10 code (such as J06.9) and a name, "
            "with a comma, a semicolon or a tab between them"
        )
    raw_tables.require_one_sheet(path, [grid for grid, _ in found], "Keep one")
    grid, counts = max(found, key=lambda way: way[1].total())
    columns = counts.most_common(2)
    if len(columns) == 2 and columns[0][1] == columns[1][1]:
        first, second = sorted(column + 1 for column, _ in columns)
        raise InputError(f"{path}: columns {first} and {second} both hold codes. Keep one")
    read = grid.rows_from(1) if in_json or grid.sheet else _none_swallowed(path, grid.rows_from(1))
    if len(rows := [*islice(_tidied(read), MAX_ROWS + 1)]) > MAX_ROWS:
        raise InputError(f"{path}: over {MAX_ROWS:,} rows")
    return rows, columns[0][0]


def _name_column(path: Path, coded: list[Row], codes: int, header: Row | None) -> int:
    worded = Counter(n for row in coded for n, cell in enumerate(row.cells) if _WORDS.search(cell))
    columns = [n for n in sorted(worded) if n != codes and 2 * worded[n] > len(coded)]
    headed = [n for n in columns if header and _NAME_HEADING.search(header.cell(n))]
    if len(columns := headed or columns) == 1:
        return columns[0]
    if not columns:
        raise InputError(f"{path}: no column has names for most of the codes")
    raise InputError(
        f"{path}: columns {columns[0] + 1} and {columns[1] + 1} could each hold the names. "
        'Head only one of them "name", and quote any name that holds the delimiter'
    )


def read_code_names(path: Path, encoding: str | None) -> list[tuple[str, str]]:
    """Each code and name, in the table's order. Rows with no code or no name are left out."""
    everything, codes = _table(path, encoding)
    rows = [row for row in everything if row.cell(codes) and not _GROUP.fullmatch(row.cell(codes))]
    coded = [row for row in rows if code_of(row.cell(codes))]
    above = [row for row in rows if row.line < coded[0].line and sum(map(bool, row.cells)) > 1]
    header = next((row for row in above if _NAME_HEADING.search(" ".join(row.cells))), None)
    names, pairs = _name_column(path, coded, codes, header), []
    width = len(header.cells) if header else max(names, codes) + 1
    first = header.line + 1 if header else coded[0].line
    for row in (row for row in rows if row.line >= first):
        place, name = f"{path}, line {row.line}", row.cell(names)
        if any(map(_WORDS.search, row.cells[width:])):
            raise InputError(f"{place}: too many cells. Quote a name that holds the delimiter")
        if not name or (header and row.cells == header.cells):  # as where two tables were joined
            continue
        if not (code := code_of(row.cell(codes))):
            raise InputError(f"{place}: {quoted(row.cell(codes))} is not an ICD-10 code")
        if _CONTROLS.search(name):
            raise InputError(f"{place}: the name {quoted(name)} has a control character")
        pairs.append((code, name))
    if left := sum(any(row.cells) for row in everything if row.line >= first) - len(pairs):
        logger.warning(f"{path}: left out {left:,} rows that lack a name or a single code.")
    return pairs


def read_codes(path: Path, encoding: str | None) -> dict[str, str]:
    """Each code's first name. The codes are as `code_of` gives them."""
    names: dict[str, str] = {}
    for code, name in read_code_names(path, encoding):
        names.setdefault(code, name)
    return names


def as_labels(candidates: list[str], labels: list[str], table: dict[str, str]) -> list[str]:
    """Each candidate as the data labels it, where one has a code and the other its name."""
    codes = {key_of(name): code for code, name in table.items()}

    def identity(name: str) -> str:
        return code_of(name) or codes.get(key := key_of(name), key)

    labelled = {identity(label): label for label in labels}
    return [*dict.fromkeys(labelled.get(identity(name), name) for name in candidates)]


def _first_cells(path: Path, encoding: str | None) -> Iterator[tuple[int, str]]:
    """As in a dictionary, a tab ends the name."""
    require_readable(path)
    if suffix_of(path) in JSON:
        rows: Iterable[raw_tables.Row] | None = json_grid(path, encoding).sample[1:]
    else:
        rows = raw_tables.list_rows(path, encoding)
    for number, cells in rows or ():
        yield number, next(filter(str.strip, cells), "")
    lines = read_lines(path, encoding, MAX_LINE_LENGTH) if rows is None else ()
    for number, line in enumerate(lines, start=1):
        name = line.strip().partition("\t")[0].rstrip(";, ")
        if re.fullmatch(r'"([^"]|"")*"', name):  # as a spreadsheet saves a name with a comma
            name = name[1:-1].replace('""', '"')
        yield number, name


def read_candidates(path: Path, encoding: str | None) -> list[str]:
    """A diagnosis or a code a line, each once, below any header."""
    names, cells = Names(), (cell for cell in _first_cells(path, encoding) if cell[1].strip())
    first = [*islice(cells, TITLES_SEEN)]
    headings = (n for n, (_, name) in enumerate(first, 1) if header_key(name) in _LIST_HEADINGS)
    for number, name in chain(first[next(headings, 0) :], cells):
        with locate_errors(f"{path}, line {number}"):
            if names.number(name) >= MAX_CANDIDATES:
                raise InputError(f"there are over {MAX_CANDIDATES:,} candidates")
    if not names.spellings:
        raise InputError(f"{path} lists no diagnosis")
    return names.spellings
