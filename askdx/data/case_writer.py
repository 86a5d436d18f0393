"""Writes files of cases with a checksum, so that only an unmodified one is ever replaced."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from askdx.errors import InputError
from askdx.io import atomic

CHECKSUM_PATTERN = re.compile(rb', "checksum": (\d+)}\s*$')


class CaseWriter:
    """Writes JSON lines. The last gets the CRC-32 of all, which reveals additions and edits."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._pending_line, self._checksum = file, b"", 0

    def write(self, line: bytes) -> None:
        self._file.write(self._pending_line)
        self._pending_line, self._checksum = line, zlib.crc32(line.strip(), self._checksum)

    def finish(self) -> None:
        if record := self._pending_line.strip().removesuffix(b"}"):
            self._file.write(b'%b, "checksum": %d}\n' % (record, self._checksum))


@contextmanager
def open_case_writer(path: Path) -> Iterator[CaseWriter]:
    with atomic.replacing(path) as file:
        yield (writer := CaseWriter(file))
        writer.finish()


def require_unmodified(path: Path, mark: str) -> None:
    """Reject all but an unmodified output whose every case has the key `mark` set to true.

    Version 0.1.0's outputs have no checksum, so only their marks are checked.
    """
    atomic.require_replaceable(path, f'"{mark}": true'.encode(), f"{mark} cases")
    checksum, lines = 0, atomic.read_lines(path)
    for line in lines:
        if b'"checksum"' in line and (match := CHECKSUM_PATTERN.search(line)):
            checksum = zlib.crc32(line[: match.start()] + b"}", checksum)
            if checksum != int(match[1]) or any(lines):
                raise InputError(
                    f"{path} was edited or extended after askdx wrote it. "
                    "Choose another --out, or delete it"
                )
        else:
            checksum = zlib.crc32(line.strip(), checksum)


@contextmanager
def replace_case_file(path: Path, mark: str) -> Iterator[CaseWriter]:
    require_unmodified(path, mark)
    with open_case_writer(path) as writer:
        yield writer
        require_unmodified(path, mark)  # again, since a run may take minutes
