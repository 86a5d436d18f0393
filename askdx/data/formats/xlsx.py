"""From an xlsx file to the text in its sheets."""

import re
import zipfile
from collections.abc import Iterator
from datetime import date, time
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO, Any

from askdx.data.formats.text import opened_bytes
from askdx.errors import InputError

WORKBOOKS = {".xlsx", ".xlsm"}
MAX_BYTES, MAX_CELLS = 1_000_000_000, 50_000_000

_FILLED_CELL = re.compile(rb"""c\s[^<>]*?\br=["']([A-Z]{1,7})(\d{1,10})["'][^<>]*(?<!/)>""")


def _area(part: IO[bytes]) -> int:
    """The cells from A1 to the furthest one that is filled, all of which calamine allocates."""
    height, columns = 0, set[bytes]()
    for piece in iter(lambda: part.read(1 << 20) + part.readline(200), b""):
        if places := _FILLED_CELL.findall(piece):
            letters, numbers = zip(*places, strict=True)
            height, columns = max(height, *map(int, numbers)), columns.union(letters)
    widths = (sum((c - 64) * 26**n for n, c in enumerate(name[::-1])) for name in columns)
    return height * max(widths, default=0)


def _require_bounded(path: Path, content: bytes) -> None:
    with zipfile.ZipFile(BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
            raise InputError(f"{path}: it unpacks to over {MAX_BYTES:,} bytes. Save it as CSV")
        if sum(_area(archive.open(part)) for part in archive.infolist()) > MAX_CELLS:
            raise InputError(
                f"{path}: its sheets span over {MAX_CELLS:,} cells. "
                "Clear any cell far from the table, or save it as CSV"
            )


def _typed(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"  # a sheet shows 15 digits
    if isinstance(cell, date | time):
        return cell.isoformat()
    return str(getattr(cell, "value", cell))  # an error has one, such as #N/A


def _rows(sheet: Any, first_line: int) -> Iterator[tuple[int, list[str]]]:
    for line, cells in enumerate(sheet.iter_rows(preserve_errors=True), start=1):
        if line >= first_line:
            yield line, [*map(_typed, cells)]


def read_sheets(path: Path) -> dict[str, "partial[Iterator[tuple[int, list[str]]]]"]:
    """By name, each visible sheet that is not empty, as its rows from some line on."""
    import python_calamine as calamine

    with opened_bytes(path) as file:
        if len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise InputError(f"{path}: over {MAX_BYTES:,} bytes. Save it as CSV")
    try:
        _require_bounded(path, content)
        book = calamine.CalamineWorkbook.from_filelike(BytesIO(content))
        sheets = {
            about.name: book.get_sheet_by_name(about.name, load_merged_cells=False)
            for about in book.sheets_metadata
            if about.visible == calamine.SheetVisibleEnum.Visible
            and about.typ == calamine.SheetTypeEnum.WorkSheet
        }
    except InputError:
        raise
    except Exception as error:  # a damaged archive can raise almost anything
        raise InputError(
            f"{path}: not a whole xlsx workbook without a password: {str(error)!r}"
        ) from error
    return {name: partial(_rows, sheet) for name, sheet in sheets.items() if sheet.height}
