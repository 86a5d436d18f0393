"""What users ask of a trained model, in PyTorch. Each is given ids, and so reads no text."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from askdx.models.inquiry.batches import stimulus
from benchmarks.peers.base import Peer

CASES_AT_ONCE = 256


def questions(peer: Any, cases: Any, k: int) -> np.ndarray:
    """Greedy decoding, a batch of cases at a time."""
    network, w, found = peer.model.inquiry_network, peer.w, []
    askable = np.append(peer.model.counts.mentions[: network.entities] > 0, False)
    b_y, linear = w["b_y"].masked_fill(~torch.tensor(askable), -torch.inf), peer.linear
    for first in range(0, len(cases), CASES_AT_ONCE):
        part = cases.take(np.arange(first, min(first + CASES_AT_ONCE, len(cases))))
        given = part.within(network.entities).given
        bags = stimulus(network.settings, network.sizes, given)
        E_S = F.embedding_bag(torch.tensor(bags.indices), w["v"], torch.tensor(bags.indptr[:-1]))
        per_case, state = linear(E_S, w["W_as"], w["b_a"]), None
        said = torch.tensor(given.owners), torch.tensor(given.ids).long()
        r, asked = torch.tensor(part.diseases), torch.empty(len(part), k, dtype=torch.long)
        for t in range(k):
            x = w["v"][r]
            h, state = peer.cell(x[None], state)
            a = torch.sigmoid(linear(h[0], w["W_ah"]) + linear(x, w["W_ax"]) + per_case)
            z = linear(torch.sigmoid(linear(a, w["W_da"], w["b_d"])), w["W_yd"], b_y)
            z[said] = -torch.inf
            r = asked[:, t] = z.scatter_(1, asked[:, :t], -torch.inf).max(1).indices
        found.append(asked.numpy())
    return np.concatenate(found)


def logits(peer: Peer, inputs: Any) -> torch.Tensor:
    return peer.linear(peer.features(inputs), *(peer.w[name] for name in peer.output))


def best(peer: Peer, batch: Any) -> np.ndarray:
    """Each complaint's likeliest disease, or each token's likeliest tag."""
    return logits(peer, peer.convert(batch)).argmax(1).numpy()


def log_probability(peer: Any, ids: np.ndarray) -> float:
    """Of all but the first."""
    peer.state, text = None, torch.tensor(ids).long()
    return -float(F.cross_entropy(logits(peer, text[:-1, None]), text[1:], reduction="sum"))


def sample(peer: Any, first: int, length: int, temperature: float = 0.8) -> list[int]:
    peer.state, symbol, symbols = None, torch.tensor([[first]]), []
    for _ in range(length):
        symbol = torch.multinomial((logits(peer, symbol) / temperature).softmax(1), 1)
        symbols.append(int(symbol))
    return symbols
