"""The embedding (eq. 2). A row of `ids` holds one id for x_t = v(r_t), or 1/K at K ids for E_S."""

from collections.abc import Callable

from askdx.engine.backends import Backend
from askdx.engine.parameters import Parameter
from askdx.engine.sparse import SparseRows
from askdx.engine.types import Array


def embedding(ops: Backend, v: Parameter, ids: SparseRows) -> tuple[Array, Callable[[Array], None]]:
    """Return x (rows, N) and the backward pass, for v (entities, N) and ids (rows, entities)."""

    def backward(dx: Array) -> None:
        ops.add_scattered(v.grad, ids, dx)

    return ops.gather(ids, v.value), backward
