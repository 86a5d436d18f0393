"""Tells complaints with a diagnosis from unlabelled text, for models that learn from either."""

from itertools import islice
from pathlib import Path

from askdx.data.column_aliases import CASE_FIELDS
from askdx.data.directories import by_split, data_files
from askdx.data.formats.headers import NO_COLUMNS, SHEET, Columns
from askdx.data.formats.json_records import PICKLES
from askdx.data.formats.tables import TABLES, NoHeader, is_json, read_rows
from askdx.data.formats.text import suffix_of
from askdx.data.splits import SUFFIXES, path_of
from askdx.errors import InputError

RECORDS_SEEN = 100


def _has_labels(path: Path, encoding: str | None, columns: Columns) -> bool:
    if path.suffix.lower() in PICKLES:  # which only cases come in
        return True
    surely_a_table = suffix_of(path) in TABLES
    # In prose, a line may well be the one word "Diagnosis".
    fewest = 1 if is_json(path, encoding) or surely_a_table else 2
    try:
        rows = islice(read_rows(path, CASE_FIELDS, encoding, columns, bare="text"), RECORDS_SEEN)
        return any(
            row.get("disease") not in (None, "") and len(row.keys() & CASE_FIELDS) >= fewest
            for _, row in rows
        )
    except InputError as error:
        if surely_a_table and not isinstance(error, NoHeader):
            raise
        return False


def is_labelled(data: str, encoding: str | None, columns: Columns = NO_COLUMNS) -> bool:
    """Whether one of the first records of this located data has a diagnosis."""
    if data == "demo":
        return True
    columns = {field: header for field, header in columns.items() if field in (*CASE_FIELDS, SHEET)}
    if not (path := path_of(data)).is_dir():
        return _has_labels(path, encoding, columns)
    files = [file for file in data_files(path) if suffix_of(file) in SUFFIXES]
    training = by_split(path, files).get("train", files)
    return any(_has_labels(file, encoding, columns) for file in training)
