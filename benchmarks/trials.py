"""Trains models for the quality benchmarks, on a dataset or on folds of its training split."""

import json
from ast import literal_eval
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from askdx.data.splits import find_splits
from askdx.runner.train import train_model
from askdx.tasks.loading import load
from askdx.tasks.training import TrainOptions


def parse_settings(settings: tuple[str, ...]) -> dict[str, Any]:
    pairs = (setting.split("=") for setting in settings)
    return {name: v if v.isalpha() and v.islower() else literal_eval(v) for name, v in pairs}


def _as_dicts(value: Any) -> Any:
    if not isinstance(value, tuple | dict):
        return value
    return {key: _as_dicts(item) for key, item in dict(value).items()}


def records_of(data: str, split: str) -> list[dict[str, Any]]:
    source = find_splits(data, (split,), None)[split]
    return [_as_dicts(record) for _, record in source.records()]


def write_split(folder: Path, split: str, records: Any) -> None:
    (folder / f"{split}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


def splits_of(data: str, folds: int, seed: int, scratch: Path) -> Iterator[str]:
    """The data itself or, with folds, a folder whose test split is each fold in turn."""
    if not folds:
        yield data
        return
    records = np.array(records_of(data, "train"))
    places = np.random.default_rng(seed).permutation(len(records)) % folds
    for fold in range(folds):
        write_split(scratch, "train", records[places != fold])
        write_split(scratch, "test", records[places == fold])
        yield str(scratch)


def trained(options: dict[str, Any], scratch: Path, **inputs: Any) -> Any:
    train_model(TrainOptions(scratch / "model", options, inputs, overwrite=True))
    return load(scratch / "model")
