"""Finds the train, dev and test splits of a file, a folder or a dataset's name."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from askdx.data import catalog
from askdx.data.cases import simulator
from askdx.data.cases.symptom_columns import Source, field_columns
from askdx.data.column_aliases import CASE_FIELDS
from askdx.data.directories import ARRIVING, HIDDEN, SPLITS, data_files, splits_named
from askdx.data.formats.headers import NO_COLUMNS, Columns, Fields
from askdx.data.formats.json_records import PICKLES, unpickle
from askdx.data.formats.partitions import partition_file
from askdx.data.formats.tables import TABLES, keyed_rows, read_rows
from askdx.data.formats.text import suffix_of
from askdx.errors import InputError, quoted

FileSplits: TypeAlias = Callable[[Path], dict[str, Source]]

SUFFIXES = TABLES | PICKLES | {".txt"}
WHOLE = "whole"  # the one split of a file that has none
DEMO_CASES = {"train": 8000, "dev": 1000, "test": 1000}
NAMES = ("demo", *catalog.DATASETS)


def _local(name: str) -> Path | None:
    home = os.environ.get("ASKDX_DATA")
    is_a_name = name not in ("", "..") and Path(name).name == name
    return Path(home, name) if home and is_a_name and Path(home, name).is_dir() else None


def path_of(data: str) -> Path:
    """Of a located file, folder or dataset, which is downloaded if need be."""
    if data == "demo":
        raise InputError("demo has only cases. Name other data with --data")
    return _local(data) or (catalog.fetch(data) if data in NAMES else Path(data))


def _is_users_own(name: str) -> bool:
    """Whether the working folder has other data of a dataset's name. A model is no data."""
    path, dataset = Path(name), _local(name)
    if not path.is_dir():
        return path.exists()
    is_the_dataset = dataset and dataset.samefile(path)
    return not is_the_dataset and not any(path.glob("*.safetensors")) and any(data_files(path))


def locate(data: str, from_a_model: bool = False) -> str:
    """A dataset's name as it is, or else a path that holds from any working folder."""
    if (data in NAMES or _local(data)) and (from_a_model or not _is_users_own(data)):
        return data
    if not Path(data).exists():
        raise InputError(f"{data}: no such file or folder. The datasets are {', '.join(NAMES)}")
    return str(Path(data).resolve())


def _file_splits(encoding: str | None, columns: Columns, path: Path) -> dict[str, Source]:
    named = field_columns(columns)

    def numbered(name: str, records: Any) -> Source:
        if not isinstance(records, list):
            raise InputError(f"{name}: expected a list of cases, not {quoted(records)}")
        rows = partial(keyed_rows, f"{name}, record", fields=Fields(CASE_FIELDS, named))
        return Source(name, lambda: rows(enumerate(records, 1)), "record", columns)

    if path.suffix.lower() not in PICKLES:
        rows = partial(read_rows, path, CASE_FIELDS, encoding, named, log_skipped=True)
        partitions = partial(partition_file, path, CASE_FIELDS, encoding, named)
        return {WHOLE: Source(str(path), rows, "line", columns, partitions)}
    content = unpickle(path)
    if not isinstance(content, dict):
        return {WHOLE: numbered(str(path), content)}
    keys = {SPLITS[key]: key for key in content if key in SPLITS}
    return {split: numbered(f"{path} ({key})", content[key]) for split, key in keys.items()}


def _folder_splits(folder: Path, wanted: Iterable[str], read: FileSplits) -> dict[str, Source]:
    newest = {path.name: path for path in [*folder.iterdir(), *(folder / ARRIVING).glob("*")]}
    visible = (path for name, path in sorted(newest.items()) if not name.startswith(HIDDEN))
    files = [path for path in visible if suffix_of(path) in SUFFIXES and path.is_file()]
    if not any(map(splits_named, files)):
        pickles = [path for path in files if path.suffix.lower() in PICKLES]
        if len(pickles) == 1 and WHOLE not in (splits := read(pickles[0])):
            return splits
        raise InputError(f"{folder}: found no files named as train.csv, dev.jsonl or test.xlsx")
    splits = {}
    for split in wanted:
        found = [path for path in files if splits_named(path) == {split}]
        if len(found) > 1:
            names = " and ".join(path.name for path in found)
            raise InputError(f"{folder}: {names} could each be the {split} split. Keep one")
        if found:
            inside = read(found[0])
            if source := inside.get(split, inside.get(WHOLE)):
                splits[split] = source
    return splits


def _demo_split(split: str) -> Source:
    seed = [0, list(DEMO_CASES).index(split)]  # a stream that `askdx simulate` never uses
    cases = partial(simulator.simulate, simulator.demo_table(), DEMO_CASES[split], [*seed, 1])
    return Source(f"demo ({split})", lambda: enumerate(cases(), 1), "record")


def find_splits(
    data: str,
    wanted: tuple[str, ...],
    encoding: str | None,
    columns: Columns = NO_COLUMNS,
) -> dict[str, Source]:
    """Those of the wanted splits that exist. A file without splits is the first one wanted."""
    if data == "demo":
        return {split: _demo_split(split) for split in wanted}
    path = path_of(data)
    read = partial(_file_splits, encoding, columns)
    splits = _folder_splits(path, wanted, read) if path.is_dir() else read(path)
    if WHOLE in splits:
        return {wanted[0]: splits[WHOLE], WHOLE: splits[WHOLE]}
    if wanted[0] not in splits:
        raise InputError(f"{data} has no {wanted[0]} split")
    return {split: splits[split] for split in wanted if split in splits}
