"""From a CSV, TSV or xlsx file to rows of cells, before any of them is taken for a header."""

import csv
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeAlias

from askdx.data.formats.headers import listed
from askdx.data.formats.text import MAX_LINE_LENGTH, read_lines, suffix_of
from askdx.data.formats.xlsx import WORKBOOKS, read_sheets
from askdx.data.names import key_of
from askdx.errors import InputError, quoted

Row: TypeAlias = tuple[int, list[str]]  # with its first line

DELIMITERS = "\t;,"
GRIDS = WORKBOOKS | {".csv", ".tsv", ".tab"}
MAX_CELL_LENGTH, MAX_COLUMNS = 1_000_000, 20_000
ROWS_SAMPLED, SAMPLE_LENGTH = 100, 20_000_000


class Grid(NamedTuple):
    """One way to take a file: a sheet of a workbook, or text parted by one delimiter."""

    sheet: str | None
    sample: list[Row]  # the first that are not empty, read without complaint
    rows_from: Callable[[int], Iterator[Row]]


def is_filled(row: Row) -> bool:
    return any(map(str.strip, row[1]))


def _leniently(lines: list[str], delimiter: str) -> Iterator[Row]:
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    with suppress(csv.Error):
        for cells in reader:
            yield line, cells[: MAX_COLUMNS + 1]
            line = reader.line_num + 1


def _strictly(path: Path, encoding: str | None, delimiter: str, first: int) -> Iterator[Row]:
    """A quotation mark left open would otherwise swallow the rows below it."""
    text = ""
    rest = islice(read_lines(path, encoding, MAX_LINE_LENGTH), first - 1, None)
    lines = (text := each for each in rest)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line = first + reader.line_num
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            alone = first + reader.line_num == line + 1
            if alone and delimiter == "\t" and "expected after" in str(error):
                yield line, text.rstrip("\n").split("\t")  # TSV is often written with no quoting
                continue
            cause = 'a quotation mark is not closed, or one inside a cell is not doubled ("")'
            if "field limit" in str(error):
                too_long = f"a cell has over {MAX_CELL_LENGTH:,} characters"
                cause = too_long if alone else f"{too_long}, or {cause}"
            raise InputError(f"{path}, line {line}: {cause}") from None


def _first_lines(path: Path, encoding: str | None, count: int) -> Iterator[str]:
    length = 0
    for line in read_lines(path, encoding, MAX_LINE_LENGTH):
        yield line
        count, length = count - bool(line.strip(DELIMITERS + " \n")), length + len(line)
        if not count or length > SAMPLE_LENGTH:
            return


def grids(path: Path, encoding: str | None, sampled: int, sheet: str | None = None) -> list[Grid]:
    """The ways to take the file, each with about `sampled` rows to choose by."""
    if suffix_of(path) in WORKBOOKS:
        sheets = read_sheets(path)
        chosen = [name for name in sheets if sheet is None or key_of(name) == key_of(sheet)]
        if sheet and not chosen:
            raise InputError(f"{path} has no sheet {quoted(sheet)}, but {listed(sheets)}")
        samples = {name: [*islice(filter(is_filled, sheets[name](1)), sampled)] for name in chosen}
        return [Grid(name, sample, sheets[name]) for name, sample in samples.items()]
    csv.field_size_limit(MAX_CELL_LENGTH)
    lines = [*_first_lines(path, encoding, sampled)]
    return [
        Grid(
            None,
            [*filter(is_filled, _leniently(lines, mark))],
            partial(_strictly, path, encoding, mark),
        )
        for mark in DELIMITERS
    ]


def list_rows(path: Path, encoding: str | None) -> Iterator[Row] | None:
    """The cells of a list that needs no header, if it is a workbook or a CSV of several columns."""
    if suffix_of(path) not in WORKBOOKS | {".csv"}:
        return None
    ways = grids(path, encoding, ROWS_SAMPLED)
    require_one_sheet(path, ways, "Keep one")

    def parted(grid: Grid) -> float:
        return sum(len(cells) > 1 for _, cells in grid.sample) / max(len(grid.sample), 1)

    if not (best := max(ways, key=parted, default=None)):
        return iter(())
    return best.rows_from(1) if best.sheet or parted(best) > 0.5 else None


def require_one_sheet(path: Path, holding: list[Grid], advice: str) -> None:
    if len(sheets := [grid.sheet for grid in holding if grid.sheet]) > 1:
        raise InputError(f"{path}: the sheets {listed(sheets)} each hold a table. {advice}")
