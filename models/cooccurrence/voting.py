"""Scores diagnoses by the votes of each symptom's nearest entries (§3.4).

An entry gives each of its diagnoses count × cosine^sharpness. The paper adds the votes up. The
default divides each symptom's by their total, and pools three paths: the sum of those shares,
their product as in naive Bayes, and how common each diagnosis is.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from askdx.engine.sparse import concatenate_ranges
from askdx.engine.types import Array
from askdx.models.cooccurrence.settings import CooccurrenceSettings
from askdx.models.cooccurrence.table import Bag, Table, end_to_end

NUMBERS_AT_ONCE = 4_000_000
# In votes and in multiples of the prior: what a diagnosis gets that no entry names.
SUM_FLOOR, PRODUCT_FLOOR = 0.03, 0.3


def weighted(vectors: Array, frequencies: Array) -> Array:
    """Centred, or all cosines would be high, and weighed by the share of texts with each word."""
    return (vectors - vectors.mean(axis=0)) * -np.log(frequencies)[:, None]


def directions(vectors: Array, starts: Array, words: Array) -> Array:
    """Each phrase's sum of word vectors, with length 1. No phrase is empty."""
    sums = np.zeros((len(starts) - 1, vectors.shape[1]), vectors.dtype)
    lengths = np.diff(starts)
    phrases = np.arange(len(sums))
    for place in range(lengths.max(initial=0)):  # so no array has a row for every word
        phrases = phrases[lengths[phrases] > place]
        sums[phrases] += vectors[words[starts[phrases] + place]]
    return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)


class Votes(NamedTuple):
    """One for each symptom, each of its nearest entries, and each diagnosis of that entry."""

    symptoms: Array
    entries: Array
    cosines: Array
    diseases: Array
    counts: Array
    weights: Array


@dataclass(frozen=True)
class Voting:
    settings: CooccurrenceSettings
    vectors: Array  # (words, size)
    table: Table
    cases: Array  # of each diagnosis

    @cached_property
    def _entries(self) -> Array:
        return directions(self.vectors, self.table.word_starts, self.table.words)

    def _nearest(self, bags: Sequence[Bag]) -> tuple[Array, Array, Array]:
        """The symptom, the entry and the cosine of each near pair that is at all alike."""
        cosines = directions(self.vectors, *end_to_end(bags)) @ self._entries.T
        k = min(self.settings.neighbours, len(self._entries))
        entries = np.argpartition(cosines, -k, axis=1)[:, -k:].ravel()
        symptoms = np.repeat(np.arange(len(bags)), k)
        near = np.minimum(cosines[symptoms, entries], 1).astype(float)
        return symptoms[near > 0], entries[near > 0], near[near > 0]

    def votes(self, bags: Sequence[Bag]) -> Iterator[Votes]:
        """For a few of the symptoms at a time."""
        table, settings = self.table, self.settings
        work = max(len(self._entries), settings.neighbours * len(self.cases))
        step = max(NUMBERS_AT_ONCE // work, 1)
        for first in range(0, len(bags), step):
            near = self._nearest(bags[first : first + step])
            firsts = table.starts[near[1]]
            lengths = table.starts[near[1] + 1] - firsts
            symptoms, entries, cosines = (np.repeat(array, lengths) for array in near)
            cells = concatenate_ranges(firsts, lengths)
            diseases, counts = table.diseases[cells], table.counts[cells]
            weights = counts * cosines**settings.sharpness
            if settings.voting == "pooled":
                weights /= np.bincount(symptoms, weights)[symptoms] + 1e-300
            yield Votes(first + symptoms, entries, cosines, diseases, counts, weights)

    def logits(self, complaints: Sequence[Sequence[Bag]]) -> Array:
        """From each complaint's symptoms, to (paths, complaints, diseases)."""
        lengths = np.array([*map(len, complaints)], int)
        prior = np.maximum(self.cases, 1) / self.cases.sum()
        owners = np.repeat(np.arange(len(complaints)), lengths)
        sums, products = np.zeros((2, len(complaints), len(prior)))
        for votes in self.votes([bag for bags in complaints for bag in bags]):
            pairs, places = np.unique(
                votes.symptoms * len(prior) + votes.diseases, return_inverse=True
            )
            symptoms, diseases = np.divmod(pairs, len(prior))
            totals, cells = np.bincount(places, votes.weights), (owners[symptoms], diseases)
            np.add.at(sums, cells, totals)
            np.add.at(products, cells, np.log1p(totals / (PRODUCT_FLOOR * prior[diseases])))
        sums = np.log(sums + SUM_FLOOR * prior)
        if self.settings.voting == "sum":
            return sums[None]
        # One patient's symptoms are far from independent, so their evidence grows as a root.
        products /= np.sqrt(np.maximum(lengths, 1))[:, None]
        return np.array([sums, products, np.broadcast_to(np.log(prior), sums.shape)])
