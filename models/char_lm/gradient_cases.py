"""The language model as a problem for the gradient checker."""

import numpy as np

from askdx.engine.backends import Backend
from askdx.engine.layer_checks import Draw, GradientTestCase, make_loss_test_case
from askdx.engine.parameters import Parameter, bind_gradients
from askdx.engine.random import fold_in
from askdx.models.char_lm.batches import Streams, Text
from askdx.models.char_lm.network import LanguageNetwork
from askdx.models.char_lm.settings import LanguageSettings
from askdx.models.common.gradient_case import random_weights

SYMBOLS = 3


def language_problem(ops: Backend, draw: Draw) -> GradientTestCase:
    """Two layers, over the second window of each stream. The last stream ends inside it."""
    (N, L_h, _), count, unroll = draw.sizes, len(draw.lengths), min(max(*draw.lengths, 1), 3)
    network = LanguageNetwork(LanguageSettings(2, N, min(L_h, 2), unroll, dropout=0.2), SYMBOLS)
    ids = draw.rng.permutation(np.arange(2 * unroll * count) % SYMBOLS)
    text = Text(lambda places: ids.take(places, mode="wrap"), 0, len(ids) - (count > 1))
    examples = count + np.arange(count)
    batch = ops.upload(Streams(network, text, count).batch(examples, fold_in(draw.seed, examples)))
    arrays = network.constants(draw.rng) | {"carried": draw.normal(count, network.state_size)}
    unused = {"carried": ops.zeros(count, network.state_size)}
    fixed = bind_gradients({name: ops.array(array) for name, array in arrays.items()}, unused)

    def run(**trained: Parameter) -> object:
        return network.cost(ops, {**fixed, **trained}, batch), lambda _: {}

    return make_loss_test_case(ops, run, **random_weights(network, draw))


MODELS = {"language model": language_problem}
