"""From a file to its records, each with its place: JSON Lines, a JSON list, or a plain pickle."""

import io
import json
import pickle
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

from askdx.data.formats.text import MAX_LINE_LENGTH, detect_encoding, read_lines, read_pieces
from askdx.errors import InputError, quoted

# A line or record number, and a record. A JSON object is a tuple of pairs, to keep repeated keys.
Records: TypeAlias = Iterator[tuple[int, Any]]

PICKLES = {".p", ".pk", ".pkl", ".pickle"}
JSON = {".jsonl", ".ndjson", ".json"}
MAX_SIZE = 200_000_000  # of a JSON list or a pickle, which are read whole
MAX_DEPTH = 50

_decoder = json.JSONDecoder(object_pairs_hook=tuple)
# Many exports put their list inside a map.
_WRAPPER = re.compile(r'\s*\{\s*"(data|rows|records|items|results|cases|posts)"\s*:\s*\[\s*\{')
_between_items = re.compile(r"\s*([,\]]?)\s*")


def _shallow(record: Any, text: str) -> Any:
    """Python can parse more levels than it can then print, or send to a worker."""
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return record
    level = [record]
    for _ in range(MAX_DEPTH):
        if not level:
            return record
        lists = (item for each in level if isinstance(each, list) for item in each)
        level = [*lists, *(pair[1] for each in level if isinstance(each, tuple) for pair in each)]
    if any(isinstance(each, list | tuple) for each in level):
        raise RecursionError
    return record


def decode(text: str) -> Any:
    try:  # `raw_decode` is quicker, as it does not search for whitespace around the value
        record, end = _decoder.raw_decode(text)
    except ValueError:
        end = None
    return _shallow(record if end == len(text) else _decoder.decode(text), text)


def _broken(path: Path, line: int, error: Exception) -> InputError:
    cause = f"it is nested too deeply, over {MAX_DEPTH} levels"
    cause = cause if isinstance(error, RecursionError) else str(error)
    if isinstance(error, json.JSONDecodeError):
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return InputError(f"{path}, line {line}: not valid JSON: {cause}")


def _list_items(path: Path, first_line: int, lines: Iterable[str], end: str = "") -> Records:
    whole = io.StringIO()
    for piece in lines:
        if whole.tell() + len(piece) > MAX_SIZE:
            raise InputError(f"{path}: a JSON list of over {MAX_SIZE:,} characters. Use JSON Lines")
        whole.write(piece)
    text = whole.getvalue()
    whole.close()
    line, counted, position = first_line, 0, text.index("[") + 1
    try:
        while gap := _between_items.match(text, position):
            if gap[1] == "]" and text[gap.end() :].rstrip() == end:
                return
            if gap[1] != ("," if counted else ""):
                raise json.JSONDecodeError("Expecting one list of cases", text, gap.start(1))
            line, counted = line + text.count("\n", counted, gap.end()), gap.end()
            record, position = _decoder.raw_decode(text, counted)
            yield line, _shallow(record, text[counted:position])
    except (ValueError, RecursionError) as error:
        if isinstance(error, json.JSONDecodeError):
            line = first_line + error.lineno - 1
        raise _broken(path, line, error) from error


def is_json_list(path: Path, encoding: str) -> bool:
    """Whether the file starts as one list of records, bare or inside a map."""
    opening = next(read_pieces(path, encoding), "")
    return opening.lstrip().startswith("[") or bool(_WRAPPER.match(opening))


def parse_json_lines(path: Path, numbered_lines: Iterable[tuple[int, str]]) -> Records:
    for number, line in numbered_lines:
        if not (text := line.rstrip()):
            continue
        if len(line) > MAX_LINE_LENGTH:
            raise InputError(f"{path}, line {number}: over {MAX_LINE_LENGTH:,} characters")
        try:
            yield number, decode(text)
        except (ValueError, RecursionError) as error:
            raise _broken(path, number, error) from error


def json_records(path: Path, encoding: str | None) -> Records:
    encoding = encoding or detect_encoding(path)
    if _WRAPPER.match(next(read_pieces(path, encoding), "")):
        yield from _list_items(path, 1, read_pieces(path, encoding), end="}")
        return
    lines = read_lines(path, encoding, MAX_SIZE)
    number, first = next(((n, line) for n, line in enumerate(lines, 1) if line.strip()), (1, ""))
    if first.lstrip().startswith("["):
        yield from _list_items(path, number, chain([first], lines))
    elif first.strip() == "{":
        raise InputError(f"{path}, line {number}: expected one map a line, or one list of maps")
    else:
        yield from parse_json_lines(path, enumerate(chain([first], lines), number))


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it names the global {quoted(f'{module}.{name}')}")


def unpickle(path: Path) -> Any:
    """Lists, dicts, text and numbers only: nothing in the file is ever executed."""
    if path.stat().st_size > MAX_SIZE:
        raise InputError(f"{path}: a pickle of over {MAX_SIZE:,} bytes. Use JSON Lines")
    with path.open("rb") as file:
        try:
            return _PlainUnpickler(file).load()
        except Exception as error:  # a damaged pickle can raise almost anything
            raise InputError(f"{path}: not a pickle of plain lists and dicts: {error}") from error
