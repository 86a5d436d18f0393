from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from askdx.engine.backends import get_backend
from askdx.engine.layer_checks import Draw
from askdx.engine.layers.pooling import max_pooling
from askdx.engine.parameters import bind_gradients
from askdx.models.common.calibration import fit_pooling, fit_tempering, log_probabilities, tempered
from askdx.models.common.cases import Cases, Mentions
from askdx.models.common.counts import Counts
from askdx.models.common.text_features import Characters, Lexicon
from askdx.models.diagnosis.naive_bayes import Bayes
from askdx.models.gradient_cases import MODELS, random_weights, tiny_diagnosis
from tests.engine.problems import results


def bayes_of(network, cases):
    return Bayes(Counts.of(cases, network.diseases, len(network.names)))


def cnn_by_hand(w, symbols, alphabet):
    """One text, a place at a time, with windows of 2 and 3 and pools of 2."""
    W_1 = w["cnn.W_1"].reshape(2, alphabet, -1)
    z = [
        w["cnn.b_1"] + sum(W_1[k, symbol] for k, symbol in enumerate(symbols[t : t + 2]))
        for t in range(len(symbols))
    ]
    pools = [np.maximum(z[t : t + 2], 0).max(axis=0) for t in range(0, len(z), 2)]
    edged = [0 * w["cnn.b_1"], *pools, 0 * w["cnn.b_1"]]
    z = [w["cnn.W_2"] @ np.concatenate(edged[t : t + 3]) + w["cnn.b_2"] for t in range(len(pools))]
    return w["cnn.W_yd"] @ np.max([0 * w["cnn.b_2"], *z], axis=0) + w["cnn.b_y"]


def test_the_cnn_reads_each_text_as_if_it_were_alone(ops):
    network, _ = tiny_diagnosis(draw := Draw(), ngram_size=0)
    w, texts = random_weights(network, draw), np.array(["abbab", "", "b", "AB? a"], object)
    cases = Cases.of(np.zeros(4, int), Mentions.none(4), texts=texts)
    for text, z in zip(
        texts,
        network.logits(ops, bind_gradients(w), bayes_of(network, cases), cases)[0],
        strict=True,
    ):
        symbols = network.lexicon.symbols(Characters.of([text]))
        np.testing.assert_allclose(z, cnn_by_hand(w, symbols, 4))


@pytest.mark.parametrize("name", MODELS)
def test_padding_changes_neither_the_cost_nor_a_gradient(ops, name):
    draw = Draw(lengths=(9, 4, 3, 1, 0))
    plain, padded = (results(ops, name, replace(draw, padded=flag)) for flag in (False, True))
    for ours, reference in zip(padded, plain, strict=True):
        np.testing.assert_allclose(ours, reference, atol=1e-12)


def test_a_tie_gives_its_gradient_to_one_row_and_a_rectified_span_to_none(ops):
    x = ops.array([[2, -1], [2, -3], [1, -1], [9, 9]])
    y, backward = max_pooling(ops, np.array([0, 3, 3]), x)
    assert y.tolist() == [[2, 0], [0, 0]]
    assert backward(ops.array([[5, 7], [1, 1]])).tolist() == [[5, 0], [0, 0], [0, 0], [0, 0]]


def test_tf_idf_by_hand():
    training = ["ab c", "ab", "кашель 咳嗽"]
    lexicon = Lexicon.of(training)

    def ngrams(text):
        letters = [f" {text} "[t : t + n] for n in range(1, 6) for t in range(len(text) + 3 - n)]
        return [*letters, *((word,) for word in text.split()), *pairwise(text.split())]

    known = {gram for text in training for gram in ngrams(text)}
    assert len(lexicon.ngrams) == len(known)
    grams = ngrams("ab ab c x")
    expected = [
        (1 + np.log(grams.count(g)))
        * (1 + np.log(4 / (1 + sum(g in ngrams(t) for t in training))))
        * (1 if isinstance(g, str) else 2)
        for g in known.intersection(grams)
    ]
    rows = lexicon.tf_idf(Characters.of(["", "ＡＢ\n ab c x"]))
    assert rows.indptr.tolist() == [0, 0, len(expected)]
    np.testing.assert_allclose(
        sorted(rows.values), sorted(expected / np.linalg.norm(expected)), 1e-6
    )


def test_pooling_finds_the_weights_that_made_the_labels():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, (2, 20_000, 5))
    noisy = log_probabilities(np.array([0.8, 0.1]), logits) + rng.gumbel(size=(20_000, 5))
    np.testing.assert_allclose(fit_pooling(logits, noisy.argmax(axis=1)), [0.8, 0.1], atol=0.03)


def test_tempering_finds_the_temperatures_that_made_the_labels_and_keeps_the_ranking():
    rng = np.random.default_rng(0)
    log_p = log_probabilities(np.ones(1), rng.normal(0, 2, (1, 30_000, 6)))
    p = tempered(np.array([-0.6, 0.4]), log_p)
    labels = (np.log(p) + rng.gumbel(size=p.shape)).argmax(axis=1)
    np.testing.assert_allclose(fit_tempering(log_p, labels), [-0.6, 0.4], atol=0.08)
    assert (p.argsort() == log_p.argsort()).all()


def test_one_validation_case_cannot_make_the_pooling_extreme():
    assert fit_pooling(np.array([[[1.0, 0.0]]]), np.array([0])) == pytest.approx(1, abs=0.1)


def test_the_backends_give_the_same_logits():
    network, cases = tiny_diagnosis(draw := Draw(lengths=(5,) * 200), ngram_size=3)
    w = bind_gradients(random_weights(network, draw))
    slow, fast = (
        network.logits(get_backend(b, "float64"), w, bayes_of(network, cases), cases)
        for b in ("numpy", "numba")
    )
    assert slow.shape == (3, 200, 2)
    np.testing.assert_allclose(slow, fast)
