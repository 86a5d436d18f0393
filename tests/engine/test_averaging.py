import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from askdx.engine.averaging import GradientAccumulator
from askdx.engine.layer_checks import Draw
from askdx.engine.parameters import FlatParameterLayout
from askdx.engine.random import fold_in
from askdx.engine.threads import create_thread_pool
from askdx.models.common.counts import Counts
from askdx.models.gradient_cases import DISEASES, PAPER_SETTINGS, random_weights, tiny_network
from askdx.models.inquiry.settings import InquirySettings


@pytest.mark.parametrize("settings", [PAPER_SETTINGS, InquirySettings()], ids=["paper", "default"])
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3)), min_size=1, max_size=9))
@example([(3, 2)])
@example([(5, 0), (0, 0), (1, 0), (2, 3)])
def test_four_shares_average_to_the_gradient_of_their_union(ops, settings, lengths_and_shares):
    lengths, share_of = zip(*lengths_and_shares, strict=True)
    draw = Draw(lengths=lengths)
    network, cases = tiny_network(settings, draw)
    weights, objective = random_weights(network, draw), network.objective(cases)
    constants = network.constants(Counts.of(cases, DISEASES, network.entities), draw.rng)
    values = {name: ops.array(array) for name, array in (weights | constants).items()}

    def average(shares):
        batches = [ops.upload(objective.collate(share, fold_in(7, share))) for share in shares]
        with create_thread_pool(2) as run:
            accumulator = GradientAccumulator(
                ops, objective, FlatParameterLayout(weights), values, len(shares), run
            )
            accumulator(batches)
        flat = ops.to_host(accumulator.total.flat)
        assert flat[-1] == len(cases)
        return flat / flat[-1]

    union = average([np.arange(len(cases))])
    four = average([np.flatnonzero(np.array(share_of) == share) for share in range(4)])
    assert abs(union[:-2]).max() > 1e-4
    np.testing.assert_allclose(four, union, rtol=1e-10, atol=1e-14)
