"""Hypothesis strategies and pytest helpers for checking gradients."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from askdx.engine.backends import BACKENDS, Backend, get_backend
from askdx.engine.errors import DeviceError
from askdx.engine.formulas import ACTIVATIONS
from askdx.engine.gradcheck import check_gradients
from askdx.engine.layer_checks import Draw, GradientTestCase
from askdx.engine.types import Array

try:
    import pytest
    from hypothesis import HealthCheck, Phase, given, settings
    from hypothesis import strategies as st
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("askdx.testing needs: pip install pytest hypothesis") from error

SEEDS = st.integers(0, 2**32 - 1)
SIZES = st.integers(1, 4)
LENGTHS = st.lists(st.integers(0, 5), min_size=1, max_size=4)
EITHER = st.booleans()


class Floats(NamedTuple):
    """An array of uniform values. With `ties`, each is `low`, `high` or halfway between."""

    axes: str
    low: float = -2.0
    high: float = 2.0
    ties: bool = False

    def make(self, rng: np.random.Generator, sizes: Mapping[str, int]) -> Array:
        shape = [sizes[axis] for axis in self.axes.split()]
        shares = rng.integers(3, size=shape) / 2 if self.ties else rng.uniform(size=shape)
        return np.asarray(self.low + shares * (self.high - self.low))


class Ids(NamedTuple):
    """An array of indices into the axis `below`. They may repeat."""

    axes: str
    below: str

    def make(self, rng: np.random.Generator, sizes: Mapping[str, int]) -> Array:
        return rng.integers(sizes[self.below], size=[sizes[axis] for axis in self.axes.split()])


def inputs(
    arrays: Mapping[str, str | Floats | Ids], sizes: st.SearchStrategy[int] = SIZES
) -> st.SearchStrategy[dict[str, Array]]:
    """Dicts of arrays from their axes' names, as in {"x": "rows n", "W": "m n", "b": "m"}.

    Axes of one name have one size, and a number is that size. Hypothesis shrinks the sizes.
    """
    kinds = {name: Floats(kind) if isinstance(kind, str) else kind for name, kind in arrays.items()}
    axes: list[str] = []
    for name, kind in kinds.items():
        if not isinstance(kind, Floats | Ids) or not isinstance(kind.axes, str):
            raise TypeError(f'{name}: give its axes as in "rows 3", or as Floats or Ids')
        axes += [*kind.axes.split(), *([kind.below] if isinstance(kind, Ids) else [])]
    if unclear := [axis for axis in axes if not (axis.isidentifier() or axis.isdecimal())]:
        raise ValueError(f"axes are names or numbers with spaces between, not {unclear[0]!r}")

    def build(chosen: dict[str, int], seed: int) -> dict[str, Array]:
        rng = np.random.default_rng(seed)
        return {name: kind.make(rng, chosen) for name, kind in kinds.items()}

    each = {axis: st.just(int(axis)) if axis.isdecimal() else sizes for axis in axes}
    return st.builds(build, st.fixed_dictionaries(each), SEEDS)


def draws(
    lengths: st.SearchStrategy[list[int]] = LENGTHS,
    sizes: st.SearchStrategy[int] = SIZES,
    saturated: st.SearchStrategy[bool] = EITHER,
) -> st.SearchStrategy[Draw]:
    """For a layer on the engine's back ends: uneven and empty sequences, and saturated gates."""
    return st.builds(
        Draw,
        seed=SEEDS,
        lengths=lengths.map(tuple),
        sizes=st.tuples(sizes, sizes, sizes),
        saturated=saturated,
        padded=EITHER,
        activation=st.sampled_from(list(ACTIVATIONS)),
    )


def _repeatable(examples: int) -> settings:
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate, Phase.shrink],  # `explain` would repeat a slow failure for minutes
        report_multiple_bugs=False,
        suppress_health_check=[HealthCheck.too_slow],
    )


def gradient_test(
    forward: Callable[..., Any],
    backward: Callable[..., Mapping[str, Any]],
    strategy: st.SearchStrategy[Any],
    examples: int = 25,
    **options: Any,
) -> Callable[[], None]:
    """A test that runs `check_gradients` on drawn inputs. Give it a name that starts `test_`."""

    @_repeatable(examples)
    @given(drawn=strategy)
    def test(drawn: Mapping[str, Any]) -> None:
        __tracebackhide__ = True
        check_gradients(forward, backward, drawn, **options)

    return test


def layer_test(
    build: Callable[[Backend, Draw], GradientTestCase],
    backends: Sequence[str] = tuple(BACKENDS),
    examples: int = 10,
) -> Callable[..., None]:
    """Likewise for a layer on each back end. One that cannot start here is skipped."""
    if unknown := [name for name in backends if name not in BACKENDS]:
        raise ValueError(f"backends must be a list from {', '.join(BACKENDS)}, not {unknown[0]!r}")

    @pytest.mark.filterwarnings("ignore::askdx.GradientWarning")  # saturated gradients are faint
    @pytest.mark.parametrize("backend", backends)
    def test(backend: str) -> None:
        try:
            ops = get_backend(backend, "float64")
        except DeviceError as error:
            pytest.skip(str(error))

        @_repeatable(examples)
        @given(draw=draws())
        def check(draw: Draw) -> None:
            __tracebackhide__ = True
            check_gradients(*build(ops, draw))

        check()

    return test
