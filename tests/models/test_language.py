from itertools import product

import numpy as np
import pytest

from askdx.engine.layer_checks import Draw
from askdx.engine.parameters import bind_gradients
from askdx.models.char_lm import scoring as reading
from askdx.models.char_lm.adaptation import Adaptation
from askdx.models.char_lm.alphabet import Alphabet
from askdx.models.char_lm.batches import Streams, Text, mean_cost
from askdx.models.char_lm.kneser_ney import KneserNey
from askdx.models.char_lm.network import LanguageNetwork
from askdx.models.char_lm.settings import LanguageSettings
from askdx.models.common.gradient_case import random_weights

ALPHABET = Alphabet(np.array([*map(ord, "\n abc")]))
NETWORK = LanguageNetwork(LanguageSettings(2, 3, 4, unroll=3), ALPHABET.size)


def encoded(*texts):
    return [*map(ALPHABET.encode, texts)]


def text_of(ids):
    return Text(lambda places: ids.take(places, mode="wrap"), 0, len(ids))


@pytest.fixture
def reader(ops):
    return reading.Reader(ops, bind_gradients(random_weights(NETWORK, Draw())), NETWORK, ALPHABET)


def test_windows_with_a_carried_state_equal_one_reading(reader):
    (ids,) = encoded("abc cab\nba cc a\n")
    cost = mean_cost(reader.ops, reader.w, NETWORK, text_of(ids), map)
    assert cost == pytest.approx(-reader.read([ids])[0].mean(), rel=1e-9)


@pytest.mark.parametrize("length, count", [(1, 4), (12, 2), (17, 3)])
def test_the_streams_have_every_character_as_a_target_once(length, count):
    network = LanguageNetwork(NETWORK.settings, symbols=length)
    streams = Streams(network, text_of(np.arange(length)), count)
    g = streams.batch(np.arange(len(streams.objective().lengths))).targets.g
    assert np.bincount(g.indices, g.values).tolist() == [1] * length


def test_texts_read_together_and_in_pieces_equal_each_alone(reader, monkeypatch):
    texts, places = encoded("ab", "", "cab☃ ab c", "c"), [[1, 0], [], [7, 7, 2], [0]]
    alone = [reader.read([text]) for text in texts]
    tops = [
        reader.read([text[: n + 1]])[1][0, -8:-4]
        for text, some in zip(texts, places, strict=True)
        for n in some
    ]
    monkeypatch.setattr(reading, "STATES_AT_ONCE", 1)
    monkeypatch.setattr(reading, "MOST_SEQUENCES", 3)
    for together, parts in zip(reader.read(texts), zip(*alone, strict=True), strict=True):
        np.testing.assert_allclose(together, np.concatenate(parts), atol=1e-12)
    np.testing.assert_allclose(reader.top_layer(texts, places), tops, atol=1e-12)


def test_shared_prefixes_give_each_concatenations_probability(reader):
    complaints, endings = ["ab c", ""], [" ab", " abc", " a", " c☃b", "b"]
    tree = reading.prefix_tree(encoded(*endings))
    assert [len(level.symbols) for level in tree] == [2, 2, 2, 2]

    def log_p(text):
        return reader.read(encoded(text))[0].sum()

    expected = [[log_p(text + ending) - log_p(text) for ending in endings] for text in complaints]
    np.testing.assert_allclose(reader.endings(reader.read(encoded(*complaints))[1], tree), expected)


def test_kneser_ney_sums_to_one_in_seen_and_unseen_contexts():
    ngrams = KneserNey(np.random.default_rng(0).integers(3, size=60), symbols=4, order=3)
    for context in product(range(4), repeat=2):
        log_p = [ngrams.log_probabilities(np.array([*context, last]))[-1] for last in range(4)]
        assert np.exp(log_p).sum() == pytest.approx(1)


def test_kneser_ney_backs_off_to_what_follows_many_contexts_and_not_to_what_is_common():
    ids = np.array([0, 1] * 20 + [2, 5, 3, 5, 4, 5])
    common, varied = (KneserNey(ids, 7, 2).log_probabilities(np.array([6, n]))[1] for n in (1, 5))
    assert varied > common


def test_the_adapted_model_is_a_probability_of_text_for_each_diagnosis():
    counted = Adaptation.of(encoded("aa ab", "aab", "cc b"), np.array([0, 0, 1]), ALPHABET)
    texts = [*map(np.array, product(range(1, ALPHABET.size), repeat=2))]
    texts += [np.array([first, 0]) for first in range(1, ALPHABET.size)] + [np.array([0])]
    log_q = np.full(sum(map(len, texts)), -np.log(ALPHABET.size))
    p = np.exp(counted.log_likelihoods(texts, log_q, 3, ALPHABET))
    np.testing.assert_allclose(p.sum(axis=0), 1, rtol=1e-5)
    a, c = counted.log_likelihoods(encoded("aa", "cc"), log_q[:4], 3, ALPHABET).argmax(axis=1)
    assert (a, c) == (0, 1)
