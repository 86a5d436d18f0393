"""The co-occurrence table (§3.4). An entry is a symptom, with a count for each of its diagnoses."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from askdx.engine.sparse import lengths_to_offsets
from askdx.engine.types import Array

MAX_ENTRIES = 200_000

Bag: TypeAlias = tuple[int, ...]  # a symptom's word ids, sorted, since their sum has no order


def end_to_end(rows: Sequence[Sequence[int]]) -> tuple[Array, Array]:
    """Where each row starts, and all their values."""
    starts = lengths_to_offsets(np.array([*map(len, rows)], np.int64))
    return starts, np.fromiter(chain.from_iterable(rows), np.int32, starts[-1])


class Table(NamedTuple):
    """The commonest entries come first. Each pair of lists is laid end to end, by entry."""

    word_starts: Array
    words: Array
    starts: Array
    diseases: Array
    counts: Array

    @classmethod
    def of(cls, texts: Sequence[tuple[Iterable[Bag], list[int]]]) -> tuple["Table", list[Bag]]:
        """From each text's distinct symptoms and diagnoses. Also returns each entry's symptom."""
        mentions = Counter(bag for bags, _ in texts for bag in bags)
        rows = {bag: Counter[int]() for bag, _ in mentions.most_common(MAX_ENTRIES)}
        for bags, diseases in texts:
            for bag in filter(rows.__contains__, bags):
                rows[bag].update(diseases)
        ranked = [row.most_common() for row in rows.values()]
        starts, diseases_of = end_to_end([[disease for disease, _ in row] for row in ranked])
        _, counts = end_to_end([[count for _, count in row] for row in ranked])
        return cls(*end_to_end(list(rows)), starts, diseases_of, counts), list(rows)
