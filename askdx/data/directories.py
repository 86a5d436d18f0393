"""The data files in a folder, at any depth, and the split that each one's path names."""

import re
from collections.abc import Container, Iterator
from pathlib import Path

SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ["dev", "devel", "development", "val", "valid", "validate", "validation"], "dev"
)
UNSPLIT = ""
BY_DOCUMENT = ("train",) * 8 + ("dev", "test")  # for a named dataset that ships no splits
NOT_DATA = {"readme", "license", "licence"}
MODEL_MARKS = ".lock", "model.safetensors"
ARRIVING = ".arriving"  # splits that `prepare` has finished, until they replace those above them
HIDDEN = ".", "~$"  # the second is how Excel marks a workbook as open


def splits_named(path: Path) -> set[str]:
    return {SPLITS[word] for word in re.findall("[a-z]+", path.stem.lower()) if word in SPLITS}


def data_files(folder: Path) -> Iterator[Path]:
    """Not hidden files, a README, or the folders of models."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith(HIDDEN) or path.stem.lower() in NOT_DATA:
            continue
        if not path.is_dir():
            yield path
        elif not any((path / mark).exists() for mark in MODEL_MARKS):
            yield from data_files(path)


def by_split(
    folder: Path, files: list[Path], titled: Container[Path] = ()
) -> dict[str, list[Path]]:
    """The outermost part of a path that names one split decides. Empty if none does.

    Files in no split are `train` if nothing else is, and otherwise `UNSPLIT`. The name of a
    `titled` file says nothing about its split.
    """
    splits: dict[str, list[Path]] = {}
    for file in files:
        parts = (file.parent if file in titled else file).relative_to(folder).parts
        named = (names.pop() for part in parts if len(names := splits_named(Path(part))) == 1)
        splits.setdefault(next(named, UNSPLIT), []).append(file)
    if splits.keys() <= {UNSPLIT}:
        return {}
    if UNSPLIT in splits and "train" not in splits:
        splits["train"] = splits.pop(UNSPLIT)
    return splits
