"""The fused output layer against `softmax_cost` on NumPy in float64."""

import numpy as np
import pytest

from askdx.engine.backends import get_backend
from askdx.engine.layers.softmax import Prior, Targets, softmax_cost
from askdx.engine.parameters import Parameter
from askdx.engine.sparse import SparseRows
from tests.cuda import EMULATED, count_launches, emulator_only

# Rows, width and classes. The first two have one tile, and several slices of the width.
SHAPES = [(3, 1, 4), (20, 150, 40), (333, 59, 301)]
if not EMULATED:
    SHAPES += [(5600, 100, 15278), (333, 59, 3001), (1400, 64, 100_000), (4096, 512, 150)]


def make_inputs(rows, width, classes, has_prior=True, d_scale=1.0):
    """Rows have one to three targets, which may repeat. Some have no weight."""
    rng = np.random.default_rng(rows)
    counts, excluded_counts = rng.integers(1, 4, rows), rng.integers(0, 3, rows)
    g = rng.random(counts.sum()) * np.repeat(np.arange(rows) % 7 != 3, counts)
    # Targets are even classes and exclusions odd ones, so no target is excluded.
    targets = SparseRows.from_lengths(
        counts, rng.integers(classes // 2, size=len(g)) * 2, g, classes
    )
    excluded = rng.integers(classes // 2, size=excluded_counts.sum()) * 2 + 1
    picks = SparseRows.one_hot(rng.integers(5, size=rows), 5)
    return {
        "W": np.float32(rng.normal(size=(classes, width)) * 3 / width**0.5 / d_scale),
        "b": np.float32(rng.normal(size=classes)),
        "d": np.float32(rng.random((rows, width)) * d_scale),
        "targets": Targets(targets, np.bincount(targets.to_coo()[0], g)),
        "prior": Prior(picks, np.float32(rng.normal(size=(5, classes)))) if has_prior else None,
        "excluded": SparseRows.from_lengths(excluded_counts, excluded, 1.0, classes)
        if has_prior
        else None,
    }


def run_layer(ops, inputs):
    W, b, d, *rest = ops.upload([*inputs.values()])
    W_yd, b_y = (Parameter(value, ops.zeros(*value.shape)) for value in (W, b))
    return [*map(ops.to_host, (*softmax_cost(ops, W_yd, b_y, d, *rest), W_yd.grad, b_y.grad))]


def measure_errors(ops, inputs):
    """Return the relative errors of the losses, dd, dW and db."""
    pairs = zip(
        run_layer(ops, inputs), run_layer(get_backend("numpy", "float64"), inputs), strict=True
    )
    return np.array(
        [np.linalg.norm(a - expected) / np.linalg.norm(expected) for a, expected in pairs]
    )


@pytest.mark.parametrize("has_prior", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_float32_is_as_accurate_as_plain_float32(shape, has_prior):
    inputs = make_inputs(*shape, has_prior)
    fused, plain = (measure_errors(get_backend(name), inputs) for name in ("cuda", "numpy"))
    assert (fused <= 2 * np.maximum(plain, 2e-7)).all(), (fused, plain)


@pytest.mark.parametrize("shape", SHAPES)
def test_one_part_has_the_accuracy_of_tf32(shape):
    assert measure_errors(get_backend("cuda", "tf32"), make_inputs(*shape)).max() < 1e-3


@pytest.mark.parametrize("d_scale", [1e-7, 1e7])
def test_operands_far_outside_the_range_of_float16_lose_no_accuracy(d_scale):
    inputs = make_inputs(*SHAPES[1], d_scale=d_scale)
    assert measure_errors(get_backend("cuda"), inputs).max() < 1e-6


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_small_gradients_of_confident_rows_are_not_rounding_noise(precision):
    inputs = make_inputs(20, 20, 40, has_prior=False)
    g = SparseRows.from_lengths(np.ones(20, int), np.full(20, 6), 0.3, 40)
    inputs["b"][6] = 16
    errors = measure_errors(
        get_backend("cuda", precision), inputs | {"targets": Targets(g, g.values)}
    )
    assert errors.max() < 0.01


@pytest.mark.parametrize("name", ["W", "d"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_operand_gives_a_non_finite_loss(name, value):
    inputs = make_inputs(*SHAPES[1], has_prior=False)
    inputs[name][1, 0] = value
    assert not np.isfinite(run_layer(get_backend("cuda"), inputs)[0].sum())


def test_a_bias_of_minus_infinity_and_an_unweighted_row_with_no_class_do_no_harm():
    inputs = make_inputs(8, 5, 6)
    inputs["b"][1] = -np.inf
    counts = 6 * (inputs["targets"].weights == 0)
    inputs["excluded"] = SparseRows.from_lengths(counts, np.arange(6), 1.0, 6)
    assert measure_errors(get_backend("cuda"), inputs).max() < 1e-6


@emulator_only
def test_only_float64_and_cards_without_tensor_cores_keep_logits(monkeypatch):
    inputs = make_inputs(*SHAPES[0])

    def count_passes(precision):
        return count_launches(run_layer, get_backend("cuda", precision), inputs)[
            "sum_softmax_weighted"
        ]

    assert (count_passes("float32"), count_passes("float64")) == (2, 0)
    old_card = get_backend("cuda").device._replace(compute_capability=75)
    monkeypatch.setattr("askdx.engine.backends.cuda.open_device", lambda _: old_card)
    assert count_passes("float32") == 0
