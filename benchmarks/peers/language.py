"""The character model: one call of PyTorch's stacked LSTM, which oneDNN or cuDNN runs."""

from typing import Any

import torch
from torch.nn import functional as F

from askdx.models.char_lm.network import Batch
from askdx.models.char_lm.settings import LanguageSettings
from benchmarks.peers.base import Peer


class LanguagePeer(Peer):
    output = "W_yh", "b_y"

    def build(self) -> None:
        layers = self.model.settings[LanguageSettings].layers
        names = [f"{n}.{{}}" for n in range(layers)]
        self.lstm, self.state = self.cells(torch.nn.LSTM, names, num_layers=layers), None

    def convert(self, batch: Batch) -> Any:
        return self.tensor(batch.inputs.indices.reshape(-1, batch.streams.row_count))

    def features(self, inputs: Any) -> torch.Tensor:
        h, state = self.lstm(F.embedding(inputs, self.w["v"]), self.state)
        self.state = tuple(part.detach() for part in state)
        return h.flatten(0, 1)
