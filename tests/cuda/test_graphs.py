from operator import add

import numpy as np
import pytest

from askdx.engine.backends import get_backend
from askdx.engine.sparse import SparseRows
from tests.cuda import both_kernel_sets

pytestmark = both_kernel_sets


def test_a_replay_sees_new_values_and_more_entries_than_its_capture_had():
    ops = get_backend("cuda")
    table, ones = ops.zeros(3, 1), ops.array(np.ones((2, 1)))
    scatter = ops.compile_step(lambda rows: ops.add_scattered(table, rows, ones), [table])
    expected = np.zeros(3)
    for count in (1, 5, 0, 30, 2, 500, 7, 3, 9):
        ids = np.random.default_rng(count).integers(3, size=count)
        scatter(SparseRows.from_lengths(np.array([count, 0]), ids, 1.0, 3))
        expected += np.bincount(ids, minlength=3)
    assert ops.to_host(table)[:, 0].tolist() == expected.tolist()
    assert scatter.trusted


def test_a_capture_works_after_a_strided_array_was_read():
    ops = get_backend("cuda")
    total = ops.zeros(2, 2)
    ops.to_host(total[:, :1])
    count = ops.compile_step(lambda x: ops.apply(add, total, x, out=(total,)), [total])
    count(np.ones((2, 2)))
    assert count.trusted


def test_a_number_that_the_graph_froze_is_noticed_and_does_no_harm():
    ops = get_backend("cuda")
    total, step = ops.zeros(1), 0

    def count(_):
        addend = ops.empty(1)
        addend[...] = step
        ops.apply(add, total, addend, out=(total,))

    repeated = ops.compile_step(count, [total])
    with pytest.warns(UserWarning, match="without a CUDA graph"):
        for step in range(1, 6):  # noqa: B007
            repeated(np.zeros(1))
    assert ops.to_host(total).tolist() == [15]
