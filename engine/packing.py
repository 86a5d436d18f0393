"""Packed sequences: variable-length sequences as the rows of one matrix, without padding.

Rows are time-major. Sequences are sorted longest first, so the active sequences of each step are a
prefix of the previous step's:

    lengths 3, 2, 1      step 0: rows 0 1 2      step 1: rows 3 4      step 2: row 5
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from askdx.engine.sparse import SparseRows, concatenate_ranges, lengths_to_offsets
from askdx.engine.types import Array


@dataclass(frozen=True)
class TimeSteps:
    """The batch size of each time step, and the index ranges derived from it."""

    batch_sizes: tuple[int, ...]  # the number of active sequences at each step
    sequence_count: int

    @cached_property
    def table(self) -> Array:
        """An int64 array (steps, 5): the starts of each step's four slices, then its batch size.

        The state array holds each sequence's initial state, followed by the state after each row.
        """
        table, row, previous_start = [], 0, 0
        for batch_size in self.batch_sizes:
            next_start = self.sequence_count + row
            table.append((0, row, previous_start, next_start, batch_size))
            row, previous_start = row + batch_size, next_start
        return np.array(table, np.int64).reshape(-1, 5)

    def get_slices(self) -> list[list[slice]]:
        """Return four slices per step: active sequences, rows, previous states and next states."""
        return [
            [slice(start, start + size) for start in starts]
            for *starts, size in self.table.tolist()
        ]


class Packing(NamedTuple):
    """The time steps of a packed batch, and the selection matrices that index it."""

    steps: TimeSteps
    sequence_indices: SparseRows  # one-hot (rows, sequences): each row's sequence
    previous_states: SparseRows  # one-hot (rows, states): each row's previous state
    final_states: SparseRows  # one-hot (sequences, states): each sequence's final state


def compute_batch_sizes(lengths: Array) -> Array:
    """Return the number of sequences active at each step, with shape (max(lengths),)."""
    return len(lengths) - np.cumsum(np.bincount(lengths))[:-1]


def pack(lengths: Array) -> tuple[Packing, Array, Array]:
    """Return the Packing for descending `lengths`, and each row's sequence index and time step."""
    if (lengths[1:] > lengths[:-1]).any():
        raise ValueError("lengths must be sorted in descending order (longest first)")
    sequence_count = len(lengths)
    batch_sizes = compute_batch_sizes(lengths)
    sequence, time = (
        concatenate_ranges(0 * batch_sizes, batch_sizes),
        np.repeat(np.arange(len(batch_sizes)), batch_sizes),
    )
    # The input states of step t start at state_offsets[t].
    state_offsets = np.concatenate([[0], sequence_count + lengths_to_offsets(batch_sizes)])
    state_count = sequence_count + len(sequence)
    packing = Packing(
        TimeSteps(tuple(batch_sizes.tolist()), sequence_count),
        sequence_indices=SparseRows.one_hot(sequence, sequence_count),
        previous_states=SparseRows.one_hot(state_offsets[time] + sequence, state_count),
        final_states=SparseRows.one_hot(
            state_offsets[lengths] + np.arange(sequence_count), state_count
        ),
    )
    return packing, sequence, time


@lru_cache(32)
def pack_equal_lengths(sequence_count: int, step_count: int) -> tuple[Packing, Array, Array]:
    """Return `pack` of `sequence_count` sequences of `step_count` steps, cached."""
    return pack(np.full(sequence_count, step_count))
