"""Writes tables for people to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence

FORMULA_OPENINGS = tuple("=+-@＝＋－＠")


def _as_text(cell: str | int) -> str | int:
    """A spreadsheet would run a cell that opens like a formula, and may trim it first."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(FORMULA_OPENINGS)
    return f"'{cell}" if is_formula else cell


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[str | int]]) -> bytes:
    """With a byte order mark, without which Excel does not take it for UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerow(header)
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_as_text, row) for row in rows)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")
