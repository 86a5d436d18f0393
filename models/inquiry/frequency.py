"""The two counting baselines.

The paper's (§V.B) ranks a disease's symptoms by count, whatever the patient has said. The fair
one skips what was given, and ranks by rate among the disease's cases that had not given it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from askdx.engine.layers.softmax import MASKED_LOGIT
from askdx.engine.types import Array
from askdx.models.common.cases import Cases
from askdx.models.common.counts import Counts
from askdx.models.inquiry.ranking import best_first

TIE_BREAK = 1e-3  # smoothing so slight that it only orders symptoms whose counts are equal
SMOOTHING = 10.0  # for perplexity, where nothing may be impossible


@dataclass(frozen=True)
class Frequency:
    counts: Counts
    fair: bool

    @cached_property
    def _overall_rates(self) -> Array:
        counts = self.counts
        if self.fair:
            return counts.compute_overall_rates()
        return counts.mentions / max(1, counts.cases.sum())

    @cached_property
    def _end_probability(self) -> float:
        total = self.counts.cases.sum()
        return (total + 1) / (total + self.counts.response[1].sum() + 2)

    def _scores(self, diseases: Array, smoothing: float) -> tuple[Array, Array]:
        """A row for each different disease, and each case's row."""
        counts, overall = self.counts, self._overall_rates
        distinct, places = np.unique(diseases, return_inverse=True)
        if self.fair:
            scores = counts.rates(distinct, smoothing, overall)
        else:
            scores = counts.table(counts.response, distinct) + np.float32(smoothing * overall)
        return scores * (counts.mentions > 0), places

    def questions(self, cases: Cases, k: int) -> Array:
        scores, rows = self._scores(cases.diseases, TIE_BREAK)
        scores[scores == 0] = MASKED_LOGIT
        if not self.fair:
            return best_first(scores, k)[rows]
        given = cases.given  # each disease's list is long enough to lose these
        listed = best_first(scores, k + given.lengths.max(initial=0))[rows]
        mention, place = (listed[given.owners] == given.ids[:, None]).nonzero()
        skipped = np.zeros(listed.shape, bool)
        skipped[given.owners[mention], place] = True
        return np.take_along_axis(listed, np.argsort(skipped, kind="stable")[:, :k], axis=1)

    def chances(self, cases: Cases) -> Array:
        scores, rows = self._scores(cases.diseases, SMOOTHING)
        rates = scores[rows]
        rates[cases.given.owners, cases.given.ids] = 0
        return rates if self.fair else rates / (self.counts.cases[cases.diseases, None] + SMOOTHING)

    def costs(self, cases: Cases) -> Array:
        """END has its overall rate at every step; symptoms share the rest by their scores."""
        cases, end = cases.within(len(self.counts.mentions)), self._end_probability
        scores, rows = self._scores(cases.diseases, SMOOTHING)
        given, response, owners = cases.given, cases.response, cases.response.owners
        chosen = scores[rows[owners], response.ids].astype(float)
        available = scores.sum(axis=1, dtype=float)[rows[owners]]
        if self.fair:  # less what the same case has given, or been asked before
            volunteered = scores[rows[given.owners], given.ids]
            available -= np.bincount(given.owners, volunteered, len(cases))[owners]
            before = np.cumsum(chosen) - chosen
            available -= before - before[response.starts[owners]]
        surprise = np.bincount(owners, -np.log((1 - end) * chosen / available), len(cases))
        return (surprise - np.log(end)) / (response.lengths + 1)
