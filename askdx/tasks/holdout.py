"""Chooses the validation examples of data that has no dev split."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from askdx.data.cases.hashing import sort_distinct
from askdx.engine.types import Array
from askdx.log import logger
from askdx.tasks.settings import Settings

HELD_OUT_FRACTION, MAX_HELD_OUT = 0.1, 20_000
MIN_SPARSE_GROUPS = 1000  # to hold any out of data in which most classes have a single example


class Holdout(NamedTuple):
    train_indices: Array
    validation_indices: Array
    # How many independent examples each validation example counts as: less than 1 among
    # duplicates, and 0 if nothing could be held out, so that the training examples validate.
    sample_weight: float


def assign_group_ids(keys: Iterable[Hashable]) -> Array:
    """Return an id for each key, equal for equal keys and numbered by first occurrence."""
    ids: dict[Hashable, int] = {}
    return np.fromiter((ids.setdefault(key, len(ids)) for key in keys), np.int64)


def report_duplicates(keys: Array, unit: str) -> None:
    if (distinct_count := len(sort_distinct(keys))) < len(keys):
        logger.info(f"{distinct_count:,} of the {len(keys):,} {unit} are distinct.")


def hold_out(keys: Array, settings: Settings, labels: Array | None = None) -> Holdout:
    """Hold out a seeded tenth of the examples. Those with equal integer `keys` stay together.

    Every class in `labels` keeps a training example.
    """
    count = len(keys)
    draws = np.random.default_rng(settings.training.seed).permutation(count)
    target_size = min(max(round(HELD_OUT_FRACTION * count), 1), MAX_HELD_OUT)
    if settings.split_version == 1:  # a resumed run keeps the split that it began with
        is_held = draws < target_size
        return Holdout(np.flatnonzero(~is_held | (count == 1)), np.flatnonzero(is_held), 1.0)

    _, first_indices, groups = np.unique(keys, return_index=True, return_inverse=True)
    # Groups are renumbered in the order in which their first examples are drawn.
    group_draws = draws[first_indices]
    groups = (np.cumsum(np.bincount(group_draws))[group_draws] - 1)[groups]
    sizes = np.bincount(groups)
    # An unusually large group would be the whole validation set, and a large loss to training.
    is_eligible = sizes <= max(target_size, np.median(sizes))
    labels = np.zeros(count, np.int64) if labels is None else labels
    last_groups = np.full(labels.max() + 1, -1)
    np.maximum.at(last_groups, labels, groups)
    is_eligible[last_groups[labels]] = False

    eligible_sizes = sizes * is_eligible
    # With under ten distinct examples, even one is more than the fraction that training can spare.
    can_spare = 1 <= HELD_OUT_FRACTION * len(sizes) <= 2 * is_eligible.sum()
    # A few examples of the larger classes would stop training before it learns the other classes.
    singleton_count = int(np.count_nonzero(np.bincount(labels[first_indices]) == 1))
    if not can_spare or len(sizes) < min(2 * singleton_count, MIN_SPARSE_GROUPS):
        return Holdout(np.arange(count), np.arange(count), 0.0)
    is_group_held = is_eligible & (np.cumsum(eligible_sizes) - eligible_sizes < target_size)
    is_held = is_group_held[groups]
    sample_weight = float(is_group_held.sum() / is_held.sum())
    return Holdout(np.flatnonzero(~is_held), np.flatnonzero(is_held), sample_weight)
