"""Top-k selection on the host: the reference for `Backend.select_top_k`."""

import numpy as np

from askdx.engine.types import Array

NO_INDEX = -1
BLOCK_SIZE = 64


def _find_top_k_by_blocks(scores: Array, k: int, min_score: float) -> Array:
    """The k best columns lie in the k best blocks of columns, which one pass finds."""
    row_count, width = scores.shape
    maxima = np.maximum.reduceat(scores, np.arange(0, width, BLOCK_SIZE), axis=1)
    blocks = np.sort(find_top_k(maxima, k, min_score))
    columns = BLOCK_SIZE * blocks[:, :, None] + np.arange(BLOCK_SIZE)
    columns = columns.reshape(row_count, k * BLOCK_SIZE)
    candidates = np.take_along_axis(scores, columns % width, axis=1)
    candidates[(columns < 0) | (columns >= width)] = -np.inf
    indices = find_top_k(candidates, k, min_score)
    return np.where(indices == NO_INDEX, NO_INDEX, np.take_along_axis(columns, indices, axis=1))


def find_top_k(scores: Array, k: int, min_score: float) -> Array:
    """Return each row's k best columns above `min_score`, padded with NO_INDEX.

    The lower column wins a tie. `scores` may be overwritten.
    """
    if k > 2 and scores.shape[1] > 2 * k * BLOCK_SIZE:
        return _find_top_k_by_blocks(scores, k, min_score)
    rows, best = np.arange(len(scores)), np.full((len(scores), k), NO_INDEX)
    for rank in range(min(k, scores.shape[1])):  # for small k, faster than a partition
        columns = scores.argmax(axis=1)
        best[:, rank] = np.where(scores[rows, columns] > min_score, columns, NO_INDEX)
        scores[rows, columns] = -np.inf
    return best
