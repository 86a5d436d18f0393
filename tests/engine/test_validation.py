"""Arguments from Python are validated as the command line's are."""

from dataclasses import fields

import numpy as np
import pytest

from askdx.engine.averaging import Objective
from askdx.engine.backends import get_backend
from askdx.engine.layers.softmax import Targets, softmax_cost
from askdx.engine.parameters import Parameter
from askdx.engine.settings import TrainingSettings
from askdx.engine.sparse import SparseRows
from askdx.engine.trainer import Machine, Trainer
from askdx.models.tagger.settings import TaggerSettings
from askdx.tasks.registry import list_settings_groups

LABELS, CLASS_WEIGHTS = np.array([0, 2, 2, 1]), np.array([0.1, 1.0, 5.0])
ONE_HOT = SparseRows.one_hot(LABELS, 3)
NUMERIC_SETTINGS = [
    pytest.param(group, field.name, id=f"{group.__name__}.{field.name}")
    for group in (each.settings_class for each in list_settings_groups())
    for field in fields(group)
    if field.type in (int, float)
]


@pytest.mark.parametrize("group, name", NUMERIC_SETTINGS)
def test_numeric_settings_reject_invalid_values(group, name):
    for value in (-1, float("nan"), float("inf"), "1", None):
        with pytest.raises(ValueError, match=f"^{name} must be"):
            group(**{name: value})


@pytest.mark.parametrize(
    "name, value",
    [("learning_rate", 0), ("weight_decay", 1), ("epochs", 2.5), ("optimiser", "adamw")],
)
def test_open_bounds_types_and_choices_are_enforced(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be .*, got {value!r}"):
        TrainingSettings(**{name: value})


def test_closed_bounds_and_numpy_scalars_are_accepted():
    assert TrainingSettings(clip=0, seed=np.int64(2**32 - 1), learning_rate=np.float32(1)).clip == 0


def test_trainer_rejects_a_precision_that_its_backend_lacks():
    arguments = TrainingSettings(precision="float64"), Objective(np.ones(2), None, None)
    with pytest.raises(ValueError, match=r"get_backend\('numpy', 'float64'\)"):
        Trainer(Machine(get_backend("numpy")), *arguments, {"w": np.ones(2)}, {})
    trainer = Trainer(Machine(get_backend("numpy", "float64")), *arguments, {"w": np.ones(2)}, {})
    assert trainer.optimizer.weights.dtype == np.float64


@pytest.mark.parametrize(
    "g, weights",
    [
        (ONE_HOT, CLASS_WEIGHTS),
        (ONE_HOT, CLASS_WEIGHTS[LABELS]),
        (ONE_HOT, np.ones((4, 1))),
        (ONE_HOT, np.full(4, np.nan)),
        (ONE_HOT._replace(values=-np.ones(4)), -np.ones(4)),
    ],
)
def test_targets_reject_weights_that_are_not_row_sums(g, weights):
    with pytest.raises(ValueError, match="Targets"):
        Targets(g, weights)


def test_class_weights_scale_the_loss(ops):
    weights = CLASS_WEIGHTS[LABELS]
    targets = ops.upload(Targets(ONE_HOT._replace(values=weights), weights))
    W, b = Parameter(ops.zeros(3, 2), None), Parameter(ops.zeros(3), None)
    losses, _ = softmax_cost(ops, W, b, ops.zeros(4, 2), targets)
    np.testing.assert_allclose(losses, weights * np.log(3))


def test_boolean_settings_reject_strings():
    assert not TaggerSettings(crf=np.False_).crf
    with pytest.raises(ValueError, match="crf must be of type bool, got 'false'"):
        TaggerSettings(crf="false")
