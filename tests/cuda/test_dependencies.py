"""A graph's edges: all that its data needs, and no others."""

from operator import add, neg

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from askdx.engine.backends import get_backend
from tests.cuda import emulator_only

OFFSETS = st.integers(0, 3)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(["add", "fill", "cupy"]), OFFSETS, OFFSETS), max_size=12))
def test_a_graph_over_overlapping_slices_equals_its_launches_in_order(program):
    def run_program(ops, a, b):
        for index, (kind, source, target) in enumerate(program):
            a, b = b, a
            inputs, out = a[source : source + 2], b[target : target + 2]
            if kind == "add":
                ops.apply(add, inputs, out, out=(out,))
            elif kind == "fill":
                out[...] = index
            else:  # CuPy's own assignment declares nothing
                out.view(type=np.ndarray if ops is cpu else gpu.device.cupy.ndarray)[...] = inputs

    gpu, cpu = get_backend("cuda"), get_backend("numpy")
    actual, expected = ([ops.array(np.arange(5) + n) for n in (1, 7)] for ops in (gpu, cpu))
    run_program(gpu, gpu.zeros(5), gpu.zeros(5))
    captured = gpu.launcher.capture(lambda: (gpu.zeros(1), run_program(gpu, *actual)))
    captured.graph.launch()
    run_program(cpu, *expected)
    np.testing.assert_array_equal([*map(gpu.to_host, actual)], expected)


@emulator_only
def test_only_conflicting_accesses_have_edges():
    ops = get_backend("cuda")
    a, halves = ops.zeros(2), ops.empty(4)

    def launch_kernels():
        ops.apply(neg, a, out=(halves[:2],))
        ops.apply(neg, a, out=(halves[2:],))
        ops.apply(neg, halves, out=(halves,))
        a[...] = halves[:2]

    nodes = ops.launcher.capture(launch_kernels).graph.capture.nodes
    assert [sorted(parents) for _, parents in nodes.values()] == [[], [], [1, 2], [3]]
