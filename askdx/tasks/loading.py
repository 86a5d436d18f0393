"""Loads a model directory or a checkpoint as its task's model class."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from askdx import stored_keys
from askdx.devices import check_device
from askdx.errors import InputError
from askdx.io import serialization
from askdx.stored_keys import FormatError, check_keys
from askdx.tasks.base import Model
from askdx.tasks.migrations import migrate_model
from askdx.tasks.registry import TASKS
from askdx.tasks.settings import Settings
from askdx.tasks.spec import ModelT


@contextmanager
def _report_format_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except KeyError as error:
        raise InputError(f"cannot read {path}: the key {error} is missing") from error


def _check_calibration_keys(calibration: dict[str, Any]) -> None:
    check_keys("calibration", calibration, stored_keys.CALIBRATION)
    check_keys("calibration", calibration.get("recognition") or {}, stored_keys.RECOGNITION)


def from_saved(saved: serialization.Saved) -> Model:
    """Build the model from a model file's content, of any format version up to the current."""
    header, arrays = saved = migrate_model(saved)
    check_keys("header", header, stored_keys.HEADER)
    check_keys("parts", header["parts"], stored_keys.PARTS)
    _check_calibration_keys(header["calibration"])
    settings = Settings.from_stored(
        {key: value for key, value in header["settings"].items() if key != "format_version"}
    )
    weights = saved.under("weights.")
    patterns = [group.weight_pattern for group in settings.spec.settings_groups]
    stored_keys.check_weight_keys(weights, [*filter(None, patterns)])
    parts = {
        name: from_saved(serialization.Saved(part_header, saved.under(f"parts.{name}.")))
        for name, part_header in header["parts"].items()
    }
    model_class = settings.spec.import_model_class()
    fields = model_class.fields_from(saved)
    model = model_class(
        settings, **fields, weights=weights, calibration=header["calibration"], parts=parts
    )

    # The keys that a model knows are those that it would write.
    known_vocabulary, known_arrays = model.contents()
    check_keys("vocabulary", header["vocabulary"], known_vocabulary)
    prefixes = "weights.", *(f"parts.{name}." for name in parts)
    check_keys("arrays", (key for key in arrays if not key.startswith(prefixes)), known_arrays)
    return model


def load_checkpoint_model(checkpoint: serialization.Saved, path: Path) -> Model:
    """Check the keys of the checkpoint read from `path`, and return its untrained model."""
    with _report_format_errors(path):
        header = dict(checkpoint.header)
        run_header = header.pop("run")
        check_keys("run header", run_header, stored_keys.RUN_HEADER)
        for record in run_header["history"]:
            _check_calibration_keys(record.get("calibration", {}))
        check_keys("trainer state", checkpoint.under("state."), stored_keys.TRAINER_STATE)
        arrays = {
            key: array
            for key, array in checkpoint.arrays.items()
            if key != "best" and not key.startswith("state.")
        }
        return from_saved(serialization.Saved(header, arrays))


def load(path: str | PathLike[str], device: str = "cpu") -> Model:
    """The model that `askdx train` wrote, with its task's commands as methods.

    Those are `ask`, `diagnose`, `consult`, `score`, `sample` and `tag`. All have `evaluate`.
    `device` is "cpu", "cuda", or "auto" for a GPU in the calls that are large enough to repay it.
    """
    check_device(device)
    saved = serialization.read_model(Path(path))
    with _report_format_errors(Path(path, serialization.MODEL)):
        return from_saved(saved).to_device(device)


def load_as(path: str | PathLike[str], model_class: type[ModelT], command: str) -> ModelT:
    """Load a model that is a `model_class`, or raise InputError that it cannot run `command`."""
    if not isinstance(model := load(path), model_class):
        tasks = dict.fromkeys(spec.task for spec in TASKS if command in spec.commands)
        raise InputError(
            f"{path} holds a model for {model.settings.task}, which cannot {command}. "
            f"Train one for {' or '.join(tasks)}"
        )
    return model
