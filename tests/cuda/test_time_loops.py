"""The persistent kernels against `recurrent` on NumPy in float64."""

from operator import add, neg

import numpy as np
import pytest

from askdx.engine.backends import get_backend
from askdx.engine.formulas import sigmoid
from askdx.engine.layer_checks import LAYER_TEST_CASES, Draw
from askdx.engine.layers.lstm import LSTM
from askdx.engine.layers.recurrent import Cell, recurrent
from askdx.engine.layers.rnn import RNN
from askdx.engine.packing import pack
from askdx.engine.parameters import Parameter
from tests.cuda import EMULATED, count_launches, emulator_only

TOLERANCES = {"float32": 2e-6, "tf32": 2e-3, "bfloat16": 2e-2}
# The width, then the lengths. The last has more sequences than one pass of the emulator's grid.
SHAPES = [(5, [3, 2, 0]), (37, [4, 4, 3, 1] * 19)]
if not EMULATED:
    SHAPES += [(200, [26, 9, 7, 5, 4] * 160), (512, [128] * 32), (333, [50] * 7), (640, [9] * 70)]


def step_gated(from_x, from_h, before):
    """As in a GRU, h_t-1 acts directly too, and `from_x` and `from_h` get different gradients."""
    z, n = sigmoid(from_x[0] + from_h[0]), np.tanh(from_x[1] + 0.5 * from_h[1])
    return ((1 - z) * n + z * before[0],), (z, n)


def step_gated_back(dh_output, d_next_state, saved, before, after):
    dh, (z, n) = dh_output + d_next_state[0], saved
    dz, dn = dh * (before[0] - n) * z * (1 - z), dh * (1 - z) * (1 - n * n)
    return (dz, dn), (dz, 0.5 * dn), (dh * z,)


CELLS = {"lstm": LSTM, "rnn": RNN, "own": Cell(step_gated, step_gated_back, 2, 1, 2)}


def run_layer(ops, cell, width, lengths, initial_value=None):
    rng, packing = np.random.default_rng(0), ops.upload(pack(np.sort(lengths)[::-1])[0])

    def sample(*shape, scale=1.0):
        return ops.array(np.float32(rng.normal(size=shape) * scale))

    rows = cell.gates * width
    values = sample(rows, 3), sample(rows, width, scale=0.5 * width**-0.5), sample(rows)
    weights = [Parameter(value, ops.zeros(*value.shape)) for value in values]
    initial = sample(cell.states, len(lengths), width)
    if initial_value is not None:
        initial[...] = ops.array(np.full(initial.shape, initial_value))
    h, final, backward = recurrent(ops, cell, *weights, sample(sum(lengths), 3), packing, initial)
    gradients = backward(sample(*h.shape), sample(*final.shape))
    return [*map(ops.to_host, (h, final, *gradients, *(weight.grad for weight in weights)))]


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape[0])
@pytest.mark.parametrize(
    ("cell", "precision"),
    [*(("lstm", name) for name in TOLERANCES), ("rnn", "float32"), ("own", "float32")],
)
def test_a_cell_agrees_with_float64(cell, precision, shape):
    gpu, cpu = get_backend("cuda", precision), get_backend("numpy", "float64")
    actual, expected = (run_layer(ops, CELLS[cell], *shape) for ops in (gpu, cpu))
    errors = [
        np.linalg.norm(a - e) / np.linalg.norm(e) for a, e in zip(actual, expected, strict=True)
    ]
    assert max(errors) < TOLERANCES[precision], errors
    for first, second in zip(actual, run_layer(gpu, CELLS[cell], *shape), strict=True):
        np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("precision", TOLERANCES)
def test_a_nan_with_the_bits_of_an_unsent_message_does_not_hang(precision):
    all_ones = np.uint32(0xFFFFFFFF).view(np.float32)
    h, *_ = run_layer(get_backend("cuda", precision), LSTM, *SHAPES[0], initial_value=all_ones)
    assert np.isnan(h).all()


@emulator_only
@pytest.mark.parametrize("cell", CELLS)
def test_a_time_loop_is_one_launch_in_each_direction(cell):
    launches = count_launches(run_layer, get_backend("cuda"), CELLS[cell], *SHAPES[0])
    assert (launches["run_recurrence"], launches["formula"] < 3) == (2, True)


@emulator_only
def test_the_loops_of_a_crf_are_one_launch_each():
    problem = LAYER_TEST_CASES["crf"](get_backend("cuda"), Draw())
    assert count_launches(lambda: problem.forward(**problem.inputs))["run_small_loop"] == 2


@emulator_only
def test_weights_that_fit_no_grid_run_step_by_step():
    launches = count_launches(run_layer, get_backend("cuda"), LSTM, 70, [3])
    assert (launches["run_recurrence"], launches["run_small_loop"]) == (0, 0)
    assert launches["formula"] >= 6


@pytest.mark.parametrize("kind", ["assignment", "array in a tuple", "rows of other sequences"])
def test_a_step_that_cannot_be_one_kernel_still_runs(kind):
    def run_loop(ops):
        x, y = ops.array(np.arange(6)[:, None]), ops.array(np.arange(9)[:, None] ** 2)
        pair = x, y
        step_functions = {
            "assignment": lambda _, now, before, after: y.__setitem__(after, now.start),
            "array in a tuple": lambda _, now, *__: ops.apply(neg, pair[0][now], out=(y[now],)),
            "rows of other sequences": lambda _, now, before, after: ops.apply(
                add, y[now], x[now], out=(y[after],)
            ),
        }
        ops.loop(step_functions[kind], pack(np.array([3, 2, 1]))[0].steps)
        return ops.to_host(y)

    np.testing.assert_array_equal(run_loop(get_backend("cuda")), run_loop(get_backend("numpy")))
