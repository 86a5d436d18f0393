"""The one reader of tables: CSV, TSV, xlsx, JSON and JSON Lines, gzipped or not."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from askdx.data.formats.headers import NO_COLUMNS, SHEET, Columns, Fields, listed
from askdx.data.formats.json_records import JSON, Records, json_records
from askdx.data.formats.raw_tables import (
    GRIDS,
    MAX_COLUMNS,
    ROWS_SAMPLED,
    Grid,
    grids,
    is_filled,
    require_one_sheet,
)
from askdx.data.formats.text import read_pieces, suffix_of
from askdx.errors import InputError, locate_errors, quoted
from askdx.log import logger

Rows: TypeAlias = Iterator[tuple[int, dict[str, Any]]]

TABLES = JSON | GRIDS
MAX_FULL_TITLES = 2  # more rows as full as the header, above it, are data
MAX_GRID_RECORDS, MAX_GRID_KEYS = 500_000, 100
UNREADABLE = {
    **dict.fromkeys([".xls", ".xlsb", ".ods", ".numbers"], "a kind of workbook that is not read"),
    **dict.fromkeys([".xz", ".zip", ".7z", ".rar", ".tar", ".tgz"], "an archive"),
}


class NoHeader(InputError):
    """No row names any of the fields."""


class Header(NamedTuple):
    likeness: tuple[bool, int, float]
    grid: Grid
    line: int
    cells: list[str]


def require_readable(path: Path) -> None:
    if kind := UNREADABLE.get(suffix_of(path)):
        advice = "Unpack it first" if kind == "an archive" else "Save it as xlsx or CSV"
        raise InputError(f"{path} is {kind}. {advice}")


def is_json(path: Path, encoding: str | None) -> bool:
    """By its name, or else by its first character."""
    require_readable(path)
    if (suffix := suffix_of(path)) in TABLES:
        return suffix in JSON
    return next(read_pieces(path, encoding), "").lstrip().startswith(("{", "["))


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _headers(grid: Grid, fields: Fields) -> Iterator[Header]:
    """A title may be a field's name too, but it stands alone or the rows below do not fit it."""
    for place, (line, cells) in enumerate(grid.sample):
        if matched := len(fields.places(cells)):
            below = [len(others) == len(cells) for _, others in grid.sample[place + 1 :]]
            fit = sum(below) / max(len(below), 1)
            yield Header((_filled(cells) > 1, matched, fit), grid, line, cells)


def _header(path: Path, ways: list[Grid], fields: Fields) -> Header:
    each = (max(_headers(grid, fields), key=lambda h: h.likeness, default=None) for grid in ways)
    if not (found := [header for header in each if header]):
        line, cells = max((row for g in ways for row in g.sample[:5]), key=lambda r: _filled(r[1]))
        raise NoHeader(
            f"{path}: found no header that names any of {', '.join(fields.usual)}. Line {line} "
            f"has {listed(cells)}. Add a header, or name its columns with --column FIELD=HEADER"
        )
    best = max(found, key=lambda header: header.likeness)
    rivals = [header.grid for header in found if header.likeness[0] == best.likeness[0]]
    require_one_sheet(path, rivals, f"Choose one with {SHEET}")
    with locate_errors(f"{path}, line {best.line}"):
        if len(best.cells) > MAX_COLUMNS:
            raise InputError(f"over {MAX_COLUMNS:,} columns")
        fields.require_named(best.cells)
        fields.require_distinct(best.cells)
        above = (_filled(cells) for line, cells in best.grid.sample if line < best.line)
        if sum(count >= _filled(best.cells) > 1 for count in above) > MAX_FULL_TITLES:
            raise InputError("this looks like the header, but has rows above it. Move it up")
    return best


