"""Mistakes to seed in the engine's own source, each in a gradient alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from inspect import getsource
from pkgutil import resolve_name
from textwrap import dedent
from typing import Any, NamedTuple


class Mistake(NamedTuple):
    problem: str  # which of the checked layers and networks should show it
    function: str  # its module under askdx.engine, a colon, and its name
    right: str
    wrong: str
    what: str

    @contextmanager
    def seeded(self) -> Iterator[None]:
        """Swaps the function's code, so that whoever has imported it runs the mistake."""
        function = resolve_name(f"askdx.engine.{self.function}")
        source, original = dedent(getsource(function)), function.__code__
        if (count := source.count(self.right)) != 1:
            raise LookupError(
                f"{self.function} has {self.right!r} {count} times, not once: "
                "update this mistake in benchmarks/mistakes.py"
            )
        defined: dict[str, Any] = {}
        exec(source.replace(self.right, self.wrong), function.__globals__, defined)
        function.__code__ = defined[function.__name__].__code__
        try:
            yield
        finally:
            function.__code__ = original


def _in(problem: str, function: str, *edits: tuple[str, str, str]) -> list[Mistake]:
    return [Mistake(problem, function, *edit) for edit in edits]


MISTAKES = [
    *_in(
        "lstm",
        "layers.lstm:backward",
        ("ds_next + dh * o", "ds_next + dh_output * o", "eq. 11 as printed"),
        ("ds = ds_next + dh", "ds = dh", "the state's gradient is not carried back"),
        ("dh_output + dh_next", "dh_output", "the output's gradient is not carried back"),
        ("(1 - tanh_s * tanh_s)", "(1 - s * s)", "tanh′ of s in place of tanh(s)"),
        ("(1 - g * g)", "g * (1 - g)", "σ′ for a tanh"),
        ("ds * s_prev * f", "ds * s * f", "the forget gate sees the new state"),
        ("do = dh * tanh_s", "do = dh * s", "a missing tanh"),
        ("dg, di, df, do", "dg, df, di, do", "two gates swapped"),
        ("(0, ds * f)", "(0, ds)", "the state passes the forget gate whole"),
        ("(0, ds * f)", "(0, ds_next * f)", "only later steps reach the state before"),
        ("(0, ds * f)", "(dh_next, ds * f)", "a buffer is not cleared between steps"),
        ("(1 - f)", "(1.0001 - f)", "an epsilon of 1e-4 in one gate"),
        ("(0, ds * f)", "(0, 0.99999 * ds * f)", "the state's gradient leaks 1e-5 a step"),
    ),
    *_in(
        "rnn",
        "layers.rnn:backward",
        ("(1 - h * h)", "(1 - h)", "a missing square"),
        ("(1 - h * h)", "(1 - tanh(h) * tanh(h))", "tanh applied twice"),
        ("d_next_state, next_state", "d_next_state, previous_state", "the previous step's output"),
    ),
    *_in(
        "lstm",
        "layers.recurrent:recurrent",
        ("backwards=True", "backwards=False", "time runs forwards"),
        ("0 if d_final is None else d_final", "0", "the final state's gradient is dropped"),
        ("ops.gather(packing.previous_states, h)", "h[sequence_count:]", "h_t in place of h_t-1"),
        ("b.grad, d_from_x, x)", "b.grad, d_from_x[1:], x[1:])", "the sum starts from row 1"),
    ),
    *_in(
        "rnn",
        "layers.recurrent:recurrent",
        ("ops.prepare(W_h.value)", "ops.prepare(W_h.value.T)", "W_h transposed on the way back"),
        ("add_product(W_h.grad,", "add_product(W_h.grad.T,", "W_h's gradient transposed"),
    ),
    *_in(
        "augmented",
        "layers.augmented:augmented",
        ("add_product(W_ax.grad, delta.T", "add_product(W_ax.grad, da.T", "f′ left out of one sum"),
        ("matmul(delta, W_ah.value)", "matmul(da, W_ah.value)", "f′ left out of dh"),
        (
            "ops.add_scattered(delta_by_sequence, sequence_indices, delta)",
            "delta_by_sequence[sequence_indices.indices] = delta",
            "E_S hears only from the last step",
        ),
    ),
    *_in(
        "decoding",
        "layers.decoding:decoding",
        ("f_d.backward, dd, d", "f_d.backward, d, dd", "two arguments swapped"),
        ("b_d.grad, delta, a", "b_d.grad, delta / len(a), a", "a mean in place of a sum"),
    ),
    *_in(
        "embedding",
        "layers.embedding:embedding",
        ("v.grad, ids, dx", "v.grad, ids._replace(values=ids.values**0), dx", "no weights"),
    ),
    *_in(
        "embedding",
        "backends.numpy:NumpyBackend.add_scattered",
        (
            "np.add.at(table, columns, values[:, None] * a[rows])",
            "table[columns] += values[:, None] * a[rows]",
            "a repeated id counts once",
        ),
    ),
    *_in(
        "convolution",
        "layers.convolution:convolution",
        ("ops.zeros(*x.shape)", "x.copy()", "the sum starts from x's buffer"),
        (
            "ops.matmul(dz, W.value)",
            "ops.matmul(dz, W.value).reshape(len(x), -1, x.shape[1])[:, ::-1]",
            "the window is flipped",
        ),
    ),
    *_in(
        "multi-hot convolution",
        "layers.convolution:multi_hot_convolution",
        ("b.grad, dz", "b.grad, dz[:-1]", "the bias misses the last row"),
    ),
    *_in(
        "max-pooling",
        "backends.numpy:NumpyBackend.segment_max_backward",
        (
            "dx[argmax_rows, np.arange(x.shape[1])] = dy[p]",
            "dx[offsets[p] : offsets[p + 1]] = (x[offsets[p] : offsets[p + 1]] == y[p]) * dy[p]",
            "a tie counts twice",
        ),
        ("(y[p] > 0)", "(y[p] >= 0)", "the rectifier lets everything back"),
    ),
    *_in(
        "dropout",
        "layers.dropout:dropout",
        ("apply_mask(x), apply_mask", "apply_mask(x), lambda dy: dy", "no mask on the way back"),
        ("apply_mask(x), apply_mask", "apply_mask(x), lambda dy: dy * (mask > 0)", "no rescaling"),
    ),
    *_in(
        "softmax",
        "layers.softmax:softmax_cost",
        ("g, -1)", "g, 1)", "y + g"),
        ("g, -1)", "g._replace(values=g.values**0), -1)", "the targets lose their weights"),
        ("ops.rounded(delta)", "delta.astype('float16')", "δ is kept in half precision"),
    ),
    *_in(
        "crf",
        "layers.crf:crf_loss",
        (
            "beta[sequence_count:] = transition_targets.end_weights",
            "beta[sequence_count:] = transition_targets.end_weights > 0",
            "β has no weight",
        ),
        ("ops.prepare(P.T)", "ops.prepare(P)", "P is not transposed"),
        ("dA, P, dP", "dA, ops.ones(K, K), dP", "the gradient of P in place of A's"),
        (
            "ops.add_scattered(dA, transition_targets.previous_tags, delta)",
            "pass",
            "A misses the right tags",
        ),
    ),
    *_in(
        "default LSTM",
        "layers.lstm:backward",
        ("ds_next + dh * o", "ds_next + dh_output * o", "eq. 11 as printed"),
    ),
    *_in(
        "language model",
        "backends.base:Backend.add_gradients",
        ("add_rows(db, delta)", "add_rows(db, delta[1:])", "biases miss the first row"),
    ),
]
