"""A malformed gradient fails and a correct one passes, for any nesting and in both precisions."""

from collections import OrderedDict, deque, namedtuple
from dataclasses import make_dataclass
from functools import partial
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askdx import check_gradients
from askdx.engine.gradcheck import compare_gradients
from benchmarks.correct_functions import MASK_VALUES, masked_fill, masked_softmax

pytestmark = pytest.mark.filterwarnings("error", "ignore::askdx.GradientWarning")
DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def name_items(items):
    return {f"k{index}": item for index, item in enumerate(items)}


def create_object_array(items):
    array = np.empty(len(items), object)
    for index, item in enumerate(items):
        array[index] = item
    return array


# Each kind's constructor from a list, and its format for the path of item i.
CONTAINERS = {
    "dict": (name_items, "['k{}']"),
    "ordered": (lambda items: OrderedDict(name_items(items)), "['k{}']"),
    "read-only": (lambda items: MappingProxyType(name_items(items)), "['k{}']"),
    "list": (list, "[{}]"),
    "tuple": (tuple, "[{}]"),
    "deque": (deque, "[{}]"),
    "object array": (create_object_array, "[{}]"),
    "namespace": (lambda items: SimpleNamespace(**name_items(items)), ".k{}"),
    "named tuple": (lambda items: namedtuple("Tuple", name_items(items))(*items), ".k{}"),
    "dataclass": (
        lambda items: make_dataclass("Record", name_items(items), frozen=True)(*items),
        ".k{}",
    ),
}
# A structure is ("float", shape), ("ids", shape) or (container kind, structures).
SHAPES = st.lists(st.integers(1, 3), max_size=2).map(tuple)
STRUCTURES = st.recursive(
    st.tuples(st.sampled_from(["float", "float", "ids"]), SHAPES),
    lambda inner: st.tuples(st.sampled_from([*CONTAINERS]), st.lists(inner, max_size=3)),
    max_leaves=6,
)


def build_tree(structure, make_leaf, path="params", extended_path=None):
    kind, content = structure
    if kind not in CONTAINERS:
        return make_leaf(path, kind, content)
    construct, key_format = CONTAINERS[kind]
    items = [
        build_tree(child, make_leaf, path + key_format.format(index), extended_path)
        for index, child in enumerate(content)
    ]
    return construct([*items, np.ones(2)] if path == extended_path else items)


def list_nodes(structure, path="params"):
    kind, content = structure
    yield path, kind
    for index, child in enumerate(content if kind in CONTAINERS else []):
        yield from list_nodes(child, path + CONTAINERS[kind][1].format(index))


class NestedProblem:
    """x times the sum of the sines of all floats in `params`. A path is its own accessor."""

    def __init__(self, structure, dtype, seed):
        rng, self.structure, self.dtype = np.random.default_rng(seed), structure, dtype

        def make_leaf(path, kind, shape):
            return np.array(rng.uniform(-1, 1, shape), dtype if kind == "float" else int)

        self.inputs = {"params": build_tree(structure, make_leaf), "x": np.array([1.0, 2], dtype)}
        self.float_paths = [path for path, kind in list_nodes(structure) if kind == "float"]

    def sum_sines(self, params):
        return sum(np.sin(eval(path, {"params": params})).sum() for path in self.float_paths)

    def forward(self, params, x):
        return x * self.sum_sines(params)

    def backward(self, upstream, params, x, corrupt=None, corrupt_path=None, extended_path=None):
        def make_leaf(path, kind, shape):
            if kind == "ids":
                return None
            gradient = np.array(upstream @ x * np.cos(eval(path, {"params": params})))
            return corrupt(gradient) if path == corrupt_path else gradient

        gradients = build_tree(self.structure, make_leaf, extended_path=extended_path)
        return {"params": gradients, "x": upstream * self.sum_sines(params)}

    def check(self, **faults):
        def backward(upstream, params, x):
            return self.backward(upstream, params, x, **faults)

        return check_gradients(self.forward, backward, self.inputs, dtype=self.dtype)


def draw_problem(data, dtype):
    structure = data.draw(STRUCTURES.filter(lambda s: "float" in dict(list_nodes(s)).values()))
    return NestedProblem(structure, dtype, data.draw(st.integers(0, 2**32)))


def set_element(get_value, index, gradient):
    gradient.flat[index % gradient.size] = get_value(np.finfo(gradient.dtype))
    return gradient


CORRUPTIONS = {
    "inf": partial(set_element, lambda _: np.inf),
    "-inf": partial(set_element, lambda _: -np.inf),
    "nan": partial(set_element, lambda _: np.nan),
    "largest finite": partial(set_element, lambda limits: limits.max),
    "negated": lambda index, gradient: -gradient,
    "missing": lambda index, gradient: None,
    "extra axis": lambda index, gradient: gradient[None],
    "extra element": lambda index, gradient: np.append(gradient, 0),
    "complex": lambda index, gradient: gradient + 1j,
    "wrapped": lambda index, gradient: {"value": gradient},
}


@DTYPES
@settings(max_examples=100)
@given(st.data())
def test_correct_gradients_pass_and_every_float_is_checked(dtype, data):
    problem = draw_problem(data, dtype)
    before = repr(problem.inputs)
    assert [result.name for result in problem.check()] == [*problem.float_paths, "x"]
    assert repr(problem.inputs) == before


