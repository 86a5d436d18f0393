import subprocess
import sys

import numpy as np
import pytest

from askdx import GradientWarning, check_gradients
from benchmarks.correct_functions import pointwise
from tests.helpers import ROOT

pytestmark = pytest.mark.filterwarnings("error")
INPUTS = {"a": np.array([[1.0, -2.0], [0.5, 3.0]]), "b": np.array([0.3, 0.7])}


def product(a, b):
    return a * b


def right(upstream, a, b):
    return {"a": upstream * b, "b": (upstream * a).sum(axis=0)}


def test_right_gradients_pass_and_leave_the_inputs_alone():
    before = INPUTS["a"].copy()
    assert [result.name for result in check_gradients(product, right, INPUTS)] == ["a", "b"]
    assert (INPUTS["a"] == before).all()


@pytest.mark.parametrize(
    "spoil", [lambda g: g * (1 + 1e-5), lambda g: -g, lambda g: g * np.nan, lambda g: g[:1]]
)
def test_a_wrong_gradient_is_named(spoil):
    def backward(upstream, a, b):
        gradients = right(upstream, a, b)
        return gradients | {"b": spoil(gradients["b"])}

    with pytest.raises(AssertionError, match=r"^(wrong gradient of )?b\b"):
        check_gradients(product, backward, INPUTS)


def test_a_missing_gradient_is_a_mismatch():
    with pytest.raises(AssertionError, match="b: backward returned no gradient"):
        check_gradients(product, lambda upstream, a, b: {"a": upstream * b}, INPUTS)


def test_ids_pass_through_and_float32_is_checked_in_float64():
    def backward(upstream, table, ids):
        gradient = np.zeros_like(table)
        np.add.at(gradient, ids, upstream)
        return {"table": gradient}

    inputs = {"table": np.ones((3, 2), np.float32), "ids": np.array([0, 2, 0])}
    assert len(check_gradients(lambda table, ids: table[ids], backward, inputs)) == 1


def test_functions_may_write_to_their_arguments():
    def forward(x):
        x *= x
        return x

    inputs = {"x": np.array([1.0, 2.0])}
    assert check_gradients(forward, lambda upstream, x: {"x": 2 * x * upstream}, inputs)[0].passed


def test_a_check_of_nothing_is_refused():
    with pytest.raises(ValueError, match="no input holds floats"):
        check_gradients(lambda x: x * 1.0, lambda upstream, x: {}, {"x": np.arange(3)})


