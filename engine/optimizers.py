"""RMSprop (§IV.B), Adam and SGD, with gradient clipping, weight decay and an EMA of the weights."""

from collections.abc import Callable
from typing import Any, NamedTuple

from numpy import minimum, sqrt

from askdx.engine.backends import Backend
from askdx.engine.types import Array, Formula, Value, Values

DECAY_RATE = 0.9
BETA_1, BETA_2 = 0.9, 0.99
EPSILON = 1e-8
# Keeps the moments of an unused weight from decaying into denormals, which are slow.
DENORMAL_GUARD = 1e-30
NO_CLIP = 1e30


def compute_gradient_scale(squared_norm: Value, total_weight: Value, max_norm: Value) -> Value:
    """Return the factor that turns the gradient sum into a mean with norm at most `max_norm`."""
    return minimum(1 / total_weight, max_norm / (sqrt(squared_norm) + EPSILON))


def rmsprop(
    w: Value,
    mean_square: Value,
    gradient_sum: Value,
    scale: Value,
    learning_rate: Value,
    weight_decay_factor: Value,
) -> Values:
    """Return the updated `w` and `mean_square`, for the gradient `gradient_sum * scale`."""
    g = gradient_sum * scale
    mean_square = DECAY_RATE * mean_square + (1 - DECAY_RATE) * g * g + DENORMAL_GUARD
    return weight_decay_factor * w - learning_rate * g / (sqrt(mean_square) + EPSILON), mean_square


def adam(
    w: Value,
    mean: Value,
    mean_square: Value,
    gradient_sum: Value,
    scale: Value,
    learning_rate: Value,
    weight_decay_factor: Value,
) -> Values:
    """Return the updated `w` and both moments. `learning_rate` includes the bias correction."""
    g = gradient_sum * scale
    mean = BETA_1 * mean + (1 - BETA_1) * g + DENORMAL_GUARD
    mean_square = BETA_2 * mean_square + (1 - BETA_2) * g * g + DENORMAL_GUARD
    return (
        weight_decay_factor * w - learning_rate * mean / (sqrt(mean_square) + EPSILON),
        mean,
        mean_square,
    )


def sgd(
    w: Value, gradient_sum: Value, scale: Value, learning_rate: Value, weight_decay_factor: Value
) -> Value:
    """Return the updated `w`, for the gradient `gradient_sum * scale`."""
    return weight_decay_factor * w - learning_rate * scale * gradient_sum


class UpdateRule(NamedTuple):
    """An elementwise update `formula`, and the names of the `moments` that it maintains."""

    formula: Formula
    moments: tuple[str, ...]
    # The learning rate's factor in update n, which corrects for zero-initialized moments.
    bias_correction: Callable[[int], float] = lambda n: 1.0


UPDATE_RULES = {
    "rmsprop": UpdateRule(rmsprop, ("mean_square",)),
    "adam": UpdateRule(
        adam, ("mean", "mean_square"), lambda n: (1 - BETA_2**n) ** 0.5 / (1 - BETA_1**n)
    ),
    "sgd": UpdateRule(sgd, ()),
}


def update_ema(ema: Value, w: Value, coefficient: Value) -> Value:
    """Return the exponential moving average after one more value `w`."""
    return ema + coefficient * (w - ema)


class Optimizer:
    """Updates the flat vector `weights` in place, without synchronizing with the host.

    `rule` is a key of UPDATE_RULES. A `max_norm` of 0 disables clipping. Without `use_ema`,
    `ema_weights` is `weights` itself.
    """

    def __init__(
        self,
        ops: Backend,
        rule: str,
        weights: Array,
        max_norm: float,
        use_ema: bool,
        parallel_map: Any = map,
    ) -> None:
        self.ops, self.rule, self.weights, self.use_ema = ops, UPDATE_RULES[rule], weights, use_ema
        self.max_norm, self.use_clipping = ops.array(max_norm or NO_CLIP), bool(max_norm)
        self.parallel_map = parallel_map
        self.moments = {name: ops.zeros(len(weights)) for name in self.rule.moments}
        self.ema_weights = weights.copy() if use_ema else weights
        self.state = {"weights": weights, **self.moments}
        if use_ema:
            self.state["average"] = self.ema_weights

    def _compute_squared_norm(self, vector: Array) -> Array:
        ops, (chunks,) = self.ops, self.ops.split_into_chunks(vector)
        partial_sums, squared_norm = ops.empty(len(chunks), 1), ops.zeros(1)
        list(self.parallel_map(ops.dot, chunks, chunks, [row.reshape(()) for row in partial_sums]))
        ops.add_rows(squared_norm, partial_sums)
        return squared_norm.reshape(())

    def update(
        self,
        gradient_sum: Array,
        total_weight: Array,
        learning_rate: Array,
        weight_decay_factor: Array,
        ema_coefficient: Array,
    ) -> None:
        """Apply one update in place, with gradient `gradient_sum / total_weight`.

        `gradient_sum` has the shape of `weights`. The other arguments are 0-d device arrays.
        """
        ops = self.ops
        scale = self._compute_squared_norm(gradient_sum) if self.use_clipping else ops.zeros()
        ops.apply(compute_gradient_scale, scale, total_weight, self.max_norm, out=(scale,))

        def update_chunk(gradient_sum: Array, ema: Array, *state: Array) -> None:
            scalars = scale, learning_rate, weight_decay_factor
            ops.apply(self.rule.formula, *state, gradient_sum, *scalars, out=state)
            if self.use_ema:
                ops.apply(update_ema, ema, state[0], ema_coefficient, out=(ema,))

        vectors = gradient_sum, self.ema_weights, self.weights, *self.moments.values()
        list(self.parallel_map(update_chunk, *ops.split_into_chunks(*vectors)))
