"""Max-pooling with ReLU: y_p = max(0, the maximum of x_t over segment p), column by column.

ReLU commutes with the maximum, so one pass computes both.
"""

from collections.abc import Callable

from askdx.engine.backends import Backend
from askdx.engine.types import Array


def max_pooling(ops: Backend, offsets: Array, x: Array) -> tuple[Array, Callable[[Array], Array]]:
    """Return y (segments, N) and the backward pass. Segment p is x[offsets[p] : offsets[p + 1]]."""
    y = ops.segment_max(offsets, x)

    def backward(dy: Array) -> Array:
        """Route each dy to the first row that attains the maximum, or to none where y is 0."""
        dx = ops.zeros(*x.shape)
        ops.segment_max_backward(dx, offsets, x, y, dy)
        return dx

    return y, backward
