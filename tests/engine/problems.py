"""Every layer and network, and the draws that they are checked on."""

from dataclasses import replace

import numpy as np
import pytest

from askdx.engine.layer_checks import LAYER_TEST_CASES
from askdx.models.gradient_cases import MODELS
from askdx.testing import draws

PROBLEMS = LAYER_TEST_CASES | MODELS
every_problem = pytest.mark.parametrize("name", PROBLEMS)
any_draws = draws()


def results(ops, name, draw):
    """A problem's output and gradients."""
    problem = PROBLEMS[name](ops, replace(draw))  # a copy starts its random numbers afresh
    output = problem.forward(**problem.inputs)
    upstream = np.random.default_rng(0).normal(size=output.shape)
    return [output, *problem.backward(upstream, **problem.inputs).values()]
