"""How often each symptom goes with each disease: the baselines' knowledge, and the LSTM's prior."""

from typing import NamedTuple

import numpy as np

from askdx.engine.sparse import concatenate_ranges
from askdx.engine.types import Array
from askdx.models.common.cases import Cases

KINDS = 6  # a symptom is given with one of three answers, or asked with one
FIRST_ASKED_KIND = 3


def _tally(keys: Array) -> Array:
    return np.stack(np.unique(keys, return_counts=True), dtype=np.int64)


def _sum_by_key(keys: Array, counts: Array) -> Array:
    distinct, indices = np.unique(keys, return_inverse=True)
    return np.stack([distinct, np.bincount(indices, counts).astype(np.int64)])


def _dense_rows(tally: Array, rows: Array, width: int) -> Array:
    firsts = rows.astype(np.int64) * width
    starts, ends = np.searchsorted(tally[0], [firsts, firsts + width])
    keys, counts = tally[:, concatenate_ranges(starts, ends - starts)]
    table = np.zeros((len(rows), width), np.float32)
    table[np.repeat(np.arange(len(rows)), ends - starts), keys % width] = counts
    return table


class Counts(NamedTuple):
    """Each tally is a row of keys over a row of counts, since most pairs never occur."""

    cases: Array  # of each disease
    mentions: Array  # of each entity as a symptom, in the cases that the vocabulary came from
    given: Array  # by disease * entities + symptom
    response: Array  # likewise
    answers: Array  # by (symptom * KINDS + kind) * diseases + disease

    @classmethod
    def of(cls, cases: Cases, diseases: int, entities: int, *more: Cases) -> "Counts":
        parts = [part.within(entities) for part in (cases, *more)]

        # 32-bit keys sort twice as fast.
        dtype = np.int32 if entities * KINDS * diseases <= np.iinfo(np.int32).max else np.int64
        keys = [
            (side.ids.astype(dtype) * KINDS + (side.answers + first_kind)) * diseases
            + np.repeat(part.diseases.astype(dtype), side.lengths)
            for part in parts
            for side, first_kind in ((part.given, 0), (part.response, FIRST_ASKED_KIND))
        ]
        answers = _tally(np.concatenate(keys))

        # The other two tallies are sums over this one, which is far shorter than the mentions.
        symptom_kinds, disease_ids = np.divmod(answers[0], diseases)
        symptoms, kinds = np.divmod(symptom_kinds, KINDS)
        pairs, is_given = disease_ids * entities + symptoms, kinds < FIRST_ASKED_KIND
        return cls(
            np.bincount(np.concatenate([part.diseases for part in parts]), minlength=diseases),
            np.bincount(np.append(cases.given.ids, cases.asked.ids), minlength=entities),
            _sum_by_key(pairs[is_given], answers[1, is_given]),
            _sum_by_key(pairs[~is_given], answers[1, ~is_given]),
            answers,
        )

    def totals(self, tally: Array) -> Array:
        """A tally's sum over the diseases."""
        return np.bincount(tally[0] % len(self.mentions), tally[1], len(self.mentions))

    def table(self, tally: Array, diseases: Array) -> Array:
        """A tally's rows for these diseases, as a dense matrix."""
        return _dense_rows(tally, diseases, len(self.mentions))

    def compute_overall_rates(self) -> Array:
        """Return `rates` over all diseases together. It reads both tallies in full."""
        return (self.totals(self.response) + 0.5) / (self.cases.sum() - self.totals(self.given) + 1)

    def rates(self, diseases: Array, smoothing: float, overall: Array | None = None) -> Array:
        """How often each symptom is asked, among a disease's cases that had not given it.

        Each disease gets `smoothing` more cases at the `overall` rates, so none is zero.
        """
        overall = self.compute_overall_rates() if overall is None else overall
        rates, chances = self.table(self.response, diseases), self.table(self.given, diseases)
        np.subtract(self.cases[diseases, None], chances, out=chances)
        chances += smoothing
        rates += smoothing * overall
        rates /= chances
        return rates

    def volunteered(self, answer: int) -> Array:
        """How often each symptom was given with this answer."""
        symptoms, kinds = np.divmod(self.answers[0] // len(self.cases), KINDS)
        return np.bincount(symptoms, self.answers[1] * (kinds == answer), len(self.mentions))

    def by_symptom(self, symptoms: Array) -> Array:
        """(symptoms, KINDS, diseases)"""
        shape = KINDS, len(self.cases)
        return _dense_rows(self.answers, symptoms, KINDS * len(self.cases)).reshape(-1, *shape)