@DTYPES
@pytest.mark.parametrize("corrupt", CORRUPTIONS.values(), ids=CORRUPTIONS)
@given(st.data())
def test_corrupt_gradient_fails_with_its_path(dtype, corrupt, data):
    problem = draw_problem(data, dtype)
    path, index = data.draw(st.sampled_from(problem.float_paths)), data.draw(st.integers(0, 8))
    with pytest.raises(AssertionError) as failure:
        problem.check(corrupt=partial(corrupt, index), corrupt_path=path)
    (line,) = str(failure.value).splitlines()
    assert line.removeprefix("wrong gradient of ").startswith(path)


@DTYPES
@given(st.data())
def test_extra_gradient_fails_at_any_depth(dtype, data):
    problem = NestedProblem(("dict", [data.draw(STRUCTURES), ("float", (2,))]), dtype, seed=0)
    paths = [path for path, kind in list_nodes(problem.structure) if kind in CONTAINERS]
    with pytest.raises(AssertionError, match=r"^params.*backward returned a gradient"):
        problem.check(extended_path=data.draw(st.sampled_from(paths)))


def multiply(x, y):
    return x * y


def multiply_backward(upstream, x, y):
    return {"x": upstream * y, "y": upstream * x}


@pytest.mark.parametrize("check", [check_gradients, compare_gradients])
@pytest.mark.parametrize("extra", [np.ones(2), np.zeros(2), None])
def test_unknown_name_fails(check, extra):
    with pytest.raises(AssertionError, match=r"^W: .* the keys of inputs are \['x'\]"):
        check(lambda x: x, lambda upstream, x: {"x": upstream, "W": extra}, {"x": np.ones(2)})


def test_input_bound_with_partial_may_have_a_gradient():
    x = y = np.array([1.0, 2.0])
    functions = partial(multiply, y=y), partial(multiply_backward, y=y)
    assert [result.name for result in check_gradients(*functions, {"x": x})] == ["x"]
    backward = partial(lambda x, upstream, y: multiply_backward(upstream, x, y), x)
    assert check_gradients(partial(multiply, x), backward, {"y": y})[0].passed


def test_gradient_of_integers_must_be_zero():
    inputs = {"x": np.ones(2), "y": np.array([1, 2])}
    with pytest.raises(AssertionError, match=r"^y: .* cannot be checked"):
        check_gradients(multiply, multiply_backward, inputs)
    check_gradients(multiply, lambda upstream, x, y: {"x": upstream * y, "y": 0 * y}, inputs)


def test_list_of_numbers_is_one_array_and_list_gradients_may_be_stacked():
    def backward(upstream, x, y):
        return {"x": (upstream * np.array(y)).sum(axis=0), "y": upstream * x}

    inputs = {"x": [1.0, 2], "y": [np.ones(2), np.array([3.0, 4.0])]}
    results = check_gradients(lambda x, y: x * np.array(y), backward, inputs)
    assert [result.name for result in results] == ["x", "y[0]", "y[1]"]


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan])
def test_textbook_check_rejects_non_finite_gradient(value):
    gradients = {"x": np.array([value])}
    assert not compare_gradients(lambda x: x, lambda _, x: gradients, {"x": np.ones(1)})[0].passed


def test_infinite_gradient_beside_a_kink_does_not_widen_the_tolerance():
    def backward(upstream, x):
        return {
            "x": np.where(
                x == 0, 9 * upstream, np.where((x > 0) & (x < 1e-5), np.inf, upstream * (x > 0))
            )
        }

    with pytest.raises(AssertionError, match="on a kink"):
        check_gradients(lambda x: np.maximum(x, 0), backward, {"x": np.zeros(1)})


@DTYPES
@pytest.mark.parametrize("build", [masked_softmax, masked_fill])
@given(st.data())
def test_mask_values_pass_and_hide_no_error(dtype, build, data):
    values = [value for value in MASK_VALUES if value >= float(np.finfo(dtype).min)]
    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    forward, backward, inputs = build(rng, data.draw(st.sampled_from(values)))
    check_gradients(forward, backward, inputs, dtype=dtype)
    ((name, array),) = inputs.items()
    # The rounding of a masked output hides any error in its own gradient.
    index = data.draw(st.sampled_from(range(0, array.size, 3 if build is masked_fill else 1)))

    def corrupt_backward(upstream, **arrays):
        gradient = backward(upstream, **arrays)[name]
        gradient.flat[index] += 0.05
        return {name: gradient}

    with pytest.raises(AssertionError, match=f"wrong gradient of {name}"):
        check_gradients(forward, corrupt_backward, inputs, dtype=dtype)


def test_no_factor_is_inferred_from_one_element():
    def backward(upstream, table, ids):
        gradient = np.zeros_like(table)
        gradient[ids] += upstream
        return {"table": gradient}

    inputs = {"table": np.ones(1), "ids": np.array([0, 0])}
    with pytest.raises(AssertionError, match="wrong gradient of table") as failure:
        check_gradients(lambda table, ids: table[ids], backward, inputs)
    assert "factor" not in str(failure.value)
