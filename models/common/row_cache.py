"""A table too large to work out in advance."""

from collections.abc import Callable

import numpy as np

from askdx.engine.types import Array

MOST_KEPT = 20_000_000  # numbers


class LazyRows:
    """Each row is worked out when it is first wanted. Threads may share it."""

    def __init__(self, make: Callable[[Array], Array]) -> None:
        self.make = make
        self.rows: dict[int, Array] = {}

    def __getitem__(self, numbers: Array) -> Array:
        wanted, rows = numbers.tolist(), self.rows
        if not wanted:
            return self.make(numbers)
        if missing := list(set(wanted).difference(rows)):
            rows.update(zip(missing, self.make(np.array(missing)), strict=True))
            if len(rows) * rows[wanted[0]].size > MOST_KEPT:
                self.rows = {}
        return np.array([rows[number] for number in wanted])
