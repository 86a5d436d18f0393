"""Resolves a run's options, and any checkpoint, into the settings and the setup to train."""

from dataclasses import replace
from typing import NamedTuple

from askdx.data.formats.headers import remembered
from askdx.data.splits import locate
from askdx.engine.backends.base import get_storage_type
from askdx.engine.settings import TrainingSettings
from askdx.errors import InputError
from askdx.io import serialization
from askdx.log import logger
from askdx.runner.ownership import require_no_foreign_files
from askdx.tasks.base import Model
from askdx.tasks.loading import load, load_checkpoint_model
from askdx.tasks.settings import SPLIT_VERSION, Settings, option_name
from askdx.tasks.training import TrainingSetup, TrainOptions
from askdx.tasks.warm_start import inherit_settings

# A resumed run may be longer or use other micro-batches, and its data may have been moved or
# saved again. The data's checksum still has to match.
MUTABLE_ON_RESUME = {"epochs", "max_steps", "patience", "shares", "data", "encoding", "columns"}


class ResolvedRun(NamedTuple):
    """What rank 0 broadcasts to the other ranks before training."""

    setup: TrainingSetup
    checkpoint: serialization.Saved | None = None


def _read_checkpoint(options: TrainOptions) -> serialization.Saved | None:
    """Return the checkpoint to resume, or None. Raise InputError if a new run would lose work."""
    directory = options.output_directory
    path = directory / serialization.CHECKPOINT
    require_no_foreign_files(directory)
    if options.resume and path.exists():
        return serialization.read(path)
    existing = [name for name in serialization.FILES if (directory / name).exists()]
    if existing and not options.overwrite:
        if existing == [path.name] and not serialization.read(path).header["run"]["step"]:
            return None  # a run that failed before its first step
        problem = "has no checkpoint to resume, but has" if options.resume else "already has"
        resume_hint = "" if options.resume else ", go on with --resume"
        raise InputError(
            f"{directory} {problem} {existing[0]}. "
            f"Choose another --out{resume_hint}, or use --overwrite"
        )
    if options.resume and "data" not in options.overrides:
        raise InputError(
            f"{directory} has no checkpoint to resume. "
            "Check --out, or add --data to start a new run"
        )
    if options.resume:
        logger.info(f"{directory} has no checkpoint yet, so the run starts from the beginning.")
    return None


def _resolve_settings(
    options: TrainOptions, resumed_model: Model | None, pretrained_model: Model | None
) -> Settings:
    overrides = dict(options.overrides)
    if "data" in overrides:
        overrides["data"] = locate(overrides["data"])
    if resumed_model is None:
        overrides.setdefault("split_version", SPLIT_VERSION)
        inherited = inherit_settings(pretrained_model, overrides) if pretrained_model else {}
        return Settings.from_dict(inherited | overrides)
    saved = resumed_model.settings.to_dict()
    for name in overrides.keys() - MUTABLE_ON_RESUME:
        is_same_dtype = name == "precision" and "float64" not in (overrides[name], saved[name])
        if overrides[name] != saved.get(name, overrides[name]) and not is_same_dtype:
            label = "the task" if name == "task" else option_name(name)
            raise InputError(
                f"the run in {options.output_directory} has {label} {saved[name]}, and --resume "
                "cannot change that. To go on with other settings, use --init-from"
            )
    overrides["columns"] = remembered(saved["columns"]) | overrides.get("columns", {})
    if "epochs" in overrides:
        overrides.setdefault("max_steps", 0)
    return Settings.from_dict(saved | overrides)


def _resolve_precision(
    options: TrainOptions, settings: Settings, precisions: tuple[str, ...]
) -> Settings:
    """Fall back to float32 from an unsupported precision, unless the user asked for that one."""
    if (precision := settings.training.precision) in precisions:
        return settings
    if "precision" in options.overrides:
        hardware = "a GPU"
        if precision == "bfloat16":
            hardware += ", or a processor with AVX-512 BF16 and the numba back end"
        raise InputError(f"--precision {precision} needs {hardware}. Here, use float32")
    logger.info(f"There are no {precision} matmuls here, so the run goes on in float32.")
    return settings.replace_group(TrainingSettings, precision="float32")


def resolve_run(options: TrainOptions, precisions: tuple[str, ...]) -> ResolvedRun:
    """Read any checkpoint, and call the task's `build_setup`. `precisions` are the backend's."""
    checkpoint, directory = _read_checkpoint(options), options.output_directory
    resumed_model = pretrained_model = None
    if checkpoint:
        resumed_model = load_checkpoint_model(checkpoint, directory / serialization.CHECKPOINT)
    elif source := options.inputs.get("init_from"):
        pretrained_model = load(source)
    settings = _resolve_settings(options, resumed_model, pretrained_model)
    settings.check_options_apply({*options.overrides, *options.inputs})
    settings = _resolve_precision(options, settings, precisions)
    inputs = [each for each in settings.spec.input_options if each.name in options.inputs]
    if checkpoint:
        for name in sorted(each.name for each in inputs if each.is_ignored_on_resume):
            logger.info(f"{option_name(name)} is not read again: the run keeps what it began with.")

    task = settings.spec.import_train_module()
    setup = task.build_setup(options, settings, resumed_model, pretrained_model)
    if checkpoint and checkpoint.header["run"]["data"] != setup.compute_checksum():
        names = [option_name(each.name) for each in inputs if each.affects_dataset_checksum]
        data = " with ".join([settings.data, *names])
        raise InputError(f"{data} is not the data that the run in {directory} began on")
    # In a resumed run, the trained weights are placeholders until the trainer's state is restored.
    weights = setup.model.weights | (resumed_model.weights if resumed_model else {})
    dtype = get_storage_type(settings.training.precision)
    weights = {name: array.astype(dtype, copy=False) for name, array in weights.items()}
    return ResolvedRun(replace(setup, model=replace(setup.model, weights=weights)), checkpoint)