def _grid_rows(path: Path, ways: list[Grid], fields: Fields, log_skipped: bool) -> Rows:
    if not any(grid.sample for grid in ways):
        return
    _, grid, first, headers = _header(path, ways, fields)
    if log_skipped and len(ways) > 1 and grid.sheet:
        logger.warning(f"{path}: reading only the sheet {quoted(grid.sheet)}.")
    if log_skipped and grid.sample[0][0] < first:
        logger.warning(
            f"{path}: the header is on line {first}, and what is above it is taken for a title."
        )
    names, width = fields.names(headers), len(headers)
    for line, cells in filter(is_filled, grid.rows_from(first)):
        if cells == headers:  # again where two tables were joined
            continue
        if len(cells) == width:
            yield line, dict(zip(names, cells, strict=False))
        elif _filled(cells[width:]):
            raise InputError(
                f"{path}, line {line}: {len(cells):,} cells, but the header has {width:,}. "
                "Put quotation marks around a cell that holds the delimiter"
            )
        else:
            yield line, dict(zip_longest(names, cells[:width], fillvalue=""))


def keyed_rows(place: str, records: Records, fields: Fields, bare: str | None = None) -> Rows:
    """Of records that are maps. `place` comes before a record's number in a message."""

    @lru_cache(maxsize=256)
    def names_of(keys: tuple[Any, ...]) -> list[str] | None:
        """None if the keys need no renaming."""
        names = fields.names([key if isinstance(key, str) else "" for key in keys])
        return None if names == list(keys) else names

    def keyed() -> Iterator[tuple[int, dict[Any, Any]]]:
        for number, record in records:
            if bare and isinstance(record, str):
                record = {bare: record}
            try:
                if not isinstance(record, (tuple, dict)):
                    raise TypeError
                yield number, dict(record)
            except (TypeError, ValueError):  # a pickle's tuple need not hold pairs
                cause = f'a row must be a map such as {{"text": ...}}, not {quoted(record)}'
                raise InputError(f"{place} {number}: {cause}") from None

    rows = keyed()
    if first := [*islice(rows, ROWS_SAMPLED if fields.named else 0)]:
        with locate_errors(f"{place} {first[0][0]}"):
            fields.require_named([*dict.fromkeys(str(key) for _, row in first for key in row)])
    for number, row in chain(first, rows):
        names = names_of(tuple(row))
        yield number, row if names is None else dict(zip(names, row.values(), strict=False))


def read_rows(
    path: Path,
    fields: Mapping[str, Sequence[str]],
    encoding: str | None,
    columns: Columns = NO_COLUMNS,
    log_skipped: bool = False,
    bare: str | None = None,
) -> Rows:
    """Streams each row that is not empty, with its line.

    `fields` has each field's usual headers, best first, and `columns` the user's, which win. A
    row holds the fields that were found under their own names, and other columns under their
    headers. `log_skipped` warns of skipped titles and sheets, and `bare` is the field of a JSON
    record that is only a string.
    """
    known = Fields(fields, columns)
    if is_json(path, encoding):
        return keyed_rows(f"{path}, line", json_records(path, encoding), known, bare)
    return _grid_rows(
        path, grids(path, encoding, ROWS_SAMPLED, columns.get(SHEET)), known, log_skipped
    )


def json_grid(path: Path, encoding: str | None) -> Grid:
    """For short tables that need no header. Its keys are one, and a list has an item a line."""

    def text_of(cell: Any) -> str:
        items = cell if isinstance(cell, list) else [cell]
        return "\n".join(str(item) for item in items if isinstance(item, str | int))

    records = [*islice(read_rows(path, {}, encoding, bare="name"), MAX_GRID_RECORDS + 1)]
    keys = [*dict.fromkeys(key for _, row in records for key in row)]
    if len(records) > MAX_GRID_RECORDS or len(keys) > MAX_GRID_KEYS:
        raise InputError(f"{path}: over {MAX_GRID_RECORDS:,} records or {MAX_GRID_KEYS} keys")
    rows = [(0, keys), *((line, [text_of(row.get(key)) for key in keys]) for line, row in records)]
    return Grid(None, rows, lambda _: iter(rows))
