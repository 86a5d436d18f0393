"""Counter-based random numbers: they depend only on their keys, not on the thread or device."""

import numpy as np
from numpy.typing import ArrayLike

from askdx.engine.types import Array


def fold_in(keys: ArrayLike, counters: ArrayLike) -> Array:
    """Return a new uint64 key for each broadcast pair of `keys` and `counters`, by SplitMix64."""
    steps = np.atleast_1d(counters).astype(np.uint64) + np.uint64(1)
    z = np.asarray(keys, np.uint64) + steps * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


def to_uniform(keys: Array) -> Array:
    """Return a float in [0, 1) for each of the uint64 `keys`."""
    return (keys >> np.uint64(11)) / 2.0**53
