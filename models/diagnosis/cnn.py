"""The CNN of §II: sequential multi-hot input over raw text, then convolution and max-pooling twice.

The first pooling is over a few neighbouring places, and the second over the whole text.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from askdx.engine.arithmetic import ceil_div
from askdx.engine.backends import Backend
from askdx.engine.bucketing import round_up_to_bucket
from askdx.engine.layers.convolution import (
    build_multi_hot_windows,
    build_window_indices,
    convolution,
    multi_hot_convolution,
)
from askdx.engine.layers.pooling import max_pooling
from askdx.engine.parameters import Weights, glorot
from askdx.engine.sparse import SparseRows, concatenate_ranges, lengths_to_offsets
from askdx.engine.types import Array
from askdx.models.common.evidence import Evidence
from askdx.models.common.text_features import Lexicon
from askdx.models.diagnosis.settings import DiagnosisSettings

SECOND_WINDOW = 3
SYMBOL_SCALE = 0.1


class Windows(NamedTuple):
    symbols: SparseRows  # (characters, window × alphabet): the multi-hot matrix
    pools: Array  # where each pool of characters starts
    places: SparseRows  # the second convolution's windows over the pools
    texts: Array  # where each text's pools start


@dataclass(frozen=True)
class CNN:
    settings: DiagnosisSettings
    lexicon: Lexicon
    name = "cnn"

    @property
    def width(self) -> int:
        return self.settings.second_filters

    def features(
        self, ops: Backend, w: Weights, windows: Windows
    ) -> tuple[Array, Callable[[Array], None]]:
        z_1, first_back = multi_hot_convolution(ops, w["cnn.W_1"], w["cnn.b_1"], windows.symbols)
        p_1, first_unpool = max_pooling(ops, windows.pools, z_1)
        z_2, second_back = convolution(ops, w["cnn.W_2"], w["cnn.b_2"], windows.places, p_1)
        d, second_unpool = max_pooling(ops, windows.texts, z_2)
        return d, lambda dd: first_back(first_unpool(second_back(second_unpool(dd))))

    def inputs(self, evidence: Evidence, keys: Array | None, padded: bool) -> Windows:
        s, characters = self.settings, evidence.characters
        lengths, ids = characters.lengths, self.lexicon.symbols(characters)
        pools = ceil_div(lengths, s.pool)
        firsts = np.repeat(lengths_to_offsets(lengths)[:-1], pools) + s.pool * concatenate_ranges(
            0 * pools, pools
        )
        # Padding is pools that have no rows and are in no text, and rows that are in no pool.
        all_pools = round_up_to_bucket(len(firsts)) if padded else len(firsts)
        rows = all_pools * s.pool if padded else len(ids)
        return Windows(
            build_multi_hot_windows(lengths, s.window, rows, ids, len(self.lexicon.alphabet) + 1),
            np.append(firsts, np.full(all_pools - len(firsts) + 1, len(ids))),
            build_window_indices(pools, SECOND_WINDOW, all_pools),
            lengths_to_offsets(pools),
        )

    def row_labels(self, names: list[str]) -> dict[str, list[Any]]:
        symbols = [*self.lexicon.alphabet.tolist(), None]
        return {"cnn.W_1": [*product(range(self.settings.window), symbols)]}

    def initial_weights(self, rng: np.random.Generator) -> dict[str, Array]:
        s, symbols = self.settings, len(self.lexicon.alphabet) + 1
        return {
            "cnn.W_1": rng.normal(0, SYMBOL_SCALE, (s.window * symbols, s.filters)),
            "cnn.b_1": np.zeros(s.filters),
            "cnn.W_2": glorot(rng, self.width, SECOND_WINDOW * s.filters),
            "cnn.b_2": np.zeros(self.width),
        }
