"""Finds the raw files and dictionaries, and streams the rows in batches."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from askdx.data.catalog import DATASETS
from askdx.data.column_aliases import RAW_FIELDS
from askdx.data.directories import data_files
from askdx.data.formats.headers import listed
from askdx.data.formats.tables import Rows, read_rows
from askdx.data.splits import locate, path_of
from askdx.errors import InputError

BATCH_ROWS, BATCH_LENGTH = 500, 250_000


class Row(NamedTuple):
    file: str
    line: int
    cells: dict[str, Any]


def dictionary_path(path: Path) -> Path:
    """`dictionary-zh/symptom.txt` is a file of that dataset."""
    if path.exists() or len(path.parts) != 2 or path.parts[0] not in DATASETS:
        return path
    return path_of(path.parts[0]) / path.name


def raw_files(raw: Sequence[str]) -> list[Path]:
    files: list[Path] = []
    for name in raw:
        path = path_of(locate(name))
        files += data_files(path) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{raw[0]} holds no files")
    return files


def _check_columns(path: Path, headers: list[str], can_infer: bool) -> None:
    needed = [] if "dialogue" in headers else ["question", "answer"]
    for field in needed + ["disease"] * (not can_infer):
        if field not in headers and not (field == "question" and "title" in headers):
            other = ", or give --diseases to take it from the answer" * (field == "disease")
            raise InputError(
                f"{path} has no {field} column, only {listed(headers)}."
                f" Name it with --column {field}=HEADER{other}"
            )


def _batches(path: Path, rows: Rows, can_infer: bool) -> Iterator[list[Row]]:
    if not (first := [*islice(rows, BATCH_ROWS)]):
        raise InputError(f"{path} has no rows")
    headers = [*dict.fromkeys(header for _, cells in first for header in cells)]
    _check_columns(path, headers, can_infer)
    # In JSON, a label that is left out is an empty one.
    blank = {"disease": None} if "disease" in headers else {}
    batch, length, name = [], 0, str(path)
    for line, row in chain(first, rows):
        cells = blank | {field: row[field] for field in RAW_FIELDS if field in row}
        batch.append(Row(name, line, cells))
        length += sum(len(str(cell)) for cell in cells.values())
        if len(batch) == BATCH_ROWS or length > BATCH_LENGTH:
            yield batch
            batch, length = [], 0
    if batch:
        yield batch


def batches(
    files: list[Path],
    encoding: str | None,
    columns: Mapping[str, str],
    can_infer: bool,
) -> Iterator[list[Row]]:
    for path in files:
        try:
            yield from _batches(
                path, read_rows(path, RAW_FIELDS, encoding, columns, log_skipped=True), can_infer
            )
        except OSError as error:  # or it would be blamed on the file that is being written
            raise InputError(f"{path}: {error.strerror or error}") from error
