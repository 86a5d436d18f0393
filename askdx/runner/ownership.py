"""Rejects an output directory in which a run would replace a file that askdx did not write."""

import json
from pathlib import Path
from typing import Any

from askdx.errors import InputError
from askdx.io import serialization
from askdx.io.atomic import read_lines

# What follows the 8-byte header length. It also identifies a truncated or newer file of askdx's.
SAFETENSORS_SIGNATURE = b'{"__metadata__":{"askdx":'
SETTINGS_KEYS = {"task", "model", "preset", "data", "columns", "simulated"}
HISTORY_KEYS = {"epoch", "step", "learning_rate", "train_loss", "validation_loss", "best"}


def _parse_object(text: bytes) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _is_own_copy(directory: Path, key: str) -> bool:
    """A copy equals its model's header. Without a readable model, the settings' keys decide."""
    try:
        expected = serialization.read(directory / serialization.MODEL).header[key]
    except (InputError, OSError):
        path = directory / serialization.COPIES["settings"]
        return path.is_file() and _parse_object(path.read_bytes()).keys() >= SETTINGS_KEYS
    return _parse_object((directory / serialization.COPIES[key]).read_bytes()) == expected


def _is_own_file(path: Path) -> bool:
    if not path.is_file():
        return False
    if not path.stat().st_size:
        return True  # nothing can be lost
    if path.name == serialization.HISTORY:
        return all(_parse_object(line).keys() >= HISTORY_KEYS for line in read_lines(path))
    if path.name in (serialization.MODEL, serialization.CHECKPOINT):
        with path.open("rb") as file:
            file.seek(8)
            return file.read(len(SAFETENSORS_SIGNATURE)) == SAFETENSORS_SIGNATURE
    keys_by_name = {name: key for key, name in serialization.COPIES.items()}
    return _is_own_copy(path.parent, keys_by_name[path.name])


def require_no_foreign_files(directory: Path) -> None:
    for path in (directory / name for name in serialization.FILES):
        if path.exists() and not _is_own_file(path):
            raise InputError(
                f"askdx did not write {path}, or it was edited since, so it is never replaced. "
                "Choose another --out, or move that file"
            )
