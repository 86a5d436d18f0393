"""Turns any network's objective into a problem for the gradient checker."""

from typing import Any

import numpy as np

from askdx.engine.averaging import Objective
from askdx.engine.backends import Backend
from askdx.engine.bucketing import ShapeBucketer
from askdx.engine.layer_checks import Draw, GradientTestCase, make_loss_test_case
from askdx.engine.parameters import Parameter, bind_gradients
from askdx.engine.random import fold_in
from askdx.engine.types import Array


def random_weights(network: Any, draw: Draw) -> dict[str, Array]:
    shapes = [(name, w.shape) for name, w in network.initial_weights(draw.rng).items()]
    return {name: draw.normal(*s) if len(s) == 2 else draw.bias(*s) for name, s in shapes}


def objective_problem(
    ops: Backend, draw: Draw, objective: Objective, constants: dict[str, Array], **weights: Array
) -> GradientTestCase:
    """The cost of all its examples as one training batch."""
    everyone = np.arange(len(objective.lengths))
    padding = ShapeBucketer(objective.lengths, len(everyone)) if draw.padded else None
    batch = ops.upload(objective.collate(everyone, fold_in(draw.seed, everyone), padding))
    fixed = bind_gradients({name: ops.array(array) for name, array in constants.items()})

    def run(**trained: Parameter) -> Any:
        return objective.compute_loss(ops, {**fixed, **trained}, batch), lambda _: {}

    return make_loss_test_case(ops, run, **weights)
