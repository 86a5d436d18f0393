"""What to ask next, from the evidence so far and each disease's probability."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from askdx.engine.layers.softmax import MASKED_LOGIT
from askdx.engine.sparse import lengths_to_offsets
from askdx.engine.types import Array
from askdx.models.common.cases import Cases
from askdx.models.common.counts import Counts
from askdx.models.diagnosis.naive_bayes import Bayes
from askdx.models.inquiry.decoding import Inquiry
from askdx.models.inquiry.ranking import NOTHING, best_first, rule_out

MOST_HYPOTHESES = 12
LEAST_ODDS = 0.02  # of a hypothesis that is weighed, against the likeliest
CANDIDATES = 32
# When stopping is advised.
CONFIDENT, LEAST_GAIN, LEAST_EVIDENCE, ENOUGH_QUESTIONS = 0.9, 0.005, 3, 20


class Choice(NamedTuple):
    questions: Array  # NOTHING where no symptom is left
    gains: Array | None = None  # the largest gain that any question offers


Policy: TypeAlias = Callable[[Cases, Array], Choice]


def one_hypothesis(inquiry: Inquiry, so_far: Cases, p: Array) -> Choice:
    """The paper's (§V.F): the likeliest disease's likeliest symptom that has not come up."""
    chances = inquiry.chances(Cases.of(p.argmax(axis=1), so_far.heard))
    return Choice(np.where(chances.any(axis=1), chances.argmax(axis=1), NOTHING))


def most_asked(counts: Counts, so_far: Cases, p: Array) -> Choice:
    """A baseline that asks everyone the same."""
    scores = np.tile(
        np.where(counts.mentions, counts.totals(counts.response), MASKED_LOGIT), (len(p), 1)
    )
    rule_out(scores, so_far.said)
    return Choice(best_first(scores, 1)[:, 0])


@dataclass(frozen=True)
class Separating:
    """Asks what a doctor would, over all likely diseases, and prefers what tells them apart.

    A symptom scores its chance of being asked, plus a multiple of its gain: how much its answer is
    expected to concentrate the diseases' probabilities, measured by Σ p_d².
    """

    inquiry: Inquiry
    bayes: Bayes
    gain_weight: float

    def __call__(self, so_far: Cases, p: Array) -> Choice:
        likeliest = np.argsort(-p, axis=1, kind="stable")[:, :MOST_HYPOTHESES]
        p = np.take_along_axis(p, likeliest, axis=1)
        p = p * (p >= LEAST_ODDS * p[:, :1])
        case, rank = p.nonzero()
        diseases, weights = likeliest[case, rank], p[case, rank] / p.sum(axis=1)[case]
        firsts = lengths_to_offsets(np.bincount(case))[:-1]

        def expected(values: Array) -> Array:
            return np.add.reduceat((weights * values.T).T, firsts)

        chances = self.inquiry.chances(Cases.of(diseases, so_far.heard.take(case)))
        likelihoods = expected(chances)
        count, rows = min(CANDIDATES, chances.shape[1]), np.arange(len(p))
        candidates = np.argpartition(-likelihoods, count - 1, axis=1)[:, :count]
        symptoms, places = np.unique(candidates, return_inverse=True)
        records = self.bayes.records(symptoms)[places[case], :, diseases[:, None]]
        q = records @ self.bayes.manners(so_far)[case].transpose(0, 2, 1)
        # With q_da = P(answer a | d), the expected Σ p_d² afterwards is Σ_a Σ_d (p_d q_da)² / P(a).
        after = (expected(weights[:, None, None] * q * q) / expected(q)).sum(axis=2)
        gains = after - expected(weights)[:, None]
        likelihoods = likelihoods[rows[:, None], candidates]
        scores = np.where(likelihoods > 0, likelihoods + self.gain_weight * gains, MASKED_LOGIT)
        best = candidates[rows, scores.argmax(axis=1)]
        return Choice(
            np.where(likelihoods.any(axis=1), best, NOTHING),
            (gains * (likelihoods > 0)).max(axis=1),
        )


def should_stop(so_far: Cases, p: Array, choice: Choice) -> Array:
    """Whether one disease stands out, or more questions are unlikely to tell much."""
    settled = (p.max(axis=1) >= CONFIDENT) | (so_far.asked.lengths >= ENOUGH_QUESTIONS)
    if choice.gains is not None:
        settled |= choice.gains < LEAST_GAIN
    informed = so_far.said.lengths >= LEAST_EVIDENCE
    return (settled & informed) | (choice.questions == NOTHING)
