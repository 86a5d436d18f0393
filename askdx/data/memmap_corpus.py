"""A text of any length, encoded once into a nameless file and read through a memory map."""

import mmap
import tempfile
import weakref
import zlib
from array import array
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from askdx.engine.types import Array
from askdx.errors import InputError
from askdx.models.char_lm.alphabet import UNICODE_SIZE, Alphabet
from askdx.models.char_lm.batches import Text
from askdx.models.common.text_features import code_points, places_in

STORED = np.uint16  # a character's place in order of first appearance
PIECES_AT_ONCE = 1 << 18


def _gathered(pieces: Iterable[str]) -> Iterable[str]:
    some, length = [], 0
    for piece in pieces:
        some.append(piece)
        if (length := length + len(piece)) > PIECES_AT_ONCE:
            yield "".join(some)
            some, length = [], 0
    yield "".join(some)


class Corpus:
    def __init__(self, name: str, pieces: Callable[[], Iterable[str]], folder: Path | None) -> None:
        """The file is in `folder` if that exists, since a temporary folder may be in memory."""
        self._origin, self.checksum = (name, pieces, folder), 0
        self._file = tempfile.TemporaryFile(dir=folder if folder and folder.is_dir() else None)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        numbers, self._codes = np.full(UNICODE_SIZE, -1, np.int32), np.zeros(0, int)
        self.counts = np.zeros(UNICODE_SIZE, np.int64)
        for codes in map(code_points, _gathered(pieces())):
            if len(new := np.unique(codes[numbers[codes] < 0])):
                numbers[new] = len(self._codes) + np.arange(len(new))
                self._codes = np.append(self._codes, new)
            if len(self._codes) > (most := np.iinfo(STORED).max):
                raise InputError(f"{name} has over {most:,} different characters")
            stored = numbers[codes].astype(STORED)
            self.counts[self._codes] += np.bincount(stored, minlength=len(self._codes))
            self.checksum = zlib.crc32(codes.data, self.checksum)
            self._file.write(stored.data)
        self._file.flush()
        self.length = int(self.counts.sum())

    def __reduce__(self) -> tuple[Any, ...]:
        """Another rank reads the data for itself."""
        return _reread_corpus, (self._origin, self.checksum)

    def hash_lines(self) -> tuple[Array, Array]:
        """Return each line's length, with its line break, and a 64-bit hash of it."""
        lengths, checksums, length, checksum = array("q"), array("q"), 0, 0
        is_line_break = self._codes == ord("\n")
        self._file.seek(0)
        while len(chunk := np.frombuffer(self._file.read(2 * PIECES_AT_ONCE), STORED)):
            start = 0
            for end in (np.flatnonzero(is_line_break[chunk]) + 1).tolist():
                lengths.append(length + end - start)
                checksums.append(zlib.crc32(chunk.data[start:end], checksum))
                start, length, checksum = end, 0, 0
            length, checksum = length + len(chunk) - start, zlib.crc32(chunk.data[start:], checksum)
        if length:
            lengths.append(length)
            checksums.append(checksum)
        return np.asarray(lengths), np.asarray(lengths) << 32 | np.asarray(checksums)

    def text(self, alphabet: Alphabet) -> Text:
        ids = places_in(alphabet.codes, self._codes)

        def ids_at(places: Array) -> Array:
            # Mapped anew each time, or every page that was ever read would stay in this process.
            with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as memory:
                return ids[np.frombuffer(memory, STORED)[places % self.length]]

        return Text(ids_at, 0, self.length)


def _reread_corpus(origin: tuple[Any, ...], expected_checksum: int) -> Corpus:
    corpus = Corpus(*origin)
    if corpus.checksum != expected_checksum:
        raise InputError(
            f"{origin[0]} differs from the text that rank 0 read. Every rank needs the same copy"
        )
    return corpus