def test_it_imports_only_numpy():
    script = (
        "import sys, numpy; before = set(sys.modules); from askdx import check_gradients;"
        "print(*{m.split('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert set(output.split()) <= {"askdx", "numpy"}


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def check_pointwise(f, slope, x, **options):
    return check_gradients(*pointwise(f, slope, x), **options)


def relu(x):
    return np.maximum(x, 0)


def test_a_large_input_takes_few_calls_and_one_wrong_element_is_found():
    calls, spoiled = [], np.ones((200, 50))
    spoiled[123, 45] = 1.001

    def counted(x):
        calls.append(1)
        return np.sin(x)

    check_pointwise(counted, np.cos, normal(200, 50))
    assert len(calls) < 50
    with pytest.raises(AssertionError, match=r"x\[123, 45\]: backward gives .* differences give"):
        check_pointwise(counted, lambda x: np.cos(x) * spoiled, normal(200, 50))
    assert len(calls) < 1000


def test_every_element_is_measured_on_request():
    moved = set()

    def watched(x):
        moved.update(changed if len(changed := np.flatnonzero(x != 1)) == 1 else [])
        return np.sin(x)

    check_pointwise(watched, np.cos, np.ones(40), every_element=True)
    assert moved == set(range(40))


@pytest.mark.parametrize("width", [4, 30])
@pytest.mark.parametrize(
    ("name", "mistake", "cause"),
    [
        ("W", lambda delta, x, W: -x.T @ delta, "Likely the sign"),
        ("W", lambda delta, x, W: x.T @ delta / 3, "constant factor.* 1/3 of it"),
        ("W", lambda delta, x, W: delta.T @ x, "transpose: the gradient is right once"),
        ("x", lambda delta, x, W: delta @ W, "transpose: backward multiplies by W"),
        ("x", lambda delta, x, W: W @ delta.T, "the input .* Likely a transpose"),
        ("x", lambda delta, x, W: 0 * x, "all zeros"),
        ("x", lambda delta, x, W: x, "does not change with upstream"),
        ("x", lambda delta, x, W: delta @ W.T * [[1], [0], [1]], r"all within \[1:2, 0:"),
    ],
)
def test_the_cause_is_recognised(width, name, mistake, cause):
    def backward(upstream, x, W):
        delta = upstream * (1 - np.tanh(x @ W) ** 2)
        return {"x": delta @ W.T, "W": x.T @ delta} | {name: mistake(delta, x, W)}

    inputs = {"x": normal(3, width), "W": normal(width, width) / width}
    with pytest.raises(AssertionError, match=rf"^(wrong gradient of )?{name}\b[^\n]*{cause}"):
        check_gradients(lambda x, W: np.tanh(x @ W), backward, inputs)


@pytest.mark.parametrize("at_zero", [0, 0.5, 1])
def test_any_slope_between_those_of_a_kink_passes_with_a_warning(at_zero):
    with pytest.warns(GradientWarning, match="x lies on a kink"):
        check_pointwise(relu, lambda x: np.heaviside(x, at_zero), np.array([-1.0, 0, 2]))


@pytest.mark.parametrize(
    ("slope", "words"),
    [
        (lambda x: np.heaviside(x, 9), "is on a kink"),
        (lambda x: np.heaviside(x, np.nan), "gives nan.*is on a kink"),
        (lambda x: 0.5 * (x > 0), "constant factor.*just beside"),
    ],
)
def test_a_kink_does_not_excuse_a_wrong_gradient(slope, words):
    with pytest.raises(AssertionError, match=words):
        check_pointwise(relu, slope, np.zeros(8))


def test_a_tie_that_counts_twice_is_recognised():
    def backward(upstream, x):
        return {"x": upstream * (x == x.max())}

    with pytest.raises(AssertionError, match=r"x\[1\] with the 1 equal to it.*counted twice"):
        check_gradients(lambda x: x.max(), backward, {"x": np.array([0.5, 2, 1, 2])})


@pytest.mark.parametrize("returned", [np.float32, np.float64])
def test_float32_passes_with_a_warning_and_does_not_excuse_a_mistake(returned):
    def single(x):
        return np.sin(x.astype(np.float32)).astype(returned)

    with pytest.warns(GradientWarning, match="float32"):
        check_pointwise(single, np.cos, normal(9))
    with pytest.raises(AssertionError, match=r"constant factor.*float32"):
        check_pointwise(single, lambda x: 1.01 * np.cos(x), normal(9))


def test_float32_inside_a_float64_backward_is_recognised():
    with pytest.raises(AssertionError, match="does backward use float32"):
        check_pointwise(np.sin, lambda x: np.cos(x.astype(np.float32)), 30 + normal(50))


def test_a_gradient_lost_in_rounding_passes_only_with_a_warning():
    with pytest.warns(GradientWarning, match="too near the rounding error"):
        check_pointwise(lambda x: 1e-16 * np.sin(x), lambda x: 1e-16 * np.cos(x), normal(3))


def test_the_upstream_gradient_is_not_what_a_user_draws_from_the_same_seed():
    with pytest.raises(AssertionError, match="of x"):
        check_gradients(lambda x: x * x, lambda upstream, x: {"x": 2 * x * x}, {"x": normal(4)})
    with pytest.raises(AssertionError, match="of x"):
        check_gradients(lambda x: x * x, lambda u, x: {"x": 2 * u * u}, {"x": normal(4)})


def test_the_tolerance_is_each_elements_own():
    x = normal(2000)
    check_pointwise(np.sin, lambda x: 1.001 * np.cos(x), x, tolerance=0.01)
    with pytest.raises(AssertionError, match=r"x\[7\]"):
        spoiled = 1 + 0.1 * (np.arange(2000) == 7)
        check_pointwise(np.sin, lambda x: spoiled * np.cos(x), x, tolerance=0.01)


@pytest.mark.parametrize(
    ("forward", "options", "error", "words"),
    [
        (lambda x: {"y": x}, {}, TypeError, "one array of floats, not dict"),
        (lambda x: (x, {"cache": x}), {}, TypeError, "one array of floats, not tuple"),
        (lambda x: x * np.inf, {}, AssertionError, r"forward returned inf at \[0\]"),
        (lambda x: x * np.random.default_rng().random(9), {}, ValueError, "different values"),
        (lambda x: np.sqrt(x - 1), {}, ValueError, "inside its domain"),
        (np.sin, {"step": 0}, ValueError, "step must be above 0"),
        (np.sin, {"dtype": int}, ValueError, "type of float"),
    ],
)
def test_what_cannot_be_checked_is_explained(forward, options, error, words):
    with pytest.raises(error, match=words):
        check_pointwise(forward, np.cos, np.ones(9), **options)
