"""The baseline: a character n-gram model with interpolated, modified Kneser-Ney smoothing."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from askdx.engine.random import fold_in
from askdx.engine.types import Array
from askdx.models.common.text_features import places_in


def ngram_hashes(ids: Array, order: int) -> Iterator[tuple[Array, Array]]:
    """For n = 1 to `order`, and each place: a hash of the n - 1 symbols before it, and with it."""
    contexts = np.zeros(len(ids), np.uint64)
    for _ in range(order):
        ngrams = fold_in(contexts, ids)
        yield contexts, ngrams
        contexts = np.roll(ngrams, 1)


class Order(NamedTuple):
    """P(symbol | context) = own + weight × the next lower order's."""

    ngrams: Array
    own: Array  # with a last entry for an unseen n-gram
    contexts: Array
    weights: Array  # likewise


def _discounts(counts: Array) -> Array:
    """Chen and Goodman's estimates, for counts of one, two, and three or more."""
    n = np.bincount(np.minimum(counts, 5), minlength=6)[1:5] + 1
    k = np.arange(1, 4)
    estimates = k - (k + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:-1]
    return estimates.clip(0.05, k)[np.minimum(counts, 3) - 1]


class KneserNey:
    def __init__(self, ids: Array, symbols: int, order: int) -> None:
        self.symbols, self.orders = symbols, list[Order]()
        counted = np.arange(len(ids))
        for all_contexts, all_ngrams in reversed([*ngram_hashes(ids, order)]):
            ngrams, firsts, counts = np.unique(all_ngrams[counted], True, return_counts=True)
            counted = counted[firsts]  # so that a lower order counts different longer n-grams
            contexts, owners = np.unique(all_contexts[counted], return_inverse=True)
            discounts, totals = _discounts(counts), np.bincount(owners, counts)
            own, weights = (
                (counts - discounts) / totals[owners],
                np.bincount(owners, discounts) / totals,
            )
            self.orders.insert(0, Order(ngrams, np.append(own, 0), contexts, np.append(weights, 1)))

    def log_probabilities(self, ids: Array) -> Array:
        p = np.full(len(ids), 1 / self.symbols)
        for order, (contexts, ngrams) in zip(
            self.orders, ngram_hashes(ids, len(self.orders)), strict=True
        ):
            own = order.own[places_in(order.ngrams, ngrams)]
            p = own + order.weights[places_in(order.contexts, contexts)] * p
        return np.log(p)
