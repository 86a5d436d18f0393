"""Naive Bayes from the counts: the diagnosis path that needs no training.

Given a disease, each symptom is volunteered or not. If not, and it is asked about, the record has
a yes, a no, an unknown, or nothing. What a patient says where the record would have nothing is a
matter of manner, which the answers themselves reveal, so the likelihood sums over a few manners.
"""

from functools import cached_property

import numpy as np

from askdx.engine.types import Array
from askdx.models.common.cases import Cases, Mentions
from askdx.models.common.counts import Counts
from askdx.models.common.row_cache import LazyRows

RATE_SMOOTHING, KIND_SMOOTHING = 5.0, 10.0


def _manner(denying: float, doubting: float) -> Array:
    """P(answer | record), for a patient who so often denies the unrecorded, and doubts anything."""
    frank = np.array([[1, 0, 0, 0], [0, 1, 0, denying], [0, 0, 1, 1 - denying]])
    return (1 - doubting) * frank + doubting * np.array([[0], [0], [1]])


# The second is most like real people: they say no, and their "unsure" tells next to nothing.
MANNERS = np.array([_manner(1, 0.002), _manner(1, 0.15), _manner(0, 0.002), _manner(0.5, 0.002)])
MANNER_SHARES = np.array([0.25, 0.4, 0.25, 0.1])


def _sums(mentions: Mentions, terms: Array) -> Array:
    """Over each case's mentions."""
    running = np.zeros((len(terms) + 1, *terms.shape[1:]))
    np.cumsum(terms, axis=0, out=running[1:])
    return running[mentions.starts[1:]] - running[mentions.starts[:-1]]


class Bayes:
    def __init__(self, counts: Counts) -> None:
        self.counts = counts
        self._odds = LazyRows(self._odds_of)

    def _odds_of(self, symptoms: Array) -> Array:
        """(symptoms, 7, diseases): three ways to be given and four records, over P(not given).

        How often a symptom comes up at all, and how, are each smoothed towards all diseases.
        """
        found, cases = self.counts.by_symptom(symptoms), self.counts.cases
        overall = (found.sum(axis=2, keepdims=True) + 0.1) / (cases.sum() + 0.7)
        mentions, usual = found.sum(axis=1, keepdims=True), overall.sum(axis=1, keepdims=True)
        rates = (mentions + RATE_SMOOTHING * usual) / (cases + RATE_SMOOTHING)
        kinds = rates * (found + KIND_SMOOTHING * overall / usual) / (mentions + KIND_SMOOTHING)
        withheld = 1 - kinds[:, :3].sum(axis=1, keepdims=True)
        return np.concatenate([kinds, 1 - rates], axis=1) / withheld

    def records(self, symptoms: Array) -> Array:
        """(symptoms, 4, diseases): P of yes, no, unknown and nothing, if it was not given."""
        return self._odds[symptoms][:, 3:]

    @cached_property
    def _silence(self) -> Array:
        """For each disease, log P of itself and of nothing being volunteered, less a constant."""
        symptoms = np.flatnonzero(self.counts.mentions)
        parts = np.array_split(symptoms, 1 + len(symptoms) * len(self.counts.cases) // 500_000)
        losses = (np.log1p(self._odds_of(part)[:, :3].sum(axis=1)).sum(axis=0) for part in parts)
        return np.log(self.counts.cases + 0.5) - sum(losses)

    def _joint(self, cases: Cases) -> Array:
        """(cases, manners, diseases): log P of those two and of the evidence."""
        given, asked = cases.given, cases.response
        volunteered = self._odds[given.ids][np.arange(len(given.ids)), given.answers]
        replies = MANNERS.transpose(1, 0, 2)[asked.answers] @ self.records(asked.ids)
        z = self._silence + _sums(given, np.log(volunteered))
        return z[:, None] + np.log(MANNER_SHARES)[:, None] + _sums(asked, np.log(replies))

    def logits(self, cases: Cases) -> Array:
        return np.logaddexp.reduce(self._joint(cases), axis=1)

    def manners(self, cases: Cases) -> Array:
        """(cases, 3, 4): each patient's expected P(answer | record), from the answers so far."""
        z = self._joint(cases)
        shares = np.exp(z - z.max(axis=(1, 2), keepdims=True)).sum(axis=2)
        return np.tensordot(shares / shares.sum(axis=1, keepdims=True), MANNERS, 1)
