"""Tables of figures."""

from collections.abc import Iterable
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}" if value < 10 else f"{value:.4g}"


def table_of(headings: list[str], rows: Iterable[list[Any]], title: str | None = None) -> Table:
    table = Table(*headings, box=box.SIMPLE_HEAD, title=title, title_justify="left")
    for row in rows:
        cells = []
        for column, value in zip(table.columns, row, strict=True):
            column.justify = "left" if isinstance(value, str) else "right"
            cells.append(Text(str(value) if isinstance(value, str | int) else number(value)))
        table.add_row(*cells)
    return table
