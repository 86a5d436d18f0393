import numpy as np
import pytest

from askdx.engine.layers.dropout import create_masks
from askdx.engine.optimizers import Optimizer
from askdx.engine.schedules import SCHEDULES


def update(optimizer, summed, weight=1.0, rate=0.1, kept=1.0, share=1.0):
    optimizer.update(*map(optimizer.ops.array, (summed, weight, rate, kept, share)))


def test_rmsprop_divides_by_the_root_of_the_running_mean_square(ops):
    optimizer = Optimizer(ops, "rmsprop", ops.array([1.0, 1.0]), max_norm=0, use_ema=False)
    update(optimizer, [4.0, 0.0], weight=2.0)
    update(optimizer, [-1.0, 0.0])
    expected = 1 - 0.1 * 2 / np.sqrt(0.4) + 0.1 / np.sqrt(0.9 * 0.4 + 0.1)
    np.testing.assert_allclose(ops.to_host(optimizer.weights), [expected, 1.0], rtol=1e-7)


@pytest.mark.parametrize(("clip", "gradient"), [(1.0, [0.6, 0.8]), (9.0, [3, 4]), (0, [3, 4])])
def test_clipping_bounds_the_norm_of_the_average(ops, clip, gradient):
    optimizer = Optimizer(ops, "rmsprop", ops.zeros(2), clip, use_ema=False)
    update(optimizer, [6.0, 8.0], weight=2.0)
    np.testing.assert_allclose(
        ops.to_host(optimizer.moments["mean_square"]), 0.1 * np.square(gradient)
    )


def test_weights_decay_and_their_average_follows(ops):
    optimizer = Optimizer(ops, "rmsprop", ops.array([2.0]), max_norm=0, use_ema=True)
    update(optimizer, [0.0], kept=0.5, share=0.25)
    assert ops.to_host(optimizer.weights) == [1.0]
    assert ops.to_host(optimizer.ema_weights) == [1.75]


def test_the_schedules_are_the_papers():
    assert [SCHEDULES["step"]([True] * e) for e in (0, 2, 3, 6)] == pytest.approx([1, 1, 0.8, 0.64])
    assert [SCHEDULES["1/t"]([True] * e) for e in (0, 20)] == [1, 0.5]


def test_dropout_masks_drop_their_rate_and_keep_the_mean():
    masks = create_masks(np.random.default_rng(0), 0.25, 8)
    np.testing.assert_allclose(masks.mean(axis=0), 1)
    np.testing.assert_allclose((masks == 0).mean(axis=0), 0.25)
    assert len(np.unique(masks, axis=0)) > 100


def test_adam_follows_its_authors_algorithm(ops):
    optimizer = Optimizer(ops, "adam", ops.array([1.0]), max_norm=0, use_ema=False)
    w, m, v = 1.0, 0.0, 0.0
    for n, g in enumerate([2.0, -0.5, 0.1], start=1):
        update(optimizer, [g], rate=0.1 * optimizer.rule.bias_correction(n))
        m, v = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g * g
        w -= 0.1 * (m / (1 - 0.9**n)) / np.sqrt(v / (1 - 0.99**n))
    np.testing.assert_allclose(ops.to_host(optimizer.weights), [w], rtol=1e-7)


def test_plain_descent_steps_against_the_average_gradient(ops):
    optimizer = Optimizer(ops, "sgd", ops.array([1.0]), max_norm=0, use_ema=False)
    update(optimizer, [4.0], weight=2.0)
    assert ops.to_host(optimizer.weights) == pytest.approx([0.8])


@pytest.mark.parametrize(("epochs", "cuts"), [("+-", 0), ("+--", 1), ("+-+-", 0), ("+---+----", 3)])
def test_the_rate_falls_after_every_two_flat_epochs(epochs, cuts):
    assert SCHEDULES["plateau"]([epoch == "+" for epoch in epochs]) == pytest.approx(0.85**cuts)
