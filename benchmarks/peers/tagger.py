"""The tagger, both ways, on frozen word vectors."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence

from askdx.models.tagger.batches import Batch
from benchmarks.peers.base import Peer


class TaggerPeer(Peer):
    paddings = False, True

    def build(self) -> None:
        network, LSTM = self.model.network, torch.nn.LSTM
        layers = range(1, network.settings.layers + 1)
        names = [[f"{{}}.{n}.{way}" for way in network.directions] for n in layers]
        if self.variant.padded:  # padding must come last in both directions, so each is apart
            self.layers = [[self.cells(LSTM, [name]) for name in pair] for pair in names]
        else:
            options = {"num_layers": len(layers), "bidirectional": True}
            self.lstm = self.cells(LSTM, np.ravel(names).tolist(), **options)

    def convert(self, batch: Batch) -> Any:
        words, counts = batch.words, batch.packing.steps.batch_sizes
        sentences = counts[0]
        places = (
            np.repeat(np.arange(len(counts)), counts) * sentences
            + batch.packing.sequence_indices.indices
        )
        rows, mirror = np.zeros(len(counts) * sentences, int), np.arange(len(counts) * sentences)
        rows[places], mirror[places] = np.arange(len(places)), places[batch.reversal.indices]
        arrays = words.indices, words.indptr[:-1], rows, mirror, places
        return torch.tensor(counts), *map(self.tensor, arrays)

    def features(self, inputs: Any) -> torch.Tensor:
        counts, words, offsets, rows, mirror, places = inputs
        x = F.embedding_bag(words, self.w["words"], offsets, mode="sum")
        if not self.variant.padded and len(rows) == len(x):  # equal lengths need no packing
            return self.lstm(x.unflatten(0, (len(counts), -1)))[0].flatten(0, 1)
        if not self.variant.padded:
            return self.lstm(PackedSequence(x, counts))[0].data

        def read(lstm: Any, x: Any) -> torch.Tensor:
            return lstm(x.unflatten(0, (len(counts), -1)))[0].flatten(0, 1)

        x = x[rows]
        for forwards, backwards in self.layers:
            mirrored = read(backwards, x.index_select(0, mirror)).index_select(0, mirror)
            x = torch.cat([read(forwards, x), mirrored], 1)
        return x.index_select(0, places)
