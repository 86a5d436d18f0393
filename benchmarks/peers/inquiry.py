"""Paper 1's network. Sequences are packed, and E_S's product is taken once a case."""

from typing import Any

import torch
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence

from askdx.models.inquiry.batches import Batch
from askdx.models.inquiry.settings import InquirySettings
from benchmarks.peers.base import Peer

CELLS = {"lstm": torch.nn.LSTM, "rnn": torch.nn.RNN}


def _decoded(linear: Any, h: Any, x: Any, E_S: Any, owners: Any, w: Any) -> torch.Tensor:
    per_case = linear(E_S, w["W_as"], w["b_a"])
    a = torch.sigmoid(
        linear(h, w["W_ah"]) + linear(x, w["W_ax"]) + per_case.index_select(0, owners)
    )
    return torch.sigmoid(linear(a, w["W_da"], w["b_d"]))


class InquiryPeer(Peer):
    chunks = 0, 256, 1024
    alignments = False, True

    def build(self) -> None:
        self.cell = self.cells(CELLS[self.model.settings[InquirySettings].model], ["{}"])
        self.decoded = self.prepared(_decoded)

    def convert(self, batch: Batch) -> Any:
        given, packing = batch.stimulus, batch.packing
        arrays = (
            batch.inputs.indices,
            packing.sequence_indices.indices,
            given.indices,
            given.indptr[:-1],
        )
        return torch.tensor(packing.steps.batch_sizes), *map(self.tensor, arrays)

    def features(self, inputs: Any) -> torch.Tensor:
        counts, ids, owners, given, offsets = inputs
        x = F.embedding(ids, self.w["v"])
        E_S = F.embedding_bag(given, self.w["v"], offsets, mode="mean")
        return self.decoded(self.cell(PackedSequence(x, counts))[0].data, x, E_S, owners, self.w)
