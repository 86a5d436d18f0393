"""Unlabelled text, streamed: from text files, folders of them, JSON Lines and Wikipedia dumps."""

import bz2
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from askdx.data.column_aliases import POST_FIELDS
from askdx.data.directories import BY_DOCUMENT, UNSPLIT, by_split, data_files
from askdx.data.formats.headers import NO_COLUMNS, Columns, listed
from askdx.data.formats.tables import TABLES, read_rows, require_readable
from askdx.data.formats.text import composed, opened_bytes, read_pieces, suffix_of
from askdx.data.splits import path_of
from askdx.errors import InputError

DUMPS = {".xml", ".bz2"}
SUFFIXES = TABLES | DUMPS | {".txt", ".text", ".md"}
LONGEST_POST = 1_000_000
WIKI_MARKS = re.compile(r"'{2,}|^[=*#:;]+ *| *=+ *$", re.MULTILINE)  # gensim leaves these in


def _post(path: Path, line: int, row: dict[str, Any]) -> str:
    if not (texts := [row[name] for name in POST_FIELDS if isinstance(row.get(name), str)]):
        raise InputError(
            f'{path}, line {line}: expected "text", or "question" and "answer", among '
            f"{listed(row)}. Name the column with --column text=HEADER"
        )
    return "\n".join(filter(None, texts))


def _articles(path: Path) -> Iterator[str]:
    from gensim.corpora.wikicorpus import extract_pages, filter_wiki

    with bz2.open(path) if path.suffix.lower() == ".bz2" else opened_bytes(path) as file:
        try:
            for _, markup, _ in extract_pages(file, filter_namespaces=("0",)):
                if markup and not markup.startswith("#"):  # which is a redirect
                    lines = WIKI_MARKS.sub("", filter_wiki(markup)).splitlines()
                    yield "\n".join(filter(None, map(str.strip, lines)))
        except (SyntaxError, ValueError, EOFError, OSError) as error:
            raise InputError(f"{path}: not a whole MediaWiki dump: {error}") from error


def _documents(path: Path, encoding: str | None, columns: Columns) -> Iterator[Iterator[str]]:
    """Each in pieces, since a text file is one document however long."""
    if (suffix := suffix_of(path)) in TABLES:
        rows = read_rows(path, POST_FIELDS, encoding, columns, bare="text")
        yield from (iter([_post(path, *row)]) for row in rows)
    elif suffix in DUMPS:
        yield from (iter([article]) for article in _articles(path))
    else:
        yield read_pieces(path, encoding)


def _lines(pieces: Iterator[str]) -> Iterator[str]:
    """One that runs on and on comes in parts."""
    rest = ""
    for piece in pieces:
        *lines, rest = (rest + piece).split("\n") if len(rest) < LONGEST_POST else (rest, piece)
        yield from lines
    yield rest


def _until(texts: Iterator[str], length: int) -> Iterator[str]:
    for text in texts:
        yield text[:length]
        if (length := length - len(text)) <= 0:
            return


class Documents(NamedTuple):
    """One split of some text. It holds no text itself, and reads the files each time."""

    name: str
    files: list[Path]
    encoding: str | None
    columns: Columns
    part: str | None = None  # of a named dataset that ships no splits

    def _all(self) -> Iterator[tuple[Path, Iterator[str]]]:
        everything = (
            (path, document)
            for path in self.files
            for document in _documents(path, self.encoding, self.columns)
        )
        for number, document in enumerate(everything):
            if self.part in (None, BY_DOCUMENT[number % len(BY_DOCUMENT)]):
                yield document

    def pieces(self) -> Iterator[str]:
        """All the text, with one line break at the end of each document."""
        for _, document in self._all():
            last = "\n"
            for piece in filter(None, document):
                yield composed(last := piece)
            if not last.endswith("\n"):
                yield "\n"

    def beginning(self, length: int) -> str:
        return "".join(_until(self.pieces(), length))

    def posts(self) -> Iterator[str]:
        """Each record or article, and each line of a text file."""
        for path, document in self._all():
            whole = suffix_of(path) in TABLES | DUMPS
            yield from map(composed, filter(str.strip, document if whole else _lines(document)))

    def first_posts(self, length: int) -> list[str]:
        return [*_until(self.posts(), length)]


def find_documents(
    data: str, encoding: str | None, columns: Columns = NO_COLUMNS
) -> dict[str, Documents]:
    """By split. Data with no splits that is not a named dataset is all `train`."""
    path, read = path_of(data), partial(Documents, encoding=encoding, columns=columns)
    inside = [*data_files(path)] if path.is_dir() else [path]
    files = [file for file in inside if suffix_of(file) in SUFFIXES]
    for file in () if files else inside:
        require_readable(file)
    if path.is_dir() and not files:
        raise InputError(f"{path}: found no text, tables or dumps")
    if splits := by_split(path, files) if path.is_dir() else {}:
        if UNSPLIT in splits or "train" not in splits:
            stray = splits.get(UNSPLIT, files)[0]
            raise InputError(f"{path} has files named for splits, and {stray} is not in train")
        return {key: read(f"{data} ({key})", some) for key, some in splits.items()}
    if not Path(data).is_absolute():  # a dataset's name
        return {key: read(f"{data} ({key})", files, part=key) for key in BY_DOCUMENT}
    return {"train": read(data, files or inside)}
