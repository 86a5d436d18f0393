"""The diagnosis CNN, with our own shortcut: the first convolution is a sum of rows.

Its texts lie end to end. Padded, they are whole pools, whose sums and maxima Inductor can fuse.
"""

from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from askdx.engine.layers.softmax import MASKED_LOGIT
from askdx.engine.sparse import SparseRows
from askdx.models.diagnosis.network import Batch
from askdx.models.diagnosis.settings import DiagnosisSettings
from benchmarks.peers.base import Peer


def _spans(starts: np.ndarray, ids: np.ndarray, width: int) -> np.ndarray:
    """(spans, width): each span's ids, then -1."""
    places = starts[:-1, None] + np.arange(width)
    return np.where(places < starts[1:, None], ids.take(places, mode="clip"), -1)


def _dense(sparse: SparseRows, width: int) -> np.ndarray:
    return _spans(sparse.indptr, sparse.indices, width)


def _span_maxima(x: Any, starts: Any) -> torch.Tensor:
    return F.embedding_bag(torch.arange(len(x), device=x.device), x, starts, mode="max")


def _first_packed(_: Any, W: Any, b: Any, symbols: Any, offsets: Any, pools: Any) -> torch.Tensor:
    return F.relu(_span_maxima(F.embedding_bag(symbols, W, offsets, mode="sum"), pools) + b)


def _first_padded(_: Any, W: Any, b: Any, symbols: Any, padding: Any) -> torch.Tensor:
    z = F.embedding(symbols, F.pad(W, (0, 0, 0, 1))).sum(2) + padding
    return F.relu(z.max(1).values + b)


def _second(linear: Any, W: Any, b: Any, p: Any, places: Any, texts: Any) -> torch.Tensor:
    windows = F.pad(p, (0, 0, 0, 1)).index_select(0, places).view(len(p), -1)
    return F.relu(_span_maxima(linear(windows, W, b).float(), texts))


class CnnPeer(Peer):
    output = "cnn.W_yd", "cnn.b_y"
    paddings = False, True

    def build(self) -> None:
        self.first = self.prepared(_first_padded if self.variant.padded else _first_packed)
        self.second = self.prepared(_second)

    def convert(self, batch: Batch) -> Any:
        symbols, pools, places, texts = batch.inputs[0]
        first = symbols.indices, symbols.indptr[:-1], pools[:-1]
        if self.variant.padded:
            settings = self.model.settings[DiagnosisSettings]
            rows = _spans(pools, np.arange(symbols.row_count), settings.pool)
            padding = np.float32(MASKED_LOGIT) * (rows < 0)[..., None]
            first = _dense(symbols, settings.window)[rows] % (symbols.column_count + 1), padding
        second = _dense(places, 1).ravel() % (places.column_count + 1), texts[:-1]
        mask = self.fixed["cnn.masks"][batch.picks.indices] if batch.picks else 1.0
        return [*map(self.tensor, first)], [*map(self.tensor, second)], self.tensor(mask)

    def features(self, inputs: Any) -> torch.Tensor:
        (first, second, mask), w = inputs, self.w
        p = self.first(w["cnn.W_1"], w["cnn.b_1"], *first)
        return self.second(w["cnn.W_2"], w["cnn.b_2"], p, *second) * mask
