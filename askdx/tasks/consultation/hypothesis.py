"""A trained diagnosis model of any kind as the path that reads a consultation's text."""

from collections.abc import Callable

import numpy as np

from askdx.data.cases.vocabulary import UNKNOWN_DISEASE, Vocabulary
from askdx.data.names import key_of
from askdx.devices import get_batch_multiplier
from askdx.engine.types import Array
from askdx.models.common.cases import Cases, Mentions
from askdx.models.common.evidence import worded
from askdx.tasks.diagnosis.model import Diagnoser

LEAST_PROBABILITY = 1e-9
CASES_AT_ONCE = 250


def map_disease_ids(hypothesis: Diagnoser, vocabulary: Vocabulary) -> Array:
    """Return the id in `hypothesis` of each of `vocabulary`'s diseases, or UNKNOWN_DISEASE."""
    ids = hypothesis.vocabulary.disease_ids
    return np.array([ids.get(key_of(name), UNKNOWN_DISEASE) for name in vocabulary.diseases])


def hypothesis_logits(
    hypothesis: Diagnoser, vocabulary: Vocabulary, backend: str
) -> Callable[[Cases], Array]:
    """(1, cases, diseases), from the text with the confirmed symptoms appended, as in §V.F.

    Where it has nothing to go on, or lacks a disease, it favours none.
    """
    reader, disease_ids = hypothesis.to_device(backend), map_disease_ids(hypothesis, vocabulary)
    classify, known = reader.classifier(backend), disease_ids != UNKNOWN_DISEASE

    def logits(cases: Cases) -> Array:
        if len(cases) > CASES_AT_ONCE * get_batch_multiplier(backend):
            halves = np.array_split(np.arange(len(cases)), 2)
            return np.hstack([logits(cases.take(half)) for half in halves])
        texts = np.array(worded(cases, vocabulary.names), object)
        heard = reader.listener.opening(
            Cases.of(0 * cases.diseases, Mentions.none(len(cases)), texts=texts)
        )
        log_p = np.log(classify(heard)[:, disease_ids] + LEAST_PROBABILITY)
        log_p -= log_p[:, known].mean(axis=1, keepdims=True)
        return (log_p * known * texts.astype(bool)[:, None])[None]

    return logits
