"""The model folder's format.

Each safetensors file is complete in itself, with its settings and vocabulary in its header, so one
rename replaces a model. The JSON files beside it are copies for people and scripts to read.
"""

import json
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from askdx.engine.types import Array
from askdx.errors import InputError
from askdx.io.atomic import drafting, write
from askdx.stored_keys import FormatError, check_keys

FORMAT_VERSION = 2
MODEL, CHECKPOINT, HISTORY = "model.safetensors", "checkpoint.safetensors", "history.jsonl"
COPIES = {"settings": "settings.json", "vocabulary": "vocabulary.json"}
FILES = (MODEL, CHECKPOINT, HISTORY, *COPIES.values())


class Saved(NamedTuple):
    header: dict[str, Any]
    arrays: dict[str, Array]

    def under(self, prefix: str) -> dict[str, Array]:
        named = self.arrays.items()
        return {name.removeprefix(prefix): a for name, a in named if name.startswith(prefix)}


def prefixed(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {prefix + name: array for name, array in arrays.items()}


def _checksum(header: dict[str, Any], arrays: dict[str, Array]) -> int:
    shapes = {name: [array.dtype.name, *array.shape] for name, array in arrays.items()}
    checksum = zlib.crc32(json.dumps([header, shapes], sort_keys=True).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].data, checksum)
    return checksum


def _write(path: Path, saved: Saved) -> None:
    arrays = {name: np.ascontiguousarray(array) for name, array in saved.arrays.items()}
    checksum = _checksum(saved.header, arrays)
    # One key, because safetensors writes several in an order that varies.
    record = {"format_version": FORMAT_VERSION, "checksum": checksum, "header": saved.header}
    with drafting(path) as draft:
        try:
            safetensors.numpy.save_file(arrays, draft, {"askdx": json.dumps(record)})
        except safetensors.SafetensorError as error:  # such as a full disk
            raise OSError(str(error)) from error


def _check_format_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise FormatError(
            f"it has format version {version}, and this askdx reads up to {FORMAT_VERSION}. "
            "It needs a newer askdx: upgrade askdx"
        )


def read(path: Path) -> Saved:
    """Return the file's content in the format version that it was written in."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            if "askdx" not in (metadata := file.metadata() or {}):
                raise ValueError("askdx did not write it")
            record = json.loads(metadata["askdx"])
            # Before the arrays, which a newer format may store in a dtype that fails to load.
            _check_format_version(record["format_version"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        check_keys("metadata", record, {"format_version", "checksum", "header"})
        if record["checksum"] != _checksum(record["header"], arrays):
            raise ValueError("it is damaged: its checksum is wrong")
    except (safetensors.SafetensorError, KeyError, TypeError) as error:
        raise InputError(f"cannot read {path}: it is damaged or incomplete ({error})") from error
    except ValueError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    return Saved(record["header"], arrays)


def write_checkpoint(folder: Path, saved: Saved) -> None:
    _write(folder / CHECKPOINT, saved)


def _stale_copies(folder: Path, header: dict[str, Any]) -> list[Path]:
    def matches(path: Path, key: str) -> bool:
        try:
            return bool(json.loads(path.read_bytes()) == header[key])
        except ValueError:
            return False

    paths = {key: folder / name for key, name in COPIES.items()}
    return [path for key, path in paths.items() if path.exists() and not matches(path, key)]


def write_model(folder: Path, saved: Saved) -> None:
    """In an order that never leaves a model beside another model's copies."""
    stale_paths = _stale_copies(folder, saved.header)
    with ExitStack() as stack:  # staged first, so that each copy keeps its permissions
        for key, name in reversed(COPIES.items()):
            if (path := folder / name) in stale_paths or not path.exists():
                text = json.dumps(saved.header[key], ensure_ascii=False, indent=1) + "\n"
                draft = stack.enter_context(drafting(path))
                draft.write_bytes(text.encode(errors="backslashreplace"))
        for path in stale_paths:
            path.resolve().unlink()
        _write(folder / MODEL, saved)


def write_history(folder: Path, history: list[dict[str, Any]]) -> None:
    write(folder / HISTORY, "".join(json.dumps(record) + "\n" for record in history).encode())


def read_model(folder: Path) -> Saved:
    if not (folder / MODEL).is_file():
        hint = ". Finish its training with --resume" if (folder / CHECKPOINT).exists() else ""
        raise InputError(f"{folder} is not a model folder: it has no {MODEL}{hint}")
    saved = read(folder / MODEL)
    for path in _stale_copies(folder, saved.header):
        raise InputError(
            f"{path} is damaged or was edited: it no longer matches {MODEL}. "
            "It is only a copy, and the model works again once it is deleted"
        )
    return saved
