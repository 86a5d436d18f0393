"""The characters that a language model knows."""

from typing import NamedTuple

import numpy as np

from askdx.engine.types import Array
from askdx.models.common.text_features import code_points, places_in

UNICODE_SIZE = 0x110000
LINE_BREAK = ord("\n")  # which also begins and ends every document
MAX_SYMBOLS = 10_000
LONG_TEXT = 100_000


class Alphabet(NamedTuple):
    """All other characters share the last id, and divide its probability evenly."""

    codes: Array  # sorted

    @classmethod
    def of(cls, counts: Array, inherited: "Alphabet | None" = None) -> "Alphabet":
        """From each code point's count. In a long text, one seen once teaches the last id."""
        common = np.flatnonzero(counts >= 1 + (counts.sum() > LONG_TEXT))
        kept = common[np.argsort(-counts[common], kind="stable")[:MAX_SYMBOLS]]
        return cls(np.union1d(kept, inherited.codes if inherited else [LINE_BREAK]))

    @property
    def size(self) -> int:
        return len(self.codes) + 1

    @property
    def start(self) -> int:
        return int(np.searchsorted(self.codes, LINE_BREAK))

    def encode(self, text: str) -> Array:
        return places_in(self.codes, code_points(text))

    def decode(self, ids: list[int]) -> str:
        return "".join(map(chr, self.codes[ids]))

    @property
    def spelling_cost(self) -> float:
        """What it costs to say which character an unknown one is, in nats."""
        return float(np.log(UNICODE_SIZE - len(self.codes)))

    def spelling_costs(self, ids: Array) -> Array:
        return (ids == len(self.codes)) * self.spelling_cost
