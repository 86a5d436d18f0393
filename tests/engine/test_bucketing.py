import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from askdx.engine.bucketing import ShapeBucketer


@given(st.lists(st.integers(1, 40), min_size=1, max_size=60), st.integers(1, 30))
def test_an_envelope_holds_its_batch(lengths, batch_size):
    batch = np.sort(lengths[:batch_size])[::-1]
    padded = ShapeBucketer(np.array(lengths), batch_size)(batch)
    assert len(batch) <= len(padded) <= batch_size
    assert (padded[: len(batch)] >= batch).all()
    assert (np.diff(padded) <= 0).all()


def test_batches_share_a_few_envelopes_that_add_few_rows():
    rng = np.random.default_rng(0)
    lengths = 4 + rng.binomial(6, 0.4, 40_000)
    batches = np.sort(lengths.reshape(-1, 800))[:, ::-1]
    padded = list(map(ShapeBucketer(lengths, 800), batches))
    assert len({tuple(envelope) for envelope in padded}) <= 3
    assert sum(map(sum, padded)) < 1.05 * lengths.sum()
