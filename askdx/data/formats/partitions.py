"""Splits a large JSON Lines file at line ends, into byte ranges that can be read independently."""

import codecs
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from askdx.data.formats.headers import Columns, Fields
from askdx.data.formats.json_records import JSON, is_json_list, parse_json_lines
from askdx.data.formats.tables import Rows, keyed_rows
from askdx.data.formats.text import MAX_LINE_LENGTH, detect_encoding, read_lines

MIN_PARTITION_BYTES = 8_000_000  # parsing these takes longer than starting a process
# These are stateless, and the byte 0x0A is never part of another character.
SPLITTABLE_ENCODINGS = {"ascii", "utf-8", "utf-8-sig", "gb18030", "cp1251", "cp1252"}


@dataclass
class Partition:
    path: Path
    encoding: str
    byte_range: range
    fields: Fields
    line_count: int = 0  # read so far, blank lines included

    def _read_numbered_lines(self) -> Iterator[tuple[int, str]]:
        lines = read_lines(self.path, self.encoding, MAX_LINE_LENGTH, self.byte_range)
        for self.line_count, line in enumerate(lines, start=1):
            yield self.line_count, line

    def read_rows(self) -> Rows:
        """Like `tables.read_rows`, with line numbers relative to the partition."""
        records = parse_json_lines(self.path, self._read_numbered_lines())
        return keyed_rows(f"{self.path}, line", records, self.fields)


def _is_splittable(encoding: str) -> bool:
    try:
        return codecs.lookup(encoding).name in SPLITTABLE_ENCODINGS
    except LookupError:  # the serial reader reports it
        return False


def partition_file(
    path: Path,
    fields: Mapping[str, Sequence[str]],
    encoding: str | None,
    columns: Columns,
    max_count: int,
) -> list[Partition]:
    """Return 2 to `max_count` partitions of a large, uncompressed JSON Lines file, or else none.

    The other arguments are those of `tables.read_rows`.
    """
    size = path.stat().st_size
    count = min(max_count, size // MIN_PARTITION_BYTES)
    if count < 2 or path.suffix.lower() not in JSON:
        return []
    encoding = encoding or detect_encoding(path)
    if not _is_splittable(encoding) or is_json_list(path, encoding):
        return []
    offsets = {0, size}
    with path.open("rb") as file:
        for index in range(1, count):
            file.seek(size * index // count)
            if file.readline(MAX_LINE_LENGTH).endswith(b"\n"):
                offsets.add(file.tell())
    if len(offsets) == 2:
        return []
    return [
        Partition(path, encoding, range(start, stop), Fields(fields, columns))
        for start, stop in pairwise(sorted(offsets))
    ]
