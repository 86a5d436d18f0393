import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from askdx.engine.layers.softmax import MASKED_LOGIT
from askdx.models.inquiry.ranking import NOTHING, best_first


@given(st.sampled_from([1, 3, 10]), st.sampled_from([5, 1300, 3001]), st.sampled_from([0, 0.999]))
def test_the_best_columns_come_first_and_the_lower_on_a_tie(k, width, ruled_out):
    rng = np.random.default_rng(0)
    scores = np.where(
        rng.random((9, width)) < ruled_out, MASKED_LOGIT, rng.integers(0, 200, (9, width))
    )
    order = np.argsort(-scores, kind="stable")[:, :k]
    expected = np.full((9, k), NOTHING)
    expected[:, :width] = np.where(
        np.take_along_axis(scores, order, 1) > MASKED_LOGIT, order, NOTHING
    )
    np.testing.assert_array_equal(best_first(scores, k), expected)
