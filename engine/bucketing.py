"""Shape bucketing: pads batches to a few shapes, since each shape needs its own CUDA graph."""

import numpy as np

from askdx.engine.packing import compute_batch_sizes
from askdx.engine.types import Array

ROW_MULTIPLE = 8


def round_up_to_bucket(count: int) -> int:
    """Round `count` up to the next of 1, 2, 3, 4, 6, 8, 12, 16, 24..."""
    unit = 1 << max((count - 1).bit_length() - 2, 0)
    return count + -count % unit


class ShapeBucketer:
    """Pads the batches of a dataset whose sequences have these `lengths`.

    A bucket depends only on the batch and the dataset, so a resumed run pads identically.
    """

    def __init__(self, lengths: Array, batch_size: int) -> None:
        active_fraction = compute_batch_sizes(lengths) / len(lengths)  # per time step
        self.batch_size = batch_size
        self.mean = batch_size * active_fraction
        self.std = np.sqrt(batch_size * active_fraction * (1 - active_fraction)) + 0.5

    def __call__(self, lengths: Array) -> Array:
        """Return padded lengths, each >= its entry in `lengths`. Both are sorted descending.

        The result may have more entries than `lengths`, up to `batch_size`.
        """
        batch_sizes = compute_batch_sizes(lengths)
        if not len(batch_sizes):
            return lengths
        step_count = min(round_up_to_bucket(len(batch_sizes)), len(self.mean))
        # The margin over the mean is 2, 4, 8... standard deviations.
        max_z_score = (
            (batch_sizes - self.mean[: len(batch_sizes)]) / self.std[: len(batch_sizes)]
        ).max()
        margin = 2 ** np.ceil(np.log2(max(max_z_score, 2)))
        padded_sizes = (
            np.ceil((self.mean + margin * self.std)[:step_count] / ROW_MULTIPLE) * ROW_MULTIPLE
        )
        padded_sizes = np.maximum.accumulate(np.minimum(padded_sizes, self.batch_size)[::-1])[::-1]
        return compute_batch_sizes(
            padded_sizes.astype(np.int64)
        )  # this function is its own inverse
