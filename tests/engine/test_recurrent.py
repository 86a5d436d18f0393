import numpy as np
import pytest

from askdx.engine.layers.lstm import LSTM
from askdx.engine.layers.recurrent import recurrent
from askdx.engine.packing import pack
from askdx.engine.parameters import Parameter


def test_packing_has_a_row_for_each_real_step_and_no_more():
    packing, sequence, time = pack(np.array([3, 2, 1, 0]))
    assert packing.steps.batch_sizes == (3, 2, 1)
    assert sequence.tolist() == [0, 1, 2, 0, 1, 0]
    assert time.tolist() == [0, 0, 0, 1, 1, 2]


def test_sequences_must_be_sorted():
    with pytest.raises(ValueError, match="longest first"):
        pack(np.array([1, 2]))


def test_a_carried_state_continues_the_sequence(ops):
    rng = np.random.default_rng(0)
    weights = [Parameter(ops.array(rng.normal(size=shape))) for shape in [(8, 3), (8, 2), (8,)]]
    x = ops.array(rng.normal(size=(5, 3)))

    def run(x, state=None):
        return recurrent(ops, LSTM, *weights, x, ops.upload(pack(np.array([len(x)]))[0]), state)

    whole, whole_final, _ = run(x)
    rest, final, _ = run(x[2:], run(x[:2])[1])
    np.testing.assert_allclose(ops.to_host(rest), ops.to_host(whole[2:]))
    np.testing.assert_allclose(ops.to_host(final), ops.to_host(whole_final))
