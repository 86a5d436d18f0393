"""Each whole network as a problem for the gradient checker: from cases to their cost."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from askdx.engine.averaging import Objective
from askdx.engine.backends import Backend
from askdx.engine.layer_checks import Draw, GradientTestCase
from askdx.engine.sparse import lengths_to_offsets
from askdx.engine.types import Array
from askdx.models.char_lm import gradient_cases as language
from askdx.models.common.cases import Cases, Mentions
from askdx.models.common.counts import Counts
from askdx.models.common.gradient_case import objective_problem, random_weights
from askdx.models.common.text_features import Lexicon
from askdx.models.consultation.augmentation import Rehearsal
from askdx.models.consultation.network import Consultation
from askdx.models.diagnosis.network import DiagnosisNetwork
from askdx.models.diagnosis.settings import DiagnosisSettings
from askdx.models.inquiry.network import AugmentedNetwork
from askdx.models.inquiry.settings import PAPER, InquirySettings
from askdx.models.tagger import gradient_cases as tagging

DISEASES = 2
PAPER_SETTINGS = InquirySettings(
    **{field.name: PAPER[field.name] for field in fields(InquirySettings) if field.name in PAPER}
)


def tiny_network(settings: InquirySettings, draw: Draw) -> tuple[AugmentedNetwork, Cases]:
    """A network, and cases whose responses have the draw's lengths. Symptoms recur between them."""
    (N, L_h, L_a), rng, count = draw.sizes, draw.rng, len(draw.lengths)
    sizes = {"vector_size": N, "recurrent_size": L_h, "augmented_size": L_a, "decoding_size": 2}
    entities = max(draw.lengths) + 3
    orders = [rng.permutation(entities) for _ in range(count)]

    def mentions(lists: list[Array]) -> Mentions:
        ids = np.concatenate(lists)
        return Mentions(
            lengths_to_offsets(np.array([*map(len, lists)])), ids, rng.integers(3, size=len(ids))
        )

    given = mentions([order[: (case + 2) % 3] for case, order in enumerate(orders)])
    given.answers[0] = 0  # at least one is confirmed, so that E_S is not always zero
    asked = mentions([order[2 : 2 + T] for order, T in zip(orders, draw.lengths, strict=True)])
    cases = Cases(rng.integers(DISEASES, size=count), given, asked, np.zeros(draw.row_count, bool))
    return AugmentedNetwork(replace(settings, **sizes), DISEASES, entities), cases  # type: ignore[arg-type]


def _problem(
    ops: Backend,
    draw: Draw,
    networks: list[Any],
    objective: Objective,
    cases: Cases,
    **weights: Array,
) -> GradientTestCase:
    counts = Counts.of(cases, DISEASES, max(draw.lengths) + 3)
    each = [network.constants(counts, draw.rng).items() for network in networks]
    return objective_problem(ops, draw, objective, dict(chain(*each)), **weights)


def inquiry_problem(settings: InquirySettings, ops: Backend, draw: Draw) -> GradientTestCase:
    network, cases = tiny_network(settings, draw)
    weights = random_weights(network, draw)
    return _problem(ops, draw, [network], network.objective(cases), cases, **weights)


def tiny_diagnosis(draw: Draw, **sizes: int) -> tuple[DiagnosisNetwork, Cases]:
    """Its texts have two letters, so that windows recur and their maxima tie."""
    inquiry, cases = tiny_network(InquirySettings(), draw)
    texts = ["".join(draw.rng.choice(["a", "b"], 2 * length)) for length in draw.lengths]
    filters, second_filters, _ = draw.sizes
    settings = DiagnosisSettings(2, filters, 2, second_filters, path_dropout=0.2, **sizes)
    names = ["ab"[n % 2] for n in range(inquiry.entities)]
    network = DiagnosisNetwork(settings, DISEASES, names, Lexicon.of(["ab"]))
    return network, replace(cases, texts=np.array(texts, object))


def diagnosis_problem(ops: Backend, draw: Draw, **sizes: int) -> GradientTestCase:
    network, cases = tiny_diagnosis(draw, **sizes)
    weights = random_weights(network, draw)
    for name in ("cnn.b_1", "cnn.b_2"):  # so that the rectifiers pass something
        weights[name] = abs(weights[name]) + 1
    weights["cnn.W_2"] /= 8
    return _problem(ops, draw, [network], network.objective(cases), cases, **weights)


def consultation_problem(ops: Backend, draw: Draw) -> GradientTestCase:
    inquiry, cases = tiny_network(InquirySettings(), draw)
    settings = DiagnosisSettings(answer_size=draw.sizes[0], path_dropout=0.2)
    diagnosis = DiagnosisNetwork(settings, DISEASES, [""] * inquiry.entities, None)
    both = Consultation(inquiry, diagnosis, Rehearsal(cases, inquiry.entities, most_questions=1))
    weights = random_weights(inquiry, draw) | random_weights(diagnosis, draw)
    return _problem(ops, draw, [inquiry, diagnosis], both.objective(cases), cases, **weights)


MODELS: dict[str, Callable[[Backend, Draw], GradientTestCase]] = {
    "paper's LSTM": partial(inquiry_problem, PAPER_SETTINGS),
    "paper's RNN": partial(inquiry_problem, replace(PAPER_SETTINGS, model="rnn")),
    "default LSTM": partial(inquiry_problem, InquirySettings()),
    "paper's CNN": partial(diagnosis_problem, ngram_size=0),
    "CNN and n-grams": partial(diagnosis_problem, ngram_size=2),
    "consultation": consultation_problem,
    **language.MODELS,
    **tagging.MODELS,
}
