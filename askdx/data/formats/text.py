"""From a file's bytes to its lines."""

import gzip
import io
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TextIO, cast

from askdx.errors import InputError

ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "gb18030",
    "cp1251",
    "cp1252",
)
SAMPLE_BYTES = 1_000_000
MAX_LINE_LENGTH = 10_000_000  # in a table
PIECE_LENGTH = 1 << 18
# Text packs some 5 times, one row over and over some 300, and one byte over and over 1,000.
MAX_PACKING, FREELY_UNPACKED = 500, 10_000_000


class DecodingError(InputError):
    """A file is not valid in its encoding. `option` is the one that overrides the encoding."""

    def __init__(self, problem: str, option: str = "--encoding") -> None:
        super().__init__(problem, option)
        self.problem, self.option = problem, option

    def __str__(self) -> str:
        return f"{self.problem}. Name its encoding with {self.option}"


class _Unpacking(gzip.GzipFile):
    unpacked = 0

    def read1(self, size: int = -1) -> bytes:
        self.unpacked += len(piece := super().read1(size))
        if self.unpacked > max(FREELY_UNPACKED, MAX_PACKING * cast(IO[bytes], self.fileobj).tell()):
            raise InputError(f"{self.name}: it unpacks to over {MAX_PACKING} times its size")
        return piece


class _RangeReader(io.RawIOBase):
    """A view of `byte_range` of a seekable file."""

    def __init__(self, file: IO[bytes], byte_range: range) -> None:
        file.seek(byte_range.start)
        self._file, self._stop = file, byte_range.stop

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = self._file.read(min(len(buffer), self._stop - self._file.tell()))
        buffer[: len(content)] = content
        return len(content)


def suffix_of(path: Path) -> str:
    """Of what the file holds: `.csv` for `Cases.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def opened_bytes(path: Path, byte_range: range | None = None) -> Iterator[IO[bytes]]:
    try:
        with _Unpacking(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = cast(IO[bytes], file)
            yield (
                content
                if byte_range is None
                else io.BufferedReader(_RangeReader(content, byte_range))
            )
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path}: not a whole gzip file: {error}") from error


def composed(text: str) -> str:
    """One form for what looks the same: a letter with its accent, and a space that cannot break."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def detect_encoding(path: Path) -> str:
    import chardet

    with opened_bytes(path) as file:
        found = chardet.detect(
            file.read(SAMPLE_BYTES),
            max_bytes=SAMPLE_BYTES,
            include_encodings=ENCODINGS,
            compat_names=False,
        )
    return found["encoding"] or "utf-8"


@contextmanager
def _opened(
    path: Path, encoding: str | None, place: Callable[[], str], byte_range: range | None = None
) -> Iterator[TextIO]:
    encoding = encoding or detect_encoding(path)
    try:
        with opened_bytes(path, byte_range) as content, io.TextIOWrapper(content, encoding) as file:
            yield file
    except UnicodeError as error:
        raise DecodingError(f"{path}, after {place()}: not {encoding} text") from error
    except LookupError as error:
        raise InputError(f"there is no text encoding called {encoding!r}") from error


def read_lines(
    path: Path, encoding: str | None, max_length: int, byte_range: range | None = None
) -> Iterator[str]:
    number = 0
    with _opened(path, encoding, lambda: f"line {number}", byte_range) as file:
        while line := file.readline(max_length + 1):
            number += 1
            if len(line) > max_length:
                raise InputError(f"{path}, line {number}: over {max_length:,} characters")
            yield line.removeprefix("\ufeff")


def read_pieces(path: Path, encoding: str | None) -> Iterator[str]:
    """The text, however long its lines are."""
    lines = 0
    with _opened(path, encoding, lambda: f"line {lines}") as file:
        while piece := file.read(PIECE_LENGTH):
            lines += piece.count("\n")
            yield piece.removeprefix("\ufeff")
