"""P(complaint | diagnosis): the language model, adapted by each diagnosis's own n-gram counts.

With q the language model's probability of a character, p_1 = q, and for n = 2 to 6

    p_n = (count_d(context and character) + α p_n-1) / (count_d(context) + α).

The character's probability is λ q + (1 - λ) p_6. So the LSTM reads a complaint once for all
diagnoses, and every character is evidence, however long the complaint is.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from askdx.engine.sparse import concatenate_ranges
from askdx.engine.types import Array
from askdx.models.char_lm.alphabet import Alphabet
from askdx.models.char_lm.kneser_ney import ngram_hashes

ORDER, ALPHA, LAMBDA = 6, 10.0, 0.3
DISEASE_BITS = 16
# Ids of no symbol. They differ, so that it makes no difference which word a complaint begins with.
COUNTED_PAD, SCORED_PAD = 1 << 20, 1 << 21
MOST_COUNTED, SCORES_AT_ONCE = 10_000_000, 1_000_000


def _hashes(texts: Sequence[Array], pad: int, alphabet: Alphabet) -> Array:
    """(ORDER, places): of the n-grams that end just before each text, and at each character."""
    padding, lengths = (
        np.append([pad] * (ORDER - 1), alphabet.encode(" ")),
        np.array([*map(len, texts)]),
    )
    ids = np.concatenate([part for text in texts for part in (padding, text)]).astype(int)
    places = concatenate_ranges(np.cumsum(lengths + ORDER) - lengths - 1, lengths + 1)
    hashes = np.array([ngrams[places] for _, ngrams in ngram_hashes(ids, ORDER)])
    return hashes >> DISEASE_BITS << DISEASE_BITS


class Adaptation(NamedTuple):
    keys: Array  # an n-gram's hash, then a disease
    counts: Array

    @classmethod
    def of(cls, texts: Sequence[Array], diseases: Array, alphabet: Alphabet) -> "Adaptation":
        stride = 1 + sum(map(len, texts)) // MOST_COUNTED
        ended = [np.append(text, alphabet.start) for text in texts[::stride]]
        owners = np.repeat(diseases[::stride], [len(text) + 1 for text in ended])
        keys, counts = np.unique(
            _hashes(ended, COUNTED_PAD, alphabet) | owners.astype(np.uint64), return_counts=True
        )
        return cls(keys, counts.astype(np.float32))

    def _by_disease(self, hashes: Array, diseases: int) -> Array:
        distinct, places = np.unique(hashes, return_inverse=True)
        firsts, ends = np.searchsorted(self.keys, [distinct, distinct + diseases])
        found, table = (
            concatenate_ranges(firsts, ends - firsts),
            np.zeros((len(distinct), diseases), np.float32),
        )
        rows = np.repeat(np.arange(len(distinct)), ends - firsts)
        table[rows, self.keys[found] % (1 << DISEASE_BITS)] = self.counts[found]
        return table[places]

    def log_likelihoods(
        self, texts: Sequence[Array], log_q: Array, diseases: int, alphabet: Alphabet
    ) -> Array:
        """(texts, diseases), from the language model's log P of their characters, end to end."""
        lengths, hashes = np.array([*map(len, texts)]), _hashes(texts, SCORED_PAD, alphabet)
        owners = np.repeat(np.arange(len(texts)), lengths)
        places = np.arange(len(owners)) + owners + 1
        sums, size = np.zeros((len(texts), diseases)), max(SCORES_AT_ONCE // diseases, 1)
        for part in (slice(first, first + size) for first in range(0, len(places), size)):
            p = q = np.exp(np.maximum(log_q[part], -60), dtype=np.float32)[:, None]
            for contexts, ngrams in pairwise(hashes):
                seen = self._by_disease(ngrams[places[part]], diseases)
                p = (seen + ALPHA * p) / (
                    self._by_disease(contexts[places[part] - 1], diseases) + ALPHA
                )
            present, firsts = np.unique(owners[part], return_index=True)
            sums[present] += np.add.reduceat(
                np.log(LAMBDA * q + (1 - LAMBDA) * p), firsts, dtype=float
            )
        return sums
