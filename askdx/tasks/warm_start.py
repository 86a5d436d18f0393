"""Initializes a run's weights, and with --init-from copies settings and weights from a model."""

from dataclasses import fields
from typing import Any

import numpy as np

from askdx.engine.types import Array
from askdx.errors import InputError
from askdx.log import logger
from askdx.tasks.base import Model
from askdx.tasks.registry import TASKS, get_task_spec
from askdx.tasks.settings import Settings, option_name
from askdx.tasks.spec import SettingsGroup, TaskSpec


def _list_shared_groups(spec: TaskSpec, settings: Settings) -> list[SettingsGroup]:
    return [group for group in spec.settings_groups if group.settings_class in settings.groups]


def _select_spec(pretrained: Settings, overrides: dict[str, Any]) -> TaskSpec:
    """Without --model, prefer the task's entry that can use the pretrained weights."""
    task = overrides.get("task", pretrained.task)
    if "model" in overrides or task == pretrained.task:
        return get_task_spec(task, overrides.get("model", pretrained.model))
    specs = (spec for spec in TASKS if spec.task == task and _list_shared_groups(spec, pretrained))
    return next(specs, get_task_spec(task))


def inherit_settings(pretrained_model: Model, overrides: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that a run takes from `pretrained_model`, by field name.

    Raise InputError if `overrides` change the architecture, or choose an unrelated task.
    """
    pretrained = pretrained_model.settings
    spec, values = _select_spec(pretrained, overrides), pretrained.to_dict()
    if not (groups := _list_shared_groups(spec, pretrained)):
        raise InputError(
            f"--init-from names a model for {pretrained.spec.name}, which is no use to {spec.name}"
        )
    names = [
        field.name
        for group in groups
        for field in fields(group.settings_class)
        if field.metadata.get("architecture") or field.name == "model"
        if spec.task == pretrained.task or field.name not in group.task_specific_fields
    ]
    for name in names:
        if overrides.get(name, values[name]) != values[name]:
            raise InputError(
                f"--init-from needs the same {option_name(name)}: its own is {values[name]}"
            )
    inherited = {name: values[name] for name in ("preset", *names)}
    return {"task": spec.task, "model": spec.models[0]} | inherited


def _inherit(weights: dict[str, Array], model: Model, pretrained_model: Model) -> int:
    """Copy the parent's weights, matching rows by what they stand for. Returns how many."""
    ours, theirs, copied = model.row_labels(), pretrained_model.row_labels(), 0
    for name in weights.keys() & pretrained_model.weights.keys():
        new: Any = ...
        old: Any = ...
        if name in ours:
            places = {label: place for place, label in enumerate(theirs[name])}
            shared = [(n, places[label]) for n, label in enumerate(ours[name]) if label in places]
            new, old = np.array(shared, int).reshape(-1, 2).T
        if weights[name][new].shape == (source := pretrained_model.weights[name][old]).shape:
            weights[name][new], copied = source, copied + source.size
    return copied


def initialize_weights(model: Model, pretrained_model: Model | None) -> dict[str, Array]:
    rng = np.random.default_rng(model.settings.training.seed)
    weights = {name: w for net in model.networks for name, w in net.initial_weights(rng).items()}
    if pretrained_model:
        copied, size = (
            _inherit(weights, model, pretrained_model),
            sum(w.size for w in weights.values()),
        )
        if not copied:
            raise InputError("--init-from names a model that has no weights for this data")
        logger.info(f"The earlier model gives {copied:,} of {size:,} weights.")
    return weights
