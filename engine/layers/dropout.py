"""Dropout. Each row selects one of MASK_COUNT fixed masks, so no device needs its own RNG."""

from collections.abc import Callable
from operator import mul

import numpy as np

from askdx.engine.backends import Backend
from askdx.engine.sparse import SparseRows
from askdx.engine.types import Array

MASK_COUNT = 4096


def create_masks(rng: np.random.Generator, rate: float, width: int) -> Array:
    """Return masks (MASK_COUNT, width). Each column has a fraction `rate` of zeros, and mean 1."""
    is_kept = np.arange(MASK_COUNT) >= int(rate * MASK_COUNT)
    return rng.permuted(np.tile(is_kept / is_kept.mean(), (width, 1)).T, axis=0)


def select_masks(keys: Array) -> SparseRows:
    """Return one-hot mask indices (rows, MASK_COUNT) for the uint64 random `keys` (rows,)."""
    return SparseRows.one_hot(keys % np.uint64(MASK_COUNT), MASK_COUNT)


def dropout(
    ops: Backend, masks: Array | None, mask_indices: SparseRows | None, x: Array
) -> tuple[Array, Callable[[Array], Array]]:
    """Return the masked x (rows, N) and the backward pass.

    masks (MASK_COUNT, N), mask_indices (rows, MASK_COUNT). If either is None, x is unchanged.
    """
    if masks is None or mask_indices is None:
        return x, lambda dy: dy
    mask = ops.gather(mask_indices, masks)

    def apply_mask(a: Array) -> Array:
        out = ops.empty(*a.shape)
        ops.apply(mul, a, mask, out=(out,))
        return out

    return apply_mask(x), apply_mask
